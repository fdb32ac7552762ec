#include "record.h"

#include "format/columns.h"
#include "format/input_finder.h"
#include "format/json_tensors.h"

/* The first value for an input settles this, so that a later one of another depth is an error. */
typedef enum { UNSETTLED, A_ROW, WHOLE } value_extent;

struct record_reader {
    const opened *way;
    input_finder finder;
    bool has_only_input, takes_examples;
    size_t only_input;
    value_extent *extents;
};

record_reader *new_record_reader(const opened *way) {
    record_reader *reader = NEW(&lasting, record_reader, 1);
    *reader = (record_reader){way, new_finder(&lasting, way->signature),
                              .extents = NEW(&lasting, value_extent, way->input_count)};
    bool *supplied = NEW(&lasting, bool, way->input_count);
    for (size_t i = 0; i < way->input_count; i++)
        supplied[i] = way->inputs[i];
    reader->finder.supplied = supplied;
    reader->has_only_input = find_only_input(&reader->finder, &reader->only_input);
    reader->takes_examples = reader->has_only_input && parses_examples(way->signature, reader->only_input);
    return reader;
}

/* A value is a row unless it shows all the axes of its input. */
static value_extent extent_of(const json_node *json, const fx_spec *spec) {
    int depth = 0;
    while (json[depth].kind == NODE_LIST && json[depth].size)
        depth++;
    const bool is_complex = fx_spec_dtype(spec) == FX_COMPLEX64 || fx_spec_dtype(spec) == FX_COMPLEX128,
               has_pairs = is_complex && depth && json[depth - 1].size == 2;
    const int rank = depth + (json[depth].kind == NODE_LIST) - has_pairs;
    return rank == fx_spec_rank(spec) || !fx_spec_rank(spec) ? WHOLE : A_ROW;
}

static void note_extent(record *result, value_extent extent) {
    result->has_rows |= extent == A_ROW;
    result->only_rows &= extent == A_ROW;
}

/* Whether the object is one tf.Example, and not inputs by name. */
static bool is_example(const record_reader *reader, const json_node *json) {
    if (!reader->takes_examples || json->kind != NODE_OBJECT)
        return false;
    const json_node *named =
        find_member(json, fx_spec_name(fx_signature_input(reader->way->signature, reader->only_input)));
    return !named || named->kind != NODE_OBJECT;
}

static void read_line(workspace *space, record_reader *reader, fx_string line, record *result) {
    json_fault fault;
    const json_node *json = parse_json(space, line, &fault);
    if (!json)
        refuse(space, CODE_INVALID_ARGUMENT, "it is not one value of JSON: %s, at column %zu", fault.text,
               fault.offset + 1);
    const input_finder *finder = &reader->finder;
    if (is_example(reader, json))
        for (size_t i = 0; i < finder->input_count; i++)
            finder->values[i] = i == reader->only_input ? json : NULL;
    else
        find_values(finder, json);
    for (size_t i = 0; i < finder->input_count; i++) {
        const json_node *value = finder->values[i];
        if (!value || finder->supplied[i])
            continue;
        const fx_spec *spec = fx_signature_input(finder->signature, i);
        if (!reader->extents[i])
            reader->extents[i] = extent_of(value, spec);
        note_extent(result, reader->extents[i]);
        result->inputs[i] = (reader->extents[i] == A_ROW ? read_row : read_tensor)(space, target_of(spec, true), value);
        if (reader->extents[i] == A_ROW)
            result->inputs[i] = as_column(space, result->inputs[i], spec);
    }
}

static void read_bytes(workspace *space, const record_reader *reader, fx_string bytes, record *result) {
    if (!reader->has_only_input)
        refuse(space, CODE_INVALID_ARGUMENT,
               "a TFRecord is for one input of strings, so give any others with --input. The model's are: %s",
               list_inputs(&reader->finder));
    const fx_spec *spec = fx_signature_input(reader->way->signature, reader->only_input);
    fx_string *copy = allot(space, 1, sizeof *copy);
    *copy = (fx_string){memcpy(allot(space, bytes.size, 1), bytes.data, bytes.size), bytes.size};
    result->inputs[reader->only_input] = shape_strings(space, spec, 1, copy, reader->takes_examples);
    note_extent(result, fx_tensor_rank(result->inputs[reader->only_input]) ? A_ROW : WHOLE);
}

void read_record(workspace *space, record_reader *reader, record_format format, fx_string bytes, record *result) {
    const opened *way = reader->way;
    reader->finder.space = space;
    result->has_rows = false;
    result->only_rows = true;
    result->inputs = allot(space, way->input_count, sizeof *result->inputs);
    for (size_t i = 0; i < way->input_count; i++)
        result->inputs[i] = way->inputs[i] ? way->inputs[i] : (fx_tensor *)fx_signature_default(way->signature, i);
    if (format == RECORDS_LINES)
        read_line(space, reader, bytes, result);
    else
        read_bytes(space, reader, bytes, result);
}
