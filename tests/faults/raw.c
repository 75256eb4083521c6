/* SPDX-License-Identifier: BSD-3-Clause */
/* A raw peer: see raw.h. */
#include "raw.h"

#include <rte_common.h>

#define INCARNATION 12345
#define LNET_PID 12345

struct raw raw;

static unsigned int
poll_raw_end(void)
{
	return end_poll(raw.end);
}

void
raw_open(const char *options)
{
	struct fab_dev_conf conf = end_dev_conf(host_addr(RAW_HOST));

	raw = (struct raw){.last_number = NUMBERS / 2};
	raw.node = node_open(1, options);
	raw.bystander = node_open(2, "");
	raw.end = end_open(test_driver, &conf, &(struct fab_cq_conf){.windows = 1});
	raw.memory = end_alloc(raw.end, SLOT_SIZE, FAB_MR_REMOTE_WRITE);
	raw.ends = (struct o2ib_ends){
		.src_nid = host_nid(RAW_HOST),
		.src_incarnation = INCARNATION,
		.dst_nid = raw.node->nid,
		.dst_incarnation = o2_port_info(raw.node->port)->incarnation,
	};
	end_listen(raw.end);
	raw.end->also = nodes_poll;
	nodes_also = poll_raw_end;
	node_assert_reaches(raw.bystander, raw.node->nid);
}

int
raw_close(void **state __rte_unused)
{
	if (raw.end != NULL) {
		end_close_links(raw.end);
		nodes_also = NULL;
		raw.end->ops->mr_destroy(raw.memory);
		end_close(raw.end);
	}
	nodes_close_all();
	raw.end = NULL;
	return 0;
}

struct link *
raw_dial(const void *data, uint8_t length)
{
	struct link *link = link_resolve(raw.end, host_addr(1));

	link_equip(link, 4 * RAW_DEPTH, 2 * RAW_DEPTH + 2);
	assert_int_equal(raw.end->ops->connect(link->ep, data, length), 0);
	return link;
}

uint32_t
raw_connreq(union message *message)
{
	return o2ib_encode_connect(&message->connect, &raw.ends, O2IB_CONNREQ, O2IB_CONN_NOOP,
	                           RAW_DEPTH, O2IB_MAX_FRAGS);
}

void
raw_connect(void)
{
	union message message;

	if (raw.link != NULL)
		link_close(raw.link);
	NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).conns == 0);
	raw.link = raw_dial(&message, raw_connreq(&message));
	NODES_WAIT(raw.link->saw[FAB_EV_ESTABLISHED] || raw.link->saw[FAB_EV_REJECTED]);
	assert_true(raw.link->saw[FAB_EV_ESTABLISHED]);
	NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).conns == 1);
}

static struct lnet_header
request(enum lnet_type type, uint32_t length)
{
	const struct lnet_fields fields = {
		.type = type,
		.length = length,
		.dst_nid = raw.ends.dst_nid,
		.src_nid = raw.ends.src_nid,
		.dst_pid = LNET_PID,
		.src_pid = LNET_PID,
		.handle = type == LNET_GET ? (struct lnet_handle){1, 1} : LNET_NO_HANDLE,
		.match_bits = ++raw.last_number,
		.portal = NODE_PORTAL,
	};
	struct lnet_header header;

	lnet_encode(&header, &fields);
	return header;
}

uint32_t
raw_immediate(union message *message, uint32_t length)
{
	message->immediate.lnet = request(LNET_PUT, length);
	fill(message->immediate.payload, length, raw.last_number);
	return o2ib_encode_header(&message->header, &raw.ends, O2IB_IMMEDIATE,
	                          sizeof(message->immediate) + length);
}

uint32_t
raw_put_req(union message *message, uint32_t length)
{
	struct lnet_header lnet = request(LNET_PUT, length);

	fill(raw.memory->addr, length, raw.last_number);
	return o2ib_encode_put_req(&message->put_req, &raw.ends, &lnet, raw.last_number);
}

uint32_t
raw_get_req(union message *message, uint32_t length)
{
	struct lnet_header lnet = request(LNET_GET, length);

	return o2ib_encode_get_req(&message->get_req, &raw.ends, &lnet, raw.last_number,
	                           raw.memory->rkey,
	                           (struct o2ib_frag){length, (uintptr_t)raw.memory->addr});
}

void
raw_send(const union message *message, uint32_t length)
{
	link_send(raw.link, message, length);
}

void
raw_expect(union message *message, enum o2ib_type type)
{
	do {
		struct fab_wc received = link_receive(raw.link);

		memcpy(message, received.buffer, received.length);
		link_release(raw.link, &received);
		assert_null(o2ib_decode(message, received.length));
	} while (message->header.type == O2IB_NOOP);
	assert_int_equal(message->header.type, type);
}

void
raw_expect_close(int reason)
{
	uint64_t connects = node_peer(raw.node, raw.bystander->nid).connects;

	NODES_WAIT(link_is_broken(raw.link) && node_peer(raw.node, raw.ends.src_nid).conns == 0);
	if (reason != 0)
		NODES_WAIT(node_peer(raw.node, raw.ends.src_nid).last_error == reason);
	assert_int_equal(node_call(raw.bystander, raw.node->nid, O2_PUT, 5000), 0);
	assert_int_equal(node_peer(raw.node, raw.bystander->nid).connects, connects);
}
