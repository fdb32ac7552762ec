/* Tensors from and to JSON, and as people read them. JSON has no NaN or infinity, so those are written as strings. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

enum { MOST_AXES = 32, SHOWN_WHOLE = 200, SHOWN_AT_EACH_END = 3 };

typedef struct {
    const char *name;
    int rank;
    int64_t shape[MOST_AXES];
    json_t *leaves;
} nesting;

static void flatten(nesting *nest, const json_t *json, int depth) {
    if (depth < nest->rank ? !json_is_array(json) || (int64_t)json_array_size(json) != nest->shape[depth]
                           : json_is_array(json))
        quit(EXIT_FAULT, "the lists given for the input '%s' differ in length or depth", nest->name);
    if (depth == nest->rank && json_array_append(nest->leaves, (json_t *)json))
        have(NULL);
    for (size_t i = 0; i < json_array_size(json); i++)
        flatten(nest, json_array_get(json, i), depth + 1);
}

static void read_leaf(const nesting *nest, const json_t *leaf, fx_dtype dtype, void *element) {
    const char *bare = bare_word(leaf), *text = bare ? bare : json_string_value(leaf);
    char *end = NULL;
    double named = text && *text ? strtod(text, &end) : 0;
    if (dtype == FX_STRING && json_is_string(leaf))
        *(fx_string *)element = (fx_string){text, json_string_length(leaf)};
    else if (dtype == FX_INT64)
        *(int64_t *)element = json_is_true(leaf) + json_integer_value(leaf);
    else if (dtype == FX_FLOAT64 && (json_is_number(leaf) || json_is_boolean(leaf) || (end && !*end)))
        *(double *)element = text ? named : json_is_true(leaf) ? 1 : json_number_value(leaf);
    else
        quit(EXIT_FAULT, "the input '%s' takes %s, not %s", nest->name, dtype == FX_STRING ? "strings" : "numbers",
             bare ? bare : json_dumps(leaf, JSON_ENCODE_ANY));
}

static nesting nesting_of(const json_t *json, const char *name) {
    nesting nest = {name, .leaves = have(json_array())};
    for (const json_t *first = json; json_is_array(first) && nest.rank < MOST_AXES; first = json_array_get(first, 0))
        nest.shape[nest.rank++] = (int64_t)json_array_size(first);
    flatten(&nest, json, 0);
    return nest;
}

static fx_tensor *read_leaves(const nesting *nest, fx_dtype kind) {
    const size_t count = json_array_size(nest->leaves);
    fx_dtype dtype = kind == FX_STRING ? FX_STRING : kind >= FX_FLOAT16 ? FX_FLOAT64 : FX_INT64;
    for (size_t i = 0; i < count && dtype == FX_INT64; i++)
        if (!json_is_integer(json_array_get(nest->leaves, i)) && !json_is_boolean(json_array_get(nest->leaves, i)))
            dtype = FX_FLOAT64;
    char *data = have(calloc(count + 1, fx_dtype_size(dtype)));
    for (size_t i = 0; i < count; i++)
        read_leaf(nest, json_array_get(nest->leaves, i), dtype, data + i * fx_dtype_size(dtype));
    fx_tensor *tensor;
    must(fx_tensor_wrap(dtype, nest->rank, nest->shape, data, &tensor));
    return tensor;
}

fx_tensor *tensor_from_json(const json_t *json, const fx_spec *spec) {
    nesting nest = nesting_of(json, fx_spec_name(spec));
    /* An empty list cannot show the sizes within it. */
    for (; !json_array_size(nest.leaves) && nest.rank < fx_spec_rank(spec); nest.rank++)
        fx_formula_value(fx_spec_size(spec, nest.rank), &nest.shape[nest.rank]);
    return read_leaves(&nest, fx_spec_dtype(spec));
}

fx_tensor *untyped_tensor(const json_t *json, const char *name, fx_dtype kind) {
    const nesting nest = nesting_of(json, name);
    fx_tensor *tensor = read_leaves(&nest, kind);
    if (kind == FX_BOOL)
        must(fx_tensor_cast(tensor, FX_BOOL, &tensor));
    return tensor;
}

/* A tensor in the widest dtype of its kind. */
typedef struct {
    fx_dtype own;
    fx_tensor *wide;
} widened;

static widened widen(const fx_tensor *tensor) {
    widened view = {fx_tensor_dtype(tensor)};
    fx_dtype dtype = view.own == FX_STRING || view.own == FX_UINT64 ? view.own
                     : view.own >= FX_COMPLEX64                     ? FX_COMPLEX128
                     : view.own >= FX_FLOAT16                       ? FX_FLOAT64
                                                                    : FX_INT64;
    must(fx_tensor_cast(tensor, dtype, &view.wide));
    return view;
}

json_t *real_json(double value) {
    return isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "NaN"
                                         : value > 0  ? "Infinity"
                                                      : "-Infinity");
}

/* A complex number is a pair. A uint64 past the range of int64 is a string of its digits. */
static json_t *element_json(widened view, int64_t index) {
    const void *data = fx_tensor_data(view.wide);
    const int64_t *integers = data;
    const double *reals = data;
    switch (fx_tensor_dtype(view.wide)) {
    case FX_STRING: return json_bytes(((const fx_string *)data)[index].data, ((const fx_string *)data)[index].size);
    case FX_COMPLEX128: return json_pack("[oo]", real_json(reals[2 * index]), real_json(reals[2 * index + 1]));
    case FX_FLOAT64: return real_json(reals[index]);
    default:
        if (view.own == FX_UINT64 && integers[index] < 0)
            return json_sprintf("%" PRIu64, (uint64_t)integers[index]);
        return view.own == FX_BOOL ? json_boolean(integers[index]) : json_integer(integers[index]);
    }
}

static json_t *part_json(widened view, int axis, int64_t index) {
    if (axis == fx_tensor_rank(view.wide))
        return have(element_json(view, index));
    json_t *list = have(json_array());
    for (int64_t i = 0, size = fx_tensor_shape(view.wide)[axis]; i < size; i++)
        if (json_array_append_new(list, part_json(view, axis + 1, index * size + i)))
            have(NULL);
    return list;
}

json_t *tensor_to_json(const fx_tensor *tensor) {
    widened view = widen(tensor);
    json_t *json = part_json(view, 0, 0);
    fx_tensor_free(view.wide);
    return json;
}

static void print_element(widened view, int64_t index) {
    const void *data = fx_tensor_data(view.wide);
    const double *reals = data;
    int digits = view.own == FX_FLOAT64 || view.own == FX_COMPLEX128 ? 15 : 7;
    switch (fx_tensor_dtype(view.wide)) {
    case FX_STRING:
        printf("\"%s\"", harmless_bytes(((const fx_string *)data)[index].data, ((const fx_string *)data)[index].size));
        break;
    case FX_COMPLEX128: printf("%.*g%+.*gj", digits, reals[2 * index], digits, reals[2 * index + 1]); break;
    case FX_FLOAT64: printf("%.*g", digits, reals[index]); break;
    case FX_UINT64: printf("%" PRIu64, ((const uint64_t *)data)[index]); break;
    default:
        if (view.own == FX_BOOL)
            printf("%s", ((const int64_t *)data)[index] ? "true" : "false");
        else
            printf("%" PRId64, ((const int64_t *)data)[index]);
    }
}

static void print_part(widened view, int axis, int64_t index) {
    int rank = fx_tensor_rank(view.wide);
    if (axis == rank) {
        print_element(view, index);
        return;
    }
    int64_t size = fx_tensor_shape(view.wide)[axis];
    bool shortened = fx_tensor_count(view.wide) > SHOWN_WHOLE && size > 2 * (int64_t)SHOWN_AT_EACH_END;
    putchar('[');
    for (int64_t i = 0; fx_tensor_count(view.wide) && i < size; i++) {
        if (i && axis + 1 < rank)
            printf(",\n%*s", axis + 1, "");
        else if (i)
            printf(", ");
        if (shortened && i == SHOWN_AT_EACH_END) {
            printf("...");
            i = size - SHOWN_AT_EACH_END - 1;
        } else {
            print_part(view, axis + 1, index * size + i);
        }
    }
    putchar(']');
}

void print_tensor(const char *name, const fx_tensor *tensor) {
    printf("%s: %s [", harmless(name), fx_dtype_name(fx_tensor_dtype(tensor)));
    for (int axis = 0; axis < fx_tensor_rank(tensor); axis++)
        printf("%s%" PRId64, axis ? ", " : "", fx_tensor_shape(tensor)[axis]);
    printf("]\n");
    widened view = widen(tensor);
    print_part(view, 0, 0);
    putchar('\n');
    fx_tensor_free(view.wide);
}
