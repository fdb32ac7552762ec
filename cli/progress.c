#include "progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define ERASE_TO_END "\x1b[K"

static double seconds_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

progress_bar start_progress(uint64_t total_bytes) {
    return (progress_bar){isatty(STDERR_FILENO), .total_bytes = total_bytes, .started = seconds_now()};
}

void show_progress(progress_bar *bar, uint64_t bytes, uint64_t records) {
    static const char full[] = "####################";
    if (!bar->is_wanted || (bar->is_drawn && seconds_now() < bar->drawn_at + 0.1))
        return;
    bar->is_drawn = true;
    bar->drawn_at = seconds_now();
    const double spent = bar->drawn_at - bar->started;
    char gauge[64] = "", left[64] = "";
    if (bar->total_bytes) {
        const double done = fmin((double)bytes / (double)bar->total_bytes, 1);
        const int width = sizeof full - 1;
        snprintf(gauge, sizeof gauge, "[%-*.*s] %3d%%  ", width, (int)(done * width), full, (int)(done * 100));
        if (done > 0 && done < 1)
            snprintf(left, sizeof left, ", %.0f s left", spent / done - spent);
    }
    fprintf(stderr, "\r%s%" PRIu64 " records, %.0f a second%s" ERASE_TO_END, gauge, records,
            records ? (double)records / spent : 0, left);
}

void hide_progress(progress_bar *bar) {
    if (bar->is_drawn)
        fputs("\r" ERASE_TO_END, stderr);
    bar->is_drawn = false;
}

void finish_progress(progress_bar *bar, uint64_t records) {
    bar->is_drawn = false;
    show_progress(bar, bar->total_bytes, records);
    if (bar->is_drawn)
        fputc('\n', stderr);
}
