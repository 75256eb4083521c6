/* SPDX-License-Identifier: BSD-3-Clause */
/* As x86intrin.h here, except that a C file that includes this header itself gets all of it. */
#if defined(__AVX__) || __INCLUDE_LEVEL__ == 1
#include_next <immintrin.h>
#else
#include <nmmintrin.h>
#endif
