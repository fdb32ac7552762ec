#include "messages.h"

#include <string.h>

typedef struct {
    workspace *space;
    bool ran_out;
} unpacking;

static void *allocate(void *context, size_t size) {
    unpacking *work = context;
    void *memory = try_allot(work->space, size);
    work->ran_out |= !memory;
    return memory;
}

static void keep(void *context, void *memory) {}

void *unpack_message(workspace *space, const ProtobufCMessageDescriptor *type, fx_string bytes) {
    unpacking work = {space};
    ProtobufCAllocator allocator = {allocate, keep, &work};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    if (work.ran_out)
        refuse_again(space);
    if (!message)
        refuse(space, CODE_INVALID_ARGUMENT, "the message is damaged, or is not what this method takes");
    return message;
}

void put_message(workspace *space, byte_buffer *out, const void *message) {
    const size_t size = protobuf_c_message_get_packed_size(message);
    if (size > INT32_MAX)
        refuse(space, CODE_RESOURCE_EXHAUSTED, "the reply has %zu bytes, which is past protobuf's limit of 2 GiB",
               size);
    protobuf_c_message_pack(message, (uint8_t *)reserve(space, out, size));
    out->size += size;
}

void *new_message(workspace *space, const ProtobufCMessageDescriptor *type) {
    void *message = allot(space, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void *new_messages(workspace *space, const ProtobufCMessageDescriptor *type, size_t count) {
    void **pointers = allot(space, count, sizeof *pointers);
    char *messages = allot(space, count, type->sizeof_message);
    for (size_t i = 0; i < count; i++)
        protobuf_c_message_init(type, pointers[i] = messages + i * type->sizeof_message);
    return (void *)pointers;
}
