#include "tf/lower.h"

#include "ops/state.h"
#include "tf/node.h"

typedef enum { UNSEEN, WAITING, LOWERED } progress;

typedef struct {
    progress progress;
    size_t next_input;
    fx_tf_node node;
    fx_value *fault; /* if it could not be lowered; its outputs are then made as they are asked for */
} lowered_entry;

/* One instance of a body. */
typedef struct fx_tf_scope {
    fx_lowering *lowering;
    const fx_tf_body *body;
    const char *prefix;
    lowered_entry *entries;
} scope;

static scope *new_scope(fx_lowering *lowering, const fx_tf_body *body, const char *prefix) {
    fx_arena *arena = lowering->builder->arena;
    scope fresh = {lowering, body, prefix, FX_NEW(arena, lowered_entry, body->entries.count)};
    lowering->builder->graph->node_count += body->function ? body->entries.count / 2 + 1 : 0;
    return fx_arena_copy(arena, &fresh, sizeof fresh);
}

fx_status fx_tf_guard(fx_tf_session *session, fx_graph *graph, void (*body)(void *), void *context) {
    struct fx_guard_frame *own = session->arena->guard;
    fx_status status = fx_guard(&graph->arena, body, context);
    session->arena->guard = own;
    return status;
}

fx_lowering *fx_lowering_new(fx_builder *b, fx_tf_session *session) {
    fx_lowering *lowering = FX_NEW(b->arena, fx_lowering, 1);
    *lowering = (fx_lowering){.builder = b, .session = session};
    lowering->root = new_scope(lowering, &session->graph->body, "");
    return lowering;
}

fx_arena *fx_tf_session_arena(const fx_lowering *lowering) {
    return fx_arena_under(lowering->session->arena, lowering->builder->arena);
}

fx_value *fx_tf_give(fx_tf_node *n, int count, fx_value *const *outputs) {
    for (int i = 0; i < count; i++)
        FX_PUSH(n->lowering->builder->arena, n->outputs, outputs[i]);
    return NULL;
}

static fx_tf_edge find_edge(const scope *s, const char *text) {
    fx_tf_edge edge = fx_tf_parse_edge(s->body, text);
    if (!edge.source)
        fx_build_fail(s->lowering->builder, FX_INVALID_MODEL, "the graph refers to '%s', which it does not have", text);
    return edge;
}

/* A fed node has the key of its entry alone, and each fed tensor has that with its index. */
typedef struct {
    const fx_tf_entry *entry;
    int64_t index;
} feed_key;

static fx_value *find_feed(const scope *s, fx_tf_edge edge) {
    feed_key key = {edge.source, edge.control ? -1 : edge.index};
    return s == s->lowering->root ? fx_table_get(&s->lowering->feeds, &key, sizeof key) : NULL;
}

static fx_value *observed(const fx_tf_node *n, int index, fx_value *value) {
    const fx_lowering *lowering = n->lowering;
    fx_builder *b = lowering->builder;
    fx_tf_tensor tensor = {b->origin, index, value, b->region, n->def, n->input_count, n->in};
    return lowering->observe ? lowering->observe(b, &tensor, lowering->observer) : value;
}

void fx_lower_feed(fx_lowering *lowering, const char *tensor, fx_value *value) {
    fx_arena *arena = lowering->builder->arena;
    fx_tf_edge edge = find_edge(lowering->root, tensor);
    const FxPb__Node *def = edge.source->def;
    feed_key *keys = fx_arena_copy(arena, (feed_key[]){{edge.source, edge.index}, {edge.source, -1}}, 2 * sizeof *keys);
    lowering->builder->origin = fx_arena_copy(arena, &(fx_origin){def->op, def->name}, sizeof(fx_origin));
    value = observed(&(fx_tf_node){.def = def, .lowering = lowering}, edge.index, value);
    for (int i = 0; i < 2; i++)
        fx_table_put(arena, &lowering->feeds, &keys[i], sizeof *keys, value);
}

/* In a function an edge names one of its source's output arguments, each of which may be a list. */
static int64_t output_index(const fx_tf_node *n, fx_tf_edge edge) {
    int64_t before = 0;
    for (const char *at = n->op && edge.port.size ? n->op->outputs : NULL; at && *at; at += *at == ' ') {
        size_t length = strcspn(at, " *"), whole = strcspn(at, " ");
        if (length == edge.port.size && !strncmp(at, edge.port.data, length))
            return before + edge.index;
        const FxPb__Value *count =
            length == whole
                ? NULL
                : fx_tf_attribute(n, fx_arena_string(n->lowering->builder->arena, at + length + 1, whole - length - 1));
        before += !count ? 1 : count->list ? (int64_t)count->list->n_type : fx_max(0, fx_min(count->i, FX_MAX_OUTPUTS));
        at += whole;
    }
    return before + edge.index;
}

static fx_value *add_fault(const fx_tf_node *n, const fx_fault *fault, int index, int count, fx_value *const *inputs) {
    fx_builder *b = n->lowering->builder;
    fx_shape shape = fx_tf_recorded_shape(b->arena, n->lowering->session->graph, n->def, index);
    return op_fault(b, fault, fx_tf_recorded_dtype(n->def, index), &shape, count, inputs);
}

static fx_value *output_of_fault(const lowered_entry *source, int index) {
    fx_builder *b = source->node.lowering->builder;
    fx_fault fault = *(const fx_fault *)source->fault->node->attributes;
    const fx_origin *origin = b->origin;
    fault.message = NULL;
    b->origin = source->fault->node->origin;
    fx_value *output =
        index ? observed(&source->node, index, add_fault(&source->node, &fault, index, FX_VALUES(source->fault)))
              : source->node.outputs.items[0];
    b->origin = origin;
    return output;
}

/* The value on an edge whose source is lowered. An old-style variable is read, unless it is wanted itself. */
static fx_value *value_on(const scope *s, fx_tf_edge edge, bool as_reference) {
    fx_value *fed = find_feed(s, edge);
    if (fed)
        return fed;
    const lowered_entry *source = &s->entries[edge.source->index];
    int64_t index = output_index(&source->node, edge);
    if (source->fault)
        return output_of_fault(source, (int)fx_min(index, FX_MAX_OUTPUTS));
    if (index >= source->node.outputs.count)
        fx_build_fail(s->lowering->builder, FX_INVALID_MODEL, "'%s' has no output %d",
                      edge.source->def ? edge.source->def->name : "an argument", (int)index);
    fx_value *value = source->node.outputs.items[index];
    bool is_reference = source->node.op && (source->node.op->flags & FX_TF_GIVES_REFERENCE);
    return is_reference && !as_reference ? fx_tf_read_variable(s->lowering, value) : value;
}

/* A node that others must wait for may have side effects. If it could not be lowered, that cannot be ruled out. */
static void wait_for(const scope *s, fx_tf_edge edge) {
    const fx_value *fault = s->entries[edge.source->index].fault;
    if (fault)
        fault->node->effect = true;
}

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

static void apply_row(void *context) {
    fx_tf_node *n = context;
    fx_builder *b = n->lowering->builder;
    if (!n->op) { /* a function, called by its name */
        n->outputs = fx_tf_call(n, &(FxPb__FunctionName){.name = n->def->op}, n->input_count, n->in);
        return;
    }
    int least = n->op->inputs < 0 ? FX_TF_AT_LEAST(n->op->inputs) : n->op->inputs;
    if (n->input_count < least || (n->op->inputs >= 0 && n->input_count > least))
        fx_build_fail(b, FX_INVALID_MODEL, "it has %d inputs, and takes %d", n->input_count, least);
    fx_value *output = n->op->lower(b, n);
    if (output)
        fx_tf_give(n, 1, &output);
}

static fx_fault fault_from(const fx_tf_node *n, fx_status failure) {
    fx_fault fault = {.code = fx_status_code(failure), .when_reached = fx_status_code(failure) == FX_INVALID_ARGUMENT};
    fx_text text = {0};
    fx_text_add(&text, "%s", fx_status_message(failure));
    fx_status_free(failure);
    fault.message = fx_arena_text(n->lowering->builder->arena, &text);
    /* What is known of a faulty input is only a guess, so the blame stays with it. */
    for (int i = 0; i < n->input_count; i++) {
        if (n->in[i]->node->op == &fx_op_fault || n->in[i]->unreachable || !n->in[i]->dtype) {
            fault = (fx_fault){.code = FX_UNSUPPORTED, .when_reached = n->in[i]->unreachable};
            break;
        }
    }
    return fault;
}

static void gather_inputs(const scope *s, fx_tf_node *n) {
    n->in = FX_NEW(s->lowering->builder->arena, fx_value *, n->def->n_input);
    for (size_t i = 0; i < n->def->n_input; i++) {
        fx_tf_edge edge = find_edge(s, n->def->input[i]);
        if (edge.control)
            wait_for(s, edge);
        else
            n->in[n->input_count++] = value_on(s, edge, i == 0 && n->op && (n->op->flags & FX_TF_TAKES_REFERENCE));
    }
}

static void lower_entry(const scope *s, const fx_tf_entry *entry) {
    fx_lowering *lowering = s->lowering;
    fx_builder *b = lowering->builder;
    lowered_entry *lowered = &s->entries[entry->index];
    fx_tf_node *n = &lowered->node;
    *n = (fx_tf_node){row_for(lowering, entry->def->op), entry->def, .lowering = lowering, .prefix = s->prefix};
    fx_origin *origin = FX_NEW(b->arena, fx_origin, 1);
    *origin =
        (fx_origin){n->def->op, *s->prefix ? fx_arena_format(b->arena, "%s%s", s->prefix, n->def->name) : n->def->name};
    b->origin = origin;
    gather_inputs(s, n);

    fx_fault fault = {"it is not supported", FX_UNSUPPORTED, .unknown_op = true};
    if (n->op || fx_table_named(&lowering->session->graph->functions, n->def->op)) {
        const fx_region *region = b->region;
        int depth = lowering->depth;
        fx_status failure = fx_guard(b->arena, apply_row, n);
        if (failure && (lowering->doomed || fx_status_code(failure) == FX_OUT_OF_MEMORY))
            fx_raise(b->arena, failure);
        while (b->region != region)
            fx_close_region(b);
        lowering->depth = depth;
        b->origin = origin;
        b->measure_depth = 0;
        fault = failure ? fault_from(n, failure) : (fx_fault){0};
    }
    if (fault.code) {
        lowered->fault = add_fault(n, &fault, 0, n->input_count, n->in);
        n->outputs = (fx_values){0};
        fx_tf_give(n, 1, &lowered->fault);
    }
    for (int i = 0; i < n->outputs.count; i++)
        n->outputs.items[i] = observed(n, i, n->outputs.items[i]);
}

/* Lowers an edge's source after all that it depends on, with a stack of its own so that long chains are safe. */
static void lower_source(const scope *s, fx_tf_edge edge) {
    fx_builder *b = s->lowering->builder;
    FX_VECTOR(const fx_tf_entry *) stack = {0};
    for (bool have_edge = true; have_edge || stack.count;) {
        if (have_edge && !find_feed(s, edge) && s->entries[edge.source->index].progress != LOWERED) {
            if (s->entries[edge.source->index].progress == WAITING)
                fx_build_fail(b, FX_UNSUPPORTED, "the graph has a cycle through %s '%s'", edge.source->def->op,
                              edge.source->def->name);
            s->entries[edge.source->index].progress = WAITING;
            FX_PUSH(b->arena, stack, edge.source);
        }
        if (!stack.count)
            return;
        const fx_tf_entry *top = stack.items[stack.count - 1];
        lowered_entry *state = &s->entries[top->index];
        have_edge = state->next_input < top->def->n_input;
        if (have_edge) {
            edge = find_edge(s, top->def->input[state->next_input++]);
        } else {
            lower_entry(s, top);
            state->progress = LOWERED;
            stack.count--;
        }
    }
}

static fx_value *fetch(const scope *s, const char *tensor) {
    fx_tf_edge edge = find_edge(s, tensor);
    lower_source(s, edge);
    return value_on(s, edge, false);
}

static void run_target(const scope *s, const char *node) {
    fx_tf_edge edge = find_edge(s, node);
    edge.control = true;
    lower_source(s, edge);
    wait_for(s, edge);
}

fx_value *fx_lower_fetch(fx_lowering *lowering, const char *tensor) {
    return fetch(lowering->root, tensor);
}

void fx_lower_target(fx_lowering *lowering, const char *node) {
    run_target(lowering->root, node);
}

/* A call adds its name to those of its nodes, unless it is one that TensorFlow made up. Branches and loop bodies carry
 * their names already. */
static const char *prefix_for(const fx_tf_node *n) {
    if (n->op && !strstr(n->def->op, "PartitionedCall"))
        return n->prefix;
    const char *name = n->def->name, *last = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
    bool made_up = strstr(last, "PartitionedCall");
    return fx_arena_format(n->lowering->builder->arena, "%s%.*s%s", n->prefix,
                           (int)(made_up ? (size_t)(last - name) : strlen(name)), name, made_up ? "" : "/");
}

static const char *bound_to(fx_builder *b, const FxPb__Function *function, size_t output) {
    const char *name = function->signature->output_arg[output]->name;
    for (size_t k = 0; k < function->n_ret; k++) {
        const FxPb__Binding *binding = function->ret[(output + k) % function->n_ret];
        if (!strcmp(binding->key, name))
            return binding->value;
    }
    fx_build_fail(b, FX_INVALID_MODEL, "the function '%s' does not return '%s'", function->signature->name, name);
}

fx_values fx_tf_call(const fx_tf_node *n, const FxPb__FunctionName *name, int count, fx_value *const *arguments) {
    fx_lowering *lowering = n->lowering;
    fx_builder *b = lowering->builder;
    const fx_tf_body *body =
        name && name->name ? fx_tf_function(fx_tf_session_arena(lowering), lowering->session->graph, name->name) : NULL;
    if (!body)
        fx_build_fail(b, FX_INVALID_MODEL, "it calls a function that the graph does not have");
    const FxPb__Function *function = body->function;
    if (function->signature->n_input_arg != (size_t)count)
        fx_build_fail(b, FX_INVALID_MODEL, "it gives %d arguments to '%s', which takes %zu", count, name->name,
                      function->signature->n_input_arg);
    lowering->doomed = ++lowering->depth > FX_MAX_NESTING || b->graph->node_count > FX_MAX_NODES;
    if (lowering->doomed)
        fx_build_fail(b, FX_UNSUPPORTED,
                      "calls of '%s' are past the limit of %d deep, or of %d nodes. Recursion is not supported",
                      name->name, FX_MAX_NESTING, FX_MAX_NODES);

    const fx_origin *origin = b->origin;
    scope *s = new_scope(lowering, body, prefix_for(n));
    for (int i = 0; i < count; i++)
        s->entries[i] = (lowered_entry){LOWERED, .node.outputs = {(fx_value **)&arguments[i], 1, 1}};
    fx_values results = {0};
    for (size_t i = 0; i < function->signature->n_output_arg; i++)
        FX_PUSH(b->arena, results, fetch(s, bound_to(b, function, i)));
    for (size_t i = 0; i < function->n_control_ret; i++)
        run_target(s, function->control_ret[i]->value);
    lowering->depth--;
    b->origin = origin;
    return results;
}
