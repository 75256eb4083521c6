/* SPDX-License-Identifier: BSD-3-Clause */
/* Building the replies of the /o2/ commands, within the limits of rte_telemetry. */
#include "telemetry_reply.h"

#include <stdio.h>
#include <string.h>

#include <rte_version.h>

void
reply_add_number(struct rte_tel_data *dict, const char *name, uint64_t value)
{
#if RTE_VERSION >= RTE_VERSION_NUM(23, 3, 0, 0)
	rte_tel_data_add_dict_uint(dict, name, value);
#else
	rte_tel_data_add_dict_u64(dict, name, value);
#endif
}

void
reply_add_text(struct rte_tel_data *dict, const char *name, const char *text)
{
	char plain[RTE_TEL_MAX_STRING_LEN];

	if (snprintf(plain, sizeof(plain), "%s", text != NULL ? text : "") >= (int)sizeof(plain))
		memset(&plain[sizeof(plain) - 4], '.', 3);
	for (char *c = plain; *c != '\0'; c++)
		if ((unsigned char)*c < ' ' || (unsigned char)*c > '~')
			*c = '?';
	rte_tel_data_add_dict_string(dict, name, plain);
}

struct rte_tel_data *
reply_add_row(struct rte_tel_data *reply, unsigned int index)
{
	struct rte_tel_data *row = rte_tel_data_alloc();
	char key[12];

	snprintf(key, sizeof(key), "%u", index);
	if (row != NULL && rte_tel_data_start_dict(row) == 0 &&
	    rte_tel_data_add_dict_container(reply, key, row, 0) == 0)
		return row;
	rte_tel_data_free(row);
	return NULL;
}
