/* Prints each row of the table of TensorFlow's ops as a line of JSON, for test_registry.py. */
#include <stdio.h>

#include "tf/lower/row.h"

/* Each as its encoding, in hexadecimal. */
static void print_defaults(fx_arena *arena, const fx_tf_op *row) {
    for (int i = 0; row->defaults && row->defaults[i].kind; i++) {
        const fx_bytes encoded = fx_pb_pack(arena, fx_tf_default(arena, row, row->defaults[i].name));
        printf("%s\"%s\": \"", i ? ", " : "", row->defaults[i].name);
        for (size_t k = 0; k < encoded.size; k++)
            printf("%02x", encoded.data[k]);
        printf("\"");
    }
}

int main(void) {
    fx_arena arena = {0};
    const fx_tf_op *row;
    for (size_t index = 0; (row = fx_tf_op_at(index)); index++) {
        printf(
            "{\"name\": \"%s\", \"found\": %d, \"inputs\": %d, \"has_effect\": %d, \"gives_flow\": %d, \"defaults\": {",
            row->name, fx_tf_find_op(row->name) == row, row->inputs, row->flags & FX_TF_HAS_EFFECT,
            row->flags & FX_TF_GIVES_FLOW);
        print_defaults(&arena, row);
        printf("}, \"ports\": [");
        struct fx_tf_port port;
        for (int i = 0; (port = fx_tf_port_at(row, i)).name; i++)
            printf("%s[\"%s\", \"%s\"]", i ? ", " : "", port.name, port.length ? port.length : "");
        printf("]}\n");
    }
    fx_arena_clear(&arena);
    return 0;
}
