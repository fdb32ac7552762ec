/* Files of records, read one at a time. They may be packed with gzip. */
#pragma once

#include "workspace.h"

typedef struct record_file record_file;

/* A TFRecord file, which is closed when the workspace's memory is released. */
record_file *open_tfrecords(workspace *space, const char *path);

/* False at the end. The record lasts until the next call. A damaged one is refused by its number. */
bool next_record(workspace *space, record_file *file, fx_string *record);
