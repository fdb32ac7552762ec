/* Text that the command and the server both read or show. */
#pragma once

#include <flexor/flexor.h>
#include <string.h>

enum { EXIT_FAULT = 1, EXIT_USAGE = 2 };

static inline fx_string string_of(const char *text) {
    return (fx_string){text, strlen(text)};
}

/* Whether a character is a control, or changes the direction of text. */
bool steers_terminal(int32_t point);

/* Bytes that are not UTF-8 become escapes such as \xff, and so do characters that could steer a terminal, unless they
 * are kept. The caller frees the text, which is NULL if memory runs out. */
char *escape_bytes(fx_string bytes, bool keep_controls, size_t *length);

/* A positive number, with K, M, G or T if need be. 0 for anything else. */
size_t parse_byte_count(const char *text);
