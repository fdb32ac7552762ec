#include "partial_plan.h"

#include "arguments.h"
#include "order.h"
#include "tensor.h"

typedef struct {
    int operation, index;
} output_key;

fx_partial_tensor *fx_partial_find(const fx_partial_plan *plan, TF_Output output) {
    const output_key key = {output.oper->index, output.index};
    return fx_table_get(&plan->by_output, &key, sizeof key);
}

static fx_partial_tensor *find_or_add(fx_partial_plan *plan, TF_Output output) {
    fx_partial_tensor *tensor = fx_partial_find(plan, output);
    if (tensor)
        return tensor;
    const output_key key = {output.oper->index, output.index};
    tensor = fx_arena_copy(plan->arena, &(fx_partial_tensor){output}, sizeof *tensor);
    FX_PUSH(plan->arena, plan->tensors, tensor);
    fx_table_put(plan->arena, &plan->by_output, fx_arena_copy(plan->arena, &key, sizeof key), sizeof key, tensor);
    return tensor;
}

static fx_partial_operation *state_of(const fx_partial_plan *plan, const TF_Operation *operation) {
    return &plan->operations[operation->index];
}

/* ---- Declaring ---- */

static fx_partial_tensor *declare_tensor(fx_partial_plan *plan, TF_Output output) {
    fx_compat_expect_output(plan->graph, output);
    return find_or_add(plan, output);
}

void fx_partial_declare(fx_partial_plan *plan, const fx_run_request *declared) {
    if (declared->fetch_count <= 0 && declared->target_count <= 0)
        fx_raise(fx_reject("a partial run needs at least one output or target"));
    plan->operation_count = plan->graph->operations.count;
    plan->order = fx_compat_order(plan->arena, plan->graph, 0);
    plan->operations = FX_NEW(plan->arena, fx_partial_operation, plan->operation_count);
    const int *depths = fx_compat_depths(plan->arena, plan->order, plan->operation_count);
    for (int i = 0; i < plan->operation_count; i++)
        plan->operations[i].depth = depths[i];
    for (int i = 0; i < declared->feed_count; i++) {
        fx_partial_tensor *feed = declare_tensor(plan, declared->feeds[i]);
        if (feed->is_feed)
            fx_raise(fx_reject("'%s' is fed twice", fx_compat_own_name(plan->arena, plan->graph, feed->output)));
        feed->is_feed = true;
        state_of(plan, feed->output.oper)->feed = feed;
    }
    for (int i = 0; i < declared->fetch_count; i++)
        declare_tensor(plan, declared->fetches[i])->is_fetch = true;
    for (int i = 0; i < declared->target_count; i++) {
        fx_compat_expect_own(plan->graph, declared->targets[i]);
        FX_PUSH(plan->arena, plan->targets, (TF_Operation *)declared->targets[i]);
    }
}

/* ---- Admitting a step ---- */

/* What is fed in place of a tensor or a control edge, or NULL. */
static const fx_partial_tensor *feed_for(const fx_partial_plan *plan, TF_Output source) {
    const fx_partial_tensor *tensor =
        source.index < 0 ? state_of(plan, source.oper)->feed : fx_partial_find(plan, source);
    return tensor && tensor->is_feed ? tensor : NULL;
}

static bool waits(const fx_partial_plan *plan, TF_Output source) {
    const fx_partial_tensor *feed = feed_for(plan, source);
    return feed ? !feed->value && feed->fed_at != plan->step : state_of(plan, source.oper)->waits;
}

/* Back edges take more than one pass. */
static void find_waiting(const fx_partial_plan *plan) {
    for (int i = 0; i < plan->operation_count; i++)
        plan->operations[i].waits = false;
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < plan->operation_count; i++) {
            const TF_Operation *operation = plan->order[i];
            fx_partial_operation *state = state_of(plan, operation);
            for (int k = 0; !state->waits && k < fx_compat_source_count(operation); k++)
                changed |= state->waits = waits(plan, fx_compat_source(operation, k));
        }
    }
}

static _Noreturn void refuse(const fx_partial_plan *plan, const char *role, TF_Output output, const char *cause) {
    fx_raise(fx_reject("the %s '%s' %s", role, fx_compat_own_name(plan->arena, plan->graph, output), cause));
}

void fx_partial_admit(fx_partial_plan *plan, const fx_run_request *asked) {
    plan->step++;
    for (int i = 0; i < asked->feed_count; i++) {
        fx_compat_expect_own(plan->graph, asked->feeds[i].oper);
        fx_partial_tensor *feed = fx_partial_find(plan, asked->feeds[i]);
        if (!feed || !feed->is_feed)
            refuse(plan, "feed", asked->feeds[i], "was not specified when the partial run was set up");
        if (feed->value || feed->fed_at == plan->step)
            refuse(plan, "feed", asked->feeds[i], "has already been fed");
        if (!asked->given[i])
            refuse(plan, "feed", asked->feeds[i], "has a NULL tensor");
        fx_compat_check_feed(plan->arena, plan->graph, asked->feeds[i], asked->given[i]->type);
        feed->fed_at = plan->step;
    }
    find_waiting(plan);
    for (int i = 0; i < asked->fetch_count; i++) {
        fx_compat_expect_own(plan->graph, asked->fetches[i].oper);
        const fx_partial_tensor *fetch = fx_partial_find(plan, asked->fetches[i]);
        if (!fetch || !fetch->is_fetch)
            refuse(plan, "fetch", asked->fetches[i], "was not specified when the partial run was set up");
        if (fetch->was_fetched)
            refuse(plan, "fetch", asked->fetches[i], "has already been fetched");
        if (waits(plan, asked->fetches[i]))
            refuse(plan, "fetch", asked->fetches[i], "can't be computed from the feeds that have been fed so far");
    }
}

/* ---- The step's run ---- */

typedef struct {
    fx_partial_plan *plan;
    fx_arena *arena;
    FX_VECTOR(TF_Operation *) pending;
    FX_VECTOR(TF_Output) feeds, fetches;
    FX_VECTOR(TF_Tensor *) given;
    FX_VECTOR(bool) is_computed;
    FX_VECTOR(const TF_Operation *) targets, finished;
} planning;

static bool is_reference(TF_Output output) {
    return (int)fx_compat_facts(output)->type > FX_PB_REFERENCE_DTYPES;
}

/* It names a variable or a table, and does nothing to it. */
static bool only_declares(TF_Operation *operation) {
    const TF_Output first = {operation};
    return !operation->inputs.count && fx_compat_output_count(operation) == 1 &&
           (is_reference(first) || fx_pb_dtype(fx_compat_facts(first)->type) == FX_RESOURCE);
}

/* A TensorArray is a value here, which its ops pass along as their flow. */
static bool may_run_twice(TF_Operation *operation) {
    if (only_declares(operation) || !strncmp(operation->def->op, "TensorArray", strlen("TensorArray")))
        return true;
    for (int i = 0; i < operation->inputs.count; i++)
        if (is_reference(operation->inputs.items[i]))
            return false;
    const FxPb__OpDefinition *definition = fx_compat_definition_of(operation);
    return definition && !definition->is_stateful;
}

/* Constants, integers and strings are better computed again, since lowering may have to know an axis or a name. */
static bool is_worth_keeping(TF_Output source) {
    TF_Operation *operation = source.oper;
    const fx_output_facts *facts = fx_compat_facts(source);
    const fx_dtype dtype = fx_pb_dtype(facts->type);
    if (!fx_is_dense(dtype) || facts->is_list || (fx_tf_flags(operation->def->op) & FX_TF_GIVES_FLOW))
        return false;
    const bool may_be_constant =
        !operation->inputs.count || dtype == FX_INT32 || dtype == FX_INT64 || dtype == FX_STRING;
    return !may_be_constant || fx_compat_route(operation) != FX_TF_ORDINARY || !may_run_twice(operation);
}

static void fetch_now(planning *work, TF_Output output) {
    fx_partial_tensor *tensor = find_or_add(work->plan, output);
    if (!tensor->value && tensor->computed_at != work->plan->step)
        FX_PUSH(work->arena, work->fetches, output);
    tensor->computed_at = work->plan->step;
}

static void run_now(planning *work, const TF_Operation *operation) {
    fx_partial_operation *state = state_of(work->plan, operation);
    if (!state->ran_at && state->target_at != work->plan->step)
        FX_PUSH(work->arena, work->targets, operation);
    state->target_at = work->plan->step;
}

static void put_off(planning *work, TF_Operation *operation) {
    fx_partial_operation *state = state_of(work->plan, operation);
    if (state->followed_at != work->plan->step)
        FX_PUSH(work->arena, work->pending, operation);
    state->followed_at = work->plan->step;
}

/* A later step needs this tensor or control edge. Either this step provides it, or that one needs its sources. */
static void prepare(planning *work, TF_Output source, bool as_reference) {
    const fx_partial_operation *state = state_of(work->plan, source.oper);
    if (feed_for(work->plan, source))
        return;
    if (state->waits || state->depth || as_reference || (source.index >= 0 && !is_worth_keeping(source)))
        put_off(work, source.oper);
    else if (source.index < 0)
        run_now(work, source.oper);
    else
        fetch_now(work, source);
}

static bool takes_reference(const TF_Operation *operation, int input) {
    const unsigned flags = fx_tf_flags(operation->def->op);
    return input < operation->inputs.count &&
           (flags & (FX_TF_TAKES_REFERENCES | (input ? 0 : FX_TF_TAKES_REFERENCE))) &&
           is_reference(operation->inputs.items[input]);
}

static void choose_results(planning *work, const fx_run_request *asked) {
    fx_partial_plan *plan = work->plan;
    for (int i = 0; i < asked->fetch_count; i++)
        fetch_now(work, asked->fetches[i]);
    for (int i = 0; i < plan->tensors.count; i++) {
        const fx_partial_tensor *tensor = plan->tensors.items[i];
        if (tensor->is_fetch && !tensor->value && tensor->computed_at != plan->step)
            prepare(work, tensor->output, false);
    }
    for (int i = 0; i < plan->targets.count; i++) {
        TF_Operation *target = plan->targets.items[i];
        if (state_of(plan, target)->waits)
            put_off(work, target);
        else if (!state_of(plan, target)->feed)
            run_now(work, target);
    }
    while (work->pending.count) {
        const TF_Operation *operation = work->pending.items[--work->pending.count];
        for (int i = 0; i < fx_compat_source_count(operation); i++)
            prepare(work, fx_compat_source(operation, i), takes_reference(operation, i));
    }
}

static void note_running(planning *work, TF_Operation *operation) {
    fx_partial_operation *state = state_of(work->plan, operation);
    if (state->ran_at == work->plan->step)
        return;
    if (state->ran_at && !may_run_twice(operation))
        fx_raise(fx_fail(FX_UNSUPPORTED,
                         "%s '%s' would run in two steps of a partial run, since what it gives is a handle, or is "
                         "inside a branch or a loop, and so cannot be kept. Feed all that follows it in one step",
                         operation->def->op, operation->def->name));
    state->ran_at = work->plan->step;
    FX_PUSH(work->arena, work->pending, operation);
}

static void follow_control(planning *work, TF_Operation *source) {
    fx_partial_operation *state = state_of(work->plan, source);
    const bool has_run = state->ran_at && state->ran_at < work->plan->step && !state->depth;
    if (!state->feed && !has_run)
        note_running(work, source);
    else if (state->finished_at != work->plan->step)
        FX_PUSH(work->arena, work->finished, source);
    state->finished_at = work->plan->step;
}

static void follow_data(planning *work, TF_Output source, bool as_reference) {
    fx_partial_tensor *tensor = fx_partial_find(work->plan, source);
    if (!tensor || !tensor->value ||
        (!tensor->is_feed && (as_reference || !is_worth_keeping(source) || state_of(work->plan, source.oper)->depth))) {
        note_running(work, source.oper);
    } else if (tensor->used_at != work->plan->step) {
        tensor->used_at = work->plan->step;
        FX_PUSH(work->arena, work->feeds, source);
        FX_PUSH(work->arena, work->given, tensor->value);
        FX_PUSH(work->arena, work->is_computed, !tensor->is_feed);
    }
}

static void choose_feeds(planning *work) {
    for (int i = 0; i < work->fetches.count; i++)
        note_running(work, work->fetches.items[i].oper);
    for (int i = 0; i < work->targets.count; i++)
        note_running(work, (TF_Operation *)work->targets.items[i]);
    while (work->pending.count) {
        const TF_Operation *operation = work->pending.items[--work->pending.count];
        for (int i = 0; i < operation->inputs.count; i++)
            follow_data(work, operation->inputs.items[i], takes_reference(operation, i));
        for (int i = 0; i < operation->controls.count; i++)
            follow_control(work, operation->controls.items[i]);
    }
}

fx_run_request fx_partial_next_run(fx_partial_plan *plan, fx_arena *arena, const fx_run_request *asked) {
    planning work = {plan, arena};
    choose_results(&work, asked);
    choose_feeds(&work);
    return (fx_run_request){.session = asked->session,
                            .feed_count = work.feeds.count,
                            .fetch_count = work.fetches.count,
                            .target_count = work.targets.count,
                            .finished_count = work.finished.count,
                            .feeds = work.feeds.items,
                            .fetches = work.fetches.items,
                            .targets = work.targets.items,
                            .finished = work.finished.items,
                            .given = work.given.items,
                            .is_computed = work.is_computed.items,
                            .results = FX_NEW(arena, TF_Tensor *, work.fetches.count)};
}
