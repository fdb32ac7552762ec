#include "ops/gradient/backward.h"
#include "ops/linear.h"
#include "ops/product.h"
#include "ops/shape.h"

fx_status fx_product_output(fx_call *call, const fx_shape *shape) {
    const fx_fused *epilogue = ((const fx_product_extras *)call->attributes)->epilogue;
    if (!epilogue)
        return fx_set_output(call, 0, shape);
    const fx_shape *shapes[FX_MAP_INPUTS] = {shape};
    for (int i = 2; i < call->input_count; i++)
        shapes[i - 1] = fx_input_shape(call, i);
    FX_TRY(fx_fused_shape(call, epilogue, shapes, &((fx_product_plan *)call->plan)->layout));
    /* Fusion proved this, but the run's safety must not rest on a proof. */
    if (!fx_shape_same(shape, &call->outputs[0]->shape))
        return fx_reject("what follows its result of %s would make that larger", FX_SHAPE(shape));
    return FX_OK;
}

fx_status fx_product_op_run(fx_call *call) {
    const fx_product_extras *extras = call->attributes;
    fx_product_plan *plan = call->plan;
    fx_product product = plan->product;
    fx_map_job epilogue;
    product.dtype = call->outputs[0]->dtype;
    product.a = call->inputs[0]->data;
    product.b.data = call->inputs[1]->data;
    product.packed = extras->packed;
    product.c = call->outputs[0]->data;
    if (extras->epilogue) {
        epilogue = (fx_map_job){&extras->epilogue->program, &plan->layout, {product.c}, product.c};
        for (int i = 2; i < call->input_count; i++)
            epilogue.inputs[i - 1] = call->inputs[i]->data;
        product.epilogue = &epilogue;
    }
    return fx_product_run(&product, call->runtime->threads, &call->runtime->pool);
}

fx_value *fx_emit_product(fx_builder *b, const fx_op *op, const void *attributes, fx_value *x, fx_value *y) {
    fx_dtype compute = fx_compute_dtype(x->dtype);
    fx_expect_dtype(b, y, x->dtype);
    if (!fx_chosen_kernels()->multiplier(compute))
        fx_refuse_dtype(b, x->dtype);
    return op_cast(b, fx_emit(b, op, attributes, compute, FX_VALUES(op_widen(b, x), op_widen(b, y))), x->dtype);
}

static fx_weights weights_of(const fx_shape *y, bool transposed) {
    int64_t rows = y->dims[y->rank - 2], columns = y->dims[y->rank - 1], count = fx_shape_product(y, 0, y->rank - 2);
    return transposed ? (fx_weights){NULL, count, columns, rows, rows * columns, 1, columns}
                      : (fx_weights){NULL, count, rows, columns, rows * columns, columns, 1};
}

bool fx_matmul_weights(const fx_node *node, fx_weights *weights) {
    const fx_shape *shape = &node->inputs[1]->constant->shape;
    if (shape->rank >= 2)
        *weights = weights_of(shape, ((const fx_matmul_attributes *)node->attributes)->transpose_y);
    return shape->rank >= 2;
}

int64_t fx_matrix_index(const fx_shape *operand, const fx_shape *result, int64_t index) {
    int64_t own = 0, stride = 1;
    for (int back = 3; back <= operand->rank; back++) {
        int64_t size = operand->dims[operand->rank - back], full = result->dims[result->rank - back];
        own += size == 1 ? 0 : index % full * stride;
        stride *= size;
        index /= full;
    }
    return own;
}

static fx_product_place place_matrix(const fx_product *product, int64_t index) {
    const fx_call *call = product->context;
    const fx_shape *result = &call->outputs[0]->shape;
    return (fx_product_place){fx_matrix_index(fx_input_shape(call, 0), result, index) * product->m * product->b.k,
                              fx_matrix_index(fx_input_shape(call, 1), result, index),
                              index * product->m * product->b.n};
}

static void plan_matmul(fx_call *call) {
    const fx_matmul_attributes *attributes = call->attributes;
    const fx_shape *result = &call->outputs[0]->shape;
    fx_product *product = &((fx_product_plan *)call->plan)->product;
    *product = (fx_product){.batch = fx_shape_product(result, 0, result->rank - 2),
                            .m = result->dims[result->rank - 2],
                            .b = weights_of(fx_input_shape(call, 1), attributes->transpose_y),
                            .pack_rows = attributes->transpose_x ? fx_pack_transposed_rows : NULL,
                            .c_stride = result->dims[result->rank - 1],
                            .c_count = call->outputs[0]->count,
                            .context = call};
    product->a_stride = attributes->transpose_x ? product->m : product->b.k;
    if (product->b.count == 1 && !attributes->transpose_x) { /* all rows meet one matrix */
        product->m *= product->batch;
        product->batch = 1;
    }
    product->place = product->batch > 1 ? place_matrix : NULL;
}

static fx_status matmul_shape(fx_call *call) {
    const fx_matmul_attributes *attributes = call->attributes;
    const fx_shape *x = fx_input_shape(call, 0), *y = fx_input_shape(call, 1);
    FX_TRY(fx_require_min_rank(call, 0, 2, "the first operand"));
    FX_TRY(fx_require_min_rank(call, 1, 2, "the second operand"));
    fx_shape shape = *x, batch = *y;
    shape.rank -= 2;
    batch.rank -= 2;
    const fx_dim *left = x->dims + shape.rank, *right = y->dims + batch.rank;
    if (!fx_require_equal(call, left[!attributes->transpose_x], right[attributes->transpose_y]) ||
        !fx_broadcast_shapes(call, &shape, &batch))
        return fx_reject("cannot multiply %s%s by %s%s", FX_SHAPE(x), attributes->transpose_x ? " transposed" : "",
                         FX_SHAPE(y), attributes->transpose_y ? " transposed" : "");
    fx_shape_append(&shape, left[attributes->transpose_x]);
    fx_shape_append(&shape, right[!attributes->transpose_y]);
    FX_TRY(fx_product_output(call, &shape));
    if (!call->node)
        plan_matmul(call);
    return FX_OK;
}

static fx_value *as_matrix(fx_builder *b, fx_value *x) {
    fx_axes rows = {0};
    for (; rows.count < fx_rank(b, x) - 1; rows.count++)
        rows.at[rows.count] = rows.count;
    return rows.count == 1 ? x : op_reshape(b, x, FX_VALUES(op_count(b, x, rows, FX_INT64), op_size(b, x, -1)));
}

static fx_value *matmul_gradient(fx_builder *b, fx_backward *back, int input) {
    const fx_matmul_attributes *attributes = back->node->attributes;
    const bool tx = attributes->transpose_x, ty = attributes->transpose_y;
    fx_value *given = back->given[0], *other = fx_recall_input(back, !input);
    if (input && !tx && given->shape.rank >= 0 && back->node->inputs[1]->shape.rank == 2) {
        /* All rows met one matrix, so one product sums over them. */
        other = as_matrix(b, other);
        given = as_matrix(b, given);
        return ty ? op_matmul(b, given, other, true, false) : op_matmul(b, other, given, true, false);
    }
    if (!input && !tx && !ty && other->shape.rank == 2 && other->node->region->depth < b->region->depth &&
        !other->constant) {
        /* A transposition of its own is made once, outside the loop that this may be in. */
        return op_matmul(b, given, op_transpose(b, other, (fx_axes){2, {1, 0}}), false, false);
    }
    fx_value *gradient = input ? (ty ? op_matmul(b, given, other, true, tx) : op_matmul(b, other, given, !tx, false))
                               : (tx ? op_matmul(b, other, given, ty, true) : op_matmul(b, given, other, false, !ty));
    return fx_unbroadcast(b, back, gradient, input, 2);
}

const fx_op fx_op_matmul = {"matmul",
                            0,
                            sizeof(fx_matmul_attributes),
                            sizeof(fx_product_plan),
                            matmul_shape,
                            fx_product_op_run,
                            .gradient = matmul_gradient};

fx_value *op_matmul(fx_builder *b, fx_value *x, fx_value *y, bool transpose_x, bool transpose_y) {
    const fx_matmul_attributes attributes = {{0}, transpose_x, transpose_y};
    if (!fx_is_complex(x->dtype))
        return fx_emit_product(b, &fx_op_matmul, &attributes, x, y);
    fx_expect_dtype(b, y, x->dtype);
    fx_value *left[] = {op_real(b, x), op_imaginary(b, x)}, *right[] = {op_real(b, y), op_imaginary(b, y)},
             *terms[2][2];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 2; j++)
            terms[i][j] = fx_emit_product(b, &fx_op_matmul, &attributes, left[i], right[j]);
    return op_complex(b, op_sub(b, terms[0][0], terms[1][1]), op_add(b, terms[0][1], terms[1][0]));
}
