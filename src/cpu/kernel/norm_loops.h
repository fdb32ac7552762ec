/* The loop that normalises rows. cpu/ops/norm.h has the formula. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct fx_norm_job {
    float *out; /* may be `in` */
    const float *in;
    const float *scale, *offset; /* each may be NULL */
    int64_t width;
    float epsilon, margin;
    bool by_variance, takes_off_mean;
} fx_norm_job;

struct fx_norm_loops {
    /* An fx_range_task over the rows of an fx_norm_job. */
    void (*rows)(void *job, int64_t begin, int64_t end);
};
