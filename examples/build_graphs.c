/* Builds four graphs whose sizes depend on their inputs, prints their shapes as formulas, and runs each. */
#include <flexor/ops.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(fx_status status) {
    if (status) {
        fprintf(stderr, "%s\n", fx_status_message(status));
        exit(EXIT_FAILURE);
    }
}

static fx_tensor *wrap(fx_dtype dtype, int rank, const int64_t *shape, const void *data) {
    fx_tensor *tensor = NULL;
    check(fx_tensor_wrap(dtype, rank, shape, data, &tensor));
    return tensor;
}

/* Compiles the way from some placeholders to a float32 value, and runs it once. Frees the scope and the tensors. */
static void show(fx_scope *scope, size_t count, fx_output *const *inputs, fx_tensor *const *tensors,
                 fx_output *output) {
    fx_executable *executable = NULL;
    fx_tensor *result = NULL;
    check(fx_scope_compile(scope, count, inputs, 1, &output, NULL, &executable));
    check(fx_executable_run(executable, tensors, &result));

    const fx_spec *spec = fx_output_spec(output);
    printf("%s:", fx_spec_name(spec));
    for (int axis = 0; axis < fx_spec_rank(spec); axis++)
        printf("%s %s = %" PRId64, axis ? "," : "", fx_formula_text(fx_spec_size(spec, axis)),
               fx_tensor_shape(result)[axis]);
    for (int64_t i = 0; i < fx_tensor_count(result) && i < 10; i++)
        printf("%s%g", i ? " " : "\n  ", ((const float *)fx_tensor_data(result))[i]);
    printf("\n");

    fx_tensor_free(result);
    for (size_t i = 0; i < count; i++)
        fx_tensor_free(tensors[i]);
    fx_executable_free(executable);
    fx_scope_free(scope);
}

static void reshape_to_max_length(void) {
    static const float zeros[2][9][500];
    fx_scope *s = fx_scope_new();
    fx_output *outputs = fx_placeholder(s, "outputs", FX_FLOAT32, 3, (const char *[]){"batch", "time", "500"});
    fx_output *length = fx_placeholder(s, "length", FX_INT32, 1, (const char *[]){"batch"});
    fx_output *mask = fx_sequence_mask(s, length, fx_size(s, outputs, fx_const_int(s, 1)));
    fx_output *sizes[] = {fx_size(s, outputs, fx_const_int(s, 0)), fx_reduce_max(s, length, NULL, NULL),
                          fx_const_int(s, 500)};
    fx_output *padded = fx_reshape(s, fx_boolean_mask(s, outputs, mask, NULL), fx_sizes(s, 3, sizes));
    show(s, 2, (fx_output *[]){outputs, length},
         (fx_tensor *[]){wrap(FX_FLOAT32, 3, (int64_t[]){2, 9, 500}, zeros),
                         wrap(FX_INT32, 1, (int64_t[]){2}, (int32_t[]){7, 7})},
         padded);
}

static void tile_by_batch(void) {
    static const float row[] = {1, 2, 3, 4, 5}, zeros[2][12];
    fx_tensor *initial = wrap(FX_FLOAT32, 2, (int64_t[]){1, 5}, row);
    fx_variable *a = NULL;
    check(fx_variable_create("a", initial, &a));
    fx_tensor_free(initial);

    fx_scope *s = fx_scope_new();
    fx_output *b = fx_placeholder(s, "b", FX_FLOAT32, 2, (const char *[]){NULL, "12"});
    fx_output *multiples = fx_sizes(s, 2, (fx_output *[]){fx_size(s, b, fx_const_int(s, 0)), fx_const_int(s, 1)});
    show(s, 1, &b, (fx_tensor *[]){wrap(FX_FLOAT32, 2, (int64_t[]){2, 12}, zeros)},
         fx_tile(s, fx_read(s, a), multiples));
    fx_variable_free(a);
}

static void segment_max(void) {
    static const float rows[3][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}, {4, 3, 2, 1}};
    fx_scope *s = fx_scope_new();
    fx_output *data = fx_placeholder(s, "data", FX_FLOAT32, 2, NULL);
    fx_output *ids = fx_placeholder(s, "ids", FX_INT32, 1, NULL);
    fx_output *count = fx_placeholder(s, "count", FX_INT32, 0, NULL);
    show(s, 3, (fx_output *[]){data, ids, count},
         (fx_tensor *[]){wrap(FX_FLOAT32, 2, (int64_t[]){3, 4}, rows),
                         wrap(FX_INT32, 1, (int64_t[]){3}, (int32_t[]){0, 1, 0}),
                         wrap(FX_INT32, 0, NULL, &(int32_t){2})},
         fx_unsorted_segment_max(s, data, ids, count));
}

static void maximum(void) {
    static const float first[] = {2, 7, 6}, second[2][3] = {{2, 7, 5}, {9, 0, 9}};
    const char *sizes[] = {NULL, "3"};
    fx_scope *s = fx_scope_new();
    fx_output *a = fx_placeholder(s, "a", FX_FLOAT32, 2, sizes), *b = fx_placeholder(s, "b", FX_FLOAT32, 2, sizes);
    show(s, 2, (fx_output *[]){a, b},
         (fx_tensor *[]){wrap(FX_FLOAT32, 2, (int64_t[]){1, 3}, first), wrap(FX_FLOAT32, 2, (int64_t[]){2, 3}, second)},
         fx_maximum(s, a, b));
}

int main(void) {
    reshape_to_max_length();
    tile_by_batch();
    segment_max();
    maximum();
    return 0;
}
