/* Moving blocks of an image into its batch or its channels, and back. Each is a reshape, a transposition and a reshape.
 */
#include <inttypes.h>

#include "ops/index.h"
#include "ops/layout.h"
#include "ops/map.h"
#include "ops/shape.h"

static fx_value *block_size(fx_builder *b, int64_t size) {
    if (size < 1 || size > FX_MAX_AXIS)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "a block cannot have the size %" PRId64, size);
    return fx_integer(b, size);
}

static fx_value *size_over(fx_builder *b, fx_value *x, int axis, fx_value *divisor) {
    return op_binary(b, FX_FLOOR_DIV, op_size(b, x, axis), divisor);
}

static int rank_with_blocks(fx_builder *b, fx_value *x, int count) {
    int rank = fx_rank(b, x);
    if (rank < 1 + count)
        fx_build_fail(b, FX_INVALID_ARGUMENT, "%s has too few axes for blocks of rank %d", FX_SHAPE(&x->shape), count);
    if (rank + count > FX_MAX_RANK)
        fx_build_fail(b, FX_UNSUPPORTED, "it needs a rank past the limit of %d", FX_MAX_RANK);
    return rank;
}

/* Amounts for the spatial axes, as amounts for all. */
static fx_value *for_every_axis(fx_builder *b, fx_value *amounts, int count, int rank) {
    amounts = op_ensure_shape(b, op_int64(b, amounts), &(fx_shape){2, {count, 2}});
    fx_value *around = fx_constant_data(b, FX_INT64, &(fx_shape){2, {2, 2}}, (int64_t[]){1, rank - 1 - count, 0, 0});
    return op_pad(b, amounts, around, FX_PAD_CONSTANT, NULL);
}

fx_value *op_space_to_batch(fx_builder *b, fx_value *x, int count, const int64_t *block, fx_value *paddings) {
    int rank = rank_with_blocks(b, x, count);
    x = op_pad(b, x, for_every_axis(b, paddings, count, rank), FX_PAD_CONSTANT, NULL);
    fx_value *split[FX_MAX_RANK] = {op_size(b, x, 0)}, *joined[FX_MAX_RANK] = {split[0]};
    fx_axes order = {rank + count};
    for (int i = 0; i < count; i++) {
        split[2 * i + 2] = block_size(b, block[i]);
        split[2 * i + 1] = joined[i + 1] = size_over(b, x, i + 1, split[2 * i + 2]);
        x = op_ensure_size(b, x, i + 1, op_mul(b, split[2 * i + 1], split[2 * i + 2]));
        joined[0] = op_mul(b, joined[0], split[2 * i + 2]);
        order.at[i] = 2 * i + 2;
        order.at[count + 1 + i] = 2 * i + 1;
    }
    for (int axis = count + 1; axis < rank; axis++) {
        split[count + axis] = joined[axis] = op_size(b, x, axis);
        order.at[count + axis] = count + axis;
    }
    return op_reshape(b, op_transpose(b, op_reshape(b, x, rank + count, split), order), rank, joined);
}

fx_value *op_batch_to_space(fx_builder *b, fx_value *x, int count, const int64_t *block, fx_value *crops) {
    int rank = rank_with_blocks(b, x, count);
    fx_value *split[FX_MAX_RANK], *joined[FX_MAX_RANK] = {0}, *blocks = fx_integer(b, 1);
    fx_axes order = {rank + count, {count}};
    for (int axis = 1; axis < rank; axis++) {
        split[count + axis] = joined[axis] = op_size(b, x, axis);
        order.at[count + axis] = count + axis;
    }
    for (int i = 0; i < count; i++) {
        split[i] = block_size(b, block[i]);
        blocks = op_mul(b, blocks, split[i]);
        joined[i + 1] = op_mul(b, joined[i + 1], split[i]);
        order.at[2 * i + 1] = count + 1 + i;
        order.at[2 * i + 2] = i;
    }
    split[count] = joined[0] = size_over(b, x, 0, blocks);
    x = op_ensure_size(b, x, 0, op_mul(b, joined[0], blocks));
    x = op_reshape(b, op_transpose(b, op_reshape(b, x, rank + count, split), order), rank, joined);

    fx_value **sides = op_unstack(b, for_every_axis(b, crops, count, rank), 1, 2);
    fx_value *size = op_sub(b, op_shape(b, x, FX_INT64), op_add(b, sides[0], sides[1]));
    x = op_box(b, x, sides[0], size);
    for (int axis = 1; axis <= count; axis++) /* since a box takes a size of -1 as "to the end" */
        x = op_ensure_size(b, x, axis, op_take(b, size, 0, fx_integer(b, axis)));
    return x;
}

static const fx_axes swap_middle = {6, {0, 1, 3, 2, 4, 5}};

fx_value *op_space_to_depth(fx_builder *b, fx_value *x, int64_t block) {
    x = op_ensure_rank(b, x, 4);
    fx_value *side = block_size(b, block), *images = op_size(b, x, 0), *channels = op_size(b, x, 3);
    fx_value *height = size_over(b, x, 1, side), *width = size_over(b, x, 2, side);
    x = op_ensure_size(b, op_ensure_size(b, x, 1, op_mul(b, height, side)), 2, op_mul(b, width, side));
    x = op_transpose(b, op_reshape(b, x, FX_VALUES(images, height, side, width, side, channels)), swap_middle);
    return op_reshape(b, x, FX_VALUES(images, height, width, op_mul(b, channels, op_mul(b, side, side))));
}

fx_value *op_depth_to_space(fx_builder *b, fx_value *x, int64_t block) {
    x = op_ensure_rank(b, x, 4);
    fx_value *side = block_size(b, block), *area = op_mul(b, side, side), *channels = size_over(b, x, 3, area);
    fx_value *images = op_size(b, x, 0), *height = op_size(b, x, 1), *width = op_size(b, x, 2);
    x = op_ensure_size(b, x, 3, op_mul(b, channels, area));
    x = op_transpose(b, op_reshape(b, x, FX_VALUES(images, height, width, side, side, channels)), swap_middle);
    return op_reshape(b, x, FX_VALUES(images, op_mul(b, height, side), op_mul(b, width, side), channels));
}
