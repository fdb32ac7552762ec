/* Counts for Prometheus. Only the event loop's thread reads and changes those that are not atomic. */
#pragma once

#include "process.h"

typedef enum {
    PREDICT,
    CLASSIFY,
    REGRESS,
    MULTI_INFERENCE,
    MODEL_METADATA,
    MODEL_STATUS,
    HEALTH_CHECK,
    HEALTH_WATCH,
    METHOD_COUNT
} method;

enum { RUNNING_METHODS = MULTI_INFERENCE + 1 };

static inline bool runs_model(method kind) {
    return (int)kind < RUNNING_METHODS;
}

typedef enum { REST, GRPC, ENTRANCE_COUNT } entrance;

enum { BUCKETS = 33 };

typedef struct {
    uint64_t counts[BUCKETS + 1], total;
    double sum;
} histogram;

typedef struct {
    uint64_t requests[CODE_COUNT];
    histogram latency[RUNNING_METHODS][ENTRANCE_COUNT], run_time[RUNNING_METHODS], batch_rows;
    _Atomic uint64_t loads, failed_loads;
} model_metrics;

/* Of requests that were refused before their model was known, or for one that is not served. */
extern model_metrics unattributed;

extern struct server_load {
    int64_t connections, jobs;
    size_t buffered_bytes;
    uint64_t refused_connections;
} current_load;

void observe_seconds(histogram *counts, double seconds);
void observe_rows(histogram *counts, int64_t rows);

/* In Prometheus's text format. */
void put_metrics(workspace *space, byte_buffer *out);
