/* Vocabulary files: an entry on each line. As in TensorFlow, a line may end in a carriage return, and a byte-order mark
 * is part of the first line. */
#include <inttypes.h>

#include "base/file.h"
#include "cpu/ops/strings.h"
#include "ops/state/primitives.h"

/* The input as a path that may be opened. It lasts for the run. */
static fx_status read_path(fx_call *call, const char **path) {
    const fx_string name = fx_input_string(call, 0, 0);
    if (!name.size || memchr(name.data, 0, name.size))
        return fx_reject("the file's name is empty or holds a NUL");
    char *terminated = fx_arena_try(&call->runtime->strings, name.size + 1);
    if (!terminated)
        return fx_out_of_memory();
    *(char *)mempcpy(terminated, name.data, name.size) = 0;
    *path = terminated;
    return fx_confine_path(((const fx_vocabulary *)call->attributes)->folder, *path);
}

static size_t drop_carriage_returns(char *data, size_t size) {
    size_t kept = 0;
    for (size_t i = 0; i < size; i++)
        if (data[i] != '\r' || (i + 1 < size && data[i + 1] != '\n'))
            data[kept++] = data[i];
    return kept;
}

static fx_status read_column(const fx_vocabulary *vocabulary, int64_t column, fx_string line, fx_tensor *out,
                             int64_t row) {
    void *element = (char *)out->data + (size_t)row * fx_element_size(out);
    if (column == FX_LINE_NUMBER) {
        *(uint64_t *)element = (uint64_t)row + (uint64_t)vocabulary->offset;
        return FX_OK;
    }
    fx_string field = line, delimiter = {&(char){(char)vocabulary->delimiter}, 1};
    for (size_t index = 0, begin = 0; (int64_t)index <= column; index++, begin += field.size + 1) {
        if (begin > line.size)
            return fx_reject("it has %zu fields, and field %" PRId64 " is needed", index, column);
        field = fx_substring(line, begin, fx_find(line, begin, delimiter));
    }
    if (out->dtype == FX_STRING) {
        *(fx_string *)element = field;
        return FX_OK;
    }
    FX_TRY(fx_read_number(field, out->dtype, element));
    /* Of the numbers in a file, TensorFlow offsets only these. */
    if (out->dtype == FX_INT32)
        *(uint32_t *)element += (uint32_t)vocabulary->offset;
    return FX_OK;
}

static fx_status read_lines(fx_call *call, fx_string text) {
    const fx_vocabulary *vocabulary = call->attributes;
    const fx_string newline = {"\n", 1};
    int64_t lines = 0;
    for (size_t at = 0; at < text.size && lines != vocabulary->lines; at = fx_find(text, at, newline) + 1)
        lines++;
    if (lines < vocabulary->lines)
        return fx_reject("it has %" PRId64 " lines, and should have %" PRId64, lines, vocabulary->lines);
    for (int i = 0; i < 2; i++)
        FX_TRY(fx_create_output(call, i, &(fx_shape){1, {lines}}));
    size_t at = 0;
    for (int64_t row = 0; row < lines; row++) {
        fx_string line = fx_substring(text, at, fx_find(text, at, newline));
        fx_status status = line.size ? FX_OK : fx_reject("it is empty");
        for (int i = 0; !status && i < 2; i++)
            status = read_column(vocabulary, vocabulary->columns[i], line, call->outputs[i], row);
        if (status)
            return fx_in_context(status, "line %" PRId64, row + 1);
        at += line.size + 1;
    }
    for (int i = 0; i < 2; i++)
        if (call->outputs[i]->dtype == FX_STRING)
            FX_TRY(fx_keep_strings(call, fx_strings_of(call->outputs[i]), lines));
    return FX_OK;
}

static fx_status vocabulary_run(fx_call *call) {
    const char *path = NULL;
    char *data;
    size_t size;
    FX_TRY(read_path(call, &path));
    FX_TRY(fx_read_file(path, &data, &size));
    fx_status status = read_lines(call, (fx_string){data, drop_carriage_returns(data, size)});
    fx_free(data);
    return status ? fx_in_context(status, "the vocabulary '%s'", path) : FX_OK;
}

const fx_kernel fx_cpu_vocabulary_kernels[] = {{&fx_op_read_vocabulary, vocabulary_run}, {0}};
