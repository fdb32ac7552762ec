#pragma once

#include <stdint.h>
#include <time.h>

#define FX_SECOND INT64_C(1000000000)

/* In nanoseconds. CLOCK_MONOTONIC_COARSE is cheaper than CLOCK_MONOTONIC, and up to 10 ms behind it. */
static inline int64_t fx_now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * FX_SECOND + time.tv_nsec;
}
