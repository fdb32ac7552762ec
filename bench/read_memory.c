/* The floor of an op on large arrays: a loop that only fetches each of their cache lines. reading.py calls it. */
#include <stddef.h>

/* Memory delivers a few streams faster than one, and faster still when asked ahead. */
enum { STREAMS = 4, LINE = 64, AHEAD = 4096 };

__attribute__((visibility("default"))) int read_memory(const unsigned char *memory, size_t bytes) {
    const size_t share = bytes / STREAMS / LINE * LINE;
    int seen = 0;
    for (size_t at = 0; at < share; at += LINE) {
        const size_t later = at + AHEAD < share ? at + AHEAD : at;
#pragma GCC unroll 4
        for (size_t stream = 0; stream < STREAMS; stream++) {
            __builtin_prefetch(memory + stream * share + later);
            seen |= memory[stream * share + at];
        }
    }
    return seen;
}
