/* What a scope shares with the world outside it: variables, the standard output and loaded models. */
#include "api/model.h"
#include "api/scope.h"
#include "api/tensor.h"
#include "ops/shape.h"
#include "ops/state.h"
#include "ops/strings.h"
#include "ops/variable.h"

typedef struct {
    fx_variable variable;
    char name[];
} own_variable;

fx_status fx_variable_create(const char *name, const fx_tensor *initial, fx_variable **variable) {
    name = name ? name : "variable";
    size_t size = strlen(name) + 1;
    own_variable *own = fx_allocate(sizeof *own + size);
    if (!own)
        return fx_out_of_memory();
    own->variable = (fx_variable){.name = memcpy(own->name, name, size),
                                  .dtype = initial->dtype,
                                  .declared = initial->shape,
                                  .changes = true,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    fx_status status = fx_variable_set(&own->variable, initial);
    if (status)
        fx_free(own);
    else
        *variable = &own->variable;
    return status;
}

fx_status fx_variable_get(fx_variable *variable, fx_tensor **value) {
    fx_tensor shared = {0};
    FX_TRY(fx_variable_read(variable, &shared));
    fx_status status = fx_tensor_hand_out_copy(&shared, value);
    fx_tensor_release(&shared, NULL);
    return status;
}

fx_status fx_variable_set(fx_variable *variable, const fx_tensor *value) {
    /* Without its buffer it is copied, as it must be, since the caller may write to it. */
    fx_tensor borrowed = *value;
    borrowed.buffer = NULL;
    fx_lock(&variable->mutex);
    fx_status status = fx_variable_store(variable, &borrowed, NULL);
    fx_unlock(&variable->mutex);
    return status;
}

void fx_variable_free(fx_variable *variable) {
    if (variable) {
        fx_tensor_release(&variable->value, NULL);
        fx_variable_drop_mirror(variable);
    }
    fx_free(variable);
}

/* With an input it writes, and without one it reads. */
static fx_values use_variable(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    fx_variable *variable = (fx_variable *)attributes;
    if (!variable)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "its variable is missing");
    if (!count)
        return fx_only(b, op_read_variable(b, variable));
    fx_value *value = op_ensure_shape(b, inputs[0], &variable->declared);
    op_write_variable(b, variable, value, true);
    return fx_only(b, value);
}

fx_output *fx_read(fx_scope *scope, fx_variable *variable) {
    return fx_operation_output(fx_record(scope, "read", use_variable, variable, 0, 0, 0, NULL), 0);
}

fx_output *fx_assign(fx_scope *scope, fx_variable *variable, fx_output *value) {
    return fx_operation_output(fx_record(scope, "assign", use_variable, variable, 0, 1, 1, &value), 0);
}

static fx_values print(fx_builder *b, const void *attributes, int count, fx_value *const *inputs) {
    enum { SHOWN = 3 }; /* entries from each end of an axis */
    fx_value **texts = FX_NEW(b->arena, fx_value *, count);
    if (!count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "it needs a value");
    for (int i = 0; i < count; i++)
        texts[i] =
            inputs[i]->dtype == FX_STRING && !inputs[i]->shape.rank ? inputs[i] : op_summary(b, inputs[i], SHOWN);
    op_print(b, &(fx_printing){"\n", .times = -1, .to_output = true},
             op_join(b, op_string(b, (fx_string){" ", 1}), count, texts), 0, NULL);
    return fx_only(b, inputs[0]);
}

fx_output *fx_print(fx_scope *scope, size_t count, fx_output *const *values) {
    return fx_operation_output(fx_record(scope, "print", print, NULL, 0, count, count, values), 0);
}

typedef struct {
    fx_builder *builder;
    const fx_signature *signature;
    fx_value *const *inputs;
    fx_values outputs;
} inlining;

static fx_value *give_input(fx_builder *b, int index, void *context) {
    const inlining *work = context;
    const fx_port *port = &work->signature->ports.inputs.items[index];
    fx_value *input = work->inputs[index] || !port->fallback ? work->inputs[index] : fx_constant(b, port->fallback);
    if (input && input->dtype != port->dtype)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "the input '%s' must be %s, not %s", port->name,
                      fx_dtype_name(port->dtype), fx_dtype_name(input->dtype));
    return input ? op_ensure_shape(b, input, &port->shape) : NULL;
}

static void take_output(fx_builder *b, int index, fx_value *output, void *context) {
    FX_PUSH(b->arena, ((inlining *)context)->outputs, output);
}

static void lower_call(void *context) {
    inlining *work = context;
    const fx_source *source = &work->signature->model->source;
    source->front_end->lower(source, work->builder, &work->signature->ports,
                             &(fx_observer){.input = give_input, .output = take_output, .context = work});
}

static fx_values call_model(fx_builder *b, const void *signature, int count, fx_value *const *inputs) {
    inlining work = {b, signature, inputs};
    const fx_dtype narrow = work.signature->model->source.state->weights.rounds_to;
    if (narrow != FX_FLOAT32)
        fx_build_fail(b, FX_UNSUPPORTED,
                      "a model whose weights are narrowed to %s cannot be traced, differentiated or saved. Load it "
                      "without the option 'weights' for that",
                      fx_dtype_name(narrow));
    fx_check(fx_model_locked(work.signature->model, lower_call, &work));
    return work.outputs;
}

fx_operation *fx_call_model(fx_scope *scope, fx_signature *signature, fx_output *const *inputs) {
    return fx_record(scope, "model", call_model, signature, 0, 0, (size_t)signature->ports.inputs.count, inputs);
}
