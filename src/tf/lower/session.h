/* The state that goes with a TensorFlow graph. Only one thread at a time may lower from a session. */
#pragma once

#include "tf/lower/graph.h"

typedef struct fx_tf_session {
    fx_arena *arena; /* which holds the graph too */
    fx_tf_graph *graph;
    const char *folder; /* that the model may read files from */
    fx_table variables, tables;
    FX_VECTOR(struct fx_variable *) all_variables; /* in the order in which they were met */
    FX_VECTOR(struct fx_lookup *) all_tables;
    fx_table streams;    /* of random ops, by their nodes */
    fx_table left_unset; /* why a variable or table, by its address, could not be set up */
    _Atomic int version; /* rises when a variable turns out to change, which outdates the programs that folded it */
} fx_tf_session;
