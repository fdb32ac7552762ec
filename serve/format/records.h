/* Files of records, read one at a time. They may be packed with gzip or zlib. */
#pragma once

#include "workspace.h"

enum { MOST_RECORD_BYTES = 1 << 30 }; /* so that a file with no line ends is not read whole */

typedef struct record_file record_file;

/* A TFRecord file, which is closed when the workspace's memory is released. */
record_file *open_tfrecords(workspace *space, const char *path);

typedef enum { RECORDS_EITHER, RECORDS_TFRECORD, RECORDS_LINES } record_format;

/* Reads a descriptor, which may be a pipe, and leaves it open. `name` is for messages. Blank lines are skipped. */
record_file *open_records(workspace *space, int descriptor, const char *name, record_format format);

/* False at the end. The record lasts until the next call. A damaged one is refused by its number. */
bool next_record(workspace *space, record_file *file, fx_string *record);

typedef struct {
    record_format format; /* as it was found */
    uint64_t number;      /* of the last record or line, from 1 */
    uint64_t offset;      /* about how much of the file as it is stored has been used */
} record_position;

record_position position_in(const record_file *file);

/* Whether all that a pipe has given is used, and its writer gives no more within this time. */
bool has_paused(const record_file *file, int milliseconds);
