/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tables that o2ctl reads from a running node: its peers, rails and services.
 *
 * Each table is described once, in tables.c. "top" and "stats --prometheus" show whatever is listed
 * there, so a new table needs one entry and no other code.
 */
#ifndef O2CTL_TABLES_H
#define O2CTL_TABLES_H

#include "remote.h"

enum column_kind {
	COLUMN_COUNTER,     /* it only grows; "top" shows its rate */
	COLUMN_GAUGE,       /* a number that goes up and down */
	COLUMN_NANOSECONDS, /* a time, where 0 means that there is none */
	COLUMN_TEXT,        /* Prometheus leaves it out */
};

struct column {
	const char *key; /* in a row; NULL ends the columns */
	enum column_kind kind;
	const char *heading; /* in "top", which leaves out a column without one */
	const char *help;    /* in Prometheus */
};

struct table {
	const char *name; /* its key in "top --json"; NULL ends the tables */
	const char
		*label; /* in Prometheus: the label of a row, and the start of each metric's name */
	const char *key;     /* the text that tells one row from the others */
	const char *heading; /* over that text in "top", which does not draw a table without one */
	size_t least_rows;   /* "top" leaves out a shorter table */
	/* Returns an array of flat objects, or NULL if the process did not answer. */
	json_t *(*read)(const struct remote_port *port);
	const struct column *columns;
};

extern const struct table tables[];

/* Adds every table of the port to an object, under its name. Returns false if one is missing. */
bool tables_read(const struct remote_port *port, json_t *object);

/*
 * The port's peers, one row for each NID: its connections, its traffic, its primary NID and, where
 * the port belongs to a node, its health.
 */
json_t *table_read_peers(const struct remote_port *port);

/* The services that the port's node calls or serves. Only the node's first port has any. */
json_t *table_read_services(const struct remote_port *port);

#endif /* O2CTL_TABLES_H */
