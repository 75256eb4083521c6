/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * With -Dlean_intrinsics=true, this stands in for the compiler's header of the same name. DPDK's
 * headers include that one, whose thousands of AVX functions take longer to parse than most of our
 * files take to compile. Unless the whole build targets AVX, DPDK calls nothing beyond SSE 4.2.
 */
#ifdef __AVX__
#include_next <x86intrin.h>
#else
#include <nmmintrin.h>
#endif
