/* All is written under temporary names first, and the renaming of an index is what replaces a checkpoint. */
#include "tf/format/checkpoint_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tf/format/checkpoint.h"
#include "tf/format/checksum.h"
#include "tf/format/slices.h"
#include "tf/format/sorted_table.h"

typedef struct {
    const char *path;
    FILE *stream;
} draft;

/* A tensor, or one slice of it. One that is stored in slices has no data of its own. */
typedef struct {
    fx_bytes key;
    FxPb__BundleEntry message;
    FX_VECTOR(FxPb__Slice *) slices;
} entry;

typedef struct {
    fx_arena arena;
    const char *prefix;
    size_t count;
    const fx_checkpoint_item *items;
    const fx_companion *companion;
    const draft *companion_draft; /* until it is in its place */
    int folder, old_shards;
    FX_VECTOR(entry *) entries;
    fx_table keys;
} writer;

static void expect(bool done, const char *path) {
    if (!done)
        fx_raise(fx_fail(FX_IO_ERROR, "cannot write '%s': %s", path, strerror(errno)));
}

static void discard(void *object) {
    const draft *file = object;
    if (file->stream)
        fclose(file->stream);
    unlink(file->path);
}

static draft *open_draft(writer *out, const char *ending) {
    draft *file = FX_NEW(&out->arena, draft, 1);
    file->path = fx_arena_format(&out->arena, "%s.%s.unfinished", out->prefix, ending);
    fx_arena_own(&out->arena, discard, file);
    unlink(file->path); /* one that a killed save left may be a link to the shard in use */
    expect((file->stream = fopen(file->path, "wxe")), file->path);
    return file;
}

static void put(const draft *file, const void *data, size_t size) {
    expect(!size || fwrite(data, size, 1, file->stream), file->path);
}

static void finish(const draft *file) {
    expect(!fflush(file->stream) && !fsync(fileno(file->stream)), file->path);
}

/* Returns the checksum, and is the reverse of split_strings in checkpoint.c. */
static uint32_t put_strings(const draft *shard, const fx_tensor *tensor) {
    const fx_string *strings = tensor->data;
    uint32_t crc = 0;
    for (int64_t i = 0; i < tensor->count; i++) {
        unsigned char length[FX_LONGEST_VARINT];
        put(shard, length, fx_put_varint(length, strings[i].size));
        crc = fx_crc32c_length(crc, strings[i].size);
    }
    uint32_t of_lengths = fx_masked_crc(crc);
    put(shard, &of_lengths, sizeof of_lengths);
    crc = fx_crc32c(crc, &of_lengths, sizeof of_lengths);
    for (int64_t i = 0; i < tensor->count; i++) {
        put(shard, strings[i].data, strings[i].size);
        crc = fx_crc32c(crc, strings[i].data, strings[i].size);
    }
    return crc;
}

static entry *add_entry(writer *out, const fx_checkpoint_item *item, fx_bytes key, const fx_shape *shape) {
    if (!*item->key || fx_table_get(&out->keys, key.data, key.size))
        fx_raise(fx_reject("cannot save '%s': its name is empty, or it is given twice", item->key));
    entry *added = FX_NEW(&out->arena, entry, 1);
    *added = (entry){key, FX_PB__BUNDLE_ENTRY__INIT};
    added->message.has_dtype = true;
    added->message.dtype = fx_pb_dtype_number(item->tensor->dtype);
    added->message.shape = fx_pb_new_shape(&out->arena, shape->rank, shape->dims);
    FX_PUSH(&out->arena, out->entries, added);
    fx_table_put(&out->arena, &out->keys, key.data, key.size, added);
    return added;
}

/* The key that the item's data goes under. A slice is also listed in the entry of its whole. */
static fx_bytes place(writer *out, const fx_checkpoint_item *item) {
    fx_bytes key = {(const unsigned char *)item->key, strlen(item->key)};
    fx_shape shape = fx_whole_from_text(item->slice, &item->tensor->shape);
    fx_box box;
    if (!fx_box_from_text(item->slice, &shape, &box) || !fx_shape_same(&box.shape, &item->tensor->shape))
        fx_raise(fx_reject("cannot save '%s': its shape is %s, unlike that of the slice '%s'", item->key,
                           FX_SHAPE(&item->tensor->shape), item->slice));
    if (fx_shape_same(&box.shape, &shape))
        return key;
    entry *whole = fx_table_get(&out->keys, key.data, key.size);
    if (!whole || !whole->slices.count)
        whole = add_entry(out, item, key, &shape);
    fx_shape before = fx_pb_shape(whole->message.shape);
    if (!fx_shape_same(&before, &shape) || fx_pb_dtype(whole->message.dtype) != item->tensor->dtype)
        fx_raise(fx_reject("cannot save '%s': its slices differ in dtype or whole shape", item->key));
    FxPb__Slice *slice = fx_box_message(&out->arena, &box);
    FX_PUSH(&out->arena, whole->slices, slice);
    whole->message.slices = whole->slices.items;
    whole->message.n_slices = (size_t)whole->slices.count;
    return fx_slice_key(&out->arena, item->key, slice);
}

static void put_item(writer *out, const draft *shard, const fx_checkpoint_item *item) {
    const fx_tensor *tensor = item->tensor;
    if (!fx_is_dense(tensor->dtype))
        fx_raise(fx_reject("cannot save '%s', which is a %s", item->key, fx_dtype_name(tensor->dtype)));
    FxPb__BundleEntry *message = &add_entry(out, item, place(out, item), &tensor->shape)->message;
    message->has_offset = message->has_size = message->has_crc32c = true;
    message->offset = ftello(shard->stream);
    if (tensor->dtype == FX_STRING) {
        message->crc32c = fx_masked_crc(put_strings(shard, tensor));
    } else {
        put(shard, tensor->data, fx_tensor_bytes(tensor));
        message->crc32c = fx_masked_crc(fx_crc32c(0, tensor->data, fx_tensor_bytes(tensor)));
    }
    message->size = ftello(shard->stream) - message->offset;
}

static const draft *draft_index(writer *out, int shards) {
    fx_arena *arena = &out->arena;
    FxPb__Versions version = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__versions__descriptor), true, 1};
    FxPb__BundleHeader header = {PROTOBUF_C_MESSAGE_INIT(&fx_pb__bundle_header__descriptor), true, shards,
                                 .version = &version};
    fx_table_row *rows = FX_NEW(arena, fx_table_row, out->entries.count + 1);
    rows[0] = (fx_table_row){{(const unsigned char *)"", 0}, fx_pb_pack(arena, &header)};
    for (int i = 0; i < out->entries.count; i++)
        rows[i + 1] = (fx_table_row){out->entries.items[i]->key, fx_pb_pack(arena, &out->entries.items[i]->message)};
    fx_bytes table = fx_encode_sorted_table(arena, (size_t)out->entries.count + 1, rows);
    const draft *index = open_draft(out, fx_arena_format(arena, "index-of-%d", shards));
    put(index, table.data, table.size);
    finish(index);
    return index;
}

static void close_folder(void *descriptor) {
    close(*(int *)descriptor);
}

static void enter_folder(writer *out) {
    char *path = fx_arena_format(&out->arena, "%s/", fx_folder_of(&out->arena, out->prefix));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        expect(!mkdir(path, 0777) || errno == EEXIST || fx_is_folder(path), path);
    }
    expect((out->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) >= 0, path);
    fx_arena_own(&out->arena, close_folder, &out->folder);
    while (flock(out->folder, LOCK_EX) && errno == EINTR)
        continue;
}

static void count_old_shards(void *context) {
    writer *out = context;
    out->old_shards = fx_checkpoint_open(&out->arena, out->prefix)->shard_count;
}

static void replace(writer *out, const draft *file, const char *path) {
    expect(!rename(file->path, path), path);
    fsync(out->folder);
}

static void draft_companion(writer *out) {
    out->companion_draft = open_draft(out, "companion");
    put(out->companion_draft, out->companion->contents.data, out->companion->contents.size);
    finish(out->companion_draft);
}

/* The step that makes the new checkpoint the one that is read. */
static void replace_index(writer *out, const draft *index, const char *path) {
    expect(!rename(index->path, path), path);
    if (out->companion_draft)
        expect(!rename(out->companion_draft->path, out->companion->path), out->companion->path);
    out->companion_draft = NULL;
    fsync(out->folder);
}

static void write_all(void *context) {
    writer *out = context;
    fx_arena *arena = &out->arena;
    enter_folder(out);
    fx_status unreadable = fx_guard(count_old_shards, out);
    if (fx_status_code(unreadable) == FX_OUT_OF_MEMORY || fx_status_code(unreadable) == FX_IO_ERROR)
        fx_raise(unreadable);
    fx_status_free(unreadable);

    if (out->companion)
        draft_companion(out);
    const draft *shard = open_draft(out, "data");
    for (size_t i = 0; i < out->count; i++)
        put_item(out, shard, &out->items[i]);
    finish(shard);
    const draft *index = draft_index(out, 1);
    const char *index_path = fx_arena_format(arena, "%s.index", out->prefix);
    const char *shard_path = fx_shard_path(arena, out->prefix, 0, 1);

    /* A shard and its index cannot be replaced in one step. But a shard's name holds the number of shards, so the new
     * checkpoint takes over as the first of two, which frees the usual name. Without hard links it stays so. */
    if (out->old_shards == 1) {
        const draft *interim = draft_index(out, 2);
        const char *aside = fx_shard_path(arena, out->prefix, 0, 2);
        unlink(aside);
        if (link(shard->path, aside)) {
            replace(out, shard, aside);
            replace_index(out, interim, index_path);
            unlink(shard_path);
            return;
        }
        fsync(out->folder);
        replace_index(out, interim, index_path);
        out->old_shards = 2;
    }
    replace(out, shard, shard_path);
    replace_index(out, index, index_path);
    for (int i = 0; i < out->old_shards && !unlink(fx_shard_path(arena, out->prefix, i, out->old_shards));)
        i++;
}

fx_status fx_checkpoint_write(const char *prefix, size_t count, const fx_checkpoint_item *items) {
    return fx_checkpoint_write_with(prefix, count, items, NULL);
}

fx_status fx_checkpoint_write_with(const char *prefix, size_t count, const fx_checkpoint_item *items,
                                   const fx_companion *companion) {
    writer out = {.prefix = prefix, .count = count, .items = items, .companion = companion};
    fx_status status = fx_guard(write_all, &out);
    fx_arena_clear(&out.arena);
    return status;
}
