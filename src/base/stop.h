/* How a step stops once its call is past its time limit or deadline, or is cancelled.
 *
 * A step must poll if its time can grow faster than its memory. It may then leave its outputs unfinished and report
 * success: a stop lasts for the rest of the call, and whoever ran the step looks for one before using them. Tasks on
 * the pool may poll too. */
#pragma once

#include "base/status.h"

/* Bytes or multiplications between two looks at the clock. */
#define FX_POLL_WORK (INT64_C(1) << 16)

/* Counts some work, in a few nanoseconds. Once it is true it stays so. */
bool fx_must_stop(int64_t work);

/* FX_CANCELLED if the call must stop. It reads the clock, so is for every microsecond of work at most. While this
 * thread holds a lock it minds only the time, since the caller's function may do anything. */
fx_status fx_watch_poll(void);

/* For loops over items that are mostly too quick to count, such as keys and strings. Strings can share their bytes, so
 * even one pass over each can take far more time than they take memory. */
static inline bool fx_must_stop_at(int64_t index, size_t bytes) {
    return __builtin_expect(bytes >= 1024 || (index & 63) == 63, 0) && fx_must_stop(FX_POLL_WORK);
}

static inline fx_status fx_poll_at(int64_t index, size_t bytes) {
    return fx_must_stop_at(index, bytes) ? fx_watch_poll() : FX_OK;
}
