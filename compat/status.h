/* Our failures as TensorFlow's statuses. */
#pragma once

#include "abi.h"
#include "tf/format/proto.h"

/* A failure that has one of TensorFlow's codes in place of ours. */
enum { FX_FOREIGN_CODES = 100 };
#define fx_compat_fail(code, ...) fx_fail((fx_code)(FX_FOREIGN_CODES + (code)), __VA_ARGS__)

/* Sets the status, to TF_OK too, and frees the failure. Returns whether there was none. */
bool fx_compat_report(TF_Status *status, fx_status failure);

/* Stores a message's encoding in an empty buffer. */
fx_status fx_compat_serialize(const void *message, TF_Buffer *buffer);

/* The same for a message with no fields set. Its `data` is not NULL, which clients rely on. */
fx_status fx_compat_serialize_nothing(TF_Buffer *buffer);

#define FX_UNKNOWN_OP "Flexor does not support the op type '%s'"

FX_API TF_Buffer *TF_NewBuffer(void);
FX_API void TF_DeleteBuffer(TF_Buffer *buffer);
