#include "base/status.h"

#include "base/memory.h"
#include "base/text.h"

struct fx_failure {
    fx_code code;
    char *message;
};

static const struct fx_failure out_of_memory = {FX_OUT_OF_MEMORY, "out of memory"};

fx_status fx_out_of_memory(void) {
    return (fx_status)&out_of_memory;
}

static fx_status from_text(fx_code code, fx_text *text) {
    fx_status status = text->failed ? NULL : fx_allocate(sizeof *status);
    if (!status) {
        fx_text_free(text);
        return fx_out_of_memory();
    }
    *status = (struct fx_failure){code, text->data};
    return status;
}

fx_status fx_fail(fx_code code, const char *format, ...) {
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(&text, format, arguments);
    va_end(arguments);
    return from_text(code, &text);
}

fx_status fx_in_context(fx_status status, const char *format, ...) {
    fx_code code = status->code;
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(&text, format, arguments);
    va_end(arguments);
    fx_text_add(&text, ": %s", status->message);
    fx_status_free(status);
    return from_text(code, &text);
}

fx_code fx_status_code(fx_status status) {
    return status ? status->code : FX_SUCCESS;
}

const char *fx_status_message(fx_status status) {
    return status ? status->message : "";
}

void fx_status_free(fx_status status) {
    if (!status || status == &out_of_memory)
        return;
    fx_free(status->message);
    fx_free(status);
}
