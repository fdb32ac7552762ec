/* Passes over a strict graph on which fx_graph_mark has run. Each keeps the marks true, and may raise. */
#pragma once

#include "graph/backend.h"
#include "pass/rewrite.h"

/* It has a rule or a run. A run changes the graph through pass/edit.h. */
typedef struct fx_pass {
    const char *name;
    fx_rule rule;
    void (*run)(fx_graph *graph);
} fx_pass;

/* Runs a list that ends with {0} in order, and neighbouring rules together. FLEXOR_SKIP_PASSES names those to leave
 * out, or is "all". */
void fx_run_passes(fx_graph *graph, const fx_backend *host, const fx_pass *passes);

/* Whether a graph has attention, or if it is for people products and a mask, which passes can follow in a guarded
 * graph. */
bool fx_gains_from_guards(const fx_graph *graph);

/* Runs those that serve every back end, and this one's `before_fusion` among them. */
void fx_optimise(fx_graph *graph, const fx_backend *backend);

/* Joins neighbouring maps into fused maps. Those that cannot fail then have no input twice. */
void fx_fuse_maps(fx_graph *graph);

/* What a fused map computes from its inputs, or a map that cannot fail. NULL for any other node, or a known output. */
const fx_expression *fx_expression_of(fx_arena *arena, const fx_node *node);

/* A concatenation that only feeds a wider one is left out. A back end runs it once its own ops have taken parts. */
void fx_fuse_joins(fx_graph *graph);

/* Replaces each part that is a concatenation along the axis by its own parts, while the array has room; with `sole`,
 * only those that have no other use. Returns their new count. */
enum { FX_MOST_PARTS = 64 };
int fx_open_joins(fx_value **parts, int count, const fx_region *region, int64_t axis, bool sole);

/* Joins gathers, the map that follows them and the segment reductions of that, which then needs no tensor. */
void fx_fuse_streams(fx_graph *graph);

/* Gives a segment reduction its narrow data as it is. */
void fx_fuse_widening(fx_graph *graph);
