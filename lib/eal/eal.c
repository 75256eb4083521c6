/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting EAL, with a default for each thing that the user left open. */
#include "o2_eal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rte_common.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "common/errors.h"
#include "config/conf.h"
#include "eal.h"

#define BAD_OPTIONS "EAL refused its options, which are those before '--'"
#define EXIT_BAD_USAGE 2
/* EAL aborts, or blames something else, if it cannot open about this many. */
#define LEAST_FILE_DESCRIPTORS 10

static void
process_defaults(struct eal_args *args, const struct o2_conf *conf)
{
	if (!eal_args_has(args, "--no-pci", "-a", "--allow", "-b", "--block"))
		eal_args_add(args, "--no-pci");
	if (eal_args_has(args, "--no-pci") && !eal_args_has(args, "--iova-mode"))
		eal_args_add(args, "--iova-mode=va");
	if (!eal_args_has(args, "--no-shconf", "--in-memory", "--proc-type"))
		eal_args_add(args, "--no-shconf");
	if (!eal_args_has(args, "--file-prefix", "--proc-type")) {
		eal_args_add(args, "--file-prefix=" EAL_FILE_PREFIX "%d", getpid());
		/* Telemetry registers its handler later, so its socket is gone when ours runs. */
		atexit(eal_runtime_tidy);
	}
	if (conf != NULL && !conf->telemetry &&
	    !eal_args_has(args, "--telemetry", "--no-telemetry"))
		eal_args_add(args, "--no-telemetry");
	if (eal_args_has(args, "--log-level"))
		return;
	/* Silence DPDK's libraries: when an allocation fails, our caller reports it, with a remedy.
	 */
	eal_args_add(args, "--log-level=lib.*:crit");
	eal_args_add(args, "--log-level=lib.eal:error");
}

/* Prints the defaults in one write, so that the lines of processes that start together do not mix.
 */
static void
announce(const struct eal_args *args)
{
	char line[EAL_DEFAULTS_SIZE + 1] = "";
	size_t length = 0;

	for (int i = 1; i <= args->added; i++)
		length += sprintf(line + length, " %s", args->argv[i]);
	if (length > 0)
		fprintf(stderr, "EAL defaults:%s\n", line);
}

/* libibverbs exports this for its providers, and installs no header for it. */
int ibv_dontfork_range(void *base, size_t size);

/*
 * EAL loads every DPDK driver that is installed, and the mlx5 one turns on libibverbs' fork safety.
 * Each registration then parses /proc/self/smaps. Where the kernel makes that safety needless, use
 * libibverbs first, after which it can no longer be turned on.
 */
static void
forestall_fork_safety(void)
{
	if (getenv("RDMAV_FORK_SAFE") == NULL && getenv("IBV_FORK_SAFE") == NULL &&
	    ibv_is_fork_initialized() == IBV_FORK_UNNEEDED)
		ibv_dontfork_range(NULL, 0);
}

static bool inside_eal_init;

/*
 * A recent EAL, such as 26.07's, does not return after a bad option: its parser calls
 * exit(-EINVAL). The caller cannot be told then, so this gives the message and the exit status that
 * o2pmd's programs give for any other bad usage.
 */
static void
mend_exit_status(int status, void *arg __rte_unused)
{
	if (!inside_eal_init || status != -EINVAL)
		return;
	fprintf(stderr, "%s: " BAD_OPTIONS "\n", program_invocation_short_name);
	_exit(EXIT_BAD_USAGE);
}

/* After a bad option, EAL prints a hundred lines of usage on standard output. */
static int
init_quietly(struct eal_args *args)
{
	if (eal_args_has(args, "-h", "--help"))
		return rte_eal_init(args->argc, args->argv);

	fflush(stdout);

	int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (saved >= 0 && null >= 0)
		dup2(null, STDOUT_FILENO);

	int ret = rte_eal_init(args->argc, args->argv);

	fflush(stdout);
	if (saved >= 0) {
		dup2(saved, STDOUT_FILENO);
		close(saved);
	}
	if (null >= 0)
		close(null);
	return ret;
}

static int
explain(int code, struct o2_error *error)
{
	switch (code) {
	case EINVAL:
		return error_set(error, -EINVAL, BAD_OPTIONS);
	case EACCES:
	case ENOMEM:
		return error_set(
			error, -ENOMEM,
			"too little memory: EAL could not map it; lower -m, or use --no-huge");
	case 0: /* Some of EAL's failures do not set rte_errno. */
		return error_set(error, -EIO, "EAL did not start: its log says why");
	default:
		return error_set(error, code > 0 ? -code : -EIO, "EAL did not start: %s",
		                 rte_strerror(code));
	}
}

/* EAL takes its runtime directory from the environment alone, and only while it starts. */
static int
init_in_usable_directory(struct eal_args *args)
{
	const char *named = getenv(EAL_RUNTIME_VARIABLE);
	char *original = named != NULL ? strdup(named) : NULL;
	bool moved = !eal_args_has(args, "--no-telemetry", "--proc-type") && eal_runtime_move();
	int ret;

	on_exit(mend_exit_status, NULL);
	inside_eal_init = true;
	ret = init_quietly(args);
	inside_eal_init = false;
	if (moved && original != NULL)
		setenv(EAL_RUNTIME_VARIABLE, original, 1);
	else if (moved)
		unsetenv(EAL_RUNTIME_VARIABLE);
	free(original);
	return ret;
}

static int
check_file_descriptors(struct o2_error *error)
{
	int fds[LEAST_FILE_DESCRIPTORS], count = 0, cause;

	while (count < LEAST_FILE_DESCRIPTORS && (fds[count] = eventfd(0, EFD_CLOEXEC)) >= 0)
		count++;
	cause = count < LEAST_FILE_DESCRIPTORS ? errno : 0;
	while (count > 0)
		close(fds[--count]);
	if (cause == EMFILE)
		return error_set(
			error, -EMFILE,
			"too few file descriptors are left to start EAL; raise \"ulimit -n\"");
	if (cause == ENFILE)
		return error_set(error, -ENFILE,
		                 "this host has run out of file descriptors; raise fs.file-max");
	return 0;
}

static int
start(struct eal_args *args, const struct o2_conf *conf, struct o2_error *error)
{
	int ret = check_file_descriptors(error);

	if (ret == 0)
		ret = eal_lcore_defaults(args, conf, error);
	if (ret == 0)
		ret = eal_memory_defaults(args, conf, error);
	if (ret < 0)
		return ret;
	process_defaults(args, conf);
	if (args->overflow)
		return error_set(error, -EINVAL, "too many EAL options");
	announce(args);

	rte_openlog_stream(stderr);
	forestall_fork_safety();
	ret = init_in_usable_directory(args);
	if (ret < 0) {
		int code = rte_errno;

		ret = check_file_descriptors(error);
		return ret < 0 ? ret : explain(code, error);
	}
	if (ret + 1 < args->argc)
		return error_set(error, -EINVAL, "'%s' is not an EAL option", args->argv[ret + 1]);
	return 0;
}

int
o2_eal_init(int argc, char **argv, const struct o2_conf *conf, struct o2_error *error)
{
	struct eal_args args;
	int count = eal_args_init(&args, argc, argv);
	int ret = start(&args, conf, error);

	if (ret < 0 || argc == 0)
		return ret;

	/* Leave argv as rte_eal_init() does: the program's name, followed by its own arguments. */
	int used = count < argc ? count : argc - 1;

	argv[used] = argv[0];
	return used;
}
