/* The loops of order_loops.h on one dtype. */

typedef T TYPED(elements) __attribute__((vector_size(VECTOR_BYTES)));
typedef POSITION TYPED(positions) __attribute__((vector_size(VECTOR_BYTES)));

INLINE int64_t TYPED(extreme_of_few)(bool largest, const T *in, int64_t length) {
    T best = largest ? LOWEST : HIGHEST;
    int64_t where = 0;
    for (int64_t i = 0; i < length; i++) {
        /* A mask, since a branch on the data would mostly be mispredicted. */
        where ^= (where ^ i) & -(int64_t)(largest ? in[i] > best : in[i] < best);
        best = largest ? (in[i] > best ? in[i] : best) : (in[i] < best ? in[i] : best);
    }
    return where;
}

/* Each lane keeps its own best. The last vector overlaps the one before it. */
INLINE int64_t TYPED(extreme_of_many)(bool largest, const T *in, int64_t length) {
    TYPED(elements) best = (T)(largest ? LOWEST : HIGHEST) - (TYPED(elements)){0};
    TYPED(positions) where = {0}, lanes;
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    for (int64_t next = 0; next < length; next += LANES) {
        int64_t at = fx_min(next, length - LANES);
        TYPED(elements) x = (TYPED(elements))load(in + at);
        TYPED(positions) better = largest ? x > best : x < best;
        best = CHOOSE(better, x, best);
        where = CHOOSE(better, lanes + (POSITION)at, where);
    }
    T extreme = best[0];
    for (int lane = 1; lane < LANES; lane++)
        extreme = (largest ? best[lane] > extreme : best[lane] < extreme) ? best[lane] : extreme;
    where = CHOOSE(best == extreme, where, INT32_MAX - (TYPED(positions)){0});
    POSITION first = where[0];
    for (int lane = 1; lane < LANES; lane++)
        first = where[lane] < first ? where[lane] : first;
    return first;
}

static void TYPED(extreme_rows)(int64_t *out, const void *in, int64_t rows, int64_t length, bool largest) {
    for (const T *row = in; rows--; row += length)
        if (length < 2 * LANES)
            *out++ = largest ? TYPED(extreme_of_few)(true, row, length) : TYPED(extreme_of_few)(false, row, length);
        else
            *out++ = largest ? TYPED(extreme_of_many)(true, row, length) : TYPED(extreme_of_many)(false, row, length);
}

static void TYPED(extreme_columns)(int64_t *out, const void *in, int64_t rows, int64_t width, int64_t stride,
                                   bool largest) {
    T best[COLUMN_TILE];
    POSITION where[COLUMN_TILE];
    for (int64_t first = 0; first < width; first += COLUMN_TILE) {
        const int64_t count = fx_min(COLUMN_TILE, width - first);
        for (int64_t j = 0; j < count; j++) {
            best[j] = largest ? LOWEST : HIGHEST;
            where[j] = 0;
        }
        for (POSITION row = 0; row < rows; row++) {
            const T *x = (const T *)in + row * stride + first;
#pragma omp simd
            for (int64_t j = 0; j < count; j++) {
                POSITION better = -(POSITION)(largest ? x[j] > best[j] : x[j] < best[j]);
                where[j] ^= (where[j] ^ row) & better;
                best[j] = better ? x[j] : best[j];
            }
        }
        for (int64_t j = 0; j < count; j++)
            out[first + j] = where[j];
    }
}

/* An element's inverted key above its position. No two items are equal, and the least comes first in the result. */
INLINE ITEM TYPED(item)(const T *row, int64_t position) {
    return (ITEM)~TYPED(key)(row[position]) << 8 * sizeof(T) | (ITEM)position;
}

/* Sorts items that come in the order of their positions. Returns whichever of the two lists then holds them. */
static ITEM *TYPED(sort)(ITEM *restrict items, ITEM *restrict spare, int64_t count) {
    if (count <= 4 * LANES || count <= 24) {
        /* Each item's place is the number of lesser ones, which takes no branch to count. */
        for (int64_t i = 0; i < count; i++) {
            int64_t place = 0;
            for (int64_t j = 0; j < count; j++)
                place += items[j] < items[i];
            spare[place] = items[i];
        }
        return spare;
    }
    uint32_t places[sizeof(T)][DIGITS] = {0};
    for (int64_t i = 0; i < count; i++)
        for (size_t pass = 0; pass < sizeof(T); pass++)
            places[pass][(uint8_t)(items[i] >> DIGIT_BITS * (sizeof(T) + pass))]++;
    ITEM *from = items, *to = spare;
    for (size_t pass = 0; pass < sizeof(T); pass++) {
        const size_t shift = DIGIT_BITS * pass;
        if (places[pass][(uint8_t)(from[0] >> 8 * sizeof(T) >> shift)] == count)
            continue;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            uint32_t own = places[pass][digit];
            places[pass][digit] = total;
            total += own;
        }
        for (int64_t i = 0; i < count; i++)
            to[places[pass][(uint8_t)((uint64_t)(from[i] >> 8 * sizeof(T)) >> shift)]++] = from[i];
        ITEM *done = to;
        to = from;
        from = done;
    }
    return from;
}

/* Collects the items from *next on that beat `bar`, until there are `wanted` or up to a block more. */
static int64_t TYPED(collect)(ITEM *items, const T *row, int64_t length, int64_t *next, T bar, int64_t wanted) {
    int64_t count = 0, at = *next;
    for (; at < length && count < wanted; at += FILTER_BLOCK) {
        const int size = (int)fx_min(FILTER_BLOCK, length - at);
        uint32_t beating = 0;
        if (size == FILTER_BLOCK)
            for (int i = 0; i < FILTER_BLOCK; i++)
                beating |= (uint32_t) !(row[at + i] <= bar) << i;
        else
            for (int i = 0; i < size; i++)
                beating |= (uint32_t) !(row[at + i] <= bar) << i;
        for (; beating; beating &= beating - 1)
            items[count++] = TYPED(item)(row, at + __builtin_ctz(beating));
    }
    *next = at;
    return count;
}

/* Keeps the first k of two sorted lists, of which `kept` has k. */
static void TYPED(merge)(ITEM *restrict out, const ITEM *kept, ITEM *fresh, int64_t fresh_count, int64_t k) {
    fresh[fresh_count] = ~(ITEM)0;
    for (int64_t i = 0, taken = 0; i < k; i++) {
        ITEM old = kept[i - taken], new = fresh[taken];
        out[i] = new < old ? new : old;
        taken += new < old;
    }
}

/* Sorts the start of the row. Of the rest, only what beats the k-th so far is sorted and merged in, batch by batch. */
static void TYPED(top)(void *values, int64_t *positions, const void *in, int64_t length, int64_t k, void *scratch) {
    const T *row = in;
    const int64_t room = fx_top_room(length, k), batch = fx_max(k, LEAST_BATCH);
    int64_t next = length <= 4 * k ? length : fx_min(batch, length);
    ITEM *fresh = scratch, *spare = fresh + room, *other = spare + room;
    for (int64_t i = 0; i < next; i++)
        other[i] = TYPED(item)(row, i);
    ITEM *kept = TYPED(sort)(other, spare, next);
    spare = kept == spare ? other : spare;
    while (next < length) {
        T bar = row[(POSITION)kept[k - 1]];
        int64_t count = bar != bar ? 0 : TYPED(collect)(fresh, row, length, &next, bar, batch);
        if (!count)
            break;
        ITEM *sorted = TYPED(sort)(fresh, spare, count), *merged = sorted == spare ? fresh : spare;
        TYPED(merge)(merged, kept, sorted, count, k);
        fresh = sorted;
        spare = kept;
        kept = merged;
    }
    for (int64_t i = 0; i < k; i++)
        ((T *)values)[i] = row[positions[i] = (POSITION)kept[i]];
}

static void TYPED(search)(int64_t *out, const void *sorted, int64_t length, const void *values, int64_t count,
                          bool right) {
    const T *row = sorted;
    for (int64_t i = 0; i < count; i++) {
        const T value = ((const T *)values)[i];
        int64_t first = 0;
        for (int64_t rest = length; rest > 1; rest -= rest / 2) {
            T middle = row[first + rest / 2 - 1];
            first += rest / 2 & -(int64_t)(right ? !(value < middle) : middle < value);
        }
        out[i] = first + (right ? !(value < row[first]) : row[first] < value);
    }
}

static const fx_order_loops TYPED(loops) = {TYPED(extreme_rows), TYPED(extreme_columns), TYPED(top), TYPED(search)};

#undef T
#undef SUFFIX
#undef LOWEST
#undef HIGHEST
