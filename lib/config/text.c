/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting text into words, for the parsers of this folder. */
#include "text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/errors.h"

size_t
text_word_length(const char *text, const char *separators)
{
	size_t length = 0, depth = 0;

	for (; text[length] != '\0'; length++) {
		if (text[length] == '[' || text[length] == '(')
			depth++;
		else if (text[length] == ']' || text[length] == ')')
			depth -= depth > 0;
		else if (depth == 0 && strchr(separators, text[length]) != NULL)
			break;
	}
	return length;
}

char *
text_next_word(char **rest, const char *separators)
{
	char *word = *rest + strspn(*rest, separators);

	if (*word == '\0')
		return NULL;
	*rest = word + text_word_length(word, separators);
	if (**rest != '\0')
		*(*rest)++ = '\0';
	return word;
}

char *
text_trim(char *text)
{
	size_t length;

	text += strspn(text, TEXT_SPACES);
	for (length = strlen(text); length > 0 && strchr(TEXT_SPACES, text[length - 1]) != NULL;)
		length--;
	text[length] = '\0';
	return text;
}

int
text_expand(text_expand_fn *expand, const char *text, char **result, struct o2_error *error)
{
	size_t size;
	FILE *out = open_memstream(result, &size);
	int rc;

	if (out == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	rc = expand(text, out, error);
	if (fclose(out) != 0 && rc == 0)
		rc = error_set(error, -ENOMEM, "out of memory");
	if (rc != 0)
		free(*result);
	return rc;
}
