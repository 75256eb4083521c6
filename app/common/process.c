/* SPDX-License-Identifier: BSD-3-Clause */
/* The process as a whole: its exit status, messages, memory, threads and signals. */
#include "process.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* When the first signal came, in milliseconds; 0 before that. */
static atomic_llong interrupted_at;

void
say(const char *format, ...)
{
	char text[2 * O2_ERROR_TEXT_SIZE];
	va_list values;

	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	fflush(stdout); /* This keeps the order where both streams go to one place. */
	fprintf(stderr, "%s: %s\n", program_name, text);
}

enum exit_status
say_error(const struct o2_error *error)
{
	say("%s", error->text);
	return error->code == -EINVAL || error->code == -ERANGE ? EXIT_USAGE : EXIT_FAILED;
}

void
note_error(struct o2_error *error, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vsnprintf(error->text, sizeof(error->text), format, values);
	va_end(values);
}

void *
allocate(size_t count, size_t size)
{
	void *memory = calloc(RTE_MAX(count, (size_t)1), size);

	if (memory == NULL) {
		say("out of memory");
		_exit(EXIT_FAILED);
	}
	return memory;
}

pthread_t
spawn(const char *name, void *(*run)(void *), void *arg)
{
	pthread_t thread;
	int ret = pthread_create(&thread, NULL, run, arg);

	if (ret != 0) {
		say("cannot start a thread: %s", strerror(ret));
		_exit(EXIT_FAILED);
	}
	pthread_setname_np(thread, name);
	return thread;
}

/* timeout(1) and launchers deliver one signal twice, so a repeat within a second is ignored. */
static void
on_signal(int number __rte_unused)
{
	static const char message[] = "\nInterrupted again; leaving at once\n";
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);

	long long ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000 + 1;

	if (interrupted_at == 0) {
		interrupted_at = ms;
	} else if (ms - interrupted_at > 1000) {
		ssize_t written __rte_unused = write(STDERR_FILENO, message, sizeof(message) - 1);

		_exit(EXIT_FAILED);
	}
}

static void
mask_signals(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	pthread_sigmask(how, &set, NULL);
}

void
signals_block(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	mask_signals(SIG_BLOCK);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* A closed pipe must not cut short a drain, or leave a selftest session open. */
	signal(SIGPIPE, SIG_IGN);
}

void
signals_accept(void)
{
	mask_signals(SIG_UNBLOCK);
}

bool
interrupted(void)
{
	return interrupted_at != 0;
}

void
nap(double seconds)
{
	time_t whole = (time_t)seconds;
	struct timespec length = {whole, (long)((seconds - (double)whole) * 1e9)};

	nanosleep(&length, NULL);
}
