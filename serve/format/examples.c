#include "examples.h"

#include <inttypes.h>
#include <string.h>

#include "base64.h"

/* The numbers of fields in TensorFlow's example.proto and feature.proto. */
enum { EXAMPLE_FEATURES = 1, FEATURES_ENTRY = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2, LIST_VALUES = 1 };
typedef enum { NO_LIST, BYTES_LIST, FLOAT_LIST, INT64_LIST } feature_kind;

enum { MOST_VARINT_BYTES = 10, WITH_LENGTH = 2 };

typedef struct {
    workspace *space;
    byte_buffer *out;
    const char *owner;
    int64_t index;
    const json_node *name; /* of the feature at hand */
} example_writer;

static const char *place_of(const example_writer *writer) {
    return writer->index < 0 ? writer->owner
                             : text_in_space(writer->space, "%s[%" PRId64 "]", writer->owner, writer->index);
}

static _Noreturn void refuse_feature(const example_writer *writer, const char *fault) {
    refuse(writer->space, CODE_INVALID_ARGUMENT, "%s: the feature '%s' %s", place_of(writer),
           brief_text(writer->space, writer->name), fault);
}

static size_t spell_varint(char *room, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        room[size++] = (char)(value | 0x80);
    room[size] = (char)value;
    return size + 1;
}

/* Returns where its content starts, for close_field. One byte is left for the length, as most need no more. */
static size_t open_field(const example_writer *writer, int number) {
    put_bytes(writer->space, writer->out, (char[]){(char)(number << 3 | WITH_LENGTH), 0}, 2);
    return writer->out->size;
}

static void close_field(const example_writer *writer, size_t start) {
    byte_buffer *out = writer->out;
    char length[MOST_VARINT_BYTES];
    const size_t size = out->size - start, more = spell_varint(length, size) - 1;
    if (more) {
        reserve(writer->space, out, more);
        memmove(out->data + start + more, out->data + start, size);
        out->size += more;
    }
    memcpy(out->data + start - 1, length, more + 1);
}

static void put_string_field(const example_writer *writer, int number, fx_string bytes) {
    const size_t field = open_field(writer, number);
    put_bytes(writer->space, writer->out, bytes.data, bytes.size);
    close_field(writer, field);
}

static feature_kind kind_of(const example_writer *writer, const json_node *value) {
    if (value->kind == NODE_STRING || is_base64(value))
        return BYTES_LIST;
    if (value->kind == NODE_REAL)
        return FLOAT_LIST;
    if (value->kind == NODE_INTEGER || value->kind == NODE_UNSIGNED || value->kind == NODE_BOOLEAN)
        return INT64_LIST;
    refuse_feature(writer, text_in_space(writer->space, "must be a number, a string or a flat list of them, and has %s",
                                         describe_node(writer->space, value)));
}

static void put_value(const example_writer *writer, feature_kind kind, const json_node *value) {
    workspace *space = writer->space;
    if (kind == BYTES_LIST) {
        fx_string bytes = node_string(value);
        if (value->kind == NODE_OBJECT && !decode_base64(space, value, &bytes))
            refuse_feature(writer, "has a \"b64\" that is not base64");
        put_string_field(writer, LIST_VALUES, bytes);
    } else if (kind == FLOAT_LIST) {
        put_bytes(space, writer->out, &(float){(float)node_real(value)}, sizeof(float));
    } else if (value->kind == NODE_UNSIGNED) {
        refuse_feature(writer, text_in_space(space, "has %s, which int64 cannot hold", describe_node(space, value)));
    } else {
        char *room = reserve(space, writer->out, MOST_VARINT_BYTES);
        writer->out->size += spell_varint(room, value->natural);
    }
}

/* An empty list makes a feature of no kind, which any parser takes as empty. */
static void put_feature(const example_writer *writer, const json_node *content) {
    const json_node *first = content + (content->kind == NODE_LIST), *end = node_after(content);
    feature_kind kind = NO_LIST;
    for (const json_node *value = first; value < end; value = node_after(value)) {
        const feature_kind own = kind_of(writer, value);
        if (kind && (own == BYTES_LIST) != (kind == BYTES_LIST))
            refuse_feature(writer, "mixes strings and numbers");
        kind = kind == FLOAT_LIST ? kind : own;
    }
    if (!kind)
        return;
    const size_t list = open_field(writer, (int)kind),
                 packed = kind == BYTES_LIST ? 0 : open_field(writer, LIST_VALUES);
    for (const json_node *value = first; value < end; value = node_after(value))
        put_value(writer, kind, value);
    if (packed)
        close_field(writer, packed);
    close_field(writer, list);
}

void put_example(workspace *space, byte_buffer *out, const json_node *object, const char *owner, int64_t index) {
    example_writer writer = {space, out, owner, index};
    if (object->kind != NODE_OBJECT)
        refuse(space, CODE_INVALID_ARGUMENT, "%s must be an object of features, not %s", place_of(&writer),
               describe_node(space, object));
    if (!object->size)
        return;
    const size_t features = open_field(&writer, EXAMPLE_FEATURES);
    EACH_NAME(name, object) {
        writer.name = name;
        const size_t entry = open_field(&writer, FEATURES_ENTRY);
        put_string_field(&writer, ENTRY_KEY, node_string(name));
        const size_t feature = open_field(&writer, ENTRY_VALUE);
        put_feature(&writer, name + 1);
        close_field(&writer, feature);
        close_field(&writer, entry);
    }
    close_field(&writer, features);
}
