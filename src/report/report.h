/* What people read of a graph: its tensors by name, its findings, and the causes of its sizes. A report belongs to an
 * FX_ASSUMING graph, and all that makes one may raise. */
#pragma once

#include "graph/builder.h"
#include "report/spec.h"

typedef struct fx_report_entry {
    const fx_origin *origin;
    const fx_origin *input; /* of the input that stands in for its node, or NULL */
    int output;             /* among those of its node */
    const void *definition; /* of its node, for its maker's use */
    bool outermost;         /* it is in no function, so its name is its own */
    bool takes_rank;        /* lowering can use a rank that later nodes decide for it */
    fx_value *value;
    const fx_region *region;      /* that it was made in */
    fx_shape shape;               /* as the facts then in force give it */
    struct fx_operands *operands; /* which the outputs of a node may share */
    /* Once the report is finished: */
    size_t index;
    fx_spec spec;
    struct fx_explanation *explanations; /* by axis */
} fx_report_entry;

typedef struct fx_operands {
    FX_VECTOR(fx_report_entry *) list;
    bool settled;
} fx_operands;

enum { FX_FINDING_KINDS = FX_SIZES + 1 };

struct fx_report {
    fx_graph *graph;
    void *owner;
    const fx_graph *unsupposed; /* the same graph before any what-if, or NULL */
    FX_VECTOR(fx_report_entry *) entries;
    fx_table aliases; /* entries by the names of inputs and outputs */
    /* Once it is finished: */
    fx_table names;   /* entries by "node:0" */
    fx_table origins; /* the entry of each origin's first output */
    FX_VECTOR(fx_finding) findings[FX_FINDING_KINDS];
    bool settled, finished;
    struct fx_links *links; /* once one is asked for */
};

/* Once the graph is marked: names the entries that are in it, and gathers the findings. */
void fx_report_finish(fx_report *report);
void fx_gather_findings(fx_report *report);

/* Parts of that. The first finds unsupported ops and variables with no value. The others need all facts in force. */
void fx_find_obstacles(fx_report *report);
void fx_find_warnings(fx_report *report);
void fx_find_sizes(fx_report *report, fx_arena *scratch);

/* Adds a finding that has no formula. */
void fx_add_finding(fx_report *report, fx_finding_kind kind, const fx_origin *origin, const char *text);

/* Whether a run makes the check that a note stands for. */
static inline bool fx_note_is_checked(const fx_node *node, const fx_note *note) {
    return node->need >= (note->of_kernel ? FX_NEEDED : FX_FOLDED);
}

/* As fx_report_find_link and fx_report_link describe. */
size_t fx_find_link(fx_report *report, const fx_report_entry *entry, int axis);
const fx_link *fx_link_at(const fx_report *report, size_t index);

typedef struct fx_explanation {
    bool done;
    FX_VECTOR(fx_cause) causes;
} fx_explanation;

const fx_explanation *fx_explain(fx_report *report, fx_report_entry *entry, int axis);
