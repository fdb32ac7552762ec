/* Branches and loops, as If and While over functions. */
#include <inttypes.h>

#include "ops/map/primitives.h"
#include "ops/random/primitives.h"
#include "tf/save/rules.h"

static fx_body *open_body(fx_saver *s, fx_captures *captures, int count, fx_wire *const *arguments) {
    fx_body *body = FX_NEW(s->arena, fx_body, 1);
    *body = (fx_body){s->body, captures, {FX_NEW(s->arena, fx_wire *, count), count, count}};
    for (int i = 0; i < count; i++) {
        fx_wire parameter = {fx_fresh_name(s, "carried"), arguments[i]->dtype, NULL, body};
        body->parameters.items[i] = fx_arena_copy(s->arena, &parameter, sizeof parameter);
    }
    return s->body = body;
}

/* Each result gets a node of its own, so that whatever it captures is known before a function is finished. */
static void close_body(fx_saver *s, int count, fx_wire *const *results) {
    for (int i = 0; i < count; i++)
        FX_PUSH(s->arena, s->body->results, put_identity(s, results[i]));
    s->body = s->body->parent;
}

static void add_argument(fx_saver *s, FxPb__Argument **arguments, size_t *count, const char *name, fx_dtype dtype) {
    FxPb__Argument *argument = arguments[(*count)++] = fx_pb_new(s->arena, &fx_pb__argument__descriptor);
    argument->name = (char *)name;
    argument->has_type = true;
    argument->type = fx_pb_dtype_number(dtype);
}

static FxPb__Binding *binding(fx_saver *s, const char *key, const char *value) {
    FxPb__Binding *bound = fx_pb_new(s->arena, &fx_pb__binding__descriptor);
    bound->key = (char *)key;
    bound->value = (char *)value;
    return bound;
}

static void add_result(fx_saver *s, FxPb__Function *function, const char *source, fx_dtype dtype) {
    const char *name = fx_arena_format(s->arena, "result_%zu", function->n_ret);
    add_argument(s, function->signature->output_arg, &function->signature->n_output_arg, name, dtype);
    function->ret[function->n_ret++] = binding(s, name, source);
}

/* Adds a body to the library, as the function that an attribute names. A loop's body hands on what it captures. */
static void with_function(fx_saver *s, fx_wire *caller, const char *key, const fx_body *body, bool hands_on) {
    const fx_wires *captured = &body->captures->wires;
    FxPb__Function *function = fx_pb_new(s->arena, &fx_pb__function__descriptor);
    FxPb__Prototype *prototype = function->signature = fx_pb_new(s->arena, &fx_pb__prototype__descriptor);
    prototype->has_is_stateful = prototype->is_stateful = true;
    prototype->input_arg = FX_NEW(s->arena, FxPb__Argument *, body->parameters.count + captured->count);
    prototype->output_arg = FX_NEW(s->arena, FxPb__Argument *, body->results.count + captured->count);
    function->ret = FX_NEW(s->arena, FxPb__Binding *, body->results.count + captured->count);
    function->node_def = body->nodes.items;
    function->n_node_def = (size_t)body->nodes.count;
    for (int i = 0; i < body->parameters.count; i++)
        add_argument(s, prototype->input_arg, &prototype->n_input_arg, body->parameters.items[i]->name,
                     body->parameters.items[i]->dtype);
    for (int i = 0; i < body->results.count; i++)
        add_result(s, function, body->results.items[i]->name, body->results.items[i]->dtype);
    for (int i = 0; i < captured->count; i++) {
        const char *name = fx_name_in(s, body, captured->items[i]);
        add_argument(s, prototype->input_arg, &prototype->n_input_arg, name, captured->items[i]->dtype);
        if (hands_on)
            add_result(s, function, name, captured->items[i]->dtype);
    }
    FxPb__Binding *last = body->last ? binding(s, body->last->name, body->last->name) : NULL;
    function->n_control_ret = prototype->n_control_output = last != NULL;
    function->control_ret = &last;
    prototype->control_output = last ? &last->key : NULL;

    /* Its name has a hash of the rest, so that two models can be loaded into one graph. */
    fx_bytes packed = fx_pb_pack(s->arena, function);
    prototype->name =
        fx_arena_format(s->arena, "%s_%d_%016" PRIx64, key, s->functions.count, fx_hash(packed.data, packed.size));
    packed = fx_pb_pack(s->arena, function);
    FX_PUSH(s->arena, s->functions, (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data});
    FxPb__FunctionName *name = fx_pb_new(s->arena, &fx_pb__function_name__descriptor);
    name->name = prototype->name;
    fx_new_attribute(s, caller, key)->func = name;
}

/* The If or While, with the dtypes of `results`. */
static fx_wire *put_caller(fx_saver *s, const char *prototype, fx_wires inputs, fx_wires results,
                           fx_body *const *bodies) {
    fx_dtype *dtypes = FX_NEW(s->arena, fx_dtype, results.count);
    for (int i = 0; i < results.count; i++)
        dtypes[i] = results.items[i]->dtype;
    fx_wire *caller = put_node(s, prototype, results.count, dtypes, inputs.count, inputs.items);
    return bodies[0]->last || bodies[1]->last ? in_order(s, caller) : caller;
}

static fx_wires with_captures(fx_saver *s, int count, fx_wire *const *own, const fx_captures *captures) {
    fx_wires all = {0};
    for (int i = 0; i < count + captures->wires.count; i++)
        FX_PUSH(s->arena, all, i < count ? own[i] : captures->wires.items[i - count]);
    return all;
}

static fx_wire *put_if(fx_saver *s, fx_wire *condition, fx_wires (*side)(fx_saver *s, bool taken, const void *context),
                       const void *context) {
    fx_captures *captures = FX_NEW(s->arena, fx_captures, 1);
    fx_body *bodies[2];
    for (int i = 0; i < 2; i++) {
        bodies[i] = open_body(s, captures, 0, NULL);
        fx_wires results = side(s, i == 0, context);
        close_body(s, results.count, results.items);
    }
    fx_wire *outputs =
        put_caller(s, "If(Tcond *) output", with_captures(s, 1, &condition, captures), bodies[0]->results, bodies);
    with_dtypes_of(s, outputs, "Tin", captures->wires.count, captures->wires.items);
    with_dtypes_of(s, outputs, "Tout", bodies[0]->results.count, bodies[0]->results.items);
    with_function(s, outputs, "then_branch", bodies[0], false);
    with_function(s, outputs, "else_branch", bodies[1], false);
    return outputs;
}

fx_wire *put_while(fx_saver *s, int count, fx_wire *const *initial, const fx_saved_loop *loop) {
    fx_captures *captures = FX_NEW(s->arena, fx_captures, 1);
    fx_body *bodies[2] = {open_body(s, captures, count, initial)};
    close_body(s, FX_WIRES(loop->condition(s, bodies[0]->parameters.items, loop->context)));
    bodies[1] = open_body(s, captures, count, initial);
    close_body(s, count, loop->body(s, bodies[1]->parameters.items, loop->context).items);

    const fx_wires inputs = with_captures(s, count, initial, captures);
    fx_wire *outputs = put_caller(s, "While(*) output", inputs, inputs, bodies);
    with_dtypes_of(s, outputs, "T", inputs.count, inputs.items);
    with_function(s, outputs, "cond", bodies[0], false);
    with_function(s, outputs, "body", bodies[1], true);
    /* Without these, TensorFlow takes it that the loop keeps the shapes that it starts from. */
    FxPb__List *shapes = fx_new_list(s, outputs, "output_shapes");
    shapes->shape = FX_NEW(s->arena, FxPb__Shape *, inputs.count);
    for (int i = 0; i < inputs.count; i++)
        shapes->shape[shapes->n_shape++] = fx_saved_shape(
            s, i < count && loop->shapes ? &loop->shapes[i] : &(fx_shape){i < count ? 0 : FX_UNKNOWN_RANK});
    return outputs;
}

/* To TensorFlow, any tensor that is not a scalar is true unless it is empty. */
static fx_wire *scalar_condition(fx_saver *s, const fx_value *condition) {
    fx_wire *wire = fx_wire_of(s, condition);
    return condition->shape.rank ? put_reshape(s, wire, put_ints(s, 0, NULL)) : wire;
}

/* A branch or loop is written with only the values that a run needs of it. */
static bool is_kept(const fx_node *n, int index) {
    return fx_is_computed(n->outputs[index]) ||
           (n->op == &fx_op_while && fx_is_computed(n->inner[0]->parameters.items[index]));
}

static fx_wires kept_of(fx_saver *s, const fx_node *n, fx_value *const *values) {
    fx_wires kept = {FX_NEW(s->arena, fx_wire *, n->output_count), 0, n->output_count};
    for (int i = 0; i < n->output_count; i++)
        if (is_kept(n, i))
            FX_PUSH(s->arena, kept, fx_wire_of(s, values[i]));
    return kept;
}

static fx_wire *spread_kept(fx_saver *s, const fx_node *n, fx_wire *kept) {
    fx_wire *outputs = FX_NEW(s->arena, fx_wire, n->output_count);
    const fx_wire *next = kept;
    for (int i = 0; i < n->output_count; i++)
        if (is_kept(n, i))
            outputs[i] = *next++;
    return outputs;
}

static fx_wires put_results(fx_saver *s, const fx_node *n, const fx_region *region) {
    put_region(s, region);
    return kept_of(s, n, region->results.items);
}

static fx_wires branch_side(fx_saver *s, bool taken, const void *node) {
    return put_results(s, node, ((const fx_node *)node)->inner[!taken]);
}

static fx_wire *branch(fx_saver *s, const fx_node *n, fx_wire **in) {
    return spread_kept(s, n, put_if(s, scalar_condition(s, n->inputs[0]), branch_side, n));
}

static fx_wire *loop_head(fx_saver *s, fx_wire **carried, const void *node) {
    const fx_node *n = node;
    for (int i = 0; i < n->output_count; i++)
        if (is_kept(n, i))
            s->wires[n->inner[0]->parameters.items[i]->id] = *carried++;
    put_region(s, n->inner[0]);
    return scalar_condition(s, n->inner[0]->results.items[0]);
}

/* The body may use what the head has computed, so the head is written again. What is not used of it never runs. */
static fx_wires loop_body(fx_saver *s, fx_wire **carried, const void *node) {
    loop_head(s, carried, node);
    return put_results(s, node, ((const fx_node *)node)->inner[1]);
}

/* A head that must run just once per iteration goes into the body, and the loop also carries whether to go on. */

static fx_wire *goes_on(fx_saver *s, fx_wire **carried, const void *node) {
    return carried[s->body->parameters.count - 1];
}

static fx_wires iterate_or_stay(fx_saver *s, bool taken, const void *node) {
    const fx_node *n = node;
    return taken ? put_results(s, n, n->inner[1]) : kept_of(s, n, n->inner[0]->parameters.items);
}

static fx_wires head_and_body(fx_saver *s, fx_wire **carried, const void *node) {
    fx_wire *condition = loop_head(s, carried, node), *next = put_if(s, condition, iterate_or_stay, node);
    fx_wires results = {0};
    for (int i = 0; i < s->body->parameters.count - 1; i++)
        FX_PUSH(s->arena, results, &next[i]);
    FX_PUSH(s->arena, results, condition);
    return results;
}

static void find_change(fx_node *n, void *found) {
    *(bool *)found |= n->need == FX_NEEDED && ((n->op->flags & FX_EFFECT) || n->op == &fx_op_advance_stream);
}

/* What a loop adds in each iteration to an integer scalar that it carries; or 0 for any other value. */
static int64_t step_of(const fx_node *loop, const fx_value *value) {
    if (value->node->op != &fx_op_parameter || value->node->region != loop->inner[0] || value->constant ||
        value->shape.rank || !fx_is_integer(value->dtype))
        return 0;
    const fx_node *sum = loop->inner[1]->results.items[value->index]->node;
    const bool steady = fx_function_of(sum) == FX_ADD && sum->inputs[0] == value && sum->inputs[1]->constant;
    return steady ? fx_tensor_integer(sum->inputs[1]->constant, 0) : 0;
}

bool fx_counts_iterations(const fx_node *loop, const fx_value *value) {
    const fx_tensor *start = step_of(loop, value) == 1 ? loop->inputs[value->index]->constant : NULL;
    return start && !fx_tensor_integer(start, 0);
}

/* If a condition holds only while a rising counter is below a limit from outside: the most iterations. Else NULL. */
static fx_wire *most_iterations(fx_saver *s, const fx_node *n, const fx_value *condition) {
    fx_value *const *sides = condition->node->inputs;
    const fx_function test = fx_is_computed(condition) ? fx_function_of(condition->node) : FX_NO_FUNCTION;
    if (test == FX_MINIMUM) {
        fx_wire *first = most_iterations(s, n, sides[0]), *second = most_iterations(s, n, sides[1]);
        return first && second ? put_binary(s, "Minimum", first, second) : first ? first : second;
    }
    if (test != FX_LESS || condition->shape.rank)
        return NULL;
    const fx_value *counter = sides[0], *limit = sides[1];
    if (step_of(n, counter) < 1 || (!limit->constant && limit->node->region == n->inner[0]))
        return NULL;
    return put_binary(s, "Sub", put_cast(s, fx_wire_of(s, limit), FX_FLOAT64),
                      put_cast(s, fx_wire_of(s, n->inputs[counter->index]), FX_FLOAT64));
}

/* XLA differentiates only a loop that has a bound. The attribute names an int32 scalar. */
static fx_wire *put_bound(fx_saver *s, const fx_node *n) {
    fx_wire *most = most_iterations(s, n, n->inner[0]->results.items[0]);
    if (!most)
        return NULL;
    most = put_binary(s, "Maximum", most, put_like(s, most, 0));
    return put_cast(s, put_binary(s, "Minimum", most, put_like(s, most, INT32_MAX)), FX_INT32);
}

static fx_wire *loop(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wires initial = kept_of(s, n, n->inputs);
    fx_shape *shapes = FX_NEW(s->arena, fx_shape, initial.count + 1), *shape = shapes;
    for (int i = 0; i < n->output_count; i++)
        if (is_kept(n, i))
            *shape++ = n->outputs[i]->dtype == FX_LIST ? (fx_shape){0} : n->inner[0]->parameters.items[i]->shape;
    bool once = !initial.count; /* TensorFlow's loops must carry something */
    fx_region_walk(n->inner[0], find_change, &once);
    if (once)
        FX_PUSH(s->arena, initial, put_number(s, FX_BOOL, 1));
    const fx_saved_loop parts = {once ? goes_on : loop_head, once ? head_and_body : loop_body, n, shapes};
    fx_wire *bound = s->embedded && !once ? put_bound(s, n) : NULL;
    for (int i = 0, kept = 0; bound && i < n->output_count; kept += is_kept(n, i++)) {
        fx_wire *roomy = is_kept(n, i) ? put_room(s, n, i, bound) : NULL;
        if (roomy)
            initial.items[kept] = roomy;
    }
    fx_wire *outputs = put_while(s, initial.count, initial.items, &parts);
    return spread_kept(s, n, bound ? with_text(s, outputs, "_maximum_iterations", bound->name) : outputs);
}

const fx_save_rule fx_save_control_rules[] = {{&fx_op_if, branch}, {&fx_op_while, loop}, {0}};
