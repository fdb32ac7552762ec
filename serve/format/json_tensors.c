#include "json_tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base64.h"
#include "examples.h"

struct tensor_reader {
    workspace *space;
    json_target target;
    int first_axis; /* that the JSON shows: 1 for rows */
    bool has_instances;
    int rank; /* with the axis of pairs */
    bool has_pairs;
    fx_dtype stored; /* what each leaf is read as */
    size_t count;    /* of leaves so far */
    byte_buffer *data, *example;
    int64_t shape[MOST_JSON_DEPTH + 1];
};

json_target target_of(const fx_spec *spec, bool lenient) {
    return (json_target){fx_spec_name(spec), fx_spec_dtype(spec), spec, lenient};
}

/* "instances[3]: ", or nothing. */
static const char *instance_at_hand(const tensor_reader *reader) {
    return reader->has_instances ? text_in_space(reader->space, "instances[%" PRId64 "]: ", reader->shape[0]) : "";
}

static _Noreturn void refuse_input(const tensor_reader *reader, const char *fault) {
    refuse(reader->space, CODE_INVALID_ARGUMENT, "%sthe input '%s' %s", instance_at_hand(reader), reader->target.name,
           fault);
}

/* "2.5, the element at [1, 0]" */
static const char *describe_leaf(const tensor_reader *reader, const json_node *leaf) {
    workspace *space = reader->space;
    const char *indices = "";
    int64_t rest = (int64_t)reader->count;
    for (int axis = reader->rank - 1; axis >= reader->first_axis; rest /= reader->shape[axis--])
        indices = text_in_space(space, "%" PRId64 "%s%s", rest % reader->shape[axis], *indices ? ", " : "", indices);
    const char *value = describe_node(space, leaf);
    return *indices ? text_in_space(space, "%s, the element at [%s]", value, indices) : value;
}

static _Noreturn void refuse_kind(const tensor_reader *reader, const json_node *leaf) {
    const fx_dtype dtype = reader->target.dtype;
    const char *wanted = dtype == FX_STRING ? "strings" : dtype == FX_BOOL ? "true or false" : "numbers";
    refuse_input(reader, text_in_space(reader->space, "takes %s, not %s", wanted, describe_leaf(reader, leaf)));
}

/* ---- Leaves ---- */

static bool number_in_string(const json_node *string, json_node *number) {
    const char *text = string->text, *whole_end = text + string->size;
    char *end;
    errno = 0;
    if (*text == '-')
        *number = (json_node){NODE_INTEGER, .integer = strtoll(text, &end, 10)};
    else
        *number = (json_node){NODE_UNSIGNED, .natural = strtoull(text, &end, 10)};
    if (errno || end != whole_end || !number->natural || (*text != '-' && strchr(text, '-')))
        *number = (json_node){NODE_REAL, .real = strtod(text, &end)};
    return string->size && end == whole_end;
}

static json_node read_number(const tensor_reader *reader, const json_node *leaf) {
    const bool is_number = leaf->kind == NODE_REAL || leaf->kind == NODE_INTEGER || leaf->kind == NODE_UNSIGNED,
               is_boolean = leaf->kind == NODE_BOOLEAN, lenient = reader->target.lenient;
    if (lenient ? is_number || is_boolean : reader->stored == FX_BOOL ? is_boolean : is_number)
        return *leaf;
    json_node number;
    if (!lenient || leaf->kind != NODE_STRING || !number_in_string(leaf, &number))
        refuse_kind(reader, leaf);
    return number;
}

/* The bits of a whole number within these bounds. */
static uint64_t read_integer(const tensor_reader *reader, const json_node *leaf, int64_t least, uint64_t most) {
    json_node number = read_number(reader, leaf);
    /* A real of -2^63 may be a lower integer, rounded. */
    if (number.kind == NODE_REAL && number.real > -0x1p63 && number.real < 0x1p64 && number.real == floor(number.real))
        number = number.real < 0 ? (json_node){NODE_INTEGER, .integer = (int64_t)number.real}
                                 : (json_node){NODE_UNSIGNED, .natural = (uint64_t)number.real};
    const bool negative = number.kind == NODE_INTEGER && number.integer < 0;
    if (number.kind != NODE_REAL && (negative ? number.integer >= least : number.natural <= most))
        return number.natural;
    const char *dtype = fx_dtype_name(reader->stored);
    refuse_input(reader, text_in_space(reader->space, "must be %s, and %s cannot hold %s", dtype, dtype,
                                       describe_leaf(reader, leaf)));
}

static double read_real(const tensor_reader *reader, const json_node *leaf) {
    if (leaf->kind == NODE_REAL)
        return leaf->real;
    const json_node number = read_number(reader, leaf);
    return node_real(&number);
}

static fx_string read_example(tensor_reader *reader, const json_node *features) {
    workspace *space = reader->space;
    byte_buffer *example = reader->example = reader->example ? reader->example : new_buffer(space);
    example->size = 0;
    const bool has_index = reader->has_instances || reader->rank > reader->first_axis;
    put_example(space, example, features, reader->target.name, has_index ? (int64_t)reader->count : -1);
    return (fx_string){example->size ? memcpy(allot(space, example->size, 1), example->data, example->size) : "",
                       example->size};
}

static fx_string read_string(tensor_reader *reader, const json_node *leaf) {
    if (leaf->kind == NODE_STRING)
        return node_string(leaf);
    if (!is_base64(leaf)) {
        if (leaf->kind != NODE_OBJECT || !reader->target.lenient)
            refuse_kind(reader, leaf);
        return read_example(reader, leaf);
    }
    fx_string bytes;
    if (!decode_base64(reader->space, leaf, &bytes))
        refuse_input(reader, text_in_space(reader->space, "has a \"b64\" that is not base64: %s",
                                           describe_leaf(reader, leaf + 2)));
    return bytes;
}

static void store_leaf(tensor_reader *reader, const json_node *leaf, void *element) {
    switch (reader->stored) {
    case FX_BOOL: *(uint8_t *)element = (uint8_t)read_integer(reader, leaf, 0, 1); break;
    case FX_INT8: *(uint8_t *)element = (uint8_t)read_integer(reader, leaf, INT8_MIN, INT8_MAX); break;
    case FX_INT16: *(uint16_t *)element = (uint16_t)read_integer(reader, leaf, INT16_MIN, INT16_MAX); break;
    case FX_INT32: *(uint32_t *)element = (uint32_t)read_integer(reader, leaf, INT32_MIN, INT32_MAX); break;
    case FX_INT64: *(uint64_t *)element = read_integer(reader, leaf, INT64_MIN, INT64_MAX); break;
    case FX_UINT8: *(uint8_t *)element = (uint8_t)read_integer(reader, leaf, 0, UINT8_MAX); break;
    case FX_UINT16: *(uint16_t *)element = (uint16_t)read_integer(reader, leaf, 0, UINT16_MAX); break;
    case FX_UINT32: *(uint32_t *)element = (uint32_t)read_integer(reader, leaf, 0, UINT32_MAX); break;
    case FX_UINT64: *(uint64_t *)element = read_integer(reader, leaf, 0, UINT64_MAX); break;
    case FX_FLOAT32: *(float *)element = (float)read_real(reader, leaf); break;
    case FX_FLOAT64: *(double *)element = read_real(reader, leaf); break;
    case FX_COMPLEX64: memcpy(element, (float[]){(float)read_real(reader, leaf), 0}, 2 * sizeof(float)); break;
    case FX_COMPLEX128: memcpy(element, (double[]){read_real(reader, leaf), 0}, 2 * sizeof(double)); break;
    case FX_STRING: *(fx_string *)element = read_string(reader, leaf); break;
    default:
        refuse_input(reader,
                     text_in_space(reader->space, "is a %s, which JSON cannot give", fx_dtype_name(reader->stored)));
    }
}

/* ---- Lists ---- */

static _Noreturn void refuse_ragged(const tensor_reader *reader, const json_node *json, int axis) {
    workspace *space = reader->space;
    const char *found =
        json->kind == NODE_LIST ? text_in_space(space, "a list of %" PRIu32, json->size) : describe_node(space, json);
    const char *wanted =
        axis < reader->rank ? text_in_space(space, "a list of %" PRId64, reader->shape[axis]) : "a single value";
    refuse(space, CODE_INVALID_ARGUMENT,
           "%sthe lists given for the input '%s' differ in length or depth: it has %s where the first has %s",
           instance_at_hand(reader), reader->target.name, found, wanted);
}

/* Memory is taken only for leaves that are there, whatever the first lists promise. */
static void read_leaves(tensor_reader *reader, const json_node *leaf, size_t count) {
    const size_t size = fx_dtype_size(reader->stored);
    char *element = reserve(reader->space, reader->data, count * size);
    reader->data->size += count * size;
    for (size_t i = 0; i < count; i++, element += size, leaf = node_after(leaf), reader->count++) {
        if (leaf->kind == NODE_LIST)
            refuse_ragged(reader, leaf, reader->rank);
        store_leaf(reader, leaf, element);
    }
}

static void read_part(tensor_reader *reader, const json_node *json, int axis) {
    if (axis == reader->rank)
        read_leaves(reader, json, 1);
    else if (json->kind != NODE_LIST || json->size != reader->shape[axis])
        refuse_ragged(reader, json, axis);
    else if (axis + 1 == reader->rank)
        read_leaves(reader, json + 1, json->size);
    else
        EACH_ITEM(item, json)
            read_part(reader, item, axis + 1);
}

/* The first item of each list gives the shape, and the shape says how leaves are stored. */
static void measure(tensor_reader *reader, const json_node *json) {
    for (bool inside = true; inside && json->kind == NODE_LIST; json += inside) {
        reader->shape[reader->rank++] = json->size;
        inside = json->size;
    }
    const json_target *target = &reader->target;
    const bool is_complex = target->dtype == FX_COMPLEX64 || target->dtype == FX_COMPLEX128;
    reader->has_pairs = is_complex && target->spec && reader->rank > reader->first_axis &&
                        reader->rank == fx_spec_rank(target->spec) + 1 && reader->shape[reader->rank - 1] == 2;
    if (reader->has_pairs)
        reader->stored = target->dtype == FX_COMPLEX64 ? FX_FLOAT32 : FX_FLOAT64;
    else
        reader->stored = target->dtype == FX_FLOAT16 || target->dtype == FX_BFLOAT16 ? FX_FLOAT64 : target->dtype;
}

static tensor_reader *new_reader(workspace *space, json_target target, int first_axis) {
    tensor_reader *reader = NEW(space, tensor_reader, 1);
    reader->space = space;
    reader->target = target;
    reader->rank = reader->first_axis = first_axis;
    reader->data = new_buffer(space);
    return reader;
}

tensor_reader *start_instances(workspace *space, json_target target) {
    tensor_reader *reader = new_reader(space, target, 1);
    reader->has_instances = true;
    return reader;
}

void add_instance(tensor_reader *reader, const json_node *json) {
    if (!reader->shape[0])
        measure(reader, json);
    read_part(reader, json, 1);
    reader->shape[0]++;
}

fx_tensor *finish_tensor(tensor_reader *reader) {
    const json_target *target = &reader->target;
    int rank = reader->rank - reader->has_pairs;
    /* An empty list cannot show the sizes within it. */
    for (; !reader->count && target->spec && rank < fx_spec_rank(target->spec); rank++)
        fx_formula_value(fx_spec_size(target->spec, rank), &reader->shape[rank]);
    const fx_dtype dtype = reader->has_pairs ? target->dtype : reader->stored;
    fx_tensor *tensor, *rounded;
    fx_status status = fx_tensor_wrap(dtype, rank, reader->shape, reader->data->data, &tensor);
    if (status && fx_status_code(status) != FX_OUT_OF_MEMORY) {
        set_failure(reader->space, CODE_INVALID_ARGUMENT, "%s", fx_status_message(status));
        fx_status_free(status);
        refuse(reader->space, CODE_INVALID_ARGUMENT, "the input '%s': %s", target->name,
               failure_message(reader->space));
    }
    check(reader->space, status);
    keep_tensor(reader->space, tensor);
    if (dtype == target->dtype)
        return tensor;
    check(reader->space, fx_tensor_cast(tensor, target->dtype, &rounded));
    return keep_tensor(reader->space, rounded);
}

fx_tensor *read_tensor(workspace *space, json_target target, const json_node *json) {
    tensor_reader *reader = new_reader(space, target, 0);
    measure(reader, json);
    read_part(reader, json, 0);
    return finish_tensor(reader);
}

fx_tensor *read_row(workspace *space, json_target target, const json_node *json) {
    tensor_reader *reader = new_reader(space, target, 1);
    add_instance(reader, json);
    return finish_tensor(reader);
}
