/* The inputs that one record of a file gives. */
#pragma once

#include "command.h"
#include "format/records.h"

typedef struct {
    uint64_t number;
    bool has_rows;      /* some input that it gives is one row of a batch, and has been given a first axis of 1 */
    bool only_rows;     /* every one is */
    fx_tensor **inputs; /* with those of the command line, and the defaults */
} record;

typedef struct record_reader record_reader;

record_reader *new_record_reader(const opened *way);

/* The record lasts as long as the workspace's memory, and its bytes need not. */
void read_record(workspace *space, record_reader *reader, record_format format, fx_string bytes, record *result);
