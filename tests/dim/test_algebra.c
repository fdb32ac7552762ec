/* Random formulas, held against the same arithmetic done on numbers. */
#include "dim/solutions.h"
#include "support/check.h"

enum { LEAVES = 3, POINTS = 24, FORMULAS = 4000 };

/* A formula, and its value at each point; FX_DIM_NONE where it has none. */
typedef struct {
    fx_dim dim, at[POINTS];
} sample;

typedef struct {
    fx_arena arena;
    fx_algebra algebra;
    sample leaves[LEAVES];
    int point;
    uint64_t random;
} world;

static int64_t awkward(world *w, bool is_size) {
    static const int64_t values[] = {0, 0, 1, 1, 2, 3, 4, 7, 12, 100, -1, -1, -2, -5};
    return values[next_random(&w->random) % (FX_COUNT(values) - (is_size ? 4 : 0))];
}

static int64_t by_hand(int function, int64_t a, int64_t b) {
    switch (function) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return b ? (int64_t)floor((double)a / (double)b) : FX_DIM_NONE;
    case 4: return b ? a - b * (int64_t)floor((double)a / (double)b) : FX_DIM_NONE;
    case 5: return a < b ? a : b;
    case 6: return a > b ? a : b;
    case 7: return a >= b;
    case 8: return a == b;
    case 9: return a >= 2 || b == 1;
    default: return a < 0 || b < 0 || (a != b && a != 1 && b != 1) ? FX_DIM_NONE : a == 1 ? b : a;
    }
}

static fx_dim one_or_other(fx_dim a, fx_dim b) {
    return fx_plainest_either(fx_dim_at_least(a, 2), fx_dim_equal(b, 1));
}

static fx_dim (*const functions[])(fx_dim, fx_dim) = {fx_dim_add,   fx_dim_sub,   fx_dim_mul,      fx_dim_div,
                                                      fx_dim_mod,   fx_dim_min,   fx_dim_max,      fx_dim_at_least,
                                                      fx_dim_equal, one_or_other, fx_dim_broadcast};

static sample apply(int function, const sample *a, const sample *b) {
    bool any = false;
    sample result;
    for (int p = 0; p < POINTS; p++) {
        bool defined = a->at[p] != FX_DIM_NONE && b->at[p] != FX_DIM_NONE && llabs(a->at[p]) < 1000000 &&
                       llabs(b->at[p]) < 1000000;
        result.at[p] = defined ? by_hand(function, a->at[p], b->at[p]) : FX_DIM_NONE;
        any |= result.at[p] != FX_DIM_NONE;
    }
    result.dim = any ? functions[function](a->dim, b->dim) : FX_DIM_NONE;
    return result;
}

static sample random_formula(world *w, int depth) {
    if (depth && next_random(&w->random) % 5) {
        sample a = random_formula(w, depth - 1), b = random_formula(w, depth - 1);
        return apply((int)(next_random(&w->random) % FX_COUNT(functions)), &a, &b);
    }
    if (next_random(&w->random) % 3)
        return w->leaves[next_random(&w->random) % LEAVES];
    sample number = {awkward(w, false)};
    for (int p = 0; p < POINTS; p++)
        number.at[p] = number.dim;
    return number;
}

static fx_dim leaf_at_point(const fx_atom *leaf, void *context) {
    const world *w = context;
    return w->leaves[leaf->id].at[w->point];
}

/* At the points where `given` is 1. Returns how many were compared. */
static int hold(world *w, fx_dim dim, const sample *expected, const sample *given) {
    fx_range range = fx_dim_range(dim);
    int compared = 0;
    for (w->point = 0; dim != FX_DIM_NONE && w->point < POINTS; w->point++) {
        fx_dim value = fx_dim_rewrite(dim, leaf_at_point, w), want = expected->at[w->point];
        if (want == FX_DIM_NONE || (given && given->at[w->point] != 1))
            continue;
        if (value != want || want < range.low || want > range.high)
            fail_msg("%s, given %s, at a=%ld b=%ld n=%ld gives %ld in [%ld, %ld], not %ld", FX_DIM(dim),
                     FX_DIM(given ? given->dim : 1), w->leaves[0].at[w->point], w->leaves[1].at[w->point],
                     w->leaves[2].at[w->point], value, range.low, range.high, want);
        compared++;
    }
    return compared;
}

static void begin(world *w) {
    static const char *const names[] = {"a", "b", "n"};
    fx_arena_clear(&w->arena);
    w->algebra = (fx_algebra){&w->arena};
    for (int i = 0; i < LEAVES; i++) {
        bool is_size = i < 2;
        w->leaves[i].dim = fx_algebra_leaf(&w->algebra, is_size ? FX_ATOM_AXIS : FX_ATOM_MEASURE, names[i],
                                           is_size ? 0 : INT32_MIN, INT32_MAX, 0)
                               ->dim;
        for (int p = 0; p < POINTS; p++)
            w->leaves[i].at[p] = awkward(w, is_size);
    }
}

static void simplifying_keeps_values_and_bounds(void **unused) {
    world w = {.random = 1};
    int compared = 0;
    for (int i = 0; i < FORMULAS; i++) {
        begin(&w);
        sample formula = random_formula(&w, 3);
        compared += hold(&w, formula.dim, &formula, NULL);
        hold(&w, fx_dim_shorten(formula.dim), &formula, NULL);
        if (fx_holds_in_every_case(formula.dim))
            hold(&w, 1, &formula, NULL);
    }
    fx_arena_clear(&w.arena);
    assert_true(compared > 10 * FORMULAS);
}

static void facts_hold_where_their_condition_does_and_are_forgotten(void **unused) {
    world w = {.random = 2};
    int compared = 0;
    for (int i = 0; i < FORMULAS; i++) {
        begin(&w);
        sample formula = random_formula(&w, 3), left = random_formula(&w, 2), right = random_formula(&w, 1);
        sample condition = apply(7 + i % 2, &left, &right);
        fx_learn(condition.dim);
        compared += hold(&w, fx_dim_resolve(formula.dim), &formula, &condition);
        fx_forget(&w.algebra, 0);
        hold(&w, fx_dim_resolve(formula.dim), &formula, NULL);
    }
    fx_arena_clear(&w.arena);
    assert_true(compared > 3 * FORMULAS);
}

static void formulas_print_as_people_write_them(void **unused) {
    world w = {.random = 3};
    begin(&w);
    fx_dim a = w.leaves[0].dim, b = w.leaves[1].dim;
    assert_string_equal(FX_DIM(fx_dim_add(a, fx_dim_mod(fx_dim_sub(0, a), 4))), "(a + 3) // 4 * 4");
    assert_string_equal(FX_DIM(fx_dim_div(fx_dim_mul(fx_dim_mul(a, 6), b), b)), "6 * a");
    assert_string_equal(FX_DIM(fx_dim_div(fx_dim_div(a, 2), 3)), "a // 6");
    assert_string_equal(FX_DIM(fx_dim_equal(fx_dim_mod(a, 2), 0)), "a % 2 == 0");
    assert_string_equal(FX_DIM(fx_dim_at_least(fx_dim_sub(b, 1), a)), "b >= a + 1");
    assert_string_equal(FX_DIM(fx_dim_equal(fx_dim_mod(a, 16), 8)), "a % 16 == 8");
    assert_string_equal(FX_DIM(fx_dim_equal(a, fx_dim_min(a, 12))), "a <= 12");
    assert_string_equal(FX_DIM(fx_dim_div(fx_dim_mul(a, 384), fx_dim_mul(b, 768))), "a // (2 * b)");
    const fx_dim fits = fx_dim_either(fx_dim_equal(a, 4), fx_dim_equal(a, 1));
    assert_string_equal(FX_DIM(fx_dim_mul(fits, fx_dim_at_least(b, 2))), "(a == 4 or a == 1) and b >= 2");
    assert_string_equal(FX_DIM(fx_dim_not(fits)), "a != 4 and a != 1");
    fx_arena_clear(&w.arena);
}

static fx_dim first_is_sought(const fx_atom *leaf, void *context) {
    return leaf->id ? leaf_at_point(leaf, context) : FX_SOUGHT;
}

static void solutions_are_the_sizes_for_which_a_condition_holds(void **unused) {
    enum { SIZES = 400 };
    world w = {.random = 4};
    int solved = 0, restated = 0;
    for (int i = 0; i < FORMULAS; i++) {
        begin(&w);
        const sample left = random_formula(&w, 3), right = random_formula(&w, 2);
        const fx_dim condition = apply(7 + i % 3, &left, &right).dim;
        w.point = 0;
        const fx_solutions found =
            fx_solve(&w.arena, &(fx_clauses){&(fx_clause){condition, 1}, 1}, 0, first_is_sought, &w);
        if (!fx_dim_is_formula(condition) || !found.period || fx_has_broadcast(condition))
            continue;
        const fx_dim plain = fx_solutions_as_condition(&w.arena, &found, w.leaves[0].dim);
        solved++;
        restated += plain != FX_DIM_NONE;
        for (int64_t size = 0, below = -1; size < SIZES; size++) {
            w.leaves[0].at[0] = size;
            const fx_dim holds = fx_dim_rewrite(condition, leaf_at_point, &w);
            const fx_range nearest = fx_nearest_solutions(&found, size);
            below = holds ? size : below;
            if (nearest.low != below || (nearest.high == size) != holds ||
                (plain != FX_DIM_NONE && fx_dim_rewrite(plain, leaf_at_point, &w) != holds))
                fail_msg("%s, solved as %s, at a=%ld", FX_DIM(condition), FX_DIM(plain), size);
        }
    }
    fx_arena_clear(&w.arena);
    assert_true(solved > FORMULAS / 4 && restated > solved * 9 / 10);
}

static const char *in_words(world *w, fx_dim condition) {
    const fx_solutions found = fx_solve(&w->arena, &(fx_clauses){&(fx_clause){condition, 1}, 1}, 1, first_is_sought, w);
    return fx_solutions_in_words(&w->arena, &found);
}

static void solutions_read_as_people_say_them(void **unused) {
    world w = {.random = 5};
    begin(&w);
    const fx_dim a = w.leaves[0].dim, rest = fx_dim_mod(a, 16);
    assert_null(in_words(&w, fx_dim_at_least(a, 1)));
    assert_string_equal(in_words(&w, fx_dim_at_least(1000000, a)), "at most 1000000");
    assert_string_equal(in_words(&w, fx_dim_equal(fx_dim_div(a, 8), 3)), "from 24 to 31");
    assert_string_equal(in_words(&w, fx_dim_equal(rest, 0)), "a multiple of 16, at least 16");
    assert_string_equal(in_words(&w, fx_dim_equal(fx_dim_mod(fx_dim_ceil_div(a, 2), 16), 0)),
                        "a multiple of 32 or 1 less, at least 31");
    assert_string_equal(in_words(&w, fx_dim_either(fx_dim_equal(a, 1), fx_dim_equal(rest, 8))),
                        "1; or 8 more than a multiple of 16, at least 8");
    assert_string_equal(in_words(&w, fx_dim_either(fx_dim_equal(rest, 3), fx_dim_equal(rest, 8))),
                        "only some sizes, starting with 3, 8, 19, 24, 35, 40");
    fx_arena_clear(&w.arena);
}

static void overflow_gives_no_dimension(void **unused) {
    assert_true(fx_dim_mul(INT64_C(1) << 40, INT64_C(1) << 40) == FX_DIM_NONE);
    assert_true(fx_dim_add(FX_DIM_LIMIT, 1) == FX_DIM_NONE);
    assert_true(fx_dim_div(1, 0) == FX_DIM_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplifying_keeps_values_and_bounds),
        cmocka_unit_test(facts_hold_where_their_condition_does_and_are_forgotten),
        cmocka_unit_test(formulas_print_as_people_write_them),
        cmocka_unit_test(solutions_are_the_sizes_for_which_a_condition_holds),
        cmocka_unit_test(solutions_read_as_people_say_them),
        cmocka_unit_test(overflow_gives_no_dimension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
