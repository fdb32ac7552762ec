#include "records.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "crc32c.h"
#include "gzip.h"

/* A TFRecord is its length and that length's checksum, then its bytes and their checksum. */
enum { LENGTH_BYTES = 8, CHECKSUM_BYTES = 4, HEADER_BYTES = LENGTH_BYTES + CHECKSUM_BYTES };
enum { BLOCK_BYTES = 65536 };

struct record_file {
    int descriptor;
    const char *name;
    record_format format;
    uint64_t number, bytes_read;
    bool has_ended;

    inflater *inflater; /* NULL for a plain file */
    char *block;
    fx_string packed; /* what is left of the block */

    byte_buffer *window; /* of the file as it is unpacked */
    size_t start;        /* of what is not yet used */
    crc_tables tables;
};

static fx_string unused(const record_file *file) {
    return (fx_string){file->window->data + file->start, file->window->size - file->start};
}

static _Noreturn void refuse_record(workspace *space, const record_file *file, const char *fault) {
    refuse(space, CODE_DATA_LOSS, "%s %" PRIu64 " of '%s': %s", file->format == RECORDS_LINES ? "line" : "record",
           file->number + 1, file->name, fault);
}

static size_t read_block(workspace *space, record_file *file, char *block) {
    const ssize_t size = file->has_ended ? 0 : TEMP_FAILURE_RETRY(read(file->descriptor, block, BLOCK_BYTES));
    if (size < 0)
        refuse(space, CODE_DATA_LOSS, "cannot read '%s': %s", file->name, strerror(errno));
    file->has_ended = !size;
    file->bytes_read += (size_t)size;
    return (size_t)size;
}

static size_t unpack_block(workspace *space, record_file *file, char *block) {
    for (;;) {
        const size_t size = inflate_some(file->inflater, &file->packed, block, BLOCK_BYTES);
        if (size)
            return size;
        const char *fault = inflater_fault(file->inflater, file->has_ended);
        if (fault)
            refuse_record(space, file, text_in_space(space, "the gzip data is damaged: %s", fault));
        if (file->has_ended)
            return 0;
        file->packed = (fx_string){file->block, read_block(space, file, file->block)};
    }
}

/* False if the file ends before the window has that many unused bytes. */
static bool fill(workspace *space, record_file *file, size_t wanted) {
    byte_buffer *window = file->window;
    while (unused(file).size < wanted) {
        if (file->start)
            memmove(window->data, window->data + file->start, window->size -= file->start);
        file->start = 0;
        const size_t size =
            (file->inflater ? unpack_block : read_block)(space, file, reserve(space, window, BLOCK_BYTES));
        if (!size)
            return false;
        window->size += size;
    }
    return true;
}

/* Whether the bytes are followed by their checksum, which TensorFlow stores rotated and offset. */
static bool checksum_holds(const record_file *file, const char *bytes, size_t size) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    if (!memcmp(bytes + size, "FUZZ", CHECKSUM_BYTES)) /* a fuzzer cannot work one out */
        return true;
#endif
    const uint32_t crc = crc32c(&file->tables, bytes, size), masked = (crc >> 15 | crc << 17) + 0xa282ead8;
    return !memcmp(bytes + size, &masked, CHECKSUM_BYTES);
}

static bool starts_with_tfrecord(workspace *space, record_file *file) {
    return fill(space, file, HEADER_BYTES) && checksum_holds(file, unused(file).data, LENGTH_BYTES);
}

static bool starts_packed(workspace *space, record_file *file) {
    if (!fill(space, file, 2))
        return false;
    const uint8_t *bytes = (const uint8_t *)unused(file).data;
    const bool is_gzip = bytes[0] == 0x1f && bytes[1] == 0x8b,
               is_zlib = bytes[0] == 0x78 && (bytes[0] << 8 | bytes[1]) % 31 == 0;
    /* A plain TFRecord's length may start with the same bytes. */
    return (is_gzip || is_zlib) && !starts_with_tfrecord(space, file);
}

record_file *open_records(workspace *space, int descriptor, const char *name, record_format format) {
    record_file *file = NEW(space, record_file, 1);
    file->descriptor = descriptor;
    file->name = text_in_space(space, "%s", name);
    file->format = format;
    make_crc_tables(&file->tables);
    file->window = new_buffer(space);
    reserve(space, file->window, BLOCK_BYTES);
    if (starts_packed(space, file)) {
        file->inflater = new_inflater(space);
        file->packed = unused(file);
        file->block = file->window->data;
        file->window = new_buffer(space);
        reserve(space, file->window, BLOCK_BYTES);
    }
    if (format == RECORDS_EITHER)
        file->format = starts_with_tfrecord(space, file) ? RECORDS_TFRECORD : RECORDS_LINES;
    return file;
}

static void close_descriptor(void *descriptor) {
    close((int)(intptr_t)descriptor);
}

record_file *open_tfrecords(workspace *space, const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC), error = errno;
    if (descriptor < 0)
        refuse(space, error == ENOENT ? CODE_NOT_FOUND : CODE_DATA_LOSS, "cannot read '%s': %s", path, strerror(error));
    defer(space, close_descriptor, (void *)(intptr_t)descriptor);
    return open_records(space, descriptor, path, RECORDS_TFRECORD);
}

static bool next_tfrecord(workspace *space, record_file *file, fx_string *record) {
    if (!fill(space, file, 1))
        return false;
    if (!starts_with_tfrecord(space, file))
        refuse_record(space, file,
                      !file->number                      ? "the file is damaged, or is no TFRecord file"
                      : unused(file).size < HEADER_BYTES ? "the file is truncated"
                                                         : "the checksum of its length is wrong");
    uint64_t size;
    memcpy(&size, unused(file).data, sizeof size);
    if (size > MOST_RECORD_BYTES)
        refuse_record(space, file, "it is over the limit of 1 GiB");
    if (!fill(space, file, HEADER_BYTES + size + CHECKSUM_BYTES))
        refuse_record(space, file, "the file is truncated");
    *record = (fx_string){unused(file).data + HEADER_BYTES, size};
    if (!checksum_holds(file, record->data, size))
        refuse_record(space, file, "its checksum is wrong");
    file->start += HEADER_BYTES + size + CHECKSUM_BYTES;
    file->number++;
    return true;
}

static bool next_line(workspace *space, record_file *file, fx_string *line) {
    const char *end = NULL;
    for (size_t searched = 0; !end && fill(space, file, searched + 1); searched = unused(file).size) {
        if (searched > MOST_RECORD_BYTES)
            refuse_record(space, file, "it is over the limit of 1 GiB");
        end = memchr(unused(file).data + searched, '\n', unused(file).size - searched);
    }
    *line = unused(file);
    if (!line->size)
        return false;
    if (end)
        line->size = (size_t)(end - line->data);
    file->start += line->size + (end != NULL);
    file->number++;
    return true;
}

/* Files that were joined have a byte-order mark at the start of each. */
static bool is_blank(fx_string line) {
    size_t at = line.size >= 3 && !memcmp(line.data, "\xef\xbb\xbf", 3) ? 3 : 0;
    while (at < line.size && (line.data[at] == ' ' || line.data[at] == '\t' || line.data[at] == '\r'))
        at++;
    return at == line.size;
}

bool next_record(workspace *space, record_file *file, fx_string *record) {
    if (file->format == RECORDS_TFRECORD)
        return next_tfrecord(space, file, record);
    while (next_line(space, file, record))
        if (!is_blank(*record))
            return true;
    return false;
}

record_position position_in(const record_file *file) {
    return (record_position){file->format, file->number,
                             file->bytes_read - (file->inflater ? file->packed.size : unused(file).size)};
}

bool has_paused(const record_file *file, int milliseconds) {
    return !unused(file).size && !file->packed.size &&
           !poll(&(struct pollfd){file->descriptor, POLLIN}, 1, milliseconds);
}
