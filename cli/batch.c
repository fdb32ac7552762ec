#include "batch.h"

#include "format/json_writer.h"

/* Enough to share the cost of a run and of reading the weights, while a batch of images still fits in memory. */
enum { USUAL_RECORDS = 64, USUAL_BYTES = 1 << 20 };

typedef enum { NO_ROWS, ROWS, ROWS_IF_SIZE_FITS } output_layout;

struct batch_plan {
    const opened *way;
    size_t most_records, most_bytes;
    bool has_obstacle;
    const char **names;
    output_layout *layouts;
};

/* An output has a row for each record if its first size is 1 when that of every input is. */
static output_layout layout_of(const opened *way, const fx_spec *output) {
    if (fx_spec_rank(output) <= 0)
        return fx_spec_rank(output) ? ROWS_IF_SIZE_FITS : NO_ROWS;
    const fx_formula *size = fx_spec_size(output, 0);
    if (fx_formula_depends_on(size) == FX_FORMULA_ANONYMOUS)
        return ROWS_IF_SIZE_FITS;
    const char **atoms = NEW(&lasting, const char *, way->input_count);
    int64_t *ones = NEW(&lasting, int64_t, way->input_count), rows;
    size_t count = 0;
    for (size_t i = 0; i < way->input_count; i++) {
        const fx_spec *input = fx_signature_input(way->signature, i);
        if (fx_spec_rank(input) > 0) {
            atoms[count] = fx_formula_text(fx_spec_size(input, 0));
            ones[count++] = 1;
        }
    }
    fx_formula *alone;
    must(fx_formula_substitute(size, count, atoms, ones, &alone));
    const bool has_rows = fx_formula_value(alone, &rows) && rows == 1;
    fx_formula_free(alone);
    return has_rows ? ROWS : NO_ROWS;
}

batch_plan *plan_batches(const opened *way, size_t asked_size) {
    const char *obstacle = NULL;
    must(fx_signature_batch_obstacle(way->signature, &obstacle));
    batch_plan *plan = NEW(&lasting, batch_plan, 1);
    *plan = (batch_plan){.way = way,
                         .most_records = asked_size ? asked_size
                                         : obstacle ? 1
                                                    : USUAL_RECORDS,
                         .most_bytes = asked_size ? SIZE_MAX : USUAL_BYTES,
                         .has_obstacle = obstacle,
                         .names = NEW(&lasting, const char *, way->output_count),
                         .layouts = NEW(&lasting, output_layout, way->output_count)};
    for (size_t i = 0; i < way->output_count; i++) {
        const fx_spec *output = fx_signature_output(way->signature, i);
        plan->names[i] = fx_spec_name(output);
        plan->layouts[i] = obstacle ? layout_of(way, output) : ROWS;
        if (plan->layouts[i] == NO_ROWS && plan->most_records > 1) {
            fprintf(stderr, "flexor: records are run one at a time, since the output '%s' has no row for each\n",
                    harmless(plan->names[i]));
            plan->most_records = 1;
        }
    }
    return plan;
}

bool is_full(const batch_plan *plan, size_t count, size_t bytes) {
    return count >= plan->most_records || bytes >= plan->most_bytes;
}

/* Where the graph shows that rows are independent, it shows that for a row of every input. So one that is the same for
 * all records is repeated. Elsewhere it may be no row, and is passed once. */
static bool is_shared(const batch_plan *plan, const fx_tensor *first, const fx_tensor *next) {
    return plan->has_obstacle && first == next;
}

static bool are_like_rows(const fx_tensor *first, const fx_tensor *next) {
    const int rank = first && next ? fx_tensor_rank(first) : 0;
    return rank && fx_tensor_shape(first)[0] == 1 && fx_tensor_rank(next) == rank &&
           !memcmp(fx_tensor_shape(first), fx_tensor_shape(next), (size_t)rank * sizeof(int64_t));
}

bool can_join(const batch_plan *plan, const record *first, const record *next) {
    for (size_t i = 0; i < plan->way->input_count; i++)
        if (!is_shared(plan, first->inputs[i], next->inputs[i]) && !are_like_rows(first->inputs[i], next->inputs[i]))
            return false;
    return first->has_rows && first->only_rows && next->has_rows && next->only_rows;
}

typedef struct {
    workspace *space;
    const batch_plan *plan;
    size_t count;
    const record *records;
    byte_buffer *lines;
    fx_status status;
} batch;

static fx_tensor *join_rows(const batch *run, size_t input) {
    fx_tensor *first = run->records[0].inputs[input];
    bool is_same = true;
    for (size_t k = 1; k < run->count; k++)
        is_same &= is_shared(run->plan, first, run->records[k].inputs[input]);
    if (is_same)
        return first;
    const int rank = fx_tensor_rank(first);
    int64_t *shape = memcpy(NEW(run->space, int64_t, rank), fx_tensor_shape(first), (size_t)rank * sizeof *shape);
    shape[0] = (int64_t)run->count;
    const size_t bytes = (size_t)fx_tensor_count(first) * fx_dtype_size(fx_tensor_dtype(first));
    char *data = allot(run->space, run->count, bytes);
    for (size_t k = 0; bytes && k < run->count; k++)
        memcpy(data + k * bytes, fx_tensor_data(run->records[k].inputs[input]), bytes);
    return wrap_tensor(run->space, fx_tensor_dtype(first), rank, shape, data);
}

static void put_lines(const batch *run, fx_tensor *const *tensors) {
    const batch_plan *plan = run->plan;
    const size_t count = plan->way->output_count;
    json_output *outputs = prepare_outputs(run->space, count, plan->names, tensors);
    for (size_t i = 0; i < count; i++) {
        outputs[i].has_rows = run->records->has_rows && plan->layouts[i] != NO_ROWS && fx_tensor_rank(tensors[i]) &&
                              fx_tensor_shape(tensors[i])[0] == (int64_t)run->count;
        if (!outputs[i].has_rows && run->count > 1)
            refuse(run->space, CODE_INVALID_ARGUMENT, "the output '%s' has no row for each record", plan->names[i]);
    }
    for (size_t k = 0; k < run->count; k++) {
        put_outputs(run->space, run->lines, count, outputs, (int64_t)k, true);
        put_text(run->space, run->lines, "\n");
    }
}

static void run_joined(void *context) {
    batch *run = context;
    const opened *way = run->plan->way;
    fx_tensor **inputs = NEW(run->space, fx_tensor *, way->input_count),
              **outputs = NEW(run->space, fx_tensor *, way->output_count);
    for (size_t i = 0; i < way->input_count; i++)
        inputs[i] = join_rows(run, i);
    run->status = fx_signature_run(way->signature, inputs, outputs);
    if (run->status)
        return;
    for (size_t i = 0; i < way->output_count; i++)
        keep_tensor(run->space, outputs[i]);
    put_lines(run, outputs);
}

bool run_batch(workspace *space, const batch_plan *plan, size_t count, const record *records, byte_buffer *lines,
               fx_status *status) {
    batch run = {space, plan, count, records, lines};
    const size_t size = lines->size;
    const bool succeeded = attempt(space, run_joined, &run) && !run.status;
    if (!succeeded)
        lines->size = size;
    *status = run.status;
    return succeeded;
}
