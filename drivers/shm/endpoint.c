/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection's life on its link: REQUEST, ACCEPT and READY, then DISCONNECT. The link itself ends
 * only when the peer destroys its endpoint or dies, which is how we know that it has let go.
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

/* There are no ports here, but callers ask whether the dialler was privileged. */
#define PRIVILEGED_PORT 1023
#define ORDINARY_PORT 49152

static struct shm_ep *
create(struct shm_dev *dev, enum shm_ep_state state)
{
	struct shm_ep *ep = calloc(1, sizeof(*ep));

	if (ep != NULL) {
		ep->dev = dev;
		ep->state = state;
		ep->link = -1;
		ep->peer.wake_fd = -1;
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

/* Links are read only while no event waits, so an endpoint has one at most. */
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
	eventfd_write(ep->dev->kick_fd, 1);
	return &ep->event;
}

static int
watch_link(struct shm_ep *ep, int link)
{
	struct epoll_event watch = {EPOLLIN, {.ptr = ep}};

	ep->link = link;
	return epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_ADD, link, &watch) == 0 ? 0 : -errno;
}

static void
unwatch_link(struct shm_ep *ep)
{
	if (ep->link >= 0)
		epoll_ctl(ep->dev->dev.fd, EPOLL_CTL_DEL, ep->link, NULL);
}

static int
map_peer(struct shm_ep *ep, const struct shm_shape *shape, struct shm_fds *fds)
{
	struct shm_side *peer = &ep->peer;

	if (fds->count != SHM_HELLO_FDS || shape->slot >= SHM_SLOTS ||
	    !rte_is_power_of_2(shape->ring_size) || shape->ring_size < SHM_LINE / sizeof(uint32_t))
		return -EPROTO;
	peer->shape = *shape;
	peer->inbox = shm_segment_map(fds->at[SHM_FD_INBOX], shm_inbox_size(shape));
	peer->bell = shm_segment_map(fds->at[SHM_FD_BELL], shm_bell_size(shape->pooled));
	if (peer->inbox == NULL || peer->bell == NULL)
		return -ENOMEM;
	peer->buffers = RTE_PTR_ADD(peer->inbox, shm_buffers_offset(shape));
	peer->wake_fd = fds->at[SHM_FD_WAKE];
	fds->at[SHM_FD_WAKE] = -1;
	return 0;
}

static void
unmap_peer(struct shm_ep *ep)
{
	if (ep->peer.inbox != NULL)
		munmap(ep->peer.inbox, shm_inbox_size(&ep->peer.shape));
	if (ep->peer.bell != NULL)
		munmap(ep->peer.bell, shm_bell_size(ep->peer.shape.pooled));
	if (ep->peer.wake_fd >= 0)
		close(ep->peer.wake_fd);
	ep->peer = (struct shm_side){.wake_fd = -1};
}

static void
link_qp(struct shm_ep *ep)
{
	ep->qp->peer = ep->peer;
	atomic_store(&ep->qp->linked, true);
}

static int
send_bare(struct shm_ep *ep, enum shm_note_type type)
{
	struct shm_note note = {.type = type};

	return shm_link_send(ep->link, &note, NULL);
}

static void
fill_hello(struct shm_note *note, enum shm_note_type type, const void *data, uint8_t length)
{
	memset(note, 0, sizeof(*note));
	note->type = type;
	note->hello.data_length = RTE_MIN(length, FAB_PRIVATE_MAX);
	if (length > 0)
		memcpy(note->hello.data, data, note->hello.data_length);
}

/* Hand our inbox and bell to the peer. */
static int
send_hello(struct shm_ep *ep, enum shm_note_type type, const void *data, uint8_t length)
{
	const struct fab_dev_conf *conf = &ep->dev->conf;
	struct shm_qp *qp = ep->qp;
	struct shm_fds fds = {SHM_HELLO_FDS, {qp->inbox_fd, qp->cq->bell_fd, qp->cq->cq.fd}};
	struct shm_note note;

	fill_hello(&note, type, data, length);
	note.hello.shape = qp->own.shape;
	note.hello.addr = conf->addr;
	note.hello.port =
		conf->privileged_source && geteuid() == 0 ? PRIVILEGED_PORT : ORDINARY_PORT;

	int rc = shm_link_send(ep->link, &note, &fds);

	close(qp->inbox_fd);
	qp->inbox_fd = -1;
	return rc;
}

/* The peer has gone, or the connection cannot go on: tell whoever does not know yet. */
static void
end(struct shm_ep *ep, int reason)
{
	enum shm_ep_state state = ep->state;
	bool by_peer = reason == -ECONNRESET || reason == -EPIPE;

	if (state == SHM_EP_ENDED)
		return;
	if (!by_peer && ep->link >= 0)
		send_bare(ep, SHM_NOTE_DISCONNECT);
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

	int link = shm_link_dial(ep->dev->space, ep->addr, ep->dev->conf.service);

	/* Another user's socket under that name is no listener of ours. */
	if (link == -ECONNREFUSED || link == -EPERM) {
		ep->state = SHM_EP_ENDED;
		raise_event(ep, FAB_EV_REJECTED, NULL)->reject = FAB_REJECT_NO_LISTENER;
		return 0;
	}
	ep->state = SHM_EP_DIALLING;

	int rc = link < 0 ? link : watch_link(ep, link);

	if (rc == 0)
		rc = send_hello(ep, SHM_NOTE_REQUEST, data, length);
	if (rc != 0)
		end(ep, rc);
	return 0;
}

int
shm_accept(struct fab_ep *fab_ep, const void *data, uint8_t length)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	if (ep->state != SHM_EP_REQUESTED || ep->qp == NULL)
		return ep->state == SHM_EP_ENDED ? -ECONNRESET : -EINVAL;
	link_qp(ep);
	ep->state = SHM_EP_ACCEPTED;

	int rc = send_hello(ep, SHM_NOTE_ACCEPT, data, length);

	if (rc != 0)
		end(ep, rc);
	return 0;
}

void
shm_reject(struct fab_ep *fab_ep, const void *data, uint8_t length)
{
	struct shm_ep *ep = shm_ep(fab_ep);
	struct shm_note note;

	if (ep->state != SHM_EP_REQUESTED)
		return;
	fill_hello(&note, SHM_NOTE_REJECT, data, length);
	shm_link_send(ep->link, &note, NULL);
	ep->state = SHM_EP_ENDED;
}

void
shm_disconnect(struct fab_ep *fab_ep)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	shm_reject(fab_ep, NULL, 0);
	atomic_store(&ep->qp->disconnected, true);
	shm_close(ep->qp, -ECANCELED, -ECONNRESET);
	/* If the link is full, its end will tell the peer instead. */
	if (ep->state != SHM_EP_ENDED && ep->link >= 0)
		send_bare(ep, SHM_NOTE_DISCONNECT);
	ep->state = SHM_EP_ENDED;
}

void
shm_ep_free(struct shm_ep *ep)
{
	if (ep->lender != NULL)
		shm_return_loans(ep->lender, ep->on_loan);
	unmap_peer(ep);
	unwatch_link(ep);
	if (ep->link >= 0)
		close(ep->link);
	TAILQ_REMOVE(&ep->dev->eps, ep, entry);
	free(ep->lent);
	free(ep);
}

void
shm_ep_destroy(struct fab_ep *fab_ep)
{
	struct shm_ep *ep = shm_ep(fab_ep);

	shm_reject(fab_ep, NULL, 0);
	drop_event(ep);
	if (ep->lender == NULL || ep->peer_gone) {
		shm_ep_free(ep);
		return;
	}
	/* A peer that was stopped halfway through a send will finish it when it runs again. */
	ep->state = SHM_EP_LINGERING;
	unmap_peer(ep);
	shutdown(ep->link, SHUT_WR);
}

void
shm_ep_arrive(struct shm_dev *dev, int link)
{
	struct shm_ep *ep = create(dev, SHM_EP_ARRIVING);

	if (ep == NULL)
		close(link);
	else if (watch_link(ep, link) != 0)
		shm_ep_free(ep);
}

static int
take_request(struct shm_ep *ep, const struct shm_note *note, struct shm_fds *fds)
{
	int rc = note->type == SHM_NOTE_REQUEST ? map_peer(ep, &note->hello.shape, fds) : -EPROTO;

	if (rc == 0) {
		ep->state = SHM_EP_REQUESTED;
		raise_event(ep, FAB_EV_REQUEST, &note->hello);
	}
	return rc;
}

static int
take_answer(struct shm_ep *ep, const struct shm_note *note, struct shm_fds *fds)
{
	if (note->type == SHM_NOTE_REJECT) {
		ep->state = SHM_EP_ENDED;
		raise_event(ep, FAB_EV_REJECTED, &note->hello)->reject = FAB_REJECT_BY_PEER;
		return 0;
	}

	int rc = note->type == SHM_NOTE_ACCEPT ? map_peer(ep, &note->hello.shape, fds) : -EPROTO;

	if (rc != 0)
		return rc;
	link_qp(ep);
	/* If the peer has gone since, the link says so next. */
	send_bare(ep, SHM_NOTE_READY);
	ep->state = SHM_EP_ESTABLISHED;
	raise_event(ep, FAB_EV_ESTABLISHED, &note->hello);
	return 0;
}

static int
take_region_note(struct shm_ep *ep, const struct shm_note *note, const struct shm_fds *fds)
{
	switch (note->type) {
	case SHM_NOTE_BORROW:
		ep->to_lend = note->region.key;
		return shm_lend(ep);
	case SHM_NOTE_LEND:
		return shm_source_map(ep->qp, &note->region, fds);
	case SHM_NOTE_RECALL:
		shm_source_unmap(ep->qp, note->region.key);
		return 0;
	default:
		return -EPROTO;
	}
}

static int
take_note(struct shm_ep *ep, const struct shm_note *note, struct shm_fds *fds)
{
	if (ep->state == SHM_EP_ARRIVING)
		return take_request(ep, note, fds);
	if (ep->state >= SHM_EP_ENDED)
		return 0;
	if (note->type == SHM_NOTE_DISCONNECT || (ep->qp == NULL && ep->state != SHM_EP_REQUESTED))
		return -ECONNRESET;
	if (ep->state == SHM_EP_DIALLING)
		return take_answer(ep, note, fds);
	if (ep->state == SHM_EP_ESTABLISHED)
		return take_region_note(ep, note, fds);
	if (ep->state != SHM_EP_ACCEPTED || note->type != SHM_NOTE_READY)
		return -EPROTO;
	ep->state = SHM_EP_ESTABLISHED;
	raise_event(ep, FAB_EV_ESTABLISHED, NULL);
	return 0;
}

static int
read_link(struct shm_ep *ep)
{
	struct shm_note note;
	struct shm_fds fds;
	int rc = shm_link_receive(ep->link, &note, &fds);

	if (rc == -ECONNRESET) {
		ep->peer_gone = true;
		unwatch_link(ep);
	} else if (rc == 0) {
		rc = take_note(ep, &note, &fds);
	}
	shm_fds_close(&fds);
	return rc == -EAGAIN ? 0 : rc;
}

/* events is what epoll said of the link: EPOLLOUT sends what the peer is owed. May free ep. */
void
shm_ep_serve(struct shm_ep *ep, uint32_t events)
{
	int rc = events & ~EPOLLOUT ? read_link(ep) : shm_lend(ep);

	if (rc == 0)
		return;
	if (ep->state == SHM_EP_ARRIVING) {
		if (rc != -ECONNRESET)
			shm_log_refusal(ep->dev, rc);
		shm_ep_free(ep);
	} else if (ep->state != SHM_EP_LINGERING) {
		end(ep, rc);
	} else if (ep->peer_gone) {
		shm_ep_free(ep);
	}
}
