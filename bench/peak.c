/* Prints one core's peak in GFLOP/s, from independent multiply-adds on the instruction set that Flexor has chosen. */
#include <flexor/flexor.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { CHAINS = 12, TURNS = 5000000 };

#define BURN(name, attributes, Vector, multiply_add)                                                                   \
    attributes static int name(void) {                                                                                 \
        Vector sums[CHAINS] = {0}, factor = {0};                                                                       \
        __asm__ volatile("" : "+m"(sums), "+m"(factor));                                                               \
        for (int turn = 0; turn < TURNS; turn++) {                                                                     \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = multiply_add(sums[i], factor, factor); \
        }                                                                                                              \
        __asm__ volatile("" : : "m"(sums));                                                                            \
        return (int)(sizeof(Vector) / sizeof(float));                                                                  \
    }

#if defined(__x86_64__)
#include <immintrin.h>
BURN(burn_avx512, __attribute__((target("avx512f"))), __m512, _mm512_fmadd_ps)
BURN(burn_avx2, __attribute__((target("avx2,fma"))), __m256, _mm256_fmadd_ps)

static int burn(void) {
    return !strcmp(fx_isa(), "avx512") ? burn_avx512() : !strcmp(fx_isa(), "avx2") ? burn_avx2() : 0;
}
#else
#include <arm_neon.h>
BURN(burn, , float32x4_t, vfmaq_f32)
#endif

int main(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    int lanes = burn();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.1f\n", 2.0 * lanes * CHAINS * TURNS /
                         ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)));
    return !lanes;
}
