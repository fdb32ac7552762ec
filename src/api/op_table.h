/* The table of public ops, which feeds eager calls, scopes, and Python's functions and their stub. After a change,
 * `make reference` refreshes include/flexor/ops.h and docs/reference.md. Each op is a composite. */
#pragma once

#include <flexor/eager.h>

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

enum { FX_MOST_PARAMETERS = 12 };

typedef struct fx_op_row fx_op_row;

typedef struct fx_arguments {
    const fx_op_row *row;
    fx_value *in[FX_MOST_PARAMETERS]; /* by parameter; NULL if left out */
    int count;                        /* of `operands`, where the first parameter takes several */
    fx_value *const *operands;
    fx_values *results; /* see fx_add_result */
} fx_arguments;

struct fx_op_row {
    fx_op_definition definition;
    fx_value *(*build)(fx_builder *b, const fx_arguments *a);
    int variant; /* for a function that serves several rows */
};

/* Each family ends with an empty row. */
extern const fx_op_row fx_maths_rows[];
extern const fx_op_row fx_reduction_rows[];
extern const fx_op_row fx_segment_rows[];
extern const fx_op_row fx_layout_rows[];
extern const fx_op_row fx_order_rows[];
extern const fx_op_row fx_index_rows[];
extern const fx_op_row fx_network_rows[];

#define FX_FORMALS(...) ((const fx_formal[]){__VA_ARGS__, {0}})

/* How many of `count` arguments a first parameter that takes several gets, or else 0. Fails if they do not suit. */
fx_status fx_count_operands(const fx_op_definition *op, size_t count, size_t *operands);

static inline const fx_formal *fx_formal_of(const fx_op_definition *op, size_t operands, size_t argument) {
    return &op->parameters[argument < operands ? 0 : argument - operands + (operands > 0)];
}

/* Returns the op's results, of which there is at least one. May raise. */
fx_values fx_build_op(fx_builder *b, const fx_op_definition *op, int count, fx_value *const *arguments);

/* The function of an op with several results adds each in turn, and returns NULL. */
void fx_add_result(fx_builder *b, const fx_arguments *a, fx_value *result);

/* A failure of building as the caller's: no file is involved, so none is at fault. Consumes the failure. */
fx_status fx_failure_of_op(fx_status failure, const char *op, const char *name);

/* ---- Settings, by their parameter's index. Each may raise. ---- */

int64_t fx_setting(fx_builder *b, const fx_arguments *a, int index, int64_t fallback);
const char *fx_text_setting(fx_builder *b, const fx_arguments *a, int index, const char *fallback);
fx_dtype fx_dtype_setting(fx_builder *b, const fx_arguments *a, int index, fx_dtype fallback);

/* Every axis if it is left out. */
fx_axes fx_axes_setting(fx_builder *b, const fx_arguments *a, int index);

/* An argument that must have rank 1. */
fx_value *fx_vector_argument(fx_builder *b, const fx_arguments *a, int index);

/* Integers as the floats in which TensorFlow divides them. */
fx_value *fx_as_real(fx_builder *b, fx_value *x);

/* x with one axis moved to another place. */
fx_value *fx_move_axis(fx_builder *b, fx_value *x, int64_t from, int64_t to);
