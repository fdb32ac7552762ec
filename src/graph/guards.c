#include "graph/guards.h"

static void look_for_other_leaf(const fx_atom *atom, void *found) {
    *(bool *)found |= atom->kind != FX_ATOM_AXIS;
}

static bool can_test(const fx_builder *b, fx_dim dim) {
    bool has_other = !b->graph->is_guarded || !fx_dim_is_formula(dim);
    fx_dim_each_leaf(has_other ? 0 : dim, look_for_other_leaf, &has_other);
    return !has_other;
}

static void add_guard(fx_graph *graph, fx_dim dim, fx_range range) {
    for (int i = 0; i < graph->guards.count; i++)
        if (graph->guards.items[i].dim == dim && !memcmp(&graph->guards.items[i].range, &range, sizeof range))
            return;
    FX_PUSH(&graph->arena, graph->guards, (struct fx_size_guard){dim, range});
}

/* What a branch or a loop's body needs may well be false in runs that do not enter it. */
bool fx_guard_condition(fx_builder *b, fx_dim condition) {
    if (b->region->parent || !can_test(b, condition))
        return false;
    add_guard(b->graph, condition, (fx_range){1, 1});
    fx_learn(condition);
    return true;
}

bool fx_guard_tie(fx_builder *b, fx_dim a, fx_dim c) {
    const fx_dim equal = fx_dim_equal(a, c);
    if (b->region->is_branch || b->graph->stretches_inputs || !can_test(b, equal))
        return false;
    add_guard(b->graph, equal, (fx_range){1, 1});
    fx_learn(equal);
    return true;
}

bool fx_guard_range(fx_builder *b, fx_dim dim, fx_range range) {
    if (!can_test(b, dim))
        return false;
    add_guard(b->graph, dim, range);
    return true;
}

void fx_apply_guards(fx_graph *graph) {
    for (int i = 0; i < graph->guards.count; i++)
        if (graph->guards.items[i].range.low == 1)
            fx_learn(graph->guards.items[i].dim);
    for (int i = 0; graph->guards.count && i < graph->values.count; i++) {
        fx_value *value = graph->values.items[i];
        value->shape = fx_shape_resolve(&value->shape);
        if (!value->elements || value->constant)
            continue;
        const int64_t count = fx_shape_count(&value->shape);
        fx_dim *elements = FX_NEW(&graph->arena, fx_dim, count);
        for (int k = 0; k < count; k++)
            elements[k] = fx_dim_resolve(value->elements[k]);
        value->elements = elements;
    }
}

static fx_dim size_of_input(const fx_atom *atom, void *inputs) {
    const fx_leaf *leaf = atom->source;
    const fx_tensor *input = ((fx_tensor *const *)inputs)[leaf->value->index];
    return input ? input->shape.dims[leaf->index] : FX_DIM_NONE;
}

bool fx_guards_hold(const fx_graph *graph, fx_tensor *const *inputs) {
    for (int i = 0; i < graph->root.parameters.count; i++)
        for (const fx_leaf *leaf = graph->root.parameters.items[i]->leaves; leaf; leaf = leaf->next)
            if (leaf->atom->kind == FX_ATOM_AXIS && !size_of_input(leaf->atom, (void *)inputs))
                return false;
    for (int i = 0; i < graph->guards.count; i++) {
        const struct fx_size_guard *guard = &graph->guards.items[i];
        const fx_dim value = fx_dim_rewrite(guard->dim, size_of_input, (void *)inputs);
        if (value < guard->range.low || value > guard->range.high)
            return false;
    }
    return true;
}
