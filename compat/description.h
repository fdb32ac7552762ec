/* A node that is being put together, for a graph or for an eager op. */
#pragma once

#include "op_definition.h"

struct TF_OperationDescription {
    fx_arena arena;
    TF_Graph *graph;
    fx_status failure; /* the first, since most setters cannot report one */
    FxPb__Node node;
    FX_VECTOR(FxPb__Attribute *) attributes;
    FX_VECTOR(TF_Output) inputs;
    FX_VECTOR(int) lengths; /* of each list of inputs, or FX_SINGLE for one that came alone */
    FX_VECTOR(TF_Operation *) controls;
    FX_VECTOR(const char *) colocations;
    int argument_count; /* that an eager op has been given */
};

/* The attribute that lists the colocations. */
#define FX_COLOCATIONS "_class"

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

/* Adds the attribute unless there is one of that name. Both must last as long as the description. May raise. */
void fx_description_offer(TF_OperationDescription *description, const char *name, const FxPb__Value *value);

/* One input, or one list of inputs. */
typedef struct fx_argument {
    int count; /* FX_SINGLE unless it is a list */
    const void *items;
    TF_DataType (*type_of)(const void *items, int index);
} fx_argument;

/* Sets the attributes that follow from an argument, unless they are set. May raise. */
void fx_description_infer_from(TF_OperationDescription *description, const FxPb__OpArgument *declared,
                               fx_argument argument);

/* The same for the next argument of an eager op. A failure becomes the description's. */
void fx_description_infer(TF_OperationDescription *description, fx_argument argument);
