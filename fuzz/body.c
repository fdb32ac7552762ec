/* Request bodies, plain or packed. The first byte picks a signature's inputs, and whether the reading is the command's.
 * What is read is written as a reply, which must be JSON. */
#include <stdlib.h>
#include <string.h>

#include "format/bodies.h"
#include "format/gzip.h"
#include "harness.h"

enum { MOST_INPUTS = 32, LENIENT = 0x80, MEMORY_LIMIT = 4 << 20, MOST_UNPACKED_BYTES = 65536 };

static workspace space = {.limit = MEMORY_LIMIT};

/* One input of the model, or past the last, its first two. */
static fx_signature *pick_signature(size_t choice) {
    static fx_model *model;
    fx_signature *all, *picked;
    if ((!model && !succeeded(fx_model_load(FUZZ_MODEL, fuzz_options(), &model))) ||
        !succeeded(fx_model_signature(model, NULL, &all)))
        abort();
    const bool is_single = fx_signature_input(all, choice);
    const char *names[] = {fx_spec_name(fx_signature_input(all, is_single ? choice : 0)),
                           fx_spec_name(fx_signature_input(all, 1))};
    if (!succeeded(fx_model_select(model, NULL, is_single ? 1 : 2, names, 1, names, &picked)))
        abort();
    return picked;
}

static void reply_with(predict_form form, size_t count, fx_tensor *const *tensors) {
    byte_buffer *out = new_buffer(&space);
    put_predictions(&space, out, form, count, (const char *[]){"y", "y_bytes"}, tensors);
    put_bytes(&space, out, "", 1);
    if (!parse_nodes(&space, out->data, out->size - 1, &(json_fault){0}))
        abort();
}

static void decode(void *context) {
    const fx_string *input = context;
    const uint8_t choice = (uint8_t)*input->data;
    size_t size = input->size - 1;
    char *text = memcpy(NEW(&space, char, size + 1), input->data + 1, size);
    if (*text == 0x1f || *text == 0x78)
        text = decompress(&space, (fx_string){text, size}, MOST_UNPACKED_BYTES, &size);
    const json_node *root = parse_nodes(&space, text, size, &(json_fault){0});
    if (!root)
        return;
    const request_body *body = body_of(&space, root, choice & LENIENT);
    fx_tensor *tensors[2] = {0};
    predict_form form = FORM_ROWS;
    if (find_member(root, "examples"))
        tensors[0] = tensors[1] = read_examples(&space, body);
    else
        form = read_predict_inputs(&space, body, pick_signature(choice % MOST_INPUTS), tensors);
    if (tensors[0])
        reply_with(form, tensors[1] ? 2 : 1, tensors);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && !attempt(&space, decode, &(fx_string){(const char *)data, size}) &&
        space.code != CODE_INVALID_ARGUMENT && space.code != CODE_RESOURCE_EXHAUSTED)
        abort();
    clear_workspace(&space);
    return 0;
}
