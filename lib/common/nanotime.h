/* SPDX-License-Identifier: BSD-3-Clause */
/* The library counts time in nanoseconds, from an arbitrary start. */
#ifndef O2_COMMON_NANOTIME_H
#define O2_COMMON_NANOTIME_H

#include <stdint.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

#endif /* O2_COMMON_NANOTIME_H */
