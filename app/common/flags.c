/* SPDX-License-Identifier: BSD-3-Clause */
/* The command-line parser, on getopt_long(), and the help that comes from the same table. */
#include "flags.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "process.h"

#define FIRST_ROW_CODE 256 /* For a long flag, getopt_long() returns this plus its row's index. */
#define HELP_COLUMN 28
#define LINE_WIDTH 100

int
flag_apply(const struct flag *flag, const char *text, void *options, struct o2_error *error)
{
	struct o2_error cause;
	int ret = flag->parse(flag, text, RTE_PTR_ADD(options, flag->offset), &cause);

	return ret < 0 ? explain(error, ret, "--%s: %s", flag->name, cause.text) : 0;
}

static int
reject(const struct flag_table *table, int code, const char *word, struct o2_error *error)
{
	char letter[] = {'-', (char)optopt, '\0'};

	if (code == ':')
		return explain(error, -EINVAL, "%s needs a value; see --help", word);
	return explain(error, -EINVAL, "unknown option '%s'; see --help%s",
	               optopt > 0 && optopt < FIRST_ROW_CODE ? letter : word,
	               table->hint != NULL ? table->hint : "");
}

/* Return the next flag's row; -ENOENT at the end of the flags; or -EINVAL with an error. */
static int
next_row(const struct flag_table *table, int argc, char **argv, bool mixed, struct o2_error *error)
{
	struct option longs[MAX_FLAGS + 1] = {0}, *next = longs;
	char letters[MAX_FLAGS + 3] = "+:"; /* The plus makes getopt stop at the first operand. */

	for (unsigned int i = 0; i < table->count; i++) {
		const struct flag *flag = &table->rows[i];

		if (flag->name != NULL)
			*next++ = (struct option){flag->name, flag->argument != NULL, NULL,
			                          FIRST_ROW_CODE + (int)i};
		letters[strlen(letters)] = flag->letter;
	}

	int code = getopt_long(argc, argv, letters + mixed, longs, NULL);

	for (unsigned int i = 0; i < table->count; i++)
		if (code == FIRST_ROW_CODE + (int)i || code == table->rows[i].letter)
			return (int)i;
	return code == -1 ? -ENOENT : reject(table, code, argv[optind - 1], error);
}

int
flags_parse(const struct flag_table *table, int argc, char **argv, void *options,
            struct command_line *line, struct o2_error *error)
{
	static const unsigned int passes[] = {1 << FLAG_BOTH, 1 << FLAG_EARLY,
	                                      1 << FLAG_BOTH | 1 << FLAG_LATE};

	for (size_t pass = 0; pass < RTE_DIM(passes); pass++) {
		int row;

		optind = 0;
		while ((row = next_row(table, argc, argv, line != NULL, error)) >= 0) {
			const struct flag *flag = &table->rows[row];
			const char *text = flag->argument != NULL ? optarg : "on";

			if (line != NULL)
				line->given[row] = true;
			if ((passes[pass] & 1 << flag->order) != 0 &&
			    flag_apply(flag, text, options, error) < 0)
				return error->code;
		}
		if (row != -ENOENT)
			return row;
	}
	if (line != NULL) {
		line->operands = argv + optind;
		line->operand_count = argc - optind;
	} else if (optind < argc) {
		return explain(error, -EINVAL, "unexpected argument '%s'; see --help",
		               argv[optind]);
	}
	return 0;
}

void
print_help_text(FILE *out, int column, const char *text)
{
	if (column > HELP_COLUMN - 2) {
		fputc('\n', out);
		column = 0;
	}
	do {
		int length = (int)strlen(text);

		if (length > LINE_WIDTH - HELP_COLUMN)
			for (length = LINE_WIDTH - HELP_COLUMN; length > 1 && text[length] != ' ';)
				length--;
		fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", length, text);
		text += length + strspn(text + length, " ");
		column = 0;
	} while (*text != '\0');
}

void
flags_print(FILE *out, const struct flag_table *table, unsigned int groups)
{
	for (const struct flag *flag = table->rows; flag < table->rows + table->count; flag++) {
		if (groups != 0 && (flag->groups & groups) == 0)
			continue;
		if (flag->name == NULL)
			fprintf(out, "\n%s:\n", flag->help);
		else if (flag->argument == NULL)
			print_help_text(out, fprintf(out, "  --%s", flag->name), flag->help);
		else
			print_help_text(out, fprintf(out, "  --%s %s", flag->name, flag->argument),
			                flag->help);
	}
}
