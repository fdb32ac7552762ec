/* What the public handles of models hold. */
#pragma once

#include "api/spec.h"
#include "exec/program.h"
#include "tf/lower.h"
#include "tf/ports.h"

struct fx_options {
    fx_arena arena;
    int threads;
    int tag_count; /* -1 for the default */
    const char **tags;
};

struct fx_model {
    fx_arena arena;
    pthread_mutex_t mutex; /* held while the arena grows, and so while anything is lowered */
    fx_tf_model *tf;
    int threads;
    _Atomic(fx_signature *) signatures;
};

/* What a caller asked for. Asking again gives the same signature. */
typedef struct fx_selection {
    const char *name;
    fx_names inputs, outputs;
} fx_selection;

struct fx_signature {
    fx_signature *next;
    fx_model *model;
    fx_selection selection;
    fx_tf_signature ports;
    fx_graph *report; /* what people read */
    fx_spec *inputs, *outputs;
    _Atomic(struct fx_compiled *) programs;
};

/* Runs body under the model's lock and a guard on its arena. */
fx_status fx_model_locked(fx_model *model, void (*body)(void *context), void *context);

/* A graph that belongs to the model, filled by `build` under a guard of its own. Needs the lock, and may raise. */
fx_graph *fx_model_new_graph(fx_model *model, void (*build)(fx_graph *graph, void *context), void *context);

/* Lowers a signature into an empty graph, and marks it. `ranks` gives those of the inputs, or is NULL. May raise. */
fx_lowering *fx_lower_signature(const fx_signature *signature, fx_graph *graph, fx_mode mode, const int *ranks);
