/* SPDX-License-Identifier: BSD-3-Clause */
/* What became of a set of messages. */
#include "tally.h"

#include <inttypes.h>

const char *
count_name(enum count count)
{
	static const char *const names[COUNTS] = {
		[SENT] = "sent",           [COMPLETED] = "completed", [FAILED] = "failed",
		[DELIVERED] = "delivered", [BYTES] = "bytes",         [CORRUPT] = "corrupt",
		[LOST] = "lost",           [REPEATED] = "repeated",   [REORDERED] = "reordered",
	};

	return names[count];
}

void
tally_add(struct tally *sum, const struct tally *part)
{
	for (enum count c = 0; c < COUNTS; c++)
		sum->n[c] += part->n[c];
}

void
tally_to_json(const struct tally *tally, json_t *object)
{
	for (enum count c = 0; c < COUNTS; c++)
		json_object_set_new(object, count_name(c), json_integer((json_int_t)tally->n[c]));
}

void
tally_rates_to_json(const struct tally *tally, double seconds, json_t *object)
{
	double per_second = seconds > 1e-9 ? 1 / seconds : 0;
	double bytes_per_s = (double)tally->n[BYTES] * per_second;

	tally_to_json(tally, object);
	json_object_set_new(object, "seconds", json_real(seconds));
	json_object_set_new(object, "msgs_per_s",
	                    json_real((double)tally->n[DELIVERED] * per_second));
	json_object_set_new(object, "bytes_per_s", json_real(bytes_per_s));
	json_object_set_new(object, "gbits_per_s", json_real(8e-9 * bytes_per_s));
}

void
tally_add_json(struct tally *sum, const json_t *object)
{
	for (enum count c = 0; c < COUNTS; c++)
		sum->n[c] += json_integer_value(json_object_get(object, count_name(c)));
}

void
tally_faults(const struct tally *tally, char *text, size_t size)
{
	size_t length = 0;

	text[0] = '\0';
	for (enum count c = CORRUPT; c < COUNTS && length < size; c++)
		if (tally->n[c] != 0)
			length += snprintf(text + length, size - length, "%s%" PRIu64 " %s",
			                   length > 0 ? ", " : "", tally->n[c], count_name(c));
}
