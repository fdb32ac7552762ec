#include "ops/list.h"
#include "tf/ops/families.h"

fx_dtype fx_tf_item_dtype(const fx_tf_node *n, const char *name) {
    const fx_dtype dtype = fx_tf_dtype(n, name);
    return dtype == FX_LIST ? FX_STRING : dtype;
}

static fx_dtype item_dtype(const fx_tf_node *n) {
    return fx_tf_item_dtype(n, "element_dtype");
}

static fx_value *length_of(fx_builder *b, fx_value *list) {
    fx_expect_dtype(b, list, FX_LIST);
    return op_count(b, list, fx_one_axis(0), FX_INT32);
}

static fx_value *reserve(fx_builder *b, fx_tf_node *n) {
    return op_list_new(b, item_dtype(n), n->in[0], n->in[1]);
}

static fx_value *empty(fx_builder *b, fx_tf_node *n) {
    return op_list_new(b, item_dtype(n), n->in[0], fx_integer(b, 0));
}

static fx_value *from_tensor(fx_builder *b, fx_tf_node *n) {
    return op_list_unstack(b, n->in[0], n->in[1]);
}

static fx_value *length(fx_builder *b, fx_tf_node *n) {
    return length_of(b, n->in[0]);
}

static fx_value *get_item(fx_builder *b, fx_tf_node *n) {
    return op_list_get(b, n->in[0], item_dtype(n), n->in[1], n->in[2]);
}

/* An optional is a boolean here. */
static fx_value *item_at(fx_builder *b, const fx_tf_node *n, int input) {
    if (n->in[input]->dtype == FX_BOOL && fx_tf_has(n, "element_dtype") && fx_tf_dtype(n, "element_dtype") == FX_LIST)
        fx_build_fail(b, FX_UNSUPPORTED, "a list of optionals is not supported");
    return n->in[input];
}

static fx_value *set_item(fx_builder *b, fx_tf_node *n) {
    return op_list_set(b, n->in[0], n->in[1], item_at(b, n, 2), fx_tf_bool(n, "resize_if_index_out_of_bounds"));
}

static fx_value *push_back(fx_builder *b, fx_tf_node *n) {
    return op_list_set(b, n->in[0], length_of(b, n->in[0]), item_at(b, n, 1), true);
}

static fx_value *pop_back(fx_builder *b, fx_tf_node *n) {
    fx_value *last = op_sub(b, length_of(b, n->in[0]), fx_scalar(b, FX_INT32, 1));
    fx_value *item = op_list_get_alone(b, n->in[0], item_dtype(n), last, n->in[1]);
    return fx_tf_give(n, FX_VALUES(op_list_resize(b, n->in[0], last), item));
}

static fx_value *resize(fx_builder *b, fx_tf_node *n) {
    return op_list_resize(b, n->in[0], n->in[1]);
}

static fx_value *stack(fx_builder *b, fx_tf_node *n) {
    fx_value *stacked = op_list_stack(b, n->in[0], item_dtype(n), n->in[1]);
    int64_t count = fx_tf_int(n, "num_elements");
    return count < 0 ? stacked : op_ensure_size(b, stacked, 0, fx_integer(b, count));
}

static fx_value *concat(fx_builder *b, fx_tf_node *n) {
    return fx_tf_give(n, 2, op_list_concat(b, n->in[0], item_dtype(n), n->in[1], n->in[2]));
}

/* The first version passes over the first size of its element_shape. */
static fx_value *concat_v1(fx_builder *b, fx_tf_node *n) {
    fx_shape item = fx_tf_shape(n, "element_shape");
    item.dims[0] = FX_DIM_NONE;
    return fx_tf_give(n, 2, op_list_concat(b, n->in[0], item_dtype(n), op_hint_of(b, item), NULL));
}

static fx_value *gather(fx_builder *b, fx_tf_node *n) {
    return op_list_stack(b, op_list_pick(b, n->in[0], op_flatten(b, n->in[1])), item_dtype(n), n->in[2]);
}

static fx_value *rows_of(fx_builder *b, fx_value *x) {
    return op_list_unstack(b, x, fx_integer(b, -1));
}

/* A length of -1 leaves it to the indices, and any other must hold them all. */
static fx_value *scatter(fx_builder *b, fx_tf_node *n) {
    fx_value *unsaid = fx_integer(b, -1), *given = n->input_count > 3 ? op_int64(b, n->in[3]) : unsaid;
    fx_value *last =
        op_maximum(b, op_int64(b, op_reduce(b, FX_MAX, n->in[1], (fx_axes){FX_EVERY_AXIS}, false)), unsaid);
    fx_value *length = op_select(b, op_equal(b, given, unsaid), op_sub(b, last, unsaid), given);
    return op_list_put(b, op_list_new(b, n->in[0]->dtype, n->in[2], length), n->in[1], rows_of(b, n->in[0]), false);
}

static fx_value *scatter_existing(fx_builder *b, fx_tf_node *n) {
    return op_list_put(b, n->in[0], n->in[2], rows_of(b, n->in[1]), true);
}

static fx_value *split(fx_builder *b, fx_tf_node *n) {
    return op_list_declare(b, op_list_split(b, n->in[0], n->in[2]), n->in[1]);
}

static fx_value *join_lists(fx_builder *b, fx_tf_node *n) {
    fx_value *first = length_of(b, n->in[0]);
    fx_value *places = op_range(b, first, op_add(b, first, length_of(b, n->in[1])), op_like(b, first, 1));
    return op_list_put(b, n->in[0], places, n->in[1], true);
}

static fx_value *element_shape(fx_builder *b, fx_tf_node *n) {
    return op_cast(b, op_list_hint(b, n->in[0], false), fx_tf_dtype(n, "shape_type"));
}

static fx_tf_ports concat_ports = {{"tensor"}, {"lengths"}, {0}};

const fx_tf_op fx_tf_list_ops[] = {
    {"EmptyTensorList", empty, 2, .port = "handle", .flags = FX_TF_NO_RESULT},
    {"TensorListConcat", concat_v1, 1, .defaults = DEFAULTS(SHAPE("element_shape", FX_UNKNOWN_RANK)),
     .ports = concat_ports},
    {"TensorListConcatLists", join_lists, 2},
    {"TensorListConcatV2", concat, 3, .ports = concat_ports},
    {"TensorListElementShape", element_shape, 1, .port = "element_shape"},
    {"TensorListFromTensor", from_tensor, 2, .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListGather", gather, 3, .port = "values"},
    {"TensorListGetItem", get_item, 3, .port = "item"},
    {"TensorListLength", length, 1, .port = "length"},
    {"TensorListPopBack", pop_back, 2, .ports = PORTS({"output_handle"}, {"tensor"})},
    {"TensorListPushBack", push_back, 2, .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListReserve", reserve, 2, .port = "handle", .flags = FX_TF_NO_RESULT},
    {"TensorListResize", resize, 2, .port = "output_handle"},
    {"TensorListScatter", scatter, 3, .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListScatterIntoExistingList", scatter_existing, 3, .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListScatterV2", scatter, 4, .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListSetItem", set_item, 3, .defaults = DEFAULTS(BOOL("resize_if_index_out_of_bounds", false)),
     .port = "output_handle", .flags = FX_TF_NO_RESULT},
    {"TensorListSplit", split, 3, .port = "output_handle"},
    {"TensorListStack", stack, 2, .defaults = DEFAULTS(INT("num_elements", -1)), .port = "tensor"},
    {0},
};
