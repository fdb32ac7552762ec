/* Parsing TensorFlow's messages, and turning their dtypes, shapes and tensors into ours. All of it may raise. */
#pragma once

#include "formats.pb-c.h"
#include "tensor/tensor.h"

/* The message, in the arena; NULL if the bytes are not one. */
void *fx_pb_parse(fx_arena *arena, const ProtobufCMessageDescriptor *type, const void *bytes, size_t size);

/* What is added to a dtype's number for an old-style variable. */
enum { FX_PB_REFERENCE_DTYPES = 100 };

/* FX_UNKNOWN_DTYPE for one that Flexor lacks. A quantised dtype is the integer that stores it. */
fx_dtype fx_pb_dtype(int32_t number);

/* TensorFlow's name, such as "DT_VARIANT", for messages. */
const char *fx_pb_dtype_name(int32_t number);

/* An unknown size is FX_DIM_NONE. No message at all is a scalar's shape. */
fx_shape fx_pb_shape(fx_arena *arena, const FxPb__Shape *shape);

/* The tensor belongs to the arena, and may borrow from the message. */
const fx_tensor *fx_pb_tensor(fx_arena *arena, const FxPb__Tensor *tensor);
