/* The text is translated to the wire format, so protobuf-c builds the message and both forms read alike.
 *
 * What is skipped takes the same path as what is kept, with NULL for its field or its message's type. */
#include "tf/format/text_format.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "tf/format/text_tokens.h"

enum { LONGEST_NAME = 63, LENGTH_BYTES = 5 };

typedef ProtobufCMessageDescriptor message_type;
typedef ProtobufCFieldDescriptor field_type;

typedef struct {
    fx_tokens in;
    locale_t plain_locale;
    int depth;
    uint8_t *wire;
    size_t size, capacity;
    const message_type *type;
    void *message;
} translator;

static uint8_t *reserve(translator *t, size_t more) {
    if (more > t->capacity - t->size) {
        uint8_t *larger = fx_reallocate(t->wire, 2 * (t->size + more));
        if (!larger)
            fx_raise(fx_out_of_memory());
        t->wire = larger;
        t->capacity = 2 * (t->size + more);
    }
    return t->wire + t->size;
}

static void put_varint(translator *t, uint64_t value) {
    t->size += fx_put_varint(reserve(t, FX_LONGEST_VARINT), value);
}

static void put_tag(translator *t, const field_type *field, ProtobufCWireType wire_type) {
    put_varint(t, (uint64_t)field->id << 3 | wire_type);
}

/* A length is padded to a fixed width, so that it can be filled in after what it measures. Returns where that starts.
 */
static size_t open_length(translator *t, const field_type *field) {
    put_tag(t, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    reserve(t, LENGTH_BYTES);
    return t->size += LENGTH_BYTES;
}

static void close_length(translator *t, size_t start) {
    for (int i = 0; i < LENGTH_BYTES; i++)
        t->wire[start - LENGTH_BYTES + i] = ((t->size - start) >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0);
}

typedef struct {
    char text[LONGEST_NAME + 1];
} word;

/* Empty if the token is no word, or is longer than any name. */
static word current_word(const fx_tokens *in) {
    word result = {""};
    if (in->kind == FX_TOKEN_WORD && in->length <= LONGEST_NAME)
        memcpy(result.text, in->at, in->length);
    return result;
}

static _Noreturn void refuse_value(translator *t, const field_type *field, const char *what) {
    fx_refuse_token(&t->in, field ? fx_arena_format(t->in.arena, "%s for '%s'", what, field->name) : what);
}

/* ---- Scalars. Each leaves the tokens at the value's last one. ---- */

static bool is_named(const field_type *field, const char *name) {
    return !strcmp(field->name, name);
}

static uint64_t enum_value(translator *t, const field_type *field) {
    static const char suffix[] = "_REF";
    bool is_dtype = is_named(field, "dtype") || is_named(field, "type") || is_named(field, "tensor_dtype_value");
    const ProtobufCEnumDescriptor *names = is_dtype                             ? &fx_pb__data_type__descriptor
                                           : is_named(field, "type_spec_class") ? &fx_pb__type_class__descriptor
                                                                                : field->descriptor;
    if (!names)
        refuse_value(t, field, "an integer");
    word name = current_word(&t->in);
    char *reference = is_dtype ? strstr(name.text, suffix) : NULL;
    if (reference && !reference[strlen(suffix)])
        *reference = 0;
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value_by_name(names, name.text);
    if (!value)
        refuse_value(
            t, field,
            fx_arena_format(t->in.arena, "a %s such as %s", is_dtype ? "dtype" : "name", names->values[1].name));
    return (uint64_t)value->value + (reference ? FX_PB_REFERENCE_DTYPES : 0);
}

static uint64_t integer_value(translator *t, const field_type *field) {
    bool zigzag = field->type == PROTOBUF_C_TYPE_SINT64;
    bool is_signed = zigzag || field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_INT64;
    bool is_wide = zigzag || field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64;
    bool negative = is_signed && fx_take_mark(&t->in, '-');
    if (t->in.kind != FX_TOKEN_WORD)
        refuse_value(t, field, is_signed ? "an integer" : "an unsigned integer");
    if (*t->in.at > '9' && !negative)
        return enum_value(t, field);
    char *end;
    errno = 0;
    uint64_t magnitude = strtoull(t->in.at, &end, 0), highest = (is_wide ? UINT64_MAX : UINT32_MAX) >> is_signed;
    if (end != t->in.at + t->in.length)
        refuse_value(t, field, "an integer");
    if (errno || magnitude > highest + negative)
        refuse_value(t, field, is_wide ? "an integer that fits 64 bits" : "an integer that fits 32 bits");
    if (zigzag)
        return 2 * magnitude - (negative && magnitude);
    return negative ? -magnitude : magnitude;
}

static bool boolean_value(translator *t, const field_type *field) {
    static const char *const spellings[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    word given = current_word(&t->in);
    for (size_t i = 0; i < FX_COUNT(spellings); i++)
        if (!strcmp(given.text, spellings[i]))
            return i % 2;
    refuse_value(t, field, "true or false");
}

static void put_real(translator *t, const field_type *field) {
    bool negative = fx_take_mark(&t->in, '-'), single = field->type == PROTOBUF_C_TYPE_FLOAT;
    if (t->in.kind != FX_TOKEN_WORD)
        refuse_value(t, field, "a number");
    char *end;
    double value = strtod_l(t->in.at, &end, t->plain_locale);
    end += end > t->in.at && (*end == 'f' || *end == 'F');
    if (end != t->in.at + t->in.length)
        refuse_value(t, field, "a number");
    value = negative ? -value : value;
    float narrow = (float)value;
    size_t size = single ? sizeof narrow : sizeof value;
    put_tag(t, field, single ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_64BIT);
    memcpy(reserve(t, size), single ? (const void *)&narrow : &value, size);
    t->size += size;
}

/* ---- Values. Each moves past its tokens. ---- */

/* Strings that follow one another are one. */
static void read_strings(translator *t, const field_type *field) {
    if (t->in.kind != FX_TOKEN_STRING)
        refuse_value(t, field, "a quoted string");
    size_t start = field ? open_length(t, field) : 0;
    for (; t->in.kind == FX_TOKEN_STRING; fx_next_token(&t->in))
        if (field)
            t->size += fx_unescape_token(&t->in, reserve(t, t->in.length));
    if (field)
        close_length(t, start);
}

static void read_scalar(translator *t, const field_type *field) {
    if (field ? field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES
              : t->in.kind == FX_TOKEN_STRING) {
        read_strings(t, field);
        return;
    }
    if (!field) {
        fx_take_mark(&t->in, '-');
        if (t->in.kind != FX_TOKEN_WORD)
            refuse_value(t, field, "a value");
    } else if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        put_real(t, field);
    } else {
        put_tag(t, field, PROTOBUF_C_WIRE_TYPE_VARINT);
        put_varint(t, field->type == PROTOBUF_C_TYPE_BOOL ? boolean_value(t, field) : integer_value(t, field));
    }
    fx_next_token(&t->in);
}

static void read_field(translator *t, const message_type *type);

static void read_message(translator *t, const field_type *field, const message_type *type) {
    char closing = fx_at_mark(&t->in, '<') ? '>' : '}';
    if (++t->depth > FX_MAX_MESSAGE_NESTING)
        fx_refuse_token(&t->in, fx_arena_format(t->in.arena, "messages at most %d deep", FX_MAX_MESSAGE_NESTING));
    if (!fx_take_mark(&t->in, '{') && !fx_take_mark(&t->in, '<'))
        refuse_value(t, field, "'{'");
    size_t start = field ? open_length(t, field) : 0;
    while (!fx_take_mark(&t->in, closing)) {
        if (t->in.kind != FX_TOKEN_WORD && !fx_at_mark(&t->in, '['))
            fx_refuse_token(&t->in, closing == '}' ? "a field's name or '}'" : "a field's name or '>'");
        read_field(t, type);
    }
    if (field)
        close_length(t, start);
    t->depth--;
}

/* A field of an enclosing message, and the type of the message that it holds, if it holds one. */
typedef struct {
    const field_type *field;
    const message_type *inner;
} target;

static void read_value(translator *t, target to, bool after_colon) {
    if (to.inner || (!to.field && (fx_at_mark(&t->in, '{') || fx_at_mark(&t->in, '<'))))
        read_message(t, to.field, to.inner);
    else if (after_colon)
        read_scalar(t, to.field);
    else
        refuse_value(t, to.field, to.field ? "':' and a value" : "':' or '{'");
}

/* "[host/package.Type]" names an extension, or what an Any holds. Of those, only an asset is read. */
static target read_type_name(translator *t, const message_type *type) {
    bool is_asset = false;
    while (!fx_take_mark(&t->in, ']')) {
        if (t->in.kind != FX_TOKEN_WORD && !fx_at_mark(&t->in, '/') && !fx_at_mark(&t->in, '-'))
            fx_refuse_token(&t->in, "a type's name or ']'");
        is_asset = !strcmp(current_word(&t->in).text, "tensorflow.AssetFileDef");
        fx_next_token(&t->in);
    }
    if (!is_asset || type != &fx_pb__any__descriptor)
        return (target){0};
    return (target){protobuf_c_message_descriptor_get_field_by_name(type, "value"), &fx_pb__asset__descriptor};
}

/* Elsewhere a field that is not known may be a newer one. In a value, it would read as zeros or as nothing. */
static bool may_skip(const message_type *type, const char *name) {
    static const message_type *const values[] = {&fx_pb__attribute__descriptor, &fx_pb__value__descriptor,
                                                 &fx_pb__list__descriptor,      &fx_pb__tensor__descriptor,
                                                 &fx_pb__shape__descriptor,     &fx_pb__axis__descriptor};
    static const char *const unread[] = {"name", "version_number", "resource_handle_val", "variant_val", "float8_val"};
    bool may = true;
    for (size_t i = 0; i < FX_COUNT(values); i++)
        may &= type != values[i];
    for (size_t i = 0; i < FX_COUNT(unread); i++)
        may |= !strcmp(name, unread[i]);
    return may;
}

static target read_name(translator *t, const message_type *type) {
    if (fx_take_mark(&t->in, '['))
        return read_type_name(t, type);
    if (t->in.kind != FX_TOKEN_WORD || *t->in.at <= '9')
        fx_refuse_token(&t->in, "a field's name");
    const field_type *field =
        type ? protobuf_c_message_descriptor_get_field_by_name(type, current_word(&t->in).text) : NULL;
    if (type && !field && !may_skip(type, current_word(&t->in).text))
        fx_refuse_token(&t->in, "a field that an attribute's value has");
    fx_next_token(&t->in);
    return (target){field, field ? fx_pb_type_in(type, field) : NULL};
}

static void read_field(translator *t, const message_type *type) {
    target to = read_name(t, type);
    bool colon = fx_take_mark(&t->in, ':');
    if ((!to.field || to.field->label == PROTOBUF_C_LABEL_REPEATED) && fx_take_mark(&t->in, '[')) {
        for (bool first = true; !fx_take_mark(&t->in, ']'); first = false) {
            if (!first && !fx_take_mark(&t->in, ','))
                fx_refuse_token(&t->in, "',' or ']'");
            read_value(t, to, colon);
        }
    } else {
        read_value(t, to, colon);
    }
    if (!fx_take_mark(&t->in, ','))
        fx_take_mark(&t->in, ';');
}

static void translate(void *context) {
    translator *t = context;
    while (t->in.kind != FX_TOKEN_END)
        read_field(t, t->type);
    if (!(t->message = fx_pb_parse(t->in.arena, t->type, t->wire, t->size)))
        fx_raise(fx_fail(FX_INVALID_MODEL, "'%s' holds more than protobuf's limit of 2 GiB", t->in.path));
}

void *fx_pb_parse_text(fx_arena *arena, const message_type *type, const char *path, const char *text, size_t size) {
    translator t = {fx_tokens_of(arena, path, text, size), newlocale(LC_ALL_MASK, "C", (locale_t)0), .type = type};
    if (!t.plain_locale)
        fx_raise(fx_out_of_memory());
    fx_status status = fx_guard(translate, &t);
    freelocale(t.plain_locale);
    fx_free(t.wire);
    fx_check(status);
    return t.message;
}

bool fx_pb_text_is(const message_type *type, const char *text, size_t size) {
    fx_tokens in = fx_tokens_of(NULL, NULL, text, size);
    return protobuf_c_message_descriptor_get_field_by_name(type, current_word(&in).text);
}
