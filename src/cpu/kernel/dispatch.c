#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cpu/kernel/kernels.h"

extern const fx_kernels fx_kernels_baseline, fx_kernels_avx2, fx_kernels_avx512, fx_kernels_neon;

static const fx_kernels *chosen;

static void choose(void) {
    /* From worst to best; NULL for what the processor lacks. */
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    const fx_kernels *usable[] = {&fx_kernels_baseline, avx2 ? &fx_kernels_avx2 : NULL,
                                  avx512 ? &fx_kernels_avx512 : NULL};
#elif defined(__aarch64__)
    const fx_kernels *usable[] = {&fx_kernels_neon};
#else
#error "Flexor supports x86-64 and arm64."
#endif
    const char *wanted = getenv("FLEXOR_ISA");
    for (size_t i = 0; i < FX_COUNT(usable) && usable[i]; i++) {
        chosen = usable[i];
        if (wanted && !strcmp(wanted, chosen->name))
            break;
    }
}

const fx_kernels *fx_chosen_kernels(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

const char *fx_isa(void) {
    return fx_chosen_kernels()->name;
}
