/* SPDX-License-Identifier: BSD-3-Clause */
/* Small text files that people write, on whatever system. */
#include "lines.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/process.h"

#define MAX_FILE_SIZE (1U << 20)

/* Convert UTF-16 to bytes in place. Only ASCII matters here, so wide characters become '?'. */
static size_t
narrow(char *text, size_t length)
{
	bool little = length >= 2 && memcmp(text, "\xff\xfe", 2) == 0;
	size_t count = 0;

	if (!little && (length < 2 || memcmp(text, "\xfe\xff", 2) != 0))
		return length;
	for (size_t i = 2; i + 1 < length; i += 2)
		text[count++] = (char)(text[i + little] == 0 ? text[i + !little] : '?');
	return count;
}

static void
tidy(char *text)
{
	char *out = text;

	for (const char *in = text; *in != '\0';) {
		if (strncmp(in, "\xef\xbb\xbf", 3) == 0) { /* A byte order mark. */
			in += 3;
		} else if (strncmp(in, "\xc2\xa0", 2) == 0) { /* A space from a web page. */
			*out++ = ' ';
			in += 2;
		} else if (*in == '#') {
			in += strcspn(in, "\r\n");
		} else if (*in == '\r') {
			*out++ = '\n';
			in += in[1] == '\n' ? 2 : 1;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

char *
lines_read(const char *path, struct o2_error *error)
{
	FILE *file = fopen(path, "re");

	if (file == NULL) {
		explain(error, -EINVAL, "cannot read %s: %s", path, strerror(errno));
		return NULL;
	}

	char *text = allocate(1, MAX_FILE_SIZE + 2);
	size_t size = fread(text, 1, MAX_FILE_SIZE + 1, file), length = narrow(text, size);
	const char *fault = ferror(file)                         ? strerror(errno)
	                    : size > MAX_FILE_SIZE               ? "it is larger than 1 MiB"
	                    : memchr(text, '\0', length) != NULL ? "it is not a text file"
	                                                         : NULL;

	fclose(file);
	if (fault != NULL) {
		explain(error, -EINVAL, "cannot read %s: %s", path, fault);
		free(text);
		return NULL;
	}
	text[length] = '\0';
	tidy(text);
	return text;
}

bool
lines_are_utf16(const char *path)
{
	struct stat status;
	char mark[2] = "";
	/* Reading from a pipe would take its first bytes away. */
	FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (file == NULL)
		return false;

	size_t length = fread(mark, 1, sizeof(mark), file);

	fclose(file);
	return narrow(mark, length) != length;
}

char *
lines_next(char **text)
{
	char *line = strsep(text, "\n");

	if (line == NULL)
		return NULL;
	for (char *end = line + strlen(line); end > line && strchr(" \t", end[-1]) != NULL;)
		*--end = '\0';
	return line + strspn(line, " \t");
}
