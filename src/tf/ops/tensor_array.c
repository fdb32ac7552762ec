/* TensorArrays. The graph threads a "flow" from each write to what must see it, so here the flow is the list itself,
 * and the handle only tells how the array was declared. */
#include "graph/backend.h"
#include "ops/escape.h"
#include "ops/list.h"
#include "tf/ops/families.h"

typedef struct {
    fx_value *hint, *size;
    fx_dtype dtype;
    bool grows;
    bool uniform;  /* any item that is written tells the shape of all */
    bool has_flow; /* from the start; else its first flow is a number, or a list that is too short */
} declaration;

static fx_status handle_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_status handle_run(fx_call *call) {
    return fx_fail(FX_UNSUPPORTED, "a TensorArray's handle cannot be used as a value");
}

static const fx_op handle = {.name = "tensor_array",
                             .flags = FX_STATEFUL,
                             .attribute_size = sizeof(declaration),
                             .shape = handle_shape,
                             .host_kernel = &(const fx_kernel){.run = handle_run}};

static fx_value *create(fx_builder *b, fx_tf_node *n) {
    declaration array = {op_hint_of(b, fx_tf_shape(n, "element_shape")),
                         n->in[0],
                         fx_tf_item_dtype(n, "dtype"),
                         fx_tf_bool(n, "dynamic_size"),
                         fx_tf_bool(n, "identical_element_shapes"),
                         n->op->variant};
    fx_tf_give(n, FX_VALUES(fx_emit(b, &handle, &array, FX_RESOURCE, 0, NULL)));
    return array.has_flow ? op_list_new(b, array.dtype, array.hint, array.size) : NULL;
}

static const declaration *declared(fx_builder *b, const fx_tf_node *n) {
    if (n->in[0]->node->op != &handle)
        fx_build_fail(b, FX_UNSUPPORTED, "its handle does not come straight from a TensorArray");
    return n->in[0]->node->attributes;
}

/* The flow is each op's last input. */
static fx_value *contents(fx_builder *b, const fx_tf_node *n) {
    const declaration *array = declared(b, n);
    fx_value *flow = n->in[n->input_count - 1];
    if (array->has_flow)
        return flow;
    fx_value *size = op_escape(b, array->size);
    if (!size)
        fx_build_fail(b, FX_UNSUPPORTED, "its TensorArray was made inside a loop that has ended");
    if (flow->constant)
        return op_list_new(b, array->dtype, array->hint, size);
    fx_expect_dtype(b, flow, FX_LIST);
    return op_list_resize(b, flow, op_maximum(b, op_size(b, flow, 0), op_int64(b, size)));
}

static fx_value *size(fx_builder *b, fx_tf_node *n) {
    return op_count(b, contents(b, n), fx_one_axis(0), FX_INT32);
}

static fx_value *read(fx_builder *b, fx_tf_node *n) {
    return op_list_get(b, contents(b, n), fx_tf_item_dtype(n, "dtype"), n->in[1], declared(b, n)->hint);
}

static fx_value *write(fx_builder *b, fx_tf_node *n) {
    return op_list_set(b, contents(b, n), n->in[1], n->in[2], declared(b, n)->grows);
}

static fx_value *gather(fx_builder *b, fx_tf_node *n) {
    fx_shape shape = fx_tf_shape(n, "element_shape");
    fx_value *list = contents(b, n), *picked = op_list_pick(b, list, n->in[1]);
    if (declared(b, n)->uniform && !fx_shape_is_fixed(&shape))
        picked = op_list_declare(b, picked, op_list_hint(b, list, true));
    return op_list_stack(b, picked, fx_tf_item_dtype(n, "dtype"),
                         shape.rank < 0 ? declared(b, n)->hint : op_hint_of(b, shape));
}

static fx_value *scatter(fx_builder *b, fx_tf_node *n) {
    return op_list_put(b, contents(b, n), n->in[1], op_list_unstack(b, n->in[2], fx_integer(b, -1)),
                       declared(b, n)->grows);
}

static fx_value *concat(fx_builder *b, fx_tf_node *n) {
    fx_shape row = fx_tf_shape(n, "element_shape_except0"), item = {1, {FX_DIM_NONE}};
    fx_shape_extend(&item, &row, 0, row.rank);
    fx_value *hint = row.rank < 0 || item.rank > FX_MAX_RANK ? declared(b, n)->hint : op_hint_of(b, item);
    return fx_tf_give(n, 2, op_list_concat(b, contents(b, n), fx_tf_item_dtype(n, "dtype"), hint, NULL));
}

/* The pieces must fill the array. */
static fx_value *split(fx_builder *b, fx_tf_node *n) {
    fx_value *list = contents(b, n), *count = op_size(b, list, 0);
    if (declared(b, n)->grows)
        count = op_maximum(b, count, op_size(b, n->in[2], 0));
    return op_list_put(b, op_list_resize(b, list, count), op_positions(b, count), op_list_split(b, n->in[1], n->in[2]),
                       false);
}

static fx_value *close_array(fx_builder *b, fx_tf_node *n) {
    return NULL;
}

static fx_tf_defaults any_rows = {SHAPE("element_shape_except0", FX_UNKNOWN_RANK), {0}};
static fx_tf_defaults any_items = {SHAPE("element_shape", FX_UNKNOWN_RANK), {0}};
static fx_tf_defaults array_defaults = {
    SHAPE("element_shape", FX_UNKNOWN_RANK), BOOL("dynamic_size", false), BOOL("identical_element_shapes", false), {0}};
static fx_tf_ports concat_ports = {{"value"}, {"lengths"}, {0}};

const fx_tf_op fx_tf_tensor_array_ops[] = {
    {"TensorArrayCloseV2", close_array, 1, .flags = FX_TF_NO_OUTPUTS},
    {"TensorArrayCloseV3", close_array, 1, .flags = FX_TF_NO_OUTPUTS},
    {"TensorArrayConcatV2", concat, 2, .defaults = any_rows, .ports = concat_ports},
    {"TensorArrayConcatV3", concat, 2, .defaults = any_rows, .ports = concat_ports},
    {"TensorArrayGatherV2", gather, 3, .defaults = any_items, .port = "value"},
    {"TensorArrayGatherV3", gather, 3, .defaults = any_items, .port = "value"},
    {"TensorArrayReadV2", read, 3, .port = "value"},
    {"TensorArrayReadV3", read, 3, .port = "value"},
    {"TensorArrayScatterV2", scatter, 4, .port = "flow_out", .flags = FX_TF_GIVES_FLOW},
    {"TensorArrayScatterV3", scatter, 4, .port = "flow_out", .flags = FX_TF_GIVES_FLOW},
    {"TensorArraySizeV2", size, 2, .port = "size"},
    {"TensorArraySizeV3", size, 2, .port = "size"},
    {"TensorArraySplitV2", split, 4, .port = "flow_out", .flags = FX_TF_GIVES_FLOW},
    {"TensorArraySplitV3", split, 4, .port = "flow_out", .flags = FX_TF_GIVES_FLOW},
    {"TensorArrayV2", create, 1, false, .defaults = array_defaults, .port = "handle", .flags = FX_TF_NO_RESULT},
    {"TensorArrayV3", create, 1, true, .defaults = array_defaults, .ports = PORTS({"handle"}, {"flow"}),
     .flags = FX_TF_NO_RESULT},
    {"TensorArrayWriteV2", write, 4, .port = "flow_out", .flags = FX_TF_NO_RESULT | FX_TF_GIVES_FLOW},
    {"TensorArrayWriteV3", write, 4, .port = "flow_out", .flags = FX_TF_NO_RESULT | FX_TF_GIVES_FLOW},
    {0},
};
