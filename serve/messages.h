/* Protobuf messages in a workspace, and tensors from and to them. */
#pragma once

#include "format/workspace.h"
#include "serving.pb-c.h"

/* Refuses bytes that are not such a message. */
void *unpack_message(workspace *space, const ProtobufCMessageDescriptor *type, fx_string bytes);
void put_message(workspace *space, byte_buffer *out, const void *message);
void *new_message(workspace *space, const ProtobufCMessageDescriptor *type);

/* The pointers of a repeated field, each to a new message. */
void *new_messages(workspace *space, const ProtobufCMessageDescriptor *type, size_t count);

/* Protobuf's own mapping, with the fields' names as they are, and those that have their defaults too. */
void put_message_as_json(workspace *space, byte_buffer *out, const void *message);

static inline fx_string string_in(ProtobufCBinaryData bytes) {
    return (fx_string){(const char *)bytes.data, bytes.len};
}

static inline ProtobufCBinaryData bytes_of(fx_string text) {
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

/* ---- tensor_messages.c ---- */

Wire__DataType wire_dtype(fx_dtype dtype);
Wire__Shape *shape_message(workspace *space, int rank, const int64_t *sizes);

/* It may share the message's memory. As in TensorFlow, a short list of values repeats its last, up to `most_bytes`. */
fx_tensor *tensor_from_message(workspace *space, const char *name, const Wire__Tensor *message, size_t most_bytes);

/* It may share the tensor's memory. Its elements are in the list for their dtype, or else in tensor_content. */
Wire__Tensor *tensor_message(workspace *space, const fx_tensor *tensor, bool as_content);
