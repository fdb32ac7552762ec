/* A checkpoint: two bytes for the size of its index, the index, and its one shard. Its keys are single letters. */
#include "tf/format/checkpoint.h"

#include "api/options.h"
#include "harness.h"

/* Every checksum passes, as one does in a file that is made to do harm. */
bool passes(uint32_t stored, uint32_t crc) __asm__("__wrap_fx_crc_matches");
bool passes(uint32_t stored, uint32_t crc) {
    return true;
}

typedef struct {
    fx_arena arena;
    const char *index, *key, *slice;
    fx_checkpoint *checkpoint;
} reading;

static void open_checkpoint(void *context) {
    reading *work = context;
    work->checkpoint = fx_checkpoint_open(&work->arena, fx_checkpoint_prefix(&work->arena, work->index));
}

static void read_tensor(void *context) {
    reading *work = context;
    fx_tensor *copy;
    const fx_tensor *tensor = fx_checkpoint_read(work->checkpoint, work->key, work->slice);
    if (succeeded(fx_tensor_cast(tensor, tensor->dtype, &copy)))
        consume(1, &copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const keys[] = {"a", "b", "c"}, *const slices[] = {"", "4 3 1,2:-", "4 3 0,4:1,1"};
    if (size < 2)
        return 0;
    size_t index_size = (size_t)fx_min(data[0] | data[1] << 8, (int64_t)size - 2);
    write_scratch("saved.data-00000-of-00001", data + 2 + index_size, size - 2 - index_size);
    reading work = {.index = write_scratch("saved.index", data + 2, index_size)};
    fx_bounds bounds;
    fx_watch watch;
    succeeded(fx_make_bounds(fuzz_options(), &bounds));
    fx_watch_begin(&watch, &bounds);
    bool opened = succeeded(fx_guard(open_checkpoint, &work));
    for (size_t i = 0; opened && i < FX_COUNT(keys) * FX_COUNT(slices); i++) {
        work.key = keys[i / FX_COUNT(slices)];
        work.slice = slices[i % FX_COUNT(slices)];
        succeeded(fx_guard(read_tensor, &work));
    }
    fx_arena_clear(&work.arena);
    succeeded(fx_watch_end(&watch, FX_OK));
    fx_budget_release(bounds.budget);
    return 0;
}
