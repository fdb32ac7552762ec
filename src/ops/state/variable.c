#include "ops/variable.h"

#include "graph/infer.h"
#include "ops/escape.h"
#include "ops/shape.h"

/* It is followed while the graph is built. */
typedef struct {
    fx_variable variable;
    fx_value *value;
    int depth;
} temporary;

static fx_variable *variable_in(const fx_call *call) {
    return *(fx_variable *const *)call->attributes;
}

static fx_status scalar_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_status handle_run(fx_call *call) {
    return fx_fail(FX_UNSUPPORTED, "a variable's handle cannot be used as a value");
}

const fx_op fx_op_variable = {"variable", 0, sizeof(fx_variable *), 0, scalar_shape, handle_run};

fx_value *op_variable(fx_builder *b, fx_variable *variable) {
    return fx_emit(b, &fx_op_variable, &variable, FX_RESOURCE, 0, NULL);
}

bool fx_is_variable(const fx_value *value) {
    return value->node->op == &fx_op_variable;
}

fx_variable *fx_variable_of(fx_builder *b, const fx_value *value) {
    if (!fx_is_variable(value))
        fx_build_fail(b, FX_UNSUPPORTED, "'%s' is not a variable of the model", fx_value_label(b, value));
    return *(fx_variable *const *)value->node->attributes;
}

fx_variable *fx_temporary_variable(fx_builder *b, fx_dtype dtype, const fx_shape *declared) {
    temporary fresh = {{b->origin->name, dtype, *declared, .changes = true, .temporary = true}, NULL, b->region->depth};
    return fx_arena_copy(b->arena, &fresh, sizeof fresh);
}

static fx_status is_set_run(fx_call *call) {
    fx_variable *variable = variable_in(call);
    fx_lock(&variable->mutex);
    *(uint8_t *)call->outputs[0]->data = variable->value.data != NULL;
    fx_unlock(&variable->mutex);
    return FX_OK;
}

const fx_op fx_op_variable_is_set = {"variable_is_set", FX_STATEFUL, sizeof(fx_variable *), 0,
                                     scalar_shape,      is_set_run};

fx_value *op_variable_is_set(fx_builder *b, fx_variable *variable) {
    return variable->temporary ? fx_scalar(b, FX_BOOL, 1)
                               : fx_emit(b, &fx_op_variable_is_set, &variable, FX_BOOL, 0, NULL);
}

static fx_status read_shape(fx_call *call) {
    if (call->output_count > 1)
        FX_TRY(fx_set_output(call, 1, &(fx_shape){0}));
    return call->node ? fx_set_output(call, 0, &variable_in(call)->declared) : FX_OK;
}

/* Strings are copied, since the run may point at their bytes after the variable has changed. */
static fx_status detach_strings(fx_call *call) {
    fx_tensor *out = call->outputs[0], shared = *out;
    if (out->dtype != FX_STRING)
        return FX_OK;
    out->buffer = NULL;
    fx_status status = fx_allocate_output(call, 0);
    for (int64_t i = 0; !status && i < out->count; i++) {
        fx_string string = ((const fx_string *)shared.data)[i];
        char *bytes = fx_arena_try(&call->runtime->strings, string.size);
        if (bytes)
            ((fx_string *)out->data)[i] = (fx_string){memcpy(bytes, string.data, string.size), string.size};
        else
            status = fx_out_of_memory();
    }
    fx_tensor_release(&shared, NULL);
    return status;
}

static fx_status read_run(fx_call *call) {
    FX_TRY(fx_variable_read(variable_in(call), call->outputs[0]));
    return detach_strings(call);
}

const fx_op fx_op_read_variable = {"read_variable", FX_STATEFUL | FX_DATA_SIZED, sizeof(fx_variable *), 0, read_shape,
                                   read_run};

fx_value *op_read_variable(fx_builder *b, fx_variable *variable) {
    if (!variable->temporary)
        return fx_emit(b, &fx_op_read_variable, &variable, variable->dtype, 0, NULL);
    fx_value *value = ((temporary *)variable)->value;
    if (!value || !(value = op_escape(b, value)))
        fx_build_fail(b, FX_UNSUPPORTED, "the temporary variable '%s' is read before it is written", variable->name);
    return value;
}

static fx_status no_outputs(fx_call *call) {
    return FX_OK;
}

static fx_status store(fx_call *call, bool same_shape) {
    fx_variable *variable = variable_in(call);
    const fx_tensor *old = &variable->value, *value = call->inputs[0];
    bool fits = old->data && fx_shape_same(&old->shape, &value->shape);
    if (same_shape && old->data && !fits)
        return fx_reject("the variable '%s' is %s, and cannot become %s", variable->name, FX_SHAPE(&old->shape),
                         FX_SHAPE(&value->shape));
    return fits && value->data == old->data ? FX_OK : fx_variable_store(variable, value, &call->runtime->pool);
}

static fx_status write_run(fx_call *call) {
    const fx_write_attributes *attributes = call->attributes;
    fx_lock(&attributes->variable->mutex);
    fx_status status = store(call, attributes->same_shape);
    fx_unlock(&attributes->variable->mutex);
    return status;
}

const fx_op fx_op_write_variable = {"write_variable", FX_EFFECT, sizeof(fx_write_attributes), 0, no_outputs, write_run};

void op_write_variable(fx_builder *b, fx_variable *variable, fx_value *value, bool same_shape) {
    fx_expect_dtype(b, value, variable->dtype);
    if (!variable->temporary)
        fx_emit_many(b, &fx_op_write_variable, &(fx_write_attributes){variable, same_shape}, 0, NULL, FX_VALUES(value));
    else if (b->region->depth == ((temporary *)variable)->depth)
        ((temporary *)variable)->value = same_shape ? op_ensure_shape(b, value, &variable->declared) : value;
    else
        fx_build_fail(b, FX_UNSUPPORTED, "the temporary variable '%s' is written in a branch or loop", variable->name);
}

/* A buffer that holds one pointer, and does something with it when its last reference goes. */
static fx_buffer *new_holder(fx_call *call, void *held, void (*finalize)(fx_buffer *, fx_pool *)) {
    fx_buffer *holder = fx_buffer_new(&call->runtime->pool, sizeof held);
    if (holder) {
        *(void **)holder->data = held;
        holder->finalize = finalize;
    }
    return holder;
}

static void unlock(fx_buffer *holder, fx_pool *pool) {
    fx_unlock(*(void **)holder->data);
}

static void release_held(fx_buffer *holder, fx_pool *pool) {
    fx_buffer_release(*(void **)holder->data, pool);
}

/* The lock is a tensor, so that a run that fails releases it with the others. */
static fx_status borrow_run(fx_call *call) {
    fx_variable *variable = variable_in(call);
    fx_tensor *value = call->outputs[0], *lock = call->outputs[1];
    if (!(lock->buffer = new_holder(call, &variable->mutex, unlock)))
        return fx_out_of_memory();
    lock->data = lock->buffer->data;
    fx_lock(&variable->mutex);
    FX_TRY(fx_variable_expect_value(variable));
    bool alone = fx_buffer_is_unique(variable->value.buffer);
    fx_tensor_share(value, &variable->value);
    if (!alone || value->dtype == FX_STRING)
        return detach_strings(call);
    /* Behind a buffer of its own, the value has one reference, although the variable keeps it too. */
    fx_buffer *holder = new_holder(call, value->buffer, release_held);
    if (!holder)
        return fx_out_of_memory();
    value->buffer = holder;
    return FX_OK;
}

const fx_op fx_op_borrow_variable = {
    "borrow_variable", FX_STATEFUL | FX_DATA_SIZED, sizeof(fx_variable *), 0, read_shape, borrow_run};

/* In the order of their addresses, so that no two runs wait for each other. */
void op_borrow_variables(fx_builder *b, int count, fx_loan *loans) {
    for (int done = 0; done < count; done++) {
        fx_loan *next = NULL;
        for (fx_loan *loan = loans; loan < loans + count; loan++) {
            if (!loan->value && next && loan->variable == next->variable)
                fx_build_fail(b, FX_UNSUPPORTED, "it changes the variable '%s' twice", loan->variable->name);
            if (!loan->value && (!next || (uintptr_t)loan->variable < (uintptr_t)next->variable))
                next = loan;
        }
        if (next && next->variable->temporary) {
            next->value = op_read_variable(b, next->variable);
        } else if (next) {
            fx_value **outputs = fx_emit_many(b, &fx_op_borrow_variable, &next->variable, 2,
                                              (fx_dtype[]){next->variable->dtype, FX_INT64}, 0, NULL);
            *next = (fx_loan){next->variable, outputs[0], outputs[1]};
        }
    }
}

static fx_status return_run(fx_call *call) {
    return store(call, true);
}

const fx_op fx_op_return_variable = {"return_variable", FX_EFFECT, sizeof(fx_variable *), 0, no_outputs, return_run};

void op_return_variable(fx_builder *b, const fx_loan *loan) {
    fx_expect_dtype(b, loan->value, loan->variable->dtype);
    if (loan->lock)
        fx_emit_many(b, &fx_op_return_variable, &loan->variable, 0, NULL, FX_VALUES(loan->value, loan->lock));
    else
        op_write_variable(b, loan->variable, loan->value, true);
}
