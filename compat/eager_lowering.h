/* An eager op becomes a graph of its own, whose program serves every execution that has the same key. */
#pragma once

#include "eager.h"

/* What lowering is told of the input tensors, each adding to the one before. The less it is told, the more executions
 * its program serves, so it is told more only when it finds something unsupported. */
typedef enum fx_detail {
    FX_UP_TO_RANKS, /* and the values of settings, and the sizes of small integer tensors, which may be a result's rank
                     */
    FX_UP_TO_SIZES,
    FX_UP_TO_SMALL_INTEGERS, /* their values, as for those below */
    FX_UP_TO_SCALARS,
    FX_UP_TO_SMALL_TENSORS,
    FX_UP_TO_ALL_TENSORS
} fx_detail;

/* What lowering is told of one tensor. */
typedef enum fx_told { FX_TOLD_RANK, FX_TOLD_SIZES, FX_TOLD_VALUES } fx_told;

typedef struct fx_eager_edge {
    int source, output;
} fx_eager_edge;

/* A tensor, a resource, or a node: the op itself, or one that gave a list. */
typedef struct fx_eager_source {
    const TFE_TensorHandle *handle; /* NULL for the op */
    fx_tensor *tensor;
    bool is_setting; /* such as an axis or a permutation */
    fx_bytes node;
    int input_count;
    fx_eager_edge *inputs;
} fx_eager_source;

typedef struct fx_eager_request {
    TFE_Op *op;
    FX_VECTOR(fx_eager_source) sources; /* each after its inputs, so the op is last */
    fx_detail detail;
    bool once;      /* its program is not kept */
    int64_t serial; /* 0 until it is first lowered */
} fx_eager_request;

typedef struct fx_eager_output {
    TF_DataType type;
    fx_dtype dtype; /* each dense one is the program's next result */
    fx_resource resource;
} fx_eager_output;

typedef struct fx_eager_plan {
    /* It takes each tensor whose values lowering was not told. If NULL, ask again with the next two fields. */
    fx_program *program;
    fx_detail detail;
    bool once;
    FX_VECTOR(fx_eager_output) outputs;
} fx_eager_plan;

fx_told fx_compat_told(const fx_eager_source *source, fx_detail detail);

/* Whether the op is a function, or names one in an attribute. */
bool fx_compat_calls(const TFE_Op *op);

/* The filler of a context's cache, from an fx_eager_request to an fx_eager_plan. */
void *fx_compat_plan_op(fx_graph *graph, void *context);
