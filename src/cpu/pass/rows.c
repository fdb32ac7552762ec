/* Rebuilds a region so that products, attention and the row-wise ops after them compute only the rows that are needed.
 */
#include "cpu/pass/rows.h"

#include "cpu/cpu.h"
#include "cpu/pass/labels.h"
#include "cpu/pass/layers.h"
#include "ops/index.h"
#include "ops/layout/primitives.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/shape.h"

typedef struct {
    fx_row_needs needs;
    fx_value *doubt; /* a boolean that asks for every row; or NULL */
    bool has_flags, changed;
} packing;

static fx_row_value *about(const packing *work, const fx_value *value) {
    return &work->needs.values[value->id];
}

/* The rows that a value of the region has once it is packed. */
static fx_rows packed_rows(const packing *work, const fx_value *value) {
    return value->id < work->needs.value_count && value->node->region == work->needs.region
               ? about(work, value)->packed_rows
               : (fx_rows){0};
}

/* Puts an early value's node, and those that it needs, at the end of the region unless they are in it. */
static fx_value *bring_forward(packing *work, fx_value *value) {
    fx_node *node = value->node;
    if (node->region != work->needs.region || about(work, node->outputs[0])->is_placed || fx_is_known(value))
        return value;
    for (int i = 0; i < node->input_count; i++)
        bring_forward(work, node->inputs[i]);
    about(work, node->outputs[0])->is_placed = true;
    FX_PUSH(work->needs.b->arena, node->region->nodes, node);
    return value;
}

/* ---- Flags ---- */

static fx_value *emit_size(packing *work, fx_dim size) {
    int axis = 0;
    fx_value *holder = fx_dim_is_number(size) ? NULL : fx_early_value_of_size(&work->needs, size, &axis);
    return holder ? op_size(work->needs.b, bring_forward(work, holder), axis) : fx_integer(work->needs.b, size);
}

static void add_doubt(packing *work, fx_value *doubt) {
    work->doubt = work->doubt ? op_maximum(work->needs.b, work->doubt, doubt) : doubt;
}

static fx_value *flags_of(packing *work, fx_row_set *set);

static fx_value *emit_seen_keys(packing *work, const fx_row_set *set) {
    fx_value *inputs[FX_MOST_SCORE_STEPS + 1];
    const int count = fx_count_masks(&set->seeing.masking.steps);
    for (int i = 0; i < count; i++)
        inputs[i] = bring_forward(work, set->masks[i]);
    inputs[count] = flags_of(work, set->parts[0]);
    fx_value **found = fx_emit_many(work->needs.b, &fx_op_seen_keys, &set->seeing, 2, (fx_dtype[]){FX_BOOL, FX_BOOL},
                                    count + 1, inputs);
    add_doubt(work, found[1]);
    return found[0];
}

static fx_value *emit_flags(packing *work, const fx_row_set *set) {
    fx_builder *b = work->needs.b;
    if (set->kind == FX_ROWS_OF_BOTH) {
        fx_value *first = flags_of(work, set->parts[0]);
        return op_maximum(b, first, flags_of(work, set->parts[1]));
    }
    if (set->kind == FX_ROWS_SEEN)
        return emit_seen_keys(work, set);
    fx_value *batch = emit_size(work, set->batch), *time = emit_size(work, set->time);
    fx_value *source = set->source ? bring_forward(work, set->source) : fx_scalar(b, FX_BOOL, true);
    if (set->kind == FX_ROWS_SLICED) {
        const bool from_end = !fx_dim_is_number(set->begin);
        const int64_t begin = from_end ? fx_dim_sub(set->begin, set->time) : set->begin;
        source = op_range(b, fx_integer(b, begin), fx_integer(b, begin + set->count), fx_integer(b, 1));
        source = from_end ? op_add(b, source, time) : source;
    }
    if (set->kind == FX_ROWS_SLICED || set->kind == FX_ROWS_NAMED)
        return fx_emit(b, &fx_op_flag_rows, &set->naming, FX_BOOL, FX_VALUES(source, batch, time));
    if (set->kind != FX_EVERY_ROW) {
        fx_value *rows = source->shape.dims[0] == 1 ? fx_integer(b, 1) : batch;
        source = op_reshape(b, op_cast(b, source, FX_BOOL), FX_VALUES(rows, time));
        source = set->kind == FX_ROWS_ZERO ? op_unary(b, FX_NOT, source) : source;
    }
    const bool is_whole = source->shape.rank && source->shape.dims[0] == set->batch;
    return is_whole ? source : op_broadcast(b, source, op_stack(b, 0, FX_VALUES(batch, time)));
}

static fx_value *flags_of(packing *work, fx_row_set *set) {
    return set->flags = set->flags ? set->flags : emit_flags(work, set);
}

/* A slice or a gather drops whatever the other rows hold. A mask only multiplies it by 0, or gives it no weight. */
static bool rests_on_mask(const fx_row_set *set) {
    while (set->kind == FX_ROWS_OF_BOTH && !rests_on_mask(set->parts[1]))
        set = set->parts[0];
    return set->kind == FX_ROWS_OF_BOTH || set->kind == FX_ROWS_SEEN || set->kind == FX_ROWS_NOT_ZERO;
}

static bool can_be_had(const packing *work, const fx_value *value) {
    return value->id < work->needs.value_count &&
           (fx_comes_early(&work->needs, value) || about(work, value->node->outputs[0])->is_placed);
}

/* Before the first packed node, since whether there is doubt depends on every set, and on all that is packed. */
static void emit_all_flags(packing *work) {
    const fx_row_needs *needs = &work->needs;
    for (int n = 0; n < needs->node_count; n++) {
        const fx_node *node = needs->nodes[n];
        for (int i = 0; needs->steps[n].packs && i < node->input_count; i++) {
            const fx_rows rows = needs->steps[n].inputs[i];
            fx_value *input = node->inputs[i];
            if (!rows.set)
                continue;
            fx_value *flags = flags_of(work, rows.set);
            if (input->dtype != FX_FLOAT32 || !can_be_had(work, input) || about(work, input)->is_checked ||
                !rests_on_mask(rows.set))
                continue;
            about(work, input)->is_checked = true;
            add_doubt(work, fx_emit(needs->b, &fx_op_has_outliers, &rows.axis, FX_BOOL,
                                    FX_VALUES(bring_forward(work, input), flags)));
        }
    }
    work->has_flags = true;
}

static fx_value *flags_in_doubt(packing *work, fx_row_set *set) {
    if (!set->flags_in_doubt)
        set->flags_in_doubt =
            work->doubt ? op_maximum(work->needs.b, flags_of(work, set), work->doubt) : flags_of(work, set);
    return set->flags_in_doubt;
}

/* ---- Packed nodes ---- */

static fx_value *spread(packing *work, fx_value *value) {
    const fx_rows rows = packed_rows(work, value);
    return rows.set ? fx_emit(work->needs.b, &fx_op_spread_rows, &rows.axis, value->dtype,
                              FX_VALUES(about(work, value)->packed, flags_in_doubt(work, rows.set)))
                    : value;
}

static fx_value *pick(packing *work, fx_value *value, int axis, fx_value *flags) {
    const fx_rows own = packed_rows(work, value);
    if (!own.set)
        return fx_emit(work->needs.b, &fx_op_pick_rows, &axis, value->dtype, FX_VALUES(value, flags));
    fx_value *packed = about(work, value)->packed, *own_flags = flags_in_doubt(work, own.set);
    return own_flags == flags
               ? packed
               : fx_emit(work->needs.b, &fx_op_pick_rows, &axis, value->dtype, FX_VALUES(packed, flags, own_flags));
}

/* An operand of a map that is broadcast along the batch or the time, or both. */
static fx_value *pick_broadcast(packing *work, fx_value *value, const fx_node *map, fx_rows rows) {
    const int extra = map->outputs[0]->shape.rank - value->shape.rank;
    if ((extra || value->shape.dims[0] == 1) && (rows.axis < extra || value->shape.dims[rows.axis - extra] == 1))
        return value;
    for (int i = 0; i < extra; i++)
        value = op_expand_dims(work->needs.b, value, 0);
    return pick(work, value, rows.axis, flags_in_doubt(work, rows.set));
}

static fx_value *reshape_rows(fx_builder *b, fx_value *x, const fx_shape *whole, int time_axis) {
    fx_shape sizes = *whole;
    sizes.dims[0] = 1;
    sizes.dims[time_axis] = -1;
    return op_reshape(b, x, FX_VALUES(fx_integers(b, sizes.rank, sizes.dims)));
}

static fx_value *slice_rows(fx_builder *b, fx_node *slice, fx_value *x, int time_axis) {
    fx_slice_plan plan = *fx_plan_of_slice(b, slice);
    const int rank = x->shape.rank;
    const int64_t whole = (INT64_C(2) << time_axis) - 1;
    for (int axis = 0; axis < rank; axis++) {
        plan.begin[axis] = axis > time_axis ? plan.begin[axis] : 0;
        plan.count[axis] = axis > time_axis ? plan.begin[axis] + plan.count[axis] * plan.step[axis] : 0;
    }
    x = op_strided_slice(b, x, fx_integers(b, rank, plan.begin), fx_integers(b, rank, plan.count),
                         fx_integers(b, rank, plan.step), (fx_slice_masks){whole, whole});
    return reshape_rows(b, x, &slice->outputs[0]->shape, time_axis);
}

static void drop_batch_label(fx_axis_labels *labels, int batch) {
    labels->at[0] = labels->at[0] == batch ? FX_FIXED(0) : labels->at[0];
}

static fx_value *attend_rows(packing *work, const fx_node *node, const fx_row_step *step, fx_value **inputs) {
    fx_attention_attributes how;
    memcpy(&how, node->attributes, sizeof how);
    fx_row_set *keys = step->inputs[fx_count_masks(&how.masking.steps) + 1].set;
    int count = node->input_count;
    how.masking.batch_axis = step->batch_label;
    how.masking.time_axis = step->time_label;
    how.masking.axis_count += 2;
    if ((how.packs_queries = step->own.set != NULL)) {
        inputs[count++] = flags_in_doubt(work, step->own.set);
        drop_batch_label(&how.query, step->batch_label);
        drop_batch_label(&how.result, step->batch_label);
    }
    if ((how.packs_keys = keys != NULL)) {
        inputs[count++] = flags_in_doubt(work, keys);
        drop_batch_label(how.keys, step->batch_label);
        drop_batch_label(how.values, step->batch_label);
    }
    return fx_emit(work->needs.b, &fx_op_attention, &how, FX_FLOAT32, count, inputs);
}

static void emit_packed(packing *work, fx_node *node, const fx_row_step *step) {
    fx_builder *b = work->needs.b;
    fx_value **inputs = FX_NEW(b->arena, fx_value *, node->input_count + 2), *result = NULL, **results = &result;
    for (int i = 0; i < node->input_count; i++) {
        const fx_rows rows = step->inputs[i];
        inputs[i] = rows.set ? pick(work, node->inputs[i], rows.axis, flags_in_doubt(work, rows.set))
                             : spread(work, node->inputs[i]);
        if (!rows.set && node->op == &fx_op_map)
            inputs[i] = pick_broadcast(work, inputs[i], node, step->own);
    }
    if (node->op == &fx_op_attention) {
        result = attend_rows(work, node, step, inputs);
    } else if (node->op == &fx_op_strided_slice || node->op == &fx_op_box) {
        result = slice_rows(b, node, inputs[0], step->own.axis);
    } else if (node->op->flags & FX_VIEW) {
        result = reshape_rows(b, inputs[0], &node->outputs[0]->shape, step->own.axis);
    } else {
        fx_dtype *dtypes = FX_NEW(b->arena, fx_dtype, node->output_count);
        for (int i = 0; i < node->output_count; i++)
            dtypes[i] = node->outputs[i]->dtype;
        results = fx_emit_many(b, node->op, node->attributes, node->output_count, dtypes, node->input_count, inputs);
    }
    for (int i = 0; i < node->output_count; i++)
        *(step->own.set ? &about(work, node->outputs[i])->packed : &node->outputs[i]->replacement) = results[i];
}

/* A slice of whole rows is those rows, so a large tensor such as all logits is never spread. */
static bool take_sliced_rows(packing *work, fx_node *node, fx_rows rows) {
    fx_builder *b = work->needs.b;
    fx_value *x = node->inputs[0], *output = node->outputs[0];
    if (!rows.set || rows.set->kind != FX_ROWS_SLICED || !packed_rows(work, x).set || node->checks ||
        (node->op != &fx_op_strided_slice && node->op != &fx_op_box))
        return false;
    const fx_slice_plan *plan = fx_plan_of_slice(b, node);
    fx_value *sizes[FX_MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (axis != 1 && (plan->step[axis] != 1 || plan->count[axis] != x->shape.dims[axis]))
            return false;
    for (int axis = 0; axis < output->shape.rank; axis++) {
        if (!fx_dim_is_number(output->shape.dims[axis]) && output->shape.dims[axis] != rows.set->batch)
            return false;
        sizes[axis] = emit_size(work, output->shape.dims[axis]);
    }
    output->replacement = op_reshape(b, pick(work, x, 1, flags_of(work, rows.set)), output->shape.rank, sizes);
    return true;
}

/* ---- Regions ---- */

static bool can_move(const fx_node *node) {
    return node->op->shape && !(node->op->flags & (FX_STATEFUL | FX_EFFECT)) && !fx_is_heavy(node);
}

/* Returns whether the region has a product at all. */
static bool find_early_values(packing *work) {
    const fx_row_needs *needs = &work->needs;
    bool is_late = false;
    for (int n = 0; n < needs->node_count; n++) {
        const fx_node *node = needs->nodes[n];
        is_late |= node->need == FX_NEEDED && fx_is_heavy(node) && !fx_is_known(node->outputs[0]);
        int moves = !is_late ? 0 : can_move(node) ? 1 : FX_CANNOT_MOVE;
        for (int i = 0; is_late && i < node->input_count; i++)
            if (node->inputs[i]->node->region == needs->region && !fx_is_known(node->inputs[i]))
                moves = (int)fx_max(moves, about(work, node->inputs[i])->moves + 1);
        for (int i = 0; i < node->output_count; i++)
            about(work, node->outputs[i])->moves = (int)fx_min(moves, FX_CANNOT_MOVE);
    }
    return is_late;
}

/* Keys that are there already, as in a cache, would only be copied. */
static void leave_whole_keys(const packing *work, const fx_node *attention, fx_row_step *step) {
    const int keys = fx_count_masks(&((const fx_attention_attributes *)attention->attributes)->masking.steps) + 1;
    if (!packed_rows(work, attention->inputs[keys]).set && !packed_rows(work, attention->inputs[keys + 1]).set)
        step->inputs[keys] = step->inputs[keys + 1] = (fx_rows){0};
}

/* Light ops before the first product stay as they are. Returns whether any node is to be packed. */
static bool choose_nodes(packing *work) {
    bool any = false;
    for (int n = 0; n < work->needs.node_count; n++) {
        const fx_node *node = work->needs.nodes[n];
        fx_row_step *step = &work->needs.steps[n];
        if (step->inputs && node->op == &fx_op_attention)
            leave_whole_keys(work, node, step);
        for (int i = 0; step->inputs && (step->own.set || node->op == &fx_op_attention) && i < node->input_count; i++)
            step->packs |= step->inputs[i].set && (fx_is_heavy(node) || packed_rows(work, node->inputs[i]).set);
        /* Rows that lie along the last axis would be spread an element at a time. */
        step->packs &= node->op != &fx_op_transpose || step->own.axis < node->outputs[0]->shape.rank - 1;
        for (int i = 0; step->packs && i < node->output_count; i++)
            about(work, node->outputs[i])->packed_rows = step->own;
        any |= step->packs;
    }
    return any;
}

static void use_replacements(fx_node *node, void *unused) {
    fx_substitute(node->input_count, node->inputs);
    for (int k = 0; k < 2 && node->inner[k]; k++)
        fx_substitute(node->inner[k]->results.count, node->inner[k]->results.items);
}

static void rebuild(packing *work) {
    fx_builder *b = work->needs.b;
    fx_region *region = b->region = work->needs.region;
    region->nodes = (__typeof__(region->nodes)){0};
    for (int n = 0; n < work->needs.node_count; n++) {
        fx_node *node = work->needs.nodes[n];
        const fx_row_step *step = &work->needs.steps[n];
        if (node->output_count && about(work, node->outputs[0])->is_placed)
            continue;
        b->origin = node->origin;
        if (step->packs && !work->has_flags)
            emit_all_flags(work);
        fx_substitute(node->input_count, node->inputs);
        if (step->packs) {
            emit_packed(work, node, step);
        } else if (!step->inputs || !node->input_count || !take_sliced_rows(work, node, step->inputs[0])) {
            for (int i = 0; node->need == FX_NEEDED && i < node->input_count; i++)
                node->inputs[i] = spread(work, node->inputs[i]);
            FX_PUSH(b->arena, region->nodes, node);
        }
        if (node->output_count)
            about(work, node->outputs[0])->is_placed = true;
    }
    fx_region_walk(region, use_replacements, NULL);
    fx_substitute(region->results.count, region->results.items);
}

static void pack_region(packing *work, fx_region *region) {
    fx_builder *b = work->needs.b;
    *work =
        (packing){{b, region, region->nodes.items, region->nodes.count, work->needs.values, work->needs.value_count},
                  .changed = work->changed};
    if (!find_early_values(work))
        return;
    work->needs.steps = FX_NEW(b->arena, fx_row_step, region->nodes.count);
    fx_find_needed_rows(&work->needs);
    if (!choose_nodes(work))
        return;
    region->open = true;
    rebuild(work);
    region->open = !region->parent;
    work->changed = true;
}

static void look_for_product(fx_node *node, void *found) {
    *(bool *)found |= node->need == FX_NEEDED && fx_is_heavy(node);
}

/* The walk meets a node after its regions, and changes none that it is in. */
static void pack_inner_regions(fx_node *node, void *work) {
    for (int k = 2; node->need == FX_NEEDED && k--;)
        if (node->inner[k] && (k || node->op == &fx_op_if))
            pack_region(work, node->inner[k]);
}

void fx_pack_rows(fx_graph *graph) {
    bool has_products = false;
    fx_region_walk(&graph->root, look_for_product, &has_products);
    if (!has_products)
        return;
    packing work = {{fx_builder_new(graph, &fx_cpu, FX_STRICT),
                     .values = FX_NEW(&graph->arena, fx_row_value, graph->values.count),
                     .value_count = graph->values.count}};
    fx_region_walk(&graph->root, pack_inner_regions, &work);
    pack_region(&work, &graph->root);
    if (work.changed)
        fx_mark_anew(graph);
}
