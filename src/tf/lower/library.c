#include "tf/lower/library.h"

#include "base/attempt.h"
#include "tf/lower/row.h"

typedef struct {
    const char *name;
    ProtobufCBinaryData bytes;
    const FxPb__Function *function; /* once it is parsed */
    bool is_generic;
    fx_table bodies; /* by the encoding of the attributes that they were made for */
} stored_function;

static const char *function_name(fx_arena *arena, ProtobufCBinaryData bytes) {
    const FxPb__FunctionHead *head = fx_pb_parse(arena, &fx_pb__function_head__descriptor, bytes.data, bytes.len);
    if (!head || !head->signature || !head->signature->name)
        fx_raise(fx_fail(FX_INVALID_MODEL, "one of its functions is corrupt"));
    return head->signature->name;
}

static FxPb__Function *parse_function(fx_arena *arena, const char *name, ProtobufCBinaryData bytes) {
    FxPb__Function *function = fx_pb_parse(arena, &fx_pb__function__descriptor, bytes.data, bytes.len);
    if (!function || !function->signature)
        fx_raise(fx_because(FX_DAMAGED_FILE, fx_fail(FX_INVALID_MODEL, "the function '%s' is corrupt", name)));
    return function;
}

/* Parsing copies the fields that it skips, so what is only looked at goes into `scratch`. */
typedef struct {
    fx_arena *arena, scratch;
    fx_tf_graph *graph;
    const FxPb__Library *definition;
} adding;

const char *fx_tf_gradient_of(const fx_tf_graph *graph, const char *name) {
    const FxPb__GradientPair *pair = fx_table_named(&graph->gradient_names, name);
    return pair ? pair->gradient_func : NULL;
}

static void check_gradients(adding *work) {
    fx_table added = {0};
    for (size_t i = 0; i < work->definition->n_gradient; i++) {
        const FxPb__GradientPair *pair = work->definition->gradient[i];
        const char *other = fx_tf_gradient_of(work->graph, pair->function_name);
        other = other ? other : fx_table_named(&added, pair->function_name);
        if (other && strcmp(other, pair->gradient_func) != 0)
            fx_raise(fx_fail(FX_INVALID_MODEL, "the gradient of '%s' cannot be both '%s' and '%s'", pair->function_name,
                             other, pair->gradient_func));
        fx_table_name(&work->scratch, &added, pair->function_name, pair->gradient_func);
    }
}

static void add_functions(void *context) {
    adding *work = context;
    fx_arena *arena = work->arena, *scratch = &work->scratch;
    fx_tf_graph *graph = work->graph;
    stored_function *added = FX_NEW(arena, stored_function, work->definition->n_function), *end = added;
    fx_table names = {0};
    check_gradients(work);
    for (size_t i = 0; i < work->definition->n_function; i++) {
        const ProtobufCBinaryData bytes = work->definition->function[i];
        const char *name = fx_arena_format(arena, "%s", function_name(scratch, bytes));
        if (fx_tf_find_op(name))
            fx_raise(fx_fail(FX_INVALID_MODEL, "the function '%s' has the name of an op", name));
        const stored_function *other = fx_table_named(&graph->functions, name);
        if (!other && !(other = fx_table_named(&names, name))) {
            *end = (stored_function){name, bytes};
            fx_table_name(arena, &names, name, end++);
        } else if (!fx_tf_same_function(scratch, parse_function(scratch, name, bytes),
                                        parse_function(scratch, name, other->bytes))) {
            fx_raise(fx_fail(FX_INVALID_MODEL, "two different functions are named '%s'", name));
        }
        fx_arena_clear(scratch);
    }
    for (; added < end; added++) {
        FX_PUSH(arena, graph->library, added->bytes);
        fx_table_name(arena, &graph->functions, added->name, added);
    }
    for (size_t i = 0; i < work->definition->n_gradient; i++) {
        FxPb__GradientPair *pair = work->definition->gradient[i];
        if (fx_tf_gradient_of(graph, pair->function_name))
            continue;
        FX_PUSH(arena, graph->gradients, pair);
        fx_table_name(arena, &graph->gradient_names, pair->function_name, pair);
    }
}

void fx_tf_library_add(fx_arena *arena, fx_tf_graph *graph, const FxPb__Library *definition) {
    adding work = {.arena = arena, .graph = graph, .definition = definition};
    fx_status status = fx_guard(add_functions, &work);
    fx_arena_clear(&work.scratch);
    fx_check(status);
}

typedef struct {
    const stored_function *stored;
    fx_bytes key;
    const FxPb__Function *function;
    const fx_tf_body *body;
} reading;

static void read_function(fx_arena *arena, void *context) {
    reading *work = context;
    work->function = parse_function(arena, work->stored->name, work->stored->bytes);
}

const FxPb__Function *fx_tf_function(const fx_tf_graph *graph, const char *name) {
    stored_function *stored = fx_table_named(&graph->functions, name);
    if (stored && !stored->function) {
        reading work = {stored};
        fx_check(fx_attempt(graph->arena, read_function, &work));
        stored->function = work.function;
        stored->is_generic = fx_tf_is_generic(work.function);
    }
    return stored ? stored->function : NULL;
}

static void make_body(fx_arena *arena, void *context) {
    reading *work = context;
    const FxPb__Node *call = fx_pb_parse(arena, &fx_pb__node__descriptor, work->key.data, work->key.size);
    if (!call)
        fx_raise(fx_fail(FX_UNSUPPORTED, "the attributes for '%s' are too large", work->stored->name));
    work->body = fx_tf_instantiate(arena, work->stored->function, (fx_tf_attributes){call->n_attr, call->attr});
}

const fx_tf_body *fx_tf_function_body(fx_arena *arena, const fx_tf_graph *graph, const char *name,
                                      fx_tf_attributes given) {
    if (!fx_tf_function(graph, name))
        fx_raise(fx_fail(FX_INVALID_MODEL, "it calls the function '%s', which the graph does not have", name));
    stored_function *stored = fx_table_named(&graph->functions, name);
    reading work = {stored, {(const unsigned char *)"", 0}};
    if (stored->is_generic) {
        FxPb__Node call = FX_PB__NODE__INIT;
        call.n_attr = given.count;
        call.attr = (FxPb__Attribute **)given.items;
        work.key = fx_pb_pack(arena, &call);
    }
    if ((work.body = fx_table_get(&stored->bodies, work.key.data, work.key.size)))
        return work.body;
    fx_check(fx_attempt(graph->arena, make_body, &work));
    fx_table_put(graph->arena, &stored->bodies, fx_arena_string(graph->arena, work.key.data, work.key.size),
                 work.key.size, (void *)work.body);
    return work.body;
}
