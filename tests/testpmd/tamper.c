/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Linked between an unchanged o2-testpmd and the library, this harms one message as a faulty fabric
 * might. O2_TAMPER is "drop", "repeat", "reorder", "corrupt:" and a byte's offset, "fail" for the
 * answer to a GET, or "rail:" and a NID whose port corrupts every PUT that is pinned to it.
 */
#include <stdlib.h>
#include <string.h>

#include <o2_rpc.h>
#include <o2pmd.h>

#include "model/protocol.h"
#include "runtime/task.h"

#define VICTIM 1 /* Its number. Message 0 asks for an ACK, so the sender would miss that one. */
#define UNUSED_PORTAL 39

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
__typeof__(o2_lnet_tx_burst) __real_o2_lnet_tx_burst, __wrap_o2_lnet_tx_burst;
__typeof__(o2_lnet_port) __real_o2_lnet_port, __wrap_o2_lnet_port;
__typeof__(o2_tx_burst) __real_o2_tx_burst, __wrap_o2_tx_burst;
__typeof__(o2_tx_add) __real_o2_tx_add, __wrap_o2_tx_add;
__typeof__(o2_put_reserve) __real_o2_put_reserve, __wrap_o2_put_reserve;
__typeof__(o2_rx_accept) __real_o2_rx_accept, __wrap_o2_rx_accept;
__typeof__(o2_rpc_call_burst) __real_o2_rpc_call_burst, __wrap_o2_rpc_call_burst;
__typeof__(o2_rpc_bulk_write) __real_o2_rpc_bulk_write, __wrap_o2_rpc_bulk_write;
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static struct o2_port *port;

struct o2_port *
__wrap_o2_lnet_port(const struct o2_lnet *lnet)
{
	port = __real_o2_lnet_port(lnet);
	return port;
}

static const char *
harm_is(const char *name)
{
	const char *harm = getenv("O2_TAMPER");

	return harm != NULL && strncmp(harm, name, strlen(name)) == 0 ? harm + strlen(name) : NULL;
}

static bool
is_victim(uint8_t portal, uint64_t match_bits)
{
	return (portal == PORTAL_DATA || portal == PORTAL_ENTRIES) &&
	       (uint32_t)match_bits == VICTIM;
}

static void
corrupt(void *data)
{
	const char *offset = harm_is("corrupt:");

	if (offset != NULL)
		((uint8_t *)data)[strtoul(offset, NULL, 10)] ^= 0x10;
}

static void
ignore(struct task *task __attribute__((unused)))
{
}

static void
send_copy(struct o2_lnet_queue *lq, const struct o2_tx *tx)
{
	static struct task task = {.done = ignore};

	if (o2_tx_alloc(port, &task.tx, 1) < 0)
		abort();
	*task.tx = *tx;
	task.tx->tag = TAG_TASK;
	task.tx->user = &task;
	__real_o2_lnet_tx_burst(lq, &task.tx, 1);
}

/* A dropped message goes to a portal that nobody reads. Its descriptor is mended when reused. */
static void
harm(struct o2_tx *tx)
{
	if (tx->portal == UNUSED_PORTAL)
		tx->portal = PORTAL_DATA;
	if (!is_victim(tx->portal, tx->match_bits))
		return;
	if (harm_is("drop") != NULL)
		tx->portal = UNUSED_PORTAL;
	corrupt(tx->buf);
}

/* Every message gets a descriptor, where it can be harmed. */
void *
__wrap_o2_put_reserve(struct o2_queue *queue, const struct o2_put *put)
{
	return put->portal == PORTAL_DATA || put->portal == PORTAL_ENTRIES
	               ? NULL
	               : __real_o2_put_reserve(queue, put);
}

unsigned int
__wrap_o2_lnet_tx_burst(struct o2_lnet_queue *lq, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct o2_tx *tx = txs[i];
		bool victim = is_victim(tx->portal, tx->match_bits);

		harm(tx);
		if (victim && harm_is("reorder") != NULL && i + 1 < count)
			__real_o2_lnet_tx_burst(lq, &txs[++i], 1);
		if (__real_o2_lnet_tx_burst(lq, &tx, 1) == 0)
			abort();
		if (victim && harm_is("repeat") != NULL)
			send_copy(lq, tx);
	}
	return count;
}

/* Echoes come this way. */
unsigned int
__wrap_o2_tx_burst(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (txs[i]->tag == TAG_TASK && txs[i]->user != NULL &&
		    ((struct task *)txs[i]->user)->queue != NULL)
			harm(txs[i]);
	return __real_o2_tx_burst(queue, txs, count);
}

unsigned int
__wrap_o2_tx_add(struct o2_queue *queue, struct o2_tx *const *txs, unsigned int count)
{
	const char *rail = harm_is("rail:");
	o2_nid_t nid;

	if (rail != NULL && o2_nid_parse(rail, &nid, NULL) == 0 &&
	    o2_port_info(o2_queue_port(queue))->nid == nid)
		for (unsigned int i = 0; i < count; i++)
			if (txs[i]->portal == PORTAL_DATA)
				*(uint8_t *)txs[i]->buf ^= 0x10;
	return __real_o2_tx_add(queue, txs, count);
}

void
__wrap_o2_rx_accept(struct o2_queue *queue, const struct o2_rx *rx, struct o2_tx *tx)
{
	if (rx->op == O2_GET && is_victim(rx->portal, rx->match_bits)) {
		corrupt(tx->buf);
		if (harm_is("fail") != NULL)
			tx->length = O2_MTU + 1;
	}
	__real_o2_rx_accept(queue, rx, tx);
}

unsigned int
__wrap_o2_rpc_call_burst(struct o2_rpc_queue *rq, struct o2_call *const *calls, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		struct o2_call *call = calls[i];
		uint32_t number;

		if (call->op == CALL_QUERY || call->flags == O2_CALL_SINK)
			continue;
		memcpy(&number, call->request, sizeof(number));
		if (number == VICTIM)
			corrupt(call->flags == O2_CALL_SOURCE ? call->bulk.buf
			                                      : (void *)call->request);
	}
	return __real_o2_rpc_call_burst(rq, calls, count);
}

int
__wrap_o2_rpc_bulk_write(struct o2_rpc_queue *rq, struct o2_rpc_request *request, uint64_t offset,
                         const struct o2_bulk *local, o2_rpc_bulk_fn *done, void *arg)
{
	if (*(const uint32_t *)request->data == VICTIM)
		corrupt(local->buf);
	return __real_o2_rpc_bulk_write(rq, request, offset, local, done, arg);
}
