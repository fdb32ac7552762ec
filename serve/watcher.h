/* The thread that follows the configuration file and the models' folders. */
#pragma once

/* Loads the models on this thread, and then starts the watcher. It gives up if there is nothing to wait for. */
void start_watcher(void);

/* Once `stopping` is set. */
void stop_watcher(void);
