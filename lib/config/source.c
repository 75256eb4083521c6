/* SPDX-License-Identifier: BSD-3-Clause */
/* A file's text in memory, and faults in it worded as "FILE:LINE: cause". */
#include "source.h"

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"
#include "text.h"

/* "lnetctl export" writes about 1.1 KB for each peer, so 50,000 peers fit. */
#define MAX_FILE_SIZE (64U << 20)

/* Reads to the end instead of asking for the size, so that pipes work and /dev/zero ends. */
static int
copy_file(FILE *from, FILE *to)
{
	char chunk[BUFSIZ];
	size_t total = 0, got;

	while ((got = fread(chunk, 1, sizeof(chunk), from)) > 0) {
		total += got;
		if (total > MAX_FILE_SIZE)
			return -EFBIG;
		if (fwrite(chunk, 1, got, to) != got)
			return -ENOMEM;
	}
	return ferror(from) ? -errno : 0;
}

/*
 * Drops the byte-order mark that Windows editors write, and turns the no-break spaces of text that
 * was pasted from a web page into spaces. UTF-16 is left to libyaml.
 */
static void
mend_utf8(struct source *source)
{
	unsigned char *bytes = (unsigned char *)source->text;
	size_t kept = 0;

	if (bytes[0] >= 0xfe)
		return;
	for (size_t i = strncmp(source->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < source->size;
	     i++) {
		if (bytes[i] == 0xc2 && bytes[i + 1] == 0xa0)
			bytes[++i] = ' ';
		bytes[kept++] = bytes[i];
	}
	bytes[kept] = '\0';
	source->size = kept;
}

int
source_read(struct source *source)
{
	FILE *from = fopen(source->path, "re");
	FILE *to = from != NULL ? open_memstream(&source->text, &source->size) : NULL;
	int rc = to != NULL ? copy_file(from, to) : -errno;

	if (to != NULL && fclose(to) != 0 && rc == 0)
		rc = -ENOMEM;
	if (from != NULL)
		fclose(from);
	if (rc == -EFBIG)
		return error_set(source->error, rc, "%s: too large; the limit is %u MiB",
		                 source->path, MAX_FILE_SIZE >> 20);
	if (rc != 0 || to == NULL)
		return error_set(source->error, rc != 0 ? rc : -EIO, "%s: %s", source->path,
		                 strerror(-rc));
	mend_utf8(source);
	return 0;
}

int
source_fault(const struct source *source, size_t line, int code, const char *format, ...)
{
	char cause[O2_ERROR_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return error_set(source->error, code, "%s:%zu: %s", source->path, line, cause);
}

/* Cuts off the next line with those that continue it, and adds how many they were to *count. */
static char *
next_line(char **rest, size_t *count)
{
	char *start = *rest, *out = start;

	for (bool continued = true; continued && **rest != '\0'; ++*count) {
		char *line = *rest;
		size_t length = strcspn(line, "\r\n");

		*rest += length + (line[length] != '\0') + (strncmp(line + length, "\r\n", 2) == 0);
		while (length > 0 && strchr(TEXT_SPACES, line[length - 1]) != NULL)
			length--;
		continued = length > 0 && line[length - 1] == '\\';
		memmove(out, line, length - continued);
		out += length - continued;
	}
	*out = '\0';
	return start + strspn(start, TEXT_SPACES);
}

int
source_each_line(struct source *source, source_line_fn *visit, void *arg)
{
	char *rest = source->text;
	int rc = 0;

	if (strlen(rest) != source->size)
		return error_set(source->error, -EINVAL, "%s: not plain text; save it as UTF-8",
		                 source->path);
	for (size_t next = 1; rc == 0 && *rest != '\0';) {
		size_t line = next;
		char *text = next_line(&rest, &next);

		if (*text != '\0' && *text != '#')
			rc = visit(text, line, arg);
	}
	return rc;
}
