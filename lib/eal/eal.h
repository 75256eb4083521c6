/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of o2_eal_init(). */
#ifndef O2_EAL_EAL_H
#define O2_EAL_EAL_H

#include <stdbool.h>
#include <stddef.h>

#include "o2_conf.h"

#define EAL_MAX_ARGS 256
#define EAL_DEFAULTS_SIZE 16384

/* Telemetry's socket is in DPDK's runtime directory, under this name and the process id. */
#define EAL_FILE_PREFIX "o2pmd-"
#define EAL_RUNTIME_VARIABLE "RUNTIME_DIRECTORY"

/*
 * The command line for rte_eal_init(): the program's name, our defaults, then the user's arguments.
 * The defaults come first because EAL stops at a stray word, and because an option of the user's
 * that lacks its value would take the next default for it.
 */
struct eal_args {
	char *argv[EAL_MAX_ARGS + 1];
	int argc;
	int added;                        /* How many of argv are defaults. */
	bool overflow;                    /* An argument did not fit, and was dropped. */
	size_t used;                      /* How many bytes of defaults are taken. */
	char defaults[EAL_DEFAULTS_SIZE]; /* The text of the defaults, which argv points into. */
};

/* Take the user's arguments up to "--". Returns how many that is, with the program's name. */
int eal_args_init(struct eal_args *args, int argc, char **argv);

/* Whether one of the options, a NULL-terminated list such as "-l", "--lcores", is present. */
bool eal_args_any(const struct eal_args *args, const char *const *options);

#define eal_args_has(args, ...) eal_args_any(args, (const char *const[]){__VA_ARGS__, NULL})

/* The value of an option, or NULL. */
const char *eal_args_value(const struct eal_args *args, const char *option);

/* Add one default. */
void eal_args_add(struct eal_args *args, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Remove an option of the user's, with its value if it takes one. */
void eal_args_remove(struct eal_args *args, const char *option, bool takes_value);

/* Choose lcores: the queues' first, and the control step's last. Returns 0 or -EINVAL. */
int eal_lcore_defaults(struct eal_args *args, const struct o2_conf *conf, struct o2_error *error);

/* Choose between hugepages and plain memory, and bound it. Returns 0, -EINVAL or -ENOMEM. */
int eal_memory_defaults(struct eal_args *args, const struct o2_conf *conf, struct o2_error *error);

/*
 * If this user cannot write to the directory that EAL would choose, as after another user has made
 * /tmp/dpdk, point EAL_RUNTIME_VARIABLE at one of this user's own. Returns whether it did so.
 */
bool eal_runtime_move(void);

/* Remove this process's runtime directory if it is empty, and those of killed processes. */
void eal_runtime_tidy(void);

#endif /* O2_EAL_EAL_H */
