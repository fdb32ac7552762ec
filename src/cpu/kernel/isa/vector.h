/* All that differs between instruction sets. The build defines FX_ISA as the name of one, with its compiler flags. */
#pragma once

#include <string.h>

#include "cpu/kernel/kernels.h"

#define FX_JOIN_(a, b) a##_##b
#define FX_JOIN(a, b) FX_JOIN_(a, b)

/* A global name, made distinct for this instruction set. */
#define FOR_ISA(name) FX_JOIN(name, FX_ISA)

#define INLINE static inline __attribute__((always_inline))

/* For a short loop whose length is a constant once inlined. Given a count, Clang unrolls it before that, and then keeps
 * the arrays that it indexes in memory. */
#if defined(__clang__)
#define FULLY_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define FULLY_UNROLLED _Pragma("GCC unroll 24")
#endif

enum { CACHE_LINE = 64 };

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define SLEEF_F32(name, error) Sleef_##name##f16_##error##avx512f
#define SLEEF_F64(name, error) Sleef_##name##d8_##error##avx512f
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define SLEEF_F32(name, error) Sleef_##name##f8_##error##avx2
#define SLEEF_F64(name, error) Sleef_##name##d4_##error##avx2
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define SLEEF_F32(name, error) Sleef_##name##f4_##error##advsimd
#define SLEEF_F64(name, error) Sleef_##name##d2_##error##advsimd
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#define SLEEF_F32(name, error) Sleef_##name##f4_##error##sse2
#define SLEEF_F64(name, error) Sleef_##name##d2_##error##sse2
#endif

typedef float vector_f32 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vector_f64 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vector_i32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vector_i64 __attribute__((vector_size(VECTOR_BYTES)));

/* Memory is read and written as vector_i32, and cast to the type wanted. */
INLINE vector_i32 load(const void *from) {
    vector_i32 vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

INLINE void store(void *to, vector_i32 vector) {
    memcpy(to, &vector, sizeof vector);
}

/* All ones in the lanes that the first `bytes` cover. Here and below, bytes is a multiple of 4 up to VECTOR_BYTES. */
INLINE vector_i32 leading_lanes(size_t bytes) {
    static const int32_t offsets[] = {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    return load(offsets) < (int32_t)bytes;
}

/* The other lanes are 0. */
INLINE vector_i32 load_part(const void *from, size_t bytes) {
#if defined(__AVX512F__)
    return (vector_i32)_mm512_maskz_loadu_epi32((__mmask16)((1U << bytes / 4) - 1), from);
#elif defined(__AVX2__)
    return (vector_i32)_mm256_maskload_epi32(from, (__m256i)leading_lanes(bytes));
#else
    vector_i32 vector = {0};
    memcpy(&vector, from, bytes);
    return vector;
#endif
}

INLINE void store_part(void *to, vector_i32 vector, size_t bytes) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, (__mmask16)((1U << bytes / 4) - 1), (__m512i)vector);
#else
    memcpy(to, &vector, bytes);
#endif
}

/* Lanes of a where the mask is all ones, and of b elsewhere. */
#define CHOOSE(mask, a, b)                                                                                             \
    ((__typeof__(a))(((vector_i32)(mask) & (vector_i32)(a)) | (~(vector_i32)(mask) & (vector_i32)(b))))

/* Subtracting 0 copies a scalar to every lane and keeps the sign of a zero. */
INLINE vector_f32 splat_f32(float value) {
    return value - (vector_f32){0};
}
INLINE vector_f64 splat_f64(double value) {
    return value - (vector_f64){0};
}

/* Whether a mask is all ones in every lane. */
INLINE bool all_lanes(vector_i32 mask) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask) == 0xffff;
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask) == 0xff;
#else
    return mask[0] & mask[1] & mask[2] & mask[3];
#endif
}

/* a * b + c */
INLINE vector_f32 fma_f32(vector_f32 a, vector_f32 b, vector_f32 c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

INLINE vector_f64 fma_f64(vector_f64 a, vector_f64 b, vector_f64 c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

/* Both pass on a NaN in x. */
INLINE vector_f32 at_least_f32(vector_f32 x, vector_f32 bound) {
#if defined(__AVX512F__)
    return _mm512_max_ps(bound, x);
#elif defined(__AVX2__)
    return _mm256_max_ps(bound, x);
#else
    return CHOOSE(x < bound, bound, x);
#endif
}

INLINE vector_f32 at_most_f32(vector_f32 x, vector_f32 bound) {
#if defined(__AVX512F__)
    return _mm512_min_ps(bound, x);
#elif defined(__AVX2__)
    return _mm256_min_ps(bound, x);
#else
    return CHOOSE(x > bound, bound, x);
#endif
}

INLINE vector_f32 at_least(vector_f32 x, float bound) {
    return at_least_f32(x, splat_f32(bound));
}

INLINE vector_f32 at_most(vector_f32 x, float bound) {
    return at_most_f32(x, splat_f32(bound));
}

/* Keeps the compiler from reading a vector from memory again for each use. */
#if defined(__x86_64__)
#define IN_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define IN_REGISTER(vector) (void)(vector)
#endif

/* The .inc files are templates. Their includer defines T, the element type, and SUFFIX, such as f32. */
#define TYPED(name) FX_JOIN(name, SUFFIX)
#define VECTOR TYPED(vector)
#define LANES ((int)(VECTOR_BYTES / sizeof(T)))

fx_loop FOR_ISA(fx_find_loop)(fx_function function, fx_dtype dtype);
fx_loop FOR_ISA(fx_find_cast)(fx_dtype from, fx_dtype to);
const fx_reducer *FOR_ISA(fx_find_reducer)(fx_reduction reduction, fx_dtype dtype);
void FOR_ISA(fx_mark_partners)(const fx_segment_job *shared);
void FOR_ISA(fx_dot_partners)(const fx_segment_job *job);
const fx_multiplier *FOR_ISA(fx_find_multiplier)(fx_dtype dtype);
extern const struct fx_order_loops *const FOR_ISA(fx_order_loops)[FX_DTYPE_COUNT];
extern const struct fx_convolution_loops FOR_ISA(fx_convolution_loops);
extern const struct fx_attention_loops FOR_ISA(fx_attention_loops);
extern const struct fx_norm_loops FOR_ISA(fx_norm_loops);
extern const struct fx_narrow_loops FOR_ISA(fx_narrow_loops);
extern const struct fx_image_loops FOR_ISA(fx_image_loops);
fx_softmax_rows FOR_ISA(fx_find_softmax)(fx_dtype dtype);
