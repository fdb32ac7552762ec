/* Reading and changing variables. */
#pragma once

#include "graph/builder.h"
#include "tensor/variable.h"

/* A resource is known while the graph is built, and has no value at run time. */
fx_value *op_variable(fx_builder *b, fx_variable *variable);
bool fx_is_variable(const fx_value *value);
fx_variable *fx_variable_of(fx_builder *b, const fx_value *value);

/* A variable that each run has to itself. It may not be written in a branch or loop that it was made outside of. */
fx_variable *fx_temporary_variable(fx_builder *b, fx_dtype dtype, const fx_shape *declared);

fx_value *op_variable_is_set(fx_builder *b, fx_variable *variable);
fx_value *op_read_variable(fx_builder *b, fx_variable *variable);

/* With `same_shape`, a variable that has a value keeps its shape. */
void op_write_variable(fx_builder *b, fx_variable *variable, fx_value *value, bool same_shape);

/* A variable that is locked until it is returned or the run fails. Nothing else may read or write a variable meanwhile.
 * If nothing else holds the value, ops may work on it in place. */
typedef struct fx_loan {
    fx_variable *variable;
    fx_value *value, *lock;
} fx_loan;

/* Fills in loans of which the variable is set. */
void op_borrow_variables(fx_builder *b, int count, fx_loan *loans);

/* Stores the loan's value, which keeps its shape. */
void op_return_variable(fx_builder *b, const fx_loan *loan);
