/* What all of the server's threads share: the clock, the log, and the order to stop. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "format/text.h"
#include "format/workspace.h"

extern atomic_bool stopping;

/* Seconds that never go back. */
double now(void);
struct timespec moment_at(double seconds);

/* Its timed waits end at a moment_at. */
void init_monotonic_condition(pthread_cond_t *condition);

/* One line on the standard error. What could steer a terminal or forge a line is escaped. */
PRINTF(1) void say(const char *format, ...);
_Noreturn PRINTF(2) void give_up(int status, const char *format, ...);

/* Gives up if an allocation failed. It is for the start, and not for what a request can cause. */
__attribute__((returns_nonnull)) void *needed(void *memory);

/* A thread that is never joined. False if it cannot start. */
bool start_thread(void *(*body)(void *context), void *context);
