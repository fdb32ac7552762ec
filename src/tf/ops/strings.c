/* Strings: editing, splitting, joining, and converting numbers. */
#include "tensor/strings.h"
#include "ops/ragged.h"
#include "ops/state.h"
#include "tf/ops/text.h"

fx_string fx_tf_bytes(const fx_tf_node *n, const char *name) {
    ProtobufCBinaryData bytes = fx_tf_value(n, name, FX_TF_STRING)->s;
    return (fx_string){bytes.len ? (const char *)bytes.data : "", bytes.len};
}

fx_value *fx_tf_string(fx_builder *b, const fx_tf_node *n, const char *name) {
    return op_string(b, fx_tf_bytes(n, name));
}

fx_value *fx_tf_awaiting_rank(fx_builder *b, fx_value *x, fx_dtype dtype) {
    fx_fault fault = {"it needs the rank of its input, which only the data decides", FX_UNSUPPORTED,
                      .when_reached = x->unreachable};
    return op_fault(b, &fault, dtype, &(fx_shape){FX_UNKNOWN_RANK}, FX_VALUES(x));
}

fx_value **fx_tf_sparse_rows(fx_builder *b, fx_rows rows) {
    fx_value *parts[] = {op_stack(b, 1, FX_VALUES(op_row_ids(b, rows.lengths), op_column_ids(b, rows.lengths))),
                         rows.values,
                         op_stack(b, 0, FX_VALUES(op_size(b, rows.lengths, 0), op_longest(b, rows.lengths)))};
    return fx_arena_copy(b->arena, parts, sizeof parts);
}

fx_rows fx_tf_split_rows(fx_builder *b, fx_value *values, fx_value *splits) {
    values = op_ensure_rank(b, values, 1);
    return (fx_rows){values, op_lengths_of_splits(b, splits, op_size(b, values, 0))};
}

static bool in_characters(const fx_tf_node *n) {
    return fx_tf_choice(n, "unit", "BYTE UTF8_CHAR");
}

static fx_value *change_case(fx_builder *b, fx_tf_node *n) {
    bool utf8 = *fx_tf_text(n, "encoding") && fx_tf_choice(n, "encoding", "utf-8") == 0;
    return op_change_case(b, n->in[0], n->op->variant, utf8);
}

static fx_value *strip(fx_builder *b, fx_tf_node *n) {
    return op_strip(b, n->in[0]);
}

static fx_value *length(fx_builder *b, fx_tf_node *n) {
    return op_string_length(b, n->in[0], in_characters(n));
}

static fx_value *substring(fx_builder *b, fx_tf_node *n) {
    return op_substring(b, n->in[0], op_ensure_same_shape(b, n->in[1], n->in[2]), n->in[2], in_characters(n));
}

/* The static ops have as attributes what the others have as inputs. */
static fx_value *input_or_attribute(fx_builder *b, const fx_tf_node *n, int input, const char *name) {
    return input < n->input_count ? n->in[input] : fx_tf_string(b, n, name);
}

static fx_value *match(fx_builder *b, fx_tf_node *n) {
    return op_regex_match(b, n->in[0], input_or_attribute(b, n, 1, "pattern"));
}

static fx_value *replace(fx_builder *b, fx_tf_node *n) {
    fx_value *pattern = input_or_attribute(b, n, 1, "pattern"), *rewrite = input_or_attribute(b, n, 2, "rewrite");
    return op_regex_replace(b, n->in[0], pattern, rewrite, fx_tf_bool(n, "replace_global"));
}

static fx_value *split_at_any(fx_builder *b, fx_tf_node *n) {
    fx_rows tokens = op_split_at_any(b, n->in[0], n->in[1], !fx_tf_bool(n, "skip_empty"));
    return fx_tf_give(n, 3, fx_tf_sparse_rows(b, tokens));
}

static fx_value *split_at(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 3, fx_tf_sparse_rows(b, op_split_at(b, n->in[0], n->in[1], fx_tf_int(n, "maxsplit"))));
}

/* Only scalars broadcast. */
static fx_value *join(fx_builder *b, fx_tf_node *n) {
    fx_value **parts = FX_NEW(b->arena, fx_value *, n->input_count), *shaped = NULL;
    for (int i = 0; i < n->input_count; i++) {
        bool has_axes = n->in[i]->shape.rank > 0;
        parts[i] = has_axes && shaped ? op_ensure_same_shape(b, n->in[i], shaped) : n->in[i];
        shaped = has_axes ? parts[i] : shaped;
    }
    return op_join(b, fx_tf_string(b, n, "separator"), n->input_count, parts);
}

/* The first axis that is listed varies fastest. */
static fx_value *reduce_join(fx_builder *b, fx_tf_node *n) {
    fx_value *x = n->in[0], *sizes[FX_MAX_RANK + 1];
    const int rank = x->shape.rank;
    if (rank < 0)
        return fx_tf_awaiting_rank(b, x, FX_STRING);
    fx_axes joined = fx_tf_input_axes(b, n->in[1]), order = {0};
    uint32_t mask;
    fx_check(fx_axes_mask(&joined, rank, &mask));
    if (__builtin_popcount(mask) != joined.count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it lists an axis twice");
    int kept = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (!(mask >> axis & 1))
            order.at[order.count++] = axis;
        if (!(mask >> axis & 1) || fx_tf_bool(n, "keep_dims"))
            sizes[kept++] = mask >> axis & 1 ? fx_integer(b, 1) : op_size(b, x, axis);
    }
    for (int64_t i = joined.count; i--;)
        order.at[order.count++] = fx_axis(b, joined.at[i], rank);
    sizes[kept] = op_count(b, x, joined, FX_INT64);
    return op_join_last_axis(b, op_reshape(b, op_transpose(b, x, order), kept + 1, sizes),
                             fx_tf_string(b, n, "separator"));
}

static fx_value *segment_join(fx_builder *b, fx_tf_node *n) {
    return op_join_segments(b, n->in[0], n->in[1], n->in[2], fx_tf_string(b, n, "separator"));
}

static fx_value *ngrams(fx_builder *b, fx_tf_node *n) {
    const FxPb__List *widths = fx_tf_list(n, "ngram_widths", FX_TF_INT);
    fx_ngrams wanted = {fx_integers(b, (int)widths->n_i, widths->i),
                        fx_tf_string(b, n, "separator"),
                        fx_tf_string(b, n, "left_pad"),
                        fx_tf_string(b, n, "right_pad"),
                        fx_tf_int(n, "pad_width"),
                        fx_tf_bool(n, "preserve_short_sequences")};
    fx_rows made = op_ngrams(b, fx_tf_split_rows(b, n->in[0], n->in[1]), &wanted);
    return fx_tf_give(n, FX_VALUES(made.values, op_splits_of_lengths(b, made.lengths, n->in[1]->dtype)));
}

static fx_value *to_number(fx_builder *b, fx_tf_node *n) {
    return op_read_numbers(b, n->in[0], fx_tf_dtype(n, "out_type"));
}

static int32_t size_or_none(const fx_tf_node *n, const char *name) {
    return (int32_t)fx_max(-1, fx_min(fx_tf_int(n, name), INT32_MAX));
}

static fx_value *as_string(fx_builder *b, fx_tf_node *n) {
    const fx_dtype dtype = n->in[0]->dtype;
    const bool scientific = fx_tf_bool(n, "scientific"), shortest = fx_tf_bool(n, "shortest");
    const fx_string fill = fx_tf_bytes(n, "fill");
    fx_number_style style = {size_or_none(n, "width"), size_or_none(n, "precision"), fill.data[0],
                             shortest     ? 'g'
                             : scientific ? 'e'
                                          : 'f'};
    if (!fx_is_float(dtype) && !fx_is_complex(dtype) && (scientific || shortest || style.precision >= 0))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "a %s has no precision or notation", fx_dtype_name(dtype));
    if (scientific && shortest)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it asks for both the scientific and the shortest notation");
    if (fill.size > 1)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the fill has %zu bytes, and may have one", fill.size);
    return op_write_numbers(b, n->in[0], style);
}

static fx_value *format(fx_builder *b, fx_tf_node *n) {
    const fx_string template = fx_tf_bytes(n, "template"), placeholder = fx_tf_bytes(n, "placeholder");
    fx_values parts = {0};
    int places = 0;
    if (!placeholder.size)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the placeholder is empty");
    for (size_t begin = 0, end; begin <= template.size; begin = end + placeholder.size) {
        end = fx_find(template, begin, placeholder);
        FX_PUSH(b->arena, parts, op_string(b, fx_substring(template, begin, end)));
        if (end < template.size && places++ < n->input_count)
            FX_PUSH(b->arena, parts, op_summary(b, n->in[places - 1], fx_tf_int(n, "summarize")));
    }
    if (places != n->input_count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the template has %d placeholders for %d inputs", places, n->input_count);
    return op_join(b, fx_scalar(b, FX_STRING, 0), parts.count, parts.items);
}

static fx_tf_defaults every_match = {BOOL("replace_global", true), {0}};
static fx_tf_defaults no_separator = {STRING("separator", ""), {0}};
static fx_tf_defaults in_bytes = {STRING("unit", "BYTE"), {0}};
static fx_tf_defaults no_encoding = {STRING("encoding", ""), {0}};
static fx_tf_ports split_ports = {{"indices"}, {"values"}, {"shape"}, {0}};

const fx_tf_op fx_tf_strings_ops[] = {
    {"AsString", as_string, 1,
     .defaults = DEFAULTS(INT("precision", -1), BOOL("scientific", false), BOOL("shortest", false), INT("width", -1),
                          STRING("fill", ""))},
    {"ReduceJoin", reduce_join, 2, .defaults = DEFAULTS(BOOL("keep_dims", false), STRING("separator", ""))},
    {"RegexFullMatch", match, 2},
    {"RegexReplace", replace, 3, .defaults = every_match},
    {"StaticRegexFullMatch", match, 1},
    {"StaticRegexReplace", replace, 1, .defaults = every_match},
    {"StringFormat", format, FX_TF_AT_LEAST(0),
     .defaults = DEFAULTS(STRING("template", "%s"), STRING("placeholder", "%s"), INT("summarize", 3))},
    {"StringJoin", join, FX_TF_AT_LEAST(0), .defaults = no_separator},
    {"StringLength", length, 1, .defaults = in_bytes},
    {"StringLower", change_case, 1, false, .defaults = no_encoding},
    {"StringNGrams", ngrams, 2, .ports = PORTS({"ngrams"}, {"ngrams_splits"})},
    {"StringSplit", split_at_any, 2, .defaults = DEFAULTS(BOOL("skip_empty", true)), .ports = split_ports},
    {"StringSplitV2", split_at, 2, .defaults = DEFAULTS(INT("maxsplit", -1)), .ports = split_ports},
    {"StringStrip", strip, 1},
    {"StringToNumber", to_number, 1, .defaults = DEFAULTS(DTYPE("out_type", FX_FLOAT32))},
    {"StringUpper", change_case, 1, true, .defaults = no_encoding},
    {"Substr", substring, 3, .defaults = in_bytes},
    {"UnsortedSegmentJoin", segment_join, 3, .defaults = no_separator},
    {0},
};
