#include "lowering.h"

#include "base/threads.h"
#include "cpu/cpu.h"
#include "exec/faults.h"

typedef struct {
    fx_tf_session *session;
    fx_mode mode;
    void (*body)(fx_lowering *, void *);
    void *context;
} lowering_job;

static void *lower(fx_graph *graph, void *context) {
    const lowering_job *job = context;
    job->body(fx_lowering_new(fx_builder_new(graph, &fx_cpu, job->mode), job->session), job->context);
    return NULL;
}

static void free_graph(void *graph) {
    fx_graph_free(graph);
}

void fx_compat_lower(fx_arena *arena, fx_tf_session *session, fx_mode mode, void (*body)(fx_lowering *, void *),
                     void *context) {
    fx_graph *graph;
    void *unused;
    fx_check(
        fx_fill_graph(&session->state.version, lower, &(lowering_job){session, mode, body, context}, &graph, &unused));
    fx_arena_own(arena, free_graph, graph);
}

void fx_compat_add_rows(fx_lowering *lowering, const fx_tf_op *rows) {
    for (; rows->name; rows++)
        fx_table_name(lowering->builder->arena, &lowering->rows, rows->name, (void *)rows);
}

bool fx_compat_has_row(const fx_tf_op *rows, const char *type) {
    while (rows->name && strcmp(rows->name, type) != 0)
        rows++;
    return rows->name;
}

fx_program *fx_compat_compile(fx_graph *graph) {
    fx_graph_mark(graph);
    fx_refuse_faults(graph, false);
    return fx_compile(graph, &fx_cpu);
}

typedef struct {
    int count;
    fx_tensor *items;
} results;

static void release_results(void *object) {
    const results *owned = object;
    for (int i = 0; i < owned->count; i++)
        fx_tensor_release(&owned->items[i], NULL);
}

fx_tensor *fx_compat_run(fx_arena *arena, fx_program *program, int threads, bool alone, fx_tensor *const *inputs) {
    results *owned = FX_NEW(arena, results, 1);
    owned->items = FX_NEW(arena, fx_tensor, program->graph->root.results.count);
    fx_arena_own(arena, release_results, owned);
    const fx_run_options options = {.threads = fx_thread_count(threads), .alone = alone};
    fx_check(fx_program_run(program, &options, inputs, owned->items));
    owned->count = program->graph->root.results.count;
    return owned->items;
}

TF_DataType fx_compat_type(const FxPb__Node *node, fx_dtype dtype) {
    for (size_t i = 0; i < node->n_attr; i++) {
        const FxPb__Value *value = node->attr[i]->value;
        if (value && value->has_type && fx_pb_dtype(value->type) == dtype &&
            value->type % FX_PB_REFERENCE_DTYPES != fx_pb_dtype_number(dtype))
            return (TF_DataType)(value->type % FX_PB_REFERENCE_DTYPES);
    }
    return (TF_DataType)fx_pb_dtype_number(dtype);
}
