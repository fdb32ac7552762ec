/* Running totals along the middle axis of [outer, length, inner]. */
#pragma once

#include "tensor/dtype.h"

typedef enum fx_scan_kind { FX_SCAN_SUM, FX_SCAN_PRODUCT, FX_SCAN_LOG_SUM_EXP, FX_SCAN_KINDS } fx_scan_kind;

typedef struct fx_scan {
    fx_scan_kind kind;
    fx_dtype dtype;
    bool exclusive, reverse;
    void *out;
    const void *in;
    int64_t outer, length, inner; /* none is 0 */
} fx_scan;

bool fx_can_scan(fx_scan_kind kind, fx_dtype dtype);
void fx_scan_run(const fx_scan *scan, int threads);
