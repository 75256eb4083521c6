/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the ports of running processes, and reads them through DPDK's telemetry sockets. */
#ifndef O2CTL_REMOTE_H
#define O2CTL_REMOTE_H

#include "output.h"

/* A port in another process. */
struct remote_port {
	int fd; /* the socket to its process, which its neighbours in the list may share */
	long pid;
	long id;      /* its number within the process */
	json_t *info; /* the reply to /o2/info */
	/* The NIs of its node, as from /o2/lnet/rails, the primary first. NULL without a node. */
	json_t *rails;
};

struct remote_ports {
	struct remote_port *ports;
	size_t count;
	bool incomplete; /* a process did not answer */
	bool quiet;      /* failures are not reported on standard error */
};

/* The ports that the command line selects. If there are none, it says so and returns false. */
bool remote_find(const struct options *options, struct remote_ports *found);

/* The ports that have a NID. It reports nothing. */
void remote_find_nid(o2_nid_t nid, struct remote_ports *found);

void remote_close(struct remote_ports *found);

const char *remote_nid(const struct remote_port *port);

/* The primary NID of the port's node, which is the port's own unless the node is Multi-Rail. */
const char *remote_primary(const struct remote_port *port);

/*
 * Sends "/o2/COMMAND,ARGUMENTS". The caller frees the reply, which is JSON's null if the process
 * refused, or is too old to know the command. Returns NULL, and says so, if it did not answer.
 */
json_t *remote_ask(const struct remote_port *port, const char *format, ...)
	__rte_format_printf(2, 3);

/* Sends "/o2/COMMAND,ID,ARG". A refusal, which means that the port has closed, gives NULL too. */
json_t *remote_read(const struct remote_port *port, const char *command, const char *arg);

/*
 * Reads every page of the table that "/o2/COMMAND,ARGUMENTS" gives, as an array of its rows. A
 * refusal gives no rows. Returns NULL, and says so, if the process did not answer.
 */
json_t *remote_rows(const struct remote_port *port, const char *format, ...)
	__rte_format_printf(2, 3);

#endif /* O2CTL_REMOTE_H */
