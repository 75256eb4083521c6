/* SPDX-License-Identifier: BSD-3-Clause */
/* Ends and links: see end.h. */
#include "end.h"

#include <arpa/inet.h>
#include <sched.h>
#include <stdlib.h>

/* An odd size, so that bursts end at awkward places. */
#define POLL_BURST 7
#define DRAIN_PATIENCE (200 * MILLISECOND)

uint32_t
end_parse_addr(const char *text)
{
	return ntohl(inet_addr(text));
}

struct fab_dev_conf
end_dev_conf(uint32_t addr)
{
	return (struct fab_dev_conf){
		.addr = addr,
		.service = 9870,
		.retry_count = 5,
		.rnr_retry_count = 6,
		.tos = -1,
		.privileged_source = true,
		.windows = true,
	};
}

struct end *
end_open(const char *driver_name, const struct fab_dev_conf *conf,
         const struct fab_cq_conf *cq_conf)
{
	const struct fab_driver *driver = fab_driver_find(driver_name, conf->addr);
	struct end *end = calloc(1, sizeof(*end));
	struct o2_error error;

	assert_non_null(driver);
	assert_non_null(end);
	if (driver->open(conf, &end->dev, &error) != 0 ||
	    end->dev->ops->cq_create(end->dev, cq_conf, &end->cq, &error) != 0)
		fail_msg("%s", error.text);
	end->ops = end->dev->ops;
	end->burst = end->dev->burst;
	end->addr = conf->addr;
	end->link_up = end->dev->link_up;
	return end;
}

void
end_close_links(struct end *end)
{
	for (unsigned int i = 0; i < end->link_count; i++)
		if (end->links[i].in_use)
			link_close(&end->links[i]);
}

void
end_close(struct end *end)
{
	end_close_links(end);
	end->ops->cq_destroy(end->cq);
	end->ops->close(end->dev);
	if (end->other != NULL)
		end->other->other = NULL;
	free(end);
}

void
end_listen(struct end *end)
{
	struct o2_error error;

	if (end->ops->listen(end->dev, &error) != 0)
		fail_msg("%s", error.text);
}

struct fab_mr *
end_alloc(struct end *end, size_t length, uint32_t flags)
{
	struct fab_mr *mr = NULL;
	struct o2_error error;

	if (end->ops->mr_create(end->dev, NULL, length, flags, &mr, &error) != 0)
		fail_msg("%s", error.text);
	return mr;
}

void
need_bounds_checks(const struct end *end)
{
	if (strstr(end->dev->detail, "Soft-RoCE") == NULL)
		return;
	print_message("Soft-RoCE checks a window's key, but not its bounds\n");
	skip();
}

static struct link *
link_new(struct end *end, struct fab_ep *ep)
{
	struct link *link = end->links;

	while (link->in_use)
		assert_true(++link < end->links + END_LINKS);
	if (link == end->links + end->link_count)
		end->link_count++;
	memset(link, 0, offsetof(struct link, inbox));
	link->end = end;
	link->ep = ep;
	link->in_use = true;
	assert_null(ep->context);
	ep->context = link;
	return link;
}

static void
record_event(struct end *end, const struct fab_event *event)
{
	struct link *link;

	if (event->type == FAB_EV_DEVICE_LOST) {
		end->lost = true;
	} else if (event->type >= FAB_EV_EP_TYPES) {
		end->link_up = event->type == FAB_EV_LINK_UP;
	} else {
		link = event->type == FAB_EV_REQUEST ? link_new(end, event->ep)
		                                     : event->ep->context;
		assert_ptr_equal(link->ep, event->ep);
		link->is_new |= event->type == FAB_EV_REQUEST;
		if (!link->saw[event->type])
			link->events[event->type] = *event;
		link->saw[event->type] = true;
	}
}

static void
record_completion(struct end *end, const struct fab_wc *wc)
{
	struct link *link = &end->links[wc->tag % END_LINKS];

	assert_true(wc->tag < END_LINKS && link->qp != NULL);
	assert_false(link->detached);
	assert_false(link->drained);
	if (wc->type == FAB_WC_RECV) {
		assert_true(link->arrived - link->taken < LINK_INBOX);
		assert_int_equal((uintptr_t)wc->buffer % 8, 0);
		assert_true(wc->length <= fab_message_max(end->dev));
		link->inbox[link->arrived++ % LINK_INBOX] = *wc;
	} else if (wc->type == FAB_WC_SENT) {
		assert_true(wc->done - link->done <= link->posted - link->done);
		link->done = wc->done;
	} else if (wc->type == FAB_WC_ERROR) {
		assert_true(wc->status < 0);
		if (link->error == 0 || link->error == -ECANCELED)
			link->error = wc->status;
	} else {
		assert_int_equal(wc->type, FAB_WC_DRAINED);
		link->drained = true;
	}
}

unsigned int
end_poll(struct end *end)
{
	struct fab_wc wcs[POLL_BURST];
	struct fab_event event;
	unsigned int events = 0;
	int polled;

	for (; end->ops->next_event(end->dev, &event); events++)
		record_event(end, &event);
	polled = end->suspended ? 0 : end->burst->cq_poll(end->cq, wcs, POLL_BURST);
	assert_in_range(polled, 0, POLL_BURST);
	for (int i = 0; i < polled; i++)
		record_completion(end, &wcs[i]);
	return events + polled;
}

void
end_pump(struct end *end)
{
	unsigned int work = end_poll(end);

	if (end->other != NULL)
		work += end_poll(end->other);
	if (end->also != NULL)
		end->also();
	if (work == 0)
		sched_yield();
}

void
end_pump_for(struct end *end, uint64_t nanoseconds)
{
	for (uint64_t until = now_ns() + nanoseconds; now_ns() < until;)
		end_pump(end);
}

struct link *
link_resolve(struct end *end, uint32_t addr)
{
	struct link *link;
	struct fab_ep *ep;

	assert_int_equal(end->ops->resolve(end->dev, addr, &ep), 0);
	link = link_new(end, ep);
	END_WAIT(end, link->saw[FAB_EV_RESOLVED] || link->saw[FAB_EV_UNREACHABLE]);
	return link;
}

struct link *
link_request(struct end *end)
{
	for (struct link *link = end->links; link < end->links + end->link_count; link++) {
		if (link->in_use && link->is_new) {
			link->is_new = false;
			return link;
		}
	}
	return NULL;
}

struct link *
link_await_request(struct end *end)
{
	struct link *link;

	END_WAIT(end, (link = link_request(end)) != NULL);
	return link;
}

int
link_create_qp(struct link *link, uint16_t sends, uint16_t receives)
{
	struct end *end = link->end;
	struct fab_qp_conf conf = {.tag = link - end->links, .sends = sends, .receives = receives};

	return end->ops->qp_create(link->ep, end->cq, &conf, &link->qp);
}

void
link_equip(struct link *link, uint16_t sends, uint16_t receives)
{
	assert_int_equal(link_create_qp(link, sends, receives), 0);
	assert_int_equal(link->qp->tag, link - link->end->links);
	link->end->burst->qp_attach(link->qp);
}

void
link_pair(struct end *end, uint16_t sends, uint16_t receives, struct link **dialler,
          struct link **acceptor)
{
	struct link *out = link_resolve(end, end->other->addr), *in;

	assert_true(out->saw[FAB_EV_RESOLVED]);
	link_equip(out, sends, receives);
	assert_int_equal(end->ops->connect(out->ep, "?", 1), 0);
	in = link_await_request(end->other);
	link_equip(in, sends, receives);
	assert_int_equal(end->other->ops->accept(in->ep, "!", 1), 0);
	END_WAIT(end, out->saw[FAB_EV_ESTABLISHED] && in->saw[FAB_EV_ESTABLISHED]);
	*dialler = out;
	*acceptor = in;
}

void
link_destroy(struct link *link)
{
	struct end *end = link->end;
	uint64_t deadline = now_ns() + DRAIN_PATIENCE;

	if (link->qp != NULL && !link->detached) {
		end->ops->disconnect(link->ep);
		while (!link->drained && now_ns() < deadline)
			end_pump(end);
		end->burst->qp_detach(link->qp);
		link->detached = true;
	}
	if (link->qp != NULL)
		end->ops->qp_destroy(link->qp);
	end->ops->ep_destroy(link->ep);
	link->ep = NULL;
	END_WAIT(end, link->qp == NULL || end->burst->qp_reclaim(link->qp));
}

void
link_close(struct link *link)
{
	if (link->ep != NULL)
		link_destroy(link);
	while (link->taken != link->arrived)
		link_release(link, &link->inbox[link->taken++ % LINK_INBOX]);
	if (link->qp != NULL)
		link->end->ops->qp_free(link->qp);
	link->qp = NULL;
	link->in_use = false;
}

bool
link_is_broken(const struct link *link)
{
	return link->error != 0 || link->saw[FAB_EV_DISCONNECTED] || link->saw[FAB_EV_QP_ERROR];
}

bool
link_try_send(struct link *link, const void *data, uint32_t length)
{
	void *buffer = link->end->burst->send_begin(link->qp, length);

	if (buffer == NULL)
		return false;
	assert_int_equal((uintptr_t)buffer % 4, 0);
	memcpy(buffer, data, length);
	link->end->burst->send_end(link->qp, length);
	link->posted++;
	return true;
}

void
link_flush(struct link *link)
{
	link->end->burst->flush(link->qp);
}

void
link_send(struct link *link, const void *data, uint32_t length)
{
	END_WAIT(link->end, link_try_send(link, data, length));
	link_flush(link);
}

void
link_write(struct link *link, const struct fab_mr *mr, const void *source, uint32_t length,
           uint64_t remote_addr, uint32_t rkey)
{
	END_WAIT(link->end,
	         link->end->burst->write(link->qp, mr, source, length, remote_addr, rkey) == 0);
	link->posted++;
	link_flush(link);
}

struct fab_key
link_bind(struct link *link, const struct fab_mr *mr, void *sink, uint32_t length)
{
	struct fab_key key;

	END_WAIT(link->end, link->end->burst->key_bind(link->qp, mr, sink, length, &key) == 0);
	link->posted++;
	link_flush(link);
	return key;
}

void
link_revoke(struct link *link, const struct fab_key *key)
{
	END_WAIT(link->end, link->end->burst->key_revoke(link->qp, key) == 0);
	link->posted++;
	link_flush(link);
}

void
link_settle(struct link *link)
{
	END_WAIT(link->end, link->done == link->posted || link->error != 0);
	assert_int_equal(link->error, 0);
}

struct fab_wc
link_receive(struct link *link)
{
	END_WAIT(link->end, link->taken != link->arrived);
	return link->inbox[link->taken++ % LINK_INBOX];
}

void
link_release(struct link *link, const struct fab_wc *message)
{
	link->end->burst->recv_release(link->qp, &message->id, 1);
}
