/* The checking mode must notice a rule that is wrong. */
#include "cpu/cpu.h"
#include "graph/builder.h"
#include "report/replay.h"
#include "support/check.h"

/* On a graph it claims one element more than it gives. */
static fx_status boasting_shape(fx_call *call) {
    return fx_set_output(call, 0, &(fx_shape){1, {fx_dim_add(fx_input_shape(call, 0)->dims[0], call->node != NULL)}});
}

static fx_status check(fx_status (*rule)(fx_call *)) {
    fx_op op = {.name = "copy", .flags = FX_VIEW, .shape = rule};
    fx_graph *graph = fx_graph_new();
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_ASSUMING);
    fx_value *x = fx_parameter(b, "x", FX_FLOAT32, &(fx_shape){1, {FX_DIM_NONE}});
    FX_PUSH(b->arena, graph->root.results, fx_emit(b, &op, NULL, FX_FLOAT32, FX_VALUES(x)));
    fx_graph_mark(graph);
    fx_tensor input = {(float[3]){0}, .count = 3, .dtype = FX_FLOAT32, .shape = {1, {3}}};
    fx_status status = fx_check_formulas(graph, (fx_tensor *[]){&input}, 1);
    fx_graph_free(graph);
    return status;
}

static void a_wrong_formula_is_caught(void **unused) {
    assert_ok(check(fx_shape_as_input));
    assert_fails(check(boasting_shape), FX_INVALID_MODEL, "reads x.0 + 1, which gives 4, but is 3");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_wrong_formula_is_caught)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
