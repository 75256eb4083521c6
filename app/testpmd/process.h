/* SPDX-License-Identifier: BSD-3-Clause */
/* The process as a whole: its exit status, messages and signals. */
#ifndef TESTPMD_PROCESS_H
#define TESTPMD_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include <rte_common.h>

#include <o2_error.h>

enum exit_status {
	EXIT_INTACT = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

/* One line on standard error. */
void say(const char *format, ...) __rte_format_printf(1, 2);

void note_error(struct o2_error *error, const char *format, ...) __rte_format_printf(2, 3);

/* Describe a failure, and yield its negative errno value. */
#define explain(error, value, ...) (note_error(error, __VA_ARGS__), (error)->code = (value))

/* Zeroed memory for small things. Without any, the process ends with a message. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));

/* Start a thread that is not an lcore, or end the process with a message. */
pthread_t spawn(const char *name, void *(*run)(void *), void *arg);

/* Hold SIGINT and SIGTERM back from this thread and from those it starts. */
void signals_block(void);

/* Take them on this thread. The first asks for an orderly end; a later one ends the process. */
void signals_accept(void);

bool interrupted(void);

/* Sleep. A signal ends it. */
void nap(double seconds);

#endif /* TESTPMD_PROCESS_H */
