/* SPDX-License-Identifier: BSD-3-Clause */
/* What every unit test includes. */
#ifndef O2_TESTS_UNIT_H
#define O2_TESTS_UNIT_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "common/checks.h"
#include "o2_conf.h"

#define NID_A UINT64_C(0x00050000c0000201) /* 192.0.2.1@o2ib */
#define NID_B UINT64_C(0x00050000c0000202)

#define UNIT_TEST(name) static void name(void **state __rte_unused)

static inline void
assert_option(const struct o2_conf *conf, const char *name, const char *expected)
{
	char value[1024];

	assert_int_equal(o2_conf_get(conf, name, value, sizeof(value)), strlen(expected));
	assert_string_equal(value, expected);
}

#endif /* O2_TESTS_UNIT_H */
