/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of options, and their values as text. */
#ifndef O2_CONFIG_OPTIONS_H
#define O2_CONFIG_OPTIONS_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "conf.h"

enum option_type {
	OPTION_NUMBER, /* uint32_t */
	OPTION_SIGNED, /* int32_t */
	OPTION_BYTES,  /* uint64_t */
	OPTION_SWITCH, /* bool */
	OPTION_CHOICE, /* char *: one of the words in about.values */
	OPTION_TEXT,   /* char *: empty, or what check accepts */
};

struct option_row {
	struct o2_option about;
	enum option_type type;
	size_t offset;
	int64_t min;
	int64_t max;
	bool zero_is_off; /* 0 is allowed, though below min */
	bool is_list;     /* a file may give it as a sequence */
	/* Optional. Writes the text to store, with host names resolved and ranges spelt out. */
	int (*expand)(const char *text, FILE *out, struct o2_error *error);
	/* Optional. Judges the text to store. */
	int (*check)(const char *text, struct o2_error *error);
};

/* NULL past the last. */
const struct option_row *option_row_at(unsigned int index);

/* NULL for an unknown name. */
const struct option_row *option_find(const char *name);

/* Always fails, with -ENOENT and the closest name if one is close. */
int option_unknown(const char *name, struct o2_error *error);

/* The member of conf that holds an option's text, or NULL for other types. */
char **option_text(struct o2_conf *conf, const struct option_row *row);

/* An option's text, or NULL for other types. */
const char *option_string(const struct o2_conf *conf, const struct option_row *row);

/* The value of an option whose type is a number or a switch. */
int64_t option_number(const struct o2_conf *conf, const struct option_row *row);

/* Stores a value in the option's member, or fails and leaves the member alone. */
int option_parse(struct o2_conf *conf, const struct option_row *row, const char *text,
                 struct o2_error *error);

/* Reads any usual spelling of on or off. Returns false for other text. */
bool option_read_switch(const char *text, bool *value);

/* Returns as snprintf(). */
int option_format(const struct o2_conf *conf, const struct option_row *row, char *text,
                  size_t size);

#endif /* O2_CONFIG_OPTIONS_H */
