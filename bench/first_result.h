#pragma once

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Prints a result and the peak memory in kB, and ends the process without tidying up, which is not being timed. */
_Noreturn static void report(float result) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", 6))
            printf("%g %s", result, line + 6);
    _exit(fflush(stdout) != 0);
}
