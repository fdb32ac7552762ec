#include <float.h>

#include "cpu/kernel/attention.h"
#include "support/guarded.h"

enum { BATCH = FX_FIRST_OTHER_AXIS, TIME, HEAD, GROUP, AXES, MOST_KEYS = 140 };

/* Over these axes, of which the last is contiguous. The list ends with -1. */
static fx_attention_operand new_operand(fx_dtype dtype, const int64_t *sizes, const int *axes) {
    fx_attention_operand operand = {0};
    int rank = 0;
    int64_t count = 1;
    while (axes[rank] >= 0)
        rank++;
    for (; rank--; count *= sizes[axes[rank]])
        operand.strides[axes[rank]] = sizes[axes[rank]] == 1 ? 0 : count;
    const array made = whole_numbers(dtype, count, -16, 16);
    for (int64_t i = 0; dtype == FX_FLOAT32 && i < count; i++)
        set(made, i, get(made, i) / 16);
    operand.data = made.data;
    return operand;
}

#define OPERAND(dtype, sizes, ...) new_operand(dtype, sizes, (const int[]){__VA_ARGS__, -1})

static double element(const fx_attention_operand *operand, fx_dtype dtype, const int64_t *position) {
    int64_t offset = 0;
    for (int axis = 0; axis < AXES; axis++)
        offset += position[axis] * operand->strides[axis];
    return get((array){dtype, 0, operand->data}, offset);
}

static double apply_steps(const fx_attention_job *job, int begin, int end, const int64_t *position, double x) {
    for (int i = begin; i < end; i++) {
        const fx_score_step *step = &job->steps->at[i];
        const double y = step->has_mask
                             ? element(&job->masks[i], fx_has_boolean_mask(step) ? FX_BOOL : FX_FLOAT32, position)
                             : step->constant;
        switch (step->function) {
        case FX_SCORE_ADD: x += y; break;
        case FX_SCORE_SUB: x -= y; break;
        case FX_SCORE_MUL: x *= y; break;
        case FX_SCORE_KEEP_IF: x = y != 0 ? x : step->constant; break;
        case FX_SCORE_KEEP_UNLESS: x = y != 0 ? step->constant : x; break;
        default: x = tanh(x);
        }
    }
    return x;
}

/* Where a row lies once rows are packed, or -1 if it is left out. */
static int64_t packed_row(const uint8_t *flags, int64_t item, int64_t length, int64_t at) {
    int64_t before = 0;
    for (int64_t i = 0; flags && i < item * length + at; i++)
        before += flags[i];
    return !flags ? at : flags[item * length + at] ? before : -1;
}

/* Of the key or value at `key` in the masks. */
static double key_element(const fx_attention_job *job, const fx_attention_operand *parts, int64_t key,
                          int64_t *position) {
    const int part = !job->key_rows && key >= job->part_sizes[0];
    position[FX_KEY_AXIS] =
        packed_row(job->key_rows, position[BATCH], job->sizes[FX_KEY_AXIS], key) - part * job->part_sizes[0];
    const double value = element(&parts[part], FX_FLOAT32, position);
    position[FX_KEY_AXIS] = key;
    return value;
}

static void check_query(const fx_attention_job *job, int64_t *position, int64_t row) {
    const int64_t keys = job->sizes[FX_KEY_AXIS], time = position[TIME];
    double weights[MOST_KEYS], peak = -INFINITY, total = 0;
    bool present[MOST_KEYS];
    for (int64_t key = 0; key < keys; key++) {
        present[key] = packed_row(job->key_rows, position[BATCH], keys, key) >= 0;
        double score = 0;
        position[TIME] = row;
        for (int64_t i = 0; present[key] && i < job->sizes[FX_DEPTH_AXIS]; i++) {
            position[FX_DEPTH_AXIS] = i;
            score += key_element(job, job->keys, key, position) * element(&job->query, FX_FLOAT32, position);
        }
        position[TIME] = time;
        position[FX_KEY_AXIS] = key;
        weights[key] =
            present[key] ? apply_steps(job, 0, job->steps->before_softmax, position, score * job->scale) : -INFINITY;
        peak = greater_of(peak, weights[key]);
    }
    for (int64_t key = 0; key < keys; key++)
        total += weights[key] = exp(weights[key] - peak);
    for (int64_t key = 0; key < keys; key++) {
        position[FX_KEY_AXIS] = key;
        weights[key] = apply_steps(job, job->steps->before_softmax, job->steps->count, position, weights[key] / total);
    }
    position[TIME] = row;
    for (int64_t i = 0; i < job->sizes[FX_WIDTH_AXIS]; i++) {
        double expected = 0;
        position[FX_WIDTH_AXIS] = i;
        for (int64_t key = 0; key < keys; key++)
            expected += present[key] ? weights[key] * key_element(job, job->values, key, position) : 0;
        const double got = element(&job->out, FX_FLOAT32, position);
        assert_near((array){FX_FLOAT64, 1, (void *)&got}, 0, expected, 32 * FLT_EPSILON);
    }
    position[TIME] = time;
}

static void add_random_step(fx_attention_job *job, fx_score_steps *steps, float fill) {
    static const int forms[][AXES] = {{BATCH, FX_KEY_AXIS, -1},
                                      {TIME, FX_KEY_AXIS, -1},
                                      {BATCH, TIME, -1},
                                      {BATCH, HEAD, GROUP, TIME, FX_KEY_AXIS, -1},
                                      {FX_KEY_AXIS, TIME, HEAD, -1}};
    fx_score_step *step = &steps->at[steps->count];
    step->function = (fx_score_function)random_below(FX_SCORE_TANH + 1);
    step->has_mask = fx_has_boolean_mask(step) || (step->function != FX_SCORE_TANH && random_below(4));
    step->constant = fx_has_boolean_mask(step) ? fill : 0.5F;
    if (fill == 0 && step->function <= FX_SCORE_SUB)
        step->function = FX_SCORE_MUL;
    if (step->has_mask)
        job->masks[steps->count] = new_operand(fx_has_boolean_mask(step) ? FX_BOOL : FX_FLOAT32, job->sizes,
                                               forms[random_below(FX_COUNT(forms))]);
    /* Whole blocks of keys that are hidden are skipped. */
    const fx_attention_operand *mask = &job->masks[steps->count++];
    const int64_t keys = job->sizes[FX_KEY_AXIS], kept = random_below(keys), rows = job->sizes[TIME];
    if (fx_has_boolean_mask(step) && mask->strides[FX_KEY_AXIS] == 1 && mask->strides[TIME] == keys && random_below(2))
        for (int64_t i = 0, flips = random_below(2); i < rows * keys; i++)
            ((uint8_t *)mask->data)[i] = (i % keys <= kept) ^ flips;
}

/* Makes flags for the batch and an axis, and changes the sizes to those of packed rows. */
static void add_flags(const uint8_t **flags, int axis, int64_t *sizes) {
    const array made = whole_numbers(FX_BOOL, sizes[BATCH] * sizes[axis], 0, 1);
    const bool is_dense = random_below(2);
    int64_t count = 0;
    for (int64_t i = 0; i < made.count; i++) {
        set(made, i, is_dense ? random_below(40) > 0 : get(made, i));
        count += (int64_t)get(made, i);
    }
    *flags = made.data;
    sizes[BATCH] = 1;
    sizes[axis] = count;
}

static void check_random_case(void) {
    static const int64_t times[] = {1, 2, 3, 5, 8, 16, 17, 33, 50}, keys[] = {1, 2, 7, 9, 16, 40, 64, 65, MOST_KEYS};
    static const int64_t widths[] = {1, 3, 8, 16, 20, 64, 70};
    fx_score_steps steps = {0};
    fx_attention_job job = {&steps, 0.25F, AXES, 1, .batch_axis = BATCH, .time_axis = TIME};
    int64_t *sizes = job.sizes, own[FX_ATTENTION_AXES];
    sizes[BATCH] = 1 + random_below(2);
    sizes[HEAD] = 1 + random_below(2);
    sizes[GROUP] = random_below(3) ? 1 : 3;
    sizes[TIME] = times[random_below(FX_COUNT(times))];
    job.part_sizes[0] = sizes[FX_KEY_AXIS] = keys[random_below(FX_COUNT(keys))];
    sizes[FX_DEPTH_AXIS] = widths[random_below(FX_COUNT(widths))];
    sizes[FX_WIDTH_AXIS] = widths[random_below(FX_COUNT(widths))];
    describe("%d queries, %d keys, depth %d and width %d", (int)sizes[TIME], (int)sizes[FX_KEY_AXIS],
             (int)sizes[FX_DEPTH_AXIS], (int)sizes[FX_WIDTH_AXIS]);
    for (int64_t count = random_below(3); count--; steps.before_softmax++)
        add_random_step(&job, &steps, random_below(4) ? -3.0F : -INFINITY);
    if (!random_below(3))
        add_random_step(&job, &steps, 0);

    memcpy(own, sizes, sizeof own);
    if (!random_below(3))
        add_flags(&job.query_rows, TIME, own);
    job.query = OPERAND(FX_FLOAT32, own, BATCH, TIME, HEAD, GROUP, FX_DEPTH_AXIS);
    job.out = OPERAND(FX_FLOAT32, own, BATCH, HEAD, GROUP, TIME, FX_WIDTH_AXIS);
    memcpy(own, sizes, sizeof own);
    if (!random_below(3)) {
        add_flags(&job.key_rows, FX_KEY_AXIS, own);
    } else if (random_below(2)) {
        job.part_count = 2;
        job.part_sizes[1] = random_below(sizes[FX_KEY_AXIS] + 1);
        job.part_sizes[0] -= job.part_sizes[1];
    }
    for (int part = 0; part < job.part_count; part++) {
        own[FX_KEY_AXIS] = job.key_rows ? own[FX_KEY_AXIS] : job.part_sizes[part];
        job.keys[part] = OPERAND(FX_FLOAT32, own, BATCH, FX_KEY_AXIS, HEAD, FX_DEPTH_AXIS);
        job.values[part] = OPERAND(FX_FLOAT32, own, BATCH, HEAD, FX_KEY_AXIS, FX_WIDTH_AXIS);
    }
    if (own[FX_KEY_AXIS] && !random_below(8))
        ((float *)job.values[job.part_count - 1].data)[(own[FX_KEY_AXIS] - 1) * sizes[FX_WIDTH_AXIS]] = NAN;
    assert_ok(fx_attend(&job, 2, NULL));

    for (int64_t i = 0; i < sizes[BATCH] * sizes[TIME] * sizes[HEAD] * sizes[GROUP]; i++) {
        int64_t position[AXES] = {0};
        for (int64_t axis = BATCH, rest = i; axis < AXES; rest /= sizes[axis++])
            position[axis] = rest % sizes[axis];
        const int64_t row = packed_row(job.query_rows, position[BATCH], sizes[TIME], position[TIME]);
        if (row >= 0 && (position[TIME] % 7 == 0 || position[TIME] + 3 > sizes[TIME] || sizes[FX_KEY_AXIS] < 10))
            check_query(&job, position, row);
    }
    free_arrays();
}

static void attention_is_as_in_scalar_code(void **unused) {
    for (int i = 0; i < 600; i++)
        check_random_case();
}

/* Two items of four rows. Gives the flags of the keys as bits, the first item's lowest. */
static unsigned seen_under(const float *bias, const char *flagged, bool closes, bool *has_nan) {
    const fx_score_steps steps = {1, 1, {{FX_SCORE_ADD, true}}};
    uint8_t queries[8], seen[8];
    for (int i = 0; i < 8; i++)
        queries[i] = flagged[i] == '1';
    const fx_attention_job job = {&steps,
                                  .axis_count = TIME + 1,
                                  .sizes = {[FX_KEY_AXIS] = 4, [BATCH] = 2, [TIME] = 4},
                                  .masks = {{(void *)bias, {[FX_KEY_AXIS] = 1, [TIME] = 4}}},
                                  .query_rows = queries,
                                  .batch_axis = BATCH,
                                  .time_axis = TIME};
    assert_ok(fx_find_seen_keys(&job, closes, seen, has_nan, NULL));
    unsigned bits = 0;
    for (int i = 0; i < 8; i++)
        bits |= (unsigned)seen[i] << i;
    return bits;
}

static void keys_are_seen_unless_surely_hidden(void **unused) {
    const float no = -1e4F;
    float window[] = {0, no, no, no, 0, 0, no, no, no, 0, 0, no, no, no, 0, 0};
    bool has_nan = true;
    assert_int_equal(seen_under(window, "00100000", false, &has_nan), 0x06);
    assert_false(has_nan);
    assert_int_equal(seen_under(window, "00101000", true, &has_nan), 0x17);
    window[3] = -1000; /* which a large score would make up for */
    assert_int_equal(seen_under(window, "10000000", false, &has_nan), 0x09);
    window[0] = window[3] = no; /* so all are alike */
    assert_int_equal(seen_under(window, "00001000", false, &has_nan), 0xf0);
    for (int key = 0; key < 4; key++)
        window[key] = -INFINITY;
    assert_int_equal(seen_under(window, "00010000", false, &has_nan), 0x0c);
    assert_true(has_nan);
}

int main(void) {
    const struct CMUnitTest tests[] = {KERNEL_TEST(attention_is_as_in_scalar_code),
                                       KERNEL_TEST(keys_are_seen_unless_surely_hidden)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
