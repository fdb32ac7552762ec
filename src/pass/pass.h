/* Rewrites of a strict graph on which fx_graph_mark has run. Each keeps the marks true, and may raise. */
#pragma once

#include "graph/graph.h"

/* Joins neighbouring maps into one program, and makes that the epilogue of a product where it can. */
void fx_fuse_maps(fx_graph *graph);

/* Packs the constant weights of products. */
void fx_pack_constants(fx_graph *graph);
