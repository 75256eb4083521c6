/* SPDX-License-Identifier: BSD-3-Clause */
/* Small text files that people write: host lists and commands. */
#ifndef TESTPMD_LINES_H
#define TESTPMD_LINES_H

#include <stdbool.h>

#include <o2_error.h>

/*
 * Read a whole file, in UTF-8 or UTF-16. The result has Unix line ends, and has lost
 * its comments, from '#' on. The caller frees it. NULL with an error.
 */
char *lines_read(const char *path, struct o2_error *error);

/* Whether a regular file starts with the byte order mark of UTF-16. */
bool lines_are_utf16(const char *path);

/* Cut the next line off the text, without the blanks around it. NULL at the end. */
char *lines_next(char **text);

#endif /* TESTPMD_LINES_H */
