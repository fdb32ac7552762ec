/* Axes that only the run knows. */
#include "ops/check.h"
#include "ops/control.h"
#include "tf/ops/families.h"

fx_value *fx_tf_resolve_axes(fx_builder *b, fx_value *axes, fx_value *rank) {
    fx_value *given = op_int64(b, axes), *zero = fx_integer(b, 0);
    rank = op_int64(b, rank);
    axes = op_select(b, op_less(b, given, zero), op_add(b, given, rank), given);
    fx_value *inside = op_minimum(b, op_binary(b, FX_LESS_EQUAL, zero, axes), op_less(b, axes, rank));
    return op_checked(b, axes, inside, "an axis must be in range for the rank", given);
}

/* The axis is `candidate` or a lower one. */
typedef struct {
    const fx_tf_node *node;
    fx_value *axis;
    int input, candidate;
} axis_search;

static fx_values lower_candidates(fx_builder *b, axis_search search);

static fx_values lower_candidate(fx_builder *b, bool taken, void *context) {
    axis_search search = *(const axis_search *)context;
    if (!taken) {
        search.candidate--;
        return lower_candidates(b, search);
    }
    fx_tf_node node = *search.node;
    node.in = fx_arena_copy(b->arena, node.in, (size_t)node.input_count * sizeof(fx_value *));
    node.in[search.input] = fx_integer(b, search.candidate);
    node.outputs = (fx_values){0};
    fx_value *output = node.op->lower(b, &node);
    if (output)
        fx_tf_give(&node, 1, &output);
    return node.outputs;
}

static fx_values lower_candidates(fx_builder *b, axis_search search) {
    if (search.candidate == 0)
        return lower_candidate(b, true, &search);
    return op_if(b, op_equal(b, search.axis, fx_integer(b, search.candidate)), lower_candidate, &search);
}

fx_value *fx_tf_lower_for_each_axis(fx_builder *b, fx_tf_node *n, int input, fx_value *rank) {
    fx_value *axis = fx_tf_resolve_axes(b, op_reshape(b, n->in[input], 0, NULL), rank);
    const int candidates = rank->constant ? (int)fx_max(fx_tensor_integer(rank->constant, 0), 1) : FX_MAX_RANK;
    /* With one candidate there is no branch to depend on the check, so the data does. */
    fx_tf_node checked = *n;
    checked.in = fx_arena_copy(b->arena, n->in, (size_t)n->input_count * sizeof(fx_value *));
    fx_value **data = &checked.in[n->op->data_input];
    if (candidates == 1)
        *data = op_checked(b, *data, op_equal(b, axis, fx_integer(b, 0)), "the axis must be 0", axis);
    fx_values outputs = lower_candidates(b, (axis_search){&checked, axis, input, candidates - 1});
    return fx_tf_give(n, outputs.count, outputs.items);
}
