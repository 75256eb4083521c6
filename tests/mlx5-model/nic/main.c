/* SPDX-License-Identifier: BSD-3-Clause */
/* mlx5-model SHIM COMMAND...: runs a command on a fabric that lasts as long as it does. */
#include <err.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "nic.h"

#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

static char root[] = "/tmp/mlx5-model.XXXXXX";

static int
remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
	(void)st, (void)type, (void)walk;
	return remove(path);
}

static void
remove_root(void)
{
	nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void
prepend_env(const char *name, const char *value, char separator)
{
	const char *old = getenv(name);
	char *joined;

	if (old == NULL || *old == '\0')
		setenv(name, value, 1);
	else if (asprintf(&joined, "%s%c%s", value, separator, old) >= 0)
		setenv(name, joined, 1);
}

static _Noreturn void
exec_command(const char *shim, const char *socket_path, char **command)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setenv("SYSFS_PATH", root, 1);
	setenv(MODEL_SOCKET_ENV, socket_path, 1);
	prepend_env("LD_PRELOAD", shim, ':');
	prepend_env("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
	/* To resume after a trapped doorbell, valgrind must keep every register up to date. */
	prepend_env("VALGRIND_OPTS",
	            "--px-default=allregs-at-mem-access --px-file-backed=allregs-at-mem-access",
	            ' ');
	execvp(command[0], command);
	warn("%s", command[0]);
	_exit(EXIT_NOT_FOUND);
}

/* Serves until the command ends, and passes it the signals meant to end it. */
static int
supervise(pid_t command, int signal_fd)
{
	for (;;) {
		struct signalfd_siginfo info;
		int status;
		pid_t pid;

		server_run(signal_fd);
		if (read(signal_fd, &info, sizeof(info)) != sizeof(info))
			continue;
		/* The terminal's own signals have reached the command already. */
		if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL)
			kill(command, info.ssi_signo);
		while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
			if (pid == command)
				return WIFEXITED(status) ? WEXITSTATUS(status)
				                         : EXIT_BY_SIGNAL + WTERMSIG(status);
	}
}

static void
raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int
main(int argc, char **argv)
{
	char socket_path[PATH_MAX];
	sigset_t handled, original;
	pid_t command;
	int status;

	if (argc < 3)
		errx(EX_USAGE, "usage: mlx5-model SHIM COMMAND [ARGUMENT...]");
	harsh_init();
	if (mkdtemp(root) == NULL)
		err(EX_OSERR, "%s", root);
	atexit(remove_root);
	snprintf(socket_path, sizeof(socket_path), "%s/nic", root);
	status = sysfs_create(root);
	if (status == 0)
		status = server_open(socket_path);
	errno = -status;
	if (status != 0)
		err(EX_OSERR, "cannot set up %s", root);

	sigemptyset(&handled);
	sigaddset(&handled, SIGCHLD);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGTERM);
	sigprocmask(SIG_BLOCK, &handled, &original);
	/* Yama lets a process reach the memory of its descendants, so orphans must stay ours. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	command = fork();
	if (command < 0)
		err(EX_OSERR, "fork");
	if (command == 0) {
		sigprocmask(SIG_SETMASK, &original, NULL);
		exec_command(argv[1], socket_path, argv + 2);
	}
	signal(SIGPIPE, SIG_IGN);
	raise_descriptor_limit();
	/* The harsh mode's delays are shorter than the default slack. */
	prctl(PR_SET_TIMERSLACK, 1);
	status = supervise(command, signalfd(-1, &handled, SFD_CLOEXEC));
	if (violation_count() > 0)
		errx(EX_SOFTWARE, "violations: %u", violation_count());
	return status;
}
