/* One request, from its bytes to its reply's. Nothing here knows of sockets, and one thread at a time has a job. */
#pragma once

#include "catalogue.h"

typedef struct job job;

/* REST or gRPC. Both functions may refuse. */
typedef struct {
    entrance entrance;
    /* Either gives the job a route and its inputs, or writes the reply. */
    void (*decode)(job *call);
    /* Writes the reply from the outputs. */
    void (*encode)(job *call);
} dialect;

extern const dialect rest_dialect, grpc_dialect;

struct job {
    const dialect *dialect;
    method method;
    model_spec spec; /* which gRPC has in the body */
    byte_buffer body, reply;
    double arrived, deadline; /* INFINITY for none */
    bool compressed;
    atomic_bool abandoned; /* nobody waits for it */

    workspace space;
    _Atomic(model_entry *) model;
    servable *version;
    served_signature *signature;
    const route *route;
    fx_tensor **inputs, **outputs; /* in the route's order */
    bool squeezes;                 /* see fit_inputs */
    void *kept;                    /* by the dialect, from decoding for encoding */
    double run_seconds;
    int64_t batch_rows; /* of the batch that it was the first in */

    /* For queue.c and batches.c. */
    TAILQ_ENTRY(job) link;
    bool queued;
    struct waiter *waiter;
};

TAILQ_HEAD(job_list, job);

/* NULL if memory runs out. */
job *new_job(const dialect *language, method kind);
void free_job(void *call);

/* The three steps of a job. Each does nothing once it has failed. decode_job is true if there is something to run, and
 * finish_job frees all but the reply and the failure. */
bool decode_job(job *call);
void run_job(job *call);
void finish_job(job *call);
void do_job(job *call);

/* ---- For dialects. These may refuse. ---- */

/* The body, decompressed. A NUL follows it. */
char *job_body(job *call, size_t *size);

/* Finds the version that the spec asks for, unless the job has one. */
void open_version(job *call);

/* That, and then the route to all the outputs of a signature. */
void open_signature_of(job *call, fx_string name);
void take_route(job *call, const route *way);

/* Runs the route, within the deadline. */
void run_route(job *call);

/* ---- heads.c: Classify and Regress ---- */

/* Opens a signature that suits the method, and gives it a vector of tf.Examples. */
void open_head(job *call, method kind, fx_string signature, fx_tensor *examples);

/* Either list may be NULL. */
typedef struct {
    size_t examples, classes;
    const fx_string *labels;
    const float *scores;
} head_results;

/* A regression is one score for each example. */
head_results results_of_head(job *call, method kind);

/* ---- rest.c ---- */

/* Sets the job's method and spec from one of the API's paths. */
void read_rest_path(job *call, bool is_post, const char *path);

/* ---- grpc.c ---- */

/* Sets the job's method from a path such as "/tensorflow.serving.ModelService/GetModelStatus". */
void read_grpc_path(job *call, fx_string path);

/* Bytes before each message: a flag for compression, and the length. */
enum { GRPC_PREFIX_BYTES = 5 };
