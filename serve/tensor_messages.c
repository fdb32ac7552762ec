/* Tensors from and to TensorProtos. */
#include <inttypes.h>
#include <string.h>

#include "bounds.h"
#include "messages.h"

/* A dtype's elements are in one of the message's lists. Those narrower than 32 bits are widened there, a complex
 * number is two items, and a string is a length and a pointer. */
typedef struct {
    Wire__DataType number;
    uint32_t list, length; /* the offsets of the list's members */
    bool is_signed;
} layout;

#define LIST(name) offsetof(Wire__Tensor, name), offsetof(Wire__Tensor, n_##name)

static const layout layouts[] = {
    [FX_BOOL] = {WIRE__DATA_TYPE__DT_BOOL, LIST(bool_val)},
    [FX_INT8] = {WIRE__DATA_TYPE__DT_INT8, LIST(int_val), .is_signed = true},
    [FX_INT16] = {WIRE__DATA_TYPE__DT_INT16, LIST(int_val), .is_signed = true},
    [FX_INT32] = {WIRE__DATA_TYPE__DT_INT32, LIST(int_val)},
    [FX_INT64] = {WIRE__DATA_TYPE__DT_INT64, LIST(int64_val)},
    [FX_UINT8] = {WIRE__DATA_TYPE__DT_UINT8, LIST(int_val)},
    [FX_UINT16] = {WIRE__DATA_TYPE__DT_UINT16, LIST(int_val)},
    [FX_UINT32] = {WIRE__DATA_TYPE__DT_UINT32, LIST(uint32_val)},
    [FX_UINT64] = {WIRE__DATA_TYPE__DT_UINT64, LIST(uint64_val)},
    [FX_FLOAT16] = {WIRE__DATA_TYPE__DT_HALF, LIST(half_val)},
    [FX_BFLOAT16] = {WIRE__DATA_TYPE__DT_BFLOAT16, LIST(half_val)},
    [FX_FLOAT32] = {WIRE__DATA_TYPE__DT_FLOAT, LIST(float_val)},
    [FX_FLOAT64] = {WIRE__DATA_TYPE__DT_DOUBLE, LIST(double_val)},
    [FX_COMPLEX64] = {WIRE__DATA_TYPE__DT_COMPLEX64, LIST(scomplex_val)},
    [FX_COMPLEX128] = {WIRE__DATA_TYPE__DT_COMPLEX128, LIST(dcomplex_val)},
    [FX_STRING] = {WIRE__DATA_TYPE__DT_STRING, LIST(string_val)},
};

static size_t items_per_element(fx_dtype dtype) {
    return dtype == FX_COMPLEX64 || dtype == FX_COMPLEX128 ? 2 : 1;
}

Wire__DataType wire_dtype(fx_dtype dtype) {
    return dtype < COUNT(layouts) ? layouts[dtype].number : WIRE__DATA_TYPE__DT_INVALID;
}

Wire__Shape *shape_message(workspace *space, int rank, const int64_t *sizes) {
    Wire__Shape *shape = new_message(space, &wire__shape__descriptor);
    shape->unknown_rank = rank < 0;
    shape->n_dim = rank < 0 ? 0 : (size_t)rank;
    shape->dim = new_messages(space, &wire__axis__descriptor, shape->n_dim);
    for (int axis = 0; axis < rank; axis++)
        shape->dim[axis]->size = sizes[axis];
    return shape;
}

/* ---- Reading ---- */

typedef struct {
    workspace *space;
    const char *name;
    fx_dtype dtype;
    int rank;
    int64_t shape[MOST_AXES];
    size_t count;
} arriving;

static void read_header(arriving *tensor, const Wire__Tensor *message) {
    for (tensor->dtype = FX_BOOL; tensor->dtype <= FX_STRING && wire_dtype(tensor->dtype) != message->dtype;)
        tensor->dtype++;
    if (tensor->dtype > FX_STRING)
        refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' has the dtype number %d, which is not supported",
               tensor->name, message->dtype);
    const Wire__Shape *shape = message->tensor_shape;
    if (shape && (shape->unknown_rank || shape->n_dim > MOST_AXES))
        refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' has an unknown rank, or too many axes",
               tensor->name);
    tensor->rank = shape ? (int)shape->n_dim : 0;
    tensor->count = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const int64_t size = tensor->shape[axis] = shape->dim[axis]->size;
        if (size < 0 || __builtin_mul_overflow(tensor->count, size, &tensor->count))
            refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' cannot have the size %" PRId64 " on axis %d",
                   tensor->name, size, axis);
    }
}

static _Noreturn void refuse_content(const arriving *tensor, size_t size) {
    refuse(tensor->space, CODE_INVALID_ARGUMENT,
           "the input '%s' has %zu elements of %s, but %zu bytes of tensor_content", tensor->name, tensor->count,
           fx_dtype_name(tensor->dtype), size);
}

/* All the lengths, as varints, and then all the bytes. */
static const void *strings_in_content(const arriving *tensor, ProtobufCBinaryData content) {
    if (tensor->count > content.len)
        refuse_content(tensor, content.len);
    fx_string *strings = NEW(tensor->space, fx_string, tensor->count);
    size_t at = 0;
    for (size_t i = 0; i < tensor->count; i++)
        for (int shift = 0, more = true; more; shift += 7) {
            if (at == content.len || shift > 28)
                refuse_content(tensor, content.len);
            strings[i].size |= (size_t)(content.data[at] & 0x7f) << shift;
            more = content.data[at++] & 0x80;
        }
    for (size_t i = 0; i < tensor->count; at += strings[i++].size) {
        if (strings[i].size > content.len - at)
            refuse_content(tensor, content.len);
        strings[i].data = (const char *)content.data + at;
    }
    if (at != content.len)
        refuse_content(tensor, content.len);
    return strings;
}

static void narrow(const arriving *tensor, const int32_t *items, size_t count, char *elements) {
    const size_t width = fx_dtype_size(tensor->dtype);
    const int32_t range = 1 << 8 * width, least = layouts[tensor->dtype].is_signed ? -range / 2 : 0;
    for (size_t i = 0; i < count; i++) {
        if (items[i] < least || items[i] >= least + range)
            refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' is %s, which cannot hold %d", tensor->name,
                   fx_dtype_name(tensor->dtype), items[i]);
        if (width == 1)
            ((uint8_t *)elements)[i] = (uint8_t)items[i];
        else
            ((uint16_t *)elements)[i] = (uint16_t)items[i];
    }
}

static const void *elements_in_list(const arriving *tensor, const Wire__Tensor *message, size_t most_bytes) {
    const layout *form = &layouts[tensor->dtype];
    const void *items = *(void *const *)((const char *)message + form->list);
    const size_t length = *(const size_t *)((const char *)message + form->length);
    const size_t width = fx_dtype_size(tensor->dtype), given = length / items_per_element(tensor->dtype);
    if (given > tensor->count || length % items_per_element(tensor->dtype))
        refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' has %zu elements, but %zu values", tensor->name,
               tensor->count, length);
    for (fx_dtype other = FX_BOOL; !length && other <= FX_STRING; other++)
        if (*(const size_t *)((const char *)message + layouts[other].length))
            refuse(tensor->space, CODE_INVALID_ARGUMENT, "the input '%s' is %s, but has its values in the list for %s",
                   tensor->name, fx_dtype_name(tensor->dtype), fx_dtype_name(other));
    const bool is_narrow = width < sizeof(int32_t);
    if (given == tensor->count && !is_narrow && tensor->dtype != FX_STRING)
        return items;
    const size_t repeated_bytes = tensor->dtype == FX_STRING && given ? message->string_val[given - 1].len : 0;
    if (tensor->count - given > most_bytes / (width + repeated_bytes))
        refuse(tensor->space, CODE_RESOURCE_EXHAUSTED, "the input '%s' would be over the limit of %zu bytes",
               tensor->name, most_bytes);
    char *elements = allot_zeroed(tensor->space, tensor->count, width);
    if (is_narrow)
        narrow(tensor, items, given, elements);
    else if (tensor->dtype == FX_STRING)
        for (size_t i = 0; i < given; i++)
            ((fx_string *)elements)[i] = string_in(message->string_val[i]);
    else if (given)
        memcpy(elements, items, given * width);
    for (size_t i = given; given && i < tensor->count; i++)
        memcpy(elements + i * width, elements + (given - 1) * width, width);
    return elements;
}

fx_tensor *tensor_from_message(workspace *space, const char *name, const Wire__Tensor *message, size_t most_bytes) {
    if (!message)
        refuse(space, CODE_INVALID_ARGUMENT, "the input '%s' has no tensor", name);
    arriving tensor = {space, name};
    read_header(&tensor, message);
    const ProtobufCBinaryData content = message->tensor_content;
    const size_t width = fx_dtype_size(tensor.dtype);
    const void *elements = content.data;
    if (!content.len)
        elements = elements_in_list(&tensor, message, most_bytes);
    else if (tensor.dtype == FX_STRING)
        elements = strings_in_content(&tensor, content);
    else if (content.len % width || content.len / width != tensor.count)
        refuse_content(&tensor, content.len);
    return wrap_tensor(space, tensor.dtype, tensor.rank, tensor.shape, elements);
}

/* ---- Writing ---- */

static void *items_of(workspace *space, fx_dtype dtype, void *elements, size_t count) {
    const size_t width = fx_dtype_size(dtype);
    if (dtype == FX_STRING) {
        ProtobufCBinaryData *items = allot(space, count, sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = bytes_of(((const fx_string *)elements)[i]);
        return items;
    }
    if (width >= sizeof(int32_t))
        return elements;
    int32_t *items = allot(space, count, sizeof *items);
    const int32_t sign = layouts[dtype].is_signed ? 1 << (8 * width - 1) : 0;
    for (size_t i = 0; i < count; i++)
        items[i] = ((width == 1 ? ((const uint8_t *)elements)[i] : ((const uint16_t *)elements)[i]) ^ sign) - sign;
    return items;
}

Wire__Tensor *tensor_message(workspace *space, const fx_tensor *tensor, bool as_content) {
    const fx_dtype dtype = fx_tensor_dtype(tensor);
    const size_t count = (size_t)fx_tensor_count(tensor);
    Wire__Tensor *message = new_message(space, &wire__tensor__descriptor);
    if (!(message->dtype = wire_dtype(dtype)))
        refuse(space, CODE_UNIMPLEMENTED, "an output of the dtype %s cannot be sent", fx_dtype_name(dtype));
    message->tensor_shape = shape_message(space, fx_tensor_rank(tensor), fx_tensor_shape(tensor));
    if (as_content && dtype != FX_STRING) {
        message->tensor_content = (ProtobufCBinaryData){count * fx_dtype_size(dtype), fx_tensor_data(tensor)};
    } else {
        *(void **)((char *)message + layouts[dtype].list) = items_of(space, dtype, fx_tensor_data(tensor), count);
        *(size_t *)((char *)message + layouts[dtype].length) = count * items_per_element(dtype);
    }
    return message;
}
