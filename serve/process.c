#include "process.h"

#include <math.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

atomic_bool stopping;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

struct timespec moment_at(double seconds) {
    return (struct timespec){(time_t)seconds, (long)((seconds - floor(seconds)) * 1e9)};
}

void init_monotonic_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static void say_list(const char *format, va_list arguments) {
    char text[2 * MOST_MESSAGE_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    char *line = escape_bytes(string_of(text), false, &(size_t){0});
    fprintf(stderr, "flexor: %s\n", line ? line : "out of memory");
    free(line);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
}

void give_up(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    exit(status);
}

void *needed(void *memory) {
    if (!memory)
        give_up(EXIT_FAULT, "out of memory");
    return memory;
}

bool start_thread(void *(*body)(void *context), void *context) {
    pthread_t thread;
    return !pthread_create(&thread, NULL, body, context) && !pthread_detach(thread);
}
