/* Colours, along an image's last axis. A hue is counted in sixths of a turn here, and in turns by TensorFlow. */
#include "ops/image.h"
#include "tf/ops/families.h"

typedef struct {
    fx_value *hue, *chroma, *value; /* the largest component, and how far the smallest lies below it */
} colour;

static fx_value **components(fx_builder *b, fx_value *image) {
    if (!fx_is_float(image->dtype))
        fx_refuse_dtype(b, image->dtype);
    return op_unstack(b, op_widen(b, image), -1, 3);
}

static fx_value *plus(fx_builder *b, fx_value *x, double amount) {
    return op_add(b, x, op_like(b, x, amount));
}

/* 0 unless the divisor is positive. */
static fx_value *ratio(fx_builder *b, fx_value *x, fx_value *divisor) {
    fx_value *zero = op_like(b, x, 0);
    return op_select(b, op_less(b, zero, divisor), op_div(b, x, divisor), zero);
}

static fx_value *within_turn(fx_builder *b, fx_value *hue) {
    return op_binary(b, FX_FLOOR_MOD, hue, op_like(b, hue, 6));
}

static colour colour_of(fx_builder *b, fx_value *image) {
    fx_value **rgb = components(b, image);
    fx_value *value = op_maximum(b, op_maximum(b, rgb[0], rgb[1]), rgb[2]);
    fx_value *chroma = op_sub(b, value, op_minimum(b, op_minimum(b, rgb[0], rgb[1]), rgb[2])), *hue = NULL;
    for (int c = 2; c >= 0; c--) {
        fx_value *near = plus(b, ratio(b, op_sub(b, rgb[(c + 1) % 3], rgb[(c + 2) % 3]), chroma), 2 * c);
        hue = hue ? op_select(b, op_equal(b, rgb[c], value), near, hue) : near;
    }
    return (colour){op_select(b, op_less(b, hue, op_like(b, hue, 0)), plus(b, hue, 6), hue), chroma, value};
}

static fx_value *image_of(fx_builder *b, colour pixels, fx_dtype dtype) {
    fx_value *rgb[3];
    for (int c = 0; c < 3; c++) {
        /* Red lies at both ends of the turn, so it is measured from its opposite. */
        fx_value *distance = op_unary(b, FX_ABS, plus(b, pixels.hue, c ? -2 * c : -3));
        fx_value *lack = c ? plus(b, distance, -1) : op_sub(b, op_like(b, distance, 2), distance);
        rgb[c] = op_sub(b, pixels.value, op_mul(b, pixels.chroma, op_clamp(b, lack, 0, 1)));
    }
    return op_cast(b, op_stack(b, -1, 3, rgb), dtype);
}

static fx_value *to_hsv(fx_builder *b, fx_tf_node *n) {
    const colour pixels = colour_of(b, n->in[0]);
    fx_value *hue = op_div(b, pixels.hue, op_like(b, pixels.hue, 6));
    return op_cast(b, op_stack(b, -1, FX_VALUES(hue, ratio(b, pixels.chroma, pixels.value), pixels.value)),
                   n->in[0]->dtype);
}

static fx_value *from_hsv(fx_builder *b, fx_tf_node *n) {
    fx_value **hsv = components(b, n->in[0]);
    return image_of(b, (colour){op_mul(b, hsv[0], op_like(b, hsv[0], 6)), op_mul(b, hsv[1], hsv[2]), hsv[2]},
                    n->in[0]->dtype);
}

/* The check can fail only for want of a height. */
static fx_value *images_to_adjust(fx_builder *b, const fx_tf_node *n) {
    return op_ensure_size(b, n->in[0], -3, op_size(b, n->in[0], -3));
}

static fx_value *setting(fx_builder *b, const fx_tf_node *n, int input, const fx_value *like) {
    return op_cast(b, op_ensure_rank(b, n->in[input], 0), like->dtype);
}

static fx_value *adjust_hue(fx_builder *b, fx_tf_node *n) {
    colour pixels = colour_of(b, images_to_adjust(b, n));
    fx_value *turn = op_mul(b, setting(b, n, 1, pixels.hue), op_like(b, pixels.hue, 6));
    pixels.hue = within_turn(b, op_add(b, pixels.hue, turn));
    return image_of(b, pixels, n->in[0]->dtype);
}

static fx_value *adjust_saturation(fx_builder *b, fx_tf_node *n) {
    colour pixels = colour_of(b, images_to_adjust(b, n));
    fx_value *saturation = op_mul(b, ratio(b, pixels.chroma, pixels.value), setting(b, n, 1, pixels.hue));
    pixels.chroma = op_mul(b, op_clamp(b, saturation, 0, 1), pixels.value);
    return image_of(b, pixels, n->in[0]->dtype);
}

static fx_value *adjust_contrast(fx_builder *b, fx_tf_node *n) {
    fx_value *x = op_cast(b, images_to_adjust(b, n), FX_FLOAT32), *mean = op_mean(b, x, (fx_axes){2, {-3, -2}}, true);
    x = op_add(b, op_mul(b, op_sub(b, x, mean), setting(b, n, 1, x)), mean);
    if (n->input_count == 2)
        return op_cast(b, x, n->in[0]->dtype);
    return op_maximum(b, op_minimum(b, x, setting(b, n, 3, x)), setting(b, n, 2, x));
}

const fx_tf_op fx_tf_image_colour_ops[] = {
    {"AdjustContrast", adjust_contrast, 4},
    {"AdjustContrastv2", adjust_contrast, 2},
    {"AdjustHue", adjust_hue, 2},
    {"AdjustSaturation", adjust_saturation, 2},
    {"HSVToRGB", from_hsv, 1},
    {"RGBToHSV", to_hsv, 1},
    {0},
};
