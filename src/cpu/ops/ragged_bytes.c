/* Pieces of tensors as strings.
 *
 * A string has one record for each tensor: the record's length in bytes, the dtype, the rank and the sizes, all as
 * int64, and then the elements. A string element is its length and its bytes. A graph can hand any string to be
 * decoded, so nothing in one is trusted. */
#include <inttypes.h>

#include "cpu/kernel/copy.h"
#include "graph/backend.h"
#include "ops/ragged/primitives.h"

enum { WORD = sizeof(int64_t) };

/* With no `out`, it only counts. */
typedef struct {
    char *out;
    size_t length;
} writer;

static void put(writer *w, const void *data, size_t bytes) {
    if (w->out && bytes)
        memcpy(w->out + w->length, data, bytes);
    w->length += bytes;
}

static void put_word(writer *w, int64_t word) {
    put(w, &word, WORD);
}

static void put_record(writer *w, const fx_tensor *x, int64_t begin, int64_t end) {
    const int64_t width = fx_shape_product(&x->shape, 1, x->shape.rank);
    const size_t start = w->length, size = fx_element_size(x);
    put(w, (int64_t[]){0, x->dtype, x->shape.rank, end - begin}, (size_t)4 * WORD);
    put(w, x->shape.dims + 1, (size_t)(x->shape.rank - 1) * WORD);
    if (x->dtype != FX_STRING)
        put(w, (const char *)x->data + (size_t)(begin * width) * size, (size_t)((end - begin) * width) * size);
    for (int64_t i = begin * width; x->dtype == FX_STRING && i < end * width; i++) {
        const fx_string string = ((const fx_string *)x->data)[i];
        put_word(w, (int64_t)string.size);
        put(w, string.data, string.size);
    }
    put_word(&(writer){w->out, start}, (int64_t)(w->length - start));
}

static size_t put_piece(const fx_call *call, writer w, int64_t piece) {
    for (int input = 0; input < call->input_count; input += 2) {
        const fx_tensor *splits = call->inputs[input + 1];
        put_record(&w, call->inputs[input], fx_tensor_integer(splits, piece), fx_tensor_integer(splits, piece + 1));
    }
    return w.length;
}

static fx_status encode_run(fx_call *call) {
    for (int input = 0; input < call->input_count; input += 2)
        FX_TRY(fx_check_splits(call->inputs[input + 1], call->inputs[input]->shape.dims[0]));
    for (int64_t piece = 0; piece < call->outputs[0]->count; piece++) {
        char *bytes = fx_arena_try(&call->runtime->strings, put_piece(call, (writer){0}, piece));
        if (!bytes)
            return fx_out_of_memory();
        ((fx_string *)call->outputs[0]->data)[piece] = (fx_string){bytes, put_piece(call, (writer){bytes}, piece)};
    }
    return FX_OK;
}

/* Each takes from the front of *rest, and is false if that is too short. */
static bool take(fx_string *rest, uint64_t bytes, fx_string *taken) {
    if (bytes > rest->size)
        return false;
    *taken = (fx_string){rest->data, bytes};
    *rest = (fx_string){rest->data + bytes, rest->size - bytes};
    return true;
}

static bool take_word(fx_string *rest, int64_t *word) {
    fx_string bytes;
    return take(rest, WORD, &bytes) && memcpy(word, bytes.data, WORD);
}

/* Finds the wanted record's shape and elements. */
static bool open_record(const fx_call *call, int64_t piece, fx_shape *shape, fx_string *elements) {
    const fx_pieces_attributes *attributes = call->attributes;
    fx_string rest = ((const fx_string *)call->inputs[0]->data)[piece], record;
    int64_t length, dtype, rank;
    *elements = (fx_string){0};
    for (int64_t i = 0; i < attributes->records; i++)
        if (!take_word(&rest, &length) ||
            !take(&rest, (uint64_t)length - WORD, i == attributes->record ? elements : &record))
            return false;
    if (rest.size || !take_word(elements, &dtype) || dtype != call->outputs[0]->dtype || !take_word(elements, &rank) ||
        rank < 1 || rank > FX_MAX_RANK)
        return false;
    shape->rank = (int)rank;
    for (int axis = 0; axis < rank; axis++)
        if (!take_word(elements, &shape->dims[axis]) || shape->dims[axis] < 0 || shape->dims[axis] > FX_MAX_AXIS)
            return false;
    return (uint64_t)fx_shape_count(shape) <= elements->size;
}

static bool read_elements(fx_string elements, const fx_tensor *out, int64_t first, int64_t count) {
    if (out->dtype != FX_STRING)
        return elements.size == (size_t)count * fx_element_size(out) &&
               memcpy((char *)out->data + (size_t)first * fx_element_size(out), elements.data, elements.size);
    int64_t length;
    for (int64_t i = first; i < first + count; i++)
        if (!take_word(&elements, &length) || !take(&elements, (uint64_t)length, (fx_string *)out->data + i))
            return false;
    return true;
}

static fx_status not_encoded(int64_t piece) {
    return fx_reject("item %" PRId64 " does not encode a tensor of the expected dtype and structure", piece);
}

static fx_status decode_run(fx_call *call) {
    const int64_t pieces = call->inputs[0]->count;
    fx_shape whole = fx_pieces_shape(call->attributes), shape;
    fx_string elements;
    int64_t total = 0;
    FX_TRY(fx_create_output(call, 1, &(fx_shape){1, {pieces}}));
    for (int64_t piece = 0; piece < pieces; piece++) {
        if (!open_record(call, piece, &shape, &elements))
            return not_encoded(piece);
        if (!fx_shape_fits(&shape, &whole))
            return fx_reject("item %" PRId64 " has values of %s, where %s is needed", piece, FX_SHAPE(&shape),
                             FX_SHAPE(&whole));
        total = fx_dim_add(total, ((int64_t *)call->outputs[1]->data)[piece] = shape.dims[0]);
        whole = shape;
        whole.dims[0] = FX_DIM_NONE;
    }
    /* With no pieces, what is not known is empty. */
    whole.rank = whole.rank < 0 ? 1 : whole.rank;
    for (int axis = 0; axis < whole.rank; axis++)
        whole.dims[axis] = axis ? fx_max(whole.dims[axis], 0) : total;
    FX_TRY(fx_create_output(call, 0, &whole));
    for (int64_t piece = 0, first = 0; piece < pieces; piece++, first += fx_shape_count(&shape))
        if (!open_record(call, piece, &shape, &elements) ||
            !read_elements(elements, call->outputs[0], first, fx_shape_count(&shape)))
            return not_encoded(piece);
    return FX_OK;
}

const fx_kernel fx_cpu_ragged_bytes_kernels[] = {
    {&fx_op_encode_pieces, encode_run}, {&fx_op_decode_pieces, decode_run}, {0}};
