/* Conversions between dtypes. */
#include "cpu/kernel/isa/loop.h"

/* Any byte but 0 is true. */
SCALAR_LOOP(bool_to_i32, uint8_t, int32_t, x != 0)
SCALAR_LOOP(bool_to_i64, uint8_t, int64_t, x != 0)
SCALAR_LOOP(bool_to_f32, uint8_t, float, x != 0)
SCALAR_LOOP(bool_to_f64, uint8_t, double, x != 0)

static const fx_loop casts_bool[FX_DTYPE_COUNT] = {[FX_INT32] = bool_to_i32,
                                                   [FX_INT64] = bool_to_i64,
                                                   [FX_UINT64] = bool_to_i64,
                                                   [FX_FLOAT32] = bool_to_f32,
                                                   [FX_FLOAT64] = bool_to_f64};

#define T int32_t
#define SUFFIX i32
#include "cpu/kernel/isa/cast.inc"

#define T int64_t
#define SUFFIX i64
#include "cpu/kernel/isa/cast.inc"

#define T uint64_t
#define SUFFIX u64
#include "cpu/kernel/isa/cast.inc"

#define FLOATING
#define T float
#define SUFFIX f32
#include "cpu/kernel/isa/cast.inc"

#define T double
#define SUFFIX f64
#include "cpu/kernel/isa/cast.inc"

INLINE uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE float from_half(uint32_t half) {
    uint32_t size = half & 0x7fff;
    uint32_t normal = (size << 13) + ((127 - 15) << 23), subnormal = bits_of((float)(int32_t)size * 0x1p-24F);
    return float_of((half & 0x8000) << 16 | (size >= 0x7c00 ? normal | 0x7f800000 : size < 0x400 ? subnormal : normal));
}

/* Rounds to the nearest, and halves to even. */
INLINE uint32_t to_half(float value) {
    uint32_t bits = bits_of(value), size = bits & 0x7fffffff;
    /* Next to 0.5, a float32 has the spacing of float16's subnormals, so the addition does the rounding. */
    uint32_t subnormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    uint32_t normal = (size - ((127 - 15) << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    uint32_t finite = size < bits_of(0x1p-14F) ? subnormal : normal;
    return (bits >> 16 & 0x8000) | (size > 0x7f800000 ? 0x7e00 : size >= bits_of(0x1p16F) ? 0x7c00 : finite);
}

INLINE uint32_t to_bfloat(float value) {
    uint32_t bits = bits_of(value);
    return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

SCALAR_LOOP(widen_i8, int8_t, int32_t, x)
SCALAR_LOOP(widen_u8, uint8_t, int32_t, x)
SCALAR_LOOP(widen_i16, int16_t, int32_t, x)
SCALAR_LOOP(widen_u16, uint16_t, int32_t, x)
SCALAR_LOOP(widen_u32, uint32_t, int64_t, x)
SCALAR_LOOP(widen_half, uint16_t, float, from_half(x))
SCALAR_LOOP(widen_bfloat, uint16_t, float, float_of((uint32_t)x << 16))
SCALAR_LOOP(narrow_8, int32_t, uint8_t, x)
SCALAR_LOOP(narrow_16, int32_t, uint16_t, x)
SCALAR_LOOP(narrow_half, float, uint16_t, to_half(x))
SCALAR_LOOP(narrow_bfloat, float, uint16_t, to_bfloat(x))
PARTS_LOOP(real_c64, float, float, z[i] = x[2 * i])
PARTS_LOOP(real_c128, double, double, z[i] = x[2 * i])
PARTS_LOOP(to_c64, float, float, z[2 * i] = x[i]; z[2 * i + 1] = 0)
PARTS_LOOP(to_c128, double, double, z[2 * i] = x[i]; z[2 * i + 1] = 0)

LOOP(widen_c64) {
    return to_f64_f32(out, a, b, c, 2 * count);
}
LOOP(narrow_c128) {
    return to_f32_f64(out, a, b, c, 2 * count);
}

fx_loop FOR_ISA(fx_find_cast)(fx_dtype from, fx_dtype to) {
    static const struct {
        fx_loop to_hub, from_hub;
    } spokes[FX_DTYPE_COUNT] = {
        [FX_INT8] = {widen_i8, narrow_8},
        [FX_UINT8] = {widen_u8, narrow_8},
        [FX_INT16] = {widen_i16, narrow_16},
        [FX_UINT16] = {widen_u16, narrow_16},
        [FX_UINT32] = {widen_u32, to_i32_i64},
        [FX_FLOAT16] = {widen_half, narrow_half},
        [FX_BFLOAT16] = {widen_bfloat, narrow_bfloat},
        [FX_COMPLEX64] = {real_c64, to_c64},
        [FX_COMPLEX128] = {real_c128, to_c128},
    };
    static const fx_loop *const tables[FX_DTYPE_COUNT] = {
        [FX_BOOL] = casts_bool,  [FX_INT32] = casts_i32,   [FX_INT64] = casts_i64,
        [FX_UINT64] = casts_u64, [FX_FLOAT32] = casts_f32, [FX_FLOAT64] = casts_f64};
    if (from != to && fx_is_complex(from) && fx_is_complex(to))
        return to == FX_COMPLEX128 ? widen_c64 : narrow_c128;
    if (from != to && to == fx_cast_hub(from))
        return spokes[from].to_hub;
    if (from != to && from == fx_cast_hub(to))
        return spokes[to].from_hub;
    return tables[from] ? tables[from][to] : NULL;
}
