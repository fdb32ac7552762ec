#include "tf/lower/library.h"

#include "tf/lower/instance.h"
#include "tf/lower/row.h"
#include "tf/lower/same_function.h"

typedef struct {
    const char *name;
    ProtobufCBinaryData bytes;
    const FxPb__Function *function; /* once it is parsed */
    bool is_generic;
    fx_table bodies; /* by the encoding of the attributes that they were made for */
} stored_function;

/* Parsing copies the fields that it skips, so what is only looked at gets an arena of its own. */
typedef struct {
    fx_arena scratch;
    ProtobufCBinaryData bytes;
    const stored_function *other;
    const FxPb__FunctionHead *head;
} inspection;

static void read_head(void *context) {
    inspection *work = context;
    work->head = fx_pb_parse(&work->scratch, &fx_pb__function_head__descriptor, work->bytes.data, work->bytes.len);
}

static const char *function_name(fx_arena *arena, ProtobufCBinaryData bytes) {
    inspection work = {.bytes = bytes};
    fx_status status = fx_guard(read_head, &work);
    fx_text name = {0};
    if (!status && work.head && work.head->signature && work.head->signature->name)
        fx_text_add(&name, "%s", work.head->signature->name);
    else if (!status)
        status = fx_fail(FX_INVALID_MODEL, "one of its functions is corrupt");
    fx_arena_clear(&work.scratch);
    fx_check(status);
    return fx_arena_text(arena, &name);
}

static FxPb__Function *parse_function(fx_arena *arena, const char *name, ProtobufCBinaryData bytes) {
    FxPb__Function *function = fx_pb_parse(arena, &fx_pb__function__descriptor, bytes.data, bytes.len);
    if (!function || !function->signature)
        fx_raise(fx_because(FX_DAMAGED_FILE, fx_fail(FX_INVALID_MODEL, "the function '%s' is corrupt", name)));
    return function;
}

static void expect_equal(void *context) {
    inspection *work = context;
    fx_arena *arena = &work->scratch;
    const char *name = work->other->name;
    if (!fx_tf_same_function(arena, parse_function(arena, name, work->bytes),
                             parse_function(arena, name, work->other->bytes)))
        fx_raise(fx_fail(FX_INVALID_MODEL, "two different functions are named '%s'", name));
}

void fx_tf_library_add(fx_arena *arena, fx_tf_graph *graph, const FxPb__Library *definition) {
    stored_function *added = FX_NEW(arena, stored_function, definition->n_function), *end = added;
    fx_table names = {0};
    for (size_t i = 0; i < definition->n_function; i++) {
        const char *name = function_name(arena, definition->function[i]);
        if (fx_tf_find_op(name))
            fx_raise(fx_fail(FX_INVALID_MODEL, "the function '%s' has the name of an op", name));
        inspection work = {.bytes = definition->function[i], .other = fx_table_named(&graph->functions, name)};
        if (work.other || (work.other = fx_table_named(&names, name))) {
            fx_status status = fx_guard(expect_equal, &work);
            fx_arena_clear(&work.scratch);
            fx_check(status);
        } else {
            *end = (stored_function){name, work.bytes};
            fx_table_name(arena, &names, name, end++);
        }
    }
    for (; added < end; added++) {
        FX_PUSH(arena, graph->library, added->bytes);
        fx_table_name(arena, &graph->functions, added->name, added);
    }
}

/* What is done here is done under a guard on the graph's own arena. */
typedef struct {
    fx_arena *arena;
    stored_function *stored;
    fx_bytes key;
    const fx_tf_body *body;
} reading;

static void read_function(void *context) {
    const reading *work = context;
    stored_function *stored = work->stored;
    stored->function = parse_function(work->arena, stored->name, stored->bytes);
    stored->is_generic = fx_tf_is_generic(stored->function);
}

const FxPb__Function *fx_tf_function(fx_arena *arena, const fx_tf_graph *graph, const char *name) {
    stored_function *stored = fx_table_named(&graph->functions, name);
    if (stored && !stored->function)
        fx_check(fx_guard(read_function, &(reading){graph->arena, stored}));
    return stored ? stored->function : NULL;
}

static void make_body(void *context) {
    reading *work = context;
    stored_function *stored = work->stored;
    const FxPb__Node *call = fx_pb_parse(work->arena, &fx_pb__node__descriptor, work->key.data, work->key.size);
    if (!call)
        fx_raise(fx_fail(FX_UNSUPPORTED, "the attributes for '%s' are too large", stored->name));
    work->body = fx_tf_instantiate(work->arena, stored->function, (fx_tf_attributes){call->n_attr, call->attr});
    fx_table_put(work->arena, &stored->bodies, fx_arena_string(work->arena, work->key.data, work->key.size),
                 work->key.size, (void *)work->body);
}

const fx_tf_body *fx_tf_function_body(fx_arena *arena, const fx_tf_graph *graph, const char *name,
                                      fx_tf_attributes given) {
    if (!fx_tf_function(arena, graph, name))
        fx_raise(fx_fail(FX_INVALID_MODEL, "it calls the function '%s', which the graph does not have", name));
    reading work = {graph->arena, fx_table_named(&graph->functions, name), {(const unsigned char *)"", 0}};
    if (work.stored->is_generic) {
        FxPb__Node call = FX_PB__NODE__INIT;
        call.n_attr = given.count;
        call.attr = (FxPb__Attribute **)given.items;
        work.key = fx_pb_pack(arena, &call);
    }
    if (!(work.body = fx_table_get(&work.stored->bodies, work.key.data, work.key.size)))
        fx_check(fx_guard(make_body, &work));
    return work.body;
}
