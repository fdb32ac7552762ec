#include "tf/checkpoint.h"

#include <inttypes.h>

#include "tf/checksum.h"
#include "tf/diagnose.h"
#include "tf/proto.h"
#include "tf/sorted_table.h"

static void *parse_entry(const fx_checkpoint *checkpoint, const char *key, const ProtobufCMessageDescriptor *type) {
    const fx_bytes *bytes = fx_table_named(&checkpoint->entries, key);
    void *message = bytes ? fx_pb_parse(checkpoint->arena, type, bytes->data, bytes->size) : NULL;
    if (!message)
        fx_raise(checkpoint->arena, fx_fail(FX_INVALID_MODEL, "'%s' has no entry for '%s'. Is it of another model?",
                                            checkpoint->index_path, key));
    return message;
}

fx_checkpoint *fx_checkpoint_open(fx_arena *arena, const char *prefix) {
    fx_checkpoint *checkpoint = FX_NEW(arena, fx_checkpoint, 1);
    *checkpoint = (fx_checkpoint){arena, prefix, fx_arena_format(arena, "%s.index", prefix)};
    checkpoint->entries = fx_read_sorted_table(arena, checkpoint->index_path);
    const FxPb__BundleHeader *header = parse_entry(checkpoint, "", &fx_pb__bundle_header__descriptor);
    if (header->endianness)
        fx_raise(arena,
                 fx_fail(FX_INVALID_MODEL, "'%s' is big-endian, which is not supported", checkpoint->index_path));
    checkpoint->shard_count = header->num_shards;
    return checkpoint;
}

static void close_shard(void *file) {
    fx_file_close(file);
}

static const fx_file *open_shard(fx_checkpoint *checkpoint, int32_t number) {
    fx_arena *arena = checkpoint->arena;
    const char *path =
        fx_arena_format(arena, "%s.data-%05" PRId32 "-of-%05d", checkpoint->prefix, number, checkpoint->shard_count);
    fx_file *file = fx_table_named(&checkpoint->shards, path);
    if (!file) {
        char start[32];
        file = FX_NEW(arena, fx_file, 1);
        fx_check(arena, fx_file_open(path, file));
        fx_arena_own(arena, close_shard, file);
        size_t size = file->size < sizeof start ? file->size : sizeof start;
        fx_check(arena, fx_file_read(file, 0, size, start));
        fx_check(arena, fx_refuse_lfs_pointer(path, start, size));
        fx_table_name(arena, &checkpoint->shards, path, file);
    }
    return file;
}

/* Strings are stored as their lengths, a checksum of those, and their bytes. The entry's checksum covers the lengths as
 * fixed-width integers. Returns false if the bytes are not of that form. */
static bool split_strings(fx_bytes bytes, fx_tensor *tensor, uint32_t *crc) {
    fx_string *strings = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++) {
        uint64_t length;
        if (!fx_take_varint(&bytes, &length))
            return false;
        strings[i].size = length;
        *crc = fx_crc32c(*crc, &length, length <= UINT32_MAX ? sizeof(uint32_t) : sizeof length);
    }
    *crc = fx_crc32c(*crc, bytes.data, bytes.size);
    size_t at = sizeof(uint32_t);
    for (int64_t i = 0; i < tensor->count; at += strings[i++].size) {
        if (at > bytes.size || strings[i].size > bytes.size - at)
            return false;
        strings[i].data = (const char *)bytes.data + at;
    }
    return true;
}

const fx_tensor *fx_checkpoint_read(fx_checkpoint *checkpoint, const char *key) {
    fx_arena *arena = checkpoint->arena;
    const FxPb__BundleEntry *entry = parse_entry(checkpoint, key, &fx_pb__bundle_entry__descriptor);
    fx_tensor *tensor = FX_NEW(arena, fx_tensor, 1);
    fx_shape shape = fx_pb_shape(arena, entry->shape);
    tensor->dtype = fx_pb_dtype(entry->dtype);
    if (!fx_is_dense(tensor->dtype) || entry->n_slices)
        fx_raise(arena, fx_fail(FX_UNSUPPORTED, "'%s' is stored in a form that is not supported", key));
    fx_check(arena, fx_tensor_set_shape(tensor, &shape));

    const fx_file *file = open_shard(checkpoint, entry->shard_id);
    size_t offset = (size_t)entry->offset, size = (size_t)entry->size;
    bool strings = tensor->dtype == FX_STRING;
    if (shape.rank < 0 || (strings ? (size_t)tensor->count > size : size != fx_tensor_bytes(tensor)))
        fx_raise(arena, fx_fail(FX_INVALID_MODEL, "'%s' is corrupt: the size of '%s' does not suit its shape",
                                checkpoint->index_path, key));
    if (offset > file->size || size > file->size - offset)
        fx_raise(arena,
                 fx_fail(FX_INVALID_MODEL,
                         "'%s' is cut off: it has %zu bytes, and '%s' lies beyond them. Copy or download it again",
                         file->path, file->size, key));
    fx_arena_own_tensor(arena, tensor);
    fx_check(arena, fx_tensor_allocate(tensor, NULL));
    void *bytes = strings ? FX_NEW(arena, char, size) : tensor->data;
    fx_check(arena, fx_file_read(file, offset, size, bytes));
    uint32_t crc = strings ? 0 : fx_crc32c(0, bytes, size);
    if ((strings && !split_strings((fx_bytes){bytes, size}, tensor, &crc)) || fx_masked_crc(crc) != entry->crc32c)
        fx_raise(arena,
                 fx_fail(FX_INVALID_MODEL, "'%s' is corrupt: the checksum of '%s' is wrong. Copy or download it again",
                         file->path, key));
    return tensor;
}
