/* Between strings and int32 code points. */
#pragma once

#include "ops/strings.h"

typedef enum fx_encoding {
    FX_UTF8,
    FX_UTF16_BIG,
    FX_UTF32_BIG,
    FX_UTF16_LITTLE,
    FX_UTF32_LITTLE,
    FX_UTF16, /* in the order that a leading mark gives, or else big-endian */
    FX_UTF32,
    FX_ASCII,
    FX_LATIN1
} fx_encoding;

enum { FX_LAST_CODE_POINT = 0x10ffff };

typedef enum fx_on_error {
    FX_REFUSE_ERRORS,
    FX_REPLACE_ERRORS,
    FX_SKIP_ERRORS,
    FX_REFUSE_CONTROLS_TOO /* when decoding, in place of replacing them */
} fx_on_error;

typedef struct fx_coding {
    fx_encoding encoding;
    fx_on_error on_error;
    int32_t replacement;
    /* Whether it also replaces or skips controls when decoding, or takes surrogates as errors when encoding. */
    int32_t picky;
} fx_coding;

/* A row for each string. If `starts` is given, it gets the int64 offset of each character in its string. */
fx_rows op_decode_unicode(fx_builder *b, fx_value *x, fx_coding coding, fx_value **starts);

/* A string for each row. */
fx_value *op_encode_unicode(fx_builder *b, fx_rows codes, fx_coding coding);
