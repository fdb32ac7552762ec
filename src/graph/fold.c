/* Runs ops while the graph is built: on constants, and on the handles of formulas. */
#include "base/watch.h"
#include "graph/backend.h"
#include "graph/infer.h"
#include "graph/weights.h"

enum { FOLDING_GROWTH = 4 };

void fx_give_constant(fx_builder *b, fx_value *value, fx_tensor tensor) {
    fx_tensor *kept = fx_arena_try(b->arena, sizeof tensor);
    if (!kept) {
        fx_tensor_release(&tensor, NULL);
        fx_raise(fx_out_of_memory());
    }
    *kept = tensor;
    fx_arena_own_tensor(b->arena, kept);
    value->constant = kept;
    value->dtype = tensor.dtype;
    value->shape = tensor.shape;
}

/* Runs the call on its stand-ins, which now hold data. Each output has its tensor if this succeeds, which belongs to
 * the arena. A failure is left for the run that reaches the node. */
static bool evaluate(const fx_call *inferred) {
    fx_builder *b = inferred->builder;
    for (int i = 0; i < inferred->output_count; i++) {
        *inferred->outputs[i] = (fx_tensor){.dtype = inferred->outputs[i]->dtype};
        fx_arena_own_tensor(b->arena, inferred->outputs[i]);
    }
    fx_runtime runtime = {.pool.bypass = true, .threads = 1};
    fx_call call = *inferred;
    call.node = NULL;
    call.builder = NULL;
    call.runtime = &runtime;
    fx_call_bind(&call, b->host, b->arena);
    fx_status status = fx_call_once(b->graph, &call);
    for (int i = 0; !status && i < call.output_count; i++)
        if (call.outputs[i]->dtype == FX_STRING) {
            fx_tensor passing = *call.outputs[i];
            status = fx_tensor_copy(call.outputs[i], &passing, NULL);
            fx_tensor_release(&passing, NULL);
        }
    for (int i = 0; status && i < call.output_count; i++)
        fx_tensor_release(call.outputs[i], NULL);
    fx_arena_clear(&runtime.strings);
    if (fx_is_fatal(status))
        fx_raise(status);
    bool done = !status;
    inferred->node->checks |= !done;
    fx_status_free(status);
    return done;
}

static bool worth_folding(const fx_call *call) {
    int64_t allowed = FX_MAX_FOLDED_BYTES;
    for (int i = 0; i < call->input_count; i++) {
        const fx_value *input = call->node->inputs[i];
        if (!fx_is_known(input))
            return false;
        allowed += FOLDING_GROWTH * fx_shape_count(&input->shape) * fx_dtype_sizes[input->dtype];
    }
    for (int i = 0; i < call->output_count; i++) {
        const fx_value *output = call->node->outputs[i];
        fx_dim count = fx_shape_count(&output->shape);
        if (!fx_is_dense(output->dtype))
            return false;
        if (!fx_dim_is_number(count) && !(call->op->flags & FX_DATA_SIZED))
            return false;
        if (fx_dim_is_number(count) &&
            (count > allowed / fx_dtype_sizes[output->dtype] ||
             (call->builder->mode == FX_ASSUMING && fx_is_float(output->dtype) && count > FX_SMALL_CONSTANT)))
            return false;
    }
    return true;
}

static bool reads_weight(const fx_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->weight)
            return true;
    return false;
}

/* Whether a value is known, or was left unfolded only for its size, which is at most `count`. With `derive`, it then
 * becomes a weight. */
static bool can_be_known(fx_builder *b, const fx_value *value, int64_t count, int depth, bool derive) {
    fx_node *node = value->node;
    if (fx_is_known(value))
        return true;
    bool can = depth && node->op->shape && !(node->op->flags & (FX_STATEFUL | FX_EFFECT)) && !value->unreachable &&
               node->output_count == 1 && fx_is_numeric(value->dtype) && fx_shape_is_fixed(&value->shape) &&
               fx_shape_count(&value->shape) <= count;
    for (int i = 0; can && i < node->input_count; i++)
        can = can_be_known(b, node->inputs[i], count, depth - 1, derive);
    return can && (!derive || fx_derive_weights(b, node));
}

/* Scales that are spread over the rows of a quantised weight are too large to keep, but their product with it is not.
 */
static void take_in_expansions(fx_builder *b, const fx_node *node) {
    enum { DEPTH = 3 };
    int64_t count = 0;
    for (int i = 0; i < node->input_count; i++)
        count = node->inputs[i]->weight ? fx_max(count, fx_shape_count(&node->inputs[i]->shape)) : count;
    bool can = count && b->mode == FX_STRICT && node->op->row_inputs;
    for (int i = 0; can && i < node->input_count; i++)
        can = can_be_known(b, node->inputs[i], count, DEPTH, false);
    for (int i = 0; can && i < node->input_count; i++)
        can_be_known(b, node->inputs[i], count, DEPTH, true);
}

bool fx_fold(fx_call *call) {
    take_in_expansions(call->builder, call->node);
    if (!worth_folding(call))
        return false;
    if (reads_weight(call->node)) {
        /* A weight's shape, and the like, is known without its elements. */
        if (call->op->element && fx_can_have_elements(call->node->outputs[0]))
            return false;
        if (fx_derive_weights(call->builder, call->node))
            return true;
        fx_fetch_weights(call->builder->graph, call->builder->host, call->input_count, call->node->inputs);
        for (int i = 0; i < call->input_count; i++)
            *call->inputs[i] = *call->node->inputs[i]->constant;
    }
    if (!evaluate(call))
        return false;
    for (int i = 0; i < call->output_count; i++) {
        call->node->outputs[i]->constant = call->outputs[i];
        call->node->outputs[i]->shape = call->outputs[i]->shape;
    }
    call->node->checks = false;
    return true;
}

static bool is_moved(const fx_call *call, int input) {
    return call->op->moves >> fx_min(input, 31) & 1;
}

/* Runs an op that moves elements on int64 handles, which `handle_of` gives, in place of them. */
static bool move_handles(fx_call *call, int64_t (*handle_of)(fx_call *call, int input, int64_t index)) {
    const fx_node *node = call->node;
    for (int i = 0; i < node->input_count; i++) {
        if (!is_moved(call, i))
            continue;
        int64_t count = fx_shape_count(&node->inputs[i]->shape),
                *handles = FX_NEW(call->builder->arena, int64_t, count);
        for (int k = 0; k < count; k++)
            handles[k] = handle_of(call, i, k);
        *call->inputs[i] =
            (fx_tensor){.data = handles, .count = count, .dtype = FX_INT64, .shape = node->inputs[i]->shape};
    }
    for (int i = 0; i < node->output_count; i++)
        call->outputs[i]->dtype = FX_INT64;
    return evaluate(call);
}

static bool moves_only(const fx_call *call, bool (*fits)(const fx_value *)) {
    for (int i = 0; i < call->input_count; i++)
        if (is_moved(call, i) ? !fits(call->node->inputs[i]) : !call->node->inputs[i]->constant)
            return false;
    return true;
}

static void move_elements(fx_call *call) {
    fx_value **outputs = call->node->outputs;
    if (moves_only(call, fx_can_have_elements) && move_handles(call, fx_infer_element))
        for (int i = 0; i < call->output_count; i++)
            if (fx_shape_same(&call->outputs[i]->shape, &outputs[i]->shape))
                fx_give_elements(call->builder, outputs[i], call->outputs[i]->data);
}

/* From 1, since an op may fill in zeros. */
static int64_t position(fx_call *call, int input, int64_t index) {
    return 1 + (int64_t)input * FX_MAX_ELEMENTS + index;
}

bool fx_step_back(fx_builder *b, fx_value **value, int64_t *index) {
    fx_node *node = (*value)->node;
    if (!node->op->moves || !fx_is_small(*value))
        return false;
    fx_call call = fx_call_on_graph(b, node);
    if (!moves_only(&call, fx_is_small) || !move_handles(&call, position))
        return false;
    const fx_tensor *moved = call.outputs[(*value)->index];
    int64_t from = *index < moved->count ? fx_tensor_integer(moved, *index) - 1 : -1;
    if (from < 0)
        return false;
    *value = node->inputs[from / FX_MAX_ELEMENTS];
    *index = from % FX_MAX_ELEMENTS;
    return true;
}

static void ask_elements(fx_call *call, fx_value *output) {
    fx_dim elements[FX_MAX_ELEMENTS];
    int64_t count = fx_shape_count(&output->shape);
    bool any = count == 0;
    for (int i = 0; i < count; i++) {
        elements[i] = call->op->element(call, output->index, i);
        if (!((call->op->flags & FX_NEVER_WRAPS) || call->of_sizes) || fx_dim_is_number(elements[i]))
            elements[i] = fx_unless_wrapped(call->builder, elements[i], output->dtype);
        any |= elements[i] != FX_DIM_NONE;
    }
    if (any)
        fx_give_elements(call->builder, output, elements);
}

void fx_infer_elements(fx_call *call) {
    bool all_small = true;
    for (int i = 0; i < call->output_count; i++) {
        bool small = fx_can_have_elements(call->node->outputs[i]);
        if (small && call->op->element)
            ask_elements(call, call->node->outputs[i]);
        all_small &= small;
    }
    if (all_small && call->op->moves)
        move_elements(call);
}
