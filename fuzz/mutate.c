/* Changes a message field by field, so that it still parses and what lies behind the parser is reached. */
#include <math.h>

#include "harness.h"
#include "tf/lower/node.h"

enum { GROWTH = 32 };

uint32_t pick(uint64_t *random, size_t bound) {
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*random >> 33) % bound);
}

int64_t edge_integer(uint64_t *random) {
    static const int bits[] = {4, 7, 8, 12, 16, 20, 30, 31, 31, 32, 39, 40, 62, 63, 63};
    if (pick(random, 2))
        return (int64_t)pick(random, 9) - 2;
    uint64_t edge = (UINT64_C(1) << bits[pick(random, FX_COUNT(bits))]) - pick(random, 2);
    return (int64_t)(pick(random, 4) ? edge : -edge);
}

double edge_real(uint64_t *random) {
    static const double edges[] = {NAN, INFINITY, 0, 0.5, 1e-45, 1e-9, 3e38, 1e18};
    double edge = pick(random, 3) ? edges[pick(random, FX_COUNT(edges))] : (double)edge_integer(random);
    return pick(random, 3) ? edge : -edge;
}

typedef struct {
    ProtobufCMessage *message;
    const ProtobufCFieldDescriptor *field;
} place;

typedef struct {
    fx_arena arena;
    uint64_t random;
    const ProtobufCMessageDescriptor *type;
    uint8_t *data;
    size_t size, most;
} mutation;

typedef struct {
    FX_VECTOR(place) places;
    FX_VECTOR(char *) names; /* of nodes */
} survey;

static size_t element_size(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE: return sizeof(void *);
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_DOUBLE: return sizeof(int64_t);
    default: return sizeof(int32_t);
    }
}

static void *member(place at) {
    return (char *)at.message + at.field->offset;
}

static void *quantifier(place at) {
    return (char *)at.message + at.field->quantifier_offset;
}

static bool is_repeated(place at) {
    return at.field->label == PROTOBUF_C_LABEL_REPEATED;
}

static size_t count_of(place at) {
    if (is_repeated(at))
        return *(size_t *)quantifier(at);
    return at.field->quantifier_offset ? *(protobuf_c_boolean *)quantifier(at) != 0 : *(void **)member(at) != NULL;
}

static void *element(place at, size_t index) {
    return is_repeated(at) ? *(char **)member(at) + index * element_size(at.field) : member(at);
}

static bool is(place at, const ProtobufCMessageDescriptor *type, const char *name) {
    return at.message->descriptor == type && !strcmp(at.field->name, name);
}

/* How often a field is chosen. A change to a name mostly just breaks the graph. */
static int weight_of(mutation *m, place at) {
    if (is(at, &fx_pb__shape__descriptor, "dim") || is(at, &fx_pb__axis__descriptor, "size"))
        return 4;
    if (!count_of(at))
        return !pick(&m->random, 100);
    if (is(at, &fx_pb__node__descriptor, "op") || is(at, &fx_pb__node__descriptor, "input"))
        return 1;
    if (at.field->type == PROTOBUF_C_TYPE_STRING || at.field->type == PROTOBUF_C_TYPE_MESSAGE)
        return !pick(&m->random, 8);
    return strstr(at.field->name, "type") ? 1 : 8;
}

static void look_over(mutation *m, survey *found, ProtobufCMessage *message) {
    if (message->descriptor == &fx_pb__node__descriptor)
        FX_PUSH(&m->arena, found->names, ((FxPb__Node *)message)->name);
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        place at = {message, &message->descriptor->fields[i]};
        for (int weight = weight_of(m, at); weight--;)
            FX_PUSH(&m->arena, found->places, at);
        for (size_t k = 0; at.field->type == PROTOBUF_C_TYPE_MESSAGE && k < count_of(at); k++)
            look_over(m, found, *(ProtobufCMessage **)element(at, k));
    }
}

static ProtobufCBinaryData changed_bytes(mutation *m, const void *bytes, size_t size) {
    uint8_t *copy = FX_NEW(&m->arena, uint8_t, size + GROWTH + 1);
    if (size)
        memcpy(copy, bytes, size);
    size = pick(&m->random, 16) ? LLVMFuzzerMutate(copy, size ? size : 1, size + GROWTH) : 0;
    copy[size] = 0;
    return (ProtobufCBinaryData){size, copy};
}

/* Mostly a neighbour in the table, which is likely to take the same inputs and attributes. */
static const char *another_op(mutation *m, const char *name) {
    const fx_tf_op *row = fx_tf_find_op(name);
    for (uint32_t steps = 1 + pick(&m->random, 8); row && row->name && steps--;)
        row++;
    while (!row || !row->name || !pick(&m->random, 4))
        row = fx_tf_op_at(pick(&m->random, 2048));
    return row->name;
}

static const char *changed_text(mutation *m, const survey *found, place at, const char *text) {
    if (is(at, &fx_pb__node__descriptor, "op"))
        return another_op(m, text);
    if (!found->names.count || !pick(&m->random, 8))
        return (char *)changed_bytes(m, text, strlen(text)).data;
    const char *name = found->names.items[pick(&m->random, (size_t)found->names.count)];
    return pick(&m->random, 4) ? name : fx_arena_format(&m->arena, "%s:%u", name, pick(&m->random, 4));
}

static void mutate(mutation *m, ProtobufCMessage *message);

static ProtobufCBinaryData changed_function(mutation *m, ProtobufCBinaryData bytes) {
    ProtobufCMessage *function = fx_pb_parse(&m->arena, &fx_pb__function__descriptor, bytes.data, bytes.len);
    if (!function)
        return bytes;
    mutate(m, function);
    fx_bytes packed = fx_pb_pack(&m->arena, function);
    return (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data};
}

static int64_t changed_integer(mutation *m, place at, int64_t value) {
    if (strstr(at.field->name, "type"))
        return pick(&m->random, FX_PB__DATA_TYPE__DT_UINT64 + 1);
    return pick(&m->random, 4) ? edge_integer(&m->random) : (int64_t)((uint64_t)value + pick(&m->random, 5) - 2);
}

static void change_element(mutation *m, const survey *found, place at, void *value) {
    ProtobufCBinaryData *bytes = value;
    switch (at.field->type) {
    case PROTOBUF_C_TYPE_MESSAGE: *(void **)value = fx_pb_new(&m->arena, at.field->descriptor); break;
    case PROTOBUF_C_TYPE_STRING:
        *(const char **)value = changed_text(m, found, at, *(char **)value ? *(char **)value : "");
        break;
    case PROTOBUF_C_TYPE_BYTES:
        *bytes = is(at, &fx_pb__library__descriptor, "function") ? changed_function(m, *bytes)
                                                                 : changed_bytes(m, bytes->data, bytes->len);
        break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)value = (float)edge_real(&m->random); break;
    case PROTOBUF_C_TYPE_DOUBLE: *(double *)value = edge_real(&m->random); break;
    case PROTOBUF_C_TYPE_BOOL: *(protobuf_c_boolean *)value = !*(protobuf_c_boolean *)value; break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64: *(int64_t *)value = changed_integer(m, at, *(int64_t *)value); break;
    default: *(int32_t *)value = (int32_t)changed_integer(m, at, *(int32_t *)value); break;
    }
}

/* Drops an element, repeats one, or changes one. */
static void change_list(mutation *m, const survey *found, place at) {
    size_t count = count_of(at), size = element_size(at.field), index = count ? pick(&m->random, count) : 0;
    uint32_t choice = count ? pick(&m->random, at.field->type == PROTOBUF_C_TYPE_MESSAGE ? 2 : 8) : 1;
    char *items = FX_NEW(&m->arena, char, (count + 1) * size), *item = items + index * size;
    if (count)
        memcpy(items, element(at, 0), count * size);
    if (choice == 0)
        memmove(item, item + size, (count - index - 1) * size);
    if (choice == 1)
        memmove(item + size, item, (count - index) * size);
    if (choice > 1 || !count)
        change_element(m, found, at, item);
    *(char **)member(at) = items;
    *(size_t *)quantifier(at) = count + (choice == 1) - (choice == 0);
}

static void mutate(mutation *m, ProtobufCMessage *message) {
    survey found = {0};
    look_over(m, &found, message);
    if (!found.places.count)
        return;
    place at = found.places.items[pick(&m->random, (size_t)found.places.count)];
    if (is_repeated(at)) {
        change_list(m, &found, at);
    } else if (at.field->type == PROTOBUF_C_TYPE_MESSAGE && count_of(at) && pick(&m->random, 2)) {
        *(void **)member(at) = NULL;
    } else {
        change_element(m, &found, at, member(at));
        if (at.field->quantifier_offset)
            *(protobuf_c_boolean *)quantifier(at) = true;
    }
}

static void mutate_encoded(void *context) {
    mutation *m = context;
    ProtobufCMessage *message = fx_pb_parse(&m->arena, m->type, m->data, m->size);
    m->size = 0;
    if (!message)
        return;
    do
        mutate(m, message);
    while (!pick(&m->random, 3));
    if (protobuf_c_message_get_packed_size(message) <= m->most)
        m->size = protobuf_c_message_pack(message, m->data);
}

size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *data, size_t size, size_t most, unsigned seed) {
    mutation m = {.random = seed, type, data, size, most};
    succeeded(fx_guard(mutate_encoded, &m));
    fx_arena_clear(&m.arena);
    return m.size;
}
