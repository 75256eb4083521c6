/* SPDX-License-Identifier: BSD-3-Clause */
/* Parsers for the values of flags. Each comment gives the type of the member that it fills. */
#ifndef COMMON_VALUES_H
#define COMMON_VALUES_H

#include <stdint.h>

#include <o2_nid.h>

#include "flags.h"

#define MAX_NODES 16384 /* The most NIDs in a list. */

/* A list of distinct NIDs. Its owner frees the array. */
struct nids {
	o2_nid_t *at;
	uint32_t count;
};

/* Refuse a list that is empty, is too long, or has a NID twice. */
int nids_check(const struct nids *nids, struct o2_error *error);

flag_parser parse_switch; /* bool: "on" or "off". */
flag_parser parse_choice; /* uint32_t: the index of a name in the flag's argument, "a|b|c". */
flag_parser parse_text;   /* const char *: any text that is not empty. It is not copied. */
flag_parser parse_nids;   /* struct nids: NIDs, ranges and NAME@NET, none twice. */

/*
 * A number from the flag's least to its most. The suffixes k, m and g are powers of 1000, but a
 * flag whose argument ends in SECONDS takes none.
 */
flag_parser parse_real;  /* double */
flag_parser parse_whole; /* uint64_t */

/* These change a configuration, so their member is a struct o2_conf *. */
flag_parser parse_port_option; /* The value of the port option that has the flag's name. */
flag_parser parse_setting;     /* NAME=VALUE. */
flag_parser parse_config;      /* The path of a file. */

/*
 * Read a number from the start of the text. Unless base is 0, a suffix k, m or g multiplies it by a
 * power of base. Returns the text that follows, or NULL if there is no number.
 */
const char *scan_number(const char *text, double base, double *number);

#endif /* COMMON_VALUES_H */
