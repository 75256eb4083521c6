/* SPDX-License-Identifier: BSD-3-Clause */
/* Values as people read them. */
#include "text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct text
text_nid(o2_nid_t nid)
{
	struct text text;

	o2_nid_format(nid, text.s);
	return text;
}

struct text
text_size(double bytes)
{
	struct text text;

	if (bytes > 0 && fmod(bytes, 1 << 20) == 0)
		snprintf(text.s, sizeof(text.s), "%.0f MiB", bytes / (1 << 20));
	else if (bytes > 0 && fmod(bytes, 1 << 10) == 0)
		snprintf(text.s, sizeof(text.s), "%.0f KiB", bytes / (1 << 10));
	else
		snprintf(text.s, sizeof(text.s), "%.0f B", bytes);
	return text;
}

/* Three significant digits, with the first of the prefixes that keeps the value under 1000. */
static struct text
scaled(double value, const char *const *prefixes, const char *unit)
{
	struct text text;

	for (; value >= 999.5 && prefixes[1] != NULL; prefixes++)
		value /= 1000;
	snprintf(text.s, sizeof(text.s), "%.3g %s%s", value, *prefixes, unit);
	return text;
}

struct text
text_rate(double value, const char *unit)
{
	return scaled(value, (const char *const[]){"", "k", "M", "G", "T", NULL}, unit);
}

struct text
text_time(double microseconds)
{
	if (microseconds == 0)
		return (struct text){"-"};
	return scaled(microseconds * 1e3, (const char *const[]){"n", "u", "m", "", NULL}, "s");
}

struct text
choice_name(const char *names, unsigned int index)
{
	struct text name;

	for (; index > 0 && *names != '\0'; names++)
		index -= *names == '|';
	snprintf(name.s, sizeof(name.s), "%.*s", (int)strcspn(names, "|"), names);
	return name;
}
