/* Protobuf's text format, read without a schema: Serving's configuration files. */
#pragma once

#include "format/workspace.h"

typedef enum { WORD_FIELD, STRING_FIELD, MESSAGE_FIELD } field_kind;

/* A list such as `versions: [1, 2]` gives a field for each item. */
typedef struct text_field {
    const struct text_field *next, *fields;
    const char *name, *text;
    field_kind kind;
    int line;
} text_field;

/* The whole text, as a message. A NUL must follow it. */
const text_field *parse_fields(workspace *space, const char *text, size_t size);
