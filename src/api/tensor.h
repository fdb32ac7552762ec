#pragma once

#include "tensor/tensor.h"

/* Moves a tensor into a handle for the caller. If that fails, the tensor is released. */
fx_status fx_tensor_hand_out(fx_tensor *tensor, fx_tensor **handle);
fx_status fx_tensor_hand_out_copy(const fx_tensor *tensor, fx_tensor **handle);
