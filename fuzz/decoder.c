/* Feeds bytes to a graph of decoding ops, one output at a time, since one that fails would hide the others. */
#include <stdio.h>
#include <stdlib.h>

#include "harness.h"

static fx_model *load(void) {
    fx_model *model;
    fx_status status = fx_model_load(FUZZ_MODEL, fuzz_options(), &model);
    if (status) {
        fprintf(stderr, "%s\n", fx_status_message(status));
        abort();
    }
    return model;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static fx_model *model;
    fx_signature *all;
    fx_tensor *input, *output;
    fx_string bytes = {(const char *)data, size};
    model = model ? model : load();
    if (!succeeded(fx_model_signature(model, NULL, &all)) ||
        !succeeded(fx_tensor_wrap(FX_STRING, 0, NULL, &bytes, &input)))
        return 0;
    const char *input_name = fx_spec_name(fx_signature_input(all, 0));
    for (size_t i = 0; fx_signature_output(all, i); i++) {
        const char *output_name = fx_spec_name(fx_signature_output(all, i));
        if (succeeded(fx_model_run(model, NULL, 1, &input_name, &input, 1, &output_name, &output)))
            consume(1, &output);
    }
    fx_tensor_free(input);
    return 0;
}
