#include "tf/format/slices.h"

#include <stdlib.h>

#include "cpu/kernel/copy.h"

enum { WHOLE_AXIS = -1 };

static bool set_extent(fx_box *box, int axis, int64_t start, int64_t length) {
    int64_t size = box->shape.dims[axis];
    if (length == WHOLE_AXIS)
        return start == 0;
    box->starts[axis] = start;
    box->shape.dims[axis] = length;
    return start >= 0 && length >= 0 && start <= size && length <= size - start;
}

/* A number that this separator follows, which is passed too. */
static bool take_number(const char **at, char separator, int64_t *number) {
    char *end;
    if (**at < '0' || **at > '9')
        return false;
    *number = strtoll(*at, &end, 10);
    *at = end + (*end != 0);
    return *end == separator;
}

bool fx_box_from_text(const char *text, const fx_shape *whole, fx_box *box) {
    *box = (fx_box){*whole};
    if (!*text)
        return true;
    int64_t size, start, length;
    for (int axis = 0; axis < whole->rank; axis++)
        if (!take_number(&text, ' ', &size) || size != whole->dims[axis])
            return false;
    for (int axis = 0; axis < whole->rank; axis++) {
        char separator = axis + 1 < whole->rank ? ':' : 0;
        if (text[0] == '-' && text[1] == separator)
            text += separator ? 2 : 1;
        else if (!take_number(&text, ',', &start) || !take_number(&text, separator, &length) ||
                 !set_extent(box, axis, start, length))
            return false;
    }
    return !*text;
}

fx_shape fx_whole_from_text(const char *text, const fx_shape *part) {
    fx_shape whole = *part;
    int64_t size;
    for (int axis = 0; axis < whole.rank && take_number(&text, ' ', &size) && size <= FX_MAX_AXIS; axis++)
        whole.dims[axis] = size;
    return whole;
}

FxPb__Slice *fx_box_message(fx_arena *arena, const fx_box *box) {
    FxPb__Slice *slice = fx_pb_new(arena, &fx_pb__slice__descriptor);
    slice->n_extent = (size_t)box->shape.rank;
    slice->extent = FX_NEW(arena, FxPb__Extent *, slice->n_extent);
    for (int axis = 0; axis < box->shape.rank; axis++) {
        FxPb__Extent *extent = slice->extent[axis] = fx_pb_new(arena, &fx_pb__extent__descriptor);
        extent->has_start = extent->has_length = true;
        extent->start = box->starts[axis];
        extent->length = box->shape.dims[axis];
    }
    return slice;
}

static int64_t length_of(const FxPb__Extent *extent) {
    return extent->has_length ? extent->length : WHOLE_AXIS;
}

bool fx_box_from_message(const FxPb__Slice *slice, const fx_shape *whole, fx_box *box) {
    *box = (fx_box){*whole};
    bool sound = slice->n_extent == (size_t)whole->rank;
    for (int axis = 0; sound && axis < whole->rank; axis++)
        sound = set_extent(box, axis, slice->extent[axis]->start, length_of(slice->extent[axis]));
    return sound;
}

fx_box fx_box_overlap(const fx_box *a, const fx_box *b) {
    fx_box overlap = *a;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        int64_t end = fx_min(a->starts[axis] + a->shape.dims[axis], b->starts[axis] + b->shape.dims[axis]);
        overlap.starts[axis] = fx_max(a->starts[axis], b->starts[axis]);
        overlap.shape.dims[axis] = fx_max(0, end - overlap.starts[axis]);
    }
    return overlap;
}

void fx_box_copy(fx_tensor *to, const fx_box *to_box, const fx_tensor *from, const fx_box *from_box) {
    fx_box overlap = fx_box_overlap(to_box, from_box);
    fx_copy copy = {.size = fx_element_size(to)};
    int64_t to_strides[FX_MAX_RANK], from_strides[FX_MAX_RANK], to_offset = 0, from_offset = 0;
    fx_shape_strides(&to->shape, (int64_t)copy.size, to_strides);
    fx_shape_strides(&from->shape, (int64_t)copy.size, from_strides);
    for (int axis = 0; axis < overlap.shape.rank; axis++) {
        fx_copy_add_axis(&copy, overlap.shape.dims[axis], to_strides[axis], from_strides[axis]);
        to_offset += (overlap.starts[axis] - to_box->starts[axis]) * to_strides[axis];
        from_offset += (overlap.starts[axis] - from_box->starts[axis]) * from_strides[axis];
    }
    fx_copy_run(&copy, (char *)to->data + to_offset, (const char *)from->data + from_offset, 1);
}

/* Big-endian, so that keys sort as their numbers do. The top bits count the bytes in unary, and are inverted for a
 * negative number. No size needs more than 8 bytes. */
static unsigned char *put_signed(unsigned char *at, int64_t value) {
    int bytes = 1;
    while ((value < 0 ? ~value : value) >> (7 * bytes - 1))
        bytes++;
    uint64_t bits = (uint64_t)value ^ ((UINT64_C(1) << bytes) - 1) << 7 * bytes;
    while (bytes--)
        *at++ = (unsigned char)(bits >> 8 * bytes);
    return at;
}

/* A NUL, the name with each 0xff escaped, an end mark, the rank after its own length, and each start and length. */
fx_bytes fx_slice_key(fx_arena *arena, const char *name, const FxPb__Slice *slice) {
    unsigned char *key = FX_NEW(arena, unsigned char, 2 * strlen(name) + 2 * slice->n_extent * sizeof(int64_t) + 5);
    unsigned char *at = key + 1;
    for (; *name; name++) {
        *at = (unsigned char)*name;
        at += *at == 0xff ? 2 : 1;
    }
    *at++ = 0;
    *at++ = 1;
    *at++ = slice->n_extent > 0;
    if (slice->n_extent)
        *at++ = (unsigned char)slice->n_extent;
    for (size_t axis = 0; axis < slice->n_extent; axis++)
        at = put_signed(put_signed(at, slice->extent[axis]->start), length_of(slice->extent[axis]));
    return (fx_bytes){key, (size_t)(at - key)};
}
