/* flexor bench */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "command.h"

enum { LEAST_RUNS = 5, MOST_RUNS = 1000000, SHOWN_NODES = 30 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static fx_status try_run(const opened *way, double *seconds) {
    fx_tensor **outputs = have(calloc(way->output_count + 1, sizeof(fx_tensor *)));
    double start = now();
    fx_status status = fx_signature_run(way->signature, way->inputs, outputs);
    for (size_t i = 0; !status && i < way->output_count; i++)
        fx_tensor_free(outputs[i]);
    *seconds = now() - start;
    free(outputs);
    return status;
}

/* Open sizes are all `size`, integers all `integer`, and floats spread over [0, 1). */
static fx_tensor *make_up(const fx_spec *spec, int64_t size, int64_t integer) {
    int64_t shape[32] = {0}, count = 1;
    int rank = fx_spec_rank(spec);
    fx_dtype dtype = fx_spec_dtype(spec);
    if (rank < 0)
        quit(EXIT_FAULT, "the rank of the input '%s' is open, so give it --shape or --input", fx_spec_name(spec));
    for (int axis = 0; axis < rank; axis++) {
        shape[axis] = size;
        fx_formula_value(fx_spec_size(spec, axis), &shape[axis]);
        if (__builtin_mul_overflow(count, shape[axis], &count))
            have(NULL);
    }
    void *data = have(calloc((size_t)count + 1, sizeof(fx_string)));
    for (int64_t i = 0; i < count; i++)
        if (dtype == FX_STRING)
            ((fx_string *)data)[i] = integer ? (fx_string){"some text", 9} : (fx_string){"", 0};
        else
            ((double *)data)[i] = dtype >= FX_FLOAT16 ? drand48() : (double)(dtype == FX_BOOL ? integer != 0 : integer);
    fx_tensor *wide, *tensor;
    must(fx_tensor_wrap(dtype == FX_STRING ? dtype : FX_FLOAT64, rank, shape, data, &wide));
    must(fx_tensor_cast(wide, dtype, &tensor));
    fx_tensor_free(wide);
    free(data);
    return tensor;
}

/* Tries a few simple choices for the inputs that were not given. Returns the time of the run that succeeds. */
static double first_run(opened *way) {
    static const int64_t sizes[] = {8, 1, 64};
    bool *given = have(calloc(way->input_count + 1, sizeof *given)), all_given = true;
    for (size_t i = 0; i < way->input_count; i++) {
        const fx_tensor *usual = way->inputs[i] ? NULL : fx_signature_default(way->signature, i);
        if (usual)
            must(fx_tensor_cast(usual, fx_tensor_dtype(usual), &way->inputs[i]));
        all_given &= given[i] = way->inputs[i] != NULL;
    }
    fx_status first = FX_OK;
    for (int choice = 0; choice < (all_given ? 1 : 9); choice++) {
        int64_t size = sizes[choice / 3], integer = choice % 3 == 0 ? size - 1 : 2 - choice % 3;
        for (size_t i = 0; i < way->input_count; i++)
            if (!given[i]) {
                fx_tensor_free(way->inputs[i]);
                way->inputs[i] = make_up(fx_signature_input(way->signature, i), size, integer);
            }
        double seconds;
        fx_status status = try_run(way, &seconds);
        if (!status) {
            free(given);
            return seconds;
        }
        first = first ? first : status;
    }
    const char *advice = all_given ? "" : "made-up inputs do not suit the model, so give --input or --shape. ";
    quit_saying(EXIT_FAULT, formatted("%s%s", advice, fx_status_message(first)));
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* For a second, unless the number of runs is given. Returns their times in order. */
static double *time_runs(const opened *way, int wanted, int *count) {
    double *times = NULL, end = now() + 1;
    for (*count = 0; wanted ? *count < wanted : *count < LEAST_RUNS || (*count < MOST_RUNS && now() < end); ++*count) {
        if (!(*count & (*count - 1)))
            times = have(realloc(times, (2 * (size_t)*count + 1) * sizeof *times));
        must(try_run(way, &times[*count]));
    }
    qsort(have(times), (size_t)*count, sizeof *times, ascending);
    return times;
}

static json_int_t peak_memory(void) {
    char line[256];
    json_int_t kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "VmHWM:", 6))
            kilobytes = strtoll(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return kilobytes * 1024;
}

typedef struct {
    fx_step_time step;
    int64_t calls;
} node_time;

typedef struct {
    node_time *items;
    size_t count;
} profile;

static void add_time(void *context, const fx_step_time *step) {
    profile *times = context;
    if (step->index >= times->count) {
        times->items = have(realloc(times->items, (2 * step->index + 1) * sizeof *times->items));
        memset(times->items + times->count, 0, (2 * step->index + 1 - times->count) * sizeof *times->items);
        times->count = 2 * step->index + 1;
    }
    node_time *node = &times->items[step->index];
    double before = node->step.seconds;
    *node = (node_time){*step, node->calls + 1};
    node->step.seconds += before;
}

static int slowest_first(const void *a, const void *b) {
    return ascending(&((const node_time *)b)->step.seconds, &((const node_time *)a)->step.seconds);
}

static const char *duration(double seconds) {
    return seconds < 1e-3 ? formatted("%.1f us", seconds * 1e6)
           : seconds < 1  ? formatted("%.2f ms", seconds * 1e3)
                          : formatted("%.2f s", seconds);
}

/* The steps that ran, slowest first, with their time and calls in one run. */
static profile take_profile(const opened *way, int runs) {
    profile times = {have(calloc(1, sizeof(node_time))), 1};
    for (int run = 0; run < runs; run++)
        must(fx_signature_profile(way->signature, way->inputs, add_time, &times));
    size_t count = 0;
    for (size_t i = 0; i < times.count; i++)
        if (times.items[i].calls) {
            times.items[i].calls /= runs;
            times.items[i].step.seconds /= runs;
            times.items[count++] = times.items[i];
        }
    times.count = count;
    qsort(times.items, times.count, sizeof *times.items, slowest_first);
    return times;
}

/* One item for each kind of work, slowest first. */
static profile total_by_kind(const profile *steps) {
    profile totals = {have(calloc(steps->count + 1, sizeof(node_time))), 0};
    for (const node_time *item = steps->items; item < steps->items + steps->count; item++) {
        node_time *total = totals.items;
        while (total->step.kind && strcmp(total->step.kind, item->step.kind) != 0)
            total++;
        totals.count += !total->step.kind;
        total->step.kind = item->step.kind;
        total->step.seconds += item->step.seconds;
        total->calls += item->calls;
    }
    qsort(totals.items, totals.count, sizeof *totals.items, slowest_first);
    return totals;
}

static void add_profile(json_t *report, const profile *totals, const profile *steps) {
    json_t *kinds = have(json_array()), *list = have(json_array());
    for (const node_time *item = totals->items; item < totals->items + totals->count; item++)
        json_array_append_new(kinds, json_pack("{sssIsf}", "kind", item->step.kind, "calls", (json_int_t)item->calls,
                                               "seconds", item->step.seconds));
    for (const node_time *item = steps->items; item < steps->items + steps->count; item++) {
        const fx_step_time *step = &item->step;
        json_array_append_new(list,
                              json_pack("{sososssssssIsf}", "op", json_text(step->op), "node", json_text(step->node),
                                        "step", step->primitive, "kind", step->kind, "device", step->device, "calls",
                                        (json_int_t)item->calls, "seconds", step->seconds));
    }
    json_object_set_new(report, "kinds", kinds);
    json_object_set_new(report, "profile", list);
}

static void print_time(const node_time *item, double whole) {
    printf("%5.1f%% %10s %6lldx  ", whole > 0 ? 100 * item->step.seconds / whole : 0, duration(item->step.seconds),
           (long long)item->calls);
}

/* Every total, the slowest steps, and every transfer. */
static void print_profile(const profile *totals, const profile *steps, bool names_devices) {
    double whole = 0;
    for (size_t i = 0; i < totals->count; i++)
        whole += totals->items[i].step.seconds;
    putchar('\n');
    for (size_t i = 0; i < totals->count; i++) {
        print_time(&totals->items[i], whole);
        puts(totals->items[i].step.kind);
    }
    putchar('\n');
    for (size_t i = 0; i < steps->count; i++) {
        const fx_step_time *step = &steps->items[i].step;
        const bool transfers = !strcmp(step->primitive, "transfer");
        if (i >= SHOWN_NODES && !transfers)
            continue;
        print_time(&steps->items[i], whole);
        printf("%s '%s' (%s%s)\n", harmless(step->op), harmless(step->node), step->primitive,
               names_devices ? formatted(" %s %s", transfers ? "to" : "on", step->device) : "");
    }
}

static void report_profile(const request *asked, const opened *way, int runs, json_t *report) {
    const profile steps = take_profile(way, runs), totals = total_by_kind(&steps);
    if (asked->json)
        add_profile(report, &totals, &steps);
    else
        print_profile(&totals, &steps, asked->device);
    free(steps.items);
    free(totals.items);
}

static json_t *inputs_json(const opened *way) {
    json_t *shapes = have(json_object());
    for (size_t i = 0; i < way->input_count; i++)
        json_object_set_new(shapes, harmless(fx_spec_name(fx_signature_input(way->signature, i))),
                            shape_json(way->inputs[i]));
    return shapes;
}

int bench_command(const request *asked) {
    double start = now();
    opened way = open_signature(load_model(asked), asked, false);
    must(fx_signature_prepare(way.signature));
    double load = now() - start, first = first_run(&way);
    int count;
    double *times = time_runs(&way, asked->runs, &count), median = times[count / 2],
           tail = times[(int64_t)count * 99 / 100];
    free(times);
    json_t *report = have(json_pack("{sosisfsfsfsfsI}", "inputs", inputs_json(&way), "runs", count, "load_seconds",
                                    load, "first_call_seconds", first, "median_seconds", median, "p99_seconds", tail,
                                    "peak_memory_bytes", peak_memory()));
    if (!asked->json)
        printf("inputs           %s\nload             %s\nfirst call       %s\nmedian           %s, of %d runs\n99th "
               "percentile  %s\npeak memory      %.1f MB\n",
               json_dumps(json_object_get(report, "inputs"), 0), duration(load), duration(first), duration(median),
               count, duration(tail), (double)peak_memory() / 1e6);
    if (asked->weights && strcmp(asked->weights, "float32") != 0) /* only now that the peak memory has been read */
        report_accuracy(asked, &way, report);
    if (asked->profile)
        report_profile(asked, &way, count, report);
    if (asked->json)
        print_json(report);
    return 0;
}
