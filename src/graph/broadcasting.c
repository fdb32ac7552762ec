/* What a broadcast needs of sizes that are formulas. */
#include "graph/guards.h"
#include "graph/infer.h"

typedef struct {
    fx_dim other;
    bool shared, leading;
} comparison;

static void look_at_axis(const fx_atom *atom, void *context) {
    comparison *work = context;
    const fx_leaf *own = atom->source;
    work->leading |= !own->index;
    for (const fx_leaf *axis = own->value->leaves; axis; axis = axis->next)
        work->shared |= fx_dim_mentions(work->other, axis->atom);
}

/* Such as the lengths of ids and of their mask, of which people never mean one to be stretched. That leaves out two
 * axes of one input, and a first axis that meets a later one. */
static bool go_together(fx_dim a, fx_dim b) {
    if (fx_dim_kind(a) != FX_ATOM_AXIS || fx_dim_kind(b) != FX_ATOM_AXIS)
        return false;
    comparison first = {b}, second = {a};
    fx_dim_each_leaf(a, look_at_axis, &first);
    fx_dim_each_leaf(b, look_at_axis, &second);
    return !first.shared && first.leading == second.leading;
}

/* Such as a length, and that of as many rows of a table of positions. */
static bool follows(fx_dim dim, fx_dim axis) {
    return fx_dim_atom(axis) && fx_dim_mentions(dim, fx_dim_atom(axis));
}

fx_dim fx_infer_broadcast(fx_call *call, fx_dim a, fx_dim b, bool one_way) {
    fx_builder *builder = call->builder;
    const bool a_stays = fx_dim_is_equal(a, 1) == FX_NO, b_stays = one_way || fx_dim_is_equal(b, 1) == FX_NO;
    if (a_stays && b_stays)
        return fx_merge_size(call, &a, b) ? a : -1;
    if (builder->graph->is_guarded && fx_dim_is_formula(a) && fx_dim_is_formula(b) &&
        (fx_dim_resolve(a) == fx_dim_resolve(b) ||
         ((go_together(a, b) || follows(a, b) || follows(b, a)) && fx_guard_tie(builder, a, b))))
        return fx_dim_resolve(a);
    call->node->checks = true;
    if (builder->mode == FX_STRICT || a == FX_DIM_NONE || b == FX_DIM_NONE)
        return fx_dim_broadcast(a, b);
    const bool both_open = fx_dim_is_formula(a) && fx_dim_is_formula(b);
    const fx_dim equal = fx_dim_equal(a, b);
    const bool differ = equal == 0 || fx_needs_empty_input(equal);
    if (both_open && differ && !one_way)
        fx_add_note(builder, call->node, FX_PROBLEM, FX_DIM_NONE,
                    fx_arena_format(builder->arena,
                                    "the sizes %s and %s differ, so this works only where one of them is 1", FX_DIM(a),
                                    FX_DIM(b)))
            ->fatal = false;
    if (!builder->reports || fx_broadcast_includes(b, a) || (!one_way && fx_broadcast_includes(a, b)))
        return fx_dim_broadcast(a, b);
    fx_dim fits = fx_plainest_either(equal, fx_dim_equal(a, 1));
    fits = one_way ? fits : fx_plainest_either(fits, fx_dim_equal(b, 1));
    if (!fx_infer_require(call, fits))
        return -1;
    if (both_open && !differ && !a_stays && (one_way || !b_stays) && !builder->graph->stretches_inputs &&
        go_together(a, b)) {
        builder->graph->has_ties = true;
        /* People write x * mask, and would rather read x's axes. */
        fx_atom *second = fx_dim_atom(one_way ? a : b);
        if (second)
            second->gives_way = true;
        if (fx_assume(builder, equal))
            return a;
    }
    return fx_dim_broadcast(fx_dim_resolve(a), fx_dim_resolve(b));
}

static void look_for_problem(fx_node *node, void *found) {
    for (const fx_note *note = node->notes; note; note = note->next)
        *(bool *)found |= note->kind == FX_PROBLEM;
}

bool fx_ties_may_mislead(const fx_graph *graph) {
    bool found = false;
    if (graph->has_ties)
        fx_region_walk(&graph->root, look_for_problem, &found);
    for (int i = 0; graph->has_ties && i < graph->algebra.atoms.count; i++)
        found |= graph->algebra.atoms.items[i]->gives_way && fx_dim_resolve(graph->algebra.atoms.items[i]->dim) == 1;
    return found;
}
