/* Runs a SavedModel: cc run_model.c -lflexor && ./a.out examples/tile_by_batch/model */
#include <flexor/flexor.h>
#include <stdio.h>

int main(int count, char **arguments) {
    float rows[3][12] = {{0}};
    fx_model *model = NULL;
    fx_tensor *b = NULL, *tiled = NULL;
    fx_status status = fx_model_load(count > 1 ? arguments[1] : "examples/tile_by_batch/model", NULL, &model);
    if (!status)
        status = fx_tensor_wrap(FX_FLOAT32, 2, (int64_t[]){3, 12}, rows, &b);
    if (!status)
        status = fx_model_run(model, NULL, 1, (const char *[]){"b"}, &b, 1, (const char *[]){"tiled"}, &tiled);
    for (int64_t i = 0; !status && i < fx_tensor_count(tiled); i++)
        printf("%g%c", ((float *)fx_tensor_data(tiled))[i], (i + 1) % fx_tensor_shape(tiled)[1] ? ' ' : '\n');
    int failed = status && fprintf(stderr, "%s\n", fx_status_message(status));
    fx_status_free(status);
    fx_tensor_free(tiled);
    fx_tensor_free(b);
    fx_model_free(model);
    return failed;
}
