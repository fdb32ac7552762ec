/* Sets the server up on the seeds' model, for the fuzzers of its requests. */
#pragma once

#include "settings.h"
#include "watcher.h"

static inline void load_served_model(void) {
    static char *flags[] = {FUZZ_MODEL,          "--model_name=m",          "--file_system_poll_wait_seconds=0",
                            "--memory-limit=8M", "--max_request_bytes=64K", "--time-limit=5",
                            "--threads=1",       "--enable_batching",       "--rest_api_timeout_in_ms=100"};
    read_flags(COUNT(flags), flags);
    start_watcher();
}
