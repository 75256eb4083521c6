/* SPDX-License-Identifier: BSD-3-Clause */
/* cmocka with the headers that it needs first, and the checks that it lacks. */
#ifndef O2_TESTS_CHECKS_H
#define O2_TESTS_CHECKS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static inline void
check_contains(const char *text, const char *part, const char *file, int line)
{
	if (text != NULL && strstr(text, part) != NULL)
		return;
	print_error("\"%s\" lacks \"%s\"\n", text != NULL ? text : "(null)", part);
	_fail(file, line);
}

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

#endif /* O2_TESTS_CHECKS_H */
