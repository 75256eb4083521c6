/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating a CQ: its hardware CQs, its pools of send buffers and windows, and its SRQ. */
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_common.h>

#include "control.h"

#define SEND_BUFFERS_MIN 16U
/*
 * Every poll looks at every hardware CQ, so each new one is much larger than the last. Sizes are
 * one less than a power of two, because devices round up to that.
 */
#define FIRST_HW_CQ_SIZE 4095U
#define HW_CQ_GROWTH 8U
#define HW_CQ_SIZE_WANTED_MAX ((1U << 20) - 1)

static void
hw_cq_destroy(struct verbs_hw_cq *hw_cq)
{
	if (hw_cq->ibv != NULL)
		ibv_destroy_cq(hw_cq->ibv);
	free(hw_cq);
}

static int
hw_cq_add(struct verbs_cq *cq, uint32_t size)
{
	struct verbs_hw_cq *hw_cq = verbs_zalloc(cq->datapath->hw_cq_size);
	struct ibv_context *context = cq->dev->context;
	/* Spread the interrupts, by a number that differs among CQs: the file descriptor. */
	int vector = cq->base.fd % RTE_MAX(context->num_comp_vectors, 1);
	int status = 0;

	if (hw_cq == NULL)
		return -ENOMEM;
	hw_cq->cq = cq;
	hw_cq->index = cq->hw_cq_count;
	errno = 0;
	hw_cq->ibv = (cq->datapath->create_cq != NULL ? cq->datapath->create_cq : ibv_create_cq)(
		context, size, hw_cq, cq->channel, vector);
	if (hw_cq->ibv == NULL) {
		status = verbs_errno();
	} else {
		hw_cq->size = hw_cq->ibv->cqe;
		/* Every buffer of the shared receive queue might complete on this one CQ. */
		hw_cq->room = hw_cq->size - cq->shared.count;
		if (cq->datapath->hw_cq_start != NULL)
			status = cq->datapath->hw_cq_start(hw_cq);
	}
	if (status != 0)
		hw_cq_destroy(hw_cq);
	else
		cq->hw_cqs[cq->hw_cq_count++] = hw_cq;
	return status;
}

/* Add a hardware CQ with room for at least this many entries, and for more if the device allows. */
static int
grow(struct verbs_cq *cq, uint32_t entries)
{
	uint32_t least = entries + cq->shared.count, most = cq->dev->limits.max_cqe;
	uint32_t size = FIRST_HW_CQ_SIZE;

	if (least > most)
		return -ENOMEM;
	if (cq->hw_cq_count == VERBS_HW_CQS_MAX)
		return -ENOSPC;
	for (uint32_t i = 0; i < cq->hw_cq_count && size < HW_CQ_SIZE_WANTED_MAX; i++)
		size = RTE_MIN((size + 1) * HW_CQ_GROWTH - 1, HW_CQ_SIZE_WANTED_MAX);
	size = RTE_MIN(size + cq->shared.count, most);
	for (; size > least; size /= 2)
		if (hw_cq_add(cq, size) == 0)
			return 0;
	return hw_cq_add(cq, least) == 0 ? 0 : -ENOSPC;
}

/* Reserve room for all the completions of a QP, so that its hardware CQ can never overflow. */
int
verbs_cq_reserve(struct verbs_cq *cq, uint32_t entries, struct verbs_hw_cq **out)
{
	uint32_t index = 0;

	while (index < cq->hw_cq_count && cq->hw_cqs[index]->room < entries)
		index++;
	if (index == cq->hw_cq_count) {
		int status = grow(cq, entries);

		if (status != 0)
			return status;
	}
	*out = cq->hw_cqs[index];
	(*out)->room -= entries;
	return 0;
}

int
verbs_window_open(struct verbs_cq *cq, struct verbs_pool_item *item)
{
	errno = 0;
	item->window = ibv_alloc_mw(cq->dev->pd, IBV_MW_TYPE_2);
	if (item->window == NULL)
		return verbs_errno();
	item->rkey = item->window->rkey;
	return 0;
}

void
verbs_window_close(struct verbs_pool_item *item)
{
	if (item->window != NULL)
		ibv_dealloc_mw(item->window);
	item->window = NULL;
}

static int
open_windows(struct verbs_cq *cq, struct o2_error *error)
{
	for (uint32_t i = 0; i < cq->window_count; i++) {
		int status = verbs_window_open(cq, &cq->windows[i]);

		if (status != 0)
			return error_set(
				error, status,
				"%s gave only %u of %u memory windows: %s; lower the option "
				"windows",
				cq->dev->base.name, i, cq->window_count, strerror(-status));
		TAILQ_INSERT_TAIL(&cq->free_windows, &cq->windows[i], link);
	}
	return 0;
}

static int
open_shared_queue(struct verbs_cq *cq, struct o2_error *error)
{
	struct ibv_srq_init_attr attr = {.attr = {.max_wr = cq->shared.count, .max_sge = 1}};
	struct verbs_dev *dev = cq->dev;

	if (cq->shared.count == 0)
		return 0;
	errno = EINVAL;
	cq->srq = ibv_create_srq(dev->pd, &attr);
	if (cq->srq == NULL)
		return error_set(error, verbs_errno(),
		                 "%s cannot make a shared receive queue of %u buffers: %m; lower "
		                 "srq, or set srq=0",
		                 dev->base.name, cq->shared.count);
	atomic_fetch_or(&cq->deferred, VERBS_DEFERRED_RESTART);
	return verbs_region_register(dev, &cq->shared.region, IBV_ACCESS_LOCAL_WRITE, error);
}

/* Make the CQ's device objects, when it is created and again on resume. */
int
verbs_cq_start(struct verbs_cq *cq, struct o2_error *error)
{
	struct verbs_dev *dev = cq->dev;
	int status;

	cq->qp_pd = dev->pd;
	cq->channel = ibv_create_comp_channel(dev->context);
	if (cq->channel == NULL || verbs_watch_fd(cq->base.fd, cq->channel->fd) != 0)
		return error_set(error, verbs_errno(), "cannot make a completion channel: %m");
	status = verbs_region_register(dev, &cq->send_region, IBV_ACCESS_LOCAL_WRITE, error);
	if (status == 0)
		status = open_windows(cq, error);
	if (status == 0)
		status = open_shared_queue(cq, error);
	if (status != 0)
		return status;
	status = cq->datapath->cq_start != NULL ? cq->datapath->cq_start(cq) : 0;
	cq->started = status == 0;
	/* So that a device with no CQ to give fails now, and not at the first connection. */
	if (status == 0)
		status = grow(cq, 1);
	if (status != 0)
		return error_set(error, status, "cannot set up a queue on %s: %s", dev->base.name,
		                 strerror(-status));
	return 0;
}

/* This also undoes a start that failed midway. */
void
verbs_cq_stop(struct verbs_cq *cq)
{
	while (cq->hw_cq_count > 0)
		hw_cq_destroy(cq->hw_cqs[--cq->hw_cq_count]);
	cq->hw_cqs_polled = 0;
	cq->next_hw_cq = 0;
	cq->epoch++;
	if (cq->started && cq->datapath->cq_stop != NULL)
		cq->datapath->cq_stop(cq);
	cq->started = false;

	if (cq->srq != NULL)
		ibv_destroy_srq(cq->srq);
	cq->srq = NULL;
	TAILQ_INIT(&cq->free_windows);
	for (uint32_t i = 0; i < cq->window_count; i++)
		verbs_window_close(&cq->windows[i]);
	verbs_region_deregister(&cq->shared.region);
	verbs_region_deregister(&cq->send_region);
	if (cq->channel != NULL) {
		epoll_ctl(cq->base.fd, EPOLL_CTL_DEL, cq->channel->fd, NULL);
		ibv_destroy_comp_channel(cq->channel);
	}
	cq->channel = NULL;
}

static int
alloc_pools(struct verbs_cq *cq, const struct fab_cq_conf *conf)
{
	const struct verbs_dev *dev = cq->dev;
	uint32_t buffers = RTE_MAX(conf->send_buffers, SEND_BUFFERS_MIN);

	cq->buffers = calloc(buffers, sizeof(*cq->buffers));
	cq->windows = calloc(conf->windows + 1, sizeof(*cq->windows));
	if (cq->buffers == NULL || cq->windows == NULL ||
	    verbs_region_map(dev, &cq->send_region, (size_t)buffers * FAB_MESSAGE_MAX) != 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < buffers; i++) {
		cq->buffers[i].buffer = cq->send_region.addr + (size_t)i * FAB_MESSAGE_MAX;
		TAILQ_INSERT_TAIL(&cq->free_buffers, &cq->buffers[i], link);
	}
	cq->free_buffer_count = buffers;
	cq->window_count = dev->base.windows ? conf->windows : 0;
	if (conf->shared_receives == 0)
		return 0;
	return verbs_receives_alloc(dev, &cq->shared, conf->shared_receives);
}

static int
set_up(struct verbs_cq *cq, const struct fab_cq_conf *conf, struct o2_error *error)
{
	const struct ibv_device_attr *limits = &cq->dev->limits;
	/* Half of a hardware CQ is kept for the QPs' sends. */
	uint32_t shared_max = RTE_MIN(limits->max_srq_wr, limits->max_cqe / 2);

	cq->base.fd = epoll_create1(EPOLL_CLOEXEC);
	cq->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (cq->base.fd < 0 || cq->wake < 0 || verbs_watch_fd(cq->base.fd, cq->wake) != 0)
		return error_set(error, verbs_errno(),
		                 "cannot make a queue's file descriptors: %m");
	if (conf->shared_receives > 0 && shared_max == 0)
		return error_set(error, -EOPNOTSUPP, "%s has no shared receive queues: set srq=0",
		                 cq->dev->base.name);
	if (conf->shared_receives > shared_max)
		return error_set(error, -ERANGE,
		                 "a shared receive queue on %s holds at most %u buffers, not %u",
		                 cq->dev->base.name, shared_max, conf->shared_receives);
	if (alloc_pools(cq, conf) != 0)
		return error_set(error, -ENOMEM, "out of memory for a queue's buffers");
	return verbs_cq_start(cq, error);
}

int
verbs_cq_create(struct fab_dev *base, const struct fab_cq_conf *conf, struct fab_cq **out,
                struct o2_error *error)
{
	struct verbs_dev *dev = verbs_dev_of(base);
	struct verbs_cq *cq = verbs_zalloc(dev->datapath->cq_size);
	int status;

	if (cq == NULL)
		return error_set(error, -ENOMEM, "out of memory");
	cq->dev = dev;
	cq->datapath = dev->datapath;
	TAILQ_INIT(&cq->free_buffers);
	TAILQ_INIT(&cq->free_windows);
	TAILQ_INIT(&cq->ending);
	LIST_INSERT_HEAD(&dev->cqs, cq, link);
	status = set_up(cq, conf, error);
	if (status != 0)
		verbs_cq_destroy(&cq->base);
	else
		*out = &cq->base;
	return status;
}

void
verbs_cq_destroy(struct fab_cq *base)
{
	struct verbs_cq *cq = verbs_cq_of(base);

	verbs_cq_stop(cq);
	LIST_REMOVE(cq, link);
	verbs_receives_free(&cq->shared);
	verbs_region_unmap(&cq->send_region);
	free(cq->windows);
	free(cq->buffers);
	if (cq->wake >= 0)
		close(cq->wake);
	if (base->fd >= 0)
		close(base->fd);
	free(cq);
}
