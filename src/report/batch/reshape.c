/* A reshape keeps the order of elements, so rows stay apart if the new shape can be read as [before, n, after] too. */
#include "report/batch/flow.h"

static bool is_at_least(fx_dim size, int64_t least) {
    return size != FX_DIM_NONE && fx_dim_is_at_least(size, least) == FX_YES;
}

/* The product of the sizes of all axes but one, each taken as at least `least`. */
static fx_dim product_of_others(const fx_shape *shape, int except, int64_t least) {
    fx_dim product = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != except)
            product = fx_dim_mul(product, least ? fx_dim_max(shape->dims[axis], least) : shape->dims[axis]);
    return product;
}

/* Where the other sizes leave no element, a -1 is worked out as if each 0 were 1. */
static fx_dim open_size(const fx_shape *input, const fx_shape *wanted, int open) {
    const fx_dim given = product_of_others(wanted, open, 0), size = fx_whole_quotient(fx_shape_count(input), given);
    return is_at_least(given, 1) ||
                   size == fx_whole_quotient(product_of_others(input, -1, 1), product_of_others(wanted, open, 1))
               ? size
               : FX_DIM_NONE;
}

/* The axis whose size is given by n, or else as -1. It is -1 if there is not just one. */
static int read_wanted(const fx_flow *flow, fx_shape *wanted) {
    int rows = -1, open = -1;
    for (int i = 1; i < flow->node->input_count; i++) {
        const fx_value *part = flow->node->inputs[i];
        for (int k = 0; k < fx_shape_count(&part->shape); k++) {
            const fx_dim size = fx_plain_element(flow, part, k);
            if (!fx_is_shared_size(flow, size) && rows >= 0)
                return -1;
            rows = fx_is_shared_size(flow, size) ? rows : wanted->rank;
            open = size == -1 ? wanted->rank : open;
            fx_shape_append(wanted, size);
        }
    }
    return rows < 0 ? open : rows;
}

bool fx_reshape_rows(fx_flow *flow) {
    const fx_value *x = flow->node->inputs[0];
    const fx_role *rows = fx_input_role(flow, 0);
    fx_shape input = x->shape, wanted = {0};
    const int axis = rows->kind == FX_ROLE_ROWS ? read_wanted(flow, &wanted) : -1;
    if (axis < 0)
        return false;
    for (int i = 0; i < input.rank; i++)
        input.dims[i] = i == rows->axis ? fx_rows_size(flow, rows) : fx_plain_size(flow, x, i);
    const fx_dim had = fx_dim_mul(rows->outer, rows->inner),
                 has = fx_size_per_row(flow,
                                       wanted.dims[axis] == -1 ? open_size(&input, &wanted, axis) : wanted.dims[axis]);
    for (int i = 0; i < wanted.rank; i++) {
        if (i == axis || is_at_least(wanted.dims[i], 0))
            continue;
        /* It may be a -1, from which n cancels unless it is in an empty axis on one side only. */
        if (had != has && !(is_at_least(had, 1) && is_at_least(has, 1)))
            return false;
        if (i < axis)
            wanted.dims[i] = wanted.dims[i] == -1 ? open_size(&input, &wanted, i) : FX_DIM_NONE;
    }
    const fx_dim before = fx_dim_mul(fx_shape_product(&input, 0, rows->axis), rows->outer),
                 outer = fx_whole_quotient(before, fx_shape_product(&wanted, 0, axis));
    flow->result = (fx_role){FX_ROLE_ROWS, axis, outer, fx_whole_quotient(has, outer)};
    return fx_is_shared_size(flow, outer) && fx_is_shared_size(flow, flow->result.inner);
}
