/* What a model keeps between runs. A front end adds to it while it lowers, so it is guarded by the model's lock. */
#pragma once

#include "base/table.h"
#include "tensor/lookup.h"
#include "tensor/variable.h"

typedef struct fx_model_state {
    fx_table variables, tables;             /* by name */
    FX_VECTOR(fx_variable *) all_variables; /* in the order in which they were met */
    FX_VECTOR(fx_lookup *) all_tables;
    _Atomic int version; /* rises when a variable turns out to change, which outdates the programs that folded it */
} fx_model_state;

static inline void fx_allow_writes(fx_model_state *state, fx_variable *variable) {
    if (!variable->changes) {
        variable->changes = true;
        state->version++;
    }
}
