/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Groups that others have created, and that the port's filter asks for. A survey lists the groups
 * of the partition now and then, and the port listens to them as a NonMember. That state receives,
 * but neither creates a group nor keeps one alive.
 *
 * Listeners have their own table, SA client and lock descriptor. They thus take nothing from the
 * groups of ipoib_group.c, to which they look like another port.
 *
 * NonMember is also the mark of a FullMember, so a listener must not make another program's
 * membership look like net_ibex's. It sets no state where the GID receives already. If it does set
 * one, it holds the lock IPOIB_LISTENING, which says that the state is no mark. When a port becomes
 * the first FullMember, that port holds IPOIB_MARKING, and the state passes to it.
 */

#include <ibmgmt_cmd.h>

#include "ipoib.h"

/*
 * The SA sends three or four groups in a MAD, and each listener takes one query after a survey. So
 * the period grows with both, and a port costs the SA a few MADs a second on a fabric of any size.
 */
#define SURVEY_PERIOD_MS 5000U
#define PERIOD_PER_GROUP_MS 50U
#define PERIOD_PER_LISTENER_MS 250U
/* After a change of the filter, the next survey waits only this fraction of the period. */
#define EARLY_SURVEY_DIVISOR 10
/* After a restart of the SA, the members must create their groups again first. */
#define REJOIN_WAIT_MS 1000U

#define REQUEST_WINDOW 2U
/* This bounds the time for which a pass holds the port's lock. */
#define RESULTS_PER_PASS 256U

#define LISTENER_LOCKS (IPOIB_LISTENING | IPOIB_MARKING)

static bool
is_free(const struct ipoib_listener *listener)
{
	return listener->interest == IPOIB_INTEREST_NONE && !listener->has_state &&
	       !listener->in_flight;
}

static void
detach(struct ipoib *ipoib, struct ipoib_listener *listener)
{
	if (listener->attached)
		ipoib_qp_detach(ipoib, &listener->record.mgid, listener->record.mlid);
	listener->attached = false;
}

static void
attach(struct ipoib *ipoib, struct ipoib_listener *listener)
{
	const struct ibmgmt_group *record = &listener->record;

	if (listener->interest != IPOIB_INTEREST_NONE && !listener->attached)
		listener->attached = ipoib_qp_attach(ipoib, &record->mgid, record->mlid) == 0;
	listener->failed = !listener->attached;
}

/* The port stops receiving at once, and a later pass leaves the state. */
static void
drop(struct ipoib *ipoib, struct ipoib_listener *listener)
{
	detach(ipoib, listener);
	ipoib->listeners.count -= listener->interest != IPOIB_INTEREST_NONE;
	listener->interest = IPOIB_INTEREST_NONE;
}

static void
set_has_state(struct ipoib_listeners *listeners, struct ipoib_listener *listener, bool has_state)
{
	if (has_state != listener->has_state)
		ipoib_group_lock_set(listeners->fd, &listener->record, IPOIB_LISTENING, has_state);
	listener->has_state = has_state;
}

static struct ipoib_listener *
find(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid)
{
	IPOIB_FOREACH_LISTENER(listener, &ipoib->listeners)
		if (ipoib_same_gid(&listener->record.mgid, mgid) && !is_free(listener) &&
		    ipoib_same_gid(&listener->record.port_gid, &ipoib->translator.address.gid))
			return listener;
	return NULL;
}

/* Drop a listener of a lower interest than this. Returns false if there is none. */
static bool
drop_one(struct ipoib *ipoib, enum ipoib_interest above)
{
	IPOIB_FOREACH_LISTENER(listener, &ipoib->listeners) {
		if (listener->interest != IPOIB_INTEREST_NONE && listener->interest < above) {
			drop(ipoib, listener);
			return true;
		}
	}
	return false;
}

/* A group with a listed MAC displaces one of all-multicast mode. */
static bool
make_room(struct ipoib *ipoib, enum ipoib_interest interest)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;

	if (listeners->count + listeners->yielded < IPOIB_MAX_LISTENERS ||
	    drop_one(ipoib, interest))
		return true;
	if (!listeners->warned_full)
		PORT_LOG(WARNING, ipoib->port,
			 "the multicast filter matches more groups than the %u that it can find: "
			 "join those that matter, by IGMP, MLD or rte_pmd_ibex_group_join()",
			 listeners->count);
	listeners->warned_full = true;
	return false;
}

static struct ipoib_listener *
allocate(struct ipoib_listeners *listeners)
{
	IPOIB_FOREACH_LISTENER(listener, listeners)
		if (is_free(listener))
			return listener;
	return listeners->end < RTE_DIM(listeners->all) ? &listeners->all[listeners->end++] : NULL;
}

/* Whether this is an IP group of the port's link, which the port does not receive as a member. */
static bool
is_candidate(const struct ipoib *ipoib, const struct ibmgmt_group *group)
{
	const struct ipoib_mgid *mgid = (const void *)&group->mgid;
	const struct rte_ibmgmt_gid broadcast = ipoib_group_mgid(ipoib, IPOIB_BROADCAST);
	const struct ipoib_mgid *own = (const void *)&broadcast;
	const ipoib_address_t address = ipoib_group_address_of(&group->mgid);

	return ipoib_is_ip_group(&group->mgid) &&
	       memcmp(mgid->prefix, own->prefix, sizeof(own->prefix)) == 0 &&
	       memcmp(mgid->pkey, own->pkey, sizeof(own->pkey)) == 0 &&
	       group->qkey == ipoib->link.broadcast.qkey &&
	       ipoib->groups[ipoib_table_find_address(&ipoib->table, &address)].join_reasons == 0;
}

static void
on_group_listed(struct ipoib *ipoib, const struct ibmgmt_group *group)
{
	const enum ipoib_interest interest = ipoib_filter_interest(ipoib, &group->mgid);
	struct ipoib_listener *listener;

	ipoib->listeners.listed++;
	/* A listener that has been dropped during the survey must still leave. */
	IPOIB_FOREACH_LISTENER(known, &ipoib->listeners)
		known->was_listed |= ipoib_same_gid(&known->record.mgid, &group->mgid);
	if (interest == IPOIB_INTEREST_NONE || !ipoib->link.usable || !is_candidate(ipoib, group))
		return;
	listener = find(ipoib, &group->mgid);
	if ((listener == NULL || listener->interest == IPOIB_INTEREST_NONE) &&
	    !make_room(ipoib, interest))
		return;
	if (listener == NULL) {
		listener = allocate(&ipoib->listeners);
		if (listener == NULL)
			return;
		*listener = (struct ipoib_listener){.record = *group, .was_listed = true};
		listener->record.port_gid = ipoib->translator.address.gid;
		listener->record.pkey = ipoib->link.pkey;
		listener->record.join_state = 0;
	}
	if (listener->record.mlid != group->mlid)
		detach(ipoib, listener);
	listener->record.mlid = group->mlid;
	ipoib->listeners.count += listener->interest == IPOIB_INTEREST_NONE;
	listener->interest = interest;
	listener->next_step = IPOIB_LISTENER_QUERY;
}

/* Ports that share an event, such as a restart of the SA, must not all survey at the same time. */
static uint32_t
jitter_ms(const struct ipoib *ipoib)
{
	return ipoib_address_hash(&ipoib->translator.address, 0) %
	       (ipoib->listeners.period_ms / 4 + 1);
}

/* The listeners stay if the SA has not answered, because the fabric still forwards. */
static void
end_survey(struct ipoib *ipoib, int result)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;

	IPOIB_FOREACH_LISTENER(listener, listeners) {
		if (result == 0 && !listener->was_listed) {
			drop(ipoib, listener);
			/* The state has ended with its group. */
			set_has_state(listeners, listener,
				      listener->has_state && listener->in_flight);
		}
		listener->was_listed = false;
	}
	if (result == 0 || listeners->period_ms == 0)
		listeners->period_ms = SURVEY_PERIOD_MS + listeners->listed * PERIOD_PER_GROUP_MS +
				       listeners->count * PERIOD_PER_LISTENER_MS;
	listeners->surveying = false;
	listeners->survey_due_ms =
		RTE_MIN(listeners->survey_due_ms,
			listeners->surveyed_ms + listeners->period_ms + jitter_ms(ipoib));
}

static void
start_survey(struct ipoib *ipoib)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;
	int ret = 0;

	listeners->surveyed_ms = ipoib->now_ms;
	listeners->survey_due_ms = UINT64_MAX;
	listeners->listed = 0;
	listeners->surveying = true;
	if (listeners->sa == NULL)
		ret = ibmgmt_sa_open(ipoib->port->mgmt, NULL, NULL, &listeners->sa, NULL);
	if (ret == 0)
		ret = ibmgmt_sa_list_partition(listeners->sa, ipoib->link.pkey, 0, NULL);
	if (ret < 0)
		end_survey(ipoib, ret);
}

static void
on_states_reply(struct ipoib *ipoib, struct ipoib_listener *listener,
		const struct ibmgmt_sa_result *result)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;
	const uint8_t states = result->result == 0 ? result->group.join_state : 0;
	uint8_t locks;

	if (states == 0 && result->result != -ENOENT) {
		listener->failed = true;
		return;
	}
	listener->record.join_state = states;
	if ((states & IPOIB_RECEIVING_STATES) == 0) {
		listener->next_step = IPOIB_LISTENER_JOIN;
		return;
	}
	/* The listeners of several ports share a state, and the last of them leaves it. */
	locks = ipoib_group_locked_by_others(listeners->fd, &listener->record, LISTENER_LOCKS);
	set_has_state(listeners, listener,
		      (states & IBMGMT_JOIN_NON_MEMBER) != 0 && (locks & IPOIB_MARKING) == 0 &&
			      (listener->has_state || locks != 0));
	attach(ipoib, listener);
}

static void
on_reply(struct ipoib *ipoib, struct ipoib_listener *listener,
	 const struct ibmgmt_sa_result *result)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;

	listener->in_flight = false;
	listeners->requests--;
	if (result->operation == IBMGMT_SA_MEMBER) {
		on_states_reply(ipoib, listener, result);
	} else if (result->operation == IBMGMT_SA_LEAVE) {
		set_has_state(listeners, listener, false);
		ipoib_group_lock_set(listeners->fd, &listener->record, IPOIB_LEAVING, false);
	} else if (result->result == 0) {
		if (listener->record.mlid != result->group.mlid)
			detach(ipoib, listener);
		listener->record.mlid = result->group.mlid;
		listener->record.join_state = result->group.join_state;
		attach(ipoib, listener);
	} else {
		/* After a timeout the join may have taken effect. The next survey tries again. */
		set_has_state(listeners, listener, result->result == -ETIMEDOUT);
		listener->failed = true;
	}
}

/*
 * Returns whether a request is in flight. As in ipoib_group_leave.c, the lock IPOIB_LEAVING makes a
 * port that joins meanwhile repeat its join.
 */
static bool
send_leave(struct ipoib_listeners *listeners, struct ipoib_listener *listener,
	   const struct ibmgmt_group *record)
{
	ipoib_group_lock_set(listeners->fd, record, IPOIB_LEAVING, true);
	/* Two listeners that leave together must not both take the other to be staying. */
	set_has_state(listeners, listener, false);
	if (ipoib_group_locked_by_others(listeners->fd, record, LISTENER_LOCKS) == 0) {
		set_has_state(listeners, listener, true);
		if (ibmgmt_sa_leave(listeners->sa, record, listener - listeners->all, NULL) == 0)
			return true;
		set_has_state(listeners, listener, false);
	}
	ipoib_group_lock_set(listeners->fd, record, IPOIB_LEAVING, false);
	return false;
}

/* Returns whether a request is in flight. The next survey repairs whatever fails here. */
static bool
send_next_request(struct ipoib_listeners *listeners, struct ipoib_listener *listener)
{
	const enum ipoib_listener_step step = listener->next_step;
	const uint64_t tag = listener - listeners->all;
	struct ibmgmt_group record = listener->record;

	listener->next_step = IPOIB_LISTENER_IDLE;
	record.join_state = IBMGMT_JOIN_NON_MEMBER;
	if (listener->interest == IPOIB_INTEREST_NONE)
		return listener->has_state && send_leave(listeners, listener, &record);
	if (step == IPOIB_LISTENER_QUERY)
		return ibmgmt_sa_member(listeners->sa, &listener->record, tag, NULL) == 0;
	if (step != IPOIB_LISTENER_JOIN)
		return false;
	set_has_state(listeners, listener, true);
	return ibmgmt_sa_join(listeners->sa, &record, false, tag, NULL) == 0;
}

static void
exchange(struct ipoib *ipoib, unsigned int window)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;
	struct ibmgmt_sa_result result;

	for (unsigned int i = 0; i < RESULTS_PER_PASS && ibmgmt_sa_collect(listeners->sa, &result);
	     i++) {
		if (result.operation == IBMGMT_SA_LISTED)
			on_group_listed(ipoib, &result.group);
		else if (result.operation == IBMGMT_SA_LIST)
			end_survey(ipoib, result.result);
		else
			on_reply(ipoib, &listeners->all[result.tag], &result);
	}
	while (listeners->end > 0 && is_free(&listeners->all[listeners->end - 1]))
		listeners->end--;
	IPOIB_FOREACH_LISTENER(listener, listeners) {
		if (listeners->requests >= window)
			break;
		if (!listener->in_flight && send_next_request(listeners, listener)) {
			listener->in_flight = true;
			listeners->requests++;
		}
	}
}

void
ipoib_listeners_poll(struct ipoib *ipoib)
{
	const struct ipoib_group_filter *filter = &ipoib->group_filter;
	struct ipoib_listeners *listeners = &ipoib->listeners;
	/* The port's own joins and path queries have the SA first. */
	const bool sa_is_busy = ipoib->sa_requests >= IPOIB_SA_WINDOW / 2;

	if (!ipoib->is_roce && ipoib->now_ms >= listeners->survey_due_ms && !listeners->surveying &&
	    !sa_is_busy && ipoib_link_is_up(ipoib) &&
	    (filter->all_multicast || filter->has_ambiguous_mac || filter->lacks_room))
		start_survey(ipoib);
	if (listeners->sa != NULL)
		exchange(ipoib, sa_is_busy ? 0 : REQUEST_WINDOW);
}

void
ipoib_listeners_on_filter(struct ipoib *ipoib)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;

	IPOIB_FOREACH_LISTENER(listener, listeners) {
		const enum ipoib_interest interest =
			ipoib_filter_interest(ipoib, &listener->record.mgid);

		if (interest == IPOIB_INTEREST_NONE)
			drop(ipoib, listener);
		else if (listener->interest != IPOIB_INTEREST_NONE)
			listener->interest = interest;
	}
	listeners->yielded = 0;
	listeners->survey_due_ms =
		RTE_MIN(listeners->survey_due_ms,
			listeners->surveyed_ms + listeners->period_ms / EARLY_SURVEY_DIVISOR);
}

void
ipoib_listeners_refresh(struct ipoib *ipoib)
{
	ipoib->listeners.survey_due_ms = RTE_MIN(ipoib->listeners.survey_due_ms,
						 ipoib->now_ms + REJOIN_WAIT_MS + jitter_ms(ipoib));
}

/* The kernel does not count a QP's attachments to a group, so one detach would end both. */
void
ipoib_listeners_hand_over(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint16_t mlid)
{
	struct ipoib_listener *listener = find(ipoib, mgid);

	if (listener == NULL)
		return;
	listener->attached &= listener->record.mlid != mlid;
	drop(ipoib, listener);
}

bool
ipoib_listeners_yield(struct ipoib *ipoib)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;
	struct ipoib_listener *victim = NULL;

	IPOIB_FOREACH_LISTENER(listener, listeners)
		if (listener->attached && (victim == NULL || listener->interest < victim->interest))
			victim = listener;
	if (victim == NULL)
		return false;
	drop(ipoib, victim);
	listeners->yielded = IPOIB_MAX_LISTENERS - listeners->count;
	return true;
}

void
ipoib_listeners_release(struct ipoib *ipoib)
{
	IPOIB_FOREACH_LISTENER(listener, &ipoib->listeners)
		drop(ipoib, listener);
}

void
ipoib_listeners_stop(struct ipoib *ipoib, unsigned int timeout_ms)
{
	struct ipoib_listeners *listeners = &ipoib->listeners;

	if (listeners->sa == NULL)
		return;
	ipoib_listeners_release(ipoib);
	do
		exchange(ipoib, IPOIB_SA_WINDOW);
	while (listeners->requests > 0 && ibmgmt_sa_drain(listeners->sa, timeout_ms));
	ibmgmt_sa_close(listeners->sa);
	IPOIB_FOREACH_LISTENER(listener, listeners)
		ipoib_group_lock_set(listeners->fd, &listener->record,
				     IPOIB_LISTENING | IPOIB_LEAVING, false);
	*listeners = (struct ipoib_listeners){.fd = listeners->fd};
}

void
ipoib_listeners_show(const struct ipoib *ipoib, struct ibmgmt_value *table)
{
	for (unsigned int i = 0; i < ipoib->listeners.end; i++) {
		const struct ipoib_listener *listener = &ipoib->listeners.all[i];
		const char *state = listener->attached ? "listening" : "waiting";
		struct ibmgmt_value *row;

		if (listener->interest == IPOIB_INTEREST_NONE)
			continue;
		row = ibmgmt_add_row(table, NULL);
		ibmgmt_add_gid(row, "MGID", &listener->record.mgid);
		ibmgmt_add_hex(row, "MLID", listener->record.mlid, 4);
		ibmgmt_add_text(row, "Origin", "%s",
				listener->interest == IPOIB_INTEREST_MAC ? "mac" : "all-multicast");
		ibmgmt_add_text(row, "State", "%s", listener->failed ? "failing" : state);
	}
}
