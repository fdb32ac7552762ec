/* The program cache, on graphs that hold only a number. `make test-full` runs it under ThreadSanitizer. */
#include "exec/cache.h"
#include "support/check.h"

enum { THREADS = 4, REQUESTS = 20000, SHARED_KEYS = 16 };

/* What the filler does for keys that are not just numbers. All from REFUSED down are refused. */
enum { RAISES_VERSION = -1, DROPS_OTHERS = -2, CANCELLED = -3, EXHAUSTED = -4, REFUSED = -5 };

static fx_program_cache cache;
static _Atomic int version;
static atomic_int fills, live_graphs, faults;

typedef struct {
    int64_t key;
    int lone_uses; /* not atomic, so that ThreadSanitizer sees two leases that are alone at once */
} product;

static fx_status guard(void *owner, void (*body)(void *), void *context) {
    return fx_guard(body, context);
}

static int set_up(void **unused) {
    cache = (fx_program_cache){.guard = guard, .version = &version, .mutex = PTHREAD_MUTEX_INITIALIZER};
    version = fills = 0;
    return 0;
}

static int tear_down(void **unused) {
    fx_program_cache_clear(&cache);
    return live_graphs + faults;
}

static void count_freed(void *unused) {
    live_graphs--;
}

static void *fill(fx_graph *graph, void *context) {
    const int64_t key = *(const int64_t *)context;
    fills++;
    live_graphs++;
    fx_arena_own(&graph->arena, count_freed, NULL);
    if (key == RAISES_VERSION)
        version = 1;
    else if (key == DROPS_OTHERS)
        fx_drop_programs(&cache);
    else if (key == CANCELLED || key == EXHAUSTED)
        fx_raise(key == CANCELLED ? fx_fail(FX_CANCELLED, "cancelled") : fx_out_of_memory());
    else if (key <= REFUSED)
        fx_raise(fx_fail(FX_UNSUPPORTED, "refused %d", (int)key));
    return fx_arena_copy(&graph->arena, &(product){.key = key}, sizeof(product));
}

static fx_status begin(int64_t key, fx_lease *lease) {
    return fx_lease_begin(&cache, &key, sizeof key, fill, &key, lease);
}

/* Returns how many graphs had to be filled. */
static int use(int64_t key) {
    const int before = fills;
    fx_lease lease;
    fx_status status = begin(key, &lease);
    if (!status) {
        product *made = lease.result;
        faults += made->key != key;
        if (lease.alone)
            made->lone_uses++;
        fx_lease_end(&lease);
    }
    faults += (status != FX_OK) != (key <= CANCELLED);
    fx_status_free(status);
    return fills - before;
}

static void the_least_recently_used_goes_past_the_limit(void **unused) {
    for (int key = 0; key < FX_MAX_CACHED_PROGRAMS; key++)
        assert_int_equal(use(key), 1);
    assert_int_equal(use(0), 0);
    assert_int_equal(use(FX_MAX_CACHED_PROGRAMS), 1);
    assert_int_equal(live_graphs, FX_MAX_CACHED_PROGRAMS);
    assert_int_equal(use(0) + use(2), 0);
    assert_int_equal(use(1), 1);
}

static void a_leased_program_outlives_its_drop(void **unused) {
    fx_lease first, second;
    assert_ok(begin(1, &first));
    assert_ok(begin(1, &second));
    assert_true(first.alone && !second.alone && first.result == second.result);
    use(2);
    use(DROPS_OTHERS);
    assert_int_equal(live_graphs, 2);
    fx_lease_end(&first);
    assert_int_equal(live_graphs, 2);
    fx_lease_end(&second);
    assert_int_equal(live_graphs, 1);
    assert_int_equal(use(DROPS_OTHERS), 0);
    assert_int_equal(use(1), 1);
}

static void an_empty_key_is_not_kept(void **unused) {
    fx_lease lease;
    assert_ok(fx_lease_begin(&cache, "", 0, fill, &(int64_t){1}, &lease));
    assert_int_equal(live_graphs, 1);
    fx_lease_end(&lease);
    assert_int_equal(live_graphs, 0);
}

static void a_new_version_outdates_everything(void **unused) {
    use(1);
    use(REFUSED);
    assert_int_equal(use(RAISES_VERSION), 2);
    assert_int_equal(live_graphs, 1);
    assert_int_equal(use(RAISES_VERSION), 0);
    assert_int_equal(use(1) + use(REFUSED), 2);
    version++;
    assert_int_equal(use(1), 1);
    assert_int_equal(live_graphs, 1);
}

static void refusals_are_remembered_unless_fatal_and_evict_no_program(void **unused) {
    use(1);
    assert_int_equal(use(REFUSED) + use(REFUSED), 1);
    assert_fails(begin(REFUSED, &(fx_lease){0}), FX_UNSUPPORTED, "refused -5");
    assert_int_equal(use(CANCELLED) + use(CANCELLED) + use(EXHAUSTED) + use(EXHAUSTED), 4);
    for (int i = 1; i <= 2 * FX_MAX_CACHED_PROGRAMS; i++)
        use(REFUSED - i);
    assert_int_equal(use(1), 0);
    assert_int_equal(use(REFUSED), 1);
    assert_int_equal(live_graphs, 1);
}

static void *use_and_drop(void *seed) {
    uint64_t random = (uintptr_t)seed;
    for (int i = 0; i < REQUESTS; i++) {
        const uint32_t choice = next_random(&random);
        use(choice % 4 ? (int64_t)(choice / 4 % SHARED_KEYS) : REFUSED - (int64_t)(choice / 4 % 1000));
        if (choice % 97 == 0)
            fx_drop_programs(&cache);
    }
    return NULL;
}

static void threads_get_what_they_ask_for_while_others_drop_it(void **unused) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_and_drop, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_least_recently_used_goes_past_the_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_leased_program_outlives_its_drop, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_empty_key_is_not_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_new_version_outdates_everything, set_up, tear_down),
        cmocka_unit_test_setup_teardown(refusals_are_remembered_unless_fatal_and_evict_no_program, set_up, tear_down),
        cmocka_unit_test_setup_teardown(threads_get_what_they_ask_for_while_others_drop_it, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
