/* SPDX-License-Identifier: BSD-3-Clause */
/* Building the replies of the /o2/ commands, within the limits of rte_telemetry. */
#ifndef O2_COMMON_TELEMETRY_REPLY_H
#define O2_COMMON_TELEMETRY_REPLY_H

#include <stdint.h>

#include <rte_telemetry.h>

void reply_add_number(struct rte_tel_data *dict, const char *name, uint64_t value);

/* The text is cut to fit, and made ASCII: one broken UTF-8 sequence would spoil the whole reply. */
void reply_add_text(struct rte_tel_data *dict, const char *name, const char *text);

/*
 * Adds an empty dictionary as one row of a table, and returns it; NULL without memory. Telemetry
 * allows no array of dictionaries, so a row's key is its index. A reply holds 16 KiB, and silently
 * loses what does not fit. Telemetry frees the rows only if the command succeeds.
 */
struct rte_tel_data *reply_add_row(struct rte_tel_data *reply, unsigned int index);

#endif /* O2_COMMON_TELEMETRY_REPLY_H */
