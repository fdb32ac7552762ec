/* Describing an operation: its device, attributes and inputs. */
#include "description.h"

#include <stdlib.h>

#include "graph.h"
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

/* A client has no way to take the graph's lock, so there is nothing to tell these apart. */
FX_API TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *type, const char *name) {
    return TF_NewOperation(graph, type, name);
}

FX_API void TF_SetDevice(TF_OperationDescription *description, const char *device) {
    apply(set_text, (change){description, device, .field = &description->node.device});
}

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
    if (given->type == TF_ATTR_PLACEHOLDER) {
        value->placeholder = fx_arena_format(arena, "%s", (const char *)given->values);
        return value;
    }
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

void fx_description_offer(TF_OperationDescription *description, const char *name, const FxPb__Value *value) {
    if (fx_tf_find_attribute(&description->node, name))
        return;
    FxPb__Attribute *attribute = fx_pb_new(&description->arena, &fx_pb__attribute__descriptor);
    attribute->key = (char *)name;
    attribute->value = (FxPb__Value *)value;
    FX_PUSH(&description->arena, description->attributes, attribute);
    description->node.attr = description->attributes.items;
    description->node.n_attr = (size_t)description->attributes.count;
}

static bool are_equal(fx_arena *arena, const FxPb__Value *a, const FxPb__Value *b) {
    const fx_bytes first = fx_pb_pack(arena, a), second = fx_pb_pack(arena, b);
    return first.size == second.size && !memcmp(first.data, second.data, first.size);
}

static void replace_colocations(TF_OperationDescription *description, const FxPb__Value *value) {
    fx_tf_expect_kind(FX_COLOCATIONS, value, FX_TF_LIST_OF | FX_TF_STRING);
    description->colocations.count = 0;
    for (size_t i = 0; value->list && i < value->list->n_s; i++)
        FX_PUSH(&description->arena, description->colocations,
                fx_arena_string(&description->arena, value->list->s[i].data, value->list->s[i].len));
}

/* As in TensorFlow, an eager op keeps the first value, which may be an inferred one. */
void fx_description_put(TF_OperationDescription *description, const char *name, FxPb__Value *value) {
    const FxPb__Value *first = fx_tf_find_attribute(&description->node, name);
    if (description->graph && !strcmp(name, FX_COLOCATIONS))
        replace_colocations(description, value);
    else if (!first)
        fx_description_offer(description, fx_arena_format(&description->arena, "%s", name), value);
    else if (description->graph && !are_equal(&description->arena, first, value))
        fx_raise(fx_reject("%s '%s' is given two values for its attribute '%s'", description->node.op,
                           description->node.name, name));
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

static void colocate(void *context) {
    const change *work = context;
    TF_OperationDescription *description = work->description;
    if (!work->name)
        fx_raise(fx_reject("'%s' is to be colocated with an operation that is NULL", description->node.name));
    FX_PUSH(&description->arena, description->colocations, fx_arena_format(&description->arena, "loc:@%s", work->name));
}

FX_API void TF_ColocateWith(TF_OperationDescription *description, TF_Operation *operation) {
    apply(colocate, (change){description, operation ? operation->def->name : NULL});
}

/* ---- Inputs ---- */

static void add_inputs(void *context) {
    const change *work = context;
    TF_OperationDescription *description = work->description;
    FX_PUSH(&description->arena, description->lengths, work->given.count);
    for (int i = 0; i < abs(work->given.count); i++)
        FX_PUSH(&description->arena, description->inputs, ((const TF_Output *)work->given.values)[i]);
}

FX_API void TF_AddInput(TF_OperationDescription *description, TF_Output input) {
    apply(add_inputs, (change){description, .given = {.count = FX_SINGLE, .values = &input}});
}

FX_API void TF_AddInputList(TF_OperationDescription *description, const TF_Output *inputs, int count) {
    apply(add_inputs, (change){description, .given = {.count = (int)fx_max(count, 0), .values = inputs}});
}

static void add_control(void *context) {
    const change *work = context;
    TF_OperationDescription *description = work->description;
    for (int i = 0; i < description->controls.count; i++)
        if (description->controls.items[i] == work->given.values)
            return;
    FX_PUSH(&description->arena, description->controls, (TF_Operation *)work->given.values);
}

FX_API void TF_AddControlInput(TF_OperationDescription *description, TF_Operation *operation) {
    apply(add_control, (change){description, .given = {.values = operation}});
}
