/* SPDX-License-Identifier: BSD-3-Clause */
/* Values as text, for people and for JSON. */
#ifndef TESTPMD_TEXT_H
#define TESTPMD_TEXT_H

#include <jansson.h>

#include <o2_nid.h>

/* Returned by value, so that a call can stand among printf()'s arguments: text_nid(nid).s */
struct text {
	char s[O2_NID_TEXT_SIZE];
};

struct text text_nid(o2_nid_t nid);
struct text text_size(double bytes);                   /* "64 KiB" */
struct text text_rate(double value, const char *unit); /* "12.3 MB/s" */
struct text text_time(double microseconds);            /* "1.25 ms" */

/* A JSON string of any text. Control characters, and bytes that are not UTF-8, become '?'. */
json_t *text_to_json(const char *text);

/* An object's member, whatever a peer put there: 0 or "" unless it has the right type. */
double number_at(const json_t *object, const char *key);
const char *string_at(const json_t *object, const char *key);

/* Append a formatted string to an array, unless the array has it already. */
void append_text(json_t *array, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif /* TESTPMD_TEXT_H */
