/* Works back from a region's results. Masks, slices and gathers read only some rows, row-wise ops pass that on, and
 * attention adds the keys that those rows see. docs/ops.md has the conditions. */
#include "cpu/ops/norm.h"
#include "cpu/pass/labels.h"
#include "cpu/pass/rows.h"
#include "ops/index/primitives.h"
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/reduce/primitives.h"
#include "pass/match.h"

/* ---- Sets ---- */

static fx_value *with_size(int count, fx_value *const *values, const fx_row_needs *needs, fx_dim size, int *axis) {
    for (int i = 0; i < count; i++)
        for (*axis = 0; values[i]->need == FX_NEEDED && *axis < values[i]->shape.rank; ++*axis)
            if (values[i]->shape.dims[*axis] == size && fx_comes_early(needs, values[i]))
                return values[i];
    return NULL;
}

fx_value *fx_early_value_of_size(const fx_row_needs *needs, fx_dim size, int *axis) {
    fx_value *found = NULL;
    for (const fx_region *region = needs->region; region && !found; region = region->parent)
        found = with_size(region->parameters.count, region->parameters.items, needs, size, axis);
    for (int n = 0; !found && n < needs->node_count; n++)
        if (needs->nodes[n]->need == FX_NEEDED)
            found = with_size(needs->nodes[n]->input_count, needs->nodes[n]->inputs, needs, size, axis);
    return found;
}

static bool has_size(const fx_row_needs *needs, fx_dim size) {
    return fx_dim_is_number(size) ? size > 0 : fx_early_value_of_size(needs, size, &(int){0}) != NULL;
}

static bool includes(const fx_row_set *whole, const fx_row_set *part) {
    for (size_t i = 0; i < FX_COUNT(whole->includes); i++)
        if (part->includes[i] & ~whole->includes[i])
            return false;
    return true;
}

static fx_row_set *blank_set(fx_row_needs *needs, fx_rows_kind kind, fx_dim batch, fx_dim time) {
    fx_row_set *set = FX_NEW(needs->b->arena, fx_row_set, 1);
    set->kind = kind;
    set->batch = batch;
    set->time = time;
    return set;
}

/* Gives the equal set that there is already, if any. NULL if it cannot be built. */
static fx_row_set *intern(fx_row_needs *needs, fx_row_set *set) {
    for (int i = 0; i < needs->sets.count; i++)
        if (!memcmp(needs->sets.items[i], set, offsetof(fx_row_set, includes)))
            return needs->sets.items[i];
    const int index = needs->sets.count;
    if (index == FX_MOST_ROW_SETS || (set->source && !fx_comes_early(needs, set->source)) ||
        !has_size(needs, set->batch) || !has_size(needs, set->time))
        return NULL;
    const int parts = set->kind == FX_ROWS_OF_BOTH ? 2 : set->seeing.closes;
    for (int k = 0; k < parts; k++)
        for (size_t i = 0; i < FX_COUNT(set->includes); i++)
            set->includes[i] |= set->parts[k]->includes[i];
    set->includes[index / 64] |= (uint64_t)(set->kind != FX_ROWS_OF_BOTH) << index % 64;
    FX_PUSH(needs->b->arena, needs->sets, set);
    return set;
}

static fx_rows rows_of_both(fx_row_needs *needs, fx_rows a, fx_rows b) {
    if (!a.set || !b.set || a.axis != b.axis || a.set->batch != b.set->batch || a.set->time != b.set->time)
        return (fx_rows){0};
    if (includes(a.set, b.set) || includes(b.set, a.set))
        return includes(a.set, b.set) ? a : b;
    fx_row_set *both = blank_set(needs, FX_ROWS_OF_BOTH, a.set->batch, a.set->time);
    both->parts[0] = a.set;
    both->parts[1] = b.set;
    return (fx_rows){intern(needs, both), a.axis};
}

/* ---- Ops that read only some rows ---- */

static bool has_rows(const fx_value *value) {
    return value->shape.rank >= 2 && fx_is_float(value->dtype) && !fx_is_known(value) && value->shape.dims[1] != 1;
}

static fx_row_set *set_for(fx_row_needs *needs, fx_rows_kind kind, const fx_value *x, fx_value *source) {
    fx_row_set *set = blank_set(needs, kind, x->shape.dims[0], x->shape.dims[1]);
    set->source = source;
    return set;
}

/* Whether it has one element for each row of x, or for each time. */
static bool is_mask_of(const fx_value *mask, const fx_value *x) {
    const fx_shape *shape = &mask->shape;
    return shape->rank == x->shape.rank && (shape->dims[0] == 1 || shape->dims[0] == x->shape.dims[0]) &&
           shape->dims[1] == x->shape.dims[1] && fx_shape_product(shape, 2, shape->rank) == 1;
}

/* A cast may only make more zeros, so it is passed where the rows that are not zero are wanted. */
static fx_rows under_mask(fx_row_needs *needs, fx_rows_kind kind, const fx_value *x, fx_value *mask) {
    while (!is_mask_of(mask, x) && !fx_is_known(mask) && mask->node->input_count &&
           mask->node->inputs[0]->shape.rank == mask->shape.rank &&
           (mask->node->op == &fx_op_broadcast || mask->node->op == &fx_op_tile ||
            (kind == FX_ROWS_NOT_ZERO && fx_function_of(mask->node) == FX_CAST)))
        mask = mask->node->inputs[0];
    const bool usable = has_rows(x) && is_mask_of(mask, x) && !fx_is_complex(mask->dtype) && mask->dtype != FX_STRING;
    return (fx_rows){usable ? intern(needs, set_for(needs, kind, x, mask)) : NULL, 1};
}

static void read_by_masking(fx_row_needs *needs, const fx_node *node, fx_rows *read) {
    fx_value *const *in = node->inputs;
    for (int i = 0; fx_function_of(node) == FX_MUL && i < 2; i++)
        if (!fx_comes_early(needs, in[i]) && fx_shape_same(&in[i]->shape, &node->outputs[0]->shape))
            read[i] = under_mask(needs, FX_ROWS_NOT_ZERO, in[i], in[!i]);
    for (int i = 1; fx_function_of(node) == FX_SELECT && i < 3; i++)
        if (!fx_comes_early(needs, in[i]) && fx_shape_same(&in[i]->shape, &node->outputs[0]->shape))
            read[i] = under_mask(needs, i == 1 ? FX_ROWS_NOT_ZERO : FX_ROWS_ZERO, in[i], in[0]);
}

/* A sum over time, with a weight for each row. */
static void read_by_pooling(fx_row_needs *needs, const fx_node *node, fx_rows *read) {
    const fx_matmul_attributes *how = node->attributes;
    for (int i = 0; i < 2; i++) {
        fx_value *x = node->inputs[i], *weights = node->inputs[!i];
        const fx_shape *shape = &weights->shape;
        const int axis = (i ? !how->transpose_y : how->transpose_x) ? 1 : 2;
        if (x->shape.rank != 3 || shape->rank != 3 || !has_rows(x) || fx_comes_early(needs, x) || node->checks ||
            shape->dims[0] != x->shape.dims[0] || fx_shape_product(shape, 1, 3) != x->shape.dims[axis])
            continue;
        fx_row_set *set = set_for(needs, FX_ROWS_NOT_ZERO, x, weights);
        set->time = x->shape.dims[axis];
        read[i] = (fx_rows){intern(needs, set), axis};
    }
}

static fx_rows read_by_slice(fx_row_needs *needs, fx_node *node) {
    const fx_value *x = node->inputs[FX_SLICE_DATA];
    const fx_slice_plan *plan = has_rows(x) ? fx_plan_of_slice(needs->b, node) : NULL;
    if (!plan || plan->step[1] != 1 || !fx_dim_is_number(plan->count[1]) || plan->count[1] == x->shape.dims[1] ||
        !(fx_dim_is_number(plan->begin[1]) || fx_dim_is_number(fx_dim_sub(plan->begin[1], x->shape.dims[1]))))
        return (fx_rows){0};
    fx_row_set *set = set_for(needs, FX_ROWS_SLICED, x, NULL);
    set->begin = plan->begin[1];
    set->count = plan->count[1];
    return (fx_rows){intern(needs, set), 1};
}

/* Rows that are merged for a gather are those of the tensor that was reshaped for it, or for a product before it. */
static const fx_value *before_merging(const fx_value *x) {
    enum { MOST_NODES = 16 };
    const fx_dim rows = x->shape.dims[0];
    for (int i = 0; i < MOST_NODES && x->shape.rank > 0 && x->shape.dims[0] == rows && x->node->input_count; i++)
        x = x->node->inputs[0];
    return has_rows(x) && fx_shape_product(&x->shape, 0, 2) == rows ? x : NULL;
}

static fx_rows read_by_gather(fx_row_needs *needs, const fx_node *node) {
    const fx_value *x = node->inputs[0];
    fx_value *indices = node->inputs[1];
    const fx_shape *shape = &indices->shape;
    const fx_gather_attributes *how = node->op == &fx_op_gather ? node->attributes : NULL;
    if (x->shape.rank < 2 || shape->rank < 0 || fx_comes_early(needs, x))
        return (fx_rows){0};
    const int axis = how ? fx_axis(needs->b, how->axis, x->shape.rank) : 1;
    const fx_row_naming naming = !how              ? FX_ROW_PAIRS
                                 : !axis           ? FX_ROW_NUMBERS
                                 : how->batch_axes ? FX_TIMES_OF_EACH
                                                   : FX_TIMES_OF_ALL;
    const bool fits = !how ? shape->rank > 0 && shape->dims[shape->rank - 1] == 2
                           : axis < 2 && (!how->batch_axes || (how->batch_axes == 1 && axis == 1));
    x = axis ? x : before_merging(x);
    if (!fits || !x || !has_rows(x))
        return (fx_rows){0};
    fx_row_set *set = set_for(needs, FX_ROWS_NAMED, x, indices);
    set->naming = naming;
    return (fx_rows){intern(needs, set), axis};
}

static void read_some(fx_row_needs *needs, fx_node *node, fx_rows *read) {
    if (node->op == &fx_op_map)
        read_by_masking(needs, node, read);
    else if (node->op == &fx_op_matmul)
        read_by_pooling(needs, node, read);
    else if (node->op == &fx_op_gather || node->op == &fx_op_gather_nd)
        read[0] = read_by_gather(needs, node);
    else if ((node->op == &fx_op_strided_slice || node->op == &fx_op_box) && !fx_comes_early(needs, node->inputs[0]))
        read[0] = read_by_slice(needs, node);
}

/* ---- Row-wise ops ---- */

static bool spans(const fx_shape *shape, fx_rows rows) {
    return shape->rank > rows.axis &&
           (rows.axis ? shape->dims[0] == rows.set->batch && shape->dims[rows.axis] == rows.set->time
                      : shape->dims[0] == fx_dim_mul(rows.set->batch, rows.set->time));
}

/* The sizes of a packed reshape are constants, but for its rows. */
static bool has_fixed_rows(const fx_shape *shape, int time_axis) {
    for (int axis = 1; axis < shape->rank; axis++)
        if (axis != time_axis && !(fx_dim_is_number(shape->dims[axis]) && shape->dims[axis] > 0))
            return false;
    return true;
}

static bool through_reshape(const fx_node *node, fx_rows own, fx_rows *read) {
    const fx_shape *in = &node->inputs[0]->shape, *out = &node->outputs[0]->shape;
    for (int i = 1; i <= in->rank; i++) {
        *read = (fx_rows){own.set, i % in->rank}; /* two axes are tried before one that is both */
        if (spans(in, *read) && fx_shape_product(in, 1, read->axis) == fx_shape_product(out, 1, own.axis))
            return has_fixed_rows(out, own.axis);
    }
    return false;
}

/* An operand that is broadcast along one of the two axes is read whole, and picked for each row. */
static bool through_map(const fx_node *node, fx_rows own, fx_rows *read) {
    const fx_shape *out = &node->outputs[0]->shape;
    for (int i = 0; i < node->input_count; i++) {
        const fx_shape *in = &node->inputs[i]->shape;
        const int extra = out->rank - in->rank;
        for (int k = 0, axis = 0; k < 2; k++, axis = own.axis)
            if (axis >= extra && in->dims[axis - extra] != 1 && in->dims[axis - extra] != out->dims[axis])
                return false;
        read[i] = !extra && spans(in, own) ? own : (fx_rows){0};
    }
    return !fx_map_can_fail(node);
}

static bool through_transposition(fx_builder *b, const fx_node *node, fx_rows own, fx_rows *read) {
    const fx_tensor *order = node->inputs[1]->constant;
    const int rank = node->outputs[0]->shape.rank;
    *read = (fx_rows){own.set, order ? fx_axis(b, fx_tensor_integer(order, own.axis), rank) : 0};
    return order && !fx_axis(b, fx_tensor_integer(order, 0), rank);
}

static bool slices_within_rows(fx_builder *b, fx_node *node, fx_rows own) {
    const fx_shape *in = &node->inputs[0]->shape, *out = &node->outputs[0]->shape;
    const fx_slice_plan *plan = fx_plan_of_slice(b, node);
    bool within = plan && in->rank > own.axis && has_fixed_rows(out, own.axis);
    for (int axis = 0; within && axis < in->rank; axis++)
        within = axis <= own.axis
                     ? plan->step[axis] == 1 && plan->count[axis] == in->dims[axis] && out->dims[axis] == in->dims[axis]
                     : fx_dims_are_numbers(plan->begin[axis], plan->count[axis]) &&
                           fx_dim_is_number(plan->step[axis]) && plan->step[axis] > 0;
    return within;
}

/* Whether an op works along only axes that follow those of the rows. */
static bool works_within_rows(fx_builder *b, fx_node *node, fx_rows own) {
    const int rank = node->input_count ? node->inputs[0]->shape.rank : 0;
    if (node->op == &fx_op_matmul) {
        const fx_shape *matrices = &node->inputs[1]->shape;
        return !((const fx_matmul_attributes *)node->attributes)->transpose_x && rank - 1 > own.axis &&
               matrices->rank <= rank && fx_shape_product(matrices, 0, matrices->rank - 2) == 1;
    }
    if (node->op == &fx_op_softmax || fx_is_row_norm(node))
        return rank - 1 > own.axis;
    if (node->op == &fx_op_concat || node->op == &fx_op_split) {
        const fx_join_attributes *how = node->attributes;
        return fx_axis(b, how->axis, node->op == &fx_op_split ? rank : node->outputs[0]->shape.rank) > own.axis;
    }
    if (node->op == &fx_op_reduce) {
        uint32_t axes = 0;
        fx_check(fx_axes_mask(&((const fx_reduce_attributes *)node->attributes)->axes, rank, &axes));
        return !(axes & ((2U << own.axis) - 1));
    }
    return (node->op == &fx_op_strided_slice || node->op == &fx_op_box) && slices_within_rows(b, node, own);
}

static bool is_row_wise(fx_builder *b, fx_node *node, fx_rows own, fx_rows *read) {
    if (node->checks || node->effect || !node->op->shape)
        return false;
    if (node->op == &fx_op_map)
        return through_map(node, own, read);
    if (node->op == &fx_op_transpose)
        return through_transposition(b, node, own, read);
    if (fx_only_rearranges(node->outputs[0]))
        return through_reshape(node, own, read);
    bool is = works_within_rows(b, node, own);
    for (int i = 0; is && i < (node->op == &fx_op_concat ? node->input_count : 1); i++)
        is = spans(&node->inputs[i]->shape, read[i] = own);
    return is;
}

/* ---- Attention ---- */

/* The rows of an operand whose first axis has the batch's label, unless the batch is 1 and it has none. */
static fx_rows rows_by_label(fx_row_set *set, const fx_value *value, const fx_axis_labels *labels, int batch,
                             int time) {
    const fx_rows rows = {set, fx_find_label(labels, value->shape.rank, time)};
    const bool has_batch = set->batch == 1 ? !rows.axis || labels->at[0] < 0 : rows.axis && labels->at[0] == batch;
    return rows.axis >= 0 && has_batch && spans(&value->shape, rows) ? rows : (fx_rows){0};
}

/* The masks before the softmax, if they come early, are broadcast to these sizes, and one tells keys apart. */
static bool take_masks(const fx_row_needs *needs, const fx_node *node, fx_row_set *seen) {
    fx_masking *masking = &seen->seeing.masking;
    const int labels[] = {masking->batch_axis, masking->time_axis, FX_KEY_AXIS};
    const fx_dim sizes[] = {seen->batch, seen->parts[0]->time, seen->time};
    bool has_keys = false;
    for (int step = masking->steps.before_softmax; step < masking->steps.count; step++) {
        masking->steps.at[step] = (fx_score_step){0};
        masking->labels[step] = (fx_axis_labels){0};
    }
    masking->steps.count = masking->steps.before_softmax;
    for (int step = 0, input = 0; step < masking->steps.count; step++) {
        fx_value *mask = masking->steps.at[step].has_mask ? seen->masks[input] = node->inputs[input] : NULL;
        input += mask != NULL;
        if (mask && !fx_comes_early(needs, mask))
            return false;
        for (size_t k = 0; mask && k < FX_COUNT(labels); k++) {
            const int axis = fx_find_label(&masking->labels[step], mask->shape.rank, labels[k]);
            if (axis >= 0 && mask->shape.dims[axis] != sizes[k])
                return false;
            has_keys |= axis >= 0 && labels[k] == FX_KEY_AXIS;
        }
    }
    return has_keys;
}

/* In self-attention the keys' rows are made to include the queries', so that every layer has the same ones. */
static fx_row_set *keys_seen(fx_row_needs *needs, const fx_node *node, const fx_row_step *step, fx_dim batch,
                             fx_dim keys) {
    fx_row_set *seen = blank_set(needs, FX_ROWS_SEEN, batch, keys), *queries = step->own.set;
    fx_masking *masking = &seen->seeing.masking;
    memcpy(masking, node->attributes, sizeof *masking);
    masking->batch_axis = step->batch_label;
    masking->time_axis = step->time_label;
    seen->parts[0] = queries ? queries : intern(needs, blank_set(needs, FX_EVERY_ROW, batch, 1));
    seen->seeing.closes = queries && queries->time == keys;
    if (!seen->parts[0] || seen->parts[0]->batch != batch || !take_masks(needs, node, seen))
        return NULL;
    /* Attributes are compared as bytes, here as in the builder. */
    const size_t start = offsetof(fx_row_set, seeing), size = offsetof(fx_row_set, includes) - start;
    const bool is_closed = seen->seeing.closes && !memcmp((char *)seen->parts[0] + start, (char *)seen + start, size);
    return is_closed ? queries : intern(needs, seen);
}

/* A batch of 1, and the time of queries that are not packed, get labels that no operand has. */
static void through_attention(fx_row_needs *needs, const fx_node *node, fx_rows wanted, fx_row_step *step) {
    const fx_attention_attributes *how = node->attributes;
    const int first = fx_count_masks(&how->masking.steps), spare = how->masking.axis_count;
    const fx_value *query = node->inputs[first], *keys = node->inputs[first + 1], *values = node->inputs[first + 2];
    const int key_axis = fx_find_label(&how->keys[0], keys->shape.rank, FX_KEY_AXIS);
    if (node->checks || spare + 2 > FX_ATTENTION_AXES)
        return;
    step->batch_label = key_axis > 0 && keys->shape.dims[0] != 1 ? how->keys[0].at[0] : spare;
    step->time_label = spare + 1;
    if (wanted.set) {
        const int batch = wanted.set->batch == 1 ? spare : how->result.at[0], time = how->result.at[wanted.axis];
        bool is_of_queries = time >= FX_FIRST_OTHER_AXIS && batch >= FX_FIRST_OTHER_AXIS;
        for (int i = 0; i < 2 * how->part_count; i++)
            is_of_queries &= fx_find_label(i % 2 ? &how->values[i / 2] : &how->keys[i / 2],
                                           node->inputs[first + 1 + i]->shape.rank, time) < 0;
        const fx_rows read = rows_by_label(wanted.set, query, &how->query, batch, time);
        if (is_of_queries && read.set && rows_by_label(wanted.set, node->outputs[0], &how->result, batch, time).set) {
            *step = (fx_row_step){wanted, step->inputs, batch, time};
            step->inputs[first] = read;
        }
    }
    if (how->part_count > 1 || key_axis < 0 || step->batch_label < FX_FIRST_OTHER_AXIS)
        return;
    const fx_dim batch = step->batch_label == spare ? 1 : keys->shape.dims[0], count = keys->shape.dims[key_axis];
    /* If all queries are needed and they are the keys' own rows, so is all that comes before. */
    for (int axis = 0; !step->own.set && axis < query->shape.rank; axis++)
        if (query->shape.dims[axis] == count && how->query.at[axis] >= FX_FIRST_OTHER_AXIS)
            return;
    fx_row_set *seen = keys_seen(needs, node, step, batch, count);
    const fx_rows of_keys = seen ? rows_by_label(seen, keys, how->keys, step->batch_label, FX_KEY_AXIS) : (fx_rows){0};
    const fx_rows of_values =
        seen ? rows_by_label(seen, values, how->values, step->batch_label, FX_KEY_AXIS) : (fx_rows){0};
    if (of_keys.set && of_values.set) {
        step->inputs[first + 1] = of_keys;
        step->inputs[first + 2] = of_values;
    }
}

/* ---- The walk ---- */

/* With no set if all is needed, or if nothing is. */
static fx_rows needed_of_outputs(fx_row_needs *needs, const fx_node *node) {
    fx_rows rows = {0};
    bool is_read = false;
    for (int i = 0; i < node->output_count; i++) {
        const fx_value *output = node->outputs[i];
        const fx_row_value *own = &needs->values[output->id];
        if (own->uses < output->uses || fx_is_known(output) || output->unreachable || output->dtype == FX_STRING ||
            !fx_is_dense(output->dtype))
            return (fx_rows){0};
        if (own->is_read)
            rows = is_read ? rows_of_both(needs, rows, own->read) : own->read;
        is_read |= own->is_read;
    }
    return rows;
}

void fx_find_needed_rows(fx_row_needs *needs) {
    fx_arena *arena = needs->b->arena;
    for (int n = needs->node_count; n--;) {
        fx_node *node = needs->nodes[n];
        if (node->need != FX_NEEDED || !node->op->shape || !node->output_count || node->outputs[0]->unreachable)
            continue;
        fx_row_step *step = &needs->steps[n];
        const fx_rows wanted = needed_of_outputs(needs, node);
        step->inputs = FX_NEW(arena, fx_rows, node->input_count);
        if (node->op == &fx_op_attention) {
            through_attention(needs, node, wanted, step);
        } else if (wanted.set && is_row_wise(needs->b, node, wanted, step->inputs)) {
            step->own = wanted;
        } else {
            memset(step->inputs, 0, (size_t)node->input_count * sizeof(fx_rows));
            read_some(needs, node, step->inputs);
        }
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i]->node->region != needs->region)
                continue;
            fx_row_value *own = &needs->values[node->inputs[i]->id];
            own->uses++;
            if (i < 32 && (node->op->shape_inputs & FX_INPUT(i)))
                continue;
            own->read = own->is_read ? rows_of_both(needs, own->read, step->inputs[i]) : step->inputs[i];
            own->is_read = true;
        }
    }
}
