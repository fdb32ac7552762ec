#include "graph/infer.h"
#include "ops/state/primitives.h"

fx_status fx_no_outputs(fx_call *call) {
    return FX_OK;
}

static fx_status assert_shape(fx_call *call) {
    FX_TRY(fx_require_rank(call, 0, 0, "the condition"));
    if (call->node && !fx_infer_require(call, fx_input_element(call, 0, 0)))
        fx_infer_refuse(call);
    return FX_OK;
}

const fx_op fx_op_assert = {
    .name = "assert", .flags = FX_EFFECT, .attribute_size = sizeof(int64_t), .shape = assert_shape};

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

const fx_op fx_op_print = {
    .name = "print", .flags = FX_EFFECT, .attribute_size = sizeof(fx_print_attributes), .shape = print_shape};

void op_print(fx_builder *b, const fx_printing *how, fx_value *message, int count, fx_value *const *details) {
    fx_expect_dtype(b, message, FX_STRING);
    fx_print_attributes attributes = {*how, FX_NEW(b->arena, _Atomic int64_t, 1)};
    emit_with_details(b, &fx_op_print, &attributes, message, count, details);
}

const fx_op fx_op_fault = {
    .name = "fault", .flags = FX_STATEFUL | FX_DATA_SIZED, .attribute_size = sizeof(fx_fault), .shape = fx_no_outputs};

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
