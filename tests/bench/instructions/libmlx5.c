/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Subject: libmlx5 through its fastest interface, ibv_wr_* and ibv_start_poll(), without locks.
 * Sends are inline, a burst has one doorbell and one CQE, and receives are posted as a chain.
 */
#include "count.h"
#include "rig.h"

#define SLOT_SIZE 256

static struct rig rig;
static struct ibv_qp_ex *sender;
static uint8_t message[DRIVER_MESSAGE_SIZE];
static struct ibv_recv_wr receives[BURST_MAX];
static struct ibv_sge buffers[BURST_MAX];

void
subject_open(int argc, char **argv)
{
	(void)argc, (void)argv;
	setenv("MLX5_SINGLE_THREADED", "1", 1);
	rig_connect(&rig);
	sender = ibv_qp_to_qp_ex(rig.client.id->qp);
	for (size_t i = 0; i < RIG_DEPTH; i++)
		rig_post_recv(&rig.server, i * SLOT_SIZE, SLOT_SIZE);
	for (size_t i = 0; i < BURST_MAX; i++) {
		buffers[i] = (struct ibv_sge){.length = SLOT_SIZE, .lkey = rig.server.mr->lkey};
		receives[i] = (struct ibv_recv_wr){
			.next = &receives[i + 1], .sg_list = &buffers[i], .num_sge = 1};
	}
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	struct ibv_cq_ex *cq = rig.client.cq_ex;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) == 0) {
		MUST(cq->status == IBV_WC_SUCCESS);
		ibv_end_poll(cq);
	}
	ibv_wr_start(sender);
	while (burst-- > 0) {
		tally_write(tally, message);
		sender->wr_flags = burst == 0 ? IBV_SEND_SIGNALED : 0;
		ibv_wr_send(sender);
		ibv_wr_set_inline_data(sender, message, sizeof(message));
	}
	MUST(ibv_wr_complete(sender) == 0);
}

void
subject_receive(struct tally *tally, unsigned int burst)
{
	struct ibv_cq_ex *cq = rig.server.cq_ex;
	struct ibv_recv_wr *bad;
	unsigned int count = 0;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
		return;
	do {
		const uint8_t *buffer = rig.server.memory + cq->wr_id;

		MUST(cq->status == IBV_WC_SUCCESS);
		tally_read(tally, buffer, ibv_wc_read_byte_len(cq), DRIVER_MESSAGE_SIZE);
		receives[count].wr_id = cq->wr_id;
		buffers[count].addr = (uintptr_t)buffer;
	} while (++count < burst && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	receives[count - 1].next = NULL;
	MUST(ibv_post_recv(rig.server.id->qp, receives, &bad) == 0);
	receives[count - 1].next = &receives[count];
}

void
subject_close(void)
{
	rig_close(&rig);
}
