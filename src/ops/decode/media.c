/* Image and sound files. */
#include <inttypes.h>

#include "ops/decode/primitives.h"
#include "ops/index.h"

static fx_status decode_shape(fx_call *call) {
    const int channels = ((const fx_image_decoding *)call->attributes)->channels;
    fx_shape shape = {3};
    if (call->input_count > FX_IMAGE_WINDOW) {
        fx_dim crop[4];
        FX_TRY(fx_input_vector(call, FX_IMAGE_WINDOW, 4, "the crop window", crop));
        if (!fx_require_at_least(call, crop[2], 1) || !fx_require_at_least(call, crop[3], 1))
            return fx_reject("a window of %s by %s holds no pixels", FX_DIM(crop[2]), FX_DIM(crop[3]));
        shape = (fx_shape){3, {crop[2], crop[3]}};
    } else {
        shape.dims[0] = fx_data_size(call, 0, 0, "height", 1, FX_MAX_IMAGE_SAMPLES);
        shape.dims[1] = fx_data_size(call, 0, 1, "width", 1, FX_MAX_IMAGE_SAMPLES);
    }
    shape.dims[2] = channels ? channels : fx_data_size(call, 0, 2, "channels", 1, 4);
    return call->node ? fx_set_output(call, 0, &shape) : FX_OK;
}

const fx_op fx_op_decode_image = {
    .name = "decode_image", .flags = FX_DATA_SIZED, .attribute_size = sizeof(fx_image_decoding), .shape = decode_shape};

static fx_value *one_file(fx_builder *b, fx_value *file) {
    fx_expect_dtype(b, file, FX_STRING);
    return op_ensure_rank(b, file, 0);
}

fx_value *op_decode_image(fx_builder *b, fx_value *file, fx_dtype dtype, fx_image_decoding decoding) {
    if (dtype != FX_UINT8 && dtype != FX_UINT16 && dtype != FX_FLOAT32)
        fx_refuse_dtype(b, dtype);
    return fx_emit(b, &fx_op_decode_image, &decoding, dtype, FX_VALUES(one_file(b, file)));
}

fx_value *op_decode_jpeg_window(fx_builder *b, fx_value *file, fx_value *crop, fx_image_decoding decoding) {
    crop = op_ensure_rank(b, op_int64(b, crop), 1);
    return fx_emit(b, &fx_op_decode_image, &decoding, FX_UINT8, FX_VALUES(one_file(b, file), crop));
}

static fx_status header_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){1, {3}});
}

const fx_op fx_op_jpeg_shape = {.name = "jpeg_shape", .shape = header_shape};

fx_value *op_jpeg_shape(fx_builder *b, fx_value *file) {
    return fx_emit(b, &fx_op_jpeg_shape, NULL, FX_INT64, FX_VALUES(one_file(b, file)));
}

static fx_status wav_shape(fx_call *call) {
    const fx_wav_attributes *wanted = call->attributes;
    fx_shape shape = {2, {wanted->samples, wanted->channels}};
    if (wanted->samples < 0)
        shape.dims[0] = fx_data_size(call, 0, 0, "samples", 0, UINT32_MAX / sizeof(int16_t));
    if (wanted->channels < 0)
        shape.dims[1] = fx_data_size(call, 0, 1, "channels", 1, UINT16_MAX);
    FX_TRY(fx_set_output(call, 0, &shape));
    return fx_set_output(call, 1, &(fx_shape){0});
}

const fx_op fx_op_decode_wav = {
    .name = "decode_wav", .flags = FX_DATA_SIZED, .attribute_size = sizeof(fx_wav_attributes), .shape = wav_shape};

fx_value **op_decode_wav(fx_builder *b, fx_value *file, int64_t samples, int64_t channels) {
    fx_expect_dtype(b, file, FX_STRING);
    if (fx_min(samples, channels) < -1 || fx_max(samples, channels) > INT32_MAX)
        fx_build_fail(b, FX_INVALID_MODEL, "it cannot give %" PRId64 " samples of %" PRId64 " channels", samples,
                      channels);
    return fx_emit_many(b, &fx_op_decode_wav, &(fx_wav_attributes){samples, channels}, 2,
                        (fx_dtype[]){FX_FLOAT32, FX_INT32}, FX_VALUES(op_ensure_rank(b, file, 0)));
}
