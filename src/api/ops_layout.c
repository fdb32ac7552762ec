/* Public ops that make tensors, read shapes and move elements. */
#include "api/op_table.h"

static fx_value *shape(fx_builder *b, const fx_arguments *a) {
    return op_shape(b, a->in[0], FX_INT64);
}

static fx_value *size(fx_builder *b, const fx_arguments *a) {
    return op_count(b, a->in[0], fx_axes_setting(b, a, 1), FX_INT64);
}

/* A scalar serves as a vector of one size. */
static fx_value *sizes_of(fx_builder *b, fx_value *sizes) {
    return sizes->shape.rank ? sizes : op_expand_dims(b, sizes, 0);
}

static fx_value *filled(fx_builder *b, const fx_arguments *a) {
    return op_broadcast(b, fx_scalar(b, fx_dtype_setting(b, a, 1, FX_FLOAT32), a->row->variant), sizes_of(b, a->in[0]));
}

static fx_value *filled_like(fx_builder *b, const fx_arguments *a) {
    return op_filled_like(b, a->in[0], a->row->variant);
}

static fx_value *count_to(fx_builder *b, fx_value *limit) {
    return op_range(b, fx_integer(b, 0), op_int64(b, limit), fx_integer(b, 1));
}

static fx_value *range(fx_builder *b, const fx_arguments *a) {
    return op_range(b, a->in[1] ? op_int64(b, a->in[0]) : fx_integer(b, 0), op_int64(b, a->in[a->in[1] != NULL]),
                    a->in[2] ? op_int64(b, a->in[2]) : fx_integer(b, 1));
}

static fx_value *reshape(fx_builder *b, const fx_arguments *a) {
    return op_reshape(b, a->in[0], FX_VALUES(a->in[1]));
}

static fx_value *expand_dims(fx_builder *b, const fx_arguments *a) {
    return op_expand_dims(b, a->in[0], fx_setting(b, a, 1, 0));
}

static fx_value *squeeze(fx_builder *b, const fx_arguments *a) {
    return op_squeeze(b, a->in[0], fx_axes_setting(b, a, 1));
}

static fx_value *transpose(fx_builder *b, const fx_arguments *a) {
    fx_axes order = a->in[1] ? fx_axes_setting(b, a, 1) : (fx_axes){fx_rank(b, a->in[0])};
    for (int axis = 0; !a->in[1] && axis < order.count; axis++)
        order.at[axis] = order.count - 1 - axis;
    return op_transpose(b, a->in[0], order);
}

static fx_value *repeat(fx_builder *b, const fx_arguments *a) {
    return (a->row->variant ? op_tile : op_broadcast)(b, a->in[0], sizes_of(b, a->in[1]));
}

static fx_value *join(fx_builder *b, const fx_arguments *a) {
    return (a->row->variant ? op_stack : op_concat)(b, fx_setting(b, a, 1, 0), a->count, a->operands);
}

static fx_value *pad(fx_builder *b, const fx_arguments *a) {
    return op_pad(b, a->in[0], a->in[1], FX_PAD_CONSTANT, a->in[2] ? op_cast(b, a->in[2], a->in[0]->dtype) : NULL);
}

static fx_value *strided_slice(fx_builder *b, const fx_arguments *a) {
    fx_slice_masks masks = {fx_setting(b, a, 4, 0), fx_setting(b, a, 5, 0), fx_setting(b, a, 6, 0),
                            fx_setting(b, a, 7, 0), fx_setting(b, a, 8, 0)};
    return op_strided_slice(b, a->in[0], a->in[1], a->in[2], a->in[3] ? a->in[3] : op_filled_like(b, a->in[1], 1),
                            masks);
}

static fx_value *gather(fx_builder *b, const fx_arguments *a) {
    int64_t batch_axes = fx_setting(b, a, 3, 0);
    return op_gather(b, a->in[0], a->in[1],
                     fx_setting(b, a, 2, batch_axes < 0 ? batch_axes + fx_rank(b, a->in[1]) : batch_axes), batch_axes);
}

static fx_value *gather_nd(fx_builder *b, const fx_arguments *a) {
    return op_gather_nd(b, a->in[0], a->in[1]);
}

/* The axes that the mask covers become one, from which the rows are gathered. */
static fx_value *boolean_mask(fx_builder *b, const fx_arguments *a) {
    fx_value *x = a->in[0], *mask = a->in[1], *parts[FX_MAX_RANK];
    fx_expect_dtype(b, mask, FX_BOOL);
    int rank = fx_rank(b, x), covered = fx_rank(b, mask), first = fx_axis(b, fx_setting(b, a, 2, 0), rank), count = 0;
    if (!covered || first + covered > rank)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "a mask of rank %d does not fit a tensor of rank %d from axis %d on",
                      covered, rank, first);
    for (int axis = 0; axis < covered; axis++)
        x = op_ensure_size(b, x, first + axis, op_size(b, mask, axis));
    fx_value *flags = op_count(b, mask, (fx_axes){FX_EVERY_AXIS}, FX_INT64);
    for (int axis = 0; axis < rank; axis += axis == first ? covered : 1)
        parts[count++] = axis == first ? flags : op_size(b, x, axis);
    fx_value *picks = op_squeeze(b, op_nonzero(b, covered > 1 ? op_reshape(b, mask, 1, &flags) : mask), fx_one_axis(1));
    return op_gather(b, covered > 1 ? op_reshape(b, x, count, parts) : x, picks, first, 0);
}

static fx_value *sequence_mask(fx_builder *b, const fx_arguments *a) {
    fx_value *lengths = op_int64(b, a->in[0]), *longest = a->in[1];
    if (!longest)
        longest = op_maximum(b, op_reduce(b, FX_MAX, lengths, (fx_axes){FX_EVERY_AXIS}, false), fx_integer(b, 0));
    return op_cast(b, op_less(b, count_to(b, longest), op_expand_dims(b, lengths, -1)),
                   fx_dtype_setting(b, a, 2, FX_BOOL));
}

static fx_value *one_hot(fx_builder *b, const fx_arguments *a) {
    fx_value *hits = op_equal(b, count_to(b, a->in[1]), op_expand_dims(b, op_int64(b, a->in[0]), -1));
    return op_cast(b, hits, fx_dtype_setting(b, a, 2, FX_FLOAT32));
}

static const fx_formal input[] = {{"input"}, {0}}, some_axes[] = {{"input"}, {"axis", FX_ROLE_SETTING, "None"}, {0}};
static const fx_formal shaped[] = {{"shape", FX_ROLE_NUMBERS}, {"dtype", FX_ROLE_SETTING, "'float32'"}, {0}};
static const fx_formal joined[] = {{"values", FX_ROLE_OPERANDS}, {"axis", FX_ROLE_SETTING, "0"}, {0}};

const fx_op_row fx_layout_rows[] = {
    {{"shape", "The sizes, as an int64 vector.", input}, shape},
    {{"size", "The product of the sizes of some axes, or all, as int64.", some_axes}, size},
    {{"zeros", "Zeros.", shaped}, filled, 0},
    {{"ones", "Ones.", shaped}, filled, 1},
    {{"zeros_like", "Zeros of the input's shape and dtype.", input}, filled_like, 0},
    {{"ones_like", "Ones of the input's shape and dtype.", input}, filled_like, 1},
    {{"range", "What Python's range gives, as int64.",
      FX_FORMALS({"start", FX_ROLE_NUMBERS}, {"limit", FX_ROLE_NUMBERS, "None"}, {"delta", FX_ROLE_NUMBERS, "1"})},
     range},
    {{"reshape", "The same elements in another shape. One size may be -1.",
      FX_FORMALS({"tensor"}, {"shape", FX_ROLE_NUMBERS})},
     reshape},
    {{"expand_dims", "Adds an axis of size 1.", FX_FORMALS({"input"}, {"axis", FX_ROLE_SETTING})}, expand_dims},
    {{"squeeze", "Drops some axes of size 1, or all.", some_axes}, squeeze},
    {{"transpose", "Reorders the axes, or reverses them.", FX_FORMALS({"a"}, {"perm", FX_ROLE_SETTING, "None"})},
     transpose},
    {{"broadcast_to", "Repeats axes of size 1, and adds leading ones.",
      FX_FORMALS({"input"}, {"shape", FX_ROLE_NUMBERS})},
     repeat,
     false},
    {{"tile", "Repeats the whole input along each axis.", FX_FORMALS({"input"}, {"multiples", FX_ROLE_NUMBERS})},
     repeat,
     true},
    {{"concat", "Joins along an axis.", joined}, join, false},
    {{"stack", "Joins along a new axis.", joined}, join, true},
    {{"pad", "Adds elements before and after each axis.",
      FX_FORMALS({"tensor"}, {"paddings", FX_ROLE_NUMBERS}, {"constant_values", FX_ROLE_NUMBERS, "0", true})},
     pad},
    {{"strided_slice", "Python's slicing. Each mask has a bit for each entry.",
      FX_FORMALS({"input_"}, {"begin", FX_ROLE_NUMBERS}, {"end", FX_ROLE_NUMBERS}, {"strides", FX_ROLE_NUMBERS, "None"},
                 {"begin_mask", FX_ROLE_SETTING, "0", true}, {"end_mask", FX_ROLE_SETTING, "0", true},
                 {"ellipsis_mask", FX_ROLE_SETTING, "0", true}, {"new_axis_mask", FX_ROLE_SETTING, "0", true},
                 {"shrink_axis_mask", FX_ROLE_SETTING, "0", true})},
     strided_slice},
    {{"gather", "Picks along an axis, by default the first after the batch axes.",
      FX_FORMALS({"params"}, {"indices", FX_ROLE_ARRAY}, {"axis", FX_ROLE_SETTING, "None"},
                 {"batch_dims", FX_ROLE_SETTING, "0", true})},
     gather},
    {{"gather_nd", "Picks by positions, which lie along the indices' last axis.",
      FX_FORMALS({"params"}, {"indices", FX_ROLE_ARRAY})},
     gather_nd},
    {{"boolean_mask", "The slices where the mask is true.",
      FX_FORMALS({"tensor"}, {"mask", FX_ROLE_ARRAY}, {"axis", FX_ROLE_SETTING, "0"})},
     boolean_mask},
    {{"sequence_mask", "For each length, a row that is true that far.",
      FX_FORMALS({"lengths", FX_ROLE_ARRAY}, {"maxlen", FX_ROLE_NUMBERS, "None"},
                 {"dtype", FX_ROLE_SETTING, "'bool'", true})},
     sequence_mask},
    {{"one_hot", "For each index, a row that is 1 there and 0 elsewhere.",
      FX_FORMALS({"indices", FX_ROLE_ARRAY}, {"depth", FX_ROLE_NUMBERS},
                 {"dtype", FX_ROLE_SETTING, "'float32'", true})},
     one_hot},
    {{0}},
};
