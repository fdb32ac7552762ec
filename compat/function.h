/* TF_Function: a FunctionDef that belongs to no graph. */
#pragma once

#include "status.h"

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
