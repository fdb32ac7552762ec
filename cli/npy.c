#include "npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "'<' is taken as this machine's order");

/* They take no room in the file, so its size does not bound them. */
enum { MOST_EMPTY_STRINGS = 1 << 20 };

static const char magic[] = "\x93NUMPY";
static const char damaged[] = "its header is damaged";

/* NumPy's letter for the kind of each dtype. */
static const char kinds[] = {[FX_BOOL] = 'b',    [FX_INT8] = 'i',      [FX_INT16] = 'i',      [FX_INT32] = 'i',
                             [FX_INT64] = 'i',   [FX_UINT8] = 'u',     [FX_UINT16] = 'u',     [FX_UINT32] = 'u',
                             [FX_UINT64] = 'u',  [FX_FLOAT16] = 'f',   [FX_BFLOAT16] = 'V',   [FX_FLOAT32] = 'f',
                             [FX_FLOAT64] = 'f', [FX_COMPLEX64] = 'c', [FX_COMPLEX128] = 'c', [FX_STRING] = 'S'};

typedef struct {
    char kind;
    bool swapped, by_columns, extended;
    size_t size, part; /* of an element, and of each piece of it that has a byte order */
    size_t count;
} layout;

static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static const char *read_type(const char *text, layout *form, fx_dtype *dtype) {
    if (*text == '[')
        return "it holds records, and an input is an array of one dtype";
    if (!*text || !text[1] || !strchr("<>|=", *text))
        return damaged;
    *form = (layout){text[1], *text == '>', .size = strtoul(text + 2, NULL, 10)};
    if (form->kind == 'O')
        return "it holds pickled Python objects. Save an array of numbers, bytes or str";
    if (form->size > INT32_MAX)
        return damaged;
    form->size *= form->kind == 'U' ? 4 : 1;
    form->part = form->kind == 'U' ? 4 : form->kind == 'S' ? 1 : form->kind == 'c' ? form->size / 2 : form->size;
    form->extended =
        (form->kind == 'f' || form->kind == 'c') && form->part == sizeof(long double) && form->size % form->part == 0;
    *dtype = form->kind == 'U' || form->kind == 'S' ? FX_STRING : FX_UNKNOWN_DTYPE;
    for (fx_dtype one = FX_BOOL; one < FX_STRING; one++)
        if (kinds[one] == form->kind &&
            fx_dtype_size(one) == (form->extended ? form->size / form->part * sizeof(double) : form->size))
            *dtype = one;
    return *dtype ? NULL : "its dtype is none that a model takes";
}

static const char *read_shape(const char *text, npy_array *array, size_t *count) {
    if (*text++ != '(')
        return damaged;
    *count = 1;
    for (array->rank = 0; *text != ')'; text += strspn(text, "L, ")) {
        char *end;
        int64_t size = strtoll(text, &end, 10);
        if (end == text || size < 0 || array->rank == NPY_MOST_AXES || __builtin_mul_overflow(*count, size, count))
            return damaged;
        array->shape[array->rank++] = size;
        text = end;
    }
    return NULL;
}

static const char *read_header(const char *bytes, size_t size, npy_array *array, layout *form) {
    char *header = strndup(bytes, size);
    if (!header)
        return "memory ran out";
    const char *order = value_of(header, "fortran_order"),
               *fault = read_type(value_of(header, "descr"), form, &array->dtype);
    form->by_columns = *order == 'T';
    if (!fault)
        fault = *order == 'T' || *order == 'F' ? read_shape(value_of(header, "shape"), array, &form->count) : damaged;
    free(header);
    return fault;
}

static size_t place_in_file(const npy_array *array, const layout *form, size_t index) {
    if (!form->by_columns)
        return index;
    size_t place = 0;
    for (int axis = array->rank; axis--; index /= (size_t)array->shape[axis])
        place = place * (size_t)array->shape[axis] + index % (size_t)array->shape[axis];
    return place;
}

static void read_part(void *to, const char *from, const layout *form) {
    for (size_t i = 0; i < form->part; i++)
        ((char *)to)[i] = from[form->swapped ? form->part - 1 - i : i];
}

static void read_number(char *to, const char *from, const layout *form) {
    for (size_t at = 0; at < form->size; at += form->part) {
        long double wide = 0;
        read_part(form->extended ? (char *)&wide : to + at, from + at, form);
        if (form->extended)
            memcpy(to + at / form->part * sizeof(double), &(double){(double)wide}, sizeof(double));
    }
    if (form->kind == 'b')
        *to = *from != 0;
}

/* As UTF-8, which is never longer, and without the NULs that pad it. False for what is no character. */
static bool read_string(fx_string *string, char *text, const char *from, const layout *form) {
    size_t length = 0;
    for (size_t at = 0; at < form->size; at += form->part) {
        utf8proc_int32_t point = 0;
        read_part(&point, from + at, form);
        if (!utf8proc_codepoint_valid(point))
            return false;
        if (form->kind == 'U')
            length += (size_t)utf8proc_encode_char(point, (uint8_t *)text + length);
        else
            text[length++] = (char)point;
    }
    while (length && !text[length - 1])
        length--;
    *string = (fx_string){text, length};
    return true;
}

static const char *read_data(const char *from, npy_array *array, const layout *form) {
    size_t size = fx_dtype_size(array->dtype), room;
    bool strings = array->dtype == FX_STRING;
    if (__builtin_mul_overflow(form->count, size + (strings ? form->size : 0), &room) ||
        !(array->data = malloc(room ? room : 1)))
        return "memory ran out";
    if (!strings && !form->swapped && !form->by_columns && !form->extended && form->kind != 'b') {
        memcpy(array->data, from, room);
        return NULL;
    }
    for (size_t i = 0; i < form->count; i++) {
        const char *element = from + place_in_file(array, form, i) * form->size;
        if (!strings) {
            read_number((char *)array->data + i * size, element, form);
        } else if (!read_string((fx_string *)array->data + i, (char *)array->data + form->count * size + i * form->size,
                                element, form)) {
            free(array->data);
            return "its text is not valid Unicode";
        }
    }
    return NULL;
}

const char *npy_parse(const char *bytes, size_t size, npy_array *array) {
    if (size >= 2 && !memcmp(bytes, "PK", 2))
        return "it is a .npz archive, which --inputs takes";
    if (size < 12 || memcmp(bytes, magic, 6) != 0)
        return "it is not a .npy file";
    uint32_t header_size = 0;
    size_t start = bytes[6] == 1 ? 10 : 12;
    memcpy(&header_size, bytes + 8, start - 8);
    if (header_size > size - start)
        return "it is cut off";
    layout form = {0};
    const char *fault = read_header(bytes + start, header_size, array, &form);
    if (fault)
        return fault;
    size_t left = size - start - header_size;
    if (!form.size && form.count > MOST_EMPTY_STRINGS)
        return "it claims over a million strings of no width";
    if (form.size && form.count > left / form.size)
        return "it is cut off";
    if (left > form.count * form.size)
        return "it has more after its array, as when np.save is called on one file several times";
    return read_data(bytes + start + header_size, array, &form);
}

static void write_header(FILE *file, const fx_tensor *tensor, size_t size) {
    char header[1024];
    int length =
        sprintf(header, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", kinds[fx_tensor_dtype(tensor)], size);
    for (int axis = 0; axis < fx_tensor_rank(tensor); axis++)
        length += sprintf(header + length, "%" PRId64 ", ", fx_tensor_shape(tensor)[axis]);
    length += sprintf(header + length, "), }");
    int padded = (10 + length + 1 + 63) / 64 * 64 - 10;
    fprintf(file, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 255, padded >> 8, padded - 1, header);
}

static const char *write_strings(FILE *file, const fx_tensor *tensor) {
    const fx_string *strings = fx_tensor_data(tensor), *end = strings + fx_tensor_count(tensor);
    size_t widest = 1;
    for (const fx_string *string = strings; string < end; string++) {
        if (string->size && !string->data[string->size - 1])
            return "a string ends in a NUL byte, which NumPy would drop. --json keeps it";
        widest = string->size > widest ? string->size : widest;
    }
    write_header(file, tensor, widest);
    for (const fx_string *string = strings; string < end; string++)
        for (size_t i = 0; i < widest; i++)
            fputc(i < string->size ? string->data[i] : 0, file);
    return NULL;
}

const char *npy_write(FILE *file, const fx_tensor *tensor) {
    fx_dtype dtype = fx_tensor_dtype(tensor);
    if (dtype == FX_STRING)
        return write_strings(file, tensor);
    if (dtype == FX_BFLOAT16) {
        fx_tensor *wider;
        fx_status status = fx_tensor_cast(tensor, FX_FLOAT32, &wider);
        fx_status_free(status);
        if (status)
            return "memory ran out";
        npy_write(file, wider);
        fx_tensor_free(wider);
        return NULL;
    }
    write_header(file, tensor, fx_dtype_size(dtype));
    fwrite(fx_tensor_data(tensor), fx_dtype_size(dtype), (size_t)fx_tensor_count(tensor), file);
    return NULL;
}
