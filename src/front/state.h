/* What a model keeps between runs. A front end adds to it while it lowers, so it is guarded by the model's lock. */
#pragma once

#include "graph/weights.h"
#include "tensor/lookup.h"
#include "tensor/variable.h"

typedef struct fx_model_state {
    fx_table variables, tables;             /* by name */
    FX_VECTOR(fx_variable *) all_variables; /* in the order in which they were met */
    FX_VECTOR(fx_lookup *) all_tables;
    _Atomic int version; /* rises when a variable turns out to change, which outdates the programs that folded it */
    fx_weight_store weights;
} fx_model_state;

/* ---- Each may raise. ---- */

/* Whether a variable has a value, and no program that writes it has been built. Such a one needs no lock. */
static inline bool fx_is_fixed(const fx_variable *variable) {
    return !variable->changes && (variable->weight || variable->value.data);
}

/* The value of a fixed variable, as a constant or a weight. */
fx_value *fx_fixed_value(fx_builder *b, fx_model_state *state, fx_variable *variable);

/* Whether fx_fixed_value gave this value for the variable. */
bool fx_is_value_of(const fx_value *value, const fx_variable *variable);

/* Refuses a variable of which the store has only a rounded form, as the next does too. */
void fx_expect_unrounded(const fx_model_state *state, const fx_variable *variable);

void fx_allow_writes(fx_model_state *state, fx_variable *variable);
