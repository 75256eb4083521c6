/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the options against each other. */
#include "conf.h"

#include <errno.h>

#include "common/errors.h"
#include "routes.h"
#include "syntax.h"
#include "wire/nid_text.h"

static int
check_nid(const struct o2_conf *conf, struct o2_error *error)
{
	char text[O2_NID_TEXT_SIZE];
	struct o2_error cause;
	o2_nid_t found;

	if (conf->nid == 0 && *conf->interface != '\0' &&
	    interface_nid(conf->interface, &found, &cause) != 0)
		return error_set(error, -EINVAL, "nid is not set, and %s", cause.text);
	if (conf->nid == 0)
		return error_set(error, -EINVAL,
		                 "nid is not set: give this node's NID, such as 192.0.2.1@o2ib");
	if (!nid_is_o2ib_node(conf->nid))
		return error_set(
			error, -EINVAL,
			"nid: %s is not one host on an o2ib network, such as 192.0.2.1@o2ib",
			o2_nid_format(conf->nid, text));
	return 0;
}

static int
check_routes(const struct o2_conf *conf, struct o2_error *error)
{
	const char *next = conf->routes;
	struct route_text route;
	struct o2_error cause;
	int rc;

	while ((rc = routes_next(&next, &route, error)) > 0)
		if (route_check_from(conf->nid, route.net, route.gateway, &cause) != 0)
			return error_set(error, cause.code, "routes: %s", cause.text);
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
	int rc = check_nid(conf, error);

	if (rc != 0)
		return rc;
	/* When two nodes dial each other at once, both sets of connections may come up. */
	if (conf->max_conns_per_peer < 2 * conf->conns_per_peer)
		return error_set(
			error, -EINVAL,
			"max_conns_per_peer (%u) must be at least twice conns_per_peer (%u)",
			conf->max_conns_per_peer, conf->conns_per_peer);
	rc = check_routes(conf, error);
	return rc != 0 ? rc : check_lcores(conf, error);
}
