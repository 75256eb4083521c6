/* SPDX-License-Identifier: BSD-3-Clause */
/* Building, reading and printing JSON. */
#include "json.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"

json_t *
text_to_json(const char *text)
{
	size_t size = strlen(text) + 1;
	char *clean = memcpy(allocate(1, size), text, size);

	for (char *c = clean; *c != '\0'; c++)
		if (iscntrl((unsigned char)*c))
			*c = *c == '\n' || *c == '\t' ? ' ' : '?';

	json_t *string = json_string(clean);

	if (string == NULL) {
		for (char *c = clean; *c != '\0'; c++)
			if (!isascii(*c))
				*c = '?';
		string = json_string(clean);
	}
	free(clean);
	return string;
}

double
number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

json_int_t
integer_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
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

bool
print_json_line(const json_t *value)
{
	json_dumpf(value, stdout, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
	putchar('\n');
	return fflush(stdout) == 0 && !ferror(stdout);
}
