#include "ops/state.h"

#include <inttypes.h>

#include "graph/infer.h"
#include "kernel/map.h"

static fx_variable *variable_in(const fx_call *call) {
    return *(fx_variable *const *)call->attributes;
}

static fx_status handle_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){0});
}

static fx_status handle_run(fx_call *call) {
    return fx_fail(FX_UNSUPPORTED, "a variable's handle cannot be used as a value");
}

static const fx_op handle = {"variable", 0, sizeof(fx_variable *), 0, handle_shape, handle_run};

fx_value *op_variable(fx_builder *b, fx_variable *variable) {
    return fx_emit(b, &handle, &variable, FX_RESOURCE, 0, NULL);
}

bool fx_is_variable(const fx_value *value) {
    return value->node->op == &handle;
}

fx_variable *fx_variable_of(fx_builder *b, const fx_value *value) {
    if (value->node->op != &handle)
        fx_build_fail(b, FX_UNSUPPORTED, "'%s' is not a variable of the model", fx_value_label(b, value));
    return *(fx_variable *const *)value->node->attributes;
}

static fx_status read_shape(fx_call *call) {
    return fx_set_output(call, 0, &variable_in(call)->declared);
}

static fx_status read_run(fx_call *call) {
    /* Strings are copied, since the run may point at their bytes after the variable has changed. */
    fx_tensor *out = call->outputs[0];
    FX_TRY(fx_variable_read(variable_in(call), out));
    if (out->dtype != FX_STRING)
        return FX_OK;
    fx_tensor shared = *out;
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

static const fx_op read = {"read_variable", FX_STATEFUL | FX_DATA_SIZED, sizeof(fx_variable *), 0, read_shape,
                           read_run};

fx_value *op_read_variable(fx_builder *b, fx_variable *variable) {
    return fx_emit(b, &read, &variable, variable->dtype, 0, NULL);
}

static fx_status no_outputs(fx_call *call) {
    return FX_OK;
}

static fx_status write_run(fx_call *call) {
    fx_variable *variable = variable_in(call);
    pthread_mutex_lock(&variable->mutex);
    fx_status status = fx_variable_store(variable, call->inputs[0], &call->runtime->pool);
    pthread_mutex_unlock(&variable->mutex);
    return status;
}

static const fx_op write = {"write_variable", FX_EFFECT, sizeof(fx_variable *), 0, no_outputs, write_run};

void op_write_variable(fx_builder *b, fx_variable *variable, fx_value *value) {
    fx_expect_dtype(b, value, variable->dtype);
    fx_emit_many(b, &write, &variable, 0, NULL, FX_VALUES(value));
}

static fx_status assert_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 0, "the condition"));
    if (call->node && !fx_infer_require(call, fx_input_element(call, 0, 0)))
        fx_infer_refuse(call);
    return FX_OK;
}

static void print_elements(fx_text *text, const fx_tensor *tensor, int64_t shown) {
    for (int64_t i = 0; i < tensor->count && i < shown; i++) {
        const void *element = (const char *)tensor->data + (size_t)i * fx_element_size(tensor);
        double real = 0;
        fx_text_add(text, "%s", i ? " " : "");
        if (tensor->dtype == FX_STRING)
            fx_text_add(text, "%.*s", (int)fx_min((int64_t)((const fx_string *)element)->size, 1000),
                        ((const fx_string *)element)->data);
        else if (fx_is_integer(tensor->dtype))
            fx_text_add(text, "%" PRId64, fx_tensor_integer(tensor, i));
        else if (fx_is_numeric(tensor->dtype) && fx_convert(&real, FX_FLOAT64, element, tensor->dtype, 1))
            fx_text_add(text, "%g", real);
    }
    fx_text_add(text, "%s", tensor->count > shown ? "..." : "");
}

static fx_status assert_run(fx_call *call) {
    if (*(const uint8_t *)call->inputs[0]->data)
        return FX_OK;
    fx_text text = {0};
    for (int i = 1; i < call->input_count; i++) {
        fx_text_add(&text, " [");
        print_elements(&text, call->inputs[i], *(const int64_t *)call->attributes);
        fx_text_add(&text, "]");
    }
    fx_status failure = fx_reject("assertion failed:%s", fx_text_string(&text));
    fx_text_free(&text);
    return failure;
}

static const fx_op assertion = {"assert", FX_EFFECT, sizeof(int64_t), 0, assert_shape, assert_run};

void op_assert(fx_builder *b, fx_value *condition, int64_t shown, int count, fx_value *const *details) {
    fx_expect_dtype(b, condition, FX_BOOL);
    if (condition->constant && condition->shape.rank == 0 && fx_tensor_integer(condition->constant, 0))
        return;
    fx_value **inputs = FX_NEW(b->arena, fx_value *, count + 1);
    inputs[0] = condition;
    for (int i = 0; i < count; i++)
        inputs[i + 1] = details[i];
    shown = shown < 0 ? INT64_MAX : shown;
    fx_emit_many(b, &assertion, &shown, 0, NULL, count + 1, inputs);
}

static fx_status fault_run(fx_call *call) {
    const fx_fault *fault = call->attributes;
    return fx_fail(fault->code, "%s", fault->message ? fault->message : "one of its inputs cannot be computed");
}

const fx_op fx_op_fault = {"fault", FX_STATEFUL | FX_DATA_SIZED, sizeof(fx_fault), 0, no_outputs, fault_run};

fx_value *op_fault(fx_builder *b, const fx_fault *fault, fx_dtype dtype, const fx_shape *shape, int count,
                   fx_value *const *inputs) {
    fx_node *node = fx_add_node(b, &fx_op_fault, 1, count, inputs);
    fx_value *output = node->outputs[0];
    node->attributes = fx_arena_copy(b->arena, fault, sizeof *fault);
    node->checks = true;
    output->dtype = dtype;
    output->unreachable = fault->when_reached;
    fx_give_shape(b, output, shape);
    if (fault->when_reached && fault->message)
        fx_add_note(b, node, FX_PROBLEM, FX_DIM_NONE, fault->message);
    return output;
}
