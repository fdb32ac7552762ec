/* Messages as JSON, for the status and the metadata. */
#include <inttypes.h>
#include <math.h>

#include "format/base64.h"
#include "format/bodies.h"
#include "format/text.h"
#include "messages.h"

static void put_real(workspace *space, byte_buffer *out, double value, int digits) {
    if (isfinite(value))
        put_format(space, out, "%.*g", digits, value);
    else
        put_text(space, out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
}

static void put_enum(workspace *space, byte_buffer *out, const ProtobufCEnumDescriptor *type, int number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (value)
        put_json_string(space, out, string_of(value->name));
    else
        put_format(space, out, "%d", number);
}

/* Returns the value's size in memory. */
static size_t put_value(workspace *space, byte_buffer *out, const ProtobufCFieldDescriptor *field, const void *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE: put_message_as_json(space, out, *(void *const *)value); return sizeof(void *);
    case PROTOBUF_C_TYPE_STRING: put_json_string(space, out, string_of(*(char *const *)value)); return sizeof(char *);
    case PROTOBUF_C_TYPE_BYTES:
        put_text(space, out, "\"");
        put_base64_digits(space, out, string_in(*(const ProtobufCBinaryData *)value));
        put_text(space, out, "\"");
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_BOOL: put_text(space, out, *(const int *)value ? "true" : "false"); return sizeof(int);
    case PROTOBUF_C_TYPE_ENUM: put_enum(space, out, field->descriptor, *(const int *)value); return sizeof(int);
    case PROTOBUF_C_TYPE_FLOAT: put_real(space, out, *(const float *)value, 9); return sizeof(float);
    case PROTOBUF_C_TYPE_DOUBLE: put_real(space, out, *(const double *)value, 17); return sizeof(double);
    case PROTOBUF_C_TYPE_INT32: put_format(space, out, "%" PRId32, *(const int32_t *)value); return sizeof(int32_t);
    case PROTOBUF_C_TYPE_UINT32: put_format(space, out, "%" PRIu32, *(const uint32_t *)value); return sizeof(uint32_t);
    case PROTOBUF_C_TYPE_INT64:
        put_format(space, out, "\"%" PRId64 "\"", *(const int64_t *)value);
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_UINT64:
        put_format(space, out, "\"%" PRIu64 "\"", *(const uint64_t *)value);
        return sizeof(uint64_t);
    default: refuse(space, CODE_INTERNAL, "the field '%s' has a type with no JSON form", field->name);
    }
}

static void put_repeated(workspace *space, byte_buffer *out, const ProtobufCFieldDescriptor *field, const char *item,
                         size_t count) {
    const ProtobufCMessageDescriptor *type = field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
    const bool is_map = type && strstr(type->short_name, "Entry");
    put_text(space, out, is_map ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        put_text(space, out, i ? ", " : "");
        if (!is_map) {
            item += put_value(space, out, field, item);
            continue;
        }
        const char *entry = ((char *const *)item)[i];
        put_value(space, out, &type->fields[0], entry + type->fields[0].offset);
        put_text(space, out, ": ");
        put_value(space, out, &type->fields[1], entry + type->fields[1].offset);
    }
    put_text(space, out, is_map ? "}" : "]");
}

void put_message_as_json(workspace *space, byte_buffer *out, const void *message) {
    const ProtobufCMessageDescriptor *type = message ? ((const ProtobufCMessage *)message)->descriptor : NULL;
    const char *separator = "";
    put_text(space, out, "{");
    for (unsigned i = 0; type && i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        const void *value = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        const bool repeats = field->label == PROTOBUF_C_LABEL_REPEATED;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF
                ? *(const uint32_t *)quantifier != field->id
                : !repeats && field->type == PROTOBUF_C_TYPE_MESSAGE && !*(void *const *)value)
            continue;
        put_format(space, out, "%s\"%s\": ", separator, field->name);
        separator = ", ";
        if (repeats)
            put_repeated(space, out, field, *(char *const *)value, *(const size_t *)quantifier);
        else
            put_value(space, out, field, value);
    }
    put_text(space, out, "}");
}
