/* Functions as objects, and copying them to and from graphs. */
#include "function.h"

#include "new_nodes.h"
#include "tf/lower/library.h"

typedef struct {
    const void *bytes;
    size_t size;
    const char *name;
    TF_Function *function;
    fx_arena scratch;
} request;

static void read_function(void *context) {
    request *work = context;
    const FxPb__Function *whole = fx_pb_parse(&work->scratch, &fx_pb__function__descriptor, work->bytes, work->size);
    TF_Function *function = work->function;
    function->message = fx_pb_parse(&function->arena, &fx_pb__function_hints__descriptor, work->bytes, work->size);
    if (!whole || !function->message)
        fx_raise(fx_reject("Invalid FunctionDef: its %zu bytes are cut off, corrupt, or of another kind", work->size));
    function->name = fx_arena_format(&function->arena, "%s", whole->signature ? whole->signature->name : "");
}

TF_Function *fx_compat_new_function(const void *bytes, size_t size) {
    request work = {bytes, size, .function = fx_allocate_zeroed(1, sizeof(TF_Function))};
    fx_status failure = work.function ? fx_guard(read_function, &work) : fx_out_of_memory();
    fx_arena_clear(&work.scratch);
    if (failure)
        TF_DeleteFunction(work.function);
    fx_check(failure);
    return work.function;
}

ProtobufCBinaryData fx_compat_function_bytes(fx_arena *arena, const TF_Function *function) {
    const fx_bytes bytes = fx_pb_pack(arena, function->message);
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

FX_API void TF_DeleteFunction(TF_Function *function) {
    if (function)
        fx_arena_clear(&function->arena);
    fx_free(function);
}

static void import_function(void *context) {
    request *work = context;
    work->function = fx_compat_new_function(work->bytes, work->size);
}

FX_API TF_Function *TF_FunctionImportFunctionDef(const void *bytes, size_t size, TF_Status *status) {
    request work = {bytes, size};
    fx_compat_report(status, fx_guard(import_function, &work));
    return work.function;
}

FX_API void TF_FunctionToFunctionDef(TF_Function *function, TF_Buffer *buffer, TF_Status *status) {
    fx_compat_report(status, fx_compat_serialize(function->message, buffer));
}

FX_API const char *TF_FunctionName(TF_Function *function) {
    return function->name;
}

/* ---- Attributes ---- */

static void set_attribute(void *context) {
    const request *work = context;
    FxPb__FunctionHints *message = work->function->message;
    const fx_tf_attributes all =
        fx_compat_with_attribute(&work->function->arena, (fx_tf_attributes){message->n_attr, message->attr}, work->name,
                                 &(TF_Buffer){work->bytes, work->size});
    message->attr = (FxPb__Attribute **)all.items;
    message->n_attr = all.count;
}

FX_API void TF_FunctionSetAttrValueProto(TF_Function *function, const char *name, const void *bytes, size_t size,
                                         TF_Status *status) {
    fx_compat_report(status, fx_guard(set_attribute, &(request){bytes, size, name, function}));
}

FX_API void TF_FunctionGetAttrValueProto(TF_Function *function, const char *name, TF_Buffer *buffer,
                                         TF_Status *status) {
    const FxPb__FunctionHints *message = function->message;
    const FxPb__Value *value = fx_tf_find_value((fx_tf_attributes){message->n_attr, message->attr}, name);
    fx_compat_report(status, value ? fx_compat_serialize(value, buffer)
                                   : fx_reject("the function '%s' has no attribute '%s'", function->name, name));
}

/* ---- What gradients in a function refer to ---- */

/* An attribute of ours, so that they go wherever the FunctionDef goes. TensorFlow ignores it. */
#define DIFFERENTIATED "_differentiated"

void fx_compat_enclose_differentiated(fx_arena *arena, const fx_tf_graph *graph, const FxPb__Function *body,
                                      TF_Function *function) {
    FX_VECTOR(const FxPb__Function *) pending = {0};
    FX_VECTOR(ProtobufCBinaryData) enclosed = {0};
    fx_table seen = {0};
    FX_PUSH(arena, pending, body);
    while (pending.count) {
        body = pending.items[--pending.count];
        for (size_t i = 0; i < body->n_node_def; i++) {
            const fx_tf_attributes attributes = {body->node_def[i]->n_attr, body->node_def[i]->attr};
            const FxPb__Value *callee = fx_tf_find_value(attributes, "f");
            if (!fx_tf_find_value(attributes, FX_TF_SOURCE_COUNT) || !callee || !callee->func ||
                fx_table_named(&seen, callee->func->name))
                continue;
            fx_table_name(arena, &seen, callee->func->name, &seen);
            const FxPb__Function *found = fx_tf_function(graph, callee->func->name);
            if (!found)
                continue;
            const fx_bytes bytes = fx_pb_pack(arena, found);
            FX_PUSH(arena, enclosed, (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data});
            FX_PUSH(arena, pending, found);
        }
    }
    if (!enclosed.count)
        return;
    FxPb__Value *value = fx_pb_new(arena, &fx_pb__value__descriptor);
    value->list = fx_pb_new(arena, &fx_pb__list__descriptor);
    value->list->n_s = (size_t)enclosed.count;
    value->list->s = enclosed.items;
    const fx_bytes bytes = fx_pb_pack(arena, value);
    set_attribute(&(request){bytes.data, bytes.size, DIFFERENTIATED, function});
}

FxPb__Library fx_compat_with_enclosed(fx_arena *arena, int count, const ProtobufCBinaryData *functions) {
    FX_VECTOR(ProtobufCBinaryData) all = {0};
    for (int i = 0; i < count; i++) {
        FX_PUSH(arena, all, functions[i]);
        const FxPb__FunctionHints *hints =
            fx_pb_parse(arena, &fx_pb__function_hints__descriptor, functions[i].data, functions[i].len);
        const FxPb__Value *value =
            hints ? fx_tf_find_value((fx_tf_attributes){hints->n_attr, hints->attr}, DIFFERENTIATED) : NULL;
        for (size_t k = 0; value && value->list && k < value->list->n_s; k++)
            FX_PUSH(arena, all, value->list->s[k]);
    }
    FxPb__Library library = FX_PB__LIBRARY__INIT;
    library.n_function = (size_t)all.count;
    library.function = all.items;
    return library;
}

/* ---- Graphs ---- */

typedef struct {
    TF_Graph *graph;
    const TF_Function *function, *gradient;
    TF_Function **copies;
    int most, count;
} copying;

static void copy_in(void *context) {
    const copying *work = context;
    fx_arena *arena = &work->graph->arena;
    if (!work->function)
        fx_raise(fx_reject("the function to copy is NULL"));
    ProtobufCBinaryData functions[2] = {fx_compat_function_bytes(arena, work->function)};
    FxPb__GradientPair *pair = NULL;
    if (work->gradient) {
        functions[1] = fx_compat_function_bytes(arena, work->gradient);
        pair = fx_pb_new(arena, &fx_pb__gradient_pair__descriptor);
        pair->function_name = fx_arena_format(arena, "%s", work->function->name);
        pair->gradient_func = fx_arena_format(arena, "%s", work->gradient->name);
    }
    FxPb__Library library = fx_compat_with_enclosed(arena, pair ? 2 : 1, functions);
    library.n_gradient = pair ? 1 : 0;
    library.gradient = &pair;
    fx_compat_extend(work->graph, 0, NULL, &library);
}

FX_API void TF_GraphCopyFunction(TF_Graph *graph, const TF_Function *function, const TF_Function *gradient,
                                 TF_Status *status) {
    fx_compat_report(status, fx_compat_locked(graph, copy_in, &(copying){graph, function, gradient}));
}

static void copy_out(void *context) {
    copying *work = context;
    for (; work->count < fx_min(work->most, work->graph->tf.library.count); work->count++) {
        const ProtobufCBinaryData bytes = work->graph->tf.library.items[work->count];
        work->copies[work->count] = fx_compat_new_function(bytes.data, bytes.len);
    }
}

FX_API int TF_GraphGetFunctions(TF_Graph *graph, TF_Function **functions, int most, TF_Status *status) {
    copying work = {graph, .copies = functions, .most = most};
    if (!fx_compat_report(status, fx_compat_locked(graph, copy_out, &work)))
        while (work.count)
            TF_DeleteFunction(functions[--work.count]);
    return work.count;
}
