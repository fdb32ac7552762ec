#include "cpu/ops/strings.h"
#include "ops/state/primitives.h"

static fx_status handle_run(fx_call *call) {
    return fx_fail(FX_UNSUPPORTED, "a variable's handle cannot be used as a value");
}

static fx_status is_set_run(fx_call *call) {
    fx_variable *variable = fx_variable_in(call);
    fx_lock(&variable->mutex);
    *(uint8_t *)call->outputs[0]->data = variable->value.data != NULL;
    fx_unlock(&variable->mutex);
    return FX_OK;
}

/* Strings are copied, since the run may point at their bytes after the variable has changed. */
static fx_status detach_strings(fx_call *call) {
    fx_tensor *out = call->outputs[0], shared = *out;
    if (out->dtype != FX_STRING)
        return FX_OK;
    out->buffer = NULL;
    fx_status status = fx_allocate_output(call, 0);
    if (!status)
        status = fx_keep_strings(call, memcpy(out->data, shared.data, fx_tensor_bytes(out)), out->count);
    fx_tensor_release(&shared, NULL);
    return status;
}

static fx_status read_run(fx_call *call) {
    FX_TRY(fx_variable_read(fx_variable_in(call), call->outputs[0]));
    return detach_strings(call);
}

static fx_status store(fx_call *call, bool same_shape) {
    fx_variable *variable = fx_variable_in(call);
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
    fx_variable *variable = fx_variable_in(call);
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

static fx_status return_run(fx_call *call) {
    return store(call, true);
}

const fx_kernel fx_cpu_variable_kernels[] = {
    {&fx_op_variable, handle_run},
    {&fx_op_variable_is_set, is_set_run},
    {&fx_op_read_variable, read_run},
    {&fx_op_write_variable, write_run},
    {&fx_op_borrow_variable, borrow_run},
    {&fx_op_return_variable, return_run},
    {0},
};
