/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Multicast groups: the membership that the port wants in each, and the joins that get it. The port
 * is a FullMember of the groups that it receives, and a SendOnlyFullMember of those that it only
 * sends to. ipoib_group.h explains how memberships are shared with other users of the port's GID.
 */

#include <arpa/inet.h>

#include "ipoib_frame.h"

/* Joins for pending packets leave the rest of the SA window to received groups and to refreshes. */
#define PENDING_JOIN_WINDOW (IPOIB_SA_WINDOW - 4)

/* A group that is only sent to is left after this long without a packet. */
#define SEND_ONLY_IDLE_S 300U

/* After this long, such a group may be evicted for another. */
#define EVICT_IDLE_S 2U

/* A join that must wait for the port's own leave of the group is tried again after this long. */
#define OWN_LEAVE_WAIT_MS 2U
/* A join that may have raced with another port's leave is repeated after this long. */
#define OTHER_LEAVE_WAIT_MS 250U

#define STOP_WAIT_MS 500

/* The table holds an MGID without its P_Key, which can change. */
struct rte_ibmgmt_gid
ipoib_group_mgid(const struct ipoib *ipoib, ipoib_index_t index)
{
	struct rte_ibmgmt_gid gid = ipoib->table.destinations[index].address.gid;
	rte_be16_t pkey = rte_cpu_to_be_16(ipoib->link.pkey);

	memcpy(((struct ipoib_mgid *)&gid)->pkey, &pkey, sizeof(pkey));
	return gid;
}

static struct ibmgmt_group
member_record_of(const struct ipoib *ipoib, ipoib_index_t index, uint8_t states)
{
	struct ibmgmt_group record = ipoib->link.broadcast;

	record.mgid = ipoib_group_mgid(ipoib, index);
	record.port_gid = ipoib->translator.address.gid;
	record.pkey = ipoib->link.pkey;
	record.join_state = states;
	return record;
}

bool
ipoib_group_is_member(const struct ipoib *ipoib, const struct ibmgmt_group *record)
{
	const ipoib_address_t address = ipoib_group_address_of(&record->mgid);
	const ipoib_index_t index = ipoib_table_find_address(&ipoib->table, &address);
	const struct ibmgmt_group own = member_record_of(ipoib, index, 0);

	return ipoib->groups[index].locked != 0 && ipoib_same_gid(&own.mgid, &record->mgid) &&
	       ipoib_same_gid(&own.port_gid, &record->port_gid);
}

int
ipoib_qp_attach(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint16_t mlid)
{
	int ret = ipoib_address_qp(ipoib) != NULL ? ipoib_netdev_set_membership(ipoib, mgid, true) :
						    -EAGAIN;
	union ibv_gid gid;

	memcpy(&gid, mgid, sizeof(gid));
	if (ret == 0)
		ret = -ibv_attach_mcast(ipoib_address_qp(ipoib), &gid, mlid);
	if (ret < 0)
		ipoib_netdev_set_membership(ipoib, mgid, false);
	return ret;
}

void
ipoib_qp_detach(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint16_t mlid)
{
	union ibv_gid gid;

	memcpy(&gid, mgid, sizeof(gid));
	ibv_detach_mcast(ipoib_address_qp(ipoib), &gid, mlid);
	ipoib_netdev_set_membership(ipoib, mgid, false);
}

static int
attach(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	const struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	struct ipoib_group *group = &ipoib->groups[index];
	int ret = ipoib_qp_attach(ipoib, &mgid, lid);

	if (ret == -ENOMEM && ipoib_listeners_yield(ipoib))
		ret = ipoib_qp_attach(ipoib, &mgid, lid);
	if (ret < 0)
		return ret;
	ipoib_listeners_hand_over(ipoib, &mgid, lid);
	group->attached = true;
	group->attached_lid = lid;
	return 0;
}

static void
detach(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	struct ipoib_group *group = &ipoib->groups[index];

	if (group->attached)
		ipoib_qp_detach(ipoib, &mgid, group->attached_lid);
	group->attached = false;
}

/* Another program is the FullMember, and only a listener's state makes it look like net_ibex. */
static bool
is_falsely_marked(const struct ipoib_group *group)
{
	return (group->joined_by_others & IPOIB_RECEIVING_STATES) == IPOIB_RECEIVING_STATES;
}

/*
 * Give the membership up. The table entry stays, and may join again. The broadcast group takes no
 * membership lock, and so is never left.
 */
static void
release(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_group *group = &ipoib->groups[index];
	const uint8_t joined =
		group->joined | (ipoib->table.destinations[index].in_flight ? group->requested : 0);
	const struct ibmgmt_group record =
		member_record_of(ipoib, index, joined | group->sa_states);

	detach(ipoib, index);
	ipoib_path_invalidate(ipoib, index);
	if (group->locked != 0) {
		ipoib_group_lock_set(ipoib->group_fd, &record, group->locked, false);
		ipoib_leaves_add(ipoib, &record, joined & IPOIB_MARKS,
				 (group->joined_by_others & IPOIB_MARKS) |
					 (is_falsely_marked(group) ? IBMGMT_JOIN_FULL : 0));
	}
	*group = (struct ipoib_group){.join_reasons = group->join_reasons,
				      .added_s = group->added_s,
				      .held_until_s = group->held_until_s};
}

static void
remove_group(struct ipoib *ipoib, ipoib_index_t index)
{
	release(ipoib, index);
	ipoib_table_retire(&ipoib->table, index);
}

static bool
is_send_only(const struct ipoib *ipoib, ipoib_index_t index)
{
	return ipoib->table.destinations[index].type == IPOIB_GROUP &&
	       ipoib->groups[index].join_reasons == 0;
}

/* A group that was used only in its first second, as for one ND solicitation, is idle at once. */
static bool
is_idle(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	return !destination->in_flight && destination->pending == 0 &&
	       (ipoib_path_idle_s(ipoib, index) >= EVICT_IDLE_S ||
		destination->active_s <= ipoib->groups[index].added_s);
}

/*
 * Returns the send-only group that has been idle longest, or 0. With `force`, a busy one will do.
 */
static ipoib_index_t
find_victim(struct ipoib *ipoib, bool force)
{
	const struct ipoib_destination *destinations = ipoib->table.destinations;
	ipoib_index_t idle = 0, busy = 0;

	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		ipoib_index_t *oldest;

		if (!is_send_only(ipoib, i))
			continue;
		oldest = is_idle(ipoib, i) ? &idle : &busy;
		if (*oldest == 0 || destinations[i].active_s < destinations[*oldest].active_s)
			*oldest = i;
	}
	return idle == 0 && force ? busy : idle;
}

/*
 * The subnet is out of MLIDs. The port cannot tell which groups only it keeps alive, so it leaves
 * all idle send-only ones.
 */
static void
free_mlids(struct ipoib *ipoib, ipoib_index_t rejected)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (i != rejected && is_send_only(ipoib, i) && is_idle(ipoib, i))
			remove_group(ipoib, i);
}

static ipoib_index_t
find_or_add(struct ipoib *ipoib, const ipoib_address_t *address, bool force)
{
	ipoib_index_t index = ipoib_table_find_address(&ipoib->table, address);

	if (index != 0)
		return index;
	if (ipoib->table.groups.count == IPOIB_MAX_GROUPS) {
		index = find_victim(ipoib, force);
		if (index == 0)
			return 0;
		remove_group(ipoib, index);
	}
	index = ipoib_table_add(&ipoib->table, IPOIB_GROUP, 0, address);
	if (index != 0)
		ipoib->groups[index] = (struct ipoib_group){.added_s = ipoib_now_s(ipoib)};
	return index;
}

ipoib_index_t
ipoib_group_get(struct ipoib *ipoib, const ipoib_address_t *address)
{
	return find_or_add(ipoib, address, false);
}

/* A host repeats a report only when queried, so one that finds the table full is kept for later. */
static void
update_deferred_reports(struct ipoib *ipoib, const ipoib_address_t *address, bool deferred)
{
	unsigned int i = 0;

	while (i < ipoib->deferred_report_count &&
	       !ipoib_same_address(&ipoib->deferred_reports[i], address))
		i++;
	if (deferred && i == ipoib->deferred_report_count && i < RTE_DIM(ipoib->deferred_reports))
		ipoib->deferred_reports[ipoib->deferred_report_count++] = *address;
	else if (!deferred && i < ipoib->deferred_report_count)
		memmove(&ipoib->deferred_reports[i], &ipoib->deferred_reports[i + 1],
			(--ipoib->deferred_report_count - i) * sizeof(*address));
}

int
ipoib_group_subscribe(struct ipoib *ipoib, const ipoib_address_t *address,
		      enum ipoib_join_reason reason, bool wanted)
{
	/* A group that the port has only guessed at evicts none that is being sent to. */
	const bool force = reason != IPOIB_JOIN_BY_ADDRESS && reason != IPOIB_JOIN_BY_MAC;
	ipoib_index_t index = wanted ? find_or_add(ipoib, address, force) :
				       ipoib_table_find_address(&ipoib->table, address);
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	struct ipoib_group *group = &ipoib->groups[index];
	bool was_receiving = group->join_reasons != 0;

	if (reason == IPOIB_JOIN_BY_REPORT)
		update_deferred_reports(ipoib, address, wanted && index == 0);
	if (index == 0 && wanted && !ipoib->warned_groups_full) {
		ipoib->warned_groups_full = true;
		PORT_LOG(WARNING, ipoib->port,
			 "all %u groups are in use, so no more are joined: leave some",
			 IPOIB_MAX_GROUPS);
	}
	if (index == 0 || (!wanted && (group->join_reasons & reason) == 0))
		return wanted ? -ENOSPC : -ENOENT;
	group->join_reasons = wanted ? group->join_reasons | reason : group->join_reasons & ~reason;
	/* A stack that reports its groups knows best when an address has gone. */
	if (!wanted && reason == IPOIB_JOIN_BY_REPORT)
		group->join_reasons &= ~IPOIB_JOIN_BY_ADDRESS;
	if (was_receiving == (group->join_reasons != 0))
		return 0;
	destination->due_ms = 0;
	if (!wanted) {
		detach(ipoib, index);
		/*
		 * The report itself was sent to the group, which is no reason to stay in it. The
		 * call clears the path's `used` flag.
		 */
		ipoib_path_idle_s(ipoib, index);
		destination->active_s = 0;
		/* A stopped port has no control thread that would free the entry. */
		if (!ipoib->port->data->dev_started && reason == IPOIB_JOIN_BY_API &&
		    (group->joined | group->locked | group->requested) == 0)
			ipoib_table_retire(&ipoib->table, index);
	}
	return 0;
}

/* When a subnet manager has stopped, its host's kernel replies that the method is not supported. */
static bool
sa_is_silent(int result)
{
	return result == -ETIMEDOUT || result == -EOPNOTSUPP;
}

static void
join_failed(struct ipoib *ipoib, ipoib_index_t index, int result, const char *reason)
{
	char mgid[INET6_ADDRSTRLEN];
	struct rte_ibmgmt_gid gid = ipoib_group_mgid(ipoib, index);

	inet_ntop(AF_INET6, &gid, mgid, sizeof(mgid));
	if (index != IPOIB_BROADCAST) {
		if (ipoib->table.destinations[index].failures == 0 && !sa_is_silent(result))
			PORT_LOG(WARNING, ipoib->port, "cannot join %s yet: %s", mgid, reason);
	} else if (sa_is_silent(result)) {
		if (!ipoib_link_is_up(ipoib))
			ipoib_link_down(ipoib,
					"the SA, which does not answer: start a subnet manager");
	} else if (result == -EREMOTEIO || result == -ENOENT) {
		ipoib_link_down(
			ipoib,
			"the broadcast group %s, which the SA refuses: "
			"give the partition the ipoib flag, and an MTU and a rate that the port has",
			mgid);
	} else {
		ipoib_link_down(ipoib, "the broadcast group %s: %s", mgid, reason);
	}
	ipoib_request_failed(ipoib, index);
}

static void
apply_membership(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_group *record)
{
	struct ipoib_group *group = &ipoib->groups[index];
	const struct ibmgmt_path path = {
		.dgid = record->mgid,
		.dlid = record->mlid,
		.flow_label = record->flow_label,
		.traffic_class = record->traffic_class,
		.hop_limit = record->hop_limit,
		.sl = record->sl,
		.rate = record->rate,
	};
	int ret = index == IPOIB_BROADCAST ? ipoib_link_set_broadcast(ipoib, record) : 0;

	if (ret == -EPERM) {
		ipoib_link_down(ipoib,
				"the right to use the privileged Q_Key 0x%08x: "
				"run as root, or with CAP_NET_RAW",
				record->qkey);
		ipoib_request_failed(ipoib, index);
		return;
	}
	if (group->attached_lid != record->mlid)
		detach(ipoib, index);
	if (ret == 0 && group->join_reasons != 0 && !group->attached)
		ret = attach(ipoib, index, record->mlid);
	if (ret == 0)
		ret = ipoib_path_install(ipoib, index, &path);
	if (ret < 0) {
		join_failed(ipoib, index, -EIO, strerror(-ret));
		return;
	}
	ipoib_request_succeeded(ipoib, index);
	if (group->leave_may_race)
		ipoib->table.destinations[index].due_ms = ipoib->now_ms + OTHER_LEAVE_WAIT_MS;
	/* The port may have come to need a full join while a send-only one was in flight. */
	if (group->join_reasons != 0 && (group->joined & IBMGMT_JOIN_FULL) == 0)
		ipoib->table.destinations[index].due_ms = 0;
	if (index == IPOIB_BROADCAST)
		ipoib_link_up(ipoib);
}

/* Without a subnet manager, the switches still forward a group as they did before the stop. */
static void
resume_membership(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ibmgmt_group record = member_record_of(ipoib, index, 0);

	record.mlid = ipoib->table.destinations[index].lid;
	apply_membership(ipoib, index, &record);
}

/* Take the membership lock of a state before joining in it. Returns false if the join must wait. */
static bool
lock_state(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_group *record)
{
	struct ipoib_group *group = &ipoib->groups[index];

	if ((group->locked & record->join_state) != 0)
		return true;
	if (group->locked == 0 && ipoib_leaves_block_join(ipoib, record)) {
		ipoib->table.destinations[index].due_ms = ipoib->now_ms + OWN_LEAVE_WAIT_MS;
		return false;
	}
	ipoib_group_lock_set(ipoib->group_fd, record, record->join_state, true);
	group->locked |= record->join_state;
	return true;
}

/*
 * The port queries the present states before its first join, to learn whether another user has set
 * the state. If one has, it queries again before each periodic rejoin, as that user may have left.
 * It does not after a restart of the SA, which then knows no members.
 */
static bool
must_query_states(const struct ipoib *ipoib, ipoib_index_t index, uint8_t state)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];
	const struct ipoib_group *group = &ipoib->groups[index];

	return (group->owner_known & state) == 0 ||
	       ((group->joined_by_others & state) != 0 && destination->due_ms != 0 &&
		destination->failures == 0);
}

/*
 * Send the next request of a join: a query of the present states, or the join itself. RoCE has no
 * SA, so there the join succeeds at once.
 */
static void
join(struct ipoib *ipoib, ipoib_index_t index, uint8_t state)
{
	struct ibmgmt_group record = member_record_of(ipoib, index, state);
	struct ipoib_group *group = &ipoib->groups[index];
	uint64_t tag = ipoib_request_tag(ipoib, index);

	if (ipoib->is_roce) {
		group->joined |= state;
		apply_membership(ipoib, index, &record);
		return;
	}
	/* The broadcast group is never left, so it does not matter who else is in it. */
	if (index != IPOIB_BROADCAST) {
		if (!lock_state(ipoib, index, &record))
			return;
		if (must_query_states(ipoib, index, state)) {
			group->requested = 0;
			record.join_state = group->sa_states;
			ipoib_request_started(ipoib, index,
					      ibmgmt_sa_member(ipoib->sa, &record, tag, NULL));
			return;
		}
		if ((group->joined_by_others & state) == 0)
			record.join_state |= ipoib_marks_of(state);
		if ((record.join_state & ~group->locked & IPOIB_MARKING) != 0) {
			ipoib_group_lock_set(ipoib->group_fd, &record, IPOIB_MARKING, true);
			group->locked |= IPOIB_MARKING;
		}
		group->leave_may_race =
			ipoib_group_locked_by_others(ipoib->group_fd, &record, IPOIB_LEAVING) != 0;
	}
	group->requested = record.join_state;
	ipoib_request_started(
		ipoib, index,
		ibmgmt_sa_join(ipoib->sa, &record, index != IPOIB_BROADCAST, tag, NULL));
}

/*
 * A listener's NonMember state is no mark, but becomes one if this port is the first FullMember.
 * See ipoib_group_listen.c.
 */
static void
allow_for_listeners(struct ipoib *ipoib, ipoib_index_t index, bool was_falsely_marked)
{
	struct ipoib_group *group = &ipoib->groups[index];
	const struct ibmgmt_group record = member_record_of(ipoib, index, 0);
	const uint8_t locks =
		group->locked | ipoib_group_locked_by_others(ipoib->group_fd, &record,
							     IPOIB_LISTENING | IPOIB_MARKING);
	const bool is_listened = (locks & IPOIB_LISTENING) != 0;

	if ((group->sa_states & IPOIB_RECEIVING_STATES) == IPOIB_RECEIVING_STATES &&
	    (locks & IPOIB_MARKING) == 0 && (is_listened || was_falsely_marked))
		group->joined_by_others |= IPOIB_RECEIVING_STATES;
	else if (is_listened)
		group->joined_by_others &= ~IBMGMT_JOIN_NON_MEMBER;
}

/* A full state without its mark, or a mark without its full state, was set by another user. */
static void
on_states_reply(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_sa_result *result)
{
	struct ipoib_group *group = &ipoib->groups[index];
	uint8_t states = result->result == 0 ? result->group.join_state : 0;
	const bool was_falsely_marked = is_falsely_marked(group);
	uint8_t marked;

	/* If the query failed, assume that another user has set every state. */
	if (states == 0 && result->result != -ENOENT)
		states = IPOIB_FULL_STATES;
	marked = states & ipoib_marked_by(states);
	group->joined_by_others =
		(states & ~(marked | ipoib_marks_of(marked) | (group->joined & IPOIB_MARKS))) |
		(states & group->joined_by_others & IPOIB_MARKS);
	group->owner_known = group->locked;
	group->sa_states = states;
	allow_for_listeners(ipoib, index, was_falsely_marked);
	ipoib->table.destinations[index].due_ms = 0;
}

void
ipoib_group_on_reply(struct ipoib *ipoib, ipoib_index_t index,
		     const struct ibmgmt_sa_result *result)
{
	struct ipoib_group *group = &ipoib->groups[index];

	if (result->operation == IBMGMT_SA_MEMBER && index == IPOIB_BROADCAST) {
		if (result->result == -ENOENT)
			ipoib_watch_report_leave(&ipoib->watch);
		return;
	}
	if (result->operation == IBMGMT_SA_MEMBER && !sa_is_silent(result->result)) {
		on_states_reply(ipoib, index, result);
		return;
	}
	/* After a timeout the join may have taken effect, so there may be a membership to leave. */
	if (result->result == 0 || result->result == -ETIMEDOUT)
		group->joined |= group->requested;
	if (result->result == 0) {
		group->sa_states = result->group.join_state;
		apply_membership(ipoib, index, &result->group);
		return;
	}
	if (result->result == -EREMOTEIO && (group->requested & IBMGMT_JOIN_SEND_ONLY_FULL) != 0) {
		group->needs_full_join = true;
		return;
	}
	/* If the SA rejects a full join too, the join state was not its reason. */
	group->needs_full_join &= (group->joined & IBMGMT_JOIN_FULL) != 0;
	if (result->result == -ENOSPC)
		free_mlids(ipoib, index);
	if (sa_is_silent(result->result) && ipoib->table.destinations[index].ready_at_stop)
		resume_membership(ipoib, index);
	else
		join_failed(ipoib, index, result->result, result->error.message);
}

static void
poll_group(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_group *group = &ipoib->groups[index];
	const bool needed =
		group->join_reasons != 0 || ipoib->table.destinations[index].pending > 0;
	const uint32_t idle_s = ipoib_path_idle_s(ipoib, index);
	const uint8_t state = group->join_reasons != 0 || group->needs_full_join ?
				      IBMGMT_JOIN_FULL :
				      IBMGMT_JOIN_SEND_ONLY_FULL;

	/*
	 * A group that is no longer received but still sent to is left altogether and joined again,
	 * because OpenSM mishandles a leave of the FullMember state alone: see states_to_leave(). A
	 * send-only group without a path is joined only when it has packets.
	 */
	if (!needed && idle_s > SEND_ONLY_IDLE_S)
		remove_group(ipoib, index);
	else if (state != IBMGMT_JOIN_FULL && (group->joined & IBMGMT_JOIN_FULL) != 0)
		release(ipoib, index);
	else if (ipoib_request_may_start(ipoib, index) &&
		 (needed || idle_s < EVICT_IDLE_S || ipoib->table.paths[index].ready))
		join(ipoib, index, state);
}

/* Join groups in the order of their pending packets, so that no packet starves. */
static void
poll_groups_with_pending(struct ipoib *ipoib)
{
	for (unsigned int i = 0;
	     i < ipoib->pending_count && ipoib->sa_requests < PENDING_JOIN_WINDOW; i++) {
		const ipoib_index_t index = ipoib_tx_meta_of(ipoib->pending[i])->index;
		const struct ipoib_destination *group = &ipoib->table.destinations[index];

		if (group->type == IPOIB_GROUP && !group->in_flight)
			poll_group(ipoib, index);
	}
}

static void
repeat_joins(struct ipoib *ipoib)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		struct ipoib_destination *group = &ipoib->table.destinations[i];

		if (group->type == IPOIB_GROUP && group->failures == 0)
			group->due_ms = RTE_MIN(group->due_ms, ipoib->now_ms);
	}
}

/* An interface that goes down leaves the broadcast group, so one query covers all its groups. */
static void
query_broadcast_membership(struct ipoib *ipoib)
{
	const struct ibmgmt_group record =
		member_record_of(ipoib, IPOIB_BROADCAST, IBMGMT_JOIN_FULL);
	const uint64_t tag = ipoib_request_tag(ipoib, IPOIB_BROADCAST);

	ipoib_request_started(ipoib, IPOIB_BROADCAST,
			      ibmgmt_sa_member(ipoib->sa, &record, tag, NULL));
}

void
ipoib_groups_poll(struct ipoib *ipoib)
{
	if (ipoib_watch_poll(ipoib))
		repeat_joins(ipoib);
	if (ipoib->deferred_report_count > 0) {
		const ipoib_address_t oldest = ipoib->deferred_reports[0];

		ipoib_group_subscribe(ipoib, &oldest, IPOIB_JOIN_BY_REPORT, true);
	}
	ipoib_sources_poll(ipoib);
	ipoib_filter_poll(ipoib);
	poll_groups_with_pending(ipoib);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		const struct ipoib_destination *group = &ipoib->table.destinations[i];

		if (group->type == IPOIB_GROUP && !group->in_flight &&
		    (group->pending == 0 || ipoib->groups[i].join_reasons != 0))
			poll_group(ipoib, i);
	}
	if (ipoib_link_is_up(ipoib) && !ipoib->table.destinations[IPOIB_BROADCAST].in_flight &&
	    ipoib->sa_requests < IPOIB_SA_WINDOW && ipoib_watch_must_query(ipoib))
		query_broadcast_membership(ipoib);
	ipoib_leaves_poll(ipoib);
	ipoib_listeners_poll(ipoib);
}

void
ipoib_groups_release(struct ipoib *ipoib)
{
	ipoib_paths_refresh(ipoib, true);
	ipoib_listeners_release(ipoib);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (ipoib->table.destinations[i].type == IPOIB_GROUP)
			release(ipoib, i);
}

void
ipoib_groups_stop(struct ipoib *ipoib)
{
	/* A leave must not overtake its join. */
	if (ipoib->sa != NULL && ibmgmt_sa_drain(ipoib->sa, STOP_WAIT_MS))
		ipoib_requests_poll(ipoib);
	ipoib_listeners_stop(ipoib, STOP_WAIT_MS);
	ipoib_groups_release(ipoib);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (is_send_only(ipoib, i))
			ipoib_table_retire(&ipoib->table, i);
	ipoib_leaves_stop(ipoib, STOP_WAIT_MS);
}
