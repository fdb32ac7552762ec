#include "tf/format/bytes.h"

bool fx_take_varint(fx_bytes *bytes, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && bytes->size; shift += 7) {
        unsigned char byte = *bytes->data++;
        bytes->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool fx_place_strings(fx_string *strings, int64_t count, fx_bytes bytes) {
    for (int64_t i = 0; i < count; i++) {
        if (strings[i].size > bytes.size)
            return false;
        strings[i].data = (const char *)fx_take_bytes(&bytes, strings[i].size).data;
    }
    return !bytes.size;
}

size_t fx_put_varint(unsigned char *at, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        at[size++] = (unsigned char)(value | 0x80);
    at[size] = (unsigned char)value;
    return size + 1;
}
