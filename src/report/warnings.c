/* What runs, but is nearly always a mistake. Each rule leaves out the idioms that look like its mistake. */
#include "ops/layout/primitives.h"
#include "ops/map/primitives.h"
#include "ops/reduce/primitives.h"
#include "ops/shape/primitives.h"
#include "report/report.h"

/* How many elementwise steps are looked back through. */
enum { MOST_STEPS = 8 };

typedef struct {
    fx_report *report;
    const fx_origin *warned; /* the last one, of which once is enough */
} survey;

static fx_dim size_at(const fx_value *value, int axis) {
    return fx_dim_resolve(value->shape.dims[axis]);
}

/* The axis of an input that a size is, or NULL. */
static const fx_leaf *input_axis(fx_dim size) {
    const fx_atom *atom = fx_dim_atom(size);
    return atom && atom->kind == FX_ATOM_AXIS ? atom->source : NULL;
}

/* A vector's length may be a number of features, so some input with more axes must begin with it too. */
static bool is_batch(const fx_graph *graph, fx_dim size) {
    const fx_leaf *axis = input_axis(size);
    for (int i = 0; axis && !axis->index && i < graph->root.parameters.count; i++) {
        const fx_value *input = graph->root.parameters.items[i];
        if (input->shape.rank > 1 && size_at(input, 0) == fx_dim_resolve(size))
            return true;
    }
    return false;
}

/* Back through the elementwise steps that keep its shape; with `views`, through those too. */
static const fx_value *maker_of(const fx_value *value, bool views) {
    for (int step = 0; step < MOST_STEPS; step++) {
        const fx_node *node = value->node;
        const fx_value *source = views && (node->op->flags & FX_VIEW) ? node->inputs[0] : NULL;
        for (int i = node->input_count; node->op == &fx_op_map && i--;)
            source = fx_shape_same(&node->inputs[i]->shape, &value->shape) ? node->inputs[i] : source;
        if (!source)
            break;
        value = source;
    }
    return value;
}

static bool is_of_op(const fx_node *node, const fx_value *operand) {
    while (fx_function_of(operand->node) == FX_CAST)
        operand = operand->node->inputs[0];
    return operand->node->origin == node->origin;
}

/* Whether the column's author asked for all pairs: x[:, None] - x, or the two norms in a table of distances. */
static bool wants_pairs(const fx_node *node, const fx_value *column, const fx_value *row, bool tied) {
    const fx_node *maker = maker_of(column, false)->node;
    if (maker->op == &fx_op_reshape)
        return !tied || fx_function_of(node) != FX_SUB || !fx_is_float(row->dtype) ||
               maker_of(column, true) == maker_of(row, true);
    if (maker->op == &fx_op_strided_slice)
        return ((const fx_slice_masks *)maker->attributes)->new_axis;
    return maker->op == &fx_op_expand_dims || (fx_function_of(node) == FX_ADD && (!tied || maker->op == &fx_op_reduce));
}

/* [b, 1] - [b] is [b, b]. */
static bool makes_square(const fx_node *node, const fx_value *column, const fx_value *row) {
    const fx_function function = fx_function_of(node);
    const int extra = column->shape.rank - row->shape.rank;
    if (extra < 1 || row->shape.rank < 1 || size_at(column, extra) != 1 || size_at(row, 0) == 1 ||
        fx_is_known(column) || fx_is_known(row) || is_of_op(node, column) || is_of_op(node, row) ||
        !(function == FX_SUB || function == FX_ADD || function == FX_MUL || function == FX_DIV || function == FX_EQUAL))
        return false;
    const fx_leaf *first = input_axis(size_at(column, 0)), *second = input_axis(size_at(row, 0));
    /* Two numbers may be equal by chance, unless they are all that there is. */
    const bool tied =
        size_at(column, 0) == size_at(row, 0) && (fx_dim_is_formula(size_at(row, 0)) || column->shape.rank == 2);
    const bool of_batches = first && second && !first->index && !second->index && column->shape.rank == 2;
    return (tied || of_batches) && !wants_pairs(node, column, row, tied);
}

static bool has_requirement(const fx_node *node) {
    const fx_note *note = node->notes;
    while (note && note->kind != FX_REQUIREMENT)
        note = note->next;
    return note;
}

/* The size that x's batch axis is broadcast against, if that is another axis of its own input or a fixed one further
 * in; else FX_DIM_NONE. */
static fx_dim met_by_batch(const fx_graph *graph, const fx_node *node, const fx_value *x, const fx_value *y) {
    const int shift = y->shape.rank - x->shape.rank;
    if (x->shape.rank < 1 || shift < 1 || !is_batch(graph, x->shape.dims[0]) || !has_requirement(node))
        return FX_DIM_NONE;
    const fx_dim batch = size_at(x, 0), other = y->shape.dims[shift];
    if (fx_dim_is_number(other))
        return other != 1 && !fx_dim_is_number(batch) ? other : FX_DIM_NONE;
    const fx_leaf *axis = input_axis(other);
    const bool is_square = axis && axis->value == input_axis(x->shape.dims[0])->value && fx_dim_resolve(other) == batch;
    return axis && axis->index && size_at(axis->value, 0) == batch && !is_square ? other : FX_DIM_NONE;
}

/* Among operands of one rank, only a fixed size gives it away: a mask whose batch has moved onto the heads. */
static fx_dim met_by_moved_batch(const fx_graph *graph, const fx_node *node, const fx_value *x, const fx_value *y) {
    for (int axis = 1; axis < x->shape.rank; axis++) {
        const int other = axis + y->shape.rank - x->shape.rank;
        if (other > 0 && fx_dim_is_number(y->shape.dims[other]) && y->shape.dims[other] != 1 &&
            is_batch(graph, x->shape.dims[axis]) && size_at(x, axis) == size_at(y, 0) &&
            !fx_dim_is_number(size_at(x, axis)) && has_requirement(node))
            return y->shape.dims[other];
    }
    return FX_DIM_NONE;
}

static const char *broadcast_warning(fx_graph *graph, const fx_node *node, const fx_value *x, const fx_value *y) {
    const fx_shape *result = &node->outputs[0]->shape;
    if (makes_square(node, x, y))
        return fx_arena_format(&graph->arena, "%s and %s broadcast to %s, which pairs each row with every other",
                               FX_SHAPE(&x->shape), FX_SHAPE(&y->shape), FX_SHAPE(result));
    fx_dim met = met_by_batch(graph, node, x, y);
    met = met == FX_DIM_NONE ? met_by_moved_batch(graph, node, x, y) : met;
    return met == FX_DIM_NONE ? NULL
                              : fx_arena_format(&graph->arena, "the batch axis of %s meets the size %s of %s",
                                                FX_SHAPE(&x->shape), FX_DIM(met), FX_SHAPE(&y->shape));
}

static void warn(fx_node *node, void *context) {
    survey *work = context;
    const char *text = NULL;
    if (node->need != FX_NEEDED || node->origin == work->warned)
        return;
    for (const fx_note *note = node->notes; note; note = note->next)
        text = note->kind == FX_WARNING ? note->text : text;
    const bool broadcasts =
        node->op == &fx_op_map && node->outputs[0]->shape.rank > 0 && !node->outputs[0]->unreachable;
    for (int i = 0; broadcasts && i < node->input_count; i++)
        for (int k = 0; !text && k < node->input_count; k++)
            text = i == k ? NULL : broadcast_warning(work->report->graph, node, node->inputs[i], node->inputs[k]);
    if (text)
        fx_add_finding(work->report, FX_WARNINGS, work->warned = node->origin, text);
}

void fx_find_warnings(fx_report *report) {
    fx_region_walk(&report->graph->root, warn, &(survey){report});
}
