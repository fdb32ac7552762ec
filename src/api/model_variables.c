/* A loaded model's variables, for those who train it further or copy it. */
#include <flexor/scope.h>

#include "api/model.h"

typedef struct {
    fx_model *model;
    size_t index;
    const char *name;
    fx_variable *found;
} search;

/* Counts only variables that have a value. */
static fx_variable *variable_at(const fx_model_state *state, size_t index, bool only_changed) {
    for (int i = 0; i < state->all_variables.count; i++) {
        fx_variable *variable = state->all_variables.items[i];
        if (only_changed && !variable->changes)
            continue;
        fx_lock(&variable->mutex);
        bool has_value = variable->weight || variable->value.data;
        fx_unlock(&variable->mutex);
        if (has_value && !index--)
            return variable;
    }
    return NULL;
}

static void allow_writes(const search *work) {
    fx_allow_writes(work->model->source.state, work->found);
    fx_forget_given_back(&work->model->source.state->weights);
}

static void find_by_index(void *context) {
    search *work = context;
    const fx_model_state *state = work->model->source.state;
    /* A listing that is bound to fail must not first make some variables writable, which slows the model. */
    for (int i = 0; !work->index && i < state->all_variables.count; i++)
        fx_expect_unrounded(state, state->all_variables.items[i]);
    if ((work->found = variable_at(state, work->index, false)))
        allow_writes(work);
}

static void find_by_name(void *context) {
    search *work = context;
    if (!(work->found = fx_table_named(&work->model->source.state->variables, work->name)))
        fx_raise(fx_reject("the model has no variable '%s'", work->name));
    allow_writes(work);
}

static void find_changed(void *context) {
    search *work = context;
    const fx_model_state *state = work->model->source.state;
    for (int i = 0; i < state->all_tables.count; i++)
        if (atomic_load(&state->all_tables.items[i]->changed))
            fx_raise(fx_fail(FX_UNSUPPORTED, "a run has changed the table '%s', so the model cannot be copied",
                             state->all_tables.items[i]->name));
    work->found = variable_at(state, work->index, true);
}

static fx_status find(void (*how)(void *), search work, fx_variable **variable) {
    FX_TRY(fx_model_locked(work.model, how, &work));
    *variable = work.found;
    return FX_OK;
}

fx_status fx_model_variable(fx_model *model, size_t index, fx_variable **variable) {
    return find(find_by_index, (search){model, index}, variable);
}

fx_status fx_model_find_variable(fx_model *model, const char *name, fx_variable **variable) {
    return find(find_by_name, (search){model, .name = name ? name : ""}, variable);
}

fx_status fx_model_changed_variable(fx_model *model, size_t index, fx_variable **variable) {
    return find(find_changed, (search){model, index}, variable);
}

const char *fx_variable_name(const fx_variable *variable) {
    return variable->name;
}
