/* A line on standard error that shows how far a long job is. It is drawn only on a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_wanted, is_drawn;
    uint64_t total_bytes; /* 0 if unknown */
    double started, drawn_at;
} progress_bar;

progress_bar start_progress(uint64_t total_bytes);

/* At most ten times a second, unless it was hidden. */
void show_progress(progress_bar *bar, uint64_t bytes, uint64_t records);

/* Makes way for other text. */
void hide_progress(progress_bar *bar);

/* Leaves it on the screen, full. */
void finish_progress(progress_bar *bar, uint64_t records);
