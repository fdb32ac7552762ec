/* Patterns, and the marks that passes must keep true. */
#include "cpu/cpu.h"
#include "ops/index.h"
#include "ops/map.h"
#include "ops/map/primitives.h"
#include "ops/reduce/primitives.h"
#include "pass/pass.h"
#include "support/check.h"

static int begin(void **state) {
    *state = fx_builder_new(fx_graph_new(), &fx_cpu, FX_STRICT);
    return 0;
}

static int end(void **state) {
    fx_graph_free(((fx_builder *)*state)->graph);
    return 0;
}

static fx_value *matrix(fx_builder *b, const char *name, fx_dtype dtype) {
    return fx_parameter(b, name, dtype, &(fx_shape){2, {FX_DIM_NONE, 4}});
}

static fx_value *vector(fx_builder *b, const char *name) {
    return fx_parameter(b, name, FX_INT32, &(fx_shape){1, {FX_DIM_NONE}});
}

static void give_results(fx_builder *b, int count, fx_value *const *results) {
    for (int i = 0; i < count; i++)
        FX_PUSH(b->arena, b->graph->root.results, results[i]);
    fx_mark_anew(b->graph);
}

static void assert_marks_are_true(fx_graph *graph) {
    const fx_values values = graph->values;
    struct {
        int uses;
        bool runs;
    } *before = fx_arena_array(&graph->arena, (size_t)values.count, sizeof *before);
    for (int i = 0; i < values.count; i++) {
        before[i].uses = values.items[i]->uses;
        before[i].runs = values.items[i]->node->need == FX_NEEDED;
    }
    fx_graph_verify(graph);
    fx_mark_anew(graph);
    for (int i = 0; i < values.count; i++) {
        assert_int_equal(before[i].uses, values.items[i]->uses);
        assert_int_equal(before[i].runs, values.items[i]->node->need == FX_NEEDED);
    }
}

static void a_pattern_captures_in_either_order(void **state) {
    fx_builder *b = *state;
    fx_value *x = matrix(b, "x", FX_FLOAT32), *negated = op_unary(b, FX_NEG, x), *two = op_like(b, x, 2);
    fx_value *product = op_mul(b, two, negated), *operand = NULL, *factor = NULL;
    give_results(b, FX_VALUES(product));
    const fx_pattern *negation = FX_PATTERN(.function = FX_NEG, .sole_use = true, .inputs = {FX_ANY(&operand)});
    assert_null(FX_MATCH(product, .function = FX_MUL, .inputs = {negation}));
    assert_ptr_equal(FX_MATCH(product, .function = FX_MUL, .commutes = true, .inputs = {negation, FX_ANY(&factor)}),
                     product->node);
    assert_true(operand == x && factor == two);
    assert_null(FX_MATCH(product, .region = &(fx_region){0}));
    assert_null(FX_MATCH(negated, .inputs = {NULL, FX_ANY(&operand)}));
    assert_null(FX_MATCH(op_unary(b, FX_NEG, two), .function = FX_NEG));
    give_results(b, FX_VALUES(negated));
    assert_null(fx_match(negated, negation));
}

static void what_is_left_unused_is_erased_unless_it_checks(void **state) {
    fx_builder *b = *state;
    fx_value *x = matrix(b, "x", FX_FLOAT32), *sum = op_add(b, x, matrix(b, "y", FX_FLOAT32));
    fx_value *negated = op_unary(b, FX_NEG, sum), *result = op_unary(b, FX_ABS, negated);
    give_results(b, FX_VALUES(result));
    fx_replace_node(b->graph, result->node, &fx_op_map, result->node->attributes, FX_VALUES(x));
    assert_int_equal(negated->node->need, FX_UNUSED);
    assert_int_equal(sum->node->need, FX_NEEDED);
    assert_marks_are_true(b->graph);
}

static void fusion_streaming_and_widening_keep_the_marks(void **state) {
    fx_builder *b = *state;
    fx_value *ids = vector(b, "ids"), *count = fx_integer(b, 3);
    fx_value *rows = op_gather(b, matrix(b, "table", FX_FLOAT32), vector(b, "indices"), 0, 0);
    rows = op_unary(b, FX_RELU, op_add(b, rows, matrix(b, "x", FX_FLOAT32)));
    fx_value *sum = op_segment_reduce(b, (fx_segments){FX_SUM, .data = rows, .ids = ids, .count = count});
    fx_value *most = op_segment_reduce(b, (fx_segments){FX_MAX, .data = rows, .ids = ids, .count = count});
    fx_value *narrow = matrix(b, "narrow", FX_FLOAT16);
    fx_value *wide =
        op_segment_reduce(b, (fx_segments){FX_SUM, .data = op_widen(b, narrow), .ids = ids, .count = count});
    give_results(b, FX_VALUES(sum, most, wide));
    fx_optimise(b->graph, &fx_cpu);
    assert_true(sum->node->op == &fx_op_stream && most->node == sum->node && sum->node->checks);
    assert_ptr_equal(wide->node->inputs[FX_SEGMENT_DATA], narrow);
    assert_marks_are_true(b->graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_pattern_captures_in_either_order, begin, end),
        cmocka_unit_test_setup_teardown(what_is_left_unused_is_erased_unless_it_checks, begin, end),
        cmocka_unit_test_setup_teardown(fusion_streaming_and_widening_keep_the_marks, begin, end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
