/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a portal entry: posting, taking messages, unlinking, and its events. */
#include <errno.h>

#include "layer.h"
#include "match.h"

#define ENTRY_FLAGS \
	(O2_ENTRY_PUT | O2_ENTRY_GET | O2_ENTRY_TRUNCATE | O2_ENTRY_REMOTE_OFFSET | O2_ENTRY_PID)

/* A handle is the entry's slot, below the low bits of its serial number. */
#define SLOT_BITS 24

/* It lives until its last event has been collected. */
struct entry {
	struct match_entry match;
	uint32_t offset;    /* where the next message goes */
	uint32_t transfers; /* messages that it took, and that have no event yet */
	struct lnet_note unlinked;
};

struct lnet_portals {
	struct match_index index;
	struct lnet_slab entries;
	STAILQ_HEAD(, lnet_note) events;
	struct lnet_msgs lazy[O2_PORTALS];
};

void
lnet_portals_free(struct lnet_portals *portals)
{
	if (portals == NULL)
		return;
	match_fini(&portals->index);
	lnet_slab_fini(&portals->entries);
	free(portals);
}

/* The index takes EAL memory, which a queue that never matches should not cost. */
static struct lnet_portals *
portals_of(struct o2_lnet_queue *lq)
{
	uint32_t capacity = lq->lnet->conf.max_entries;
	struct lnet_portals *portals = lq->portals;

	if (portals != NULL || (portals = calloc(1, sizeof(*portals))) == NULL)
		return portals;
	if (!lnet_slab_init(&portals->entries, capacity, sizeof(struct entry)) ||
	    !match_init(&portals->index, capacity)) {
		lnet_portals_free(portals);
		return NULL;
	}
	STAILQ_INIT(&portals->events);
	for (unsigned int i = 0; i < O2_PORTALS; i++)
		TAILQ_INIT(&portals->lazy[i]);
	return lq->portals = portals;
}

static bool
is_linked(const struct entry *entry)
{
	return entry->match.serial != 0;
}

static void
transferred(struct o2_lnet_queue *lq, struct lnet_msg *msg)
{
	struct entry *entry = msg->context;

	entry->transfers--;
	msg->note =
		(struct lnet_note){.msg = msg, .last = !is_linked(entry) && entry->transfers == 0};
	STAILQ_INSERT_TAIL(&lq->portals->events, &msg->note, link);
}

/* Give the message its place in the buffer. One that cannot have any is dropped. */
static void
deliver(struct lnet_portals *portals, struct entry *entry, struct lnet_msg *msg)
{
	struct o2_entry *desc = &entry->match.desc;
	bool remote = desc->flags & O2_ENTRY_REMOTE_OFFSET;
	uint32_t offset = remote ? msg->rx.offset : entry->offset;
	uint32_t room = RTE_MIN(desc->length - offset, desc->max_size ?: O2_MTU);
	uint32_t length = RTE_MIN(RTE_MIN(msg->rx.length, room), O2_MTU);

	if (offset > desc->length ||
	    (length < msg->rx.length && !(desc->flags & O2_ENTRY_TRUNCATE))) {
		lnet_msg_drop(msg);
		return;
	}
	if (!remote)
		entry->offset += length;
	if ((desc->uses != 0 && --desc->uses == 0) || desc->length - entry->offset < desc->max_size)
		match_remove(&portals->index, &entry->match);
	entry->transfers++;
	msg->context = entry;
	msg->offset = offset;
	lnet_msg_accept(msg, RTE_PTR_ADD(desc->buf, offset), length, desc->mem, transferred);
}

static void
match_message(struct o2_lnet_queue *lq, struct lnet_msg *msg)
{
	const struct o2_rx *rx = &msg->rx;
	bool lazy = lq->lnet->services[rx->portal].conf.flags & O2_PORTAL_LAZY;
	struct lnet_portals *portals = lazy ? portals_of(lq) : lq->portals;
	struct match_entry *found;

	if (portals == NULL) {
		lnet_msg_drop(msg);
		return;
	}
	found = match_find(&portals->index, rx, o2_lnet_primary(lq->lnet, rx->nid));
	if (found != NULL)
		deliver(portals, container_of(found, struct entry, match), msg);
	else if (match_names_sources(&portals->index, rx->portal) && lnet_discover(msg))
		return;
	else if (lazy && rx->op == O2_PUT)
		TAILQ_INSERT_TAIL(&portals->lazy[rx->portal], msg, link);
	else
		lnet_msg_drop(msg);
}

int
o2_portal_open(struct o2_lnet *lnet, unsigned int portal, const struct o2_portal_conf *conf)
{
	struct lnet_service service = {.match = match_message};

	if (conf != NULL) {
		if ((conf->flags & ~O2_PORTAL_LAZY) ||
		    !lnet_is_zero(conf->reserved, sizeof(conf->reserved)) ||
		    (conf->owner != NULL && (conf->steer != NULL || conf->owner->lnet != lnet)))
			return -EINVAL;
		service.conf = *conf;
	}
	return lnet_service_open(lnet, portal, &service);
}

unsigned int
o2_portal_flush(struct o2_lnet_queue *lq, unsigned int portal)
{
	unsigned int count = 0;
	struct lnet_msg *msg;

	if (lq->portals == NULL || portal >= O2_PORTALS)
		return 0;
	for (; (msg = TAILQ_FIRST(&lq->portals->lazy[portal])) != NULL; count++) {
		TAILQ_REMOVE(&lq->portals->lazy[portal], msg, link);
		lnet_msg_drop(msg);
	}
	return count;
}

static void
offer_to_waiting(struct o2_lnet_queue *lq, struct entry *entry)
{
	struct lnet_msgs *waiting = &lq->portals->lazy[entry->match.desc.portal];
	struct lnet_msg *msg, *next;

	for (msg = TAILQ_FIRST(waiting); msg != NULL && is_linked(entry); msg = next) {
		next = TAILQ_NEXT(msg, link);
		if (match_fits(&entry->match, &msg->rx, o2_lnet_primary(lq->lnet, msg->rx.nid))) {
			TAILQ_REMOVE(waiting, msg, link);
			deliver(lq->portals, entry, msg);
		}
	}
}

static bool
is_valid(const struct o2_entry *desc)
{
	if (desc->mem != NULL) {
		size_t start = RTE_PTR_DIFF(desc->buf, o2_mem_addr(desc->mem));

		if (start > o2_mem_length(desc->mem) ||
		    desc->length > o2_mem_length(desc->mem) - start)
			return false;
	}
	return (desc->flags & ~ENTRY_FLAGS) == 0 && (desc->flags & (O2_ENTRY_PUT | O2_ENTRY_GET)) &&
	       (desc->buf != NULL || desc->length == 0) && desc->max_size <= desc->length &&
	       lnet_is_zero(desc->reserved, sizeof(desc->reserved));
}

static uint64_t
handle_of(const struct lnet_portals *portals, const struct entry *entry)
{
	return entry->match.serial << SLOT_BITS | lnet_slab_index(&portals->entries, entry);
}

int
o2_entry_post(struct o2_lnet_queue *lq, const struct o2_entry *entry, uint64_t *handle)
{
	const struct lnet_service *service = &lq->lnet->services[entry->portal % O2_PORTALS];
	struct lnet_portals *portals;
	struct entry *posted;

	if (!lnet_portal_is_open(lq->lnet, entry->portal) || service->match != match_message ||
	    !is_valid(entry))
		return -EINVAL;
	if (service->conf.owner != NULL && service->conf.owner != lq)
		return -EXDEV;
	portals = portals_of(lq);
	if (portals == NULL)
		return -ENOMEM;
	posted = lnet_slab_get(&portals->entries);
	if (posted == NULL)
		return -ENOBUFS;
	*posted = (struct entry){.match.desc = *entry};
	posted->match.desc.nid =
		entry->nid == O2_NID_ANY ? 0 : o2_lnet_primary(lq->lnet, entry->nid);
	match_add(&portals->index, &posted->match);
	if (handle != NULL)
		*handle = handle_of(portals, posted);
	offer_to_waiting(lq, posted);
	return 0;
}

int
o2_entry_unlink(struct o2_lnet_queue *lq, uint64_t handle)
{
	struct lnet_portals *portals = lq->portals;
	struct entry *entry;

	if (portals == NULL)
		return -ENOENT;
	entry = lnet_slab_at(&portals->entries, handle % (1U << SLOT_BITS));
	if (entry == NULL || !is_linked(entry) || handle_of(portals, entry) != handle)
		return -ENOENT;
	match_remove(&portals->index, &entry->match);
	if (entry->transfers == 0) {
		entry->unlinked.last = true;
		STAILQ_INSERT_TAIL(&portals->events, &entry->unlinked, link);
	}
	return 0;
}

static struct o2_portal_event
describe(const struct o2_lnet *lnet, const struct lnet_msg *msg)
{
	return (struct o2_portal_event){
		.type = msg->rx.op == O2_PUT ? O2_PORTAL_PUT : O2_PORTAL_GET,
		.nid = msg->rx.nid,
		.via = msg->rx.via,
		.primary = o2_lnet_primary(lnet, msg->rx.nid),
		.pid = msg->rx.pid,
		.match_bits = msg->rx.match_bits,
		.hdr_data = msg->rx.hdr_data,
		.offset = msg->offset,
		.length = msg->accept.args.actual,
		.requested = msg->rx.length,
		.status = msg->accept.args.status,
	};
}

unsigned int
o2_portal_events(struct o2_lnet_queue *lq, struct o2_portal_event *events, unsigned int count)
{
	struct lnet_portals *portals = lq->portals;
	unsigned int stored = 0;

	while (portals != NULL && stored < count && !STAILQ_EMPTY(&portals->events)) {
		struct lnet_note *note = STAILQ_FIRST(&portals->events);
		struct o2_portal_event *event = &events[stored++];
		struct lnet_msg *msg = note->msg;
		struct entry *entry =
			msg != NULL ? msg->context : container_of(note, struct entry, unlinked);

		STAILQ_REMOVE_HEAD(&portals->events, link);
		*event = msg != NULL ? describe(lq->lnet, msg)
		                     : (struct o2_portal_event){.type = O2_PORTAL_UNLINK};
		event->user = entry->match.desc.user;
		event->portal = entry->match.desc.portal;
		event->last = note->last;
		if (msg != NULL)
			lnet_msg_free(msg);
		if (event->last)
			lnet_slab_put(&portals->entries, entry);
	}
	return stored;
}
