/* TF_SessionRun. A program is compiled for each set of feeds, fetches and targets, and kept with the session. */
#include "saving.h"
#include "session.h"

typedef struct {
    TF_Output at;
    TF_DataType type;
    fx_shape shape; /* that the program was compiled for */
} feed;

/* One that is outdated stays until the session goes, since another thread may be running it. */
typedef struct fx_plan {
    struct fx_plan *next;
    int version, feed_count, fetch_count, target_count;
    feed *feeds;
    const TF_Output *fetches;
    const TF_Operation *const *targets;
    fx_program *program; /* NULL if it saves or restores, and so is lowered for each run */
} plan;

typedef struct {
    fx_arena arena;
    TF_Session *session;
    const TF_Output *inputs;
    TF_Tensor *const *given;
    TF_Tensor **results;
    plan asked; /* whose feeds are not filled in */
    fx_tensor **tensors;
    plan *plan;
    bool with_paths;
    fx_saving saving;
    fx_program *program;
} request;

static bool same_output(TF_Output a, TF_Output b) {
    return a.oper == b.oper && a.index == b.index;
}

static bool serves(const plan *kept, const request *run) {
    const plan *asked = &run->asked;
    bool same = kept->feed_count == asked->feed_count && kept->fetch_count == asked->fetch_count &&
                kept->target_count == asked->target_count;
    for (int i = 0; same && i < kept->feed_count; i++)
        same = same_output(kept->feeds[i].at, run->inputs[i]) && kept->feeds[i].type == run->given[i]->type &&
               fx_shape_fits(&run->tensors[i]->shape, &kept->feeds[i].shape);
    for (int i = 0; same && i < kept->fetch_count; i++)
        same = same_output(kept->fetches[i], asked->fetches[i]);
    for (int i = 0; same && i < kept->target_count; i++)
        same = kept->targets[i] == asked->targets[i];
    return same;
}

static plan *find_plan(const request *run) {
    int version = run->session->model.session.version;
    for (plan *kept = run->session->plans; kept && kept->version == version; kept = kept->next)
        if (serves(kept, run))
            return kept;
    return NULL;
}

static const char *tensor_name(fx_arena *arena, const request *run, TF_Output output) {
    const char *name = fx_compat_own_name(arena, run->session->graph, output);
    if (output.index < 0)
        fx_raise(fx_compat_fail(TF_OUT_OF_RANGE, "'%s' has no output %d", output.oper->def->name, output.index));
    return name;
}

static void lower_request(fx_lowering *lowering, void *context) {
    request *run = context;
    fx_builder *b = lowering->builder;
    const plan *asked = run->plan;
    fx_saving_begin(lowering, &run->saving);
    for (int i = 0; i < asked->feed_count; i++) {
        const fx_tensor *tensor = run->tensors[i];
        const char *name = tensor_name(b->arena, run, asked->feeds[i].at);
        b->origin = fx_arena_copy(b->arena, &(fx_origin){"input", name}, sizeof(fx_origin));
        fx_value *value = fx_parameter(b, name, tensor->dtype, &asked->feeds[i].shape);
        if (run->with_paths && tensor->dtype == FX_STRING && tensor->count == 1) {
            value = fx_constant(b, tensor);
            FX_PUSH(b->arena, run->saving.paths, value);
        }
        fx_lower_feed(lowering, name, value);
    }
    int count = asked->fetch_count + asked->target_count;
    const char **wanted = FX_NEW(b->arena, const char *, count);
    for (int i = 0; i < count; i++) {
        int target = i - asked->fetch_count;
        wanted[i] = tensor_name(b->arena, run,
                                target < 0 ? asked->fetches[i] : (TF_Output){(TF_Operation *)asked->targets[target]});
        fx_lower_expect(lowering, wanted[i]);
    }
    for (int i = 0; i < asked->fetch_count; i++)
        FX_PUSH(b->arena, b->graph->root.results, fx_lower_fetch(lowering, wanted[i]));
    for (int i = asked->fetch_count; i < count; i++)
        fx_lower_target(lowering, wanted[i]);
    run->program = NULL;
    if (run->saving.wanted && !run->with_paths)
        return;
    fx_saving_end(lowering, &run->saving);
    run->program = fx_compat_compile(b->graph);
}

/* TensorFlow's C API does not hold a tensor to its placeholder's shape, so that is used only where it fits. */
static feed settle_feed(const request *run, int index) {
    fx_arena *arena = &run->session->graph->arena;
    TF_Output at = run->inputs[index];
    const char *name = tensor_name(arena, run, at);
    const fx_output_facts *facts = fx_compat_facts(at);
    const fx_shape *shape = &run->tensors[index]->shape;
    TF_DataType type = run->given[index]->type;
    if (facts->type && facts->type % FX_PB_REFERENCE_DTYPES != type)
        fx_raise(fx_reject("'%s' must be fed %s, not %s", name, fx_pb_dtype_name(facts->type), fx_pb_dtype_name(type)));
    for (int i = 0; i < index; i++)
        if (same_output(run->inputs[i], at))
            fx_raise(fx_reject("'%s' is fed twice", name));
    bool fits = facts->shape.rank >= 0 && fx_shape_fits(shape, &facts->shape);
    return (feed){at, type, fits ? facts->shape : fx_shape_of_rank(shape->rank)};
}

static void lower_into(request *run, fx_arena *arena) {
    fx_compat_lower(arena, &run->session->model.session, FX_STRICT, lower_request, run);
}

static void add_plan(request *run) {
    TF_Session *session = run->session;
    fx_arena *scratch = &run->arena;
    plan fresh = run->asked;
    fresh.feeds = FX_NEW(scratch, feed, fresh.feed_count);
    for (int i = 0; i < fresh.feed_count; i++)
        fresh.feeds[i] = settle_feed(run, i);
    run->plan = &fresh;
    lower_into(run, &session->arena);
    fresh.next = session->plans;
    fresh.version = session->model.session.version;
    fresh.program = run->program;
    fresh.feeds = fx_arena_copy(&session->arena, fresh.feeds, (size_t)fresh.feed_count * sizeof *fresh.feeds);
    fresh.fetches = fx_arena_copy(&session->arena, fresh.fetches, (size_t)fresh.fetch_count * sizeof *fresh.fetches);
    fresh.targets = fx_arena_copy(&session->arena, fresh.targets, (size_t)fresh.target_count * sizeof *fresh.targets);
    session->plans = run->plan = fx_arena_copy(&session->arena, &fresh, sizeof fresh);
}

static void find_program(void *context) {
    request *run = context;
    if (!(run->plan = find_plan(run)))
        add_plan(run);
    run->program = run->plan->program;
    run->with_paths = !run->program;
    if (run->with_paths)
        lower_into(run, &run->arena);
}

static void serve(void *context) {
    request *run = context;
    fx_arena *arena = &run->arena;
    const plan *asked = &run->asked;
    if (run->session->closed)
        fx_raise(fx_compat_fail(TF_CANCELLED, "the session has been closed"));
    if (!asked->fetch_count && !asked->target_count)
        fx_raise(fx_reject("a run needs at least one output or target"));
    run->tensors = FX_NEW(arena, fx_tensor *, asked->feed_count);
    for (int i = 0; i < asked->feed_count; i++)
        run->tensors[i] = fx_compat_view(arena, run->given[i]);
    const plan *kept = find_plan(run);
    if (!kept || !(run->program = kept->program)) {
        fx_status failure = fx_compat_locked(run->session->graph, find_program, run);
        fx_check(failure);
    }
    const fx_tensor *results = fx_compat_run(arena, run->program, run->session->threads, run->tensors);
    if (run->with_paths)
        fx_saving_write(arena, &run->saving, results + asked->fetch_count);
    for (int i = 0; i < asked->fetch_count; i++)
        if (!(run->results[i] =
                  fx_compat_hand_out(&results[i], fx_compat_type(asked->fetches[i].oper->def, results[i].dtype))))
            fx_raise(fx_out_of_memory());
}

FX_API void TF_SessionRun(TF_Session *session, const TF_Buffer *options, const TF_Output *inputs,
                          TF_Tensor *const *input_values, int input_count, const TF_Output *outputs,
                          TF_Tensor **output_values, int output_count, const TF_Operation *const *targets,
                          int target_count, TF_Buffer *metadata, TF_Status *status) {
    request run = {.session = session,
                   .inputs = inputs,
                   .given = input_values,
                   .results = output_values,
                   .asked = {.feed_count = input_count,
                             .fetch_count = output_count,
                             .target_count = target_count,
                             .fetches = outputs,
                             .targets = targets}};
    for (int i = 0; i < output_count; i++)
        output_values[i] = NULL;
    bool done = fx_compat_report(status, fx_guard(serve, &run));
    for (int i = 0; !done && i < output_count; i++) {
        TF_DeleteTensor(output_values[i]);
        output_values[i] = NULL;
    }
    fx_arena_clear(&run.arena);
}
