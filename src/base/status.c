#include "base/status.h"

#include <string.h>
#include <utf8proc.h>

#include "base/memory.h"
#include "base/text.h"

struct fx_failure {
    fx_code code;
    fx_text message;
    fx_reason reason;
    fx_text op, name; /* of its origin, which it may outlive */
    size_t tail;      /* the length of the message's last line, if that is the source's */
};

static const struct fx_failure out_of_memory = {FX_OUT_OF_MEMORY, {"out of memory"}};

fx_status fx_out_of_memory(void) {
    return (fx_status)&out_of_memory;
}

static fx_status from_text(fx_code code, fx_text *text) {
    fx_status status = text->failed ? NULL : fx_allocate(sizeof *status);
    if (!status) {
        fx_text_free(text);
        return fx_out_of_memory();
    }
    *status = (struct fx_failure){code, *text};
    return status;
}

/* What a terminal or a log acts on: C0 and C1 controls, line separators, and overrides of the writing direction. */
static bool is_control(int32_t point) {
    return point < ' ' || (point >= 0x7f && point <= 0x9f) || (point >= 0x2028 && point <= 0x202e) ||
           (point >= 0x2066 && point <= 0x2069);
}

/* The length of the start that is UTF-8 with no controls. */
static size_t plain_length(const char *bytes, size_t size) {
    size_t at = 0;
    for (utf8proc_ssize_t width; at < size; at += (size_t)width) {
        utf8proc_int32_t point;
        width = utf8proc_iterate((const uint8_t *)bytes + at, (utf8proc_ssize_t)(size - at), &point);
        if (width <= 0 || is_control(point))
            break;
    }
    return at;
}

static void add_escaped(fx_text *text, const char *format, va_list arguments) {
    fx_text raw = {0};
    fx_text_add_list(&raw, format, arguments);
    text->failed |= raw.failed;
    for (size_t at = 0; at <= raw.length && !text->failed; at++) {
        size_t length = plain_length(raw.data + at, raw.length - at);
        uint8_t byte = (uint8_t)raw.data[at + length];
        raw.data[at + length] = 0;
        fx_text_add(text, "%s", raw.data + at);
        if ((at += length) < raw.length)
            fx_text_add(text, "\\x%02x", byte);
    }
    fx_text_free(&raw);
}

fx_status fx_fail(fx_code code, const char *format, ...) {
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&text, format, arguments);
    va_end(arguments);
    return from_text(code, &text);
}

fx_status fx_fail_verbatim(fx_code code, const char *message) {
    fx_text text = {0};
    fx_text_add(&text, "%s", message);
    return from_text(code, &text);
}

/* After a change to its texts. */
static fx_status unless_failed(fx_status status) {
    if (!status->message.failed && !status->op.failed && !status->name.failed)
        return status;
    fx_status_free(status);
    return fx_out_of_memory();
}

static fx_status set_origin(fx_status status, const char *op, const char *name) {
    if (status == &out_of_memory)
        return status;
    fx_text_free(&status->op);
    fx_text_free(&status->name);
    fx_text_add(&status->op, "%s", op);
    fx_text_add(&status->name, "%s", name);
    return unless_failed(status);
}

fx_status fx_status_copy(fx_status status) {
    return status ? set_origin(fx_because(status->reason, fx_fail_verbatim(status->code, status->message.data)),
                               fx_text_string(&status->op), fx_text_string(&status->name))
                  : FX_OK;
}

fx_status fx_because(fx_reason reason, fx_status status) {
    if (status != &out_of_memory)
        status->reason = reason;
    return status;
}

fx_status fx_with_code(fx_code code, fx_status status) {
    if (status != &out_of_memory)
        status->code = code;
    return status;
}

fx_status fx_at(const fx_origin *origin, fx_status status) {
    const fx_source_line *source = origin->source;
    if (source && status != &out_of_memory && !status->tail) {
        const size_t before = status->message.length;
        status = fx_add_line(status, "at %s:%d%s%s", source->file, source->line, source->text ? ": " : "",
                             source->text ? source->text : "");
        if (status != &out_of_memory)
            status->tail = status->message.length - before;
    }
    return set_origin(*origin->name ? fx_in_context(status, "%s '%s'", origin->op, origin->name) : status, origin->op,
                      origin->name);
}

fx_reason fx_status_reason(fx_status status) {
    return status ? status->reason : FX_NO_REASON;
}

bool fx_status_is_at(fx_status status, const fx_origin *origin) {
    return status && !strcmp(fx_text_string(&status->op), origin->op) &&
           !strcmp(fx_text_string(&status->name), origin->name);
}

fx_status fx_in_context(fx_status status, const char *format, ...) {
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&text, format, arguments);
    va_end(arguments);
    fx_text_add(&text, ": %s", status->message.data);
    if (status == &out_of_memory)
        return from_text(FX_OUT_OF_MEMORY, &text);
    fx_text_free(&status->message);
    status->message = text;
    return unless_failed(status);
}

fx_status fx_add_line(fx_status status, const char *format, ...) {
    if (status == &out_of_memory)
        return status;
    va_list arguments;
    va_start(arguments, format);
    const char *old = status->message.data, *tail = old + status->message.length - status->tail;
    fx_text text = {0};
    fx_text_add(&text, "%.*s\n  ", (int)(tail - old), old);
    add_escaped(&text, format, arguments);
    va_end(arguments);
    fx_text_add(&text, "%s", tail);
    fx_text_free(&status->message);
    status->message = text;
    return unless_failed(status);
}

fx_code fx_status_code(fx_status status) {
    return status ? status->code : FX_SUCCESS;
}

const char *fx_status_message(fx_status status) {
    return status ? status->message.data : "";
}

void fx_status_free(fx_status status) {
    if (!status || status == &out_of_memory)
        return;
    fx_text_free(&status->message);
    fx_text_free(&status->op);
    fx_text_free(&status->name);
    fx_free(status);
}
