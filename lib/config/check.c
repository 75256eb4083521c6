/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the options against each other. */
#include "check.h"

#include <errno.h>
#include <string.h>

#include "common/errors.h"
#include "conf.h"
#include "routes.h"
#include "site.h"
#include "syntax.h"
#include "wire/nid_text.h"

static int
check_ni(const struct o2_conf *conf, uint32_t index, struct o2_error *error)
{
	const struct conf_ni *ni = &conf->nis[index];
	char text[O2_NID_TEXT_SIZE];
	struct o2_error cause;
	o2_nid_t found;

	if (ni->nid == 0 && *ni->device != '\0' &&
	    interface_nid(ni->device, ni->net, &found, &cause) != 0)
		return error_set(error, -EINVAL, "nid is not set, and %s", cause.text);
	if (ni->nid == 0)
		return error_set(error, -EINVAL,
		                 "nid is not set: give this node's NID, such as 192.0.2.1@o2ib");
	if (!nid_is_o2ib_node(ni->nid))
		return error_set(
			error, -EINVAL,
			"nid: %s is not one host on an o2ib network, such as 192.0.2.1@o2ib",
			o2_nid_format(ni->nid, text));
	for (uint32_t i = 0; i < index; i++)
		if (conf->nis[i].nid == ni->nid)
			return error_set(error, -EINVAL, "nid: %s is given twice",
			                 o2_nid_format(ni->nid, text));
	return 0;
}

/* The route must suit each NI on the gateway's network, and lead away from all the node's NIs. */
static int
check_route(const struct o2_conf *conf, const struct route_text *route, struct o2_error *error)
{
	char gateway[O2_NID_TEXT_SIZE], self[O2_NID_TEXT_SIZE];
	bool reachable = false;

	for (uint32_t i = 0; i < conf->ni_count; i++) {
		const struct conf_ni *ni = &conf->nis[i];

		if (ni->net == o2_nid_net(route->gateway)) {
			reachable = true;
			if (route_check_from(ni->nid, route->net, route->gateway, error) != 0)
				return -EINVAL;
		} else if (ni->net == route->net) {
			return error_set(
				error, -EINVAL,
				"the route through %s leads to the network that %s is on already",
				o2_nid_format(route->gateway, gateway),
				o2_nid_format(ni->nid, self));
		}
	}
	return reachable ? 0 : route_check_from(conf->nid, route->net, route->gateway, error);
}

static int
check_routes(const struct o2_conf *conf, struct o2_error *error)
{
	const char *next = conf->routes;
	struct route_text route;
	struct o2_error cause;
	int rc;

	while ((rc = routes_next(&next, &route, error)) > 0)
		if (check_route(conf, &route, &cause) != 0)
			return error_set(error, cause.code, "routes: %s", cause.text);
	return rc;
}

/* Checks the tunables, which may differ from one NI to the next. */
static int
check_tunables(const struct o2_conf *conf, uint32_t index, struct o2_error *error)
{
	struct o2_conf *of_ni = o2_conf_for_ni(conf, index);
	int rc = 0;

	if (of_ni == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	/* When two nodes dial each other at once, both sets of connections may come up. */
	if (of_ni->max_conns_per_peer < 2 * of_ni->conns_per_peer)
		rc = error_set(error, -EINVAL,
		               "max_conns_per_peer (%u) must be at least twice conns_per_peer (%u)",
		               of_ni->max_conns_per_peer, of_ni->conns_per_peer);
	o2_conf_free(of_ni);
	return rc;
}

static int
check_lcores(const struct o2_conf *conf, struct o2_error *error)
{
	cpu_set_t all, data;
	int rc = cpu_list_parse(conf->lcores, &all, error);

	if (rc == 0)
		rc = cpu_list_parse(conf->data_lcores, &data, error);
	if (rc != 0 || CPU_COUNT(&all) == 0)
		return rc;
	if (conf->control_lcore >= 0 && !CPU_ISSET(conf->control_lcore, &all))
		return error_set(error, -EINVAL, "control_lcore: CPU %d is not among lcores (%s)",
		                 conf->control_lcore, conf->lcores);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &data) && !CPU_ISSET(cpu, &all))
			return error_set(error, -EINVAL,
			                 "data_lcores: CPU %d is not among lcores (%s)", cpu,
			                 conf->lcores);
	return 0;
}

int
o2_conf_check(const struct o2_conf *conf, struct o2_error *error)
{
	int rc = 0;

	site_log_notes(conf);
	/* A node without NIs has a blank first one, which check_ni() reports. */
	for (uint32_t i = 0; rc == 0 && (i == 0 || i < conf->ni_count); i++) {
		rc = check_ni(conf, i, error);
		if (rc == 0)
			rc = check_tunables(conf, i, error);
	}
	if (rc == 0)
		rc = check_routes(conf, error);
	return rc != 0 ? rc : check_lcores(conf, error);
}

int
conf_check_driver(const struct o2_conf *conf, const char *driver, struct o2_error *error)
{
	const struct conf_ni *ni = &conf->nis[conf->ni_index];

	if (!ni->from_interface || strcmp(conf->driver, "auto") != 0 || strcmp(driver, "shm") != 0)
		return 0;
	return error_set(
		error, -EINVAL,
		"interface %s has no RDMA device, or its link is down; 'o2ctl doctor' says "
		"how to mend that. To run on this host alone, set driver=shm",
		ni->device);
}
