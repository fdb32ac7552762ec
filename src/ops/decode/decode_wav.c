/* WAV files of 16-bit PCM. */
#include <inttypes.h>

#include "ops/image.h"

typedef struct {
    int64_t samples, channels;
} wav_attributes;

typedef struct {
    const uint8_t *data;
    int64_t size;
} chunk;

enum { FILE_HEADER = 12, CHUNK_HEADER = 8, FORMAT_BYTES = 16, PCM = 1, SAMPLE_BYTES = 2 };

static int64_t little_endian(const uint8_t *bytes, int count) {
    int64_t value = 0;
    while (count--)
        value = value << 8 | bytes[count];
    return value;
}

static fx_status find_chunks(const fx_string *file, chunk *format, chunk *sound) {
    const uint8_t *bytes = (const uint8_t *)file->data;
    const int64_t size = (int64_t)file->size;
    if (size < FILE_HEADER || memcmp(bytes, "RIFF", 4) != 0 || memcmp(bytes + 8, "WAVE", 4) != 0)
        return fx_reject("the file of %zu bytes is not a WAV", file->size);
    for (int64_t at = FILE_HEADER; at < size;) {
        const int64_t room = size - at - CHUNK_HEADER, length = room < 0 ? 0 : little_endian(bytes + at + 4, 4);
        if (length > room)
            return fx_reject("the WAV ends within the chunk at byte %" PRId64, at);
        chunk *wanted = !memcmp(bytes + at, "fmt ", 4) ? format : !memcmp(bytes + at, "data", 4) ? sound : NULL;
        if (wanted && wanted->data)
            return fx_reject("the WAV has a second '%.4s' chunk", (const char *)bytes + at);
        at += CHUNK_HEADER;
        if (wanted)
            *wanted = (chunk){bytes + at, length};
        at += length;
        at += length % 2 && at < size && !bytes[at]; /* not every writer pads an odd chunk */
    }
    return FX_OK;
}

static fx_status wav_run(fx_call *call) {
    const wav_attributes *wanted = call->attributes;
    chunk format = {0}, sound = {0};
    FX_TRY(find_chunks(call->inputs[0]->data, &format, &sound));
    if (format.size < FORMAT_BYTES || !sound.data)
        return fx_reject("the WAV lacks its %s", sound.data ? "format" : "data");
    const int64_t encoding = little_endian(format.data, 2), channels = little_endian(format.data + 2, 2);
    const int64_t rate = little_endian(format.data + 4, 4), frame = little_endian(format.data + 12, 2);
    const int64_t bits = little_endian(format.data + 14, 2);
    if (encoding != PCM || bits != 16)
        return fx_reject("the WAV must hold 16-bit PCM, not %" PRId64 " bits in encoding %" PRId64, bits, encoding);
    if (!channels || frame != channels * SAMPLE_BYTES || little_endian(format.data + 8, 4) != rate * frame)
        return fx_reject("the WAV's sizes do not suit %" PRId64 " channels at %" PRId64 " Hz", channels, rate);

    const int64_t samples = sound.size / frame;
    const fx_shape shape = {
        2, {wanted->samples < 0 ? samples : wanted->samples, wanted->channels < 0 ? channels : wanted->channels}};
    FX_TRY(fx_create_output(call, 0, &shape));
    FX_TRY(fx_create_output(call, 1, &(fx_shape){0}));
    *(int32_t *)call->outputs[1]->data = (int32_t)rate;
    float *out = memset(call->outputs[0]->data, 0, fx_tensor_bytes(call->outputs[0]));
    for (int64_t i = 0; i < fx_min(samples, shape.dims[0]); i++)
        for (int64_t c = 0; c < shape.dims[1]; c++) {
            const uint8_t *sample = sound.data + i * frame + fx_min(c, channels - 1) * SAMPLE_BYTES;
            *out++ = (float)(int16_t)little_endian(sample, SAMPLE_BYTES) / -INT16_MIN;
        }
    return FX_OK;
}

static fx_status wav_shape(fx_call *call) {
    const wav_attributes *wanted = call->attributes;
    fx_shape shape = {2, {wanted->samples, wanted->channels}};
    if (wanted->samples < 0)
        shape.dims[0] = fx_data_size(call, 0, 0, "samples", 0, UINT32_MAX / SAMPLE_BYTES);
    if (wanted->channels < 0)
        shape.dims[1] = fx_data_size(call, 0, 1, "channels", 1, UINT16_MAX);
    FX_TRY(fx_set_output(call, 0, &shape));
    return fx_set_output(call, 1, &(fx_shape){0});
}

static const fx_op decode_wav = {"decode_wav", FX_DATA_SIZED, sizeof(wav_attributes), 0, wav_shape, wav_run};

fx_value **op_decode_wav(fx_builder *b, fx_value *file, int64_t samples, int64_t channels) {
    fx_expect_dtype(b, file, FX_STRING);
    if (fx_min(samples, channels) < -1 || fx_max(samples, channels) > INT32_MAX)
        fx_build_fail(b, FX_INVALID_MODEL, "it cannot give %" PRId64 " samples of %" PRId64 " channels", samples,
                      channels);
    return fx_emit_many(b, &decode_wav, &(wav_attributes){samples, channels}, 2, (fx_dtype[]){FX_FLOAT32, FX_INT32},
                        FX_VALUES(op_ensure_rank(b, file, 0)));
}
