/* SPDX-License-Identifier: BSD-3-Clause */
/* Building, reading and printing JSON. The text and the types may come from a peer or a file. */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include <stdbool.h>

#include <jansson.h>

/* Make a JSON string of any text. Control characters, and bytes that are not UTF-8, become '?'. */
json_t *text_to_json(const char *text);

/* Read a member of an object. If it is missing or has another type, the result is 0 or "". */
double number_at(const json_t *object, const char *key);
json_int_t integer_at(const json_t *object, const char *key);
const char *string_at(const json_t *object, const char *key);

/* Append a formatted string to an array, unless the array has that string already. */
void append_text(json_t *array, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Print a value as one line of standard output, and flush. Returns false if the write failed. */
bool print_json_line(const json_t *value);

#endif /* COMMON_JSON_H */
