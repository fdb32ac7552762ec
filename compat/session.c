/* Opening and closing sessions. */
#include "session.h"

#include "base/file.h"
#include "order.h"
#include "partial_run.h"

struct TF_SessionOptions {
    int threads;
    bool remote;
};

FX_API TF_SessionOptions *TF_NewSessionOptions(void) {
    return fx_allocate_zeroed(1, sizeof(TF_SessionOptions));
}

FX_API void TF_DeleteSessionOptions(TF_SessionOptions *options) {
    fx_free(options);
}

FX_API void TF_SetTarget(TF_SessionOptions *options, const char *target) {
    options->remote = *target;
}

fx_status fx_compat_configure(const void *bytes, size_t size, int *threads) {
    FxPb__Config *config = fx_pb__config__unpack(NULL, size, bytes);
    if (!config)
        return fx_reject("the %zu bytes are not a ConfigProto", size);
    *threads = (int)fx_max(config->intra_op_parallelism_threads, 0);
    fx_pb__config__free_unpacked(config, NULL);
    return FX_OK;
}

FX_API void TF_SetConfig(TF_SessionOptions *options, const void *bytes, size_t size, TF_Status *status) {
    fx_compat_report(status, fx_compat_configure(bytes, size, &options->threads));
}

fx_status fx_compat_check_run_options(const TF_Buffer *options) {
    if (!options || !options->length)
        return FX_OK;
    FxPb__Mark *message = fx_pb__mark__unpack(NULL, options->length, options->data);
    if (!message)
        return fx_reject("the %zu bytes are not a RunOptions", options->length);
    fx_pb__mark__free_unpacked(message, NULL);
    return FX_OK;
}

static fx_status check_target(const TF_SessionOptions *options) {
    return options && options->remote
               ? fx_fail(FX_NOT_FOUND, "Flexor runs graphs in this process only, so the target must be empty")
               : FX_OK;
}

static atomic_int resets;

/* As in TensorFlow, it closes every session of the process, whichever containers it is given. */
FX_API void TF_Reset(const TF_SessionOptions *options, const char **containers, int count, TF_Status *status) {
    resets += fx_compat_report(status, check_target(options));
}

void fx_compat_expect_open(const TF_Session *session) {
    if (session->closed || session->resets != resets)
        fx_raise(fx_compat_fail(TF_CANCELLED, "the session has been closed%s", session->closed ? "" : " by TF_Reset"));
}

static fx_status lock_graph(void *graph, void (*body)(void *), void *context) {
    return fx_compat_locked(graph, body, context);
}

static fx_tf_session fresh_state(TF_Session *session, const char *folder) {
    return (fx_tf_session){.arena = &session->arena,
                           .graph = &session->graph->tf,
                           .folder = folder,
                           .state.weights = {&session->arena, fx_drop_programs, &session->programs}};
}

FX_API TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
    if (!fx_compat_report(status, check_target(options)))
        return NULL;
    TF_Session *session = fx_allocate(sizeof *session);
    fx_compat_report(status, session ? FX_OK : fx_out_of_memory());
    if (!session)
        return NULL;
    graph->references++;
    *session = (TF_Session){.graph = graph,
                            .threads = options ? options->threads : 0,
                            .resets = resets,
                            .programs = {.guard = lock_graph,
                                         .owner = graph,
                                         .version = &session->model.session.state.version,
                                         .mutex = PTHREAD_MUTEX_INITIALIZER}};
    fx_lock(&graph->mutex);
    session->model.session = fresh_state(session, graph->folder);
    fx_unlock(&graph->mutex);
    return session;
}

static void check_for_cycles(void *context) {
    TF_Session *session = context;
    fx_compat_expect_open(session);
    fx_compat_expect_no_cycle(session->graph);
}

/* A session always sees all of its graph, so what is left is to check that. */
FX_API void TF_ExtendSession(TF_Session *session, TF_Status *status) {
    fx_compat_report(status, fx_compat_locked(session->graph, check_for_cycles, session));
}

FX_API void TF_CloseSession(TF_Session *session, TF_Status *status) {
    if (session)
        session->closed = true;
    fx_compat_report(status, FX_OK);
}

static void free_session(TF_Session *session) {
    if (!session)
        return;
    fx_compat_drop_partial_runs(session);
    fx_program_cache_clear(&session->programs);
    fx_arena_clear(&session->arena);
    TF_DeleteGraph(session->graph);
    fx_free(session);
}

FX_API void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    free_session(session);
    fx_compat_report(status, FX_OK);
}

typedef struct {
    TF_Session *session;
    const char *path;
    const char *const *tags;
    int tag_count;
    TF_Buffer *meta;
    const TF_Buffer *run_options;
} loading;

static void load(void *context) {
    const loading *work = context;
    TF_Graph *graph = work->session->graph;
    fx_arena *arena = &graph->arena;
    fx_check(fx_compat_check_run_options(work->run_options));
    if (!fx_is_folder(work->path))
        fx_raise(fx_fail(FX_NOT_FOUND, "'%s' is not a folder, as a SavedModel is", work->path));
    const fx_tf_model *read =
        fx_tf_read_model(arena, fx_arena_format(arena, "%s", work->path), work->tag_count, work->tags, true);
    if (!read->meta)
        fx_raise(fx_fail(FX_NOT_FOUND, "'%s' is a GraphDef, not a SavedModel", read->path));
    fx_compat_append(graph, read->meta->graph_def);

    /* The state belongs to the session, and the rest to the graph. */
    fx_tf_model *model = &work->session->model;
    *model = *read;
    model->session = fresh_state(work->session, read->session.folder);
    fx_check(fx_tf_set_up(model));
    if (work->meta)
        fx_check(fx_compat_serialize(read->meta, work->meta));
    graph->folder = read->session.folder;
}

FX_API TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options, const TF_Buffer *run_options,
                                                const char *path, const char *const *tags, int tag_count,
                                                TF_Graph *graph, TF_Buffer *meta, TF_Status *status) {
    loading work = {TF_NewSession(graph, options, status), path, tags, (int)fx_max(tag_count, 0), meta, run_options};
    if (work.session && fx_compat_report(status, fx_compat_locked(graph, load, &work)))
        return work.session;
    free_session(work.session);
    return NULL;
}
