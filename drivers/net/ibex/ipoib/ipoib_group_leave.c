/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Memberships that the port no longer wants. Each becomes a struct ipoib_leave, so that its table
 * entry is free at once.
 *
 * A leave takes two SA requests: a query of the present join states, and then the leave of those
 * that are marked as ours and that no other user needs. What remains is deferred and tried again. A
 * leave that is given up keeps its marks at the SA, where the next search for orphans finds it.
 */

#include <stdlib.h>

#include <rte_cycles.h>

#include <ibmgmt_driver.h>

#include "ipoib.h"

/* A subnet has no more MLIDs than this. */
#define MAX_LEAVES 16383U
#define RETRY_MS 30000U
#define MAX_FAILURES 4U
#define ALL_STATES (IPOIB_FULL_STATES | IPOIB_MARKS)

struct ipoib_leave {
	TAILQ_ENTRY(ipoib_leave) next;
	struct ibmgmt_group record; /* Its join_state is the SA's latest. */
	uint64_t queued_at; /* in timer cycles */
	uint64_t due_ms;
	uint8_t marks;
	uint8_t joined_by_others;
	/* The states in the leave request that is in flight. */
	uint8_t leaving;
	uint8_t failures;
	bool was_deferred;
};

void
ipoib_leaves_init(struct ipoib_leaves *leaves)
{
	TAILQ_INIT(&leaves->ready);
	TAILQ_INIT(&leaves->in_flight);
	TAILQ_INIT(&leaves->deferred);
}

/*
 * Returns the states that net_ibex has set: marked full states, and their marks. This port's own
 * mark counts even without its full state, which the kernel ends if it joins in that state and
 * leaves.
 */
static uint8_t
own_states(const struct ipoib_leave *leave)
{
	const uint8_t states = leave->record.join_state;
	const uint8_t marks = states & (ipoib_marks_of(states) | leave->marks);

	return states & (marks | ipoib_marked_by(marks)) & ~leave->joined_by_others;
}

/* The next three functions take a leave that is in no list. */
static void
enqueue(struct ipoib_leaves *leaves, struct ipoib_leave *leave)
{
	leave->queued_at = rte_get_timer_cycles();
	TAILQ_INSERT_TAIL(&leaves->ready, leave, next);
}

static void
discard(struct ipoib_leaves *leaves, struct ipoib_leave *leave)
{
	leaves->count--;
	free(leave);
}

static void
defer(struct ipoib *ipoib, struct ipoib_leave *leave)
{
	if (own_states(leave) == 0 || leave->failures == MAX_FAILURES) {
		discard(&ipoib->leaves, leave);
		return;
	}
	leave->was_deferred = true;
	leave->due_ms = ipoib->now_ms + RETRY_MS;
	TAILQ_INSERT_TAIL(&ipoib->leaves.deferred, leave, next);
}

void
ipoib_leaves_add(struct ipoib *ipoib, const struct ibmgmt_group *record, uint8_t marks,
		 uint8_t joined_by_others)
{
	const struct ipoib_leave wanted = {
		.record = *record, .marks = marks, .joined_by_others = joined_by_others};
	struct ipoib_leaves *leaves = &ipoib->leaves;
	struct ipoib_leave *leave;

	if (own_states(&wanted) == 0 || leaves->count == MAX_LEAVES)
		return;
	leave = malloc(sizeof(*leave));
	if (leave == NULL)
		return;
	*leave = wanted;
	leaves->count++;
	enqueue(leaves, leave);
}

static struct ipoib_leave *
find(const struct ipoib_leave_list *list, const struct ibmgmt_group *record)
{
	struct ipoib_leave *leave;

	TAILQ_FOREACH(leave, list, next)
		if (ipoib_same_gid(&leave->record.mgid, &record->mgid) &&
		    ipoib_same_gid(&leave->record.port_gid, &record->port_gid))
			break;
	return leave;
}

bool
ipoib_leaves_block_join(struct ipoib *ipoib, const struct ibmgmt_group *record)
{
	struct ipoib_leaves *leaves = &ipoib->leaves;
	struct ipoib_leave *deferred = find(&leaves->deferred, record);

	if (deferred != NULL) {
		TAILQ_REMOVE(&leaves->deferred, deferred, next);
		discard(leaves, deferred);
	}
	return find(&leaves->ready, record) != NULL || find(&leaves->in_flight, record) != NULL;
}

/*
 * A listener's NonMember state must stay. It marks nothing, so a FullMember state beside it is ours
 * only if this port has set it.
 */
static uint8_t
states_kept_for_listeners(const struct ipoib *ipoib, const struct ipoib_leave *leave)
{
	if (ipoib_group_locked_by_others(ipoib->group_fd, &leave->record, IPOIB_LISTENING) == 0)
		return 0;
	return (leave->marks & IBMGMT_JOIN_NON_MEMBER) != 0 ? IBMGMT_JOIN_NON_MEMBER :
							      IPOIB_RECEIVING_STATES;
}

/* Returns those of our states that neither another net_ibex port nor ib_ipoib needs. */
static uint8_t
unneeded_states(struct ipoib *ipoib, const struct ipoib_leave *leave, bool *kernel_may_send)
{
	const uint8_t own = own_states(leave) & ~states_kept_for_listeners(ipoib, leave);
	uint8_t states = (own & IPOIB_FULL_STATES) | ipoib_marked_by(own);

	*kernel_may_send = false;
	states &= ~ipoib_group_locked_by_others(ipoib->group_fd, &leave->record, states);
	if (states != 0)
		states &= ~ipoib_kernel_join_states(ipoib, &leave->record.mgid, states,
						    leave->queued_at, kernel_may_send);
	return own & (states | ipoib_marks_of(states));
}

static uint8_t
states_to_leave(struct ipoib *ipoib, struct ipoib_leave *leave)
{
	bool kernel_may_send;
	uint8_t states = unneeded_states(ipoib, leave, &kernel_may_send);

	/*
	 * When a group's only FullMember leaves that state, OpenSM removes its SendOnlyFullMember
	 * state too, and then never frees the MLID: see osm_mgrp_remove_port(). So the first state
	 * is kept for as long as the second is.
	 */
	if ((leave->record.join_state & ~states & IBMGMT_JOIN_SEND_ONLY_FULL) != 0)
		states &= ~(IBMGMT_JOIN_FULL | IBMGMT_JOIN_NON_MEMBER);
	/* A mark that outlasts its full state has passed to a listener. */
	if ((states & IPOIB_RECEIVING_STATES) == IBMGMT_JOIN_FULL)
		leave->joined_by_others |= IBMGMT_JOIN_NON_MEMBER;
	/*
	 * If ib_ipoib may be sending unseen, the SendOnlyNonMember state stays. Its packets then
	 * still reach the receivers, and that state keeps no group alive.
	 */
	if (kernel_may_send && (states & IBMGMT_JOIN_SEND_ONLY_NON_MEMBER) != 0) {
		states &= ~IBMGMT_JOIN_SEND_ONLY_NON_MEMBER;
		leave->joined_by_others |= IBMGMT_JOIN_SEND_ONLY_NON_MEMBER;
	}
	return states;
}

/* `ret` is what the library's call to send the request returned. */
static void
track_request(struct ipoib *ipoib, struct ipoib_leave *leave, int ret)
{
	if (ret < 0) {
		leave->failures++;
		defer(ipoib, leave);
		return;
	}
	ipoib->leaves.requests++;
	TAILQ_INSERT_TAIL(&ipoib->leaves.in_flight, leave, next);
}

static void
query_states(struct ipoib *ipoib, struct ipoib_leave *leave)
{
	bool kernel_may_send;

	if (unneeded_states(ipoib, leave, &kernel_may_send) == 0)
		defer(ipoib, leave);
	else
		track_request(
			ipoib, leave,
			ibmgmt_sa_member(ipoib->leaves.sa, &leave->record, (uintptr_t)leave, NULL));
}

/*
 * This takes IPOIB_LEAVING and then looks for other ports' locks. A port that joins takes its lock
 * and then looks for IPOIB_LEAVING. So at least one of the two sees the other.
 */
static void
send_leave(struct ipoib *ipoib, struct ipoib_leave *leave)
{
	struct ibmgmt_group record = leave->record;
	int ret = 0;

	ipoib_group_lock_set(ipoib->group_fd, &record, IPOIB_LEAVING, true);
	leave->leaving = states_to_leave(ipoib, leave);
	record.join_state = leave->leaving;
	if (leave->leaving != 0)
		ret = ibmgmt_sa_leave(ipoib->leaves.sa, &record, (uintptr_t)leave, NULL);
	if (leave->leaving == 0 || ret < 0)
		ipoib_group_lock_set(ipoib->group_fd, &record, IPOIB_LEAVING, false);
	if (leave->leaving == 0)
		defer(ipoib, leave);
	else
		track_request(ipoib, leave, ret);
}

static void
on_states_reply(struct ipoib *ipoib, struct ipoib_leave *leave,
		const struct ibmgmt_sa_result *result)
{
	/*
	 * OpenSM hides the groups of a partition that the port has lost, but accepts their leaves.
	 */
	const bool may_be_hidden = !leave->was_deferred &&
				   ibmgmt_pkey_lookup(ipoib->port->mgmt, &leave->record.pkey) < 0;

	if (result->result == 0 || (result->result == -ENOENT && may_be_hidden)) {
		if (result->group.join_state != 0)
			leave->record.join_state = result->group.join_state;
		send_leave(ipoib, leave);
	} else if (result->result == -ENOENT) {
		discard(&ipoib->leaves, leave);
	} else {
		leave->failures++;
		defer(ipoib, leave);
	}
}

static void
on_reply(struct ipoib *ipoib, const struct ibmgmt_sa_result *result)
{
	struct ipoib_leave *leave = (struct ipoib_leave *)(uintptr_t)result->tag;

	TAILQ_REMOVE(&ipoib->leaves.in_flight, leave, next);
	if (result->operation == IBMGMT_SA_MEMBER) {
		on_states_reply(ipoib, leave, result);
		return;
	}
	ipoib_group_lock_set(ipoib->group_fd, &leave->record, IPOIB_LEAVING, false);
	if (result->result == 0)
		leave->record.join_state &= ~leave->leaving;
	else
		leave->failures++;
	defer(ipoib, leave);
}

/* A marked membership in an IPoIB group is an orphan unless this port wants it or is leaving it. */
static void
on_orphan_candidate(struct ipoib *ipoib, const struct ibmgmt_group *record)
{
	const struct ipoib_leaves *leaves = &ipoib->leaves;

	if (ipoib_is_ip_group(&record->mgid) && !ipoib_group_is_member(ipoib, record) &&
	    find(&leaves->ready, record) == NULL && find(&leaves->in_flight, record) == NULL &&
	    find(&leaves->deferred, record) == NULL)
		ipoib_leaves_add(ipoib, record, 0, 0);
}

void
ipoib_leaves_find_orphans(struct ipoib *ipoib)
{
	if (!ipoib->is_roce)
		ipoib->leaves.search_due_ms = ipoib->now_ms;
}

/* The SA matches JoinState only as a whole, so this lists each value that has a marked state. */
static void
search_orphans(struct ipoib *ipoib)
{
	struct ibmgmt_group record = {.port_gid = ipoib->translator.address.gid};
	struct ipoib_leaves *leaves = &ipoib->leaves;

	leaves->search_due_ms = 0;
	for (unsigned int states = 1; states <= ALL_STATES; states++) {
		record.join_state = states;
		if ((states & ipoib_marks_of(states)) == 0)
			continue;
		if (ibmgmt_sa_list(leaves->sa, &record, 0, NULL) == 0)
			leaves->requests++;
		else if (ipoib_link_is_up(ipoib))
			leaves->search_due_ms = ipoib->now_ms + RETRY_MS;
	}
}

static void
poll_replies(struct ipoib *ipoib)
{
	struct ipoib_leaves *leaves = &ipoib->leaves;
	struct ibmgmt_sa_result result;

	while (leaves->requests > 0 && ibmgmt_sa_collect(leaves->sa, &result)) {
		if (result.operation == IBMGMT_SA_LISTED) {
			on_orphan_candidate(ipoib, &result.group);
			continue;
		}
		leaves->requests--;
		if (result.operation != IBMGMT_SA_LIST)
			on_reply(ipoib, &result);
		else if (result.result == -ETIMEDOUT || result.result == -ENOMEM)
			leaves->search_due_ms = ipoib->now_ms + RETRY_MS;
	}
}

static void
resume_deferred(struct ipoib_leaves *leaves, uint64_t until_ms)
{
	struct ipoib_leave *leave;

	while ((leave = TAILQ_FIRST(&leaves->deferred)) != NULL && leave->due_ms <= until_ms) {
		TAILQ_REMOVE(&leaves->deferred, leave, next);
		enqueue(leaves, leave);
	}
}

void
ipoib_leaves_poll(struct ipoib *ipoib)
{
	struct ipoib_leaves *leaves = &ipoib->leaves;
	const bool searches = leaves->search_due_ms != 0 && ipoib->now_ms >= leaves->search_due_ms;
	struct ipoib_leave *leave;

	if (leaves->sa == NULL &&
	    ((leaves->count == 0 && !searches) ||
	     ibmgmt_sa_open(ipoib->port->mgmt, NULL, NULL, &leaves->sa, NULL) < 0))
		return;
	if (searches)
		search_orphans(ipoib);
	poll_replies(ipoib);
	resume_deferred(leaves, ipoib->now_ms);
	while (leaves->requests < IPOIB_SA_WINDOW &&
	       (leave = TAILQ_FIRST(&leaves->ready)) != NULL) {
		TAILQ_REMOVE(&leaves->ready, leave, next);
		query_states(ipoib, leave);
	}
}

void
ipoib_leaves_stop(struct ipoib *ipoib, unsigned int timeout_ms)
{
	struct ipoib_leaves *leaves = &ipoib->leaves;
	struct ipoib_leave *leave, *following;

	/*
	 * `now_ms` stands still meanwhile, so a leave that is deferred again gets no further turn.
	 */
	resume_deferred(leaves, UINT64_MAX);
	do
		ipoib_leaves_poll(ipoib);
	while (leaves->requests > 0 && ibmgmt_sa_drain(leaves->sa, timeout_ms));
	ibmgmt_sa_close(leaves->sa);
	TAILQ_FOREACH(leave, &leaves->in_flight, next)
		ipoib_group_lock_set(ipoib->group_fd, &leave->record, IPOIB_LEAVING, false);
	TAILQ_CONCAT(&leaves->ready, &leaves->in_flight, next);
	TAILQ_CONCAT(&leaves->ready, &leaves->deferred, next);
	for (leave = TAILQ_FIRST(&leaves->ready); leave != NULL; leave = following) {
		following = TAILQ_NEXT(leave, next);
		free(leave);
	}
	ipoib_kernel_groups_free(&leaves->kernel);
	*leaves = (struct ipoib_leaves){0};
	ipoib_leaves_init(leaves);
}
