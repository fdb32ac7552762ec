/* Resampling images, and choosing among boxes. */
#include "ops/image.h"

#include "ops/image/primitives.h"
#include "tf/save/rules.h"

static fx_wire *resize(fx_saver *s, const fx_node *n, fx_wire **in) {
    static const char *const methods[] = {[FX_RESIZE_NEAREST] = "NearestNeighbor",
                                          [FX_RESIZE_LINEAR] = "Bilinear",
                                          [FX_RESIZE_CUBIC] = "Bicubic",
                                          [FX_RESIZE_AREA] = "Area"};
    static const char *const filters[] = {"lanczos1", "lanczos3", "lanczos5",  "gaussian",
                                          "box",      "triangle", "keyscubic", "mitchellcubic"};
    const fx_resizing *how = n->attributes;
    in[1] = put_cast(s, in[1], FX_INT32);
    if (how->method == FX_RESIZE_FILTERED) {
        fx_wire *result = put(s, "ScaleAndTranslate(T *) resized_images", n->input_count, in);
        return with_bool(s, with_text(s, result, "kernel_type", filters[how->filter]), "antialias", how->antialias);
    }
    fx_wire *result = put(s, fx_arena_format(s->arena, "Resize%s(T -) resized_images", methods[how->method]), 2, in);
    if (how->corners != FX_CORNERS_LEGACY)
        with_bool(s, result, how->corners == FX_CORNERS_ALIGNED ? "align_corners" : "half_pixel_centers", true);
    return result;
}

static fx_wire *crop_and_resize(fx_saver *s, const fx_node *n, fx_wire **in) {
    const fx_crop_attributes *attributes = n->attributes;
    fx_wire *crops = put(s, "CropAndResize(T *) crops", FX_WIRES(in[0], in[2], in[3], put_cast(s, in[1], FX_INT32)));
    FxPb__Value *fill = fx_new_attribute(s, crops, "extrapolation_value");
    fill->has_f = true;
    fill->f = attributes->fill;
    return with_text(s, crops, "method", attributes->nearest ? "nearest" : "bilinear");
}

static fx_wire *project(fx_saver *s, const fx_node *n, fx_wire **in) {
    static const char *const borders[] = {"CONSTANT", "REFLECT", "WRAP", "NEAREST"};
    const fx_projection_attributes *attributes = n->attributes;
    fx_wire *images = put(s, "ImageProjectiveTransformV3(dtype *) transformed_images",
                          FX_WIRES(in[0], in[2], put_cast(s, in[1], FX_INT32), put_cast(s, in[3], FX_FLOAT32)));
    with_text(s, images, "interpolation", attributes->nearest ? "NEAREST" : "BILINEAR");
    return with_text(s, images, "fill_mode", borders[attributes->border]);
}

static fx_wire *suppress(fx_saver *s, const fx_node *n, fx_wire **in) {
    if (!*(const bool *)n->attributes)
        return put_node(s, "NonMaxSuppressionV5(T *) selected_indices selected_scores valid_outputs", 3,
                        (fx_dtype[]){FX_INT32, FX_FLOAT32, FX_INT32}, n->input_count, in);
    fx_wire *kept = put_as(s, FX_INT32, "NonMaxSuppressionWithOverlaps(*) selected_indices", n->input_count - 1, in);
    return fx_bundle(s, FX_WIRES(kept, put_gather(s, in[1], kept, 0)));
}

static fx_wire *suppress_by_class(fx_saver *s, const fx_node *n, fx_wire **in) {
    fx_wire *kept =
        put_for(s, n, "CombinedNonMaxSuppression(*) nmsed_boxes nmsed_scores nmsed_classes valid_detections",
                FX_WIRES(in[0], in[1], in[2], in[5], in[3], in[4]));
    return with_bool(s, with_bool(s, kept, "clip_boxes", false), "pad_per_class", *(const bool *)n->attributes);
}

const fx_save_rule fx_save_image_rules[] = {
    {&fx_op_resize, resize},     {&fx_op_crop_and_resize, crop_and_resize},     {&fx_op_project, project},
    {&fx_op_suppress, suppress}, {&fx_op_suppress_by_class, suppress_by_class}, {0},
};
