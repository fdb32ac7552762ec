#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static bool reserve(fx_text *text, size_t more) {
    size_t needed = text->length + more + 1;
    if (needed <= text->capacity)
        return true;
    char *data = fx_reallocate(text->data, 2 * needed);
    if (!data)
        return false;
    text->data = data;
    text->capacity = 2 * needed;
    return true;
}

static void add_what_fits(fx_text *text, const char *format, va_list arguments) {
    text->length += (size_t)vsnprintf(text->data + text->length, text->capacity - text->length, format, arguments);
    if (text->length < text->capacity)
        return;
    text->length = text->capacity - 1;
    memcpy(text->data + text->capacity - sizeof "...", "...", sizeof "...");
}

void fx_text_add_list(fx_text *text, const char *format, va_list arguments) {
    if (text->brief) {
        add_what_fits(text, format, arguments);
        return;
    }
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    text->failed = text->failed || length < 0 || !reserve(text, (size_t)length);
    if (!text->failed)
        text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
}

void fx_text_add(fx_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(text, format, arguments);
    va_end(arguments);
}

void fx_text_add_item(fx_text *text, const char *item) {
    fx_text_add(text, "%s%s", text->length ? ", " : "", item);
}

const char *fx_text_string(const fx_text *text) {
    return text->data ? text->data : "";
}

void fx_text_free(fx_text *text) {
    fx_free(text->data);
    *text = (fx_text){0};
}

int fx_by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

fx_text fx_text_into(fx_brief *brief) {
    brief->text[0] = 0;
    return (fx_text){brief->text, .capacity = sizeof brief->text, .brief = true};
}
