/* The text of ApiDefs, in which a string may span lines. */
#include "../compat/text_blocks.h"

typedef struct {
    fx_arena arena;
    const uint8_t *data;
    size_t size;
} sample;

static void quote(void *context) {
    sample *given = context;
    fx_compat_quote_blocks(&given->arena, fx_arena_string(&given->arena, given->data, given->size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sample given = {.data = data, .size = size};
    fx_status_free(fx_guard(quote, &given));
    fx_arena_clear(&given.arena);
    return 0;
}
