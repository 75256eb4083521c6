/* SPDX-License-Identifier: BSD-3-Clause */
/* Subject: 8-byte active messages over UCX's rc_mlx5, at its lowest layer, UCT. */
#include <err.h>
#include <stdlib.h>
#include <uct/api/uct.h>

#include "count.h"

#define ADDRESS_MAX 256
#define HANDLER_ID 0

#define MUST_SUCCEED(call) ((call) == UCS_OK ? (void)0 : errx(EXIT_FAILURE, "failed: %s", #call))

static struct ucx_end {
	ucs_async_context_t *async;
	uct_worker_h worker;
	uct_iface_h iface;
	uct_ep_h ep;
} sender, receiver;

static uct_md_h domain;
static struct tally *receiving;

static ucs_status_t
on_message(void *arg, void *data, size_t length, unsigned int flags)
{
	(void)arg, (void)flags;
	tally_read(receiving, data, length, sizeof(uint64_t));
	return UCS_OK;
}

static void
open_domain(void)
{
	uct_component_h *components;
	uct_md_config_t *config;
	unsigned int count;

	MUST_SUCCEED(uct_query_components(&components, &count));
	for (unsigned int i = 0; i < count; i++) {
		uct_component_attr_t attr = {.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};

		MUST_SUCCEED(uct_component_query(components[i], &attr));
		if (strcmp(attr.name, "ib") != 0)
			continue;
		MUST_SUCCEED(uct_md_config_read(components[i], NULL, NULL, &config));
		MUST_SUCCEED(uct_md_open(components[i], "mlx5_0", config, &domain));
		uct_config_release(config);
	}
	uct_release_component_list(components);
	if (domain == NULL)
		errx(EXIT_FAILURE, "UCX has no InfiniBand component");
}

static void
open_end(struct ucx_end *end)
{
	const uct_iface_params_t params = {
		.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE | UCT_IFACE_PARAM_FIELD_DEVICE,
		.open_mode = UCT_IFACE_OPEN_MODE_DEVICE,
		.mode.device = {.tl_name = "rc_mlx5", .dev_name = "mlx5_0:1"},
	};
	uct_ep_params_t ep_params = {.field_mask = UCT_EP_PARAM_FIELD_IFACE};
	uct_iface_config_t *config;

	MUST_SUCCEED(ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &end->async));
	MUST_SUCCEED(uct_worker_create(end->async, UCS_THREAD_MODE_SINGLE, &end->worker));
	MUST_SUCCEED(uct_md_iface_config_read(domain, "rc_mlx5", NULL, NULL, &config));
	MUST_SUCCEED(uct_iface_open(domain, end->worker, &params, config, &end->iface));
	uct_config_release(config);
	MUST_SUCCEED(uct_iface_set_am_handler(end->iface, HANDLER_ID, on_message, NULL, 0));
	uct_iface_progress_enable(end->iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
	ep_params.iface = end->iface;
	MUST_SUCCEED(uct_ep_create(&ep_params, &end->ep));
}

static void
connect_end(struct ucx_end *end, struct ucx_end *peer)
{
	uint8_t device[ADDRESS_MAX], ep[ADDRESS_MAX];

	MUST_SUCCEED(uct_iface_get_device_address(peer->iface, (void *)device));
	MUST_SUCCEED(uct_ep_get_address(peer->ep, (void *)ep));
	MUST_SUCCEED(uct_ep_connect_to_ep(end->ep, (void *)device, (void *)ep));
}

void
subject_open(int argc, char **argv)
{
	(void)argc, (void)argv;
	open_domain();
	open_end(&sender);
	open_end(&receiver);
	connect_end(&sender, &receiver);
	connect_end(&receiver, &sender);
}

void
subject_send(struct tally *tally, unsigned int burst)
{
	while (uct_worker_progress(sender.worker) > 0)
		;
	while (burst-- > 0 &&
	       uct_ep_am_short(sender.ep, HANDLER_ID, tally->sent, NULL, 0) == UCS_OK)
		tally->sent++;
}

/* One call of progress delivers one message. */
void
subject_receive(struct tally *tally, unsigned int burst)
{
	receiving = tally;
	while (burst-- > 0 && uct_worker_progress(receiver.worker) > 0)
		;
}

static void
close_end(struct ucx_end *end)
{
	uct_ep_destroy(end->ep);
	uct_iface_close(end->iface);
	uct_worker_destroy(end->worker);
	ucs_async_context_destroy(end->async);
}

void
subject_close(void)
{
	close_end(&sender);
	close_end(&receiver);
	uct_md_close(domain);
}
