/* Finding the outputs that an edge names. */
#include "tf/lower/library.h"
#include "tf/lower/scope.h"

/* Some of a node's outputs. */
typedef struct {
    int64_t first, count;
} span;

/* The length of a list whose attribute is missing. */
enum { UNCOUNTED = -1 };

static const fx_tf_op *row_for(fx_lowering *lowering, const char *type) {
    static const fx_tf_op none;
    const fx_tf_op *row = fx_table_named(&lowering->rows, type);
    if (!row) {
        row = fx_tf_find_op(type);
        if (!row || ((row->flags & FX_TF_SETUP_ONLY) && !lowering->checkpoint))
            row = &none;
        fx_table_name(lowering->builder->arena, &lowering->rows, type, (void *)row);
    }
    return row == &none ? NULL : row;
}

fx_tf_state *fx_tf_state_of(fx_tf_scope *s, const fx_tf_entry *entry) {
    fx_tf_state *state = &s->states[entry->index];
    const FxPb__Node *def = entry->def;
    if (!state->node.lowering)
        state->node = (fx_tf_node){def ? row_for(s->lowering, def->op) : NULL, def, .lowering = s->lowering, .scope = s,
                                   s->prefix};
    return state;
}

static int64_t list_length(const fx_tf_node *n, const char *name) {
    if (!fx_tf_has(n, name))
        return UNCOUNTED;
    if (fx_tf_is_kind(fx_tf_attribute(n, name), FX_TF_LIST_OF | FX_TF_TYPE))
        return (int64_t)fx_tf_list(n, name, FX_TF_TYPE)->n_type;
    return fx_max(0, fx_min(fx_tf_int(n, name), FX_MAX_OUTPUTS));
}

static _Noreturn void refuse_port(const fx_tf_node *n, const char *text, const char *port) {
    fx_build_fail(n->lowering->builder, FX_INVALID_MODEL, "the graph refers to '%s', but %s has no output named '%s'",
                  text, n->def->op, port);
}

static span port_of_op(const fx_tf_node *n, const char *text, const char *port) {
    const fx_tf_op *row = n->op;
    span found = {0, 0};
    for (int i = 0; fx_tf_port_at(row, i).name; i++) {
        const struct fx_tf_port own = fx_tf_port_at(row, i);
        found = (span){found.first + found.count, own.length ? list_length(n, own.length) : 1};
        if (found.count == UNCOUNTED && fx_tf_port_at(row, i + 1).name)
            fx_build_fail(n->lowering->builder, FX_INVALID_MODEL, "%s '%s' lacks the attribute '%s'", n->def->op,
                          n->def->name, own.length);
        if (!strcmp(own.name, port))
            return found;
    }
    refuse_port(n, text, port);
}

static span port_of_function(const fx_tf_node *n, const char *text, const char *port) {
    const fx_tf_body *body = fx_tf_function_body(n->lowering->builder->arena, n->lowering->session->graph, n->def->op,
                                                 (fx_tf_attributes){n->def->n_attr, n->def->attr});
    const fx_tf_argument *output = fx_table_named(&body->outputs.names, port);
    if (!output)
        refuse_port(n, text, port);
    return (span){output->first, output->count};
}

static bool has_several_ports(const fx_tf_node *n) {
    if (n->op)
        return fx_tf_port_at(n->op, 1).name;
    const FxPb__Function *called = fx_tf_function(n->lowering->session->graph, n->def->op);
    return called && called->signature->n_output_arg > 1;
}

/* In a function, "node:port" and "argument" each name a list, and an index after them names one of its items. */
static span outputs_named(const fx_tf_state *source, fx_tf_edge edge, const char *text) {
    const fx_tf_node *n = &source->node;
    fx_builder *b = n->lowering->builder;
    if (n->def && n->scope->body->function && !edge.control && !edge.port.size && !edge.indexed && has_several_ports(n))
        fx_build_fail(b, FX_INVALID_MODEL, "the graph refers to '%s', and does not say to which of its outputs", text);
    if (edge.control || (n->def && !edge.port.size))
        return (span){edge.index, 1};
    const char *port = fx_arena_string(b->arena, edge.port.data, edge.port.size);
    span list = {0, UNCOUNTED}; /* of an op that is not supported, and is refused for that */
    if (!n->def && edge.port.size)
        fx_build_fail(b, FX_INVALID_MODEL, "the graph refers to '%s', but an argument has no named outputs", text);
    else if (!n->def)
        list.count = n->outputs.count;
    else if (n->op)
        list = port_of_op(n, text, port);
    else if (fx_table_named(&n->lowering->session->graph->functions, n->def->op))
        list = port_of_function(n, text, port);
    if (list.count == UNCOUNTED)
        return (span){list.first + edge.index, 1};
    if (edge.indexed && edge.index >= list.count)
        fx_build_fail(b, FX_INVALID_MODEL, "the graph refers to '%s', but that list has %lld tensor%s", text,
                      (long long)list.count, list.count == 1 ? "" : "s");
    return edge.indexed ? (span){list.first + edge.index, 1} : list;
}

/* A fed node has the key of its state alone, and each fed tensor has that with its index. */
typedef struct {
    const fx_tf_state *state;
    int64_t index;
} feed_key;

void fx_tf_feed_link(fx_tf_link link, fx_value *value) {
    fx_lowering *lowering = link.source->node.lowering;
    fx_arena *arena = lowering->builder->arena;
    feed_key *keys = fx_arena_copy(arena, (feed_key[]){{link.source, link.index}, {link.source, -1}}, 2 * sizeof *keys);
    for (int i = 0; i < 2; i++)
        fx_table_put(arena, &lowering->feeds, &keys[i], sizeof *keys, value);
}

void fx_tf_add_links(fx_tf_scope *s, const char *text, bool control, fx_tf_links *links) {
    fx_lowering *lowering = s->lowering;
    fx_tf_edge edge = fx_tf_parse_edge(s->body, text);
    if (!edge.source)
        fx_build_fail(lowering->builder, FX_INVALID_MODEL, "the graph refers to '%s', which it does not have", text);
    edge.control |= control;
    fx_tf_state *source = fx_tf_state_of(s, edge.source);
    const span named = outputs_named(source, edge, text);
    if (links->count + named.count > FX_MAX_NODES)
        fx_build_fail(lowering->builder, FX_UNSUPPORTED, "at '%s', a node's inputs are past the limit of %d", text,
                      FX_MAX_NODES);
    for (int64_t i = 0; i < named.count; i++) {
        fx_tf_link link = {source, (int)fx_min(named.first + i, FX_MAX_OUTPUTS), edge.control};
        feed_key key = {source, link.control ? -1 : link.index};
        link.fed = s == lowering->root ? fx_table_get(&lowering->feeds, &key, sizeof key) : NULL;
        FX_PUSH(lowering->builder->arena, *links, link);
    }
}

fx_tf_state *fx_tf_linked(fx_tf_state *state) {
    const FxPb__Node *def = state->node.def;
    if (state->linked || !def)
        return state;
    fx_arena *arena = state->node.lowering->builder->arena;
    fx_tf_links inputs = {FX_NEW(arena, fx_tf_link, def->n_input), 0, (int)def->n_input};
    /* Control edges come last, wherever the file has them. */
    for (int control = 0; control < 2; control++)
        for (size_t i = 0; i < def->n_input; i++)
            if ((*def->input[i] == '^') == control)
                fx_tf_add_links(state->node.scope, def->input[i], false, &inputs);
    state->inputs = inputs;
    state->linked = true;
    return state;
}
