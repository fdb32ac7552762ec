/* TF_Function: a FunctionDef that belongs to no graph. */
#pragma once

#include "status.h"
#include "tf/lower/graph.h"

struct TF_Function {
    fx_arena arena;
    const char *name;
    FxPb__FunctionHints *message;
};

/* Copies an encoded FunctionDef. May raise. */
TF_Function *fx_compat_new_function(const void *bytes, size_t size);

/* Its FunctionDef, encoded in the arena. May raise. */
ProtobufCBinaryData fx_compat_function_bytes(fx_arena *arena, const TF_Function *function);

FX_API void TF_DeleteFunction(TF_Function *function);

/* A gradient from TF_AddGradients names a function that its caller knows nothing of. This makes `function`, which was
 * made from `body`, carry all those that it needs from the graph. May raise. */
void fx_compat_enclose_differentiated(fx_arena *arena, const fx_tf_graph *graph, const FxPb__Function *body,
                                      TF_Function *function);

/* The functions, and those that they carry. May raise. */
FxPb__Library fx_compat_with_enclosed(fx_arena *arena, int count, const ProtobufCBinaryData *functions);
