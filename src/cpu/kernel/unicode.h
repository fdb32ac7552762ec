/* Unicode's encodings and letter cases. Text need not be valid. */
#pragma once

#include "ops/unicode.h"
#include "tensor/strings.h"

enum { FX_MALFORMED = -1, FX_REPLACEMENT_CHARACTER = 0xfffd };

static inline bool fx_is_surrogate(int32_t code) {
    return code >= 0xd800 && code <= 0xdfff;
}

/* Whether a byte of UTF-8 goes on with a character. */
static inline bool fx_is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* Settles the byte order of FX_UTF16 and FX_UTF32. Returns the size of the mark, if there is one. */
size_t fx_settle_encoding(fx_encoding *encoding, fx_string text);

/* Reads the character at *at, which is before the end, and moves past it. For FX_MALFORMED it moves past the longest
 * start of a valid sequence, or one unit. */
int32_t fx_decode_character(fx_encoding encoding, fx_string text, size_t *at);

/* Adds a code point in FX_UTF8, FX_UTF16_BIG or FX_UTF32_BIG. In UTF-8 a surrogate is replaced. */
void fx_encode_character(fx_encoding encoding, int32_t code, fx_spool *out);

/* Adds UTF-8 text under the full case mappings that hold in every language. */
void fx_change_case(fx_string text, bool upper, fx_spool *out);
