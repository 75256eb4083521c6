/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the ports of running processes, and reads them through DPDK's telemetry sockets. */
#ifndef O2CTL_REMOTE_H
#define O2CTL_REMOTE_H

#include "output.h"

struct remote_port {
	int fd; /* its process's, which neighbours in the list may share */
	long pid;
	long id;
	json_t *info; /* the reply to /o2/info */
};

struct remote_ports {
	struct remote_port *ports;
	size_t count;
	bool incomplete; /* a process did not answer, and that has been said */
};

/* The ports that the command line selects. If there are none, it says so and returns false. */
bool remote_find(const struct options *options, struct remote_ports *found);

void remote_close(struct remote_ports *found);

/*
 * Sends "/o2/COMMAND,ID[,ARG]". The caller frees the reply, which is JSON's null if the port
 * refused. Returns NULL, and says so, if the process did not answer.
 */
json_t *remote_ask(const struct remote_port *port, const char *command, const char *arg);

/* As remote_ask(), but a refusal, which means that the port has closed, is a failure too. */
json_t *remote_read(const struct remote_port *port, const char *command, const char *arg);

/* Every peer, as an array; NULL as for remote_read(). */
json_t *remote_peers(const struct remote_port *port);

#endif /* O2CTL_REMOTE_H */
