/* SPDX-License-Identifier: BSD-3-Clause */
/* The process as a whole: its exit status, messages, memory, threads and signals. */
#ifndef COMMON_PROCESS_H
#define COMMON_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include <rte_common.h>

#include <o2_error.h>

/* Each program defines this. It starts every message. */
extern const char program_name[];

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1, /* Something failed at run time. */
	EXIT_USAGE = 2,  /* The command line or the configuration is wrong. */
};

/* Print one line on standard error, after the program's name. */
void say(const char *format, ...) __rte_format_printf(1, 2);

/* Print the error's text, and return the exit status that suits its code. */
enum exit_status say_error(const struct o2_error *error);

/* Set the error's text. Callers use explain(), which sets its code too. */
void note_error(struct o2_error *error, const char *format, ...) __rte_format_printf(2, 3);

/* Describe a failure, and yield its negative errno value: return explain(error, -EINVAL, ...); */
#define explain(error, value, ...) (note_error(error, __VA_ARGS__), (error)->code = (value))

/* Allocate zeroed memory. If there is none, the process ends with a message. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));

/* Start a thread that is not an lcore. If that fails, the process ends with a message. */
pthread_t spawn(const char *name, void *(*run)(void *), void *arg);

/* Block SIGINT and SIGTERM on this thread and on those that it starts, and ignore SIGPIPE. */
void signals_block(void);

/*
 * Receive SIGINT and SIGTERM on this thread. The first signal makes interrupted() true, so that the
 * program can finish in order. Another, a second or more later, ends the process at once.
 */
void signals_accept(void);

/* Whether SIGINT or SIGTERM has come. Any thread. */
bool interrupted(void);

/* Sleep for that long, or until this thread receives a signal. */
void nap(double seconds);

#endif /* COMMON_PROCESS_H */
