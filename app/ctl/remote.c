/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the ports of running processes, and reads them through DPDK's telemetry sockets. */
#include "remote.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_SECONDS 3
#define REQUEST_SIZE 256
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
	if (cause == EMFILE)
		return "o2ctl has run out of file descriptors; raise 'ulimit -n'";
	return cause == EAGAIN ? "no answer; is it stopped?" : strerror(cause);
}

/* A reply is an object whose one member is named after the command. NULL leaves errno set. */
static json_t *
exchange(int fd, const char *request)
{
	json_t *reply = send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 ? NULL : receive(fd);
	json_t *value = json_incref(json_object_iter_value(json_object_iter(reply)));
	int cause = errno;

	/* A late reply must not pass for the answer to the next command. */
	if (value == NULL)
		shutdown(fd, SHUT_RDWR);
	json_decref(reply);
	errno = cause;
	return value;
}

const char *
remote_nid(const struct remote_port *port)
{
	return string_at(port->info, "nid");
}

const char *
remote_primary(const struct remote_port *port)
{
	return port->rails != NULL ? string_at(json_array_get(port->rails, 0), "nid")
	                           : remote_nid(port);
}

json_t *
remote_ask(const struct remote_port *port, const char *format, ...)
{
	char request[REQUEST_SIZE] = "/o2/";
	va_list args;
	json_t *reply;

	va_start(args, format);
	vsnprintf(request + strlen(request), sizeof(request) - strlen(request), format, args);
	va_end(args);
	reply = exchange(port->fd, request);
	if (reply == NULL)
		say("cannot read process %ld: %s", port->pid, silence_text(errno));
	return reply;
}

json_t *
remote_read(const struct remote_port *port, const char *command, const char *arg)
{
	json_t *reply = remote_ask(port, "%s,%ld,%s", command, port->id, arg != NULL ? arg : "");

	if (reply == NULL || json_is_object(reply))
		return reply;
	say("process %ld has closed its port", port->pid);
	json_decref(reply);
	return NULL;
}

json_t *
remote_rows(const struct remote_port *port, const char *format, ...)
{
	json_t *rows = json_array();
	char command[REQUEST_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	for (json_int_t cursor = 0, next;; cursor = next) {
		json_t *page =
			cursor == 0 ? remote_ask(port, "%s", command)
				    : remote_ask(port, "%s,%" JSON_INTEGER_FORMAT, command, cursor);
		const char *key;
		json_t *row;

		if (page == NULL) {
			json_decref(rows);
			return NULL;
		}
		json_object_foreach(page, key, row)
			if (json_is_object(row))
				json_array_append(rows, row);
		next = integer_at(page, "next");
		json_decref(page);
		if (next <= cursor)
			return rows;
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

static bool
names_nid(const char *text, o2_nid_t nid)
{
	o2_nid_t named;

	return o2_nid_parse(text, &named, NULL) == 0 && named == nid;
}

/* Tells each of one process's ports which node it belongs to. Only a primary NID gets an answer. */
static void
find_nodes(struct remote_port *ports, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		json_t *rails = ports[i].rails == NULL ? remote_rows(&ports[i], "lnet/rails,%s",
		                                                     remote_nid(&ports[i]))
		                                       : NULL;
		size_t index;
		json_t *rail;

		json_array_foreach(rails, index, rail)
			for (size_t j = 0; j < count; j++)
				if (ports[j].rails == NULL &&
				    strcmp(remote_nid(&ports[j]), string_at(rail, "nid")) == 0)
					ports[j].rails = json_incref(rails);
		json_decref(rails);
	}
}

static void
release_port(struct remote_port *port)
{
	json_decref(port->info);
	json_decref(port->rails);
}

/* Adds the ports that ids lists. A wanted NID keeps its own port, or all of the node it names. */
static void
add_ports(struct remote_port process, const json_t *ids, o2_nid_t wanted,
          struct remote_ports *found)
{
	struct remote_port *all =
		reallocarray(found->ports, found->count + json_array_size(ids) + 1, sizeof(*all));
	struct remote_port *ports;
	size_t count = 0, index;
	json_t *id;

	if (all == NULL)
		exit(complain(EXIT_FAILED, "out of memory"));
	found->ports = all;
	ports = &all[found->count];
	json_array_foreach(ids, index, id) {
		o2_nid_t nid;

		process.id = json_integer_value(id);
		process.info = remote_ask(&process, "info,%ld", process.id);
		if (o2_nid_parse(remote_nid(&process), &nid, NULL) == 0)
			ports[count++] = process;
		else
			release_port(&process);
	}
	find_nodes(ports, count);
	for (size_t i = 0; i < count; i++) {
		if (wanted == 0 || names_nid(remote_nid(&ports[i]), wanted) ||
		    names_nid(remote_primary(&ports[i]), wanted))
			all[found->count++] = ports[i];
		else
			release_port(&ports[i]);
	}
}

static void
visit_process(const struct options *options, const char *path, struct remote_ports *found)
{
	struct remote_port process = {0};
	size_t before = found->count;

	process.fd = dial(path, &process.pid);
	/* A process that was killed leaves its socket behind. */
	if (options->socket == NULL && (process.fd == -ECONNREFUSED || process.fd == -ENOENT))
		return;
	if (process.fd < 0) {
		if (!found->quiet)
			say("%s: %s", path, silence_text(-process.fd));
		found->incomplete |= options->pid == 0 && options->nid == 0;
		return;
	}
	if (options->pid == 0 || (long)options->pid == process.pid) {
		json_t *ids = remote_ask(&process, "list");

		add_ports(process, ids, options->nid, found);
		json_decref(ids);
	}
	if (found->count == before)
		close(process.fd);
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

/* Adds the sockets under a directory, whose name may have wildcards, to those found so far. */
static void
find_sockets(const char *directory, glob_t *sockets)
{
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "%s/dpdk/*/dpdk_telemetry.v2*", directory);
	glob(pattern, sockets->gl_pathv != NULL ? GLOB_APPEND : 0, NULL, sockets);
}

/* Whether EAL could put a socket under this directory. If not, o2_eal_init() uses another. */
static bool
is_usable(const char *directory)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/dpdk/.", directory);
	return access(path, W_OK) == 0 || (errno == ENOENT && access(directory, W_OK) == 0);
}

/*
 * Looks wherever a process of this user may have put its socket, which depends on how it was
 * started. Root also sees the services and other users. Returns the likeliest place.
 */
static const char *
find_all_sockets(glob_t *sockets)
{
	const char *named = getenv("RUNTIME_DIRECTORY"), *session = getenv("XDG_RUNTIME_DIR");
	char user[16] = "*", directory[64];

	if (named != NULL)
		find_sockets(named, sockets);
	if (named != NULL && is_usable(named))
		return named;
	if (getuid() == 0) {
		find_sockets("/var/run", sockets);
		find_sockets("/run/o2*", sockets);
	} else {
		snprintf(user, sizeof(user), "%u", getuid());
	}
	find_sockets("/tmp", sockets);
	snprintf(directory, sizeof(directory), "/tmp/o2pmd-%s", user);
	find_sockets(directory, sockets);
	snprintf(directory, sizeof(directory), "/run/user/%s", user);
	find_sockets(directory, sockets);
	if (session != NULL)
		find_sockets(session, sockets);
	return named != NULL     ? named
	       : getuid() == 0   ? "/var/run"
	       : session != NULL ? session
	                         : "/tmp";
}

/* Two of the directories may be one, so a socket is known by its inode. */
static bool
is_new(const char *path, json_t *seen)
{
	struct stat status;
	char key[48];

	if (stat(path, &status) != 0)
		return false;
	snprintf(key, sizeof(key), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	return json_object_get(seen, key) == NULL &&
	       json_object_set_new(seen, key, json_null()) == 0;
}

/* Returns the likeliest place, for a message. */
static const char *
visit_all(const struct options *options, struct remote_ports *found)
{
	glob_t sockets = {0};
	const char *place = find_all_sockets(&sockets);
	json_t *seen = json_object();

	for (size_t i = 0; i < sockets.gl_pathc; i++)
		if (!is_anothers(options, sockets.gl_pathv[i]) && is_new(sockets.gl_pathv[i], seen))
			visit_process(options, sockets.gl_pathv[i], found);
	json_decref(seen);
	globfree(&sockets);
	return place;
}

bool
remote_find(const struct options *options, struct remote_ports *found)
{
	const char *place = NULL;

	*found = (struct remote_ports){0};
	if (options->socket != NULL)
		visit_process(options, options->socket, found);
	else
		place = visit_all(options, found);
	if (found->count > 0)
		return true;
	remote_close(found);
	if (place == NULL)
		say("found no such o2pmd port at %s", options->socket);
	else
		say("found no %so2pmd process under %s/dpdk or in the other usual places. Is it "
		    "running, as this user, with telemetry on?",
		    options->pid != 0 || options->nid != 0 ? "such " : "", place);
	return false;
}

void
remote_find_nid(o2_nid_t nid, struct remote_ports *found)
{
	const struct options options = {.nid = nid};

	*found = (struct remote_ports){.quiet = true};
	visit_all(&options, found);
}

void
remote_close(struct remote_ports *found)
{
	for (size_t i = 0; i < found->count; i++) {
		if (i == 0 || found->ports[i].fd != found->ports[i - 1].fd)
			close(found->ports[i].fd);
		release_port(&found->ports[i]);
	}
	free(found->ports);
}
