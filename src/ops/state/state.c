#include "ops/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "cpu/kernel/map.h"
#include "graph/infer.h"

static fx_status no_outputs(fx_call *call) {
    return FX_OK;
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

static fx_text print_details(const fx_call *call, const char *separator, int64_t shown) {
    fx_text text = {0};
    for (int i = 1; i < call->input_count; i++) {
        fx_text_add(&text, "%s[", separator);
        print_elements(&text, call->inputs[i], shown < 0 ? INT64_MAX : shown);
        fx_text_add(&text, "]");
    }
    return text;
}

static fx_status assert_run(fx_call *call) {
    if (*(const uint8_t *)call->inputs[0]->data)
        return FX_OK;
    fx_text text = print_details(call, " ", *(const int64_t *)call->attributes);
    fx_status failure = fx_reject("assertion failed:%s", fx_text_string(&text));
    fx_text_free(&text);
    return failure;
}

const fx_op fx_op_assert = {"assert", FX_EFFECT, sizeof(int64_t), 0, assert_shape, assert_run};

static void emit_with_details(fx_builder *b, const fx_op *op, const void *attributes, fx_value *first, int count,
                              fx_value *const *details) {
    fx_value **inputs = FX_NEW(b->arena, fx_value *, count + 1);
    inputs[0] = first;
    for (int i = 0; i < count; i++)
        inputs[i + 1] = details[i];
    fx_emit_many(b, op, attributes, 0, NULL, count + 1, inputs);
}

void op_assert(fx_builder *b, fx_value *condition, int64_t shown, int count, fx_value *const *details) {
    fx_expect_dtype(b, condition, FX_BOOL);
    if (condition->constant && condition->shape.rank == 0 && fx_tensor_integer(condition->constant, 0))
        return;
    emit_with_details(b, &fx_op_assert, &shown, condition, count, details);
}

static fx_status print_shape(fx_call *call) {
    return fx_require_rank(call, 0, 0, "the message");
}

static fx_status print_run(fx_call *call) {
    const fx_print_attributes *print = call->attributes;
    if (print->how.times >= 0 && (*print->calls)++ >= print->how.times)
        return FX_OK;
    const fx_string *message = call->inputs[0]->data;
    fx_text details = print_details(call, "", print->how.shown);
    FILE *stream = print->how.to_output ? stdout : stderr;
    flockfile(stream);
    /* A stream that takes no more is no reason to fail the run. */
    if (message->size)
        (void)fwrite(message->data, 1, message->size, stream);
    (void)fprintf(stream, "%s%s", fx_text_string(&details), print->how.end);
    (void)fflush(stream);
    funlockfile(stream);
    fx_status status = details.failed ? fx_out_of_memory() : FX_OK;
    fx_text_free(&details);
    return status;
}

const fx_op fx_op_print = {"print", FX_EFFECT, sizeof(fx_print_attributes), 0, print_shape, print_run};

void op_print(fx_builder *b, const fx_printing *how, fx_value *message, int count, fx_value *const *details) {
    fx_expect_dtype(b, message, FX_STRING);
    fx_print_attributes attributes = {*how, FX_NEW(b->arena, _Atomic int64_t, 1)};
    emit_with_details(b, &fx_op_print, &attributes, message, count, details);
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
