/* Reading an operation's attributes. */
#include "arguments.h"
#include "tensor.h"

/* An attribute as an array, which has one item unless it is a list. */
typedef struct {
    TF_AttrType type;
    int count;
    const void *items;
} array;

typedef struct {
    TF_Operation *operation;
    const char *name;
    const FxPb__OpAttribute *declared;
} search;

static void find_declaration(void *context) {
    search *work = context;
    const FxPb__OpDefinition *definition = fx_compat_definition_of(work->operation);
    work->declared = definition ? fx_compat_declared_attribute(definition, work->name) : NULL;
}

/* NULL if the op declares none of that name. */
static const FxPb__OpAttribute *declaration_of(TF_Operation *operation, const char *name) {
    search work = {operation, name};
    fx_status_free(fx_compat_locked(operation->graph, find_declaration, &work));
    return work.declared;
}

/* NULL, with the status set, if there is none. An imported node may leave out those that have their defaults. */
static const FxPb__Value *find_value(TF_Operation *operation, const char *name, TF_Status *status) {
    const FxPb__Node *node = operation->def;
    const FxPb__Value *value = fx_tf_find_attribute(node, name);
    const FxPb__OpAttribute *declared = value ? NULL : declaration_of(operation, name);
    value = declared ? declared->default_value : value;
    fx_compat_report(status, value ? FX_OK : fx_reject("%s '%s' has no attribute '%s'", node->op, node->name, name));
    return value;
}

static array items_of(const FxPb__Value *value, TF_AttrType type) {
    const FxPb__List *list = value->list;
    switch (type) {
    case TF_ATTR_STRING: return list ? (array){type, (int)list->n_s, list->s} : (array){type, value->has_s, &value->s};
    case TF_ATTR_INT: return list ? (array){type, (int)list->n_i, list->i} : (array){type, value->has_i, &value->i};
    case TF_ATTR_FLOAT: return list ? (array){type, (int)list->n_f, list->f} : (array){type, value->has_f, &value->f};
    case TF_ATTR_BOOL: return list ? (array){type, (int)list->n_b, list->b} : (array){type, value->has_b, &value->b};
    case TF_ATTR_TYPE:
        return list ? (array){type, (int)list->n_type, list->type} : (array){type, value->has_type, &value->type};
    case TF_ATTR_SHAPE:
        return list ? (array){type, (int)list->n_shape, list->shape} : (array){type, !!value->shape, &value->shape};
    case TF_ATTR_TENSOR:
        return list ? (array){type, (int)list->n_tensor, list->tensor} : (array){type, !!value->tensor, &value->tensor};
    case TF_ATTR_FUNC:
        return list ? (array){type, (int)list->n_func, list->func} : (array){type, !!value->func, &value->func};
    default: return (array){type};
    }
}

/* An empty list does not say what it is of, and passes here for one of integers. */
static array any_items(const FxPb__Value *value) {
    for (TF_AttrType type = TF_ATTR_STRING; type <= TF_ATTR_FUNC; type++)
        if (items_of(value, type).count)
            return items_of(value, type);
    return (array){value->list ? TF_ATTR_INT : TF_ATTR_PLACEHOLDER};
}

enum { SINGLE = -1 };

/* Up to `most` items of a list, or for SINGLE the value. None if the status is set to a failure. */
static array get(TF_Operation *operation, const char *name, TF_AttrType type, int most, TF_Status *status) {
    static const char *const kinds[] = {"string", "int", "float", "bool", "type", "shape", "tensor"};
    const FxPb__Value *value = find_value(operation, name, status);
    array found = value ? items_of(value, type) : (array){type};
    if (value && (!value->list != (most == SINGLE) || (!found.count && (most == SINGLE || any_items(value).count)))) {
        fx_compat_report(status, fx_reject("the attribute '%s' of '%s' is no %s%s", name, operation->def->name,
                                           most == SINGLE ? "" : "list of ", kinds[type]));
        found.count = 0;
    }
    found.count = most == SINGLE ? found.count : (int)fx_min(found.count, most);
    return found;
}

static int rank_of(const FxPb__Shape *shape) {
    return shape->unknown_rank ? -1 : (int)shape->n_dim;
}

FX_API TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *operation, const char *name, TF_Status *status) {
    const FxPb__Value *value = find_value(operation, name, status);
    if (!value)
        return (TF_AttrMetadata){0};
    array found = any_items(value);
    if (value->list && !found.count) {
        const FxPb__OpAttribute *declared = declaration_of(operation, name);
        return (TF_AttrMetadata){true, 0, declared ? fx_compat_attribute_type(declared) : found.type, -1};
    }
    int64_t total = found.type == TF_ATTR_STRING || found.type == TF_ATTR_SHAPE ? 0 : -1;
    for (int i = 0; found.type == TF_ATTR_STRING && i < found.count; i++)
        total += (int64_t)((const ProtobufCBinaryData *)found.items)[i].len;
    for (int i = 0; found.type == TF_ATTR_SHAPE && i < found.count; i++)
        total += fx_max(rank_of(((FxPb__Shape *const *)found.items)[i]), value->list ? 0 : -1);
    return (TF_AttrMetadata){value->list != NULL, value->list ? found.count : -1, found.type, total};
}

FX_API void TF_OperationGetAttrValueProto(TF_Operation *operation, const char *name, TF_Buffer *buffer,
                                          TF_Status *status) {
    const FxPb__Value *value = find_value(operation, name, status);
    if (value)
        fx_compat_report(status, fx_compat_serialize(value, buffer));
}

static void copy_items(void *values, array found, size_t size) {
    if (found.count > 0)
        memcpy(values, found.items, (size_t)found.count * size);
}

FX_API void TF_OperationGetAttrIntList(TF_Operation *operation, const char *name, int64_t *values, int most,
                                       TF_Status *status) {
    copy_items(values, get(operation, name, TF_ATTR_INT, most, status), sizeof *values);
}

FX_API void TF_OperationGetAttrInt(TF_Operation *operation, const char *name, int64_t *value, TF_Status *status) {
    TF_OperationGetAttrIntList(operation, name, value, SINGLE, status);
}

FX_API void TF_OperationGetAttrFloatList(TF_Operation *operation, const char *name, float *values, int most,
                                         TF_Status *status) {
    copy_items(values, get(operation, name, TF_ATTR_FLOAT, most, status), sizeof *values);
}

FX_API void TF_OperationGetAttrFloat(TF_Operation *operation, const char *name, float *value, TF_Status *status) {
    TF_OperationGetAttrFloatList(operation, name, value, SINGLE, status);
}

FX_API void TF_OperationGetAttrTypeList(TF_Operation *operation, const char *name, TF_DataType *values, int most,
                                        TF_Status *status) {
    copy_items(values, get(operation, name, TF_ATTR_TYPE, most, status), sizeof *values);
}

FX_API void TF_OperationGetAttrType(TF_Operation *operation, const char *name, TF_DataType *value, TF_Status *status) {
    TF_OperationGetAttrTypeList(operation, name, value, SINGLE, status);
}

FX_API void TF_OperationGetAttrBoolList(TF_Operation *operation, const char *name, unsigned char *values, int most,
                                        TF_Status *status) {
    array found = get(operation, name, TF_ATTR_BOOL, most, status);
    for (int i = 0; i < found.count; i++)
        values[i] = ((const protobuf_c_boolean *)found.items)[i] != 0;
}

FX_API void TF_OperationGetAttrBool(TF_Operation *operation, const char *name, unsigned char *value,
                                    TF_Status *status) {
    TF_OperationGetAttrBoolList(operation, name, value, SINGLE, status);
}

FX_API void TF_OperationGetAttrString(TF_Operation *operation, const char *name, void *value, size_t most,
                                      TF_Status *status) {
    array found = get(operation, name, TF_ATTR_STRING, SINGLE, status);
    const ProtobufCBinaryData *text = found.items;
    if (found.count && text->len && most)
        memcpy(value, text->data, text->len < most ? text->len : most);
}

static fx_status too_little_storage(const char *name) {
    return fx_reject("the storage is too small for the attribute '%s'", name);
}

FX_API void TF_OperationGetAttrStringList(TF_Operation *operation, const char *name, void **values, size_t *lengths,
                                          int most, void *storage, size_t room, TF_Status *status) {
    array found = get(operation, name, TF_ATTR_STRING, (int)fx_max(most, 0), status);
    for (int i = 0; i < found.count; room -= lengths[i++]) {
        ProtobufCBinaryData text = ((const ProtobufCBinaryData *)found.items)[i];
        if (text.len > room) {
            fx_compat_report(status, too_little_storage(name));
            return;
        }
        values[i] = storage;
        lengths[i] = text.len;
        storage = text.len ? mempcpy(storage, text.data, text.len) : storage;
    }
}

FX_API void TF_OperationGetAttrShape(TF_Operation *operation, const char *name, int64_t *dims, int most,
                                     TF_Status *status) {
    array found = get(operation, name, TF_ATTR_SHAPE, SINGLE, status);
    const FxPb__Shape *const *shape = found.items;
    for (int axis = 0; found.count && axis < most && axis < rank_of(*shape); axis++)
        dims[axis] = (*shape)->dim[axis]->size;
}

FX_API void TF_OperationGetAttrShapeList(TF_Operation *operation, const char *name, int64_t **dims, int *ranks,
                                         int most, int64_t *storage, int room, TF_Status *status) {
    array found = get(operation, name, TF_ATTR_SHAPE, (int)fx_max(most, 0), status);
    for (int i = 0; i < found.count; i++) {
        const FxPb__Shape *shape = ((FxPb__Shape *const *)found.items)[i];
        ranks[i] = rank_of(shape);
        dims[i] = storage;
        if (ranks[i] > room) {
            fx_compat_report(status, too_little_storage(name));
            return;
        }
        for (int axis = 0; axis < ranks[i]; axis++, room--)
            *storage++ = shape->dim[axis]->size;
    }
}

FX_API void TF_OperationGetAttrTensorShapeProto(TF_Operation *operation, const char *name, TF_Buffer *buffer,
                                                TF_Status *status) {
    array found = get(operation, name, TF_ATTR_SHAPE, SINGLE, status);
    if (found.count)
        fx_compat_report(status, fx_compat_serialize(*(FxPb__Shape *const *)found.items, buffer));
}

FX_API void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *operation, const char *name, TF_Buffer **buffers,
                                                    int most, TF_Status *status) {
    array found = get(operation, name, TF_ATTR_SHAPE, (int)fx_max(most, 0), status);
    for (int i = 0; i < found.count; i++) {
        buffers[i] = TF_NewBuffer();
        if (fx_compat_report(status, buffers[i]
                                         ? fx_compat_serialize(((FxPb__Shape *const *)found.items)[i], buffers[i])
                                         : fx_out_of_memory()))
            continue;
        while (i >= 0)
            TF_DeleteBuffer(buffers[i--]);
        return;
    }
}

typedef struct {
    fx_arena arena;
    array messages;
    TF_Tensor **tensors;
    int done;
} decoding;

static void decode_tensors(void *context) {
    for (decoding *work = context; work->done < work->messages.count; work->done++) {
        const FxPb__Tensor *message = ((FxPb__Tensor *const *)work->messages.items)[work->done];
        work->tensors[work->done] =
            fx_compat_hand_out(fx_pb_tensor(&work->arena, message), (TF_DataType)message->dtype);
        if (!work->tensors[work->done])
            fx_raise(fx_out_of_memory());
    }
}

FX_API void TF_OperationGetAttrTensorList(TF_Operation *operation, const char *name, TF_Tensor **tensors, int most,
                                          TF_Status *status) {
    decoding work = {.messages = get(operation, name, TF_ATTR_TENSOR, most, status), .tensors = tensors};
    if (work.messages.count && !fx_compat_report(status, fx_guard(decode_tensors, &work)))
        while (work.done--)
            TF_DeleteTensor(tensors[work.done]);
    fx_arena_clear(&work.arena);
}

FX_API void TF_OperationGetAttrTensor(TF_Operation *operation, const char *name, TF_Tensor **tensor,
                                      TF_Status *status) {
    *tensor = NULL;
    TF_OperationGetAttrTensorList(operation, name, tensor, SINGLE, status);
}

typedef struct {
    TF_Operation *operation;
    int index, count;
    const char *name; /* of the attribute at the index, or NULL */
} listing;

static void note_name(listing *work, const char *name) {
    if (work->count++ == work->index)
        work->name = name;
}

static void list_names(void *context) {
    listing *work = context;
    const FxPb__Node *node = work->operation->def;
    for (size_t i = 0; i < node->n_attr; i++)
        note_name(work, node->attr[i]->key);
    const FxPb__OpDefinition *definition = fx_compat_definition_of(work->operation);
    for (size_t i = 0; definition && i < definition->n_attr; i++)
        if (definition->attr[i]->default_value && !fx_tf_find_attribute(node, definition->attr[i]->name))
            note_name(work, definition->attr[i]->name);
}

static listing names_of(TF_Operation *operation, int index) {
    listing work = {operation, index};
    fx_status_free(fx_compat_locked(operation->graph, list_names, &work));
    return work;
}

FX_API int TF_OperationGetNumAttrs(TF_Operation *operation) {
    return names_of(operation, -1).count;
}

FX_API int TF_OperationGetAttrNameLength(TF_Operation *operation, int index) {
    const char *name = names_of(operation, index).name;
    return name ? (int)strlen(name) : -1;
}

FX_API void TF_OperationGetAttrName(TF_Operation *operation, int index, char *name, TF_Status *status) {
    const char *found = names_of(operation, index).name;
    if (found)
        memcpy(name, found, strlen(found)); /* NOLINT(bugprone-not-null-terminated-result): the API adds no NUL */
    fx_compat_report(status,
                     found ? FX_OK
                           : fx_compat_fail(TF_OUT_OF_RANGE, "'%s' has no attribute %d", operation->def->name, index));
}
