#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cpu/kernel/kernels.h"
#include "cpu/kernel/narrow.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

extern const fx_kernels fx_kernels_baseline, fx_kernels_avx2, fx_kernels_avx512, fx_kernels_neon;

static const fx_kernels *chosen;
static bool has_dot_products;

#if defined(__x86_64__)
/* For the features that not every compiler can ask about. */
static bool has_feature(unsigned leaf, unsigned subleaf, int word, int bit) {
    unsigned words[4];
    return __get_cpuid_count(leaf, subleaf, words, words + 1, words + 2, words + 3) && words[word] >> bit & 1;
}

static bool has_f16c(void) {
    return has_feature(1, 0, 2, 29);
}

static bool can_take_dot_products(void) {
    return chosen == &fx_kernels_avx512 ? __builtin_cpu_supports("avx512vnni")
                                        : chosen == &fx_kernels_avx2 && has_feature(7, 1, 0, 4);
}
#else
static bool can_take_dot_products(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}
#endif

static void choose(void) {
    /* From worst to best; NULL for what the processor lacks. */
#if defined(__x86_64__)
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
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
    const char *dots = getenv("FLEXOR_DOT_PRODUCTS");
    has_dot_products = !(dots && !strcmp(dots, "0")) && can_take_dot_products();
}

const fx_kernels *fx_chosen_kernels(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

bool fx_has_dot_products(void) {
    fx_chosen_kernels();
    return has_dot_products;
}

const char *fx_isa(void) {
    return fx_chosen_kernels()->name;
}
