/* Names that start with a colon are Serving's, with its labels and buckets, so that its dashboards work. */
#include "metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "catalogue.h"

model_metrics unattributed;
struct server_load current_load;

typedef struct {
    double first, factor;
    int count;
} bucket_scale;

static const bucket_scale microseconds = {10, 1.8, BUCKETS}, powers_of_two = {1, 2, 14};

static void observe(histogram *counts, const bucket_scale *scale, double value) {
    int bucket = 0;
    for (double bound = scale->first; bucket < scale->count && value > bound; bucket++)
        bound *= scale->factor;
    counts->counts[bucket]++;
    counts->total++;
    counts->sum += value;
}

void observe_seconds(histogram *counts, double seconds) {
    observe(counts, &microseconds, 1e6 * seconds);
}

void observe_rows(histogram *counts, int64_t rows) {
    observe(counts, &powers_of_two, (double)rows);
}

typedef struct {
    workspace *space;
    byte_buffer *out;
    const char *name;         /* of the metric */
    const char *model_label;  /* model_name="..." */
    const model_entry *model; /* or NULL */
    const model_metrics *counts;
} page;

static const char *const method_names[] = {"Predict", "Classify", "Regress", "MultiInference"};

static void put_histogram(const page *to, const char *labels, const histogram *counts, const bucket_scale *scale) {
    if (!counts->total)
        return;
    labels = text_in_space(to->space, "%s%s", to->model_label, labels);
    uint64_t below = 0;
    double bound = scale->first;
    for (int bucket = 0; bucket < scale->count; bucket++) {
        below += counts->counts[bucket];
        put_format(to->space, to->out, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", to->name, labels, bound, below);
        bound *= scale->factor;
    }
    put_format(to->space, to->out, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", to->name, labels, counts->total);
    put_format(to->space, to->out, "%s_sum{%s} %.17g\n", to->name, labels, counts->sum);
    put_format(to->space, to->out, "%s_count{%s} %" PRIu64 "\n", to->name, labels, counts->total);
}

static void put_count(const page *to, const char *label, const char *value, uint64_t count) {
    put_format(to->space, to->out, "%s{%s,%s=\"%s\"} %" PRIu64 "\n", to->name, to->model_label, label, value, count);
}

static void put_requests(const page *to) {
    for (int code = 0; code < CODE_COUNT; code++)
        if (to->counts->requests[code] || (!code && to->model))
            put_count(to, "status", protobuf_c_enum_descriptor_get_value(&wire__outcome__code__descriptor, code)->name,
                      to->counts->requests[code]);
}

static void put_latency(const page *to) {
    for (int kind = 0; kind < RUNNING_METHODS; kind++)
        for (entrance way = REST; way < ENTRANCE_COUNT; way++)
            put_histogram(to,
                          text_in_space(to->space, ",API=\"%s\",entrypoint=\"%s\"", method_names[kind],
                                        way == REST ? "REST" : "GRPC"),
                          &to->counts->latency[kind][way], &microseconds);
}

static void put_run_time(const page *to) {
    for (int kind = 0; kind < RUNNING_METHODS; kind++)
        put_histogram(to, text_in_space(to->space, ",API=\"%s\",runtime=\"Flexor\"", method_names[kind]),
                      &to->counts->run_time[kind], &microseconds);
}

static void put_batch_rows(const page *to) {
    put_histogram(to, "", &to->counts->batch_rows, &powers_of_two);
}

static void put_loads(const page *to) {
    if (!to->model)
        return;
    put_count(to, "status", "success", to->counts->loads);
    put_count(to, "status", "fail", to->counts->failed_loads);
}

static const char *model_label(workspace *space, const char *name) {
    char *text = escape_bytes(string_of(name), false, &(size_t){0});
    defer(space, free, text);
    char *quoted = NEW(space, char, text ? 2 * strlen(text) + 1 : 1), *end = quoted;
    for (; text && *text; *end++ = *text++)
        if (*text == '"' || *text == '\\')
            *end++ = '\\';
    return text_in_space(space, "model_name=\"%s\"", quoted);
}

void put_metrics(workspace *space, byte_buffer *out) {
    static const struct {
        const char *name, *type;
        void (*put)(const page *to);
    } families[] = {
        {":tensorflow:serving:request_count", "counter", put_requests},
        {":tensorflow:serving:request_latency", "histogram", put_latency},
        {":tensorflow:serving:runtime_latency", "histogram", put_run_time},
        {"flexor_batch_rows", "histogram", put_batch_rows},
        {"flexor_loads_total", "counter", put_loads},
    };
    for (size_t i = 0; i < COUNT(families); i++) {
        const char *name = families[i].name;
        put_format(space, out, "# TYPE %s %s\n", name, families[i].type);
        for (const model_entry *model = catalogue.models; model; model = model->next)
            families[i].put(&(page){space, out, name, model_label(space, model->name), model, &model->metrics});
        families[i].put(&(page){space, out, name, model_label(space, ""), NULL, &unattributed});
    }
    put_format(space, out,
               "# TYPE flexor_connections gauge\nflexor_connections %" PRId64 "\n"
               "# TYPE flexor_refused_connections_total counter\nflexor_refused_connections_total %" PRIu64 "\n"
               "# TYPE flexor_requests_in_flight gauge\nflexor_requests_in_flight %" PRId64 "\n"
               "# TYPE flexor_buffered_bytes gauge\nflexor_buffered_bytes %zu\n",
               current_load.connections, current_load.refused_connections, current_load.jobs,
               current_load.buffered_bytes);
}
