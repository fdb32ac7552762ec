/* flexor run, on files of records */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "batch.h"
#include "progress.h"

enum { PAUSE_MILLISECONDS = 100 }; /* after which a pipe's writer may be waiting for its answers */

typedef struct {
    const request *asked;
    record_reader *reader;
    const batch_plan *plan;

    const char *path;
    workspace file_space;
    int descriptor;
    record_file *file;
    bool has_next;
    fx_string next;

    workspace space; /* of the batch */
    record *records;
    size_t count, capacity, bytes;

    byte_buffer lines;
    gzFile out; /* which is plain unless its name ends in .gz */
    bool shares_screen;
    progress_bar bar;
    uint64_t scored, bytes_before;
} scoring;

static record_format format_named(const char *path) {
    static const struct {
        const char *ending;
        record_format format;
    } known[] = {{".jsonl", RECORDS_LINES},
                 {".ndjson", RECORDS_LINES},
                 {".tfrecord", RECORDS_TFRECORD},
                 {".tfrecords", RECORDS_TFRECORD},
                 {".tfrec", RECORDS_TFRECORD}};
    char *stem = formatted("%.*s", (int)strlen(path) - (has_ending(path, ".gz") ? 3 : 0), path);
    char *dot = strrchr(stem, '.'), *shard = dot ? strchr(dot, '-') : NULL; /* as in .tfrecord-00000-of-00010 */
    if (shard && !strchr(shard, '/'))
        *shard = '\0';
    record_format format = RECORDS_EITHER;
    for (size_t i = 0; i < COUNT(known); i++)
        if (has_ending(stem, known[i].ending))
            format = known[i].format;
    free(stem);
    return format;
}

bool names_records(const char *path) {
    return format_named(path) != RECORDS_EITHER;
}

/* ---- The output ---- */

static void check_written(scoring *job, bool written) {
    if (written)
        return;
    hide_progress(&job->bar);
    if (job->asked->out)
        quit(EXIT_FAULT, "cannot write '%s': %m", job->asked->out);
    quit(EXIT_FAULT, "cannot write the output: %m");
}

static void open_output(scoring *job) {
    const char *path = job->asked->out;
    job->out = path ? gzopen(path, has_ending(path, ".gz") ? "wb" : "wbT") : gzdopen(dup(STDOUT_FILENO), "wbT");
    check_written(job, job->out);
    job->shares_screen = !path && isatty(STDOUT_FILENO);
}

static void flush_output(scoring *job) {
    check_written(job, gzflush(job->out, Z_SYNC_FLUSH) == Z_OK);
}

static void write_lines(scoring *job, size_t count) {
    if (job->shares_screen)
        hide_progress(&job->bar);
    check_written(job, gzfwrite(job->lines.data, 1, job->lines.size, job->out) == job->lines.size);
    job->lines.size = 0;
    /* So that a job that is killed keeps its lines. It would spoil gzip's packing. */
    if (!job->asked->out || !has_ending(job->asked->out, ".gz"))
        flush_output(job);
    job->scored += count;
    show_progress(&job->bar, job->bytes_before + position_in(job->file).offset, job->scored);
}

/* Before a failure is told, so that what was scored is kept. */
static void close_output(scoring *job) {
    hide_progress(&job->bar);
    check_written(job, gzclose(job->out) == Z_OK);
}

/* ---- Batches ---- */

static const char *place_of(const scoring *job, uint64_t number) {
    return formatted("%s %" PRIu64 " of '%s'", position_in(job->file).format == RECORDS_LINES ? "line" : "record",
                     number, job->path);
}

static void score_alone(scoring *job, const record *one) {
    fx_status status;
    if (run_batch(&job->space, job->plan, 1, one, &job->lines, &status)) {
        write_lines(job, 1);
        return;
    }
    close_output(job);
    must_at(place_of(job, one->number), status);
    quit(EXIT_FAULT, "%s: %s", place_of(job, one->number), failure_message(&job->space));
}

static void score_batch(scoring *job) {
    fx_status status = FX_OK;
    if (job->count > 1 && run_batch(&job->space, job->plan, job->count, job->records, &job->lines, &status))
        write_lines(job, job->count);
    else
        for (size_t k = 0; k < job->count; k++)
            score_alone(job, &job->records[k]);
    fx_status_free(status);
    clear_workspace(&job->space);
    job->count = job->bytes = 0;
}

static void decode_next(void *context) {
    scoring *job = context;
    const record_position position = position_in(job->file);
    job->records[job->count].number = position.number;
    read_record(&job->space, job->reader, position.format, job->next, &job->records[job->count]);
}

static void add_next(scoring *job) {
    if (job->count == job->capacity)
        job->records = have(realloc(job->records, (job->capacity = 2 * job->capacity + 1) * sizeof *job->records));
    bool is_read = attempt(&job->space, decode_next, job);
    if (job->count && !(is_read && can_join(job->plan, job->records, &job->records[job->count]))) {
        score_batch(job); /* which frees this record too */
        is_read = attempt(&job->space, decode_next, job);
    }
    if (!is_read) {
        close_output(job);
        quit(EXIT_FAULT, "%s: %s", place_of(job, job->records->number), failure_message(&job->space));
    }
    job->bytes += job->next.size;
    if (is_full(job->plan, ++job->count, job->bytes))
        score_batch(job);
}

/* ---- Files ---- */

static void read_next(void *context) {
    scoring *job = context;
    if (!job->file)
        job->file = open_records(&job->file_space, job->descriptor, job->path, format_named(job->path));
    job->has_next = next_record(&job->file_space, job->file, &job->next);
}

static void score_file(scoring *job) {
    bool is_sound;
    while ((is_sound = attempt(&job->file_space, read_next, job)) && job->has_next) {
        add_next(job);
        if (job->count && !job->asked->batch_size && has_paused(job->file, PAUSE_MILLISECONDS))
            score_batch(job);
    }
    score_batch(job);
    if (!is_sound) {
        close_output(job);
        quit(EXIT_FAULT, "%s", failure_message(&job->file_space));
    }
    job->bytes_before += position_in(job->file).offset;
    job->file = NULL;
    clear_workspace(&job->file_space);
}

static bool is_standard_input(const char *path) {
    return !strcmp(path, "-");
}

/* 0 if one is a pipe. A file that cannot be read is found before any output is replaced. */
static uint64_t measure_files(const words *paths) {
    uint64_t total = 0;
    bool is_known = true;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct stat about;
        if (is_standard_input(path) ? fstat(STDIN_FILENO, &about) : access(path, R_OK) || stat(path, &about))
            quit(EXIT_FAULT, "cannot read '%s': %m", path);
        if (S_ISDIR(about.st_mode))
            quit(EXIT_FAULT, "cannot read '%s': it is a folder", path);
        is_known &= S_ISREG(about.st_mode);
        total += (uint64_t)about.st_size;
    }
    return is_known ? total : 0;
}

void score_records(const request *asked, const opened *way) {
    if (asked->out && (has_ending(asked->out, ".npy") || has_ending(asked->out, ".npz")))
        quit(EXIT_USAGE, "the outputs for records are JSON Lines, so name a file such as out.jsonl or out.jsonl.gz");
    const uint64_t total_bytes = measure_files(&asked->record_files);
    must(fx_signature_prepare(way->signature));
    scoring job = {asked, new_record_reader(way), plan_batches(way, (size_t)asked->batch_size)};
    open_output(&job);
    job.bar = start_progress(total_bytes);
    show_progress(&job.bar, 0, 0);
    for (size_t i = 0; i < asked->record_files.count; i++) {
        job.path = asked->record_files.items[i];
        job.descriptor = is_standard_input(job.path) ? dup(STDIN_FILENO) : open(job.path, O_RDONLY);
        if (job.descriptor < 0) {
            const char *fault = formatted("cannot read '%s': %m", job.path);
            close_output(&job);
            quit(EXIT_FAULT, "%s", fault);
        }
        score_file(&job);
        close(job.descriptor);
    }
    close_output(&job);
    finish_progress(&job.bar, job.scored);
    free(job.records);
    free(job.lines.data);
}
