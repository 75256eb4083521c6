/* SPDX-License-Identifier: BSD-3-Clause */
/* Values as people read them. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <o2_nid.h>

/* A short string. It is returned by value, so a call can be an argument: text_nid(nid).s */
struct text {
	char s[O2_NID_TEXT_SIZE];
};

struct text text_nid(o2_nid_t nid);
struct text text_size(double bytes);                   /* "64 KiB" */
struct text text_rate(double value, const char *unit); /* "12.3 MB/s" */
struct text text_time(double microseconds);            /* "1.25 ms", or "-" for 0 */

/* The name at that index in a list such as "put|get|ping". It is empty past the last. */
struct text choice_name(const char *names, unsigned int index);

#endif /* COMMON_TEXT_H */
