/* SPDX-License-Identifier: BSD-3-Clause */
/* The release that the library was built as. */
#include "o2_version.h"

#include <rte_common.h>

unsigned int
o2_version(void)
{
	return O2_VERSION;
}

const char *
o2_version_text(void)
{
	return RTE_STR(O2_VERSION_MAJOR) "." RTE_STR(O2_VERSION_MINOR) "." RTE_STR(
		O2_VERSION_PATCH);
}
