#include "graph/infer.h"
#include "ops/escape.h"
#include "ops/shape.h"
#include "ops/state/primitives.h"

/* It is followed while the graph is built. */
typedef struct {
    fx_variable variable;
    fx_value *value;
    int depth;
} temporary;

const fx_op fx_op_variable = {.name = "variable", .attribute_size = sizeof(fx_variable *), .shape = fx_scalar_shape};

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

const fx_op fx_op_variable_is_set = {
    .name = "variable_is_set", .flags = FX_STATEFUL, .attribute_size = sizeof(fx_variable *), .shape = fx_scalar_shape};

fx_value *op_variable_is_set(fx_builder *b, fx_variable *variable) {
    return variable->temporary ? fx_scalar(b, FX_BOOL, 1)
                               : fx_emit(b, &fx_op_variable_is_set, &variable, FX_BOOL, 0, NULL);
}

static fx_status read_shape(fx_call *call) {
    if (call->output_count > 1)
        FX_TRY(fx_set_output(call, 1, &(fx_shape){0}));
    return call->node ? fx_set_output(call, 0, &fx_variable_in(call)->declared) : FX_OK;
}

const fx_op fx_op_read_variable = {.name = "read_variable",
                                   .flags = FX_STATEFUL | FX_DATA_SIZED,
                                   .attribute_size = sizeof(fx_variable *),
                                   .shape = read_shape};

fx_value *op_read_variable(fx_builder *b, fx_variable *variable) {
    if (!variable->temporary)
        return fx_emit(b, &fx_op_read_variable, &variable, variable->dtype, 0, NULL);
    fx_value *value = ((temporary *)variable)->value;
    if (!value || !(value = op_escape(b, value)))
        fx_build_fail(b, FX_UNSUPPORTED, "the temporary variable '%s' is read before it is written", variable->name);
    return value;
}

const fx_op fx_op_write_variable = {.name = "write_variable",
                                    .flags = FX_EFFECT,
                                    .attribute_size = sizeof(fx_write_attributes),
                                    .shape = fx_no_outputs};

void op_write_variable(fx_builder *b, fx_variable *variable, fx_value *value, bool same_shape) {
    fx_expect_dtype(b, value, variable->dtype);
    if (!variable->temporary)
        fx_emit_many(b, &fx_op_write_variable, &(fx_write_attributes){variable, same_shape}, 0, NULL, FX_VALUES(value));
    else if (b->region->depth == ((temporary *)variable)->depth)
        ((temporary *)variable)->value = same_shape ? op_ensure_shape(b, value, &variable->declared) : value;
    else
        fx_build_fail(b, FX_UNSUPPORTED, "the temporary variable '%s' is written in a branch or loop", variable->name);
}

const fx_op fx_op_borrow_variable = {.name = "borrow_variable",
                                     .flags = FX_STATEFUL | FX_DATA_SIZED,
                                     .attribute_size = sizeof(fx_variable *),
                                     .shape = read_shape};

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

const fx_op fx_op_return_variable = {
    .name = "return_variable", .flags = FX_EFFECT, .attribute_size = sizeof(fx_variable *), .shape = fx_no_outputs};

void op_return_variable(fx_builder *b, const fx_loan *loan) {
    fx_expect_dtype(b, loan->value, loan->variable->dtype);
    if (loan->lock)
        fx_emit_many(b, &fx_op_return_variable, &loan->variable, 0, NULL, FX_VALUES(loan->value, loan->lock));
    else
        op_write_variable(b, loan->variable, loan->value, true);
}
