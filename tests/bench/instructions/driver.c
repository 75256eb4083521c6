/* SPDX-License-Identifier: BSD-3-Clause */
/* Subject: one of our drivers, named by the argument, through the driver interface alone. */
#include <err.h>
#include <poll.h>
#include <stdlib.h>

#include "count.h"
#include "fabric/fabric.h"

#define DEPTH 64
#define SERVICE 987
#define SENDER_ADDRESS 0xc0000201
#define RECEIVER_ADDRESS 0xc0000202
#define PATIENCE_MS 20000

static struct driver_end {
	struct fab_dev *dev;
	const struct fab_burst_ops *burst;
	struct fab_cq *cq;
	struct fab_ep *ep;
	struct fab_qp *qp;
} sender, receiver;

static uint8_t message[DRIVER_MESSAGE_SIZE];
/* A variable, so that the copy into the send buffer is the same call to memcpy() as libmlx5's. */
static uint32_t message_size;

static void
open_end(struct driver_end *end, const char *name, uint32_t address)
{
	const struct fab_dev_conf conf = {
		.addr = address, .service = SERVICE, .retry_count = 7, .tos = -1, .windows = true};
	const struct fab_cq_conf cq_conf = {.windows = DEPTH, .send_buffers = DEPTH};
	const struct fab_driver *driver = fab_driver_find(name, address);
	struct o2_error error;

	if (driver == NULL)
		errx(EXIT_FAILURE, "no driver is called %s", name);
	if (driver->open(&conf, &end->dev, &error) != 0 ||
	    end->dev->ops->listen(end->dev, &error) != 0 ||
	    end->dev->ops->cq_create(end->dev, &cq_conf, &end->cq, &error) != 0)
		errx(EXIT_FAILURE, "%s", error.text);
	end->burst = end->dev->burst;
}

static void
await(struct driver_end *end, enum fab_event_type type)
{
	struct fab_event event;

	while (!end->dev->ops->next_event(end->dev, &event))
		if (poll(&(struct pollfd){.fd = end->dev->fd, .events = POLLIN}, 1, PATIENCE_MS) !=
		    1)
			errx(EXIT_FAILURE, "event %d never came", type);
	if (event.type != type)
		errx(EXIT_FAILURE, "got event %d, not %d", event.type, type);
	end->ep = event.ep;
}

static void
create_qp(struct driver_end *end)
{
	const struct fab_qp_conf conf = {.sends = DEPTH, .receives = DEPTH};

	if (end->dev->ops->qp_create(end->ep, end->cq, &conf, &end->qp) != 0)
		errx(EXIT_FAILURE, "cannot create a QP");
	end->burst->qp_attach(end->qp);
}

void
subject_open(int argc, char **argv)
{
	if (argc != 1)
		errx(EXIT_FAILURE, "name a driver");
	message_size = sizeof(message);
	open_end(&sender, argv[0], SENDER_ADDRESS);
	open_end(&receiver, argv[0], RECEIVER_ADDRESS);
	if (sender.dev->ops->resolve(sender.dev, RECEIVER_ADDRESS, &sender.ep) != 0)
		errx(EXIT_FAILURE, "cannot resolve the receiver");
	await(&sender, FAB_EV_RESOLVED);
	create_qp(&sender);
	sender.dev->ops->connect(sender.ep, "", 1);
	await(&receiver, FAB_EV_REQUEST);
	create_qp(&receiver);
	receiver.dev->ops->accept(receiver.ep, "", 1);
	await(&sender, FAB_EV_ESTABLISHED);
	await(&receiver, FAB_EV_ESTABLISHED);
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	const struct fab_burst_ops *ops = sender.burst;
	struct fab_qp *qp = sender.qp;
	struct fab_wc wc;

	if (ops->cq_poll(sender.cq, &wc, 1) == 1 && wc.type != FAB_WC_SENT)
		errx(EXIT_FAILURE, "a send failed");
	while (burst-- > 0) {
		void *buffer = ops->send_begin(qp, message_size);

		if (buffer == NULL)
			errx(EXIT_FAILURE, "the send queue is full");
		tally_write(tally, message);
		memcpy(buffer, message, message_size);
		ops->send_end(qp, message_size);
	}
	ops->flush(qp);
}

void
subject_receive(struct tally *tally, unsigned int burst)
{
	const struct fab_burst_ops *ops = receiver.burst;
	struct fab_wc wcs[BURST_MAX];
	uint32_t ids[BURST_MAX];
	int count = ops->cq_poll(receiver.cq, wcs, burst);

	for (int i = 0; i < count; i++) {
		if (wcs[i].type != FAB_WC_RECV)
			errx(EXIT_FAILURE, "a receive failed");
		tally_read(tally, wcs[i].buffer, wcs[i].length, DRIVER_MESSAGE_SIZE);
		ids[i] = wcs[i].id;
	}
	if (count > 0)
		ops->recv_release(receiver.qp, ids, count);
}

/* The end of the process closes the devices. */
void
subject_close(void)
{
}
