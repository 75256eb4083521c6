/* SPDX-License-Identifier: BSD-3-Clause */
/* A file's text in memory, and faults in it worded as "FILE:LINE: cause". */
#ifndef O2_CONFIG_SOURCE_H
#define O2_CONFIG_SOURCE_H

#include <stddef.h>

#include "o2_error.h"

struct source {
	const char *path;
	struct o2_error *error; /* where faults are described; may be NULL */
	char *text;             /* a NUL follows the last byte */
	size_t size;
};

/* Fills in text and size from path. The caller frees text, even after a failure. */
int source_read(struct source *source);

/* Describes a fault on a line, and returns code. */
int source_fault(const struct source *source, size_t line, int code, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

typedef int source_line_fn(char *text, size_t line, void *arg);

/*
 * Calls visit for each line that is neither blank nor a comment, until a call fails. A line that
 * ends in a backslash is joined to the next. The source's text is cut up in the process.
 */
int source_each_line(struct source *source, source_line_fn *visit, void *arg);

#endif /* O2_CONFIG_SOURCE_H */
