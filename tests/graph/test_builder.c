#include "cpu/cpu.h"
#include "ops/shape.h"
#include "support/check.h"

static bool first_size_is_known(const fx_value *x) {
    return fx_dim_is_number(fx_shape_resolve(&x->shape).dims[0]);
}

static void learn_and_fail_in_a_region(void *context) {
    static const fx_origin inner = {"node", "inner"};
    fx_builder *b = context;
    fx_value *x = b->region->parameters.items[0];
    op_ensure_size(b, x, 0, fx_integer(b, 3));
    assert_true(first_size_is_known(x));
    fx_open_region(b);
    b->origin = &inner;
    fx_refuse_dtype(b, x->dtype);
}

static void rolling_back_restores_the_region_origin_and_facts(void **unused) {
    fx_graph *graph = fx_graph_new();
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_ASSUMING);
    const fx_value *x = fx_parameter(b, "x", FX_FLOAT32, &(fx_shape){1, {FX_DIM_NONE}});
    const fx_origin *origin = b->origin;
    const fx_mark mark = fx_builder_mark(b);
    assert_fails(fx_guard(learn_and_fail_in_a_region, b), FX_UNSUPPORTED, "float32");
    const fx_region *abandoned = b->region;
    fx_builder_roll_back(b, mark);
    assert_ptr_equal(b->region, &graph->root);
    assert_false(abandoned->open);
    assert_ptr_equal(b->origin, origin);
    assert_false(first_size_is_known(x));
    fx_graph_free(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rolling_back_restores_the_region_origin_and_facts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
