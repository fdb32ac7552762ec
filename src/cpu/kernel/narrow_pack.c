/* Packing goes line by line through the plain tensor. A piece of a line is first encoded as units, which are 16-bit
 * floats or bytes, and those are then put in their places. A unit of nibbles holds two rows. */
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/kernel/copy.h"
#include "cpu/kernel/narrow_loops.h"

/* The units of a piece: a multiple of every panel's width. */
enum { PIECE = 1024, RELEASED_AT_ONCE = 1 << 20, LARGEST_CODE = 127 };

int fx_narrow_width(void) {
    return fx_chosen_kernels()->narrow->width;
}

static bool is_scaled(const fx_narrow_matrix *matrix) {
    return matrix->format == FX_BYTES && fx_is_float(matrix->stored);
}

static int64_t unit_bytes(const fx_narrow_matrix *matrix) {
    return matrix->format < FX_BYTES ? 2 : 1;
}

static int64_t units_of_column(const fx_narrow_matrix *matrix) {
    return matrix->format == FX_NIBBLES ? matrix->k / 2 : matrix->k;
}

static int64_t line_count(const fx_narrow_matrix *matrix) {
    return matrix->transposed ? matrix->n : units_of_column(matrix);
}

static int64_t line_length(const fx_narrow_matrix *matrix) {
    return matrix->transposed ? units_of_column(matrix) : matrix->n;
}

int64_t fx_narrow_line_bytes(const fx_narrow_matrix *matrix) {
    return line_length(matrix) * fx_dtype_sizes[matrix->stored];
}

static int64_t bytes_of_panels(const fx_narrow_matrix *matrix) {
    return fx_ceil_div(matrix->n, matrix->width) * fx_narrow_panel_bytes(matrix);
}

size_t fx_narrow_bytes(const fx_narrow_matrix *matrix) {
    return (size_t)(bytes_of_panels(matrix) + (is_scaled(matrix) ? matrix->n * (int64_t)sizeof(float) : 0));
}

const float *fx_narrow_scales(const fx_narrow_matrix *matrix, const void *packed) {
    return is_scaled(matrix) ? (const float *)((const char *)packed + bytes_of_panels(matrix)) : NULL;
}

/* `count` units of a line, from `first` on. */
typedef struct {
    const fx_narrow_matrix *matrix;
    char *packed, *plain; /* the second is the start of the line */
    int64_t line, first, count;
    _Alignas(FX_ALIGNMENT) uint8_t units[2 * PIECE];
    float floats[PIECE];
} piece;

static bool next_piece(piece *part) {
    part->first += part->count;
    part->count = fx_min(PIECE, line_length(part->matrix) - part->first);
    return part->count;
}

static void start_line(piece *part, char *plain, int64_t line) {
    part->plain = plain;
    part->line = line;
    part->first = part->count = 0;
}

static char *elements_of(const piece *part) {
    return part->plain + part->first * fx_dtype_sizes[part->matrix->stored];
}

/* One for the whole piece if the matrix is transposed, and else one for each unit. */
static float *scales_of(const piece *part) {
    return (float *)fx_narrow_scales(part->matrix, part->packed) +
           (part->matrix->transposed ? part->line : part->first);
}

static void move_run(bool packs, int64_t size, char *packed, int64_t stride, uint8_t *units, int64_t count) {
    if (packs)
        fx_copy_line((size_t)size, packed, (char *)units, (struct fx_copy_axis){count, stride, size});
    else
        fx_copy_line((size_t)size, (char *)units, packed, (struct fx_copy_axis){count, size, stride});
}

static void move_units(piece *part, bool packs) {
    const fx_narrow_matrix *matrix = part->matrix;
    const int64_t unit = unit_bytes(matrix), word = fx_word_bytes(matrix->format), width = matrix->width;
    const int64_t panel = fx_narrow_panel_bytes(matrix), line = part->line;
    if (matrix->transposed) {
        const int64_t words = fx_ceil_div(part->count * unit, word);
        memset(part->units + part->count * unit, 0, (size_t)(words * word - part->count * unit));
        move_run(packs, word, part->packed + line / width * panel + line % width * word + part->first * unit * width,
                 width * word, part->units, words);
        return;
    }
    char *row = part->packed + part->first / width * panel + line * unit / word * width * word + line * unit % word;
    for (int64_t done = 0; done < part->count; done += width, row += panel)
        move_run(packs, unit, row, word, part->units + done * unit, fx_min(width, part->count - done));
}

static void flip_signs(piece *part) {
    const uint8_t flip = !part->matrix->is_signed ? 0 : part->matrix->format == FX_NIBBLES ? 0x88 : 0x80;
    for (int64_t i = 0, count = part->count; i < count; i++)
        part->units[i] ^= flip;
}

/* Turns two bytes that each have two columns of one row into two that each have two rows of one column, and back. */
static void exchange_nibbles(uint8_t first, uint8_t second, uint8_t *low, uint8_t *high) {
    *low = (uint8_t)((first & 0x0f) | second << 4);
    *high = (uint8_t)(first >> 4 | (second & 0xf0));
}

static const float *read_floats(piece *part) {
    if (part->matrix->stored == FX_FLOAT32)
        return (const float *)elements_of(part);
    fx_convert(part->floats, FX_FLOAT32, elements_of(part), part->matrix->stored, part->count);
    return part->floats;
}

/* As integers, by which a NaN is the largest. */
static int32_t magnitude_of(const float *value) {
    int32_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits & INT32_MAX;
}

static void note_magnitudes(piece *part) {
    const float *floats = read_floats(part);
    float *scales = scales_of(part);
    const int64_t count = part->count;
    if (part->matrix->transposed) {
        int32_t most = magnitude_of(scales);
        for (int64_t i = 0; i < count; i++)
            most = magnitude_of(floats + i) > most ? magnitude_of(floats + i) : most;
        memcpy(scales, &most, sizeof most);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        const int32_t own = magnitude_of(floats + i), before = magnitude_of(scales + i);
        const int32_t most = own > before ? own : before;
        memcpy(scales + i, &most, sizeof most);
    }
}

/* A scale stays normal, so that no division by it overflows. */
static float scale_for(float magnitude) {
    return isfinite(magnitude) ? fmaxf(magnitude / LARGEST_CODE, 0x1p-126F) : NAN;
}

/* Next to this power of two, the low bits of a float are the nearest integer. */
static uint8_t code_of(float quotient) {
    const float shifted = quotient + 0x1.8p23F;
    return (uint8_t)magnitude_of(&shifted);
}

static void quantise(piece *part) {
    const float *restrict floats = read_floats(part), *restrict scales = scales_of(part);
    uint8_t *restrict units = part->units;
    const int64_t count = part->count;
    if (part->matrix->transposed)
        for (int64_t i = 0; i < count; i++)
            units[i] = code_of(floats[i] / scales[0]);
    else
        for (int64_t i = 0; i < count; i++)
            units[i] = code_of(floats[i] / scales[i]);
}

static fx_dtype unit_dtype(const fx_narrow_matrix *matrix) {
    return matrix->format == FX_BFLOATS ? FX_BFLOAT16 : matrix->format == FX_HALVES ? FX_FLOAT16 : matrix->stored;
}

static void encode(piece *part) {
    const fx_narrow_matrix *matrix = part->matrix;
    if (is_scaled(matrix)) {
        quantise(part);
    } else if (matrix->pairs_columns) {
        const uint8_t *upper = (uint8_t *)part->plain + part->first / 2, *lower = upper + matrix->n / 2;
        for (int64_t i = 0, count = part->count / 2; i < count; i++)
            exchange_nibbles(upper[i], lower[i], part->units + 2 * i, part->units + 2 * i + 1);
    } else {
        fx_convert(part->units, unit_dtype(matrix), elements_of(part), matrix->stored, part->count);
    }
    if (matrix->format >= FX_BYTES)
        flip_signs(part);
}

static void decode(piece *part) {
    const fx_narrow_matrix *matrix = part->matrix;
    const int64_t count = part->count;
    if (matrix->format >= FX_BYTES)
        flip_signs(part);
    if (is_scaled(matrix)) {
        const float *scales = scales_of(part), first = scales[0];
        for (int64_t i = 0; i < count; i++)
            part->floats[i] = (float)(int8_t)part->units[i] * first;
        for (int64_t i = 0; !matrix->transposed && i < count; i++)
            part->floats[i] = (float)(int8_t)part->units[i] * scales[i];
        fx_convert(elements_of(part), matrix->stored, part->floats, FX_FLOAT32, count);
    } else if (matrix->pairs_columns) {
        uint8_t *upper = (uint8_t *)part->plain + part->first / 2, *lower = upper + matrix->n / 2;
        for (int64_t i = 0; i < count / 2; i++) /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): set by a copy */
            exchange_nibbles(part->units[2 * i], part->units[2 * i + 1], upper + i, lower + i);
    } else {
        fx_convert(elements_of(part), matrix->stored, part->units, unit_dtype(matrix), count);
    }
}

static void clear_padding(char *packed, const fx_narrow_matrix *matrix) {
    const int64_t panel = fx_narrow_panel_bytes(matrix), all = bytes_of_panels(matrix);
    const int64_t row = (int64_t)matrix->width * fx_word_bytes(matrix->format);
    if (matrix->n % matrix->width)
        memset(packed + all - panel, 0, (size_t)panel);
    if (!matrix->transposed && matrix->k % fx_rows_per_word(matrix->format))
        for (int64_t end = panel; end <= all; end += panel)
            memset(packed + end - row, 0, (size_t)row);
}

static void find_scales(piece *part, char *plain) {
    const fx_narrow_matrix *matrix = part->matrix;
    float *scales = memset((float *)fx_narrow_scales(matrix, part->packed), 0, (size_t)matrix->n * sizeof(float));
    for (int64_t line = 0; line < line_count(matrix); line++)
        for (start_line(part, plain + line * fx_narrow_line_bytes(matrix), line); next_piece(part);)
            note_magnitudes(part);
    for (int64_t i = 0; i < matrix->n; i++)
        scales[i] = scale_for(scales[i]);
}

/* Gives the system the whole pages between two addresses. Returns where the next such range starts. */
static char *release_pages(char *begin, char *end) {
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    begin += -(uintptr_t)begin % page;
    end -= (uintptr_t)end % page;
    if (begin < end)
        madvise(begin, (size_t)(end - begin), MADV_DONTNEED);
    return end;
}

void fx_narrow_pack(void *packed, void *plain, const fx_narrow_matrix *matrix, bool consumes) {
    piece part = {.matrix = matrix, .packed = packed};
    const int64_t lines = line_count(matrix), bytes = fx_narrow_line_bytes(matrix);
    char *kept = plain, *next = plain;
    clear_padding(packed, matrix);
    if (is_scaled(matrix))
        find_scales(&part, plain);
    for (int64_t line = 0; line < lines; line++) {
        for (start_line(&part, next, line); next_piece(&part);) {
            encode(&part);
            move_units(&part, true);
        }
        next += bytes;
        if (consumes && next - kept >= RELEASED_AT_ONCE)
            kept = release_pages(kept, next);
    }
}

void fx_narrow_unpack_line(void *out, const void *packed, const fx_narrow_matrix *matrix, int64_t line) {
    piece part; /* its buffers are not cleared, which would cost more than a line does */
    part.matrix = matrix;
    part.packed = (char *)packed;
    for (start_line(&part, out, line); next_piece(&part);) {
        move_units(&part, false);
        decode(&part);
    }
}

void fx_narrow_unpack(void *plain, const void *packed, const fx_narrow_matrix *matrix) {
    for (int64_t line = 0; line < line_count(matrix); line++)
        fx_narrow_unpack_line((char *)plain + line * fx_narrow_line_bytes(matrix), packed, matrix, line);
}
