/* SPDX-License-Identifier: BSD-3-Clause */
/* Collecting what the library logs: see logs.h. */
#include "logs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_log.h>

static FILE *stream;
static char *text;
static size_t length;

void
logs_begin(void)
{
	logs_end();
	stream = open_memstream(&text, &length);
	rte_openlog_stream(stream);
}

const char *
logs_text(void)
{
	fflush(stream);
	return text;
}

unsigned int
logs_count(const char *phrase)
{
	unsigned int count = 0;

	for (const char *at = logs_text(); (at = strstr(at, phrase)) != NULL; at++)
		count++;
	return count;
}

void
logs_end(void)
{
	if (stream == NULL)
		return;
	rte_openlog_stream(stderr);
	fclose(stream);
	free(text);
	stream = NULL;
}
