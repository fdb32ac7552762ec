/* A loaded model's variables, for those who train it further or copy it. */
#include <flexor/scope.h>

#include "api/model.h"
#include "tensor/lookup.h"
#include "tensor/variable.h"

typedef struct {
    fx_model *model;
    size_t index;
    const char *name;
    fx_variable *found;
} search;

/* Counts only variables that have a value. */
static fx_variable *variable_at(const fx_tf_session *session, size_t index, bool only_changed) {
    for (int i = 0; i < session->all_variables.count; i++) {
        fx_variable *variable = session->all_variables.items[i];
        if (only_changed && !variable->changes)
            continue;
        fx_lock(&variable->mutex);
        bool has_value = variable->value.data;
        fx_unlock(&variable->mutex);
        if (has_value && !index--)
            return variable;
    }
    return NULL;
}

/* Outdates the programs that have taken the variable for a constant. */
static fx_variable *allow_writes(fx_tf_session *session, fx_variable *variable) {
    if (variable && !variable->changes) {
        variable->changes = true;
        session->version++;
    }
    return variable;
}

static void find_by_index(void *context) {
    search *work = context;
    fx_tf_session *session = &work->model->tf->session;
    work->found = allow_writes(session, variable_at(session, work->index, false));
}

static void find_by_name(void *context) {
    search *work = context;
    fx_tf_session *session = &work->model->tf->session;
    if (!(work->found = allow_writes(session, fx_table_named(&session->variables, work->name))))
        fx_raise(fx_reject("the model has no variable '%s'", work->name));
}

static void find_changed(void *context) {
    search *work = context;
    const fx_tf_session *session = &work->model->tf->session;
    for (int i = 0; i < session->all_tables.count; i++)
        if (atomic_load(&session->all_tables.items[i]->changed))
            fx_raise(fx_fail(FX_UNSUPPORTED, "a run has changed the table '%s', so the model cannot be copied",
                             session->all_tables.items[i]->name));
    work->found = variable_at(session, work->index, true);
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
