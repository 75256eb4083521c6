/* SPDX-License-Identifier: BSD-3-Clause */
/* --help, from this program's table of options and the library's. */
#include <string.h>

#include "options.h"

#define HELP_COLUMN 28
#define LINE_WIDTH 100

static const char introduction[] =
	"Usage: o2-testpmd [EAL options] -- [options]\n"
	"       o2-testpmd [options]\n"
	"\n"
	"Sends LNet traffic over RDMA or shared memory, checks it, and measures it.\n"
	"\n"
	"A latency test takes two commands. On one host, without RDMA, any two addresses will do;\n"
	"between hosts, use the addresses of their RDMA interfaces:\n"
	"\n"
	"  o2-testpmd --nid 192.0.2.1@o2ib\n"
	"  o2-testpmd --nid 192.0.2.2@o2ib --peer 192.0.2.1@o2ib --latency\n"
	"\n"
	"Exit status: 0, all delivered intact; 1, something failed at run time; 2, bad usage.\n";

/* The column is how much of the line has been written. */
static void
print_wrapped(FILE *out, int column, const char *text)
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
options_help(FILE *out)
{
	const struct option_row *row;
	const struct o2_option *option;

	fputs(introduction, out);
	for (unsigned int i = 0; (row = options_row(i)) != NULL; i++) {
		if (row->name == NULL)
			fprintf(out, "\n%s:\n", row->help);
		else if (row->argument == NULL)
			print_wrapped(out, fprintf(out, "  --%s", row->name), row->help);
		else
			print_wrapped(out, fprintf(out, "  --%s %s", row->name, row->argument),
			              row->help);
	}
	fputs("\nPort options, for --set and --config, with their defaults:\n", out);
	for (unsigned int i = 0; (option = o2_option_at(i)) != NULL; i++) {
		char text[O2_ERROR_TEXT_SIZE];

		snprintf(text, sizeof(text), "%s (%s)", option->help, option->values);
		print_wrapped(out, fprintf(out, "  %s=%s", option->name, option->preset), text);
	}
	fputs("\nEAL's own options, such as -l 2-3, -m 256 or --no-huge: o2-testpmd -h --\n", out);
}
