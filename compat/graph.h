/* TF_Graph and its operations. Any thread may use a graph; functions here that may raise need its lock. */
#pragma once

#include "base/lock.h"
#include "registry.pb-c.h"
#include "status.h"
#include "tf/lower/graph.h"

/* What is known of an output before a run. */
typedef struct fx_output_facts {
    TF_DataType type;
    fx_shape shape;                   /* of numbers and FX_DIM_NONE */
    bool stands_alone;                /* these facts are all that inference needs of it */
    bool is_list;                     /* which a TensorArray's flow is here, though its type is float */
    const FxPb__HandleData *contents; /* of a resource or a variant; or NULL */
} fx_output_facts;

/* What the caller has said of an output. */
typedef struct fx_output_claim {
    fx_shape shape;
    const FxPb__HandleData *contents; /* or NULL */
} fx_output_claim;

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
    FX_VECTOR(fx_output_claim) claims;
    TF_Operation *next_outdated; /* NULL but within fx_compat_forget_facts */
};

struct TF_Graph {
    fx_arena arena;
    pthread_mutex_t mutex;
    atomic_int references; /* the caller's, and one for each session */
    atomic_int revision;   /* rises with each change that outdates programs. A run reads it with no lock */
    int edit_count;        /* of its operations' edges and attributes */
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

/* A message that borrows the graph's functions and their gradients. Needs the lock. */
FxPb__Library fx_compat_library(const TF_Graph *graph);

static inline int fx_compat_source_count(const TF_Operation *operation) {
    return operation->inputs.count + operation->controls.count;
}

/* The inputs, and then the control inputs with an index of -1. */
static inline TF_Output fx_compat_source(const TF_Operation *operation, int index) {
    const int control = index - operation->inputs.count;
    return control < 0 ? operation->inputs.items[index] : (TF_Output){operation->controls.items[control], -1};
}

/* Raises unless the operation is one of this graph. */
void fx_compat_expect_own(const TF_Graph *graph, const TF_Operation *operation);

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

/* Raises, with TF_INVALID_ARGUMENT, unless the graph has such an output. */
void fx_compat_expect_output(const TF_Graph *graph, TF_Output output);

/* Has them inferred anew, for the operation and all that follow it. Needs the lock, and does not raise. */
void fx_compat_forget_facts(TF_Operation *operation);

/* Raises if inference shows that the operation can never run. */
void fx_compat_validate(TF_Operation *operation);
