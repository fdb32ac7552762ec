#include "graph/infer.h"
#include "ops/index/primitives.h"
#include "ops/map.h"

static fx_status unique_shape(fx_call *call) {
    FX_TRY(fx_require_min_rank(call, 0, 1, "the input"));
    fx_shape shape = *fx_input_shape(call, 0), slices = {1, {shape.dims[0]}};
    shape.dims[0] = fx_data_size(call, 0, 0, "unique", fx_dim_min(shape.dims[0], 1), shape.dims[0]);
    FX_TRY(fx_set_output(call, 0, &shape));
    FX_TRY(fx_set_output(call, 1, &slices));
    return fx_set_output(call, 2, &(fx_shape){1, {shape.dims[0]}});
}

/* Each count is at least 1, and together they are the number of slices. */
static fx_dim counts_measure(fx_builder *b, fx_value *counts, fx_aspect measure, fx_dim slices) {
    if (!fx_is_extreme(measure))
        return measure == FX_ASPECT_SUM ? slices : fx_dim_resolve(fx_shape_count(&counts->shape));
    if (!fx_assume(b, fx_dim_at_least(slices, 1)))
        return FX_DIM_NONE;
    const char *name =
        fx_arena_format(b->arena, "%s(%s)", measure == FX_ASPECT_MIN ? "min" : "max", fx_value_label(b, counts));
    return fx_new_leaf(b, counts, measure, 0, FX_ATOM_MEASURE, name, 1, slices);
}

static fx_dim unique_measure(fx_builder *b, fx_value *output, fx_aspect measure) {
    fx_value *input = output->node->inputs[0];
    if (output->index == 0)
        return fx_is_extreme(measure) ? fx_measure(b, input, measure) : FX_DIM_NONE;
    if (input->shape.rank < 1)
        return FX_DIM_NONE;
    if (output->index == 2)
        return counts_measure(b, output, measure, fx_dim_resolve(input->shape.dims[0]));
    if (!fx_is_extreme(measure) || !fx_assume_not_empty(b, output))
        return FX_DIM_NONE;
    return measure == FX_ASPECT_MIN ? 0 : fx_dim_sub(output->node->outputs[0]->shape.dims[0], 1);
}

const fx_op fx_op_unique = {.name = "unique", .flags = FX_DATA_SIZED, .shape = unique_shape, .measure = unique_measure};

fx_value **op_unique(fx_builder *b, fx_value *x, fx_dtype index_dtype) {
    if (fx_is_complex(x->dtype) || !fx_function_takes(FX_EQUAL, fx_compute_dtype(x->dtype)) ||
        !fx_is_index(index_dtype))
        fx_refuse_dtype(b, fx_is_index(index_dtype) ? x->dtype : index_dtype);
    fx_value *wide = op_widen(b, x);
    fx_value **outputs =
        fx_emit_many(b, &fx_op_unique, NULL, 3, (fx_dtype[]){wide->dtype, index_dtype, index_dtype}, FX_VALUES(wide));
    outputs = fx_arena_copy(b->arena, outputs, 3 * sizeof(fx_value *));
    outputs[0] = op_cast(b, outputs[0], x->dtype);
    return outputs;
}
