/* Ops on strings, which hold any bytes. Separators, patterns and the like are scalars. */
#pragma once

#include "ops/reduce.h"

/* A vector of values, and the int64 lengths of the rows that it is cut into. */
typedef struct fx_rows {
    fx_value *values, *lengths;
} fx_rows;

/* A constant scalar. The bytes must outlive the graph. */
static inline fx_value *op_string(fx_builder *b, fx_string string) {
    return fx_constant_data(b, FX_STRING, &(fx_shape){0}, &string);
}

/* ---- Each string by itself. With `utf8`, an op goes by characters, and else by bytes. ---- */

fx_value *op_change_case(fx_builder *b, fx_value *x, bool upper, bool utf8);
fx_value *op_strip(fx_builder *b, fx_value *x);
fx_value *op_string_length(fx_builder *b, fx_value *x, bool utf8);

/* The three broadcast. A position may count from the end. */
fx_value *op_substring(fx_builder *b, fx_value *x, fx_value *position, fx_value *length, bool utf8);

fx_value *op_regex_match(fx_builder *b, fx_value *x, fx_value *pattern);
fx_value *op_regex_replace(fx_builder *b, fx_value *x, fx_value *pattern, fx_value *rewrite, bool every);

/* ---- Joining and splitting ---- */

/* Element by element. The parts broadcast. */
fx_value *op_join(fx_builder *b, fx_value *separator, int count, fx_value *const *parts);
fx_value *op_join_last_axis(fx_builder *b, fx_value *x, fx_value *separator);

/* The ids have a prefix of x's shape. A separator follows only what is not empty. */
fx_value *op_join_segments(fx_builder *b, fx_value *x, fx_value *ids, fx_value *count, fx_value *separator);

/* Splits a vector at each byte that is one of the delimiters, or into bytes if there are none. */
fx_rows op_split_at_any(fx_builder *b, fx_value *x, fx_value *delimiters, bool keep_empty);

/* Splits a vector at a separator, or at white space if that is empty, up to `most` times unless that is negative. */
fx_rows op_split_at(fx_builder *b, fx_value *x, fx_value *separator, int64_t most);

typedef struct fx_ngrams {
    fx_value *widths; /* an int64 vector */
    fx_value *separator, *left_pad, *right_pad;
    int64_t padding; /* on each side, and less than the width; negative for as much as that allows */
    bool keep_short; /* a row that is too short for every width gives one n-gram */
} fx_ngrams;

fx_rows op_ngrams(fx_builder *b, fx_rows tokens, const fx_ngrams *ngrams);

/* ---- Numbers ---- */

fx_value *op_read_numbers(fx_builder *b, fx_value *x, fx_dtype dtype);

/* The parts of a printf conversion. */
typedef struct fx_number_style {
    int32_t width, precision; /* or -1 */
    int32_t flag, notation;   /* one of " +-0#" or 0, and one of "feg" */
} fx_number_style;

#define FX_PLAIN_NUMBERS ((fx_number_style){-1, -1, 0, 'f'})

fx_value *op_write_numbers(fx_builder *b, fx_value *x, fx_number_style style);

/* A whole tensor as one string, with up to `shown` entries from each end of each axis; all of them if negative. */
fx_value *op_summary(fx_builder *b, fx_value *x, int64_t shown);
