/* SPDX-License-Identifier: BSD-3-Clause */
/* Text in a page. Every string in a result may come from a peer or a file, and must pass through
 * here. */
#ifndef TESTPMD_HTML_H
#define TESTPMD_HTML_H

#include <stdio.h>

void html_text(FILE *out, const char *text);

/* Write an element that holds only text. The tag may have attributes. */
void html_element(FILE *out, const char *tag, const char *text);

#endif /* TESTPMD_HTML_H */
