/* Tells AddressSanitizer which parts of a block are not in use, so that sharing or recycling it hides no overrun. */
#pragma once

#include <stddef.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FX_POISONS
#endif
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(FX_POISONS)
#include <sanitizer/asan_interface.h>
#define fx_poison __asan_poison_memory_region
#define fx_unpoison __asan_unpoison_memory_region
enum { FX_RED_ZONE = 16 };
#else
static inline void fx_poison(const void *memory, size_t bytes) {}
static inline void fx_unpoison(const void *memory, size_t bytes) {}
enum { FX_RED_ZONE = 0 };
#endif
