/* The gradient of cropping and resizing. Each point of a crop is a weighted sum of the four pixels around it. */
#include "ops/gradient/backward.h"
#include "ops/image/primitives.h"
#include "ops/index.h"
#include "ops/scatter.h"

enum { IMAGES, SIZE, BOXES, SOURCES };

/* The points of each crop along one axis, shaped to broadcast to [boxes, height, width]. */
typedef struct {
    fx_value *inside, *pixels[2], *weights[2];
    fx_value *pulls[2]; /* how far each point moves with the start and with the end of its box */
} sampling;

static sampling sample(fx_builder *b, fx_backward *back, int axis) {
    fx_value *boxes = fx_recall_input(back, BOXES), *zero = op_like(b, boxes, 0), *one = op_like(b, boxes, 1);
    fx_value *half = op_like(b, boxes, 0.5), *count = op_size(b, back->given[0], axis + 1), *ends[2];
    fx_value *last = op_sub(b, op_cast(b, fx_recall_size(back, IMAGES, axis + 1), FX_FLOAT32), one);
    fx_value *steps = op_sub(b, op_cast(b, count, FX_FLOAT32), one), *single = op_equal(b, steps, zero);
    fx_value *index = op_cast(b, op_positions(b, count), FX_FLOAT32);
    index = axis ? index : op_expand_dims(b, index, 1);
    steps = op_maximum(b, steps, one);
    for (int end = 0; end < 2; end++)
        ends[end] = op_expand_dims(b, op_expand_dims(b, op_take(b, boxes, 1, fx_integer(b, axis + 2 * end)), 1), 1);

    /* In the kernel's own order, so that both round to the same pixels. */
    fx_value *stride = op_div(b, op_mul(b, op_sub(b, ends[1], ends[0]), last), steps);
    fx_value *at = op_select(b, single, op_mul(b, op_mul(b, half, op_add(b, ends[0], ends[1])), last),
                             op_add(b, op_mul(b, ends[0], last), op_mul(b, index, stride)));
    fx_value *inside = op_minimum(b, op_binary(b, FX_LESS_EQUAL, zero, at), op_binary(b, FX_LESS_EQUAL, at, last));
    at = op_select(b, inside, at, zero);
    if (((const fx_crop_attributes *)back->node->attributes)->nearest)
        at = op_unary(b, FX_FLOOR, op_add(b, at, half));
    fx_value *low = op_unary(b, FX_FLOOR, at), *share = op_sub(b, at, low);
    fx_value *pull = op_mul(b, op_select(b, single, half, op_div(b, index, steps)), last);
    return (sampling){inside,
                      {op_cast(b, low, FX_INT64), op_cast(b, op_unary(b, FX_CEIL, at), FX_INT64)},
                      {op_sub(b, one, share), share},
                      {op_sub(b, last, pull), pull}};
}

/* The number of each point's pixel at one of its corners, among those of all the images. */
static fx_value *corner_pixels(fx_builder *b, fx_backward *back, const sampling *axes, int corner) {
    fx_value *pixel = op_expand_dims(b, op_expand_dims(b, op_int64(b, fx_recall_input(back, SOURCES)), 1), 1);
    for (int axis = 0; axis < 2; axis++)
        pixel =
            op_add(b, op_mul(b, pixel, fx_recall_size(back, IMAGES, axis + 1)), axes[axis].pixels[corner >> axis & 1]);
    return pixel;
}

static fx_value *of_boxes(fx_builder *b, fx_backward *back, const sampling *axes, fx_value *given,
                          fx_value *flat_shape) {
    fx_value *pixels = op_reshape(b, fx_recall_input(back, IMAGES), FX_VALUES(flat_shape)), *columns[4];
    for (int axis = 0; axis < 2; axis++) {
        fx_value *slope = op_like(b, given, 0);
        for (int corner = 0; corner < 4; corner++) {
            fx_value *terms = op_mul(b, given, op_gather(b, pixels, corner_pixels(b, back, axes, corner), 0, 0));
            terms =
                op_mul(b, op_reduce(b, FX_SUM, terms, fx_one_axis(3), false), axes[!axis].weights[corner >> !axis & 1]);
            slope = op_binary(b, corner >> axis & 1 ? FX_ADD : FX_SUB, slope, terms);
        }
        for (int end = 0; end < 2; end++)
            columns[axis + 2 * end] =
                op_reduce(b, FX_SUM, op_mul(b, slope, axes[axis].pulls[end]), (fx_axes){2, {1, 2}}, false);
    }
    return op_stack(b, 1, 4, columns);
}

fx_value *fx_crop_gradient(fx_builder *b, fx_backward *back, int input) {
    const sampling axes[] = {sample(b, back, 0), sample(b, back, 1)};
    fx_value *inside = op_expand_dims(b, op_minimum(b, axes[0].inside, axes[1].inside), 3);
    fx_value *given = op_select(b, inside, back->given[0], op_like(b, back->given[0], 0));
    fx_value *count = fx_recall_count(back, 0, 3), *flat_shape = op_stack(b, 0, FX_VALUES(count, op_size(b, given, 3)));
    if (input == BOXES)
        return of_boxes(b, back, axes, given, flat_shape);
    fx_value *sums = op_broadcast(b, op_like(b, given, 0), flat_shape);
    for (int corner = 0; corner < 4; corner++) {
        fx_value *weights = op_expand_dims(b, op_mul(b, axes[0].weights[corner & 1], axes[1].weights[corner >> 1]), 3);
        sums = op_scatter(b, FX_UPDATE_ADD, sums, corner_pixels(b, back, axes, corner), op_mul(b, given, weights));
    }
    return op_reshape(b, sums, FX_VALUES(fx_recall_shape(back, IMAGES)));
}
