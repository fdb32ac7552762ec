/* Files of JSON Lines and TFRecords, plain or packed. Under the fuzzer, "FUZZ" passes for any checksum of a TFRecord.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/records.h"
#include "harness.h"

enum { MEMORY_LIMIT = 4 << 20, MOST_RECORDS = 10000 };

static workspace space = {.limit = MEMORY_LIMIT};

static void read_all(void *descriptor) {
    record_file *file = open_records(&space, *(int *)descriptor, "file", RECORDS_EITHER);
    fx_string record;
    for (int count = 0; count < MOST_RECORDS && next_record(&space, file, &record); count++) {
        const bool has_line_end = memchr(record.data, '\n', record.size);
        if (position_in(file).format == RECORDS_LINES && (has_line_end || !record.size))
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int descriptor = memfd_create("records", 0);
    if (pwrite(descriptor, data, size, 0) != (ssize_t)size)
        abort();
    attempt(&space, read_all, &descriptor);
    clear_workspace(&space);
    close(descriptor);
    return 0;
}
