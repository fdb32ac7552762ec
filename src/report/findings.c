/* Turns the notes on a graph's nodes into findings, each said once. */
#include "base/attempt.h"
#include "dim/print.h"
#include "report/sizes.h"

typedef struct {
    const fx_node *node;
    const fx_note *note;
    fx_finding_kind kind;
    fx_dim condition; /* the note's, or a plainer one */
    fx_dim guard;     /* under which its node runs at all, or FX_DIM_NONE */
    bool implied;
} remark;

typedef struct {
    fx_report *report;
    fx_arena *arena;
    FX_VECTOR(remark) remarks;
    fx_table said;
    fx_arena scratch;
} gathering;

static fx_dim guard_of(const fx_region *region) {
    fx_dim guard = 1;
    for (; region->parent; region = region->parent)
        guard = fx_dim_mul(guard, region->condition);
    return guard;
}

/* The check of a node that no result needs never runs, so what was learnt from it is only assumed. */
static void collect(fx_node *node, void *context) {
    gathering *work = context;
    for (const fx_note *note = node->notes; note; note = note->next) {
        const bool runs = fx_note_is_checked(node, note);
        const fx_finding_kind kind = note->kind == FX_PROBLEM               ? FX_PROBLEMS
                                     : note->kind == FX_REQUIREMENT && runs ? FX_REQUIRES
                                                                            : FX_ASSUMES;
        if (note->kind == FX_WARNING || (note->kind == FX_PROBLEM && !runs))
            continue;
        const fx_dim guard = guard_of(node->region);
        FX_PUSH(work->arena, work->remarks, (remark){node, note, kind, note->condition, guard});
        if (fx_dim_is_formula(guard) && note->fatal) {
            static const fx_note avoidance = {.kind = FX_REQUIREMENT, .condition = FX_DIM_NONE};
            FX_PUSH(work->arena, work->remarks, (remark){node, &avoidance, FX_REQUIRES, fx_dim_not(guard), 1});
        }
    }
}

/* A condition may follow from its guard, or hold wherever that does not. */
static void drop_idle_guards(const gathering *work) {
    fx_forget(&work->report->graph->algebra, 0);
    for (int i = 0; i < work->remarks.count; i++) {
        remark *one = &work->remarks.items[i];
        if (one->kind == FX_PROBLEMS || !fx_dim_is_formula(one->guard))
            continue;
        if (fx_implies(one->guard, one->condition))
            one->condition = 1;
        else if (!fx_dim_scope(one->condition) && fx_implies(fx_dim_not(one->guard), one->condition))
            one->guard = 1;
    }
}

/* A later condition may be stronger than an earlier one, as x.1 >= 3 is than x.1 >= 1. One with a guard follows from
 * those with none, or from those beside it. */
static void drop_implied(gathering *work, fx_finding_kind kind) {
    fx_algebra *algebra = &work->report->graph->algebra;
    for (int guarded = 0; guarded < 2; guarded++) {
        const int mark = algebra->facts.count;
        const fx_region *region = NULL;
        for (int i = work->remarks.count; i--;) {
            remark *one = &work->remarks.items[i];
            if (one->kind != kind || (one->guard != 1) != guarded)
                continue;
            if (guarded && one->node->region != region)
                fx_forget(algebra, mark);
            region = one->node->region;
            one->implied = fx_holds_in_every_case(one->condition);
            fx_learn(one->condition);
        }
    }
    fx_forget(algebra, 0);
}

typedef struct {
    const fx_atom *axis;
    bool alone;
} survey;

static void note_leaf(const fx_atom *leaf, void *context) {
    survey *found = context;
    found->alone &= leaf->kind == FX_ATOM_AXIS && (!found->axis || found->axis == leaf);
    found->axis = leaf;
}

/* The one axis of an input that a remark is about, or NULL. */
static const fx_atom *only_axis(const remark *one) {
    survey found = {NULL, !one->implied && one->kind != FX_PROBLEMS && one->guard == 1};
    if (found.alone)
        fx_dim_each_leaf(one->condition, note_leaf, &found);
    return found.alone ? found.axis : NULL;
}

static fx_dim is_sought(const fx_atom *leaf, void *unused) {
    return FX_SOUGHT;
}

/* On one axis, what is implied can be decided exactly, and the rest be solved. */
static void solve_remark(gathering *work, remark *one) {
    enum { MOST_CLAUSES = 32 };
    const fx_atom *axis = only_axis(one);
    if (!axis)
        return;
    fx_arena *scratch = &work->scratch;
    fx_clauses clauses = {0};
    FX_PUSH(scratch, clauses, (fx_clause){one->condition, 1});
    const fx_solutions own = fx_solve(scratch, &clauses, 0, is_sought, NULL);
    clauses.items[0] = (fx_clause){0, one->condition};
    for (int i = work->remarks.count; i--;) {
        const remark *other = &work->remarks.items[i];
        if (other != one && other->kind == one->kind && clauses.count < MOST_CLAUSES && only_axis(other) == axis)
            FX_PUSH(scratch, clauses, (fx_clause){other->condition, 1});
    }
    const fx_solutions exceptions = fx_solve(scratch, &clauses, 0, is_sought, NULL);
    one->implied = exceptions.period && !exceptions.runs.count;
    const fx_dim solved = one->implied ? FX_DIM_NONE : fx_solutions_as_condition(scratch, &own, axis->dim);
    if (fx_dim_is_formula(solved) && strlen(FX_DIM(solved)) < strlen(FX_DIM(one->condition)))
        one->condition = solved;
    fx_arena_clear(scratch);
}

static void learn_all(const gathering *work) {
    for (int i = 0; i < work->remarks.count; i++) {
        const remark *one = &work->remarks.items[i];
        if (one->kind != FX_PROBLEMS && !one->node->region->parent && !one->note->text)
            fx_learn(one->note->condition);
    }
}

static const char *in_words(fx_arena *arena, fx_dim condition, bool exclusive) {
    const fx_atom *truth = fx_dim_atom(condition), *falsehood = fx_dim_atom(fx_dim_sub(1, condition));
    if (truth && fx_atom_is_leaf(truth))
        return fx_arena_format(arena, "'%s' is true", truth->name);
    if (falsehood && fx_atom_is_leaf(falsehood))
        return fx_arena_format(arena, "'%s' is false", falsehood->name);
    fx_text text = {0};
    fx_print_condition(&text, condition, exclusive);
    return fx_arena_text(arena, &text);
}

static const char *guard_in_words(fx_arena *arena, const fx_region *region) {
    const char *words = NULL;
    for (; region->parent; region = region->parent) {
        if (region->condition == FX_DIM_NONE)
            return "it is reached";
        if (region->condition == 1)
            continue;
        const char *own = in_words(arena, region->condition, false);
        own = strstr(own, " or ") ? fx_arena_format(arena, "(%s)", own) : own;
        words = words ? fx_arena_format(arena, "%s and %s", own, words) : own;
    }
    return words;
}

static void say(gathering *work, const remark *one) {
    fx_arena *arena = work->arena;
    const fx_origin *origin = one->node->origin;
    fx_finding finding = {origin->op, origin->name, one->note->text, .source = origin->source};
    if (one->kind != FX_PROBLEMS) {
        const fx_dim condition = one->condition, guarded = fx_dim_either(condition, fx_dim_not(one->guard));
        if (condition != FX_DIM_NONE)
            finding.text = fx_arena_format(arena, "%s%s%s", in_words(arena, condition, one->note->exclusive),
                                           finding.text ? ", or else " : "", finding.text ? finding.text : "");
        if (one->guard != 1)
            finding.text = fx_arena_format(arena, "%s, if %s", finding.text, guard_in_words(arena, one->node->region));
        fx_formula formula = fx_make_formula(arena, guarded == FX_DIM_NONE ? condition : guarded);
        finding.condition = condition == FX_DIM_NONE ? NULL : fx_arena_copy(arena, &formula, sizeof formula);
    }
    if (one->kind == FX_PROBLEMS && fx_dim_is_formula(one->guard) && !fx_needs_empty_input(fx_dim_not(one->guard)))
        finding.text = fx_arena_format(arena, "%s, if %s", finding.text, guard_in_words(arena, one->node->region));
    bool of_node = one->kind == FX_PROBLEMS && one->note->condition == FX_DIM_NONE;
    const char *key = fx_arena_format(arena, "%d %s %s", one->kind, of_node ? finding.node : "", finding.text);
    if (fx_table_named(&work->said, key))
        return;
    fx_table_name(arena, &work->said, key, work);
    FX_PUSH(arena, work->report->findings[one->kind], finding);
}

void fx_add_finding(fx_report *report, fx_finding_kind kind, const fx_origin *origin, const char *text) {
    FX_PUSH(&report->graph->arena, report->findings[kind],
            (fx_finding){origin->op, origin->name, text, .source = origin->source});
}

static void gather(fx_arena *arena, void *context) {
    gathering *work = context;
    fx_report *report = work->report;
    fx_region_walk(&report->graph->root, collect, work);
    drop_idle_guards(work);
    drop_implied(work, FX_REQUIRES);
    drop_implied(work, FX_ASSUMES);
    for (int i = 0; i < work->remarks.count; i++)
        solve_remark(work, &work->remarks.items[i]);
    fx_find_obstacles(report);
    for (int i = 0; i < work->remarks.count; i++)
        if (!work->remarks.items[i].implied)
            say(work, &work->remarks.items[i]);
    learn_all(work);
    fx_find_warnings(report);
    fx_find_sizes(report, &work->scratch);
}

void fx_gather_findings(fx_report *report) {
    gathering work = {report, &report->graph->arena};
    fx_status status = fx_attempt(work.arena, gather, &work);
    fx_arena_clear(&work.scratch);
    if (status) { /* What was only being supposed must not stay behind as a fact. */
        fx_forget(&report->graph->algebra, 0);
        memset(report->findings, 0, sizeof report->findings);
    }
    fx_check(status);
}
