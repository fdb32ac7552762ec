/* The stack traces of a SavedModel. */
#include "harness.h"
#include "tf/format/debug_info.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fx_arena arena = {0};
    fx_table lines = {0};
    const fx_source_line *line =
        succeeded(fx_read_source_lines(&arena, data, size, &lines)) ? fx_table_named(&lines, "add@") : NULL;
    if (line)
        succeeded(fx_at(&(fx_origin){"Add", "add", line}, fx_reject("it fails")));
    fx_arena_clear(&arena);
    return 0;
}
