/* The deprecated session API: a session with a graph of its own, whose tensors go by name. */
#include "import.h"
#include "partial_run.h"

FX_API TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status);

/* The two types are one object. */
static TF_Session *session_of(TF_DeprecatedSession *session) {
    return (TF_Session *)session;
}

FX_API TF_DeprecatedSession *TF_NewDeprecatedSession(const TF_SessionOptions *options, TF_Status *status) {
    TF_Graph *graph = TF_NewGraph();
    if (!graph) {
        fx_compat_report(status, fx_out_of_memory());
        return NULL;
    }
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_DeleteGraph(graph);
    return (TF_DeprecatedSession *)session;
}

FX_API void TF_CloseDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status) {
    TF_CloseSession(session_of(session), status);
}

FX_API void TF_DeleteDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status) {
    TF_DeleteSession(session_of(session), status);
}

FX_API TF_DeviceList *TF_DeprecatedSessionListDevices(TF_DeprecatedSession *session, TF_Status *status) {
    return TF_SessionListDevices(session_of(session), status);
}

typedef struct {
    TF_Session *session;
    fx_bytes bytes;
} extending;

static void extend(void *context) {
    const extending *work = context;
    TF_Graph *graph = work->session->graph;
    const FxPb__Graph *definition = fx_compat_parse_graph(graph, work->bytes);
    fx_compat_expect_open(work->session);
    fx_compat_append_checked(graph, definition);
}

FX_API void TF_ExtendGraph(TF_DeprecatedSession *session, const void *bytes, size_t size, TF_Status *status) {
    extending work = {session_of(session), {bytes, size}};
    fx_compat_report(status, fx_compat_locked(work.session->graph, extend, &work));
}

typedef struct {
    const char *const *names;
    int count;
} name_list;

/* The names that a call was given, and what they stand for. */
typedef struct {
    TF_Session *session;
    const char *function;
    name_list input_names, output_names, target_names;
    fx_arena arena;
    TF_Output *inputs, *outputs;
    const TF_Operation **targets;
} naming;

static TF_Output *look_up(naming *work, name_list list, TF_Code if_absent) {
    const TF_Graph *graph = work->session->graph;
    TF_Output *found = FX_NEW(&work->arena, TF_Output, fx_max(list.count, 0));
    for (int i = 0; i < list.count; i++) {
        const fx_tf_edge edge = fx_tf_parse_edge(&graph->tf.body, list.names[i]);
        if (!edge.source)
            fx_raise(fx_compat_fail(if_absent, "the graph has no tensor or operation '%s'", list.names[i]));
        found[i] = (TF_Output){graph->operations.items[edge.source->index], edge.control ? -1 : edge.index};
    }
    return found;
}

static void look_up_all(void *context) {
    naming *work = context;
    fx_compat_expect_open(work->session);
    if (!work->session->graph->operations.count)
        fx_raise(fx_reject("Session was not created with a graph before %s()!", work->function));
    work->inputs = look_up(work, work->input_names, TF_INVALID_ARGUMENT);
    work->outputs = look_up(work, work->output_names, TF_INVALID_ARGUMENT);
    const TF_Output *targets = look_up(work, work->target_names, TF_NOT_FOUND);
    work->targets = FX_NEW(&work->arena, const TF_Operation *, fx_max(work->target_names.count, 0));
    for (int i = 0; i < work->target_names.count; i++)
        work->targets[i] = targets[i].oper;
}

/* Sets the results, if there are any, to NULL. */
static bool resolve(naming *work, TF_Tensor **results, TF_Status *status) {
    for (int i = 0; results && i < work->output_names.count; i++)
        results[i] = NULL;
    return fx_compat_report(status, fx_compat_locked(work->session->graph, look_up_all, work));
}

FX_API void TF_Run(TF_DeprecatedSession *session, const TF_Buffer *options, const char **input_names,
                   TF_Tensor **inputs, int input_count, const char **output_names, TF_Tensor **outputs,
                   int output_count, const char **target_names, int target_count, TF_Buffer *metadata,
                   TF_Status *status) {
    naming work = {session_of(session),
                   "Run",
                   {input_names, input_count},
                   {output_names, output_count},
                   {target_names, target_count}};
    if (resolve(&work, outputs, status))
        TF_SessionRun(work.session, options, work.inputs, inputs, input_count, work.outputs, outputs, output_count,
                      work.targets, target_count, metadata, status);
    fx_arena_clear(&work.arena);
}

FX_API void TF_PRunSetup(TF_DeprecatedSession *session, const char **input_names, int input_count,
                         const char **output_names, int output_count, const char **target_names, int target_count,
                         const char **handle, TF_Status *status) {
    naming work = {session_of(session),
                   "PRunSetup",
                   {input_names, input_count},
                   {output_names, output_count},
                   {target_names, target_count}};
    *handle = NULL;
    if (resolve(&work, NULL, status))
        TF_SessionPRunSetup(work.session, work.inputs, input_count, work.outputs, output_count, work.targets,
                            target_count, handle, status);
    fx_arena_clear(&work.arena);
}

FX_API void TF_PRun(TF_DeprecatedSession *session, const char *handle, const char **input_names, TF_Tensor **inputs,
                    int input_count, const char **output_names, TF_Tensor **outputs, int output_count,
                    const char **target_names, int target_count, TF_Status *status) {
    naming work = {session_of(session), "PRun", {input_names, input_count}, {output_names, output_count}};
    if (resolve(&work, outputs, status))
        TF_SessionPRun(work.session, handle, work.inputs, inputs, input_count, work.outputs, outputs, output_count,
                       NULL, 0, status);
    fx_arena_clear(&work.arena);
}
