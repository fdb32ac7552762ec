#include <inttypes.h>

#include "cpu/ops/strings.h"
#include "ops/decode/primitives.h"

/* ---- Raw numbers ---- */

static void reverse_words(char *bytes, size_t size, size_t word) {
    for (char *first = bytes; first < bytes + size; first += word)
        for (size_t i = 0; i < word / 2; i++) {
            char byte = first[i];
            first[i] = first[word - 1 - i];
            first[word - 1 - i] = byte;
        }
}

static fx_status raw_run(fx_call *call) {
    const fx_tensor *x = call->inputs[0], *out = call->outputs[0];
    const bool fitted = call->input_count > 1;
    const size_t each = fx_element_size(out);
    const size_t size = fitted ? (size_t)fx_tensor_integer(call->inputs[1], 0) : x->count ? fx_strings_of(x)->size : 0;
    for (int64_t i = 0; !fitted && i < x->count; i++)
        if (fx_strings_of(x)[i].size != size)
            return fx_reject("string %" PRId64 " has %zu bytes, and the first has %zu", i, fx_strings_of(x)[i].size,
                             size);
    if (size % each)
        return fx_reject("%zu bytes are not a whole number of %s", size, fx_dtype_name(out->dtype));
    fx_shape shape = x->shape;
    fx_shape_append(&shape, fx_dim_of((int64_t)(size / each)));
    FX_TRY(fx_create_output(call, 0, &shape));
    char *bytes = out->data;
    for (int64_t i = 0; i < x->count; i++) {
        const size_t given = fx_strings_of(x)[i].size < size ? fx_strings_of(x)[i].size : size;
        if (given)
            memcpy(bytes + (size_t)i * size, fx_strings_of(x)[i].data, given);
        memset(bytes + (size_t)i * size + given, 0, size - given);
    }
    if (*(const bool *)call->attributes)
        reverse_words(bytes, fx_tensor_bytes(out), fx_is_complex(out->dtype) ? each / 2 : each);
    fx_settle_booleans(call->outputs[0]);
    return FX_OK;
}

/* ---- Base64 ---- */

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static fx_status write_base64(const fx_call *call, int64_t index, fx_spool *out, void *unused) {
    const fx_string text = fx_input_string(call, 0, index);
    for (size_t at = 0; at < text.size; at += 3) {
        const size_t given = text.size - at < 3 ? text.size - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < given; i++)
            group |= (uint32_t)(uint8_t)text.data[at + i] << (16 - 8 * i);
        char digits[] = "====";
        for (size_t i = 0; i <= given; i++)
            digits[i] = alphabet[group >> (18 - 6 * i) & 63];
        fx_spool_add(out, digits, *(const bool *)call->attributes ? 4 : given + 1);
    }
    return FX_OK;
}

static fx_status encode_run(fx_call *call) {
    return fx_write_strings(call, write_base64, NULL);
}

/* `values` has one more than the value of each byte that is a digit. */
static fx_status read_base64(const fx_call *call, int64_t index, fx_spool *out, void *values) {
    const fx_string text = fx_input_string(call, 0, index);
    size_t size = text.size;
    while (text.size % 4 == 0 && size && size + 2 > text.size && text.data[size - 1] == '=')
        size--;
    if (size % 4 == 1)
        return fx_reject("base64 cannot have %zu digits", size);
    uint32_t bits = 0;
    for (size_t at = 0; at < size; at++) {
        const uint8_t value = ((const uint8_t *)values)[(uint8_t)text.data[at]];
        if (!value)
            return fx_reject("byte %zu of string %" PRId64 " is not a digit of URL-safe base64", at, index);
        bits = bits << 6 | (value - 1U);
        if (at % 4)
            fx_spool_add_char(out, (char)(bits >> (6 - 2 * (at % 4))));
    }
    return FX_OK;
}

static fx_status decode_run(fx_call *call) {
    uint8_t values[256] = {0};
    for (uint8_t i = 0; alphabet[i]; i++)
        values[(uint8_t)alphabet[i]] = i + 1;
    return fx_write_strings(call, read_base64, values);
}

/* ---- Comma-separated values ---- */

static fx_status undouble_quotes(fx_call *call, fx_string *field) {
    char *bytes = fx_arena_try(&call->runtime->strings, field->size);
    if (!bytes)
        return fx_out_of_memory();
    size_t size = 0;
    for (size_t at = 0; at < field->size; at += field->data[at] == '"' ? 2 : 1)
        bytes[size++] = field->data[at];
    *field = (fx_string){bytes, size};
    return FX_OK;
}

/* Each reads the field at *at, and leaves that on the delimiter after it, or at the end. */
static fx_status read_quoted(fx_call *call, fx_string record, size_t *at, fx_string *field) {
    const fx_string quote = {"\"", 1};
    const size_t begin = *at + 1, first = fx_find(record, begin, quote);
    size_t end = first;
    while (end + 1 < record.size && record.data[end + 1] == '"')
        end = fx_find(record, end + 2, quote);
    if (end == record.size)
        return fx_reject("its quotes are not closed");
    *at = end + 1;
    if (*at < record.size && record.data[*at] != (char)((const fx_csv *)call->attributes)->delimiter)
        return fx_reject("a quote inside it is not doubled");
    *field = fx_substring(record, begin, end);
    return end == first ? FX_OK : undouble_quotes(call, field);
}

static fx_status read_bare(fx_call *call, fx_string record, size_t *at, fx_string *field) {
    const fx_csv *csv = call->attributes;
    const size_t begin = *at;
    for (; *at < record.size && record.data[*at] != (char)csv->delimiter; ++*at)
        if (record.data[*at] == '\n' || record.data[*at] == '\r' || (csv->quotes && record.data[*at] == '"'))
            return fx_reject("it holds a quote or a line break, and is not quoted");
    *field = fx_substring(record, begin, *at);
    return FX_OK;
}

static fx_status store_field(const fx_call *call, int output, int64_t row, fx_string field) {
    const fx_tensor *out = call->outputs[output], *fallback = call->inputs[output + 1];
    void *element = (char *)out->data + (size_t)row * fx_element_size(out);
    const bool absent = !field.size || fx_same_string(field, ((const fx_csv *)call->attributes)->absent);
    if (absent && !fallback->count)
        return fx_reject("it is missing, and has no default");
    if (!absent && out->dtype != FX_STRING)
        return fx_read_number(field, out->dtype, element);
    memcpy(element, absent ? fallback->data : &field, fx_element_size(out));
    return FX_OK;
}

/* Line breaks before a field are passed over. */
static fx_status read_record(fx_call *call, int64_t row) {
    const fx_csv *csv = call->attributes;
    const fx_string record = fx_input_string(call, 0, row);
    int found = 0;
    int64_t index = 0;
    for (size_t at = 0; record.size && at <= record.size && (!csv->selected || found < call->output_count); at++) {
        if (at < record.size ? record.data[at] == '\n' || record.data[at] == '\r'
                             : record.data[at - 1] != (char)csv->delimiter)
            continue;
        if (found == call->output_count)
            return fx_reject("it has more than %d fields", found);
        fx_string field = {0};
        bool quoted = csv->quotes && at < record.size && record.data[at] == '"';
        fx_status status = (quoted ? read_quoted : read_bare)(call, record, &at, &field);
        if (!status && (!csv->selected || csv->selected[found] == index))
            status = store_field(call, found++, row, field);
        if (status)
            return fx_in_context(status, "field %" PRId64, index);
        index++;
    }
    return found < call->output_count ? fx_reject("it has %d of the %d fields", found, call->output_count) : FX_OK;
}

static fx_status csv_run(fx_call *call) {
    for (int64_t row = 0; row < call->inputs[0]->count; row++) {
        FX_TRY(fx_poll_string(call, row));
        fx_status status = read_record(call, row);
        if (status)
            return fx_in_context(status, "record %" PRId64, row);
    }
    return FX_OK;
}

/* ---- WAV files of 16-bit PCM ---- */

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
    const fx_wav_attributes *wanted = call->attributes;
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

const fx_kernel fx_cpu_decode_kernels[] = {
    {&fx_op_decode_raw, raw_run}, {&fx_op_encode_base64, encode_run}, {&fx_op_decode_base64, decode_run},
    {&fx_op_decode_csv, csv_run}, {&fx_op_decode_wav, wav_run},       {0},
};
