/* Running totals along the middle axis of [outer, length, inner]. */
#pragma once

#include "ops/order.h"

typedef struct fx_scan {
    fx_scan_kind kind;
    fx_dtype dtype;
    bool exclusive, reverse;
    void *out;
    const void *in;
    int64_t outer, length, inner; /* none is 0 */
} fx_scan;

void fx_scan_run(const fx_scan *scan, int threads);
