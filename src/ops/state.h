/* Variables, and the ops that stop a run. */
#pragma once

#include "graph/builder.h"
#include "tensor/variable.h"

/* A resource is known while the graph is built, and has no value at run time. */
fx_value *op_variable(fx_builder *b, fx_variable *variable);
bool fx_is_variable(const fx_value *value);
fx_variable *fx_variable_of(fx_builder *b, const fx_value *handle);

fx_value *op_read_variable(fx_builder *b, fx_variable *variable);
void op_write_variable(fx_builder *b, fx_variable *variable, fx_value *value);

/* Fails unless a boolean is true, showing up to `shown` elements of each of the details. */
void op_assert(fx_builder *b, fx_value *condition, int64_t shown, int count, fx_value *const *details);

/* Why a node could not be built. */
typedef struct fx_fault {
    const char *message; /* NULL if the cause is in one of its inputs */
    fx_code code;
    bool unknown_op;
    bool when_reached; /* it fails the run that reaches it, and not the whole graph */
} fx_fault;

/* Stands for what could not be built, so that only a graph that needs it is refused. Its attributes are an fx_fault. */
extern const fx_op fx_op_fault;
fx_value *op_fault(fx_builder *b, const fx_fault *fault, fx_dtype dtype, const fx_shape *shape, int count,
                   fx_value *const *inputs);
