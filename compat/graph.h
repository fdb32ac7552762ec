/* TF_Graph and its operations. Any thread may use a graph; functions here that may raise need its lock. */
#pragma once

#include "base/lock.h"
#include "status.h"
#include "tf/lower/graph.h"

/* What is known of an output before a run. */
typedef struct fx_output_facts {
    TF_DataType type;
    fx_shape shape;    /* of numbers and FX_DIM_NONE */
    bool stands_alone; /* these facts are all that inference needs of it */
} fx_output_facts;

struct TF_Operation {
    TF_Graph *graph;
    const FxPb__Node *def;
    int index;
    FX_VECTOR(TF_Output) inputs;
    FX_VECTOR(TF_Operation *) controls;
    FX_VECTOR(TF_Input) consumers; /* with an index of -1 for a control edge */
    bool described;
    FX_VECTOR(fx_output_facts) outputs;          /* once it is described */
    const struct FxPb__OpDefinition *definition; /* once it is wanted */
};

struct TF_Graph {
    fx_arena arena;
    pthread_mutex_t mutex;
    atomic_int references;     /* the caller's, and one for each session */
    atomic_int function_count; /* which a run reads with no lock */
    fx_tf_graph tf;
    const char *folder;                   /* of the SavedModel that was loaded into it, or NULL */
    FX_VECTOR(TF_Operation *) operations; /* one for each entry of `tf` */
    struct fx_open_loop *open_loop;       /* whose condition this graph is, or NULL */
};

FX_API TF_Graph *TF_NewGraph(void);
FX_API void TF_DeleteGraph(TF_Graph *graph);
FX_API TF_DataType TF_OperationOutputType(TF_Output output);

/* Runs body under the graph's lock and a guard. If it raises, the operations that it added are removed. */
fx_status fx_compat_locked(TF_Graph *graph, void (*body)(void *context), void *context);

/* Adds nodes and functions that live in the graph's arena. May raise. */
void fx_compat_append(TF_Graph *graph, const FxPb__Graph *definition);

/* NULL if there is none of that name. Needs the lock. */
TF_Operation *fx_compat_find(const TF_Graph *graph, const char *name);

/* As a node's input names it: "node", "node:1", or for an index of -1 "^node". May raise. */
char *fx_compat_edge_name(fx_arena *arena, const char *node, int index);

/* The name of a tensor, or for an index of -1 of an operation. Raises unless it is of this graph. */
char *fx_compat_own_name(fx_arena *arena, const TF_Graph *graph, TF_Output output);

/* May raise. */
int fx_compat_output_count(TF_Operation *operation);

/* Raises if there is no such output. */
const fx_output_facts *fx_compat_facts(TF_Output output);

/* Raises if inference shows that the operation can never run. */
void fx_compat_validate(TF_Operation *operation);
