/* Calls that wait for a model's lock. */
#include "api/model.h"
#include "support/check.h"

static fx_status select_default(void *model) {
    fx_signature *signature;
    return fx_model_signature(model, NULL, &signature);
}

/* The first question comes before the work. */
static bool when_asked_again(void *unused) {
    static int questions;
    return ++questions == 2;
}

static void *wait_for_the_lock(void *model) {
    assert_fails(fx_with_deadline(0.05, NULL, select_default, model), FX_CANCELLED, "deadline");
    assert_fails(fx_with_deadline(INFINITY, when_asked_again, select_default, model), FX_CANCELLED, "cancelled");
    return NULL;
}

static void a_call_stops_while_another_thread_holds_the_model(void **unused) {
    fx_model *model;
    pthread_t thread;
    assert_ok(fx_model_load("examples/tile_by_batch/model", NULL, &model));
    fx_lock(&model->mutex);
    assert_int_equal(pthread_create(&thread, NULL, wait_for_the_lock, model), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    fx_unlock(&model->mutex);
    assert_ok(select_default(model));
    fx_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_stops_while_another_thread_holds_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
