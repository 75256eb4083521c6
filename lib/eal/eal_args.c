/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and extending an EAL command line. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "eal.h"

int
eal_args_init(struct eal_args *args, int argc, char **argv)
{
	static char default_name[] = "o2pmd";
	int count = 0;

	memset(args, 0, sizeof(*args));
	for (; count < argc && strcmp(argv[count], "--") != 0; count++) {
		if (args->argc == EAL_MAX_ARGS)
			args->overflow = true;
		else
			args->argv[args->argc++] = argv[count];
	}
	if (count == 0)
		args->argv[args->argc++] = default_name;
	return count;
}

/* Where the option is, or 0. A value may be attached to it: "-l0-3", "--lcores=0-3". */
static int
find(const struct eal_args *args, const char *option)
{
	size_t length = strlen(option);
	bool is_short = option[1] != '-';

	for (int i = args->argc - 1; i > 0; i--) {
		const char *arg = args->argv[i];

		if (strncmp(arg, option, length) == 0 &&
		    (is_short || arg[length] == '\0' || arg[length] == '='))
			return i;
	}
	return 0;
}

bool
eal_args_any(const struct eal_args *args, const char *const *options)
{
	for (; *options != NULL; options++)
		if (find(args, *options) != 0)
			return true;
	return false;
}

const char *
eal_args_value(const struct eal_args *args, const char *option)
{
	int index = find(args, option);

	if (index == 0)
		return NULL;

	const char *rest = args->argv[index] + strlen(option);

	if (*rest != '\0')
		return rest + (*rest == '=');
	return index + 1 < args->argc ? args->argv[index + 1] : "";
}

void
eal_args_add(struct eal_args *args, const char *format, ...)
{
	char *text = args->defaults + args->used;
	size_t room = sizeof(args->defaults) - args->used;
	va_list values;

	va_start(values, format);
	size_t length = vsnprintf(text, room, format, values);
	va_end(values);

	if (length >= room || args->argc == EAL_MAX_ARGS) {
		args->overflow = true;
		return;
	}
	args->used += length + 1;
	args->added++;
	memmove(&args->argv[args->added + 1], &args->argv[args->added],
	        (args->argc - args->added) * sizeof(char *));
	args->argv[args->added] = text;
	args->argc++;
}

void
eal_args_remove(struct eal_args *args, const char *option, bool takes_value)
{
	for (int index; (index = find(args, option)) != 0;) {
		bool separate = takes_value && strcmp(args->argv[index], option) == 0;
		int count = separate && index + 1 < args->argc ? 2 : 1;

		args->argc -= count;
		memmove(&args->argv[index], &args->argv[index + count],
		        (args->argc - index) * sizeof(char *));
		args->argv[args->argc] = NULL;
	}
}
