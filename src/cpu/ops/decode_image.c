/* PNG and JPEG files. Both libraries report a failure by a jump, so all that is acquired hangs on a `decoder`. */
#include <inttypes.h>
#include <stdio.h>

#include <jpeglib.h> /* before jerror.h, whose codes depend on its version */

#include <jerror.h>
#include <png.h>

#include "base/stop.h"
#include "graph/backend.h"
#include "ops/decode/primitives.h"

#define PNG_SIGNATURE "\x89PNG"
#define JPEG_SIGNATURE "\xff\xd8\xff"

typedef struct {
    fx_call *call;
    const fx_image_decoding *options;
    fx_string unread;
    int sample_bytes; /* as decoded, at the start of the output */
    bool out_of_memory;
    fx_status failure;
    jmp_buf escape;
    png_structp png;
    png_infop info;
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
} decoder;

static _Noreturn void give_up(decoder *d, fx_status failure) {
    d->failure = failure;
    longjmp(d->escape, 1);
}

static void poll_decoder(decoder *d) {
    if (fx_must_stop(FX_POLL_WORK))
        give_up(d, fx_watch_poll());
}

static void check_size(decoder *d, int64_t height, int64_t width, int channels) {
    const fx_shape shape = {3, {height, width, channels}};
    if (height * width >= FX_MAX_IMAGE_SAMPLES / channels)
        give_up(d, fx_reject("an image of %s is too large: the limit is %d samples", FX_SHAPE(&shape),
                             FX_MAX_IMAGE_SAMPLES));
}

static void create_image(decoder *d, int64_t height, int64_t width, int channels) {
    check_size(d, height, width, channels);
    fx_status failure = fx_create_output(d->call, 0, &(fx_shape){3, {height, width, channels}});
    if (failure)
        give_up(d, failure);
}

static uint8_t *line_at(const decoder *d, int64_t line) {
    const fx_tensor *image = d->call->outputs[0];
    return (uint8_t *)image->data + line * image->shape.dims[1] * image->shape.dims[2] * d->sample_bytes;
}

static void fail_png(png_structp png, const char *message) {
    decoder *d = png_get_error_ptr(png);
    give_up(d, d->out_of_memory ? fx_out_of_memory() : fx_reject("the PNG cannot be decoded: %s", message));
}

static void ignore_png_warning(png_structp png, const char *message) {}

static void *allocate_for_png(png_structp png, size_t bytes) {
    void *memory = fx_allocate(bytes);
    ((decoder *)png_get_mem_ptr(png))->out_of_memory |= !memory;
    return memory;
}

static void free_for_png(png_structp png, void *memory) {
    fx_free(memory);
}

static void feed_png(png_structp png, uint8_t *out, size_t bytes) {
    fx_string *unread = png_get_io_ptr(png);
    poll_decoder(png_get_error_ptr(png));
    if (bytes > unread->size)
        png_error(png, "it ends early");
    memcpy(out, unread->data, bytes);
    *unread = (fx_string){unread->data + bytes, unread->size - bytes};
}

/* Returns the number of channels that lines will have. */
static int choose_png_format(decoder *d) {
    png_structp png = d->png;
    const int type = png_get_color_type(png, d->info);
    const bool keyed = png_get_valid(png, d->info, PNG_INFO_tRNS), coloured = type & PNG_COLOR_MASK_COLOR;
    const int own = type == PNG_COLOR_TYPE_PALETTE ? 3 + keyed : png_get_channels(png, d->info);
    const int channels = d->options->channels ? d->options->channels : own;
    png_set_expand(png);
    if (channels % 2)
        png_set_strip_alpha(png);
    else
        png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    if (channels < 3 && coloured)
        png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    if (channels >= 3 && !coloured)
        png_set_gray_to_rgb(png);
    d->sample_bytes = png_get_bit_depth(png, d->info) == 16 && d->call->outputs[0]->dtype != FX_UINT8 ? 2 : 1;
    if (d->sample_bytes == 1)
        png_set_strip_16(png);
    png_set_swap(png);
    return channels;
}

static void decode_png(decoder *d) {
    d->png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, d, fail_png, ignore_png_warning, d, allocate_for_png,
                                      free_for_png);
    d->info = png_create_info_struct(d->png);
    if (!d->info)
        give_up(d, fx_out_of_memory());
    png_set_read_fn(d->png, &d->unread, feed_png);
    png_read_info(d->png, d->info);
    const int64_t height = png_get_image_height(d->png, d->info);
    create_image(d, height, png_get_image_width(d->png, d->info), choose_png_format(d));
    const int passes = png_set_interlace_handling(d->png);
    png_read_update_info(d->png, d->info);
    if (png_get_rowbytes(d->png, d->info) != (size_t)(line_at(d, 1) - line_at(d, 0)))
        png_error(d->png, "it cannot be given the channels wanted");
    for (int64_t line = 0; line < passes * height; line++)
        png_read_row(d->png, line_at(d, line % height), NULL);
    png_read_end(d->png, NULL);
}

static void fail_jpeg(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        give_up(jpeg->client_data, fx_out_of_memory());
    jpeg->err->format_message(jpeg, message);
    give_up(jpeg->client_data, fx_reject("the JPEG cannot be decoded: %s", message));
}

static void hear_jpeg_warning(j_common_ptr jpeg, int level) {
    const decoder *d = jpeg->client_data;
    if (jpeg->err->msg_code == JWRN_JPEG_EOF && !d->options->truncated)
        fail_jpeg(jpeg);
}

static void limit_scans(j_common_ptr jpeg) {
    decoder *d = jpeg->client_data;
    poll_decoder(d);
    if (d->jpeg.input_scan_number > FX_MAX_JPEG_SCANS)
        give_up(d, fx_reject("the JPEG has more than %d scans", FX_MAX_JPEG_SCANS));
}

/* libjpeg does not convert from CMYK. Adobe's files hold each ink inverted. */
static void convert_inks(uint8_t *out, const uint8_t *inks, int64_t width, bool inverted) {
    const int flip = inverted ? 0 : UINT8_MAX;
    for (int64_t x = 0; x < width; x++, inks += 4)
        for (int c = 0; c < 3; c++)
            *out++ = (uint8_t)((inks[c] ^ flip) * (inks[3] ^ flip) / UINT8_MAX);
}

static void read_jpeg_header(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg->err = jpeg_std_error(&d->errors);
    d->errors.error_exit = fail_jpeg;
    d->errors.emit_message = hear_jpeg_warning;
    jpeg->client_data = d;
    jpeg_create_decompress(jpeg);
    d->progress.progress_monitor = limit_scans;
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, (const uint8_t *)d->unread.data, d->unread.size);
    jpeg_read_header(jpeg, TRUE);
}

/* Returns the number of channels that the image will have. */
static int choose_jpeg_format(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    const int channels = d->options->channels ? d->options->channels : (int)fx_min(jpeg->num_components, 3);
    if (channels != 1 && channels != 3)
        give_up(d, fx_reject("a JPEG gives 1 or 3 channels, not %d", channels));
    if (jpeg->out_color_space != JCS_CMYK)
        jpeg->out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    else if (channels == 1)
        give_up(d, fx_reject("a CMYK JPEG gives 3 channels, not 1"));
    jpeg->scale_denom = (unsigned)d->options->shrink;
    jpeg->do_fancy_upsampling = d->options->smooth_colours;
    jpeg->dct_method = d->options->accurate ? JDCT_ISLOW : JDCT_IFAST;
    jpeg_calc_output_dimensions(jpeg);
    return channels;
}

typedef struct {
    int64_t top, left, height, width;
} window;

/* The part of the shrunk image that is wanted. */
static window read_window(decoder *d) {
    const int64_t height = d->jpeg.output_height, width = d->jpeg.output_width;
    if (d->call->input_count <= FX_IMAGE_WINDOW)
        return (window){0, 0, height, width};
    const int64_t *given = d->call->inputs[FX_IMAGE_WINDOW]->data;
    const window crop = {given[0], given[1], given[2], given[3]};
    if (crop.top < 0 || crop.left < 0 || crop.height < 1 || crop.width < 1 || crop.height > height - crop.top ||
        crop.width > width - crop.left)
        give_up(d, fx_reject("a window of %" PRId64 " by %" PRId64 " at (%" PRId64 ", %" PRId64
                             ") is not a part of the image of %" PRId64 " by %" PRId64,
                             crop.height, crop.width, crop.top, crop.left, height, width));
    return crop;
}

/* libjpeg-turbo 2 leaves part of a cropped line unwritten when it shrinks a file with 4x2 or 2x4 subsampling. */
static bool can_crop_lines(const struct jpeg_decompress_struct *jpeg) {
    return jpeg->scale_denom == 1 || (jpeg->max_h_samp_factor <= 2 && jpeg->max_v_samp_factor <= 2);
}

/* libjpeg crops, as it does for TensorFlow. It then smooths colours up to the window's edge and no further, so the
 * pixels there are not those of the whole image. */
static void decode_jpeg(decoder *d) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    read_jpeg_header(d);
    const int channels = choose_jpeg_format(d);
    check_size(d, jpeg->image_height, jpeg->image_width, jpeg->num_components); /* which scans are buffered at */
    const window crop = read_window(d);
    create_image(d, crop.height, crop.width, channels);
    jpeg_start_decompress(jpeg);
    JDIMENSION left = (JDIMENSION)crop.left, width = (JDIMENSION)crop.width;
    if (can_crop_lines(jpeg))
        jpeg_crop_scanline(jpeg, &left, &width); /* widens the window to the left, to the edge of a block */
    else
        left = 0;
    jpeg_skip_scanlines(jpeg, (JDIMENSION)crop.top);
    const bool inked = jpeg->out_color_space == JCS_CMYK, direct = !inked && jpeg->output_width == crop.width;
    const JDIMENSION samples = (JDIMENSION)jpeg->output_components;
    JSAMPARRAY spare =
        direct ? NULL : jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, samples * jpeg->output_width, 1);
    for (int64_t y = 0; y < crop.height; y++) {
        uint8_t *line = line_at(d, y);
        jpeg_read_scanlines(jpeg, direct ? &line : spare, 1);
        if (direct)
            continue;
        const uint8_t *wanted = *spare + (crop.left - left) * samples;
        if (inked)
            convert_inks(line, wanted, crop.width, jpeg->saw_Adobe_marker);
        else
            memcpy(line, wanted, (size_t)(crop.width * channels));
    }
}

static void try_to_decode(decoder *d, void (*decode)(decoder *d)) {
    if (!setjmp(d->escape))
        decode(d);
}

/* In place, so from the end. `factor` takes a byte to 16 bits. */
static void widen_samples(const fx_tensor *image, int sample_bytes, int factor) {
    const fx_dtype decoded = sample_bytes == 1 ? FX_UINT8 : FX_UINT16;
    const float unit = 1.0F / (float)(sample_bytes == 1 ? UINT8_MAX * factor : UINT16_MAX);
    for (int64_t i = image->dtype == decoded ? 0 : image->count; i--;) {
        uint16_t sample = 0;
        memcpy(&sample, (const char *)image->data + i * sample_bytes, (size_t)sample_bytes);
        sample = (uint16_t)(sample_bytes == 1 ? sample * factor : sample);
        if (image->dtype == FX_UINT16)
            ((uint16_t *)image->data)[i] = sample;
        else
            ((float *)image->data)[i] = (float)sample * unit;
    }
}

static bool starts_with(fx_string file, const char *signature) {
    return file.size >= strlen(signature) && !memcmp(file.data, signature, strlen(signature));
}

static fx_status require_jpeg(fx_string file) {
    return starts_with(file, JPEG_SIGNATURE) ? FX_OK : fx_reject("the file of %zu bytes is not a JPEG", file.size);
}

/* Each of TensorFlow's decoding ops takes either format, unless it crops. */
static fx_status decode_run(fx_call *call) {
    decoder d = {call, call->attributes, *(const fx_string *)call->inputs[FX_IMAGE_FILE]->data, 1};
    if (call->input_count > FX_IMAGE_WINDOW)
        FX_TRY(require_jpeg(d.unread));
    const bool is_png = starts_with(d.unread, PNG_SIGNATURE);
    if (!is_png && !starts_with(d.unread, JPEG_SIGNATURE))
        return fx_reject("the file of %zu bytes is neither a PNG nor a JPEG", d.unread.size);
    try_to_decode(&d, is_png ? decode_png : decode_jpeg);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    jpeg_destroy_decompress(&d.jpeg);
    if (!d.failure)
        widen_samples(call->outputs[0], d.sample_bytes, is_png ? 257 : 256);
    return d.failure;
}

static fx_status header_run(fx_call *call) {
    decoder d = {call, &(fx_image_decoding){0}, *(const fx_string *)call->inputs[FX_IMAGE_FILE]->data};
    FX_TRY(require_jpeg(d.unread));
    try_to_decode(&d, read_jpeg_header);
    const int64_t sizes[] = {d.jpeg.image_height, d.jpeg.image_width, d.jpeg.num_components};
    memcpy(call->outputs[0]->data, sizes, sizeof sizes);
    jpeg_destroy_decompress(&d.jpeg);
    return d.failure;
}

const fx_kernel fx_cpu_decode_image_kernels[] = {
    {&fx_op_decode_image, decode_run}, {&fx_op_jpeg_shape, header_run}, {0}};
