/* What the flags and the files that they name ask for. It does not change once the server has started. */
#pragma once

#include "process.h"

typedef struct {
    const char *model, *model_name, *base_path, *config_file, *batching_file, *monitoring_file;
    const char *host, *socket_path, *tags, *device, *weights;
    int64_t grpc_port, rest_port; /* 0 for none */
    int64_t rest_timeout_ms, rest_threads, grpc_threads, threads, load_retries, retry_micros, warm_up_rounds;
    int64_t most_connections, most_queued;
    double poll_seconds, config_poll_seconds, idle_seconds, time_limit;
    size_t most_request_bytes, most_buffered_bytes, most_decoded_bytes, memory_limit;
    bool batching, cors, warm_up, tensor_content;

    int64_t most_batch_rows, batch_timeout_micros, most_waiting_batches, batch_threads;
    const char *metrics_path; /* NULL for none */
    shared_limit *decoded_limit;
    fx_options *options; /* for every model */
} server_settings;

extern server_settings settings;

/* Ends the process for wrong usage, and for --help. */
void read_flags(int count, char **arguments);
