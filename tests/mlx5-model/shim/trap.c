/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Catches every store to a doorbell page, as SIGBUS, and hands it to the NIC.
 *
 * Polling those pages would take a spinning thread and still miss a doorbell that the next one
 * overwrote. A trap sees each store, in order, and costs nothing while the program is idle.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "shim.h"

#define DOORBELL_SIZE 8

/* The register half that this thread rang last, and what BlueFlame may still add to it. */
PER_THREAD struct {
	uintptr_t start;
	size_t written;
	struct model_reply allowed;
} burst;

/* What the program believes is installed for SIGBUS. */
static struct sigaction program_action;

static void
report(const char *violation)
{
	const struct model_request request = {
		.op = MODEL_VIOLATION,
		.address = (uintptr_t)violation,
		.length = strlen(violation),
	};
	struct model_reply reply;

	nic_call(&request, &reply, NULL);
}

static void
burst_check(size_t offset, const struct store *store)
{
	size_t end = offset + store->size;
	const char *violation = NULL;

	if (burst.written == SIZE_MAX)
		return;
	if (burst.allowed.blueflame_size == 0)
		violation = "BlueFlame is for a lone WQE of at most 256 bytes";
	else if (offset != burst.written)
		violation = "BlueFlame stores are out of order";
	else if (end > burst.allowed.blueflame_size)
		violation = "BlueFlame writes past the end of the WQE";
	else if (memcmp(store->data, burst.allowed.blueflame + offset, store->size) != 0)
		violation = "BlueFlame data differs from the WQE in the ring";
	burst.written = violation != NULL ? SIZE_MAX : end;
	if (violation != NULL)
		report(violation);
}

__attribute__((destructor)) static void
burst_end(void)
{
	if (burst.written > DOORBELL_SIZE && burst.written < burst.allowed.blueflame_size)
		report("BlueFlame stopped short of the end of the WQE");
	burst.start = 0;
	burst.written = 0;
}

/* Returns false if the address is not the device's. */
static bool
device_store(uintptr_t address, const struct store *store)
{
	struct model_request request = {.op = MODEL_DOORBELL, .address = address};

	if (address > burst.start && address < burst.start + MODEL_BLUEFLAME_SIZE) {
		burst_check(address - burst.start, store);
		return true;
	}
	burst_end();
	memcpy(request.value, store->data, sizeof(request.value));
	if (nic_call(&request, &burst.allowed, NULL) == -EFAULT)
		return false;
	if (address % MODEL_BLUEFLAME_SIZE != 0)
		return true;
	burst.start = address;
	if (store->size == DOORBELL_SIZE)
		burst.written = DOORBELL_SIZE;
	else
		burst_check(0, store);
	return true;
}

static void
pass_on(int signo, siginfo_t *info, void *cpu)
{
	if (program_action.sa_handler == SIG_DFL || program_action.sa_handler == SIG_IGN) {
		REAL(signal)(signo, SIG_DFL);
		raise(signo);
	} else if (program_action.sa_flags & SA_SIGINFO) {
		program_action.sa_sigaction(signo, info, cpu);
	} else {
		program_action.sa_handler(signo);
	}
}

static void
on_sigbus(int signo, siginfo_t *info, void *context)
{
	ucontext_t *cpu = context;
	greg_t faulted_at = cpu->uc_mcontext.gregs[REG_RIP];
	int saved_errno = errno;
	struct store store;

	if (info->si_code != BUS_ADRERR || !store_skip(cpu, &store) ||
	    !device_store((uintptr_t)info->si_addr, &store)) {
		cpu->uc_mcontext.gregs[REG_RIP] = faulted_at;
		pass_on(signo, info, cpu);
	}
	errno = saved_errno;
}

__attribute__((constructor)) static void
trap_install(void)
{
	const struct sigaction action = {.sa_sigaction = on_sigbus,
	                                 .sa_flags = SA_SIGINFO | SA_NODEFER};
	struct sigaction previous;

	REAL(sigaction)(SIGBUS, &action, &previous);
	if (program_action.sa_handler == SIG_DFL)
		program_action = previous;
}

/* cmocka, the EAL and UCX all install SIGBUS handlers. Theirs get what is not a doorbell. */
EXPORT int
sigaction(int sig, const struct sigaction *restrict act, struct sigaction *restrict oact)
{
	if (sig != SIGBUS)
		return REAL(sigaction)(sig, act, oact);
	if (oact != NULL)
		*oact = program_action;
	if (act != NULL)
		program_action = *act;
	return 0;
}

EXPORT sighandler_t
signal(int sig, sighandler_t handler)
{
	sighandler_t previous = program_action.sa_handler;

	if (sig != SIGBUS)
		return REAL(signal)(sig, handler);
	program_action = (struct sigaction){.sa_handler = handler};
	return previous;
}

/* What signal() is called in a program compiled as strict ISO C. */
EXPORT sighandler_t
__sysv_signal(int sig, sighandler_t handler)
{
	return sig == SIGBUS ? signal(sig, handler) : REAL(__sysv_signal)(sig, handler);
}

/* A fault with its signal blocked kills the process, so a thread that blocks all keeps this one. */
static const sigset_t *
without_sigbus(const sigset_t *set, sigset_t *copy)
{
	if (set == NULL)
		return NULL;
	*copy = *set;
	sigdelset(copy, SIGBUS);
	return copy;
}

EXPORT int
pthread_sigmask(int how, const sigset_t *restrict newmask, sigset_t *restrict oldmask)
{
	sigset_t copy;

	return REAL(pthread_sigmask)(how, without_sigbus(newmask, &copy), oldmask);
}

EXPORT int
sigprocmask(int how, const sigset_t *restrict set, sigset_t *restrict oset)
{
	sigset_t copy;

	return REAL(sigprocmask)(how, without_sigbus(set, &copy), oset);
}
