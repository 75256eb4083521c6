/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating a router, and freeing it with its node. */
#include <errno.h>
#include <inttypes.h>

#include "backlog.h"
#include "common/errors.h"
#include "forward.h"
#include "pools.h"
#include "status.h"
#include "telemetry.h"

/* The upper limit of the option "ntx". */
#define DESCRIPTORS_MAX 1048576U

static void
free_router(void *arg)
{
	struct o2_router *router = arg;

	pools_free(router);
	for (uint32_t i = 0; i < router->queue_count; i++)
		backlogs_fini(&router->queues[i]);
	free(router->queues);
	free(router);
}

static const struct lnet_service_ops router_ops = {
	.transit = forward_received,
	.complete = forward_completed,
	.poll = forward_poll,
	.deadline = forward_deadline,
	.event = forward_event,
	.close = free_router,
};

/* NULL if memory is short. */
static struct o2_router *
allocate_router(struct o2_lnet *lnet)
{
	const size_t size = lnet->options->queues * sizeof(struct router_queue);
	struct o2_router *router = calloc(1, sizeof(*router));
	bool complete;

	if (router == NULL)
		return NULL;
	router->lnet = lnet;
	router->state = O2_ROUTER_FORWARDING;
	router->queues = aligned_alloc(RTE_CACHE_LINE_SIZE, size);
	complete = router->queues != NULL;
	while (complete && router->queue_count < lnet->options->queues) {
		struct router_queue *rq = &router->queues[router->queue_count];

		memset(rq, 0, sizeof(*rq));
		rq->router = router;
		rq->lq = &lnet->queues[router->queue_count++];
		complete = backlogs_init(rq);
	}
	if (complete)
		return router;
	free_router(router);
	return NULL;
}

static int
refuse_one_network(o2_nid_t nid, struct o2_error *error)
{
	char net[O2_NID_TEXT_SIZE];

	return error_set(error, -EINVAL,
	                 "a router needs NIDs on two or more networks, and has only %s",
	                 o2_net_format(o2_nid_net(nid), net));
}

static int
add_service(struct o2_router *router, struct o2_error *error)
{
	int rc = lnet_service_add(router->lnet, &router_ops, router, 0, &router->tag);

	if (rc == 0)
		return 0;
	pools_destroy(router);
	return error_set(error, rc, "cannot add a router to the node: %s", strerror(-rc));
}

int
o2_router_create(struct o2_lnet *lnet, struct o2_router **router, struct o2_error *error)
{
	if (lnet->forwards)
		return error_set(error, -EEXIST, "the node is a router already");
	if (lnet_active_nis(lnet, 0) == lnet_active_nis(lnet, o2_nid_net(lnet->nid)))
		return refuse_one_network(lnet->nid, error);

	struct o2_router *made = allocate_router(lnet);

	if (made == NULL)
		return error_set(error, -ENOMEM, "out of memory");

	int rc = pools_create(made, error) ?: add_service(made, error);

	if (rc != 0) {
		free_router(made);
		return rc;
	}
	status_start(made);
	*router = made;
	return 0;
}

/* Give the node a descriptor for each buffer. */
static int
add_descriptors(struct o2_conf *conf, struct o2_error *error)
{
	const uint64_t ntx = conf->ntx + pools_descriptors(conf);
	char text[24];

	if (ntx > DESCRIPTORS_MAX)
		return error_set(error, -EINVAL,
		                 "the router's buffers and ntx come to %" PRIu64
		                 ", and at most %u are possible",
		                 ntx, DESCRIPTORS_MAX);
	snprintf(text, sizeof(text), "%" PRIu64, ntx);
	return o2_conf_set(conf, "ntx", text, error);
}

int
o2_router_open(const struct o2_conf *conf, const struct o2_lnet_conf *lnet_conf,
               struct o2_router **router, struct o2_error *error)
{
	struct o2_conf *own = o2_conf_copy(conf);
	struct o2_lnet *lnet = NULL;

	if (own == NULL)
		return error_set(error, -ENOMEM, "out of memory");

	int rc = o2_conf_set(own, "multi_rail", "on", error);

	if (rc == 0)
		rc = add_descriptors(own, error);
	if (rc == 0)
		rc = o2_lnet_open(own, lnet_conf, &lnet, error);
	o2_conf_free(own);
	if (rc == 0 && (rc = o2_router_create(lnet, router, error)) != 0)
		o2_lnet_close(lnet);
	return rc;
}

RTE_INIT(router_init)
{
	router_telemetry_register();
}
