/* What one step of a partial run computes.
 *
 * A step is an ordinary run of all that the feeds so far allow. It also fetches the tensors that waiting operations
 * take, which later steps feed. A tensor that cannot be fed, such as a handle or one inside a branch, is computed again
 * from those before it. That is refused where it would run a stateful operation twice. */
#pragma once

#include "run.h"

typedef struct fx_partial_tensor {
    TF_Output output;
    TF_Tensor *value; /* once it is fed or computed */
    bool is_feed, is_fetch, was_fetched;
    int fed_at, computed_at, used_at; /* numbers of steps */
} fx_partial_tensor;

typedef struct fx_partial_operation {
    int depth;                     /* of the branches and loops that its outputs are in */
    const fx_partial_tensor *feed; /* one of its outputs, which its control edges then wait for instead */
    bool waits;                    /* for a feed */
    int ran_at, followed_at, target_at, finished_at;
} fx_partial_operation;

/* Start from the first two fields. All that follows may raise, and needs the graph's lock. */
typedef struct fx_partial_plan {
    fx_arena *arena;
    TF_Graph *graph;
    int step; /* counts from 1, with those that were refused */
    int operation_count;
    TF_Operation **order;
    fx_partial_operation *operations; /* by index */
    fx_table by_output;
    FX_VECTOR(fx_partial_tensor *) tensors;
    FX_VECTOR(TF_Operation *) targets;
} fx_partial_plan;

/* Takes the feeds, fetches and targets of all steps. */
void fx_partial_declare(fx_partial_plan *plan, const fx_run_request *declared);

/* NULL if the plan has no such tensor. Does not raise. */
fx_partial_tensor *fx_partial_find(const fx_partial_plan *plan, TF_Output output);

/* Starts a step, or raises if it may not have these feeds and fetches. The plan can go on after that. */
void fx_partial_admit(fx_partial_plan *plan, const fx_run_request *asked);

/* The run for a step that was admitted, once its feeds have their values. It is in the arena, and may be empty. */
fx_run_request fx_partial_next_run(fx_partial_plan *plan, fx_arena *arena, const fx_run_request *asked);
