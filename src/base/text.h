/* A growing string. Start from {0}. Once memory runs out, `failed` is set and nothing more is added. */
#pragma once

#include <stdarg.h>

#include "base/status.h"

typedef struct fx_text {
    char *data;
    size_t length, capacity;
    bool failed, brief;
} fx_text;

FX_PRINTF(2) void fx_text_add(fx_text *text, const char *format, ...);
void fx_text_add_list(fx_text *text, const char *format, va_list arguments);

/* Adds ", " first unless the text is empty. */
void fx_text_add_item(fx_text *text, const char *item);

const char *fx_text_string(const fx_text *text);
void fx_text_free(fx_text *text);

/* For qsort and bsearch, on strings or on structs that begin with their name. */
int fx_by_name(const void *a, const void *b);

/* A short string that is returned by value, for use inside one expression such as a message. */
typedef struct fx_brief {
    char text[400];
} fx_brief;

/* A text that writes into `brief` as much as fits. It cannot run out of memory, and is not freed. */
fx_text fx_text_into(fx_brief *brief);
