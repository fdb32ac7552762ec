/* One version of a model, loaded and compiled. Any number of threads may use it. */
#pragma once

#include <pthread.h>

#include "bounds.h"
#include "messages.h"
#include "process.h"

/* A signature, or some of its outputs. */
typedef struct {
    fx_signature *signature;
    size_t input_count, output_count;
    const char **output_names;
    bool joins; /* requests may be batched */
} route;

/* Or -1. */
int output_index(const route *way, const char *name);

/* Places for the outputs of a run, which the workspace then frees. */
fx_tensor **new_outputs(workspace *space, const route *way);

typedef struct {
    const char *name;
    route whole;
    status_code code; /* if it cannot run */
    const char *fault;
    route selections[MOST_SELECTIONS];
    _Atomic size_t selection_count;
} served_signature;

typedef struct {
    atomic_int users;
    const char *model_name;
    int64_t number;
    fx_model *model;
    served_signature *signatures;
    size_t signature_count;
    Wire__Signatures *definitions;
    pthread_mutex_t mutex; /* held while a selection is made */
    workspace space;
} servable;

/* It has one user. NULL, with the failure in `failure`, if it cannot be loaded or the server is stopping. The name must
 * outlive it. */
servable *load_servable(workspace *failure, const char *model_name, int64_t number, const char *path);

/* The last user frees it. */
void release_servable(servable *version);

/* An empty name means the default. Only what the model declares as a signature is found, and no other function. */
served_signature *find_signature(workspace *space, servable *version, fx_string name);

/* A route to at least these outputs, which are flags in the signature's order. */
const route *route_to(workspace *space, servable *version, served_signature *signature, const bool *wanted);

/* ---- warm_up.c ---- */

/* Replays the model's own warm-up requests, or else makes one up for each signature that changes nothing. */
void warm_up(servable *version, const char *path);
