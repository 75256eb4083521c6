/* SPDX-License-Identifier: BSD-3-Clause */
/* Offers a port's state through rte_telemetry. It reads the port by the public API alone. */
#ifndef O2_PORT_TELEMETRY_H
#define O2_PORT_TELEMETRY_H

#include <stdbool.h>
#include <stdint.h>

#include "o2_port.h"

struct o2_lnet;
struct rte_tel_data;

void telemetry_add_port(struct o2_port *port);

/* Returns once no command is reading the port, or the node whose first port it is. */
void telemetry_remove_port(struct o2_port *port);

/*
 * Offers a node for as long as its first port is offered. An application may close that port before
 * it frees the node, so the port's list is what keeps commands away from a node that is half gone.
 */
void telemetry_add_node(const struct o2_port *port, const struct o2_lnet *node);

/* Returns once no command is reading the node. */
void telemetry_remove_node(const struct o2_lnet *node);

/* Fills the dictionary reply. arg is the parameters after the NID. */
typedef int telemetry_node_fn(const struct o2_lnet *node, const char *arg,
                              struct rte_tel_data *reply);

/* Answers a command whose parameters are "PRIMARY NID[,ARG]". Returns as a telemetry callback. */
int telemetry_read_node(const char *params, telemetry_node_fn *tell, struct rte_tel_data *reply);

/* Reads the parameter that asks for a further page of a table. Empty text leaves *cursor alone. */
bool telemetry_read_cursor(const char *text, uint32_t *cursor);

#endif /* O2_PORT_TELEMETRY_H */
