#include "cpu/kernel/copy.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/threads.h"
#include "cpu/kernel/kernels.h"

enum { FILL_CHUNK = 8192, TRANSPOSE_BLOCK = 32, SHORT_LINE = 4, LONG_STRIP = 256, GATHER_LOOKAHEAD = 8 };

void fx_fill(void *out, const void *block, size_t size, int64_t count) {
    size_t total = size * (size_t)count, done = size;
    if (!total)
        return;
    if (size == 1) {
        memset(out, *(const char *)block, total);
        return;
    }
    if (size == 4 && count <= FILL_CHUNK / 4) {
        uint32_t word;
        memcpy(&word, block, sizeof word);
        const uint32_t __attribute__((vector_size(16))) words = {word, word, word, word};
        int64_t i = 0;
        for (; i + 8 <= count; i += 8) {
            memcpy((uint32_t *)out + i, &words, sizeof words);
            memcpy((uint32_t *)out + i + 4, &words, sizeof words);
        }
        for (; i < count; i++)
            ((uint32_t *)out)[i] = word;
        return;
    }
    /* Double what is there, until it is a chunk that stays in the L1 cache. */
    fx_copy_bytes(out, block, size);
    for (size_t chunk = size; done < total; chunk = chunk < FILL_CHUNK ? done : chunk) {
        size_t bytes = chunk < total - done ? chunk : total - done;
        fx_copy_bytes((char *)out + done, out, bytes);
        done += bytes;
    }
}

void fx_fill_parallel(void *out, const void *block, size_t size, int64_t count, int threads) {
    fx_copy copy = {.size = size};
    fx_copy_add_axis(&copy, count, (int64_t)size, 0);
    fx_copy_run(&copy, out, block, threads);
}

void fx_copy_add_axis(fx_copy *copy, int64_t count, int64_t to_stride, int64_t from_stride) {
    copy->empty |= count == 0;
    if (count <= 1)
        return;
    struct fx_copy_axis *outer = copy->rank ? &copy->axes[copy->rank - 1] : NULL;
    if (outer && outer->to == count * to_stride && outer->from == count * from_stride)
        *outer = (struct fx_copy_axis){outer->count * count, to_stride, from_stride};
    else
        copy->axes[copy->rank++] = (struct fx_copy_axis){count, to_stride, from_stride};
}

static inline void copy_line_of(size_t size, char *to, const char *from, struct fx_copy_axis line) {
    for (int64_t i = 0; i < line.count; i++)
        memcpy(to + i * line.to, from + i * line.from, size);
}

void fx_copy_line(size_t size, char *to, const char *from, struct fx_copy_axis line) {
    if (line.to == (int64_t)size && line.from == line.to)
        fx_copy_bytes(to, from, size * (size_t)line.count);
    else if (line.to == (int64_t)size && line.from == 0)
        fx_fill(to, from, size, line.count);
    else if (size == 4)
        copy_line_of(4, to, from, line);
    else if (size == 8)
        copy_line_of(8, to, from, line);
    else if (size == 2)
        copy_line_of(2, to, from, line);
    else if (size == 1)
        copy_line_of(1, to, from, line);
    else
        for (int64_t i = 0; i < line.count; i++)
            fx_copy_bytes(to + i * line.to, from + i * line.from, size);
}

typedef uint32_t four_words __attribute__((vector_size(16), aligned(1), may_alias));

/* Four lines of words, whose sources lie side by side, written to places `apart` bytes from each other. */
static void transpose_four_lines(char *to, int64_t apart, const char *from, struct fx_copy_axis line) {
    int64_t i = 0;
    for (; i + 4 <= line.count; i += 4, to += 16, from += 4 * line.from) {
        four_words a = *(const four_words *)from, b = *(const four_words *)(from + line.from);
        four_words c = *(const four_words *)(from + 2 * line.from), d = *(const four_words *)(from + 3 * line.from);
        four_words ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5),
                   ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
        four_words cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5),
                   cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
        *(four_words *)to = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
        *(four_words *)(to + apart) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
        *(four_words *)(to + 2 * apart) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
        *(four_words *)(to + 3 * apart) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
    }
    line.count -= i;
    for (int64_t rest = 0; line.count && rest < 4; rest++)
        copy_line_of(4, to + rest * apart, from + rest * 4, line);
}

/* Goes in strips, so that each line of the source is used up while it is cached. */
static void transpose(size_t size, char *to, const char *from, const struct fx_copy_axis *axes) {
    for (int64_t begin = 0; begin < axes[1].count; begin += TRANSPOSE_BLOCK) {
        struct fx_copy_axis strip = {fx_min(TRANSPOSE_BLOCK, axes[1].count - begin), axes[1].to, axes[1].from};
        char *strip_to = to + begin * strip.to;
        const char *strip_from = from + begin * strip.from;
        int64_t i = 0;
        for (; size == 4 && strip.to == 4 && i + 4 <= axes[0].count; i += 4)
            transpose_four_lines(strip_to + i * axes[0].to, axes[0].to, strip_from + i * 4, strip);
        for (; i < axes[0].count; i++)
            fx_copy_line(size, strip_to + i * axes[0].to, strip_from + i * axes[0].from, strip);
    }
}

static void copy_box(size_t size, char *to, const char *from, const struct fx_copy_axis *axes, int rank) {
    if (rank == 1) {
        fx_copy_line(size, to, from, axes[0]);
    } else if (rank == 2 && axes[1].count < SHORT_LINE && axes[0].count > axes[1].count) {
        /* Along the longer axis, in strips that stay cached. */
        for (int64_t begin = 0; begin < axes[0].count; begin += LONG_STRIP)
            for (int64_t i = 0; i < axes[1].count; i++)
                fx_copy_line(
                    size, to + begin * axes[0].to + i * axes[1].to, from + begin * axes[0].from + i * axes[1].from,
                    (struct fx_copy_axis){fx_min(LONG_STRIP, axes[0].count - begin), axes[0].to, axes[0].from});
    } else if (rank == 2 && axes[0].from == (int64_t)size) {
        transpose(size, to, from, axes);
    } else {
        for (int64_t i = 0; i < axes[0].count; i++)
            copy_box(size, to + i * axes[0].to, from + i * axes[0].from, axes + 1, rank - 1);
    }
}

typedef struct {
    const struct fx_copy_axis *axes;
    int rank;
    size_t size;
    char *to;
    const char *from;
} copy_job;

static void copy_range(void *context, int64_t begin, int64_t end) {
    const copy_job *job = context;
    struct fx_copy_axis axes[2 * FX_MAX_RANK];
    memcpy(axes, job->axes, (size_t)job->rank * sizeof *axes);
    axes[0].count = end - begin;
    copy_box(job->size, job->to + begin * axes[0].to, job->from + begin * axes[0].from, axes, job->rank);
}

void fx_copy_run(const fx_copy *copy, void *to, const void *from, int threads) {
    if (copy->empty || !copy->size)
        return;
    copy_job job = {copy->axes, copy->rank, copy->size, to, from};
    if (!job.rank) {
        fx_copy_bytes(to, from, job.size);
        return;
    }
    /* A run that is contiguous on both sides is one larger element. */
    const struct fx_copy_axis *inner = &copy->axes[job.rank - 1];
    if (job.rank > 1 && inner->to == (int64_t)job.size && inner->from == inner->to) {
        job.size *= (size_t)inner->count;
        job.rank--;
    }
    int64_t cost = 2 * (int64_t)job.size;
    for (int axis = 1; axis < job.rank; axis++)
        cost *= job.axes[axis].count;
    fx_parallel_ranges(threads, job.axes[0].count, cost, copy_range, &job);
}

static inline void pick_rows_of(size_t size, char *out, const char *rows, const void *indices, fx_dtype dtype,
                                int64_t count) {
    for (size_t i = 0; dtype == FX_INT32 && i < (size_t)count; i++)
        memcpy(out + i * size, rows + (size_t)((const int32_t *)indices)[i] * size, size);
    for (size_t i = 0; dtype == FX_INT64 && i < (size_t)count; i++)
        memcpy(out + i * size, rows + (size_t)((const int64_t *)indices)[i] * size, size);
}

static void pick_rows(size_t size, char *out, const char *rows, const void *indices, fx_dtype dtype, int64_t count) {
    switch (size) {
    case 1: pick_rows_of(1, out, rows, indices, dtype, count); return;
    case 4: pick_rows_of(4, out, rows, indices, dtype, count); return;
    case 8: pick_rows_of(8, out, rows, indices, dtype, count); return;
    case 16: pick_rows_of(16, out, rows, indices, dtype, count); return;
    case 32: pick_rows_of(32, out, rows, indices, dtype, count); return;
    default: break;
    }
    const int64_t bytes = (int64_t)size;
    for (int64_t i = 0; i < count; i++) {
        if (bytes >= 32 && i + GATHER_LOOKAHEAD < count) {
            const char *ahead = rows + fx_integer_at(indices, dtype, i + GATHER_LOOKAHEAD) * bytes;
            for (int64_t at = 0; at < fx_min(bytes, 256); at += 64)
                __builtin_prefetch(ahead + at);
        }
        fx_copy_bytes(out + i * bytes, rows + fx_integer_at(indices, dtype, i) * bytes, size);
    }
}

static void pick_rows_or_zeros(size_t size, char *out, const char *rows, const void *indices, fx_dtype dtype,
                               int64_t count) {
    for (int64_t begin = 0, end = 0; begin < count; begin = ++end) {
        while (end < count && fx_integer_at(indices, dtype, end) >= 0)
            end++;
        pick_rows(size, out + (size_t)begin * size, rows, (const char *)indices + begin * fx_dtype_sizes[dtype], dtype,
                  end - begin);
        if (end < count)
            memset(out + (size_t)end * size, 0, size);
    }
}

static void gather_range(void *context, int64_t begin, int64_t end) {
    const fx_gather job = *(const fx_gather *)context;
    const int64_t bytes = (int64_t)job.row_bytes;
    while (begin < end) {
        int64_t table = begin / job.picks, first = begin % job.picks, count = fx_min(job.picks - first, end - begin);
        first += table / job.outer * job.picks;
        (job.has_negatives ? pick_rows_or_zeros : pick_rows)(
            job.row_bytes, (char *)job.out + begin * bytes, (const char *)job.data + table * job.rows * bytes,
            (const char *)job.indices + first * fx_dtype_sizes[job.index_dtype], job.index_dtype, count);
        begin += count;
    }
}

void fx_gather_run(const fx_gather *gather, int threads) {
    if (gather->row_bytes)
        fx_parallel_ranges(threads, gather->batches * gather->outer * gather->picks,
                           2 * (int64_t)gather->row_bytes + 16, gather_range, (void *)gather);
}

void fx_index_extremes(const void *indices, fx_dtype dtype, int64_t count, int64_t *least, int64_t *greatest) {
    const fx_kernels *kernels = fx_chosen_kernels();
    int64_t low, high;
    kernels->reducer(FX_MIN, dtype)->rows(&low, indices, 1, count);
    kernels->reducer(FX_MAX, dtype)->rows(&high, indices, 1, count);
    *least = fx_integer_at(&low, dtype, 0);
    *greatest = fx_integer_at(&high, dtype, 0);
}

fx_status fx_check_indices(const fx_tensor *indices, const char *name, int64_t low, int64_t end) {
    if (indices->count > 16) {
        int64_t least, greatest;
        fx_index_extremes(indices->data, indices->dtype, indices->count, &least, &greatest);
        if (least >= low && greatest < end)
            return FX_OK;
    }
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t index = fx_tensor_integer(indices, i);
        if (index < low || index >= end)
            return fx_reject("%s%s = %" PRId64 " is not in [0, %" PRId64 ")", name,
                             indices->shape.rank ? FX_POSITION(&indices->shape, i) : "", index, end);
    }
    return FX_OK;
}

fx_status fx_check_ids(const fx_tensor *ids, const char *name, int64_t end, bool *has_negatives) {
    int64_t least = 0, greatest = -1;
    if (ids->count)
        fx_index_extremes(ids->data, ids->dtype, ids->count, &least, &greatest);
    *has_negatives = least < 0;
    return greatest < end ? FX_OK : fx_check_indices(ids, name, INT64_MIN, end);
}

fx_status fx_check_splits(const fx_tensor *splits, int64_t count) {
    if (!splits->count)
        return fx_reject("the row splits are empty");
    int64_t first = fx_tensor_integer(splits, 0), last = first;
    for (int64_t i = 1; i < splits->count; i++) {
        int64_t split = fx_tensor_integer(splits, i);
        if (split < last)
            return fx_reject("the row splits must be sorted, but splits[%" PRId64 "] = %" PRId64
                             " comes after %" PRId64,
                             i, split, last);
        last = split;
    }
    if (first != 0 || last != count)
        return fx_reject("the row splits must go from 0 to %" PRId64 ", not from %" PRId64 " to %" PRId64, count, first,
                         last);
    return FX_OK;
}
