/* Reads a binary model file so that its large constants are in memory once, and never inside a message.
 *
 * The file is copied field by field, except that the bytes of each large tensor go to a buffer of their own. The
 * Tensor message gets `held_apart`, that buffer's index, in their place. */
#pragma once

#include "tf/format/proto.h"

/* Each is a vector of bytes. Several messages may name one. */
typedef FX_VECTOR(fx_tensor *) fx_large_tensors;

/* The message, or NULL if the file is too small to bother or is not a sound one of this type. May raise. */
void *fx_parse_with_tensors_apart(fx_arena *arena, const char *path, const ProtobufCMessageDescriptor *type,
                                  bool (*is_sound)(const void *message), fx_large_tensors *tensors);
