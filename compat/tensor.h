/* TF_Tensor, and its conversions to and from our tensors. */
#pragma once

#include "status.h"

struct TF_Tensor {
    TF_DataType type;
    int rank;
    int64_t *dims;
    struct fx_storage *storage; /* which several tensors may share */
};

/* Refuses NULL, and a tensor whose memory is too small for its shape. */
fx_status fx_compat_check_tensor(const TF_Tensor *tensor);

/* Our tensor of the same elements, which it borrows. May raise. */
fx_tensor *fx_compat_view(fx_arena *arena, const TF_Tensor *tensor);

/* A tensor for the caller, which shares the buffer if there is one. NULL if memory runs out. */
TF_Tensor *fx_compat_hand_out(const fx_tensor *tensor, TF_DataType type);

/* Another tensor of the same memory, or NULL. */
TF_Tensor *fx_compat_share(const TF_Tensor *tensor);

FX_API void TF_DeleteTensor(TF_Tensor *tensor);
FX_API int64_t TF_TensorElementCount(const TF_Tensor *tensor);
