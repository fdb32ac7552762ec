/* What the public handles of models hold. */
#pragma once

#include "api/options.h"
#include "base/lock.h"
#include "exec/cache.h"
#include "front/front.h"
#include "report/report.h"

struct fx_model {
    fx_arena arena;
    pthread_mutex_t mutex; /* held while the arena grows, and so while anything is lowered */
    fx_source source;
    int threads;
    const fx_backend *backend;
    fx_bounds bounds;
    bool checks_formulas; /* each run is first replayed; FLEXOR_CHECK_SHAPES asks for it */
    _Atomic(fx_signature *) signatures;
    fx_program_cache programs; /* of all its signatures */
};

/* A what-if, on an input or else on an output of the nodes of some name. */
typedef struct fx_supposition {
    int input; /* or -1 */
    const char *node;
    const void *definition;
    int output;
    fx_shape shape;                 /* FX_DIM_NONE fits any size */
    const char *names[FX_MAX_RANK]; /* of its sizes, or NULL */
    const fx_tensor *value;         /* in place of a shape */
    bool of_file;                   /* it only holds the names that the model gives its sizes */
} fx_supposition;

struct fx_signature {
    fx_signature *next;
    fx_model *model;
    fx_selection selection; /* asking for it again gives the same signature */
    fx_signature_ports ports;
    FX_VECTOR(fx_supposition) suppositions;
    bool stretches_inputs;   /* as for its graphs */
    bool is_guarded;         /* it has a program for the usual sizes, as graph/guards.h describes */
    fx_table ranks_from_use; /* by the name of a node */
    fx_graph *graph;         /* which holds the report and the specs */
    fx_report *report;
    const fx_signature *open; /* the one that its what-ifs started from, or NULL */
    fx_spec *inputs, *outputs;
    struct fx_batch_verdict *batching; /* once it is asked for */
};

/* Runs body under a guard, and the model's bounds and lock. */
fx_status fx_model_locked(fx_model *model, void (*body)(void *context), void *context);

/* The same for a body that builds graphs, and may be begun again. If it folds constants for long, it is stopped so that
 * the cancel function can be called without the lock, and then given four times as long. */
fx_status fx_model_build(fx_model *model, void (*body)(void *context), void *context);

/* Gives a signature that has its ports its report and specs, which belong to the arena that it lives in. Needs the
 * lock, and may raise. */
void fx_describe(fx_arena *arena, fx_signature *signature);

/* Lowers a signature into an empty graph, and marks it. `ranks` gives those of the inputs, or is NULL. With a report,
 * inputs take their supposed values. May raise. */
void fx_lower_signature(const fx_signature *signature, fx_graph *graph, fx_mode mode, const int *ranks,
                        fx_report *report);

/* Finds the ranks that a signature's report leaves open and that later nodes decide. Returns whether lowering it again
 * would tell more. Needs the model's lock, and may raise. */
bool fx_find_ranks_from_use(fx_arena *arena, fx_signature *signature);

/* Has a new signature take the names that its model gives the inputs' sizes. May raise. */
void fx_suppose_named_sizes(fx_arena *arena, fx_signature *signature);

/* The what-if on an input's shape or on its value, or NULL. */
const fx_supposition *fx_supposition_for(const fx_signature *signature, int input, bool of_value);

/* If the what-ifs do not fit a function's signature, replaces it with that of a trace that they do. */
fx_status fx_choose_for_what_ifs(fx_signature **signature, size_t count, const fx_what_if *what_ifs);

/* A tensor as it is, or None for NULL. */
fx_call_argument fx_argument_for(const char *name, const fx_tensor *tensor);

/* Checks that the sizes which what-ifs give one name are equal, in inputs that fit their ports. */
fx_status fx_check_ties(const fx_signature *signature, fx_tensor *const *inputs);

/* Calls `explain` with the run's inputs on the host, and returns its failure. */
fx_status fx_explain_on_host(fx_status failure, const fx_failed_run *run,
                             fx_status (*explain)(fx_status, const fx_failed_run *, void *), void *context);

/* fx_program_run, with a new handle for each output. */
fx_status fx_run_for_caller(fx_program *program, const fx_run_options *options, fx_tensor *const *inputs,
                            fx_tensor **outputs);
