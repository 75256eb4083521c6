/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection's life on its socket: the packets CONNECT, ACCEPT and READY, and later DISCONNECT.
 * The socket itself ends only when the peer destroys its endpoint or dies. Only then is it certain
 * that the peer no longer writes to our memory.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "segment.h"
#include "shm.h"

/* A Unix socket has no port number, but the caller asks whether a dialler was privileged. */
#define PRIVILEGED_PORT 1023
#define ORDINARY_PORT 49152

static struct shm_ep *
create(struct shm_dev *dev, enum shm_ep_state state)
{
	struct shm_ep *ep = calloc(1, sizeof(*ep));

	if (ep != NULL) {
		ep->dev = dev;
		ep->state = state;
		ep->sock = -1;
		ep->peer.wakeup_fd = -1;
		TAILQ_INSERT_TAIL(&dev->eps, ep, entry);
	}
	return ep;
}

static void
drop_event(struct shm_ep *ep)
{
	if (ep->has_event)
		TAILQ_REMOVE(&ep->dev->eventful, ep, event_entry);
	ep->has_event = false;
}

/*
 * Queue an event for next_event. Sockets are read only while no event waits, so an endpoint has one
 * event at most.
 */
static struct fab_event *
raise_event(struct shm_ep *ep, enum fab_event_type type, const struct shm_hello *hello)
{
	drop_event(ep);
	ep->has_event = true;
	ep->event = (struct fab_event){.type = type, .ep = &ep->ep};
	if (hello != NULL) {
		ep->event.addr = hello->addr;
		ep->event.port = hello->port;
		ep->event.data_length = RTE_MIN(hello->data_length, FAB_PRIVATE_MAX);
		memcpy(ep->event.data, hello->data, ep->event.data_length);
	}
	TAILQ_INSERT_TAIL(&ep->dev->eventful, ep, event_entry);
	eventfd_write(ep->dev->work_fd, 1);
	return &ep->event;
}

static int
watch_socket(struct shm_ep *ep, int sock)
{
	struct epoll_event watch = {EPOLLIN, {.ptr = ep}};

	ep->sock = sock;
	return epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_ADD, sock, &watch) == 0 ? 0 : -errno;
}

static void
unwatch_socket(struct shm_ep *ep)
{
	if (ep->sock >= 0)
		epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_DEL, ep->sock, NULL);
}

/* Check the peer's hello, map its inbox and doorbell, and keep its eventfd. */
static int
map_peer(struct shm_ep *ep, const struct shm_hello *hello, struct shm_fds *fds)
{
	const struct shm_shape *shape = &hello->shape;
	struct shm_side *peer = &ep->peer;

	if (fds->count != SHM_HELLO_FDS || shape->qp_index >= SHM_MAX_QPS ||
	    !rte_is_power_of_2(shape->ring_size) || shape->ring_size < SHM_LINE / sizeof(uint32_t))
		return -EPROTO;
	peer->shape = *shape;
	peer->ring_mask = shape->ring_size - 1;
	peer->batch_max = hello->takes_batches ? SHM_BATCH_MAX : 1;
	peer->inbox = shm_segment_map(fds->at[SHM_FD_INBOX], shm_inbox_size(shape));
	peer->doorbell =
		shm_segment_map(fds->at[SHM_FD_DOORBELL], shm_doorbell_size(shape->pooled));
	if (peer->inbox == NULL || peer->doorbell == NULL)
		return -ENOMEM;
	peer->buffers = RTE_PTR_ADD(peer->inbox, shm_buffers_offset(shape));
	peer->wakeup_fd = fds->at[SHM_FD_WAKEUP];
	fds->at[SHM_FD_WAKEUP] = -1;
	return 0;
}

static void
unmap_peer(struct shm_ep *ep)
{
	if (ep->peer.inbox != NULL)
		munmap(ep->peer.inbox, shm_inbox_size(&ep->peer.shape));
	if (ep->peer.doorbell != NULL)
		munmap(ep->peer.doorbell, shm_doorbell_size(ep->peer.shape.pooled));
	if (ep->peer.wakeup_fd >= 0)
		close(ep->peer.wakeup_fd);
	ep->peer = (struct shm_side){.wakeup_fd = -1};
}

/* From here on, the CQ's thread may use the peer's mappings. */
static void
give_qp_its_peer(struct shm_ep *ep)
{
	ep->qp->peer = ep->peer;
	atomic_store(&ep->qp->peer_mapped, true);
}

static int
send_bare(struct shm_ep *ep, enum shm_packet_type type)
{
	struct shm_packet packet = {.type = type};

	return shm_socket_send(ep->sock, &packet, NULL);
}

static void
fill_hello(struct shm_packet *packet, enum shm_packet_type type, const void *data, uint8_t length)
{
	memset(packet, 0, sizeof(*packet));
	packet->type = type;
	packet->hello.data_length = RTE_MIN(length, FAB_PRIVATE_MAX);
	if (length > 0)
		memcpy(packet->hello.data, data, packet->hello.data_length);
}

/* Send a hello, with the file descriptors of our inbox, doorbell and eventfd. */
static int
send_hello(struct shm_ep *ep, enum shm_packet_type type, const void *data, uint8_t length)
{
	const struct fab_dev_conf *conf = &ep->dev->conf;
	struct shm_qp *qp = ep->qp;
	struct shm_fds fds = {SHM_HELLO_FDS, {qp->inbox_fd, qp->cq->doorbell_fd, qp->cq->cq.fd}};
	struct shm_packet packet;

	fill_hello(&packet, type, data, length);
	packet.hello.shape = qp->own.shape;
	packet.hello.takes_batches = qp->own.batch_max > 1;
	packet.hello.addr = conf->addr;
	packet.hello.port =
		conf->privileged_source && geteuid() == 0 ? PRIVILEGED_PORT : ORDINARY_PORT;

	int rc = shm_socket_send(ep->sock, &packet, &fds);

	close(qp->inbox_fd);
	qp->inbox_fd = -1;
	return rc;
}

/*
 * End a connection whose peer has gone, or that cannot go on for this reason. Tell the peer, the CQ
 * and the caller, as far as they do not know yet.
 */
static void
end(struct shm_ep *ep, int reason)
{
	enum shm_ep_state state = ep->state;
	bool by_peer = reason == -ECONNRESET || reason == -EPIPE;

	if (state == SHM_EP_ENDED)
		return;
	if (!by_peer && ep->sock >= 0)
		send_bare(ep, SHM_PACKET_DISCONNECT);
	if (ep->qp != NULL)
		shm_close(ep->qp, by_peer ? -ECONNRESET : reason, -ECONNRESET);
	ep->state = SHM_EP_ENDED;
	if (state == SHM_EP_ESTABLISHED)
		raise_event(ep, by_peer ? FAB_EV_DISCONNECTED : FAB_EV_QP_ERROR, NULL)->status =
			reason;
	else
		raise_event(ep, FAB_EV_UNREACHABLE, NULL)->status = by_peer ? -ECONNRESET : reason;
}

int
shm_resolve(struct fab_dev *dev, uint32_t addr, struct fab_ep **result)
{
	struct shm_ep *ep = create(shm_dev(dev), SHM_EP_RESOLVED);

	if (ep == NULL)
		return -ENOMEM;
	ep->addr = addr;
	raise_event(ep, FAB_EV_RESOLVED, NULL);
	*result = &ep->ep;
	return 0;
}

int
shm_connect(struct fab_ep *fab_ep, const void *data, uint8_t length)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	if (ep->state != SHM_EP_RESOLVED || ep->qp == NULL)
		return -EINVAL;

	int sock = shm_socket_dial(ep->dev->space, ep->addr, ep->dev->conf.service);

	/* Another user's socket under that name is no listener of ours. */
	if (sock == -ECONNREFUSED || sock == -EPERM) {
		ep->state = SHM_EP_ENDED;
		raise_event(ep, FAB_EV_REJECTED, NULL)->reject = FAB_REJECT_NO_LISTENER;
		return 0;
	}
	ep->state = SHM_EP_DIALLING;

	int rc = sock < 0 ? sock : watch_socket(ep, sock);

	if (rc == 0)
		rc = send_hello(ep, SHM_PACKET_CONNECT, data, length);
	/* A listener that has hung up already may have said why, which the next read finds. */
	if (rc != 0 && rc != -EPIPE && rc != -ECONNRESET)
		end(ep, rc);
	return 0;
}

int
shm_accept(struct fab_ep *fab_ep, const void *data, uint8_t length)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	if (ep->state != SHM_EP_REQUESTED || ep->qp == NULL)
		return ep->state == SHM_EP_ENDED ? -ECONNRESET : -EINVAL;
	give_qp_its_peer(ep);
	ep->state = SHM_EP_ACCEPTED;

	int rc = send_hello(ep, SHM_PACKET_ACCEPT, data, length);

	if (rc != 0) {
		shm_socket_refuse(ep->sock, rc);
		end(ep, rc);
	}
	return 0;
}

void
shm_reject(struct fab_ep *fab_ep, const void *data, uint8_t length)
{
	struct shm_ep *ep = shm_ep(fab_ep);
	struct shm_packet packet;

	if (ep->state != SHM_EP_REQUESTED)
		return;
	fill_hello(&packet, SHM_PACKET_REJECT, data, length);
	shm_socket_send(ep->sock, &packet, NULL);
	ep->state = SHM_EP_ENDED;
}

void
shm_disconnect(struct fab_ep *fab_ep)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	shm_reject(fab_ep, NULL, 0);
	atomic_store(&ep->qp->disconnected, true);
	shm_close(ep->qp, -ECANCELED, -ECONNRESET);
	/* If the socket is full, the peer finds out when the socket closes. */
	if (ep->state != SHM_EP_ENDED && ep->sock >= 0)
		send_bare(ep, SHM_PACKET_DISCONNECT);
	ep->state = SHM_EP_ENDED;
}

void
shm_ep_free(struct shm_ep *ep)
{
	if (ep->pool_owner != NULL)
		shm_reclaim_offered(ep->pool_owner, ep->first_offered);
	unmap_peer(ep);
	unwatch_socket(ep);
	if (ep->sock >= 0)
		close(ep->sock);
	TAILQ_REMOVE(&ep->dev->eps, ep, entry);
	free(ep->exported);
	free(ep);
}

void
shm_ep_destroy(struct fab_ep *fab_ep)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	shm_reject(fab_ep, NULL, 0);
	drop_event(ep);
	if (ep->pool_owner == NULL || ep->peer_gone) {
		shm_ep_free(ep);
		return;
	}
	/*
	 * A peer that was stopped halfway through a send will finish it when it runs again. So the
	 * pooled buffers that it was offered stay out of use until it closes its socket.
	 */
	ep->state = SHM_EP_LINGERING;
	unmap_peer(ep);
	shutdown(ep->sock, SHUT_WR);
}

/* Make an endpoint for a newly accepted socket. The caller hears of it when its CONNECT comes. */
void
shm_ep_arrive(struct shm_dev *dev, int sock)
{
	struct shm_ep *ep = create(dev, SHM_EP_ARRIVING);

	if (ep == NULL)
		close(sock);
	else if (watch_socket(ep, sock) != 0)
		shm_ep_free(ep);
}

static int
take_request(struct shm_ep *ep, const struct shm_packet *packet, struct shm_fds *fds)
{
	int rc = packet->type == SHM_PACKET_CONNECT ? map_peer(ep, &packet->hello, fds) : -EPROTO;

	if (rc == 0) {
		ep->state = SHM_EP_REQUESTED;
		raise_event(ep, FAB_EV_REQUEST, &packet->hello);
	}
	return rc;
}

static int
take_answer(struct shm_ep *ep, const struct shm_packet *packet, struct shm_fds *fds)
{
	if (packet->type == SHM_PACKET_REJECT) {
		struct fab_event *event = raise_event(ep, FAB_EV_REJECTED, &packet->hello);

		event->status = packet->hello.refusal;
		event->reject = event->status == 0 ? FAB_REJECT_BY_PEER : FAB_REJECT_OTHER;
		ep->state = SHM_EP_ENDED;
		return 0;
	}

	int rc = packet->type == SHM_PACKET_ACCEPT ? map_peer(ep, &packet->hello, fds) : -EPROTO;

	if (rc != 0)
		return rc;
	give_qp_its_peer(ep);
	/* A failure here means that the peer has gone, which the next read reports. */
	send_bare(ep, SHM_PACKET_READY);
	ep->state = SHM_EP_ESTABLISHED;
	raise_event(ep, FAB_EV_ESTABLISHED, &packet->hello);
	return 0;
}

static int
take_region_packet(struct shm_ep *ep, const struct shm_packet *packet, const struct shm_fds *fds)
{
	switch (packet->type) {
	case SHM_PACKET_NEED_REGION:
		ep->to_export = packet->region.key;
		return shm_export_regions(ep);
	case SHM_PACKET_MAP_REGION:
		return shm_source_map(ep->qp, &packet->region, fds);
	case SHM_PACKET_UNMAP_REGION:
		shm_source_unmap(ep->qp, packet->region.key);
		return 0;
	default:
		return -EPROTO;
	}
}

static int
take_packet(struct shm_ep *ep, const struct shm_packet *packet, struct shm_fds *fds)
{
	if (ep->state == SHM_EP_ARRIVING)
		return take_request(ep, packet, fds);
	if (ep->state >= SHM_EP_ENDED)
		return 0;
	if (packet->type == SHM_PACKET_DISCONNECT ||
	    (ep->qp == NULL && ep->state != SHM_EP_REQUESTED))
		return -ECONNRESET;
	if (ep->state == SHM_EP_DIALLING)
		return take_answer(ep, packet, fds);
	if (ep->state == SHM_EP_ESTABLISHED)
		return take_region_packet(ep, packet, fds);
	if (ep->state != SHM_EP_ACCEPTED || packet->type != SHM_PACKET_READY)
		return -EPROTO;
	ep->state = SHM_EP_ESTABLISHED;
	raise_event(ep, FAB_EV_ESTABLISHED, NULL);
	return 0;
}

static int
read_socket(struct shm_ep *ep)
{
	struct shm_packet packet;
	struct shm_fds fds;
	int rc = shm_socket_receive(ep->sock, &packet, &fds);

	if (rc == -ECONNRESET) {
		ep->peer_gone = true;
		unwatch_socket(ep);
	} else if (rc == 0) {
		rc = take_packet(ep, &packet, &fds);
	}
	shm_fds_close(&fds);
	return rc == -EAGAIN ? 0 : rc;
}

/* Handle what epoll reported for the endpoint's socket. This may free the endpoint. */
void
shm_ep_serve(struct shm_ep *ep, uint32_t events)
{
	int rc = events & ~EPOLLOUT ? read_socket(ep) : shm_export_regions(ep);

	if (rc == 0)
		return;
	if (ep->state == SHM_EP_ARRIVING) {
		if (rc != -ECONNRESET) {
			shm_socket_refuse(ep->sock, rc);
			shm_log_refusal(ep->dev, rc);
		}
		shm_ep_free(ep);
	} else if (ep->state != SHM_EP_LINGERING) {
		end(ep, rc);
	} else if (ep->peer_gone) {
		shm_ep_free(ep);
	}
}
