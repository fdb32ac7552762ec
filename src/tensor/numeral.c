#include "tensor/numeral.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tensor/dtype.h"

enum { USUAL_SIZE = 64 }; /* of a number's text */

/* Returns the thread's own locale. Asking for "C" allocates nothing, and so cannot fail. */
static locale_t enter_plain_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_plain_locale(locale_t own) {
    freelocale(uselocale(own));
}

bool fx_can_read_number(fx_dtype dtype) {
    return (fx_is_integer(dtype) || fx_is_float(dtype)) && fx_dtype_sizes[dtype] >= 4;
}

static bool read_integer(fx_string text, fx_dtype dtype, void *number) {
    bool negative = text.data[0] == '-' && fx_is_signed(dtype);
    size_t at = negative || text.data[0] == '+';
    uint64_t magnitude = 0, most = (UINT64_MAX >> (64 - 8 * fx_dtype_sizes[dtype] + fx_is_signed(dtype))) + negative;
    if (at == text.size)
        return false;
    for (; at < text.size; at++) {
        uint64_t digit = (uint64_t)(text.data[at] - '0');
        if (digit > 9 || magnitude > (most - digit) / 10)
            return false;
        magnitude = 10 * magnitude + digit;
    }
    fx_set_integer(number, dtype, 0, (int64_t)(negative ? 0 - magnitude : magnitude));
    return true;
}

/* The text has a NUL after it. */
static bool read_terminated(fx_string text, fx_dtype dtype, void *number) {
    char *end;
    locale_t own = enter_plain_locale();
    if (dtype == FX_FLOAT32)
        *(float *)number = strtof(text.data, &end);
    else
        *(double *)number = strtod(text.data, &end);
    leave_plain_locale(own);
    return end == text.data + text.size;
}

static fx_status not_a_number(fx_string text, fx_dtype dtype) {
    return fx_reject("'%.*s' is not a valid %s", FX_EXCERPT(text), fx_dtype_name(dtype));
}

fx_status fx_read_number(fx_string text, fx_dtype dtype, void *number) {
    fx_string bare = fx_strip(text);
    if (!bare.size || fx_is_integer(dtype))
        return bare.size && read_integer(bare, dtype, number) ? FX_OK : not_a_number(text, dtype);
    char usual[USUAL_SIZE], *copy = bare.size < sizeof usual ? usual : fx_allocate(bare.size + 1);
    if (!copy)
        return fx_out_of_memory();
    *(char *)mempcpy(copy, bare.data, bare.size) = 0;
    bool valid = read_terminated((fx_string){copy, bare.size}, dtype, number);
    if (copy != usual)
        fx_free(copy);
    return valid ? FX_OK : not_a_number(text, dtype);
}

void fx_spool_print(fx_spool *out, const char *format, ...) {
    locale_t own = enter_plain_locale();
    for (size_t room = USUAL_SIZE; room;) {
        char *end = fx_spool_extend(out, room);
        if (!end)
            break;
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf(end, room, format, arguments);
        va_end(arguments);
        out->failed |= size < 0;
        out->size -= size >= 0 && (size_t)size < room ? room - (size_t)size : room;
        room = size < 0 || (size_t)size < room ? 0 : (size_t)size + 1;
    }
    leave_plain_locale(own);
}

void fx_spool_add_integer(fx_spool *out, const void *data, fx_dtype dtype, int64_t index) {
    int64_t value = fx_integer_at(data, dtype == FX_UINT64 ? FX_INT64 : dtype, index);
    bool negative = value < 0 && dtype != FX_UINT64;
    uint64_t magnitude = negative ? 0 - (uint64_t)value : (uint64_t)value;
    char digits[21], *end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--first = '-';
    fx_spool_add(out, first, (size_t)(end - first));
}

void fx_spool_add_real(fx_spool *out, double value, bool single) {
    size_t start = out->size;
    union {
        float single;
        double whole;
    } read = {0};
    fx_spool_print(out, "%.*g", single ? FLT_DIG : DBL_DIG, value);
    if (out->failed || isnan(value))
        return;
    read_terminated((fx_string){out->data + start, out->size - start}, single ? FX_FLOAT32 : FX_FLOAT64, &read);
    if ((single ? read.single : read.whole) != value) {
        out->size = start;
        fx_spool_print(out, "%.*g", single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG, value);
    }
}
