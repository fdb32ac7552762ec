/* Solutions as a person would state them: a few ranges, each perhaps of multiples. */
#include <inttypes.h>

#include "base/memory.h"
#include "dim/solutions.h"

enum { MOST_PATTERNS = 4, FEWEST_IN_A_SERIES = 3, LONGEST_TABLE = 1 << 18, EXAMPLES = 6 };

/* The sizes from `least` to `greatest` that leave one of `width` remainders, counting from `remainder` on. */
typedef struct {
    int64_t least, greatest, period, remainder, width;
} pattern;

/* From the greatest sizes down. The count is -1 if so few do not state the solutions. */
typedef struct {
    int count;
    pattern items[MOST_PATTERNS];
} patterns;

/* The sizes with this period that end at `top`, as far down as they go. Returns how many they are, or 0 if their
 * remainders are not neighbours. */
static int64_t series_from(const bool *works, int64_t top, int64_t period, pattern *found) {
    *found = (pattern){top, top, period};
    int64_t starts = 0, count = 0;
    for (int64_t size = top; size > top - period; size--) {
        const int64_t before = size == top - period + 1 ? top : size - 1;
        found->width += size >= 0 && works[size];
        if (size >= 0 && works[size] && !(before >= 0 && works[before]) && !starts++)
            found->remainder = size % period;
    }
    for (int64_t size = top; size >= 0 && (size > top - period || works[size] == works[size + period]); size--) {
        found->least = works[size] ? size : found->least;
        count += works[size];
    }
    return period == 1 || (starts == 1 && count >= FEWEST_IN_A_SERIES * found->width) ? count : 0;
}

static bool is_endless(fx_range run, int64_t period) {
    return run.high > FX_MAX_AXIS - period;
}

/* The table goes a few periods past the last break. */
static patterns read_table(const bool *works, int64_t top, int64_t period, int64_t endless_from) {
    patterns found = {0};
    for (; top >= 0; top--) {
        if (!works[top])
            continue;
        const bool endless = top > endless_from;
        pattern best = {0}, other;
        for (int64_t part = 1, most = 0, count; part <= period; part++)
            if (period % part == 0 && (count = series_from(works, top, part, &other)) > most &&
                (!endless || other.least <= top - 2 * period)) {
                most = count;
                best = other;
            }
        if (!best.period || found.count == MOST_PATTERNS)
            return (patterns){-1};
        top = best.least;
        best.greatest = endless ? FX_MAX_AXIS : best.greatest;
        found.items[found.count++] = best;
    }
    return found;
}

static patterns find_patterns(fx_arena *arena, const fx_solutions *solutions) {
    const fx_range *runs = solutions->runs.items;
    const int64_t period = solutions->period;
    if (period == 1 && solutions->runs.count <= MOST_PATTERNS) {
        patterns found = {0};
        for (int i = solutions->runs.count; i--;)
            found.items[found.count++] = (pattern){runs[i].low, runs[i].high, 1};
        return found;
    }
    int64_t last_break = 0;
    for (int i = 0; i < solutions->runs.count; i++)
        last_break = fx_max(last_break, is_endless(runs[i], period) ? runs[i].low : runs[i].high);
    const int64_t top = last_break + (FEWEST_IN_A_SERIES + 1) * period;
    if (!period || top >= LONGEST_TABLE)
        return (patterns){-1};
    bool *works = FX_NEW(arena, bool, top + 1);
    for (int i = 0; i < solutions->runs.count; i++)
        for (int64_t size = runs[i].low; size <= fx_min(runs[i].high, top); size += period)
            works[size] = true;
    return read_table(works, top, period, last_break);
}

static void add_series(fx_text *text, const pattern *one) {
    const int64_t last = (one->remainder + one->width - 1) % one->period;
    if (one->width > 1 && (!last || !one->remainder))
        fx_text_add(text, "a multiple of %" PRId64 " or %s%" PRId64 " %s", one->period, one->width > 2 ? "up to " : "",
                    one->width - 1, last ? "more" : "less");
    else if (last < one->remainder)
        fx_text_add(text, "from %" PRId64 " less to %" PRId64 " more than a multiple of %" PRId64,
                    one->period - one->remainder, last, one->period);
    else if (one->width > 1)
        fx_text_add(text, "%" PRId64 " to %" PRId64 " more than a multiple of %" PRId64, one->remainder, last,
                    one->period);
    else if (last)
        fx_text_add(text, "%" PRId64 " more than a multiple of %" PRId64, last, one->period);
    else
        fx_text_add(text, "a multiple of %" PRId64, one->period);
}

static void add_pattern(fx_text *text, const pattern *one) {
    if (one->period > 1) {
        add_series(text, one);
        fx_text_add(text, ", ");
    }
    if (one->least == one->greatest)
        fx_text_add(text, "%" PRId64, one->least);
    else if (one->greatest == FX_MAX_AXIS)
        fx_text_add(text, "at least %" PRId64, one->least);
    else if (one->least == 1)
        fx_text_add(text, "at most %" PRId64, one->greatest);
    else
        fx_text_add(text, "from %" PRId64 " to %" PRId64, one->least, one->greatest);
}

const char *fx_solutions_in_words(fx_arena *arena, const fx_solutions *solutions) {
    const patterns found = find_patterns(arena, solutions);
    const pattern *last = found.items;
    if (found.count == 1 && last->period == 1 && last->least <= 1 && last->greatest == FX_MAX_AXIS)
        return NULL;
    fx_text text = {0};
    for (int i = found.count; i-- > 0;) {
        add_pattern(&text, &found.items[i]);
        fx_text_add(&text, "%s",
                    !i                                                           ? ""
                    : found.items[i].period > 1 || found.items[i - 1].period > 1 ? "; or "
                                                                                 : " or ");
    }
    int64_t size = 0;
    for (int i = 0; found.count < 0 && i < EXAMPLES && (size = fx_nearest_solutions(solutions, size + 1).high) > 0; i++)
        fx_text_add(&text, "%s%" PRId64, i ? ", " : "only some sizes, starting with ", size);
    return fx_arena_text(arena, &text);
}

/* A bound is left out where the series has no size beyond it. */
static fx_dim as_condition(const pattern *one, fx_dim size) {
    if (one->least == one->greatest)
        return fx_dim_equal(size, one->least);
    fx_dim condition = 1;
    int64_t gap = 1;
    if (one->period > 1) {
        const fx_dim shifted = fx_dim_mod(fx_dim_add(size, (one->period - one->remainder) % one->period), one->period);
        condition = one->width > 1 ? fx_dim_at_least(one->width - 1, shifted)
                                   : fx_dim_equal(fx_dim_mod(size, one->period), one->remainder);
        gap = one->least % one->period == one->remainder ? one->period - one->width + 1 : 1;
    }
    if (one->least >= gap)
        condition = fx_dim_mul(condition, fx_dim_at_least(size, one->least));
    return fx_dim_mul(condition, fx_dim_at_least(one->greatest, size));
}

fx_dim fx_solutions_as_condition(fx_arena *arena, const fx_solutions *solutions, fx_dim size) {
    const patterns found = find_patterns(arena, solutions);
    fx_dim condition = found.count < 0 ? FX_DIM_NONE : 0;
    for (int i = 0; i < found.count; i++)
        condition = fx_dim_either(condition, as_condition(&found.items[i], size));
    return condition;
}
