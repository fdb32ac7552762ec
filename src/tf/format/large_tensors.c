#include "tf/format/large_tensors.h"

#include "base/file.h"
#include "base/table.h"
#include "graph/weights.h"

/* Shorter fields are copied whole. */
enum { LARGE_BYTES = 4096 };

/* A length that is filled in later takes protobuf's most bytes, whatever it is. */
enum { LENGTH_BYTES = 5, WINDOW_BYTES = 16384 };

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };

typedef struct {
    fx_arena *arena, scratch;
    fx_large_tensors *tensors;
    fx_table similar; /* the index of a tensor, by its size and the hash of its start */
    const char *path;
    const ProtobufCMessageDescriptor *type;
    void *message;
    const fx_file *file;
    size_t at, window_at, window_size;
    unsigned char *window, *copy;
    size_t size, capacity; /* of the copy */
} reader;

/* What the file has from the current place on: two varints at least, unless it ends. */
static fx_bytes peek(reader *in) {
    if (in->at + 2 * FX_LONGEST_VARINT > in->window_at + in->window_size) {
        in->window_at = in->at;
        in->window_size = (size_t)fx_min(WINDOW_BYTES, (int64_t)(in->file->size - in->at));
        fx_check(fx_file_read(in->file, in->at, in->window_size, in->window));
    }
    return (fx_bytes){in->window + (in->at - in->window_at), in->window_at + in->window_size - in->at};
}

static void read_bytes(reader *in, size_t size, void *destination) {
    const fx_bytes near = peek(in);
    if (size <= near.size)
        memcpy(destination, near.data, size);
    else
        fx_check(fx_file_read(in->file, in->at, size, destination));
    in->at += size;
}

static unsigned char *extend(reader *in, size_t size) {
    if (in->size + size > in->capacity) {
        in->capacity = in->size + size + in->size / 4 + WINDOW_BYTES;
        unsigned char *larger = fx_reallocate(in->copy, in->capacity);
        if (!larger)
            fx_raise(fx_out_of_memory());
        in->copy = larger;
    }
    in->size += size;
    return in->copy + in->size - size;
}

static void put_varint(reader *in, uint64_t value) {
    const size_t used = fx_put_varint(extend(in, FX_LONGEST_VARINT), value);
    in->size -= FX_LONGEST_VARINT - used;
}

static bool comes_next(const reader *in, const fx_tensor *tensor) {
    unsigned char piece[WINDOW_BYTES];
    for (size_t done = 0, size; done < (size_t)tensor->count; done += size) {
        size = (size_t)fx_min(sizeof piece, tensor->count - (int64_t)done);
        fx_check(fx_file_read(in->file, in->at + done, size, piece));
        if (memcmp(piece, (const char *)tensor->data + done, size) != 0)
            return false;
    }
    return true;
}

/* Returns the index. A constant that several functions hold is kept once. */
static int read_tensor(reader *in, size_t size) {
    unsigned char start[LARGE_BYTES];
    fx_check(fx_file_read(in->file, in->at, sizeof start, start));
    const uint64_t key[] = {size, fx_hash(start, sizeof start)};
    const int index = in->tensors->count, *similar = fx_table_get(&in->similar, key, sizeof key);
    if (similar && comes_next(in, in->tensors->items[*similar])) {
        in->at += size;
        return *similar;
    }
    fx_tensor *tensor = FX_NEW(in->arena, fx_tensor, 1);
    fx_arena_own_tensor(in->arena, tensor);
    FX_PUSH(in->arena, *in->tensors, tensor);
    fx_check(fx_tensor_create(tensor, FX_UINT8, &(fx_shape){1, {(int64_t)size}}, FX_NO_RECYCLING));
    read_bytes(in, size, tensor->data);
    fx_table_put(&in->scratch, &in->similar, fx_arena_copy(&in->scratch, key, sizeof key), sizeof key,
                 fx_arena_copy(&in->scratch, &index, sizeof index));
    return index;
}

/* The message in a field, or NULL. No message contains its own type, so nesting is bounded. */
static const ProtobufCMessageDescriptor *inner_type(const ProtobufCMessageDescriptor *type,
                                                    const ProtobufCFieldDescriptor *field) {
    if (field && type == &fx_pb__library__descriptor)
        return &fx_pb__function__descriptor;
    return field && field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
}

/* False if the bytes up to `end` are no such message. */
static bool copy_message(reader *in, const ProtobufCMessageDescriptor *type, size_t end) {
    const bool is_tensor = type == &fx_pb__tensor__descriptor;
    for (bool of_weights = false; in->at < end;) {
        const fx_bytes start = peek(in);
        fx_bytes rest = start;
        uint64_t tag, number = 0;
        if (!fx_take_varint(&rest, &tag) || tag > UINT32_MAX)
            return false;
        const unsigned wire = tag & 7;
        if (wire == VARINT || wire == DELIMITED ? !fx_take_varint(&rest, &number)
                                                : wire != FIXED_32 && wire != FIXED_64)
            return false;
        const size_t head = start.size - rest.size, body = wire == DELIMITED  ? number
                                                           : wire == FIXED_64 ? 8
                                                           : wire == FIXED_32 ? 4
                                                                              : 0;
        if (head > end - in->at || body > end - in->at - head)
            return false;
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, (unsigned)(tag >> 3));
        const ProtobufCMessageDescriptor *inner = inner_type(type, field);
        if (field && field->type == PROTOBUF_C_TYPE_INT64 && field->label == PROTOBUF_C_LABEL_OPTIONAL &&
            wire != VARINT)
            return false; /* which tells a GraphDef from a SavedModel at its first byte */
        if (is_tensor && field && field->offset == offsetof(FxPb__Tensor, dtype))
            of_weights = fx_is_weight_dtype(fx_pb_dtype((int32_t)number));
        if (body >= LARGE_BYTES && of_weights && field && field->offset == offsetof(FxPb__Tensor, tensor_content)) {
            in->at += head;
            put_varint(in,
                       (uint64_t)protobuf_c_message_descriptor_get_field_by_name(type, "held_apart")->id << 3 | VARINT);
            put_varint(in, (uint64_t)read_tensor(in, body));
        } else if (body >= LARGE_BYTES && inner) {
            in->at += head;
            put_varint(in, tag);
            extend(in, LENGTH_BYTES);
            const size_t first = in->size;
            if (!copy_message(in, inner, in->at + body))
                return false;
            for (size_t i = 0, length = in->size - first; i < LENGTH_BYTES; i++, length >>= 7)
                in->copy[first - LENGTH_BYTES + i] = (length & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0);
        } else {
            read_bytes(in, head + body, extend(in, head + body));
        }
    }
    return true;
}

static void parse(void *context) {
    reader *in = context;
    in->file = fx_arena_open(&in->scratch, in->path);
    if (in->file->size < LARGE_BYTES)
        return;
    in->window = FX_NEW(&in->scratch, unsigned char, WINDOW_BYTES);
    if (copy_message(in, in->type, in->file->size))
        in->message = fx_pb_parse(in->arena, in->type, in->copy, in->size);
}

void *fx_parse_with_tensors_apart(fx_arena *arena, const char *path, const ProtobufCMessageDescriptor *type,
                                  bool (*is_sound)(const void *), fx_large_tensors *tensors) {
    reader in = {.arena = arena, .tensors = tensors, .path = path, .type = type};
    fx_status status = fx_guard(parse, &in);
    fx_free(in.copy);
    fx_arena_clear(&in.scratch);
    fx_check(status);
    if (is_sound(in.message))
        return in.message;
    while (tensors->count)
        fx_tensor_release(tensors->items[--tensors->count], NULL);
    return NULL;
}
