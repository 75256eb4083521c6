/* SPDX-License-Identifier: BSD-3-Clause */
/* Cutting text into words, for the parsers of this folder. */
#ifndef O2_CONFIG_TEXT_H
#define O2_CONFIG_TEXT_H

#include <stdio.h>

#include "o2_error.h"

#define TEXT_SPACES " \t\r\n\v\f"
#define TEXT_LIST_SEPARATORS "," TEXT_SPACES

/* The length of text up to the first separator that is not inside brackets or parentheses. */
size_t text_word_length(const char *text, const char *separators);

/* Ends the next such word with a NUL and advances *rest past it. Returns NULL after the last. */
char *text_next_word(char **rest, const char *separators);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

typedef int text_expand_fn(const char *text, FILE *out, struct o2_error *error);

/* Collects what expand writes for text. On success, the caller frees *result. */
int text_expand(text_expand_fn *expand, const char *text, char **result, struct o2_error *error);

#endif /* O2_CONFIG_TEXT_H */
