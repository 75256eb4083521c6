/* SPDX-License-Identifier: BSD-3-Clause */
/* The scripted kernel's life and its one thread: events, completions and deadlines. */
#include "kernel.h"

#include <errno.h>

#define KEEPALIVE (100 * SECOND)

struct node *
kernel_open(struct world *world, o2_nid_t nid, struct kernel_script script)
{
	struct node *node = node_create(world, nid);
	struct kernel *kernel = sim_alloc_lasting(&world->net, sizeof(*kernel));
	struct fab_dev_conf conf = {o2_nid_addr(nid),     .service = 987,
	                            .rnr_retry_count = 6, .privileged_source = true,
	                            .windows = true,      .arg = &node->client};

	script.depth = script.depth != 0 ? script.depth : 8;
	script.max_frags = script.max_frags != 0 ? script.max_frags : O2IB_MAX_FRAGS;
	script.conns_per_peer += script.conns_per_peer == 0;
	script.sink_frags += script.sink_frags == 0;
	if (script.timeout == 0)
		script.timeout = (script.old_rank ? 16 : 49) * SECOND;
	node->kernel = kernel;
	kernel->node = node;
	kernel->script = script;
	TAILQ_INIT(&kernel->conns);
	TAILQ_INIT(&kernel->zombies);
	TAILQ_INIT(&kernel->unanswered);
	REQUIRE(world, fab_sim_driver.open(&conf, &kernel->dev, NULL) == 0,
	        "no device for a kernel");

	const struct fab_ops *ops = kernel->dev->ops;

	ops->cq_create(kernel->dev, &(struct fab_cq_conf){.windows = UINT32_MAX}, &kernel->cq,
	               NULL);
	ops->mr_create(kernel->dev, (void *)payload_of(0), O2_MTU + UINT16_MAX, 0,
	               &kernel->payloads, NULL);
	ops->listen(kernel->dev, NULL);
	return node;
}

static struct kernel_conn *
conn_by_tag(const struct kernel *kernel, uint32_t tag)
{
	struct kernel_conn *conn = TAILQ_FIRST(&kernel->conns);

	while (conn != NULL && (conn->qp == NULL || conn->qp->tag != tag))
		conn = TAILQ_NEXT(conn, entry);
	return conn;
}

struct kernel_conn *
kernel_conn(const struct kernel *kernel)
{
	struct kernel_conn *conn = TAILQ_FIRST(&kernel->conns);

	while (conn != NULL && !conn->established)
		conn = TAILQ_NEXT(conn, entry);
	REQUIRE(kernel->node->world, conn != NULL, "the kernel has no connection");
	return conn;
}

bool
kernel_credits_of(const struct kernel *kernel, uint32_t tag, struct port_credits *credits)
{
	const struct kernel_conn *conn = conn_by_tag(kernel, tag);

	if (conn != NULL)
		*credits = (struct port_credits){conn->established, conn->depth, conn->credits,
		                                 conn->owed, conn->withheld};
	return conn != NULL;
}

static void
sent(struct kernel_conn *conn, uint32_t done)
{
	for (struct kernel_tx *tx;
	     (tx = TAILQ_FIRST(&conn->awaiting_device)) != NULL && tx->op <= done;) {
		TAILQ_REMOVE(&conn->awaiting_device, tx, entry);
		conn->noops -= tx->type == O2IB_NOOP;
		kernel_tx_end(conn->kernel, tx, 0);
	}
}

static void
poll_device(struct kernel *kernel)
{
	struct fab_wc wc;

	while (kernel->dev->burst->cq_poll(kernel->cq, &wc, 1) == 1) {
		struct kernel_conn *conn = conn_by_tag(kernel, wc.tag);

		if (wc.type == FAB_WC_SENT)
			sent(conn, wc.done);
		else if (wc.type != FAB_WC_RECV)
			kernel_conn_close(conn, -ECONNRESET);
		else if (conn->established)
			kernel_receive(conn, &wc);
		else
			conn->early[conn->early_count++] = wc;
	}
}

/* The CQ is empty, so nothing names them any more. */
static void
bury_zombies(struct kernel *kernel)
{
	for (struct kernel_conn *conn; (conn = TAILQ_FIRST(&kernel->zombies)) != NULL;) {
		TAILQ_REMOVE(&kernel->zombies, conn, entry);
		if (conn->qp != NULL) {
			kernel->dev->burst->qp_reclaim(conn->qp);
			kernel->dev->ops->qp_free(conn->qp);
		}
		sim_free(node_clock(kernel->node), conn->early);
		sim_free(node_clock(kernel->node), conn);
	}
}

static uint64_t
first_deadline(const struct kernel_txs *txs)
{
	return TAILQ_EMPTY(txs) ? NEVER : TAILQ_FIRST(txs)->deadline;
}

static uint64_t
conn_deadline(const struct kernel_conn *conn)
{
	const struct kernel_txs *lists[] = {&conn->need_reserved, &conn->need_credit,
	                                    &conn->awaiting_peer, &conn->awaiting_device};
	uint64_t deadline = conn->established ? NEVER : conn->deadline;

	for (size_t i = 0; i < RTE_DIM(lists); i++)
		deadline = RTE_MIN(deadline, first_deadline(lists[i]));
	return deadline;
}

/* Fail what is overdue. Returns the next deadline. */
static uint64_t
expire(struct kernel *kernel, struct kernel_txs *txs)
{
	while (first_deadline(txs) <= world_now(kernel->node->world)) {
		struct kernel_tx *tx = TAILQ_FIRST(txs);

		TAILQ_REMOVE(txs, tx, entry);
		kernel_tx_end(kernel, tx, -ETIMEDOUT);
	}
	return first_deadline(txs);
}

/*
 * A real kernel's NOOPs would find out a close that it has not heard of. A dialler that has lost
 * ESTABLISHED cannot know that it met a kernel, and closes at its handshake's deadline.
 */
static bool
is_in_use(const struct sim_qp *far)
{
	return far != NULL && !far->disconnected && far->ep != NULL &&
	       (far->side != 0 || (far->ep->told & 1U << FAB_EV_ESTABLISHED) != 0);
}

static uint64_t
tend_conns(struct kernel *kernel)
{
	uint64_t now = world_now(kernel->node->world), due = NEVER;

	for (struct kernel_conn *conn = TAILQ_FIRST(&kernel->conns), *next; conn; conn = next) {
		next = TAILQ_NEXT(conn, entry);
		if (conn_deadline(conn) <= now) {
			kernel_conn_close(conn, -ETIMEDOUT);
			continue;
		}
		if (conn->established) {
			const struct sim_qp *far = sim_qp_peer((const struct sim_qp *)conn->qp);

			UPSET(kernel,
			      !is_in_use(far) || conn->depth > 1 || kernel->script.depth == 1 ||
			              now < conn->deadline,
			      "at depth 1 it sends NOOPs without end");
			if (now >= conn->last_send + KEEPALIVE)
				kernel_queue(conn, kernel_tx_create(kernel, O2IB_NOOP));
			kernel_pump(conn);
			due = RTE_MIN(due, conn->last_send + KEEPALIVE);
		}
		due = RTE_MIN(due, conn_deadline(conn));
	}
	return due;
}

static uint64_t
tend_peers(struct kernel *kernel)
{
	uint64_t now = world_now(kernel->node->world), due = NEVER;

	for (struct kernel_peer *peer = LIST_FIRST(&kernel->peers), *next; peer; peer = next) {
		uint64_t deadline = expire(kernel, &peer->waiting);

		next = LIST_NEXT(peer, entry);
		if (TAILQ_EMPTY(&peer->waiting))
			peer->redials = 0;
		for (; peer->redials != 0 && peer->redial_time <= now; peer->redials--)
			kernel_dial(kernel, peer->nid);
		due = RTE_MIN(due, deadline);
		if (peer->redials != 0) {
			due = RTE_MIN(due, peer->redial_time);
		} else if (peer->dialling + peer->accepting + peer->established == 0) {
			kernel_txs_fail(kernel, &peer->waiting, -EHOSTUNREACH);
			LIST_REMOVE(peer, entry);
			sim_free(node_clock(kernel->node), peer);
		}
	}
	return due;
}

uint64_t
kernel_step(struct kernel *kernel)
{
	struct fab_event event;

	/* Completions first: a kernel delivers what arrived before a connection closed. */
	poll_device(kernel);
	while (kernel->dev->ops->next_event(kernel->dev, &event))
		kernel_event(kernel, &event);

	uint64_t conns_due = tend_conns(kernel);

	kernel->dev->burst->cq_arm(kernel->cq);
	/* Closing, or sending on a failed QP, leaves completions. */
	if (!STAILQ_EMPTY(&container_of(kernel->cq, struct sim_cq, fab)->cqes))
		return 0;
	bury_zombies(kernel);

	uint64_t due = tend_peers(kernel);

	due = RTE_MIN(due, conns_due);
	conns_due = expire(kernel, &kernel->unanswered);
	return RTE_MIN(due, conns_due);
}

void
kernel_close(struct kernel *kernel)
{
	const struct fab_ops *ops = kernel->dev->ops;
	struct kernel_peer *peer;

	while (!TAILQ_EMPTY(&kernel->conns))
		kernel_conn_close(TAILQ_FIRST(&kernel->conns), -ESHUTDOWN);
	poll_device(kernel);
	bury_zombies(kernel);
	LIST_FOREACH(peer, &kernel->peers, entry)
		kernel_txs_fail(kernel, &peer->waiting, -ESHUTDOWN);
	tend_peers(kernel);
	kernel_txs_fail(kernel, &kernel->unanswered, -ESHUTDOWN);
	ops->mr_destroy(kernel->payloads);
	ops->cq_destroy(kernel->cq);
	ops->close(kernel->dev);
}
