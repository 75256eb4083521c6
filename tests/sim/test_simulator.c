/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulator itself: it repeats, and its checks can fail. */
#include "run.h"
#include "scenario.h"

static jmp_buf escape;
static char complaint[512];

static void
catch_complaint(struct sim_clock *clock __rte_unused, const char *text)
{
	snprintf(complaint, sizeof(complaint), "%s", text);
	longjmp(escape, 1);
}

#define ASSERT_CAUGHT(world, statement, text)                                                \
	do {                                                                                 \
		void (*handler)(struct sim_clock *, const char *) = (world)->net.clock.fail; \
		complaint[0] = '\0';                                                         \
		(world)->net.clock.fail = catch_complaint;                                   \
		if (setjmp(escape) == 0)                                                     \
			(statement);                                                         \
		(world)->net.clock.fail = handler;                                           \
		assert_contains(complaint, text);                                            \
	} while (0)

static void
test_the_same_seed_gives_the_same_digest(void **state)
{
	struct world *world = *state;
	uint64_t first = sim_between(&world->net.clock, 1, 1000), digests[20];

	for (size_t i = 0; i < RTE_DIM(digests); i++)
		digests[i] = run_seed(first + i, NULL, world->net.clock.fail).digest;
	/* In another order, so that every address differs. */
	for (size_t i = RTE_DIM(digests); i-- > 0;) {
		assert_int_equal(run_seed(first + i, NULL, world->net.clock.fail).digest,
		                 digests[i]);
		assert_int_not_equal(digests[i], digests[(i + 1) % RTE_DIM(digests)]);
	}
}

static void
test_breaches_of_the_fabric_contract_are_caught(void **state)
{
	struct world *world = *state;
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world_require_traffic(peer, node_open(world, LOW, ""), 0);
	world_run(world, SECOND);

	struct kernel *kernel = peer->kernel;
	const struct fab_ops *ops = kernel->dev->ops;
	const struct fab_burst_ops *burst = kernel->dev->burst;
	struct fab_ep *ep = kernel_conn(kernel)->ep;
	struct fab_qp *qp = kernel_conn(kernel)->qp;

	ASSERT_CAUGHT(world, burst->flush(qp), "nothing to flush");
	ASSERT_CAUGHT(world, burst->send_end(qp, 8), "no send_begin");
	ASSERT_CAUGHT(world, burst->recv_release(qp, &(uint32_t){0}, 1), "holds no such buffer");
	ASSERT_CAUGHT(world, burst->write(qp, kernel->payloads, complaint, 8, 0, 0), "outside");
	ASSERT_CAUGHT(world, burst->key_revoke(qp, &(struct fab_key){0}), "no such key");
	ASSERT_CAUGHT(world, ops->connect(ep, NULL, 0), "a second connect");
	ASSERT_CAUGHT(world, ops->ep_destroy(ep), "QP is not destroyed");
	ASSERT_CAUGHT(world, ops->qp_free(qp), "in state");
	ASSERT_CAUGHT(world, ops->cq_destroy(kernel->cq), "still uses");
	ASSERT_CAUGHT(world, ops->close(kernel->dev), "leaked");
	kernel_conn_close(kernel_conn(kernel), 0);
	ASSERT_CAUGHT(world, ops->disconnect(ep), "is destroyed");
	ASSERT_CAUGHT(world, burst->send_begin(qp, 8), "not attached");
}

static void
test_breaches_of_the_guarantees_are_caught(void **state)
{
	struct world *world = *state;
	struct node *port = node_open(world, LOW, "");
	struct node *peer = kernel_open(world, HIGH, SCRIPT(0));

	world_require_traffic(port, peer, 0);
	world_run(world, SECOND);
	ASSERT_CAUGHT(world, ledger_complete(world->messages[1], 0, 8), "completes twice");
	ASSERT_CAUGHT(world, ledger_arrive(peer, &(struct o2_rx){.match_bits = 1}), "twice");

	kernel_conn(peer->kernel)->credits--;
	ASSERT_CAUGHT(world, audit_node(port), "not conserved");
	kernel_conn(peer->kernel)->credits++;

	uint8_t *byte = TAILQ_FIRST(&port->quarantine)->iov[0].iov_base;

	++*byte;
	ASSERT_CAUGHT(world, buffer_flush_quarantine(port, 0), "after its completion");
	--*byte;
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		SCENARIO(test_the_same_seed_gives_the_same_digest),
		SCENARIO(test_breaches_of_the_fabric_contract_are_caught),
		SCENARIO(test_breaches_of_the_guarantees_are_caught),
	};

	return scenario_main(argc, argv, tests, RTE_DIM(tests));
}
