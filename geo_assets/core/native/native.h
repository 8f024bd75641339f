/* What the C files share: how a function is exported, and how it gets vector instructions. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Only little-endian processors are supported."
#endif

#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__) && !defined(BASELINE_ONLY)
#include <cpuid.h>

static inline int has_avx2(void) {
    static _Atomic int known; /* Asking the processor is slow in a virtual machine. */
    if (!known) {
        unsigned a, b, c, d, enabled = 0;
        if (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE)
            __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
        int has = (enabled & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX2 &&
                  b & bit_BMI2;
        known = has ? 1 : -1;
    }
    return known > 0;
}

/* Export `body` as `name`. It is compiled twice, and the processor decides which copy runs. */
#define DISPATCHED(name, body, parameters, arguments)                                              \
    __attribute__((target("avx2,bmi2"))) static size_t name##_avx2 parameters {                    \
        return body arguments;                                                                     \
    }                                                                                              \
    EXPORT size_t name parameters { return has_avx2() ? name##_avx2 arguments : body arguments; }
#else
#define DISPATCHED(name, body, parameters, arguments)                                              \
    EXPORT size_t name parameters { return body arguments; }
#endif
