/* Axes that must be equal are solved for as one. A size works if it meets the assumptions too, since past those the
 * requirements say nothing. */
#include "report/sizes.h"

#include <inttypes.h>

enum { MOST_HINTS = 4 };

typedef struct axis {
    const fx_atom *atom;
    struct axis *tied; /* leads to the one that stands for all that are equal; NULL for that one */
    fx_dim size;       /* in the case at hand, or FX_DIM_NONE */
    bool is_torn;      /* the case at hand breaks one of its ties */
} axis;

typedef struct {
    fx_clause clause;
    const fx_node *required_by; /* NULL for an assumption */
} limit;

typedef struct {
    fx_arena *arena;
    FX_VECTOR(axis *) axes;
    fx_table by_atom;
    FX_VECTOR(limit) limits;
    const axis *sought;
    bool alone; /* the other axes are unknown */
    int own_leaves, unknown_leaves;
} system_of_axes;

static axis *axis_of(const system_of_axes *work, const fx_atom *atom) {
    return fx_table_get(&work->by_atom, &atom->dim, sizeof atom->dim);
}

static axis *leader_of(axis *one) {
    while (one && one->tied)
        one = one->tied;
    return one;
}

/* FX_DIM_NONE if that would take a product, which would add to the algebra. */
static fx_dim only_guard(const fx_region *region) {
    fx_dim guard = 1;
    for (; region->parent; region = region->parent)
        guard = region->condition == 1 ? guard : guard == 1 ? region->condition : FX_DIM_NONE;
    return guard;
}

static void tie(axis *first, axis *second) {
    if (!first || !second || first == second)
        return;
    if (first->atom->gives_way != second->atom->gives_way ? first->atom->gives_way : first->atom->id > second->atom->id)
        first->tied = second;
    else
        second->tied = first;
}

static void add_limits(fx_node *node, void *context) {
    system_of_axes *work = context;
    for (const fx_note *note = node->notes; note; note = note->next) {
        const bool avoided = node->region->parent && note->fatal && fx_note_is_checked(node, note);
        const fx_clause clause = {avoided ? 0 : note->condition, only_guard(node->region)};
        const fx_atom *pair[2];
        if ((note->kind != FX_REQUIREMENT && note->kind != FX_ASSUMPTION && !avoided) ||
            fx_dim_kind(clause.condition) != FX_ATOM_AXIS || fx_dim_kind(clause.guard) != FX_ATOM_AXIS)
            continue;
        const bool required = note->kind != FX_ASSUMPTION && fx_note_is_checked(node, note);
        if (clause.guard == 1 && fx_is_tie(clause.condition, pair))
            tie(leader_of(axis_of(work, pair[0])), leader_of(axis_of(work, pair[1])));
        else
            FX_PUSH(work->arena, work->limits, (limit){clause, required ? node : NULL});
    }
}

/* `shapes` has one for each input, or NULL where the case at hand has none. */
static system_of_axes read_system(fx_arena *arena, const fx_graph *graph, const fx_shape *const *shapes) {
    system_of_axes work = {arena};
    for (int i = 0; i < graph->root.parameters.count; i++) {
        const fx_shape *declared = &graph->root.parameters.items[i]->shape, *given = shapes ? shapes[i] : NULL;
        for (int k = 0; k < declared->rank; k++) {
            const fx_atom *atom = fx_dim_atom(declared->dims[k]);
            if (!atom || axis_of(&work, atom))
                continue;
            const bool known = given && given->rank == declared->rank && fx_dim_is_number(given->dims[k]);
            axis *one = fx_arena_copy(arena, &(axis){atom, NULL, known ? given->dims[k] : FX_DIM_NONE}, sizeof *one);
            FX_PUSH(arena, work.axes, one);
            fx_table_put(arena, &work.by_atom, &atom->dim, sizeof atom->dim, one);
        }
    }
    fx_region_walk(&graph->root, add_limits, &work);
    for (int i = 0; i < work.axes.count; i++) {
        axis *one = work.axes.items[i], *leader = leader_of(one);
        leader->size = leader->size == FX_DIM_NONE ? one->size : leader->size;
        leader->is_torn |= one->size != FX_DIM_NONE && one->size != leader->size;
    }
    return work;
}

static fx_dim read_leaf(const fx_atom *leaf, void *context) {
    const system_of_axes *work = context;
    const axis *leader = leader_of(axis_of(work, leaf));
    return leader && leader == work->sought             ? FX_SOUGHT
           : leader && !work->alone && !leader->is_torn ? leader->size
                                                        : FX_DIM_NONE;
}

static void count_leaf(const fx_atom *leaf, void *context) {
    system_of_axes *work = context;
    const fx_dim value = read_leaf(leaf, work);
    work->own_leaves += value == FX_SOUGHT;
    work->unknown_leaves += value == FX_DIM_NONE;
}

/* Of the limits on an axis in which all else is known. Stores the last node that requires one of them, or NULL. */
static fx_solutions solve_axis(system_of_axes *work, const axis *one, bool assuming, const fx_node **last) {
    fx_clauses clauses = {0};
    work->sought = one;
    *last = NULL;
    for (int i = 0; i < work->limits.count; i++) {
        const limit *own = &work->limits.items[i];
        work->own_leaves = work->unknown_leaves = 0;
        fx_dim_each_leaf(own->clause.condition, count_leaf, work);
        fx_dim_each_leaf(own->clause.guard, count_leaf, work);
        if (!work->own_leaves || work->unknown_leaves || !(assuming || own->required_by))
            continue;
        FX_PUSH(work->arena, clauses, own->clause);
        *last = own->required_by ? own->required_by : *last;
    }
    return fx_solve(work->arena, &clauses, assuming, read_leaf, work);
}

static bool is_solution(const fx_solutions *solutions, int64_t size) {
    return fx_nearest_solutions(solutions, size).low == size;
}

/* NULL unless the axis breaks a requirement in the case at hand, and another size would do. */
static const char *hint_for(system_of_axes *work, const axis *one, const char *subject) {
    const fx_node *unused;
    work->alone = false;
    if (one->tied || one->is_torn || one->size == FX_DIM_NONE)
        return NULL;
    const fx_solutions required = solve_axis(work, one, false, &unused);
    if (!required.period || is_solution(&required, one->size))
        return NULL;
    const fx_solutions working = solve_axis(work, one, true, &unused);
    const fx_range nearest = fx_nearest_solutions(&working, one->size);
    if (nearest.low >= 0 && nearest.high >= 0)
        return fx_arena_format(work->arena, "the nearest sizes that work%s are %" PRId64 " and %" PRId64, subject,
                               nearest.low, nearest.high);
    return working.runs.count ? fx_arena_format(work->arena, "the nearest size that works%s is %" PRId64, subject,
                                                fx_max(nearest.low, nearest.high))
                              : NULL;
}

fx_hints fx_nearest_sizes(fx_arena *arena, const fx_graph *graph, fx_tensor *const *inputs) {
    const fx_shape **shapes = FX_NEW(arena, const fx_shape *, graph->root.parameters.count);
    for (int i = 0; i < graph->root.parameters.count; i++)
        shapes[i] = inputs[i] ? &inputs[i]->shape : NULL;
    system_of_axes work = read_system(arena, graph, shapes);
    fx_hints hints = {0};
    for (int i = 0; i < work.axes.count && hints.count < MOST_HINTS; i++) {
        const axis *one = work.axes.items[i];
        const char *hint = hint_for(&work, one, fx_arena_format(arena, " for %s", one->atom->name));
        if (hint)
            FX_PUSH(arena, hints, hint);
    }
    return hints;
}

/* In words, or NULL if nothing is to be said. */
static const char *sizes_of(fx_report *report, system_of_axes *work, axis *one) {
    if (one->tied)
        return fx_arena_format(work->arena, "the same as %s", leader_of(one)->atom->name);
    const fx_node *last;
    work->alone = true;
    fx_solutions working = solve_axis(work, one, true, &last);
    if (working.period && !working.runs.count)
        working = solve_axis(work, one, false, &last);
    if (last && working.period && fx_nearest_solutions(&working, 1).high < 0) {
        fx_add_finding(report, FX_PROBLEMS, last->origin,
                       fx_arena_format(&report->graph->arena, "no size of %s above 0 meets all that is required of it",
                                       one->atom->name));
        return "no size above 0";
    }
    return working.period ? fx_solutions_in_words(work->arena, &working) : NULL;
}

static void say_sizes(fx_report *report, const axis *one, const char *text) {
    fx_add_finding(report, FX_SIZES, &(fx_origin){"input", one->atom->name},
                   fx_arena_format(&report->graph->arena, "%s", text));
}

/* What-ifs put numbers in place of axes, so only the graph without them can say which others would have worked. */
static void say_nearest(fx_report *report, fx_arena *scratch) {
    const fx_values *inputs = &report->graph->root.parameters;
    const fx_shape **shapes = FX_NEW(scratch, const fx_shape *, inputs->count);
    for (int i = 0; i < inputs->count; i++)
        shapes[i] = &inputs->items[i]->shape;
    system_of_axes work = read_system(scratch, report->unsupposed, shapes);
    for (int i = 0; i < work.axes.count; i++) {
        axis *one = work.axes.items[i];
        const char *hint = hint_for(&work, one, ""), *all = hint ? sizes_of(report, &work, one) : NULL;
        if (hint)
            say_sizes(report, one,
                      fx_arena_format(scratch, "%s%snot %" PRId64 ": %s", all ? all : "", all ? ", and so " : "",
                                      one->size, hint));
    }
}

void fx_find_sizes(fx_report *report, fx_arena *scratch) {
    if (report->unsupposed)
        say_nearest(report, scratch);
    system_of_axes work = read_system(scratch, report->graph, NULL);
    for (int i = 0; i < work.axes.count; i++) {
        const char *text = sizes_of(report, &work, work.axes.items[i]);
        if (text)
            say_sizes(report, work.axes.items[i], text);
    }
}
