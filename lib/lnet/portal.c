/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of a portal entry: posting, taking messages, unlinking, and its events. */
#include "portal.h"

#include "match.h"
#include "peer.h"
#include "ping.h"
#include "service.h"

#define ENTRY_FLAGS                                                                                \
	(O2_ENTRY_PUT | O2_ENTRY_GET | O2_ENTRY_TRUNCATE | O2_ENTRY_REMOTE_OFFSET | O2_ENTRY_PID | \
	 O2_ENTRY_PEER_DOWN)

/* A handle holds the entry's index in its low bits, and its serial number above them. */
#define INDEX_BITS 24

#define WATCH_BUCKETS 1024

/* A posted entry. It lives until its last event has been collected. */
struct entry {
	struct match_entry match;
	uint32_t offset;    /* where the next message goes */
	uint32_t transfers; /* messages that it took, and that have no event yet */
	int reason;         /* why it unlinked itself, if not for want of uses or room */
	struct o2_lnet_queue *lq;
	struct lnet_timer deadline;
	LIST_ENTRY(entry) watch; /* with O2_ENTRY_PEER_DOWN, while it is linked */
	uint64_t first_event;    /* the number of the first event that came after it was posted */
	struct lnet_pending_event unlinked;
};

struct lnet_portals {
	struct match_index index;
	struct lnet_slab entries;
	STAILQ_HEAD(, lnet_pending_event) events;
	struct lnet_msgs lazy[O2_PORTALS];                    /* the PUTs that wait for an entry */
	LIST_HEAD(entry_list, entry) watching[WATCH_BUCKETS]; /* by the NID that each names */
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

static struct entry_list *
watchers_of(struct lnet_portals *portals, o2_nid_t nid)
{
	return &portals->watching[lnet_hash(nid) % WATCH_BUCKETS];
}

static void
stop_matching(struct entry *entry)
{
	match_remove(&entry->lq->portals->index, &entry->match);
	lnet_timer_cancel(entry->lq, &entry->deadline);
	if (entry->match.desc.flags & O2_ENTRY_PEER_DOWN)
		LIST_REMOVE(entry, watch);
}

static void
report_unlinked(struct entry *entry)
{
	entry->unlinked.last = true;
	STAILQ_INSERT_TAIL(&entry->lq->portals->events, &entry->unlinked, link);
}

static void
unlink_entry(struct entry *entry, int reason)
{
	stop_matching(entry);
	entry->reason = reason;
	if (entry->transfers == 0)
		report_unlinked(entry);
}

static void
deadline_passed(struct lnet_timer *timer)
{
	unlink_entry(container_of(timer, struct entry, deadline), -ETIMEDOUT);
}

static void
transferred(struct o2_lnet_queue *lq, struct lnet_msg *msg)
{
	struct entry *entry = msg->context;
	bool ended = --entry->transfers == 0 && !is_linked(entry);

	msg->event = (struct lnet_pending_event){.msg = msg, .last = ended && entry->reason == 0};
	STAILQ_INSERT_TAIL(&lq->portals->events, &msg->event, link);
	/* The transfer's event has a status of its own, so the reason needs another. */
	if (ended && entry->reason != 0)
		report_unlinked(entry);
}

/* Give the message its place in the buffer. One that cannot have any is dropped. */
static void
deliver(struct entry *entry, struct lnet_msg *msg)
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
		stop_matching(entry);
	entry->transfers++;
	msg->context = entry;
	msg->offset = offset;
	lnet_msg_accept(msg, RTE_PTR_ADD(desc->buf, offset), length, desc->mem, transferred);
}

static struct entry *
find_entry(struct o2_lnet_queue *lq, const struct o2_rx *rx)
{
	const struct match_index *index = &lq->portals->index;
	o2_nid_t nids[O2_LNET_PEER_NIDS];
	unsigned int count = 1;
	struct match_entry *found;

	nids[0] = rx->nid;
	if (match_names_sources(index, rx->portal))
		count = lnet_peer_nids(lq->lnet, rx->nid, nids);
	found = match_find(index, rx, nids, count);
	return found != NULL ? container_of(found, struct entry, match) : NULL;
}

static void
match_message(struct o2_lnet_queue *lq, struct lnet_msg *msg)
{
	const struct o2_rx *rx = &msg->rx;
	bool lazy = lq->lnet->portals[rx->portal].conf.flags & O2_PORTAL_LAZY;
	struct lnet_portals *portals = lazy ? portals_of(lq) : lq->portals;
	struct entry *found;

	if (portals == NULL) {
		lnet_msg_drop(msg);
		return;
	}
	found = find_entry(lq, rx);
	if (found != NULL)
		deliver(found, msg);
	else if (match_names_sources(&portals->index, rx->portal) && lnet_hold_for_source(msg))
		return;
	else if (lazy && rx->op == O2_PUT)
		TAILQ_INSERT_TAIL(&portals->lazy[rx->portal], msg, link);
	else
		lnet_msg_drop(msg);
}

/* The waiting PUTs of a peer whose NIDs have become known may fit an entry that names another. */
static void
match_waiting_again(struct o2_lnet_queue *lq, struct lnet_msgs *waiting)
{
	struct lnet_msg *msg, *next;

	for (msg = TAILQ_FIRST(waiting); msg != NULL; msg = next) {
		struct entry *found = find_entry(lq, &msg->rx);

		next = TAILQ_NEXT(msg, link);
		if (found != NULL) {
			TAILQ_REMOVE(waiting, msg, link);
			deliver(found, msg);
		}
	}
}

/* Drop the waiting PUTs that came to that local NID, or with 0 to any. Returns how many. */
static unsigned int
drop_waiting(struct lnet_msgs *waiting, o2_nid_t local)
{
	struct lnet_msg *msg, *next;
	unsigned int count = 0;

	for (msg = TAILQ_FIRST(waiting); msg != NULL; msg = next) {
		next = TAILQ_NEXT(msg, link);
		if (local == 0 || msg->local == local) {
			TAILQ_REMOVE(waiting, msg, link);
			lnet_msg_drop(msg);
			count++;
		}
	}
	return count;
}

/* An entry that was posted after the event is for the peer's next life, and stays. */
static void
unlink_watchers(struct o2_lnet_queue *lq, const struct lnet_event *event)
{
	o2_nid_t nids[O2_LNET_PEER_NIDS];
	unsigned int count = lnet_peer_nids(lq->lnet, event->nid, nids);
	struct entry *entry, *next;

	for (unsigned int i = 0; i < count; i++) {
		for (entry = LIST_FIRST(watchers_of(lq->portals, nids[i])); entry != NULL;
		     entry = next) {
			next = LIST_NEXT(entry, watch);
			if (entry->match.desc.nid == nids[i] && entry->first_event <= event->number)
				unlink_entry(entry, -ECONNRESET);
		}
	}
}

static void
take_event(void *arg __rte_unused, struct o2_lnet_queue *lq, const struct lnet_event *event)
{
	if (lq->portals == NULL)
		return;
	if (event->type == LNET_EVENT_PEER_DOWN && event->last)
		unlink_watchers(lq, event);
	for (unsigned int portal = 0; portal < O2_PORTALS; portal++) {
		struct lnet_msgs *waiting = &lq->portals->lazy[portal];

		if (event->type == LNET_EVENT_NI_REMOVED)
			drop_waiting(waiting, event->nid);
		else if ((event->type == LNET_EVENT_PEER_JOINED ||
		          event->type == LNET_EVENT_LOST) &&
		         match_names_sources(&lq->portals->index, portal))
			match_waiting_again(lq, waiting);
	}
}

/* All the portals of a node share one service, through which they get events. */
static int
listen_to_events(struct o2_lnet *lnet)
{
	static const struct lnet_service_ops ops = {.event = take_event};
	uint16_t tag;

	for (uint32_t i = 0; i < lnet->service_count; i++)
		if (lnet->services[i].ops == &ops)
			return 0;
	return lnet_service_add(lnet, &ops, NULL, 0, &tag);
}

int
o2_portal_open(struct o2_lnet *lnet, unsigned int portal, const struct o2_portal_conf *conf)
{
	struct lnet_portal server = {.match = match_message};

	if (conf != NULL) {
		if ((conf->flags & ~O2_PORTAL_LAZY) ||
		    !lnet_is_zero(conf->reserved, sizeof(conf->reserved)) ||
		    (conf->owner != NULL && (conf->steer != NULL || conf->owner->lnet != lnet)))
			return -EINVAL;
		server.conf = *conf;
	}
	return listen_to_events(lnet) ?: lnet_portal_open(lnet, portal, &server);
}

unsigned int
o2_portal_flush(struct o2_lnet_queue *lq, unsigned int portal)
{
	if (lq->portals == NULL || portal >= O2_PORTALS)
		return 0;
	return drop_waiting(&lq->portals->lazy[portal], 0);
}

/* Give a new entry the waiting PUTs that it fits. One from a stranger may fit once that is pinged.
 */
static void
offer_to_waiting(struct o2_lnet_queue *lq, struct entry *entry)
{
	struct lnet_msgs *waiting = &lq->portals->lazy[entry->match.desc.portal];
	const o2_nid_t named = entry->match.desc.nid;
	struct lnet_msg *msg, *next;

	for (msg = TAILQ_FIRST(waiting); msg != NULL && is_linked(entry); msg = next) {
		next = TAILQ_NEXT(msg, link);
		if (!match_fits_any_nid(&entry->match, &msg->rx))
			continue;
		if (named == 0 ||
		    o2_lnet_primary(lq->lnet, named) == o2_lnet_primary(lq->lnet, msg->rx.nid)) {
			TAILQ_REMOVE(waiting, msg, link);
			deliver(entry, msg);
		} else {
			lnet_identify_source(msg);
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
	if ((desc->flags & O2_ENTRY_PEER_DOWN) && (desc->nid == 0 || desc->nid == O2_NID_ANY))
		return false;
	return desc->timeout_ms <= UINT32_MAX && (desc->flags & ~ENTRY_FLAGS) == 0 &&
	       (desc->flags & (O2_ENTRY_PUT | O2_ENTRY_GET)) &&
	       (desc->buf != NULL || desc->length == 0) && desc->max_size <= desc->length &&
	       lnet_is_zero(desc->reserved, sizeof(desc->reserved));
}

static uint64_t
handle_of(const struct lnet_portals *portals, const struct entry *entry)
{
	return entry->match.serial << INDEX_BITS | lnet_slab_index(&portals->entries, entry);
}

int
o2_entry_post(struct o2_lnet_queue *lq, const struct o2_entry *entry, uint64_t *handle)
{
	const struct lnet_portal *server = &lq->lnet->portals[entry->portal % O2_PORTALS];
	struct lnet_portals *portals;
	struct entry *posted;

	if (!lnet_portal_is_open(lq->lnet, entry->portal) || server->match != match_message ||
	    !is_valid(entry))
		return -EINVAL;
	if (server->conf.owner != NULL && server->conf.owner != lq)
		return -EXDEV;
	portals = portals_of(lq);
	if (portals == NULL)
		return -ENOMEM;
	posted = lnet_slab_get(&portals->entries);
	if (posted == NULL)
		return -ENOBUFS;
	*posted =
		(struct entry){.match.desc = *entry, .lq = lq, .deadline.expired = deadline_passed};
	if (entry->nid == O2_NID_ANY)
		posted->match.desc.nid = 0;
	match_add(&portals->index, &posted->match);
	if (entry->timeout_ms != 0)
		lnet_timer_set(lq, &posted->deadline,
		               lnet_now(lq->lnet) + entry->timeout_ms * MILLISECOND);
	if (entry->flags & O2_ENTRY_PEER_DOWN) {
		posted->first_event = lq->lnet->events_made;
		LIST_INSERT_HEAD(watchers_of(portals, entry->nid), posted, watch);
	}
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
	entry = lnet_slab_at(&portals->entries, handle % (1U << INDEX_BITS));
	if (entry == NULL || !is_linked(entry) || handle_of(portals, entry) != handle)
		return -ENOENT;
	unlink_entry(entry, 0);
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
		.incarnation = msg->rx.incarnation,
	};
}

unsigned int
o2_portal_events(struct o2_lnet_queue *lq, struct o2_portal_event *events, unsigned int count)
{
	struct lnet_portals *portals = lq->portals;
	unsigned int stored = 0;

	while (portals != NULL && stored < count && !STAILQ_EMPTY(&portals->events)) {
		struct lnet_pending_event *pending = STAILQ_FIRST(&portals->events);
		struct o2_portal_event *event = &events[stored++];
		struct lnet_msg *msg = pending->msg;
		struct entry *entry =
			msg != NULL ? msg->context : container_of(pending, struct entry, unlinked);

		STAILQ_REMOVE_HEAD(&portals->events, link);
		*event = msg != NULL ? describe(lq->lnet, msg)
		                     : (struct o2_portal_event){.type = O2_PORTAL_UNLINK,
		                                                .status = entry->reason};
		event->user = entry->match.desc.user;
		event->portal = entry->match.desc.portal;
		event->last = pending->last;
		if (msg != NULL)
			lnet_msg_free(msg);
		if (event->last)
			lnet_slab_put(&portals->entries, entry);
	}
	return stored;
}
