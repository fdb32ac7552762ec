/* Goes through a region's nodes, and gives each to its rule. */
#include "ops/state/primitives.h"
#include "tf/save/rules.h"

/* A larger constant is written once, into the graph itself, and a smaller one into each body that uses it. */
enum { MOST_ELEMENTS_REPEATED = 64 };

static const fx_save_rule *const families[] = {
    fx_save_maths_rules, fx_save_layout_rules, fx_save_index_rules,  fx_save_reduce_rules, fx_save_control_rules,
    fx_save_state_rules, fx_save_list_rules,   fx_save_window_rules, fx_save_ragged_rules, fx_save_image_rules};

void fx_cannot_save(fx_saver *s, const char *format, ...) {
    fx_text reason = {0};
    va_list arguments;
    va_start(arguments, format);
    fx_text_add_list(&reason, format, arguments);
    va_end(arguments);
    fx_raise(fx_fail(FX_UNSUPPORTED, "cannot %s %s '%s': %s", s->embedded ? "give TensorFlow" : "save", s->origin->op,
                     s->origin->name, fx_arena_text(s->arena, &reason)));
}

int fx_saved_rank(fx_saver *s, const fx_value *value) {
    if (value->shape.rank < 0)
        fx_cannot_save(s, "the rank of its input is not known");
    return value->shape.rank;
}

fx_wire *fx_wire_of(fx_saver *s, const fx_value *value) {
    fx_wire **wire = &s->wires[value->id];
    if (!value->constant)
        return *wire;
    fx_body *current = s->body, *home = value->constant->count > MOST_ELEMENTS_REPEATED ? &s->root : current;
    s->body = home;
    if (!*wire || (*wire)->body != home)
        *wire = put_tensor(s, value->constant);
    s->body = current;
    return *wire;
}

fx_wire *put_for(fx_saver *s, const fx_node *n, const char *prototype, int count, fx_wire *const *inputs) {
    fx_dtype *dtypes = FX_NEW(s->arena, fx_dtype, n->output_count);
    for (int i = 0; i < n->output_count; i++)
        dtypes[i] = n->outputs[i]->dtype;
    return put_node(s, prototype, n->output_count, dtypes, count, inputs);
}

static const fx_save_rule *rule_for(fx_saver *s, const fx_op *op) {
    for (size_t i = 0; i < FX_COUNT(families); i++)
        for (const fx_save_rule *rule = families[i]; rule->op; rule++)
            if (rule->op == op)
                return rule;
    fx_cannot_save(s, "Flexor does not write its primitive '%s' as TensorFlow's ops", op->name);
}

/* Why a node fails whenever it is reached, or NULL if it does not. */
static const char *certain_failure(const fx_node *n) {
    bool fails = n->op == &fx_op_fault;
    for (int i = 0; i < n->input_count; i++)
        fails |= n->inputs[i]->unreachable;
    for (int i = 0; i < n->output_count && !n->inner[0]; i++)
        fails |= n->outputs[i]->unreachable;
    for (const fx_note *note = n->notes; fails && note; note = note->next)
        if (note->kind == FX_PROBLEM)
            return note->text;
    return fails ? "it fails on every input" : NULL;
}

/* TensorFlow would refuse such a node when it loads the graph, although only a branch may hold it. */
static fx_wire *put_failure(fx_saver *s, const fx_node *n, const char *reason) {
    const fx_wire *failure = in_order(s, put_assertion(s, put_number(s, FX_BOOL, 0), reason));
    fx_wire *outputs = FX_NEW(s->arena, fx_wire, n->output_count);
    for (int i = 0; i < n->output_count; i++) {
        if (!fx_is_dense(n->outputs[i]->dtype))
            fx_cannot_save(s, "%s", reason);
        outputs[i] = *after(s, put_number(s, n->outputs[i]->dtype, 0), failure->node);
    }
    return outputs;
}

static fx_wire *put_by_rule(fx_saver *s, const fx_node *n) {
    const fx_save_rule *rule = rule_for(s, n->op);
    fx_wire **in = FX_NEW(s->arena, fx_wire *, n->input_count);
    for (int i = 0; i < n->input_count; i++)
        in[i] = fx_wire_of(s, n->inputs[i]);
    return rule->write ? rule->write(s, n, in) : put_for(s, n, rule->prototype, n->input_count, in);
}

/* For a node that runs only since a constant rests on its checks. Optimisers drop a pure node that others just wait
 * for, so its output goes to a Print that is allowed no lines; or, since XLA has no Print, to an Assert that holds. */
static void keep_for_checks(fx_saver *s, fx_wire *output) {
    if (s->embedded) {
        fx_wire *holds = put_node(s, "Assert(*)", 0, NULL, FX_WIRES(put_number(s, FX_BOOL, 1), output));
        in_order(s, with_dtypes_of(s, holds, "T", 1, &output));
        return;
    }
    fx_wire *silent = put(s, "Print(T *) output", FX_WIRES(put_int(s, 0), output));
    in_order(s, with_int(s, with_dtypes_of(s, silent, "U", 1, &output), "first_n", 0));
}

static void put_needed(fx_saver *s, const fx_node *n) {
    s->origin = n->origin;
    const char *failure = certain_failure(n);
    fx_wire *outputs = failure ? put_failure(s, n, failure) : put_by_rule(s, n);
    bool used = false;
    for (int i = 0; i < n->output_count; i++) {
        used |= fx_is_computed(n->outputs[i]);
        if (fx_is_computed(n->outputs[i]))
            s->wires[n->outputs[i]->id] = &outputs[i];
    }
    if (!used && n->output_count && !n->inner[0])
        keep_for_checks(s, outputs);
}

void put_region(fx_saver *s, const fx_region *region) {
    const fx_origin *outer = s->origin;
    for (int i = 0; i < region->nodes.count; i++) {
        const fx_node *n = region->nodes.items[i];
        if (n->need == FX_NEEDED && n->op != &fx_op_parameter && n->op != &fx_op_constant)
            put_needed(s, n);
    }
    s->origin = outer;
}
