#include "tensor/strings.h"

#include "base/memory.h"

enum { FIRST_CAPACITY = 512 };

bool fx_spool_grow(fx_spool *bytes, size_t more) {
    size_t capacity = bytes->size + bytes->size / 2 + more + FIRST_CAPACITY;
    char *data = bytes->failed || more > SIZE_MAX / 4 ? NULL : fx_reallocate(bytes->data, capacity);
    bytes->failed = !data;
    bytes->data = data ? data : bytes->data;
    bytes->capacity = data ? capacity : bytes->size;
    return data;
}

void fx_spool_free(fx_spool *bytes) {
    fx_free(bytes->data);
    *bytes = (fx_spool){0};
}

fx_string fx_strip(fx_string string) {
    size_t begin = 0, end = string.size;
    while (begin < end && fx_is_space(string.data[begin]))
        begin++;
    while (begin < end && fx_is_space(string.data[end - 1]))
        end--;
    return fx_substring(string, begin, end);
}

size_t fx_find(fx_string string, size_t from, fx_string part) {
    const char *found =
        from < string.size ? memmem(string.data + from, string.size - from, part.data, part.size) : NULL;
    return found ? (size_t)(found - string.data) : string.size;
}
