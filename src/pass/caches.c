/* Text generators keep the keys and values of all earlier tokens in a cache. Libraries stack its parts into one tensor,
 * and join it with the new token's, only to take those apart again. Each of these steps copies the whole cache for
 * every token. Without them, a loop carries each part by itself and updates it in place. */
#include "graph/infer.h"
#include "ops/escape.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"
#include "ops/product.h"
#include "ops/product/primitives.h"
#include "ops/shape.h"
#include "pass/rewrite.h"

typedef struct {
    fx_node *node; /* NULL if the value is no concatenation or stack of floats */
    int axis;
    bool stacked;
} join;

static join join_of(const fx_value *value) {
    fx_node *node = FX_MATCH(value, .op = &fx_op_concat);
    if (!node || value->shape.rank < 1 || !fx_is_float(value->dtype) || value->unreachable)
        return (join){0};
    const fx_join_attributes *how = node->attributes;
    return (join){node, (int)(how->axis < 0 ? how->axis + value->shape.rank : how->axis), how->stacked};
}

/* ---- Slices of joins ---- */

/* The part of a concatenation that lies just there, or NULL. */
static fx_value *part_at(const fx_value *value, int axis, fx_dim begin, fx_dim count) {
    const join whole = join_of(value);
    fx_dim start = 0;
    for (int i = 0; whole.node && !whole.stacked && whole.axis == axis && i < whole.node->input_count; i++) {
        fx_value *part = whole.node->inputs[i];
        if (start == begin && part->shape.dims[axis] == count)
            return part;
        start = fx_dim_add(start, part->shape.dims[axis]);
    }
    return NULL;
}

/* The same from each part of a stack. */
static fx_value *parts_at(fx_builder *b, join stack, int axis, fx_dim begin, fx_dim count) {
    fx_value **parts = FX_NEW(b->arena, fx_value *, stack.node->input_count);
    for (int i = 0; i < stack.node->input_count; i++)
        if (!(parts[i] = part_at(stack.node->inputs[i], axis - (axis > stack.axis), begin, count)))
            return NULL;
    return op_stack(b, stack.axis, stack.node->input_count, parts);
}

/* Of a box or a strided slice that adds no axis; else NULL. */
static const fx_slice_plan *plan_of(fx_builder *b, fx_node *slice) {
    if (slice->op == &fx_op_strided_slice)
        return ((const fx_slice_masks *)slice->attributes)->new_axis ? NULL : fx_slice_plan_of(b, slice);
    fx_slice_plan *plan = FX_NEW(b->arena, fx_slice_plan, 1);
    for (int axis = 0; axis < slice->outputs[0]->shape.rank; axis++) {
        plan->begin[axis] = fx_element(b, slice->inputs[FX_SLICE_BEGIN], axis);
        plan->count[axis] = slice->outputs[0]->shape.dims[axis];
        plan->step[axis] = 1;
    }
    return plan;
}

/* The one axis that a slice does not take whole, if it takes a run of that; else -1. */
static int sliced_axis(const fx_slice_plan *plan, const fx_shape *shape) {
    int axis = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (plan->step[i] == 1 && plan->begin[i] == 0 && plan->count[i] == shape->dims[i])
            continue;
        if (axis >= 0 || plan->step[i] != 1 || plan->begin[i] == FX_DIM_NONE || plan->count[i] == FX_DIM_NONE)
            return -1;
        axis = i;
    }
    return axis;
}

static fx_value *slice_of_join(fx_builder *b, fx_node *slice) {
    const fx_value *x = slice->inputs[FX_SLICE_DATA];
    const fx_shape *shape = &slice->outputs[0]->shape;
    const join whole = join_of(x);
    const fx_slice_plan *plan = whole.node && !slice->checks ? plan_of(b, slice) : NULL;
    const int axis = plan ? sliced_axis(plan, &x->shape) : -1;
    if (axis < 0)
        return NULL;
    const fx_dim begin = plan->begin[axis], count = plan->count[axis];
    const bool keeps_axes = shape->rank == x->shape.rank;
    if (!whole.stacked || axis != whole.axis)
        return !keeps_axes     ? NULL
               : whole.stacked ? parts_at(b, whole, axis, begin, count)
                               : part_at(x, axis, begin, count);
    if (!fx_dim_is_number(begin) || count != 1)
        return NULL;
    fx_value *part = whole.node->inputs[begin];
    return keeps_axes ? op_expand_dims(b, part, axis) : fx_shape_same(&part->shape, shape) ? part : NULL;
}

/* An update of a stack by a stack, across all of its parts, is a stack of updates. */
static fx_value *update_of_stack(fx_builder *b, const fx_node *update) {
    fx_value *const *in = update->inputs;
    const join data = join_of(in[FX_SLICE_DATA]), given = join_of(in[FX_SLICE_VALUE]);
    const int rank = in[FX_SLICE_DATA]->shape.rank;
    if (!data.stacked || !given.stacked || data.axis != given.axis || in[FX_SLICE_VALUE]->shape.rank != rank ||
        data.node->input_count != given.node->input_count ||
        memcmp(update->attributes, &(fx_slice_masks){0}, sizeof(fx_slice_masks)) != 0)
        return NULL;
    const int count = data.node->input_count;
    const fx_dim whole[] = {[FX_SLICE_BEGIN] = 0, [FX_SLICE_END] = count, [FX_SLICE_STRIDES] = 1};
    for (int i = FX_SLICE_BEGIN; i <= FX_SLICE_STRIDES; i++)
        if (!fx_shape_same(&in[i]->shape, &(fx_shape){1, {rank}}) || fx_element(b, in[i], data.axis) != whole[i])
            return NULL;
    int64_t others[FX_MAX_RANK];
    for (int axis = 0; axis < rank - 1; axis++)
        others[axis] = axis + (axis >= data.axis);
    fx_value *inputs[FX_SLICE_VALUE + 1], **parts = FX_NEW(b->arena, fx_value *, count);
    for (int i = FX_SLICE_BEGIN; i <= FX_SLICE_STRIDES; i++)
        inputs[i] = op_gather(b, in[i], fx_integers(b, rank - 1, others), 0, 0);
    for (int i = 0; i < count; i++) {
        inputs[FX_SLICE_DATA] = data.node->inputs[i];
        inputs[FX_SLICE_VALUE] = given.node->inputs[i];
        parts[i] = fx_emit_like(b, update, inputs);
    }
    return op_stack(b, data.axis, count, parts);
}

/* ---- Stacks that a loop carries ---- */

typedef struct {
    fx_value *carried;
    int axis, count;
    fx_value **parts;
    bool is_used;
} unstacking;

static void look_for_use(fx_node *node, void *context) {
    unstacking *work = context;
    for (int i = 0; i < node->input_count; i++)
        work->is_used |= node->need == FX_NEEDED && node->inputs[i] == work->carried;
}

static bool takes_apart(const fx_node *node, const unstacking *work) {
    const fx_join_attributes *how = node->attributes;
    return node->op == &fx_op_split && node->inputs[0] == work->carried && how->stacked &&
           node->output_count == work->count &&
           (how->axis == work->axis || how->axis + work->carried->shape.rank == work->axis);
}

/* Whether the value has this many parts. It is enough that the body needs it to: that check then precedes the loop. */
static bool has_parts(const fx_region *body, const unstacking *work) {
    bool has = work->carried->shape.dims[work->axis] == work->count;
    for (int n = 0; !has && n < body->nodes.count; n++)
        has = takes_apart(body->nodes.items[n], work);
    return has;
}

static void use_parts(fx_node *node, void *context) {
    const unstacking *work = context;
    if (takes_apart(node, work)) {
        for (int i = 0; i < node->output_count; i++)
            node->outputs[i]->replacement = work->parts[i];
        fx_retire(node);
    }
    fx_substitute(node->input_count, node->inputs);
    for (int k = 0; k < 2 && node->inner[k]; k++)
        fx_substitute(node->inner[k]->results.count, node->inner[k]->results.items);
}

/* Returns the parameter. The builder is in the loop's head. */
static fx_value *carry(fx_builder *b, fx_node *loop, fx_value *initial, fx_value *next, const fx_shape *shape) {
    fx_values inputs = {loop->inputs, loop->input_count, loop->input_count};
    FX_PUSH(b->arena, inputs, initial);
    loop->inputs = inputs.items;
    loop->input_count = inputs.count;
    FX_PUSH(b->arena, loop->inner[1]->results, next);
    fx_value *output = FX_NEW(b->arena, fx_value, 1);
    *output = (fx_value){.id = b->graph->values.count, .dtype = next->dtype, .shape = {FX_UNKNOWN_RANK}};
    FX_PUSH(b->arena, b->graph->values, output);
    fx_add_output(b, loop, output);
    return fx_parameter(b, NULL, next->dtype, shape);
}

/* Which of a loop's values a stack is the next one of, if nothing reads that after the loop or in its head; or -1. */
static int find_carried(const fx_node *loop, const fx_value *stack, unstacking *work) {
    const fx_region *head = loop->inner[0], *body = loop->inner[1];
    for (int i = 0; i < body->results.count; i++) {
        fx_value *carried = work->carried = head->parameters.items[i];
        if (body->results.items[i] != stack || carried->replacement || carried->need != FX_NEEDED ||
            loop->outputs[i]->need != FX_UNUSED || carried->shape.rank != stack->shape.rank || !has_parts(body, work))
            continue;
        work->is_used = false;
        fx_region_walk(head, look_for_use, work);
        if (!work->is_used)
            return i;
    }
    return -1;
}

/* The loop comes to carry the parts. What it carried is then a stack of those, which the other rules take apart. */
static fx_value *carry_parts(fx_builder *b, fx_node *node) {
    const join stack = join_of(node->outputs[0]);
    fx_region *body = node->region;
    fx_node *loop = body->owner;
    if (!stack.stacked || node->checks || !loop || loop->op != &fx_op_while || body != loop->inner[1])
        return NULL;
    unstacking work = {.axis = stack.axis, .count = node->input_count};
    const int index = find_carried(loop, node->outputs[0], &work);
    if (index < 0)
        return NULL;
    fx_shape shape = {0};
    fx_shape_extend(&shape, &work.carried->shape, 0, stack.axis);
    fx_shape_extend(&shape, &work.carried->shape, stack.axis + 1, work.carried->shape.rank);
    b->region = loop->region;
    fx_value **initial = op_unstack(b, loop->inputs[index], stack.axis, work.count);
    b->region = loop->inner[0];
    work.parts = FX_NEW(b->arena, fx_value *, work.count);
    for (int i = 0; i < work.count; i++)
        work.parts[i] = carry(b, loop, initial[i], node->inputs[i], &shape);
    work.carried->replacement = op_stack(b, stack.axis, work.count, work.parts);
    b->region = body;
    fx_region_walk(body, use_parts, &work);
    return node->outputs[0];
}

/* ---- Attention ---- */

/* One row's product with a carried cache and the new token's row is two products, which read the cache where it lies.
 */
static fx_value *product_by_parts(fx_builder *b, const fx_node *product) {
    const fx_matmul_attributes *how = product->attributes;
    fx_value *x = product->inputs[0];
    const join rows = join_of(product->inputs[1]);
    if (!rows.node || rows.stacked || rows.node->input_count != 2 || rows.axis != product->inputs[1]->shape.rank - 2 ||
        how->transpose_x || x->shape.rank < 2 || x->shape.dims[x->shape.rank - 2] != 1)
        return NULL;
    fx_value *cache = rows.node->inputs[0], *last = rows.node->inputs[1];
    if (cache->node->op != &fx_op_parameter || !cache->node->region->parent || last->shape.dims[rows.axis] != 1)
        return NULL;
    if (how->transpose_y)
        return op_concat(b, -1, FX_VALUES(op_matmul(b, x, cache, false, true), op_matmul(b, x, last, false, true)));
    fx_value **weights = op_split(b, x, -1, 2, fx_integers(b, 2, (int64_t[]){-1, 1}));
    return op_add(b, op_matmul(b, weights[0], cache, false, false), op_matmul(b, weights[1], last, false, false));
}

fx_value *fx_rule_cached_products(fx_builder *b, fx_node *node) {
    return node->region->parent && node->op == &fx_op_matmul ? product_by_parts(b, node) : NULL;
}

fx_value *fx_rule_caches(fx_builder *b, fx_node *node) {
    if (!node->region->parent)
        return NULL;
    if (node->op == &fx_op_strided_slice || node->op == &fx_op_box)
        return slice_of_join(b, node);
    if (node->op == &fx_op_strided_update)
        return update_of_stack(b, node);
    return node->op == &fx_op_concat ? carry_parts(b, node) : NULL;
}
