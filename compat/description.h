/* A node that is being put together, for a graph or for an eager op. */
#pragma once

#include "status.h"

struct TF_OperationDescription {
    fx_arena arena;
    TF_Graph *graph;
    fx_status failure; /* the first, since most setters cannot report one */
    FxPb__Node node;
    FX_VECTOR(FxPb__Attribute *) attributes;
    FX_VECTOR(TF_Output) inputs; /* with an index of -1 for a control input */
    int argument_count;
};

/* On uninitialised memory. */
void fx_description_start(TF_OperationDescription *description, TF_Graph *graph, const char *type, const char *name);
void fx_description_clear(TF_OperationDescription *description);

/* A copy of the first failure, or FX_OK. */
fx_status fx_description_failure(const TF_OperationDescription *description);

FX_API void TF_SetDevice(TF_OperationDescription *description, const char *device);

/* An attribute as the C API passes it. */
typedef struct fx_given {
    TF_AttrType type;
    int count; /* FX_SINGLE unless it is a list */
    const void *values;
    const void *sizes; /* the lengths of strings, names and messages, or the ranks of shapes */
    bool encoded;      /* a shape is given as a message */
} fx_given;

enum { FX_SINGLE = -1 };

void fx_description_set(TF_OperationDescription *description, const char *name, fx_given given);

/* The value must live in the description's arena. May raise. */
void fx_description_put(TF_OperationDescription *description, const char *name, FxPb__Value *value);

/* One input, or one list of inputs. */
typedef struct fx_argument {
    int count; /* FX_SINGLE unless it is a list */
    const void *items;
    TF_DataType (*type_of)(const void *items, int index);
} fx_argument;

/* Sets the attribute, if there is one, that follows from the op's next argument. */
void fx_description_infer(TF_OperationDescription *description, fx_argument argument);
