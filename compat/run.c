/* TF_SessionRun. A program is compiled for each set of feeds, fetches and targets, and kept with the session. */
#include "run.h"

#include "base/watch.h"
#include "cpu/cpu.h"
#include "datasets.h"
#include "gradients.h"
#include "graph/guards.h"
#include "order.h"
#include "pass/pass.h"
#include "saving.h"
#include "tf/lower/scope.h"

typedef struct {
    fx_arena arena;
    fx_run_request asked;
    fx_tensor **tensors;
    int64_t *key;
    size_t key_words;
    const fx_shape *declared; /* of the feeds */
    bool with_paths;
    fx_saving saving;
    fx_program *program; /* NULL if it saves or restores, until it is lowered with its paths */
    enum { FIRST, GUARDED, UNGUARDED } attempt;
} request;

/* What the first attempt gives in place of a program where a guarded one would be faster; see graph/guards.h. */
static fx_program needs_guards;

static const char *tensor_name(fx_arena *arena, const request *run, TF_Output output) {
    const char *name = fx_compat_own_name(arena, run->asked.session->graph, output);
    if (output.index < 0)
        fx_raise(fx_compat_fail(TF_OUT_OF_RANGE, "'%s' has no output %d", output.oper->def->name, output.index));
    return name;
}

/* The fetches, and then the targets. */
static TF_Output wanted_output(const request *run, int index) {
    const int target = index - run->asked.fetch_count;
    return target < 0 ? run->asked.fetches[index] : (TF_Output){(TF_Operation *)run->asked.targets[target]};
}

/* TensorFlow's C API does not hold a tensor to its placeholder's shape, so that is used only where it fits. */
static fx_shape feed_shape(const request *run, int feed) {
    const fx_shape *given = &run->tensors[feed]->shape, *declared = &run->declared[feed];
    return declared->rank >= 0 && fx_shape_fits(given, declared) ? *declared : fx_shape_of_rank(given->rank);
}

/* A control edge from a node that is fed leads nowhere. An index of -1 feeds none of its tensors. */
static void pass_over(fx_lowering *lowering, const TF_Operation *operation) {
    fx_tf_state *state = fx_tf_state_of(lowering->root, operation->graph->tf.body.entries.items[operation->index]);
    fx_tf_feed_link((fx_tf_link){state, -1}, fx_scalar(lowering->builder, FX_BOOL, 1));
}

static void lower_request(fx_lowering *lowering, void *context) {
    request *run = context;
    fx_builder *b = lowering->builder;
    fx_saving_begin(lowering, &run->saving);
    fx_compat_add_rows(lowering, fx_compat_dataset_rows);
    for (int i = 0; i < run->asked.feed_count; i++) {
        const fx_tensor *tensor = run->tensors[i];
        const char *name = tensor_name(b->arena, run, run->asked.feeds[i]);
        b->origin = fx_arena_copy(b->arena, &(fx_origin){"input", name}, sizeof(fx_origin));
        const fx_shape shape = feed_shape(run, i);
        fx_value *value = fx_parameter(b, name, tensor->dtype, &shape);
        const bool is_callers = !run->asked.is_computed || !run->asked.is_computed[i];
        if (run->with_paths && is_callers && tensor->dtype == FX_STRING && tensor->count == 1) {
            value = fx_constant(b, tensor);
            FX_PUSH(b->arena, run->saving.paths, value);
        }
        fx_lower_feed(lowering, name, value);
    }
    for (int i = 0; i < run->asked.finished_count; i++)
        pass_over(lowering, run->asked.finished[i]);
    int count = run->asked.fetch_count + run->asked.target_count;
    const char **wanted = FX_NEW(b->arena, const char *, count);
    for (int i = 0; i < count; i++) {
        wanted[i] = tensor_name(b->arena, run, wanted_output(run, i));
        fx_lower_expect(lowering, wanted[i]);
    }
    for (int i = 0; i < run->asked.fetch_count; i++)
        FX_PUSH(b->arena, b->graph->root.results, fx_lower_fetch(lowering, wanted[i]));
    for (int i = run->asked.fetch_count; i < count; i++)
        fx_lower_target(lowering, wanted[i]);
    /* In TensorFlow, a fetched reference shares the memory of its variable, so it shows all the run's updates. */
    for (int i = 0; i < run->asked.fetch_count; i++)
        if (fx_tf_flags(run->asked.fetches[i].oper->def->op) & FX_TF_GIVES_REFERENCE)
            b->graph->root.results.items[i] = fx_lower_fetch(lowering, wanted[i]);
    const TF_Graph *graph = run->asked.session->graph;
    for (int i = 0; i < graph->operations.count; i++)
        if (lowering->root->states[i].progress == FX_TF_LOWERED)
            fx_compat_check_gradient_feeds(b->arena, graph->operations.items[i], &run->asked);
    run->program = NULL;
    if (run->saving.wanted && !run->with_paths)
        return;
    fx_saving_end(lowering, &run->saving);
    if (run->attempt == FIRST && !run->with_paths && fx_gains_from_guards(b->graph)) {
        run->program = &needs_guards;
        return;
    }
    run->program = fx_compat_compile(b->graph);
}

static void *compile(fx_graph *graph, void *context) {
    request *run = context;
    graph->weights = &run->asked.session->model.session.state.weights;
    graph->is_guarded = run->attempt == GUARDED;
    lower_request(fx_lowering_new(fx_builder_new(graph, &fx_cpu, FX_STRICT), &run->asked.session->model.session), run);
    return run->program;
}

static void compile_with_paths(void *context) {
    request *run = context;
    run->with_paths = true;
    fx_compat_lower(&run->arena, &run->asked.session->model.session, FX_STRICT, lower_request, run);
    fx_drop_outdated_programs(&run->asked.session->programs);
}

void fx_compat_check_feed(fx_arena *arena, const TF_Graph *graph, TF_Output at, TF_DataType type) {
    const char *name = fx_compat_own_name(arena, graph, at);
    const TF_DataType declared = fx_compat_facts(at)->type;
    if (declared && declared % FX_PB_REFERENCE_DTYPES != type)
        fx_raise(fx_reject("'%s' must be fed %s, not %s", name, fx_pb_dtype_name(declared), fx_pb_dtype_name(type)));
}

/* Returns their declared shapes. Finding those takes the graph's lock, so they are cached like a program. */
static void *check_feeds(fx_graph *graph, void *context) {
    const request *run = context;
    fx_compat_expect_no_cycle(run->asked.session->graph);
    fx_shape *declared = FX_NEW(&graph->arena, fx_shape, run->asked.feed_count);
    for (int i = 0; i < run->asked.feed_count; i++) {
        const TF_Output at = run->asked.feeds[i];
        const char *name = tensor_name(&graph->arena, run, at);
        fx_compat_check_feed(&graph->arena, run->asked.session->graph, at, run->asked.given[i]->type);
        for (int k = 0; k < i; k++)
            if (run->asked.feeds[k].oper == at.oper && run->asked.feeds[k].index == at.index)
                fx_raise(fx_reject("'%s' is fed twice", name));
        declared[i] = fx_compat_facts(at)->shape;
    }
    return declared;
}

static void add_word(request *run, int64_t word) {
    run->key[run->key_words++] = word;
}

/* An operation of another graph is refused here, since its address may later be that of one of this graph. */
static void add_output(request *run, TF_Output output) {
    fx_compat_expect_own(run->asked.session->graph, output.oper);
    add_word(run, (intptr_t)output.oper);
    add_word(run, output.index);
}

static void end_lease(void *leased) {
    fx_lease_end(leased);
}

/* By the key as it is so far. The lease lasts as long as the request. */
static fx_status try_lease(request *run, fx_graph_filler *fill, const fx_lease **result) {
    fx_lease *leased = FX_NEW(&run->arena, fx_lease, 1);
    FX_TRY(
        fx_lease_begin(&run->asked.session->programs, run->key, run->key_words * sizeof *run->key, fill, run, leased));
    fx_arena_own(&run->arena, end_lease, leased);
    *result = leased;
    return FX_OK;
}

static const fx_lease *lease(request *run, fx_graph_filler *fill) {
    const fx_lease *leased = NULL;
    fx_check(try_lease(run, fill, &leased));
    return leased;
}

/* A guarded graph may be refused for what only its guards lead to, so the other has the last word. */
static const fx_lease *lease_again(request *run) {
    run->key[run->key_words - 1] = run->attempt = GUARDED;
    const fx_lease *leased = NULL;
    fx_status refusal = try_lease(run, compile, &leased);
    if (fx_is_fatal(refusal))
        fx_raise(refusal);
    if (!refusal && fx_guards_hold(((fx_program *)leased->result)->graph, run->tensors))
        return leased;
    fx_status_free(refusal);
    run->key[run->key_words - 1] = run->attempt = UNGUARDED;
    return lease(run, compile);
}

static const fx_lease *lease_program(request *run) {
    const int64_t outputs = (int64_t)run->asked.feed_count + run->asked.fetch_count + run->asked.target_count;
    run->key = FX_NEW(&run->arena, int64_t,
                      5 + 2 * outputs + run->asked.finished_count + (2 + FX_MAX_RANK) * (int64_t)run->asked.feed_count);
    add_word(run, run->asked.session->graph->revision);
    add_word(run, run->asked.feed_count);
    for (int i = 0; i < run->asked.feed_count; i++) {
        add_output(run, run->asked.feeds[i]);
        add_word(run, run->asked.given[i]->type);
    }
    run->declared = lease(run, check_feeds)->result;
    for (int i = 0; i < run->asked.feed_count; i++) {
        const fx_shape shape = feed_shape(run, i);
        add_word(run, shape.rank);
        for (int axis = 0; axis < shape.rank; axis++)
            add_word(run, shape.dims[axis]);
    }
    add_word(run, run->asked.fetch_count);
    for (int i = 0; i < run->asked.fetch_count + run->asked.target_count; i++)
        add_output(run, wanted_output(run, i));
    for (int i = 0; i < run->asked.finished_count; i++)
        add_word(run, run->asked.finished[i]->index);
    add_word(run, run->asked.finished_count);
    add_word(run, run->attempt);
    const fx_lease *leased = lease(run, compile);
    return leased->result == &needs_guards ? lease_again(run) : leased;
}

static void serve(void *context) {
    request *run = context;
    fx_arena *arena = &run->arena;
    fx_compat_expect_open(run->asked.session);
    if (!run->asked.fetch_count && !run->asked.target_count)
        fx_raise(fx_reject("a run needs at least one output or target"));
    run->tensors = FX_NEW(arena, fx_tensor *, run->asked.feed_count);
    for (int i = 0; i < run->asked.feed_count; i++)
        run->tensors[i] = fx_compat_view(arena, run->asked.given[i]);
    const fx_lease *leased = lease_program(run);
    if (!(run->program = leased->result))
        fx_check(fx_compat_locked(run->asked.session->graph, compile_with_paths, run));
    const fx_tensor *results =
        fx_compat_run(arena, run->program, run->asked.session->threads, leased->alone, run->tensors);
    if (run->with_paths)
        fx_saving_write(arena, &run->saving, results + run->asked.fetch_count);
    for (int i = 0; i < run->asked.fetch_count; i++)
        if (!(run->asked.results[i] =
                  fx_compat_hand_out(&results[i], fx_compat_type(run->asked.fetches[i].oper->def, results[i].dtype))))
            fx_raise(fx_out_of_memory());
}

fx_status fx_compat_run_request(const fx_run_request *asked) {
    request run = {.asked = *asked};
    for (int i = 0; i < asked->fetch_count; i++)
        asked->results[i] = NULL;
    fx_status failure = fx_guard(serve, &run);
    for (int i = 0; failure && i < asked->fetch_count; i++) {
        TF_DeleteTensor(asked->results[i]);
        asked->results[i] = NULL;
    }
    fx_arena_clear(&run.arena);
    return failure;
}

/* The metadata is an empty message. Clients rely on its having data all the same, also after a failure. */
FX_API void TF_SessionRun(TF_Session *session, const TF_Buffer *options, const TF_Output *inputs,
                          TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                          TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                          int target_count, TF_Buffer *metadata, TF_Status *status) {
    const fx_run_request asked = {.session = session,
                                  .feed_count = input_count,
                                  .fetch_count = output_count,
                                  .target_count = target_count,
                                  .feeds = inputs,
                                  .fetches = outputs,
                                  .targets = targets,
                                  .given = input_values,
                                  .results = output_values};
    for (int i = 0; i < output_count; i++)
        output_values[i] = NULL;
    fx_status failure = fx_compat_check_run_options(options);
    if (!failure && metadata)
        failure = fx_compat_serialize_nothing(metadata);
    fx_compat_report(status, failure ? failure : fx_compat_run_request(&asked));
}
