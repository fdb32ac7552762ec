/* Turns the notes on a graph's nodes into findings, each said once. */
#include "base/attempt.h"
#include "report/report.h"

typedef struct {
    const fx_node *node;
    const fx_note *note;
    fx_finding_kind kind;
    bool implied;
} remark;

typedef struct {
    fx_report *report;
    fx_arena *arena;
    FX_VECTOR(remark) remarks;
    fx_table said;
} gathering;

/* The check of a node that no result needs never runs, so what was learnt from it is only assumed. */
static void collect(fx_node *node, void *context) {
    gathering *work = context;
    for (const fx_note *note = node->notes; note; note = note->next) {
        bool runs = node->need != FX_UNUSED;
        if (note->kind != FX_PROBLEM || runs)
            FX_PUSH(work->arena, work->remarks,
                    (remark){node, note,
                             note->kind == FX_PROBLEM               ? FX_PROBLEMS
                             : note->kind == FX_REQUIREMENT && runs ? FX_REQUIRES
                                                                    : FX_ASSUMES});
    }
}

/* A later condition may be stronger than an earlier one, as x.1 >= 3 is than x.1 >= 1. */
static void drop_implied(gathering *work, fx_finding_kind kind) {
    fx_algebra *algebra = &work->report->graph->algebra;
    fx_forget(algebra, 0);
    for (int inner = 0; inner < 2; inner++)
        for (int i = work->remarks.count; i--;) {
            remark *one = &work->remarks.items[i];
            if (one->kind != kind || (one->node->region->parent != NULL) != inner)
                continue;
            one->implied = fx_holds_in_every_case(one->note->condition);
            if (!inner)
                fx_learn(one->note->condition);
        }
    fx_forget(algebra, 0);
}

static void learn_all(const gathering *work) {
    for (int i = 0; i < work->remarks.count; i++) {
        const remark *one = &work->remarks.items[i];
        if (one->kind != FX_PROBLEMS && !one->node->region->parent)
            fx_learn(one->note->condition);
    }
}

static fx_dim guard_of(const fx_region *region) {
    fx_dim guard = 1;
    for (; region->parent; region = region->parent)
        guard = fx_dim_mul(guard, region->condition);
    return guard;
}

static const char *in_words(fx_arena *arena, fx_dim condition) {
    const fx_atom *truth = fx_dim_atom(condition), *falsehood = fx_dim_atom(fx_dim_sub(1, condition));
    if (truth && fx_atom_is_leaf(truth))
        return fx_arena_format(arena, "'%s' is true", truth->name);
    if (falsehood && fx_atom_is_leaf(falsehood))
        return fx_arena_format(arena, "'%s' is false", falsehood->name);
    return fx_make_formula(arena, condition).text;
}

static void say(gathering *work, const remark *one) {
    fx_arena *arena = work->arena;
    fx_finding finding = {one->node->origin->op, one->node->origin->name, one->note->text};
    if (one->kind != FX_PROBLEMS) {
        fx_dim condition = one->note->condition, guard = guard_of(one->node->region);
        fx_dim guarded = fx_dim_sub(1, fx_dim_mul(guard, fx_dim_sub(1, condition)));
        finding.text = finding.text ? finding.text : in_words(arena, condition);
        if (guard != 1)
            finding.text = fx_arena_format(arena, "%s, if %s", finding.text,
                                           guard == FX_DIM_NONE ? "it is reached" : in_words(arena, guard));
        fx_formula formula = fx_make_formula(arena, guarded == FX_DIM_NONE ? condition : guarded);
        finding.condition = condition == FX_DIM_NONE ? NULL : fx_arena_copy(arena, &formula, sizeof formula);
    }
    bool of_node = one->kind == FX_PROBLEMS && one->note->condition == FX_DIM_NONE;
    const char *key = fx_arena_format(arena, "%d %s %s", one->kind, of_node ? finding.node : "", finding.text);
    if (fx_table_named(&work->said, key))
        return;
    fx_table_name(arena, &work->said, key, work);
    FX_PUSH(arena, work->report->findings[one->kind], finding);
}

static void gather(fx_arena *arena, void *context) {
    fx_report *report = context;
    gathering work = {report, arena};
    fx_region_walk(&report->graph->root, collect, &work);
    drop_implied(&work, FX_REQUIRES);
    drop_implied(&work, FX_ASSUMES);
    for (int i = 0; i < work.remarks.count; i++)
        if (!work.remarks.items[i].implied)
            say(&work, &work.remarks.items[i]);
    learn_all(&work);
}

void fx_gather_findings(fx_report *report) {
    fx_status status = fx_attempt(&report->graph->arena, gather, report);
    if (status) { /* What was only being supposed must not stay behind as a fact. */
        fx_forget(&report->graph->algebra, 0);
        memset(report->findings, 0, sizeof report->findings);
    }
    fx_check(status);
}
