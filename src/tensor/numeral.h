/* Numbers as text, and back, whatever the host program's locale. */
#pragma once

#include "base/status.h"
#include "tensor/strings.h"

/* int32, int64, uint32, uint64, float32 and float64. */
bool fx_can_read_number(fx_dtype dtype);

/* White space may surround the number. */
fx_status fx_read_number(fx_string text, fx_dtype dtype, void *number);

/* Leaves a NUL after the end. */
FX_PRINTF(2) void fx_spool_print(fx_spool *out, const char *format, ...);

/* Element `index` of an array of integers or booleans, in decimal. */
void fx_spool_add_integer(fx_spool *out, const void *data, fx_dtype dtype, int64_t index);

/* With few digits if those read back as the same number, and else with enough. `single` is for a float32. */
void fx_spool_add_real(fx_spool *out, double value, bool single);

/* For "%.*s" in a message. */
#define FX_EXCERPT(string) (int)((string).size < 100 ? (string).size : 100), (string).size ? (string).data : ""
