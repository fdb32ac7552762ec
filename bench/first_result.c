/* Loads the benchmark's mlp and runs it once. */
#include "first_result.h"

#include <flexor/flexor.h>

int main(int count, char **arguments) {
    static const float row[64] = {1, 2, 3};
    fx_model *model;
    fx_signature *signature;
    fx_tensor *x, *y;
    if (count != 2 || fx_model_load(arguments[1], NULL, &model) || fx_model_signature(model, NULL, &signature) ||
        fx_tensor_wrap(FX_FLOAT32, 2, (int64_t[]){1, 64}, row, &x) || fx_signature_run(signature, &x, &y))
        return 1;
    report(*(const float *)fx_tensor_data(y));
}
