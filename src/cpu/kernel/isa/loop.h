/* The forms of an elementwise loop. An expression reads the operands x and y. A loop of one operand is given it
 * as both a and b. */
#pragma once

#include "cpu/kernel/isa/vector.h"

#define LOOP(name) static bool name(void *out, const void *a, const void *b, const void *c, int64_t count)

/* For expressions that the compiler turns into vector code itself. */
#define SCALAR_LOOP(name, Operand, Result, expression)                                                                 \
    LOOP(name) {                                                                                                       \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                                      \
            __attribute__((unused)) Operand x = ((const Operand *)a)[i], y = ((const Operand *)b)[i];                  \
            ((Result *)out)[i] = (Result)(expression);                                                                 \
        }                                                                                                              \
        return true;                                                                                                   \
    }

/* For complex numbers, as pairs of parts. The statement reads the arrays x and y, and writes z, at index i. */
#define PARTS_LOOP(name, Operand, Result, statement)                                                                   \
    LOOP(name) {                                                                                                       \
        __attribute__((unused)) const Operand *x = a, *y = b;                                                          \
        __typeof__(Result) *z = out;                                                                                   \
        _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                                      \
            statement;                                                                                                 \
        }                                                                                                              \
        return true;                                                                                                   \
    }

/* For integer operations, which have a result only where `valid`. */
#define CHECKED_LOOP(name, valid, expression)                                                                          \
    LOOP(name) {                                                                                                       \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            T x = ((const T *)a)[i], y = ((const T *)b)[i];                                                            \
            if (!(valid))                                                                                              \
                return false;                                                                                          \
            ((T *)out)[i] = (expression);                                                                              \
        }                                                                                                              \
        return true;                                                                                                   \
    }

/* For expressions on whole vectors. */
#define VECTOR_LOOP(name, expression)                                                                                  \
    INLINE vector_i32 FX_JOIN(name, lanes)(VECTOR x, VECTOR y) {                                                       \
        return (vector_i32)(expression);                                                                               \
    }                                                                                                                  \
    LOOP(name) {                                                                                                       \
        const char *xs = a, *ys = b;                                                                                   \
        size_t at = 0, bytes = (size_t)count * sizeof(T);                                                              \
        for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES)                                                         \
            store((char *)out + at, FX_JOIN(name, lanes)((VECTOR)load(xs + at), (VECTOR)load(ys + at)));               \
        if (at < bytes) {                                                                                              \
            VECTOR x = (VECTOR)load_part(xs + at, bytes - at), y = (VECTOR)load_part(ys + at, bytes - at);             \
            store_part((char *)out + at, FX_JOIN(name, lanes)(x, y), bytes - at);                                      \
        }                                                                                                              \
        return true;                                                                                                   \
    }
