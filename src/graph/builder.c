#include "graph/builder.h"

#include <inttypes.h>

#include "base/watch.h"
#include "graph/backend.h"
#include "graph/infer.h"
#include "graph/weights.h"

enum { SMALL_CONSTANT_BYTES = 256 };

fx_builder *fx_builder_new(fx_graph *graph, const fx_backend *host, fx_mode mode) {
    static const fx_origin nowhere = {"node", ""};
    fx_builder *b = FX_NEW(&graph->arena, fx_builder, 1);
    *b = (fx_builder){
        .graph = graph, .arena = &graph->arena, .host = host, .mode = mode, .origin = &nowhere, .region = &graph->root};
    return b;
}

void fx_build_fail(fx_builder *b, fx_code code, const char *format, ...) {
    fx_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(&text, format, arguments);
    va_end(arguments);
    fx_raise(fx_fail(code, "%s", fx_arena_text(b->arena, &text)));
}

static fx_node *add_node_to(fx_builder *b, fx_region *region, const fx_op *op, int output_count) {
    if ((b->graph->node_count += 1 + output_count / 2) > FX_MAX_NODES)
        fx_build_fail(b, FX_UNSUPPORTED, "with its calls inlined, the graph is past the limit of %d nodes",
                      FX_MAX_NODES);
    fx_check(fx_watch_poll());
    fx_node *node = FX_NEW(b->arena, fx_node, 1);
    *node = (fx_node){
        .op = op, .origin = b->origin, .region = region, .output_count = output_count, .effect = op->flags & FX_EFFECT};
    node->outputs = FX_NEW(b->arena, fx_value *, output_count);
    for (int i = 0; i < output_count; i++) {
        fx_value *value = node->outputs[i] = FX_NEW(b->arena, fx_value, 1);
        *value = (fx_value){.node = node, .id = b->graph->values.count, .index = i, .shape = {FX_UNKNOWN_RANK}};
        FX_PUSH(b->arena, b->graph->values, value);
    }
    FX_PUSH(b->arena, region->nodes, node);
    return node;
}

fx_node *fx_add_node(fx_builder *b, const fx_op *op, int output_count, int input_count, fx_value *const *inputs) {
    fx_node *node = add_node_to(b, b->region, op, output_count);
    node->input_count = input_count;
    node->inputs = fx_arena_copy(b->arena, inputs, (size_t)input_count * sizeof(fx_value *));
    return node;
}

typedef struct {
    const void *data;
    size_t size;
} key_part;

static char *join_parts(fx_builder *b, int count, const key_part *parts, size_t *size) {
    *size = 0;
    for (int i = 0; i < count; i++)
        *size += parts[i].size;
    char *key = FX_NEW(b->arena, char, *size), *end = key;
    for (int i = 0; i < count; end += parts[i++].size)
        if (parts[i].size)
            memcpy(end, parts[i].data, parts[i].size);
    return key;
}

/* The attributes come first, so that the key also serves as a node's copy of them. */
static char *key_of_node(fx_builder *b, const fx_op *op, const void *attributes, int output_count,
                         const fx_dtype *dtypes, int input_count, fx_value *const *inputs, size_t *size) {
    key_part parts[] = {{attributes, op->attribute_size},
                        {&op, sizeof(const fx_op *)},
                        {inputs, (size_t)input_count * sizeof(fx_value *)},
                        {dtypes, (size_t)output_count * sizeof *dtypes}};
    return join_parts(b, FX_COUNT(parts), parts, size);
}

fx_node *fx_first_equal_node(fx_builder *b, fx_node *node) {
    if (node->op->flags & (FX_STATEFUL | FX_EFFECT))
        return node;
    size_t size;
    char *key =
        key_of_node(b, node->op, node->attributes, 1, &node->outputs[0]->dtype, node->input_count, node->inputs, &size);
    fx_node *first = fx_table_get(&b->known, key, size);
    if (first && first->region->open)
        return first;
    fx_table_put(b->arena, &b->known, key, size, node);
    return node;
}

fx_value **fx_emit_many(fx_builder *b, const fx_op *op, const void *attributes, int output_count,
                        const fx_dtype *dtypes, int input_count, fx_value *const *inputs) {
    size_t size;
    char *key = key_of_node(b, op, attributes, output_count, dtypes, input_count, inputs, &size);
    bool pure = !(op->flags & (FX_STATEFUL | FX_EFFECT));
    fx_node *node = pure ? fx_table_get(&b->known, key, size) : NULL;
    if (node && node->region->open)
        return node->outputs;
    node = fx_add_node(b, op, output_count, input_count, inputs);
    node->attributes = key;
    for (int i = 0; i < output_count; i++)
        node->outputs[i]->dtype = dtypes[i];
    fx_infer(b, node);
    if (pure)
        fx_table_put(b->arena, &b->known, key, size, node);
    return node->outputs;
}

fx_value *fx_emit(fx_builder *b, const fx_op *op, const void *attributes, fx_dtype dtype, int input_count,
                  fx_value *const *inputs) {
    return fx_emit_many(b, op, attributes, 1, &dtype, input_count, inputs)[0];
}

fx_value *fx_parameter(fx_builder *b, const char *name, fx_dtype dtype, const fx_shape *shape) {
    fx_value *value = fx_add_node(b, &fx_op_parameter, 1, 0, NULL)->outputs[0];
    value->name = name;
    value->dtype = dtype;
    value->index = b->region->parameters.count;
    FX_PUSH(b->arena, b->region->parameters, value);
    fx_give_shape(b, value, shape);
    return value;
}

fx_region *fx_open_region(fx_builder *b) {
    if (b->region->depth >= 2 * FX_MAX_NESTING) /* a loop is two regions */
        fx_build_fail(b, FX_UNSUPPORTED, "branches and loops nest past the limit of %d", FX_MAX_NESTING);
    fx_region *region = FX_NEW(b->arena, fx_region, 1);
    *region = (fx_region){.parent = b->region,
                          .depth = b->region->depth + 1,
                          .fact_mark = b->graph->algebra.facts.count,
                          .open = true,
                          .is_branch = b->region->is_branch,
                          .condition = FX_DIM_NONE};
    return b->region = region;
}

void fx_close_region(fx_builder *b) {
    fx_forget(&b->graph->algebra, b->region->fact_mark);
    b->region->open = false;
    b->region = b->region->parent;
}

fx_mark fx_builder_mark(const fx_builder *b) {
    return (fx_mark){b->region, b->origin, b->graph->algebra.facts.count, b->measure_depth};
}

void fx_builder_roll_back(fx_builder *b, fx_mark mark) {
    while (b->region != mark.region)
        fx_close_region(b);
    fx_forget(&b->graph->algebra, mark.fact_count);
    b->origin = mark.origin;
    b->measure_depth = mark.measure_depth;
}

/* The node that has these contents, if they are small and one does. Else *key is what to record a new one under. */
static fx_node *find_constant(fx_builder *b, fx_dtype dtype, const fx_shape *shape, const void *data, key_part *key) {
    size_t bytes = (size_t)fx_shape_count(shape) * fx_dtype_sizes[dtype];
    *key = (key_part){0};
    if (bytes > SMALL_CONSTANT_BYTES || dtype == FX_STRING)
        return NULL;
    const fx_op *op = &fx_op_constant;
    key_part parts[] = {{&op, sizeof(const fx_op *)},
                        {&dtype, sizeof dtype},
                        {&shape->rank, sizeof shape->rank},
                        {shape->dims, (size_t)shape->rank * sizeof(fx_dim)},
                        {data, bytes}};
    key->data = join_parts(b, FX_COUNT(parts), parts, &key->size);
    return fx_table_get(&b->known, key->data, key->size);
}

fx_value *fx_constant(fx_builder *b, const fx_tensor *tensor) {
    key_part key;
    fx_node *node = find_constant(b, tensor->dtype, &tensor->shape, tensor->data, &key);
    if (node)
        return node->outputs[0];
    node = add_node_to(b, &b->graph->root, &fx_op_constant, 1);
    fx_buffer_retain(tensor->buffer);
    fx_give_constant(b, node->outputs[0], *tensor);
    if (key.data)
        fx_table_put(b->arena, &b->known, key.data, key.size, node);
    return node->outputs[0];
}

fx_value *fx_constant_data(fx_builder *b, fx_dtype dtype, const fx_shape *shape, const void *data) {
    fx_tensor tensor = {.dtype = dtype};
    fx_check(fx_tensor_set_shape(&tensor, shape));
    tensor.data = fx_arena_copy(b->arena, data, fx_tensor_bytes(&tensor));
    return fx_constant(b, &tensor);
}

bool fx_convert_element(const fx_builder *b, void *out, fx_dtype to, const void *in, fx_dtype from) {
    return b->host->convert(out, to, in, from, 1);
}

fx_value *fx_scalar(fx_builder *b, fx_dtype dtype, double value) {
    double element[2] = {0};
    if (!fx_is_dense(dtype) || (value != 0 && !fx_convert_element(b, element, dtype, &value, FX_FLOAT64)))
        fx_refuse_dtype(b, dtype);
    return fx_constant_data(b, dtype, &(fx_shape){0}, element);
}

fx_value *fx_integer(fx_builder *b, int64_t value) {
    return fx_constant_data(b, FX_INT64, &(fx_shape){0}, &value);
}

fx_value *fx_integers(fx_builder *b, int count, const int64_t *values) {
    return fx_constant_data(b, FX_INT64, &(fx_shape){1, {count}}, values);
}

/* What follows a node that always fails is never run, so it is no reason to refuse the graph. */
static fx_code code_for(const fx_value *value) {
    return value->unreachable ? FX_INVALID_ARGUMENT : FX_UNSUPPORTED;
}

const char *fx_problem_of(const fx_value *value) {
    while (value) {
        const fx_node *node = value->node;
        for (const fx_note *note = node->notes; note; note = note->next)
            if (note->kind == FX_PROBLEM)
                return note->text;
        value = NULL;
        for (int i = 0; i < node->input_count; i++)
            value = node->inputs[i]->unreachable ? node->inputs[i] : value;
    }
    return "it fails on every input";
}

int fx_rank(fx_builder *b, const fx_value *value) {
    if (value->shape.rank < 0 && value->unreachable)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s", fx_problem_of(value));
    if (value->shape.rank < 0)
        fx_build_fail(b, FX_UNSUPPORTED, "it needs the rank of '%s', which only the data decides",
                      fx_value_label(b, value));
    return value->shape.rank;
}

int fx_axis(fx_builder *b, int64_t axis, int rank) {
    int resolved = 0;
    fx_check(fx_resolve_axis(axis, rank, &resolved));
    return resolved;
}

const fx_tensor *fx_known(fx_builder *b, const fx_value *value, const char *what) {
    if (value->weight && !value->constant)
        fx_fetch_weights(b->graph, b->host, FX_VALUES((fx_value *)value));
    if (!value->constant)
        fx_build_fail(b, code_for(value), "its %s must not depend on the data", what);
    return value->constant;
}

int fx_known_integers(fx_builder *b, const fx_value *value, const char *what, int most, int64_t *integers) {
    const fx_tensor *tensor = fx_known(b, value, what);
    if (!fx_is_integer(tensor->dtype) && tensor->dtype != FX_BOOL)
        fx_refuse_dtype(b, tensor->dtype);
    if (tensor->count > most)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s has %" PRId64 " elements, and at most %d fit", what,
                      tensor->count, most);
    for (int i = 0; i < tensor->count; i++)
        integers[i] = fx_tensor_integer(tensor, i);
    return (int)tensor->count;
}

int64_t fx_known_integer(fx_builder *b, const fx_value *value, const char *what) {
    int64_t integer = 0;
    if (!fx_known_integers(b, value, what, 1, &integer))
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its %s is empty", what);
    return integer;
}

void fx_refuse_dtype(fx_builder *b, fx_dtype dtype) {
    fx_build_fail(b, FX_UNSUPPORTED, "it is not supported on %s", fx_dtype_name(dtype));
}

void fx_expect_dtype(fx_builder *b, const fx_value *value, fx_dtype dtype) {
    if (value->dtype != dtype)
        fx_build_fail(b, value->unreachable ? FX_INVALID_ARGUMENT : FX_INVALID_MODEL, "'%s' is %s, where %s is needed",
                      fx_value_label(b, value), fx_dtype_name(value->dtype), fx_dtype_name(dtype));
}

void fx_expect_index(fx_builder *b, const fx_value *value) {
    if (value->dtype != FX_INT32)
        fx_expect_dtype(b, value, FX_INT64);
}

void fx_expect_dense(fx_builder *b, const fx_value *value) {
    if (!fx_is_dense(value->dtype))
        fx_build_fail(b, code_for(value), "it is not supported on %s", fx_dtype_name(value->dtype));
}
