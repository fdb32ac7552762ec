/* A loaded model's variables, for those who train it further. */
#include <flexor/scope.h>

#include "api/model.h"
#include "tensor/variable.h"

typedef struct {
    fx_tf_session *session;
    size_t index;
    fx_variable *found;
} search;

static void find_variable(void *context) {
    search *work = context;
    for (int i = 0; !work->found && i < work->session->all_variables.count; i++) {
        fx_variable *variable = work->session->all_variables.items[i];
        fx_lock(&variable->mutex);
        work->found = variable->value.data && !work->index-- ? variable : NULL;
        fx_unlock(&variable->mutex);
    }
    if (work->found && !work->found->changes) {
        work->found->changes = true;
        work->session->version++;
    }
}

fx_status fx_model_variable(fx_model *model, size_t index, fx_variable **variable) {
    search work = {&model->tf->session, index};
    FX_TRY(fx_model_locked(model, find_variable, &work));
    *variable = work.found;
    return FX_OK;
}

const char *fx_variable_name(const fx_variable *variable) {
    return variable->name;
}
