/* Public ops that go along an axis in order, or by the order of its elements. */
#include "api/op_table.h"
#include "ops/order.h"

static fx_value *cumsum(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[1] && fx_rank(b, a->in[0]) ? a->in[0] : op_flatten(b, a->in[0]);
    const bool is_unsigned =
        x->dtype == FX_UINT8 || x->dtype == FX_UINT16 || x->dtype == FX_UINT32 || x->dtype == FX_UINT64;
    const fx_dtype usual = is_unsigned                                      ? FX_UINT64
                           : fx_is_integer(x->dtype) || x->dtype == FX_BOOL ? FX_INT64
                                                                            : x->dtype;
    return op_scan(b, FX_SCAN_SUM, op_cast(b, x, fx_dtype_setting(b, a, 2, usual)), fx_setting(b, a, 1, 0), false,
                   false);
}

enum { SORTED, SORT_AXIS, KIND, STABLE, DESCENDING };

/* A stable sort serves for every kind. */
static void check_kind(fx_builder *b, const fx_arguments *a) {
    static const char *const kinds[] = {"quicksort", "mergesort", "heapsort", "stable"};
    const char *kind = fx_text_setting(b, a, KIND, "stable");
    fx_setting(b, a, STABLE, true);
    for (size_t i = 0; i < FX_COUNT(kinds); i++)
        if (!strcmp(kind, kinds[i]))
            return;
    fx_build_fail(b, FX_INVALID_ARGUMENT, "its kind must be 'quicksort', 'mergesort', 'heapsort' or 'stable', not '%s'",
                  kind);
}

static fx_value *sort(fx_builder *b, const fx_arguments *a) {
    check_kind(b, a);
    const bool positions = a->row->variant;
    const bool no_axis = a->in[SORT_AXIS] && fx_shape_count(&a->in[SORT_AXIS]->shape) == 0;
    fx_value *x = no_axis || (positions && !fx_rank(b, a->in[SORTED])) ? op_flatten(b, a->in[SORTED]) : a->in[SORTED];
    const int axis = fx_axis(b, no_axis ? 0 : fx_setting(b, a, SORT_AXIS, -1), fx_rank(b, x));
    x = (positions ? op_sort_order : op_sort)(b, fx_move_axis(b, x, axis, -1), fx_setting(b, a, DESCENDING, false));
    return fx_move_axis(b, x, -1, axis);
}

static fx_value *top_k(fx_builder *b, const fx_arguments *a) {
    enum { INPUT, K, IN_ORDER, INDEX_TYPE, AXIS };
    const int64_t axis = fx_setting(b, a, AXIS, -1);
    const fx_dtype index_type = fx_dtype_setting(b, a, INDEX_TYPE, FX_INT64);
    if (!fx_is_index(index_type))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its index_type must be int32 or int64, not %s",
                      fx_dtype_name(index_type));
    fx_setting(b, a, IN_ORDER, true);
    fx_value **found = op_top(b, fx_move_axis(b, a->in[INPUT], axis, -1), a->in[K] ? a->in[K] : fx_integer(b, 1));
    fx_add_result(b, a, fx_move_axis(b, found[0], -1, axis));
    fx_add_result(b, a, fx_move_axis(b, op_cast(b, found[1], index_type), -1, axis));
    return NULL;
}

/* Strings have keys only in relation to one another, so both sides get theirs at once. */
static fx_value *search_strings(fx_builder *b, fx_value *sorted, fx_value *values, bool right) {
    fx_value *flat = op_flatten(b, values), *keys = op_order_keys(b, op_concat(b, 0, FX_VALUES(sorted, flat)));
    fx_value **sides = op_split(b, keys, 0, 2, op_stack(b, 0, FX_VALUES(op_size(b, sorted, 0), op_size(b, flat, 0))));
    return op_reshape(b, op_search(b, sides[0], sides[1], right), FX_VALUES(op_shape(b, values, FX_INT64)));
}

static fx_value *searchsorted(fx_builder *b, const fx_arguments *a) {
    enum { HAYSTACK, VALUES, SIDE, SORTER };
    const char *side = fx_text_setting(b, a, SIDE, "left");
    const bool right = !strcmp(side, "right");
    if (!right && strcmp(side, "left") != 0)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its side must be 'left' or 'right', not '%s'", side);
    fx_value *sorted = fx_vector_argument(b, a, HAYSTACK);
    if (a->in[SORTER])
        sorted =
            op_gather(b, sorted, op_ensure_size(b, fx_vector_argument(b, a, SORTER), 0, op_size(b, sorted, 0)), 0, 0);
    return (sorted->dtype == FX_STRING ? search_strings : op_search_nan_last)(b, sorted, a->in[VALUES], right);
}

static const fx_formal sorting[] = {{"a"},
                                    {"axis", FX_ROLE_SETTING, "-1", .none_is_empty = true},
                                    {"kind", FX_ROLE_SETTING, "None"},
                                    {"stable", FX_ROLE_SETTING, "None", true},
                                    {"descending", FX_ROLE_SETTING, "False", true},
                                    {0}};

const fx_op_row fx_order_rows[] = {
    {{"cumsum", "The running sum along an axis, or of all elements. Booleans and integers add up in 64 bits.",
      FX_FORMALS({"a"}, {"axis", FX_ROLE_SETTING, "None"}, {"dtype", FX_ROLE_SETTING, "None"})},
     cumsum},
    {{"sort", "The elements in order along an axis. NaN is the greatest.", sorting}, sort, false},
    {{"argsort", "The positions that sort an axis, as int64. Equal elements keep their order.", sorting}, sort, true},
    {{"top_k", "The k greatest along an axis, greatest first, and their positions.",
      FX_FORMALS({"input"}, {"k", FX_ROLE_NUMBERS, "1"}, {"sorted", FX_ROLE_SETTING, "True"},
                 {"index_type", FX_ROLE_SETTING, "'int64'"}, {"axis", FX_ROLE_SETTING, "-1", true}),
      .results = FX_RESULTS_TUPLE, .result_names = (const char *const[]){"values", "indices", NULL}},
     top_k},
    {{"searchsorted", "Where each value would go in a sorted vector, as int64.",
      FX_FORMALS({"a"}, {"v"}, {"side", FX_ROLE_SETTING, "'left'"}, {"sorter", FX_ROLE_ARRAY, "None"})},
     searchsorted},
    {{0}},
};
