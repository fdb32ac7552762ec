/* The CPU's passes on weights whose elements are in a store. */
#include "cpu/cpu.h"
#include "cpu/pass/products.h"
#include "graph/weights.h"
#include "ops/index.h"
#include "ops/layout.h"
#include "ops/product.h"
#include "support/check.h"

enum { WORDS = 1031, WIDTH = 70 };

typedef struct {
    fx_weight_store store;
    fx_weight *table;
    const void *memory;
} model;

enum { LOOKS_UP = 1, PREDICTS = 2, ADDS = 4 };

/* Optimises a graph that uses the table in these ways, and returns the weight that its first result reads. */
static fx_value *compile(model *shared, fx_graph *graph, unsigned how) {
    graph->weights = &shared->store;
    fx_builder *b = fx_builder_new(graph, &fx_cpu, FX_STRICT);
    fx_value *table = fx_weight_value(b, shared->table, FX_FLOAT32, &(fx_shape){2, {WORDS, WIDTH}});
    fx_value *ids = fx_parameter(b, "ids", FX_INT32, &(fx_shape){1, {3}});
    fx_value *x = fx_parameter(b, "x", FX_FLOAT32, &(fx_shape){2, {1, WIDTH}});
    if (how & LOOKS_UP)
        FX_PUSH(b->arena, graph->root.results, op_gather(b, table, ids, 0, 0));
    if (how & ADDS)
        FX_PUSH(b->arena, graph->root.results, op_add(b, table, x));
    if (how & PREDICTS)
        FX_PUSH(b->arena, graph->root.results,
                op_matmul(b, x, op_transpose(b, table, (fx_axes){2, {1, 0}}), false, false));
    fx_graph_mark(graph);
    fx_cpu.optimise(graph);
    fx_value *weight = graph->root.results.items[0]->node->inputs[0];
    fx_fetch_weights(graph, &fx_cpu, 1, &weight);
    return weight;
}

static void use_in_three_graphs(void *context) {
    model *shared = context;
    fx_graph *graphs[] = {fx_graph_new(), fx_graph_new(), fx_graph_new()};
    const fx_value *packed = compile(shared, graphs[0], LOOKS_UP | PREDICTS);
    assert_ptr_equal(graphs[0]->root.results.items[1]->node->inputs[1], packed);
    assert_ptr_equal(packed->constant->data, shared->memory);

    assert_ptr_equal(compile(shared, graphs[1], LOOKS_UP)->constant->data, shared->memory);
    assert_ptr_equal(graphs[1]->root.results.items[0]->node->op, &fx_op_gather_packed);

    const float *plain = compile(shared, graphs[2], ADDS)->constant->data;
    for (int i = 0; i < WORDS * WIDTH; i++)
        assert_true(plain[i] == (float)i);
    for (size_t i = 0; i < FX_COUNT(graphs); i++)
        fx_graph_free(graphs[i]);
}

static void a_tied_embedding_is_packed_where_it_lies_and_can_be_had_back(void **unused) {
    fx_arena arena = {0};
    fx_tensor table;
    assert_ok(fx_tensor_create(&table, FX_FLOAT32, &(fx_shape){2, {WORDS, WIDTH}}, FX_NO_RECYCLING));
    for (int i = 0; i < WORDS * WIDTH; i++)
        ((float *)table.data)[i] = (float)i;
    model shared = {.store.arena = &arena, .memory = table.data};
    shared.table = fx_weight_adopt(&shared.store, &table);
    assert_ok(fx_guard(use_in_three_graphs, &shared));
    fx_arena_clear(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tied_embedding_is_packed_where_it_lies_and_can_be_had_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
