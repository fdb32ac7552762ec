/* TensorFlow's ops, with random attributes, shapes and values. The input is a GraphDef. Each constant whose name starts
 * with "fed" is taken out and fed, so an op meets the same hostile values as formulas, as constants and as data. */
#include "harness.h"
#include "tf/lower/graph.h"

enum { MOST_FED = 32, MOST_ELEMENTS = 1 << 14 };

/* What the graph says of a fed tensor. */
typedef enum { FORM_RANK, FORM_SHAPE, FORM_NOTHING, FORM_VALUE, FORM_COUNT } form;

typedef struct {
    fx_arena arena;
    const uint8_t *data;
    size_t size;
    const char *names[MOST_FED];
    fx_tensor *inputs[MOST_FED];
    size_t count;
    const char *path;
} trial;

static FxPb__Attribute *new_attribute(fx_arena *arena, const char *key) {
    FxPb__Attribute *attribute = fx_pb_new(arena, &fx_pb__attribute__descriptor);
    attribute->key = (char *)key;
    attribute->value = fx_pb_new(arena, &fx_pb__value__descriptor);
    return attribute;
}

/* In a block of its own size, so that reading past it is seen. */
static fx_tensor *value_of(fx_arena *arena, const FxPb__Tensor *message) {
    fx_shape shape = fx_pb_shape(message->tensor_shape);
    if (!fx_shape_is_fixed(&shape) || (uint64_t)fx_shape_count(&shape) > MOST_ELEMENTS)
        return NULL;
    fx_tensor *copy = FX_NEW(arena, fx_tensor, 1);
    fx_arena_own_tensor(arena, copy);
    fx_check(fx_tensor_copy(copy, fx_pb_tensor(arena, message), NULL));
    for (int64_t i = 0; copy->dtype == FX_BOOL && i < copy->count; i++) /* as a view of bytes in NumPy may hold */
        ((uint8_t *)copy->data)[i] *= (uint8_t)(1 + i % 3 * 127);
    return copy;
}

static void feed(trial *t, FxPb__Node *node, form said) {
    const FxPb__Value *value = fx_tf_find_attribute(node, "value");
    if (!value || !value->tensor || !(t->inputs[t->count] = value_of(&t->arena, value->tensor)))
        return;
    fx_shape shape = t->inputs[t->count]->shape;
    t->names[t->count++] = node->name;
    for (int axis = 0; said == FORM_RANK && axis < shape.rank; axis++)
        shape.dims[axis] = -1;
    FxPb__Attribute *attributes[] = {new_attribute(&t->arena, "dtype"), new_attribute(&t->arena, "shape")};
    attributes[0]->value->has_type = true;
    attributes[0]->value->type = value->tensor->dtype;
    attributes[1]->value->shape = fx_pb_new_shape(&t->arena, said == FORM_NOTHING ? -1 : shape.rank, shape.dims);
    node->op = "Placeholder";
    node->n_attr = FX_COUNT(attributes);
    node->attr = fx_arena_copy(&t->arena, attributes, sizeof attributes);
}

static void write_graph(void *context) {
    trial *t = context;
    FxPb__Graph *graph = fx_pb_parse(&t->arena, &fx_pb__graph__descriptor, t->data, t->size);
    if (!graph)
        return;
    /* Half of the graphs have one form for all their inputs. */
    uint64_t random = fx_hash(t->data, t->size);
    uint32_t common = pick(&random, 2 * (size_t)FORM_COUNT);
    for (size_t i = 0; i < graph->n_node && t->count < MOST_FED; i++) {
        form said = common < FORM_COUNT ? common : pick(&random, FORM_COUNT);
        if (said != FORM_VALUE && !strncmp(graph->node[i]->name, "fed", 3))
            feed(t, graph->node[i], said);
    }
    fx_bytes bytes = fx_pb_pack(&t->arena, graph);
    t->path = write_scratch("model", bytes.data, bytes.size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    return mutate_message(&fx_pb__graph__descriptor, data, size, most, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    trial t = {.data = data, size};
    fx_model *model = NULL;
    fx_signature *signature;
    if (succeeded(fx_guard(write_graph, &t)) && t.path && succeeded(fx_model_load(t.path, fuzz_options(), &model)) &&
        succeeded(fx_model_select(model, NULL, t.count, t.names, 0, NULL, &signature)))
        exercise(signature, t.inputs);
    fx_model_free(model);
    fx_arena_clear(&t.arena);
    return 0;
}
