/* SPDX-License-Identifier: BSD-3-Clause */
/* The command-line parser. One table of flags drives both the parsing and the help. */
#ifndef COMMON_FLAGS_H
#define COMMON_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include <o2_error.h>

#define MAX_FLAGS 96 /* The most rows in a table. */

struct flag;

/* Parse a flag's text into its member of the options. On failure the member stays as it was. */
typedef int flag_parser(const struct flag *flag, const char *text, void *value,
                        struct o2_error *error);

/* When a flag is applied. Flags of one kind are applied in the order of the command line. */
enum flag_order {
	FLAG_LATE,  /* After the early ones, so that it overrides them. */
	FLAG_EARLY, /* A file of settings. */
	FLAG_BOTH,  /* Before the early ones, whose meaning depends on it, and again after them. */
};

/* One row of a table. A row without a name is a heading in the help. */
struct flag {
	const char *name;     /* Without the dashes. */
	const char *argument; /* Its name in the help, or "a|b|c". NULL for a switch. */
	flag_parser *parse;   /* For a switch, it gets the text "on". */
	size_t offset;        /* Of the member that receives the value. */
	const char *help;
	double least, most;  /* The range of a number. */
	unsigned int groups; /* Bits of the program's own, such as the commands that take it. */
	char letter;         /* Its one-letter form, or 0. */
	enum flag_order order;
};

struct flag_table {
	const struct flag *rows;
	unsigned int count;
	const char *hint; /* Appended to the message about an unknown option. May be NULL. */
};

/* What a command line held beside the values of its flags. */
struct command_line {
	char **operands; /* The words that are not flags, in their order. */
	int operand_count;
	bool given[MAX_FLAGS]; /* For each row, whether its flag appeared. */
};

/*
 * Parse argv, from argv[1] on, into the options. With line NULL, the program takes no operands, and
 * one is an error. Otherwise flags and operands may be mixed, and argv is reordered.
 */
int flags_parse(const struct flag_table *table, int argc, char **argv, void *options,
                struct command_line *line, struct o2_error *error);

/* Set one option from text, as its flag would. The error names the flag. */
int flag_apply(const struct flag *flag, const char *text, void *options, struct o2_error *error);

/* Print the help for the flags that are in any of the groups, or for all if groups is 0. */
void flags_print(FILE *out, const struct flag_table *table, unsigned int groups);

/* Finish a line of help that has this many columns so far: align the text, and wrap it. */
void print_help_text(FILE *out, int column, const char *text);

#endif /* COMMON_FLAGS_H */
