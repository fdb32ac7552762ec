#pragma once

/* Runs the event loop, and returns once a callback has called `end_loop`. */
void run_loop(void);
void end_loop(void);
