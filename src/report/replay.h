/* Runs a marked graph, or a slice of it, node by node on real inputs with no passes.
 *
 * A replay changes nothing: it leaves out side effects, weights, and what depends on either. It only reads the graph,
 * so any number of threads may replay one at once. */
#pragma once

#include "report/slice.h"

/* What a leaf stands for, given its value's tensor. */
fx_dim fx_read_leaf(const fx_leaf *leaf, const fx_tensor *tensor);

/* Fails if a formula differs from a real size or element, or a requirement from what ran. It stops at the first
 * assumption that does not hold, and takes random values and lookups as zeros. It keeps every tensor until it ends. */
fx_status fx_check_formulas(const fx_graph *graph, fx_tensor *const *inputs, int threads);

/* Computes only what the readings need, and keeps them up to date as it goes. Random values and lookups are unknown.
 * It asks `stops_at` before each node that has notes. */
fx_status fx_replay_readings(const fx_graph *graph, fx_tensor *const *inputs, int threads, const fx_readings *readings,
                             bool (*stops_at)(const fx_node *node, void *context), void *context);
