/* SPDX-License-Identifier: BSD-3-Clause */
/* Values as text, for people and for JSON. */
#include "text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include <rte_string_fns.h>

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

json_t *
text_to_json(const char *text)
{
	char clean[2 * O2_ERROR_TEXT_SIZE];

	rte_strscpy(clean, text, sizeof(clean));
	for (char *c = clean; *c != '\0'; c++)
		if (iscntrl((unsigned char)*c))
			*c = *c == '\n' || *c == '\t' ? ' ' : '?';

	json_t *string = json_string(clean);

	if (string != NULL)
		return string;
	for (char *c = clean; *c != '\0'; c++)
		if (!isascii(*c))
			*c = '?';
	return json_string(clean);
}

double
number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

const char *
string_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

void
append_text(json_t *array, const char *format, ...)
{
	char text[2 * O2_ERROR_TEXT_SIZE];
	va_list values;
	json_t *other;
	size_t i;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);

	json_t *string = text_to_json(text);

	json_array_foreach(array, i, other) {
		if (json_equal(other, string)) {
			json_decref(string);
			return;
		}
	}
	json_array_append_new(array, string);
}
