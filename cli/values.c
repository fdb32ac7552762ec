/* Tensors in the reports of --json, and as people read them. JSON has no NaN or infinity, so those are written as
 * strings. */
#include <inttypes.h>
#include <math.h>

#include "command.h"

enum { SHOWN_WHOLE = 200, SHOWN_AT_EACH_END = 3 };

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
