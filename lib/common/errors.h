/* SPDX-License-Identifier: BSD-3-Clause */
/* Filling in a struct o2_error. */
#ifndef O2_COMMON_ERRORS_H
#define O2_COMMON_ERRORS_H

#include "o2_error.h"

/* Use error_set(), which lets the compiler and the analyser see the value that results. */
void error_write(struct o2_error *error, int code, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Describe a failure if error is not NULL, and yield code, a negative errno value. */
#define error_set(error, code, ...)                          \
	__extension__({                                      \
		int error_code = (code);                     \
		error_write(error, error_code, __VA_ARGS__); \
		error_code;                                  \
	})

/* Report that DPDK's heap had no room for `what`, and yield -ENOMEM. */
#define error_no_eal_memory(error, what) \
	error_set(error, -ENOMEM, "too little EAL memory for %s: raise -m, or add hugepages", what)

#endif /* O2_COMMON_ERRORS_H */
