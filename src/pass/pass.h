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

/* Runs those that serve every back end. */
void fx_optimise(fx_graph *graph, const fx_backend *host);

/* Joins neighbouring maps into fused maps. Those that cannot fail then have no input twice. */
void fx_fuse_maps(fx_graph *graph);

/* What a fused map computes from its inputs, or a map that cannot fail. NULL for any other node, or a known output. */
const fx_expression *fx_expression_of(fx_arena *arena, const fx_node *node);

/* For convolutions with constant weights: take in the maps that make a pointwise one's input; prepare Winograd's
 * method where it pays; pack the weights for the direct one. */
void fx_fuse_prologues(fx_graph *graph);
void fx_choose_winograd(fx_graph *graph);
void fx_pack_filters(fx_graph *graph);

/* Gives such a convolution a layer that the caller may change. */
struct fx_layer *fx_own_layer(fx_arena *arena, fx_node *convolution);

/* A concatenation that only feeds a wider one, or a convolution's prologue, is left out: they read its parts. */
void fx_fuse_joins(fx_graph *graph);

/* Joins gathers, the map that follows them and the segment reductions of that, which then needs no tensor. */
void fx_fuse_streams(fx_graph *graph);

/* Gives a segment reduction its narrow data as it is. */
void fx_fuse_widening(fx_graph *graph);

/* Packs the constant weights of products. */
void fx_pack_constants(fx_graph *graph);
