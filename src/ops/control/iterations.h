/* What a loop's sizes and counters are in each turn, and how many turns it takes. */
#pragma once

#include "graph/builder.h"

/* How one size or integer goes. It is first taken to stay the same, then to follow a guess, and last given up. */
typedef struct fx_course {
    fx_dim start;
    fx_dim formula; /* of the turn; FX_DIM_NONE once it is given up */
    fx_dim next;    /* what the body last made of it */
    bool guessed;
} fx_course;

static inline fx_course fx_steady_course(fx_dim start) {
    return (fx_course){start, start, start, false};
}

/* Holds a course against what the body makes of it, under the body's facts. Returns whether it had to change. `turn`
 * is NULL where nothing may be guessed. */
bool fx_revise_course(fx_course *course, const fx_atom *turn, fx_dim next);

/* Outside the loop: gives up a guess that does not begin at the start. */
void fx_confirm_start(fx_course *course, const fx_atom *turn);

/* The number of turns of a finished loop, from its condition, or else as a new measure. */
fx_dim fx_count_turns(fx_builder *b, fx_node *loop, fx_dim condition);

/* Restates what the body requires of each turn as what it requires of the first and last, which may be a problem. */
void fx_check_first_and_last(fx_builder *b, fx_node *loop, fx_dim turns);
