/* Building operations. */
#include "description.h"

#include "graph.h"
#include "saving.h"
#include "tensor.h"

typedef struct {
    TF_OperationDescription *description;
    const char *name;
    fx_given given;
    char **field;
} change;

static void apply(void (*body)(void *), change work) {
    if (!work.description->failure)
        work.description->failure = fx_guard(body, &work);
}

static void set_text(void *context) {
    const change *work = context;
    *work->field = fx_arena_string(&work->description->arena, work->name, strlen(work->name));
}

void fx_description_start(TF_OperationDescription *description, TF_Graph *graph, const char *type, const char *name) {
    *description = (TF_OperationDescription){.graph = graph, .node = FX_PB__NODE__INIT};
    apply(set_text, (change){description, type, .field = &description->node.op});
    apply(set_text, (change){description, name, .field = &description->node.name});
}

void fx_description_clear(TF_OperationDescription *description) {
    fx_status_free(description->failure);
    fx_arena_clear(&description->arena);
}

fx_status fx_description_failure(const TF_OperationDescription *description) {
    return fx_status_copy(description->failure);
}

FX_API TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *type, const char *name) {
    TF_OperationDescription *description = fx_allocate(sizeof *description);
    if (description)
        fx_description_start(description, graph, type, name);
    return description;
}

FX_API void TF_SetDevice(TF_OperationDescription *description, const char *device) {
    apply(set_text, (change){description, device, .field = &description->node.device});
}

FX_API void TF_ColocateWith(TF_OperationDescription *description, TF_Operation *operation) {}

/* ---- Attributes ---- */

static ProtobufCBinaryData copy_bytes(fx_arena *arena, const void *data, size_t size) {
    return (ProtobufCBinaryData){size, (uint8_t *)fx_arena_string(arena, data, size)};
}

static FxPb__Tensor *tensor_message(fx_arena *arena, const TF_Tensor *given) {
    const fx_tensor *tensor = fx_compat_view(arena, given);
    FxPb__Tensor *message = fx_pb_new(arena, &fx_pb__tensor__descriptor);
    message->has_dtype = true;
    message->dtype = given->type;
    message->tensor_shape = fx_pb_new_shape(arena, given->rank, given->dims);
    message->has_tensor_content = tensor->dtype != FX_STRING;
    if (message->has_tensor_content) {
        message->tensor_content = copy_bytes(arena, tensor->data, fx_tensor_bytes(tensor));
        return message;
    }
    const fx_string *strings = tensor->data;
    message->n_string_val = (size_t)tensor->count;
    message->string_val = FX_NEW(arena, ProtobufCBinaryData, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        message->string_val[i] = copy_bytes(arena, strings[i].data, strings[i].size);
    return message;
}

static void *decode(fx_arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes, size_t size) {
    void *message = fx_pb_parse(arena, type, bytes, size);
    if (!message)
        fx_raise(fx_reject("an attribute's %zu bytes are not a message of its kind", size));
    return message;
}

static void add_item(fx_arena *arena, FxPb__List *list, const fx_given *given, size_t i) {
    const void *const *pointers = given->values;
    const size_t *lengths = given->sizes;
    switch (given->type) {
    case TF_ATTR_STRING: list->s[list->n_s++] = copy_bytes(arena, pointers[i], lengths[i]); break;
    case TF_ATTR_INT: list->i[list->n_i++] = ((const int64_t *)given->values)[i]; break;
    case TF_ATTR_FLOAT: list->f[list->n_f++] = ((const float *)given->values)[i]; break;
    case TF_ATTR_BOOL: list->b[list->n_b++] = ((const unsigned char *)given->values)[i] != 0; break;
    case TF_ATTR_TYPE: list->type[list->n_type++] = ((const TF_DataType *)given->values)[i]; break;
    case TF_ATTR_TENSOR: list->tensor[list->n_tensor++] = tensor_message(arena, pointers[i]); break;
    case TF_ATTR_SHAPE:
        list->shape[list->n_shape++] = given->encoded
                                           ? decode(arena, &fx_pb__shape__descriptor, pointers[i], lengths[i])
                                           : fx_pb_new_shape(arena, ((const int *)given->sizes)[i], pointers[i]);
        break;
    default:
        list->func[i] = fx_pb_new(arena, &fx_pb__function_name__descriptor);
        list->func[list->n_func++]->name = fx_arena_string(arena, pointers[i], lengths[i]);
    }
}

static FxPb__Value *value_of(fx_arena *arena, const fx_given *given) {
    size_t count = given->count == FX_SINGLE ? 1 : (size_t)fx_max(given->count, 0);
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    FxPb__List *list = fx_pb_new(arena, &fx_pb__list__descriptor);
    /* Only one of the arrays is used, and a string's is the widest. */
    void *items = FX_NEW(arena, ProtobufCBinaryData, count);
    list->s = items, list->i = items, list->f = items, list->b = items;
    list->type = items, list->shape = items, list->tensor = items, list->func = items;
    for (size_t i = 0; i < count; i++)
        add_item(arena, list, given, i);
    if (given->count != FX_SINGLE)
        value->list = list;
    else if ((value->has_s = list->n_s > 0))
        value->s = *list->s;
    else if ((value->has_i = list->n_i > 0))
        value->i = *list->i;
    else if ((value->has_f = list->n_f > 0))
        value->f = *list->f;
    else if ((value->has_b = list->n_b > 0))
        value->b = *list->b;
    else if ((value->has_type = list->n_type > 0))
        value->type = *list->type;
    else if (list->n_shape)
        value->shape = *list->shape;
    else if (list->n_tensor)
        value->tensor = *list->tensor;
    else
        value->func = *list->func;
    return value;
}

void fx_description_put(TF_OperationDescription *description, const char *name, FxPb__Value *value) {
    for (int i = 0; i < description->attributes.count; i++) {
        if (!strcmp(description->attributes.items[i]->key, name)) {
            description->attributes.items[i]->value = value;
            return;
        }
    }
    FxPb__Attribute *attribute = fx_pb_new(&description->arena, &fx_pb__attribute__descriptor);
    attribute->key = fx_arena_format(&description->arena, "%s", name);
    attribute->value = value;
    FX_PUSH(&description->arena, description->attributes, attribute);
    description->node.attr = description->attributes.items;
    description->node.n_attr = (size_t)description->attributes.count;
}

static void set_given(void *context) {
    const change *work = context;
    fx_description_put(work->description, work->name, value_of(&work->description->arena, &work->given));
}

void fx_description_set(TF_OperationDescription *description, const char *name, fx_given given) {
    apply(set_given, (change){description, name, given});
}

static void set_encoded(void *context) {
    const change *work = context;
    fx_description_put(work->description, work->name,
                       decode(&work->description->arena, &fx_pb__value__descriptor, work->given.values,
                              *(const size_t *)work->given.sizes));
}

FX_API void TF_SetAttrValueProto(TF_OperationDescription *description, const char *name, const void *bytes, size_t size,
                                 TF_Status *status) {
    apply(set_encoded, (change){description, name, {.values = bytes, .sizes = &size}});
    fx_compat_report(status, fx_description_failure(description));
}

/* ---- Inputs ---- */

static void add_inputs(void *context) {
    const change *work = context;
    for (int i = 0; i < work->given.count; i++)
        FX_PUSH(&work->description->arena, work->description->inputs, ((const TF_Output *)work->given.values)[i]);
}

static TF_DataType type_of_output(const void *outputs, int index) {
    return TF_OperationOutputType(((const TF_Output *)outputs)[index]);
}

FX_API void TF_AddInput(TF_OperationDescription *description, TF_Output input) {
    apply(add_inputs, (change){description, .given = {.count = 1, .values = &input}});
    fx_description_infer(description, (fx_argument){FX_SINGLE, &input, type_of_output});
}

FX_API void TF_AddInputList(TF_OperationDescription *description, const TF_Output *inputs, int count) {
    apply(add_inputs, (change){description, .given = {.count = count, .values = inputs}});
    fx_description_infer(description, (fx_argument){(int)fx_max(count, 0), inputs, type_of_output});
}

FX_API void TF_AddControlInput(TF_OperationDescription *description, TF_Operation *operation) {
    apply(add_inputs, (change){description, .given = {.count = 1, .values = &(TF_Output){operation, -1}}});
}

/* ---- Finishing ---- */

typedef struct {
    TF_OperationDescription *description;
    TF_Operation *operation;
} finishing;

/* A copy that lives in the graph's arena, with its control inputs last. */
static FxPb__Node *finished_node(TF_OperationDescription *description) {
    fx_arena *arena = &description->graph->arena;
    fx_bytes bytes = fx_pb_pack(&description->arena, &description->node);
    FxPb__Node *node = decode(arena, &fx_pb__node__descriptor, bytes.data, bytes.size);
    node->input = FX_NEW(arena, char *, description->inputs.count);
    for (int controls = 0; controls < 2; controls++)
        for (int i = 0; i < description->inputs.count; i++)
            if ((description->inputs.items[i].index < 0) == controls)
                node->input[node->n_input++] =
                    fx_compat_own_name(arena, description->graph, description->inputs.items[i]);
    return node;
}

static void finish(void *context) {
    finishing *work = context;
    TF_Graph *graph = work->description->graph;
    fx_check(fx_description_failure(work->description));
    FxPb__Node *node = finished_node(work->description);
    if (!fx_tf_find_op(node->op) && !fx_compat_is_saving_op(node->op) &&
        !fx_table_named(&graph->tf.functions, node->op))
        fx_raise(fx_reject(FX_UNKNOWN_OP, node->op));
    FxPb__Versions versions = {.producer = graph->tf.producer};
    fx_compat_append(graph, &(FxPb__Graph){.n_node = 1, .node = &node, .versions = &versions});
    TF_Operation *operation = fx_compat_find(graph, node->name);
    fx_compat_validate(operation);
    work->operation = operation;
}

FX_API TF_Operation *TF_FinishOperation(TF_OperationDescription *description, TF_Status *status) {
    finishing work = {description};
    fx_compat_report(status, fx_compat_locked(description->graph, finish, &work));
    fx_description_clear(description);
    fx_free(description);
    return work.operation;
}
