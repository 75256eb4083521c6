/* SPDX-License-Identifier: BSD-3-Clause */
/* Collecting what the library logs, so that a test can read it. */
#ifndef O2_TESTS_LOGS_H
#define O2_TESTS_LOGS_H

/* Forget what was collected, and collect from now on. */
void logs_begin(void);
const char *logs_text(void);
/* How often the phrase has been logged. */
unsigned int logs_count(const char *phrase);
/* Log to standard error again. */
void logs_end(void);

#endif /* O2_TESTS_LOGS_H */
