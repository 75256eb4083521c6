/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the ports of running processes, and reads them through DPDK's telemetry sockets. */
#include "remote.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_SECONDS 3
#define REPLY_SIZE (64 * 1024)

/* NULL, with errno set, unless a JSON object arrives. */
static json_t *
receive(int fd)
{
	char reply[REPLY_SIZE];
	ssize_t length = recv(fd, reply, sizeof(reply), 0);

	if (length < 0)
		return NULL;
	errno = length == 0 ? ECONNRESET : EPROTO;
	return json_loadb(reply, length, 0, NULL);
}

static const char *
silence_text(int cause)
{
	return cause == EAGAIN ? "no answer; is it stopped?" : strerror(cause);
}

/* A reply is an object whose one member is named after the command. */
static json_t *
exchange(int fd, long pid, const char *request)
{
	json_t *reply = send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ? NULL : receive(fd);
	json_t *value = json_incref(json_object_iter_value(json_object_iter(reply)));

	if (value == NULL) {
		say("cannot read process %ld: %s", pid, silence_text(errno));
		/* A late reply must not pass for the answer to the next request. */
		shutdown(fd, SHUT_RDWR);
	}
	json_decref(reply);
	return value;
}

json_t *
remote_ask(const struct remote_port *port, const char *command, const char *arg)
{
	char request[256];

	snprintf(request, sizeof(request), "/o2/%s,%ld,%s", command, port->id,
	         arg != NULL ? arg : "");
	return exchange(port->fd, port->pid, request);
}

json_t *
remote_read(const struct remote_port *port, const char *command, const char *arg)
{
	json_t *reply = remote_ask(port, command, arg);

	if (reply == NULL || json_is_object(reply))
		return reply;
	say("process %ld has closed its port", port->pid);
	json_decref(reply);
	return NULL;
}

json_t *
remote_peers(const struct remote_port *port)
{
	json_t *peers = json_array();

	for (json_int_t cursor = 0, next;; cursor = next) {
		const char *key;
		json_t *page, *peer;
		char arg[32];

		snprintf(arg, sizeof(arg), "%" JSON_INTEGER_FORMAT, cursor);
		page = remote_read(port, "peers", arg);
		if (page == NULL) {
			json_decref(peers);
			return NULL;
		}
		json_object_foreach(page, key, peer)
			if (json_is_object(peer))
				json_array_append(peers, peer);
		next = integer_at(page, "next");
		json_decref(page);
		if (next <= cursor)
			return peers;
	}
}

/* Returns a file descriptor or a negative errno value. */
static int
dial(const char *path, long *pid)
{
	const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	json_t *greeting = NULL;
	int fd, cause;

	if ((size_t)snprintf(address.sun_path, sizeof(address.sun_path), "%s", path) >=
	    sizeof(address.sun_path))
		return -ENAMETOOLONG;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		greeting = receive(fd);
	if (greeting == NULL) {
		cause = errno;
		close(fd);
		return -cause;
	}
	*pid = integer_at(greeting, "pid");
	json_decref(greeting);
	return fd;
}

/* Takes port.info, whether or not it keeps the port. */
static void
consider_port(const struct options *options, struct remote_port port, struct remote_ports *found)
{
	struct remote_port *grown = NULL;
	o2_nid_t nid;

	if (o2_nid_parse(string_at(port.info, "nid"), &nid, NULL) == 0 &&
	    (options->nid == 0 || options->nid == nid))
		grown = reallocarray(found->ports, found->count + 1, sizeof(*grown));
	if (grown == NULL) {
		json_decref(port.info);
		return;
	}
	found->ports = grown;
	found->ports[found->count++] = port;
}

static void
visit_process(const struct options *options, const char *path, struct remote_ports *found)
{
	struct remote_port port = {0};
	size_t before = found->count, index;
	json_t *ids = NULL, *id;

	port.fd = dial(path, &port.pid);
	/* A process that was killed leaves its socket behind. */
	if (options->socket == NULL && (port.fd == -ECONNREFUSED || port.fd == -ENOENT))
		return;
	if (port.fd < 0) {
		say("%s: %s", path, silence_text(-port.fd));
		found->incomplete |= options->pid == 0 && options->nid == 0;
		return;
	}
	if (options->pid == 0 || (long)options->pid == port.pid)
		ids = exchange(port.fd, port.pid, "/o2/list");
	json_array_foreach(ids, index, id) {
		port.id = json_integer_value(id);
		port.info = remote_ask(&port, "info", NULL);
		consider_port(options, port, found);
	}
	json_decref(ids);
	if (found->count == before)
		close(port.fd);
}

/* o2_eal_init() names the directory after the process, which spares us asking each one. */
static bool
is_anothers(const struct options *options, const char *path)
{
	static const char prefix[] = "/dpdk/o2pmd-";
	const char *name = strstr(path, prefix);
	char *end;

	return options->pid != 0 && name != NULL &&
	       strtol(name + strlen(prefix), &end, 10) != (long)options->pid && *end == '/';
}

static void
visit_directory(const struct options *options, const char *directory, struct remote_ports *found)
{
	char pattern[PATH_MAX];
	glob_t sockets;

	if (directory == NULL)
		return;
	snprintf(pattern, sizeof(pattern), "%s/dpdk/*/dpdk_telemetry.v2*", directory);
	if (glob(pattern, 0, NULL, &sockets) != 0)
		return;
	for (size_t i = 0; i < sockets.gl_pathc; i++)
		if (!is_anothers(options, sockets.gl_pathv[i]))
			visit_process(options, sockets.gl_pathv[i], found);
	globfree(&sockets);
}

bool
remote_find(const struct options *options, struct remote_ports *found)
{
	/* Where EAL would put this user's sockets; for root, also those of o2pmd.service. */
	const char *first = getenv("RUNTIME_DIRECTORY"), *second = NULL;

	if (first == NULL && getuid() == 0) {
		first = "/var/run";
		second = "/run/o2pmd";
	} else if (first == NULL) {
		first = getenv("XDG_RUNTIME_DIR");
		if (first == NULL)
			first = "/tmp";
	}
	*found = (struct remote_ports){0};
	if (options->socket != NULL) {
		visit_process(options, options->socket, found);
	} else {
		visit_directory(options, first, found);
		visit_directory(options, second, found);
	}
	if (found->count > 0)
		return true;
	if (options->socket != NULL)
		say("found no such o2pmd port at %s", options->socket);
	else
		say("found no %so2pmd process under %s/dpdk. Is it running, as this user, with "
		    "telemetry on?",
		    options->pid != 0 || options->nid != 0 ? "such " : "", first);
	return false;
}

void
remote_close(struct remote_ports *found)
{
	for (size_t i = 0; i < found->count; i++) {
		if (i == 0 || found->ports[i].fd != found->ports[i - 1].fd)
			close(found->ports[i].fd);
		json_decref(found->ports[i].info);
	}
	free(found->ports);
}
