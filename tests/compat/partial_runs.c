#include <pthread.h>

#include "nodes.h"

static const char *set_up(TF_Session *session, TF_Graph *graph, const char *feeds, const char *fetches,
                          const char *target) {
    const outputs fed = outputs_named(graph, feeds), fetched = outputs_named(graph, fetches);
    const TF_Operation *operation = *target ? TF_GraphOperationByName(graph, target) : NULL;
    const char *handle;
    TF_SessionPRunSetup(session, fed.items, fed.count, fetched.items, fetched.count, &operation, *target != 0, &handle,
                        status);
    report("set up");
    return handle;
}

/* Each feed is the scalar 3. */
static void step(TF_Session *session, TF_Graph *graph, const char *handle, const char *feeds, const char *fetches) {
    const outputs fed = outputs_named(graph, feeds), fetched = outputs_named(graph, fetches);
    TF_Tensor *values[MOST_NAMES], *results[MOST_NAMES];
    for (int i = 0; i < fed.count; i++)
        values[i] = float_scalar(3);
    TF_SessionPRun(session, handle, fed.items, values, fed.count, fetched.items, results, fetched.count, NULL, 0,
                   status);
    printf("%s to ", feeds);
    report(fetches);
    for (int i = 0; i < fed.count; i++)
        TF_DeleteTensor(values[i]);
    for (int i = 0; i < fetched.count; i++)
        show(results[i]);
}

SCENARIO(partial_run_misuse) {
    TF_Graph *graph = TF_NewGraph();
    TF_Output a = node_placeholder(graph, "a", TF_FLOAT, SCALAR), b = node_placeholder(graph, "b", TF_FLOAT, SCALAR);
    TF_Output square = NODE(graph, "Square", "square", a);
    NODE(graph, "Add", "sum", NODE(graph, "Neg", "negated", square), b);
    TF_Session *session = open_session(graph);
    set_up(session, graph, "a", "", "");
    set_up(session, graph, "a,a", "square", "");
    set_up(session, graph, "a", "square:1", "");
    set_up(session, graph, "a:1", "square", "");
    step(session, graph, "no handle", "a", "square");

    const char *handle = set_up(session, graph, "a,b", "square,sum", "negated");
    const char *other = set_up(session, graph, "square,b", "sum", "");
    step(session, graph, handle, "", "square");
    step(session, graph, handle, "a", "sum");
    step(session, graph, handle, "square", "");
    step(session, graph, handle, "a", "negated");
    step(session, graph, handle, "a", "square");
    step(session, graph, other, "square", "");
    step(session, graph, handle, "a", "");
    step(session, graph, handle, "b", "square");
    char *copy = strdup(handle);
    TF_DeletePRunHandle(handle);
    step(session, graph, copy, "b", "sum");
    step(session, graph, copy, "", "");
    step(session, graph, other, "b", "sum");
    free(copy);
    TF_DeletePRunHandle(other);
    TF_DeletePRunHandle(NULL);

    handle = set_up(session, graph, "a,b", "sum", "");
    step(session, graph, handle, "a", "");
    TF_CloseSession(session, status);
    step(session, graph, handle, "b", "sum");
    TF_DeletePRunHandle(handle);
    close_session(session);
    TF_DeleteGraph(graph);
}

/* The graph has the placeholders a and b, and a variable that `init` sets and `count` reads. After it come the fetches
 * of the first step, those of the second, and a target. */
SCENARIO(partial_run) {
    TF_Graph *graph = import_file(arguments[0]);
    TF_Session *session = open_session(graph);
    run_one(session, graph, NULL, NULL, "^init");
    for (int repeat = 0; repeat < 2; repeat++) {
        char fetches[256];
        snprintf(fetches, sizeof fetches, "%s,%s", arguments[1], arguments[2]);
        const char *handle = set_up(session, graph, "a,b", fetches, arguments[3]);
        step(session, graph, handle, "a", arguments[1]);
        step(session, graph, handle, "b", arguments[2]);
        TF_DeletePRunHandle(handle);
        run_one(session, graph, NULL, NULL, "count");
    }
    close_session(session);
    TF_DeleteGraph(graph);
}

typedef struct {
    TF_Session *session;
    const char *handle;
    TF_Output feed, fetch;
    TF_Tensor *value, *result;
} branch;

static void *run_branch(void *context) {
    branch *work = context;
    TF_Status *own = TF_NewStatus();
    TF_SessionPRun(work->session, work->handle, &work->feed, &work->value, 1, &work->fetch, &work->result, 1, NULL, 0,
                   own);
    TF_DeleteStatus(own);
    return NULL;
}

/* Each thread feeds and fetches its own branch of one partial run, and the last to finish ends it. */
SCENARIO(partial_run_on_threads) {
    enum { THREADS = 4 };
    const char *names[THREADS][2] = {{"a", "aa"}, {"b", "bb"}, {"c", "cc"}, {"d", "dd"}};
    TF_Graph *graph = TF_NewGraph();
    branch branches[THREADS];
    for (int i = 0; i < THREADS; i++) {
        branches[i].feed = node_placeholder(graph, names[i][0], TF_FLOAT, SCALAR);
        branches[i].fetch = NODE(graph, "Square", names[i][1], branches[i].feed);
    }
    TF_Session *session = open_session(graph);
    for (int turn = 0; turn < 50; turn++) {
        const char *handle = set_up(session, graph, "a,b,c,d", "aa,bb,cc,dd", "");
        pthread_t ids[THREADS];
        for (int i = 0; i < THREADS; i++) {
            branches[i] =
                (branch){session, handle, branches[i].feed, branches[i].fetch, float_scalar((float)(turn + i))};
            pthread_create(&ids[i], NULL, run_branch, &branches[i]);
        }
        for (int i = 0; i < THREADS; i++) {
            pthread_join(ids[i], NULL);
            show(branches[i].result);
            TF_DeleteTensor(branches[i].value);
        }
        TF_DeletePRunHandle(handle);
    }
    close_session(session);
    TF_DeleteGraph(graph);
}
