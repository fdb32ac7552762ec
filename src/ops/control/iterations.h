/* What a loop's sizes and counters are in each iteration, and how many iterations it takes. */
#pragma once

#include "graph/builder.h"

/* How one size or integer goes. It is first taken to stay the same, then to follow a guess, and last given up. */
typedef struct fx_recurrence {
    fx_dim start;
    fx_dim formula; /* of the iteration; FX_DIM_NONE once it is given up */
    fx_dim next;    /* what the body last made of it */
    bool guessed;
} fx_recurrence;

static inline fx_recurrence fx_steady_recurrence(fx_dim start) {
    return (fx_recurrence){start, start, start, false};
}

/* Holds a recurrence against what the body makes of it, under the body's facts. Returns whether it had to change.
 * `iteration` is NULL where nothing may be guessed. */
bool fx_revise_recurrence(fx_recurrence *recurrence, const fx_atom *iteration, fx_dim next);

/* Outside the loop: gives up a guess that does not begin at the start. */
void fx_confirm_start(fx_recurrence *recurrence, const fx_atom *iteration);

/* The number of iterations of a finished loop, from its condition, or else as a new measure. */
fx_dim fx_count_iterations(fx_builder *b, fx_node *loop, fx_dim condition);

/* Restates what the body requires of each iteration for the first and the last, which may show a problem. */
void fx_check_first_and_last(fx_builder *b, fx_node *loop, fx_dim iterations);
