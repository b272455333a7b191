/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Multicast groups: what the port wants of each, and the joins and leaves that make it so. */

#include <arpa/inet.h>

#include "ipoib_frame.h"

/* Joins for waiting packets leave the rest of the SA's window to listeners and refreshes. */
#define AWAITED_WINDOW (IPOIB_SA_WINDOW - 4)

/* A group that is only sent to is left after this long without a packet. */
#define SEND_ONLY_IDLE_S 300U

/* Such a group gives way to another after this long. */
#define GIVE_WAY_IDLE_S 2U

/* A join waits this long for the port's own leave, or is repeated after that of another port. */
#define OWN_LEAVE_WAIT_MS 2U
#define OTHER_LEAVE_WAIT_MS 250U

#define STOP_WAIT_MS 500

struct rte_ibmgmt_gid
ipoib_group_mgid(const struct ipoib *ipoib, ipoib_index_t index)
{
	struct rte_ibmgmt_gid gid = ipoib->table.destinations[index].address.gid;
	rte_be16_t pkey = rte_cpu_to_be_16(ipoib->link.pkey);

	memcpy(((struct ipoib_mgid *)&gid)->pkey, &pkey, sizeof(pkey));
	return gid;
}

static struct ibmgmt_group
record_of(const struct ipoib *ipoib, ipoib_index_t index, uint8_t states)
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
	ipoib_address_t address = ipoib_address(&record->mgid, IPOIB_MULTICAST_QPN);
	struct ibmgmt_group own;
	ipoib_index_t index;

	memset(((struct ipoib_mgid *)&address.gid)->pkey, 0, sizeof(record->pkey));
	index = ipoib_table_find_address(&ipoib->table, &address);
	own = record_of(ipoib, index, 0);
	return ipoib->groups[index].announced != 0 && ipoib_same_gid(&own.mgid, &record->mgid) &&
	       ipoib_same_gid(&own.port_gid, &record->port_gid);
}

static int
attach(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	struct ipoib_group *group = &ipoib->groups[index];
	int ret =
		ipoib->qps[0].verbs != NULL ? ipoib_share_tell_netdev(ipoib, &mgid, true) : -EAGAIN;
	union ibv_gid gid;

	memcpy(&gid, &mgid, sizeof(gid));
	if (ret == 0)
		ret = -ibv_attach_mcast(ipoib->qps[0].verbs, &gid, lid);
	if (ret < 0) {
		ipoib_share_tell_netdev(ipoib, &mgid, false);
		return ret;
	}
	group->attached = true;
	group->attached_lid = lid;
	return 0;
}

static void
detach(struct ipoib *ipoib, ipoib_index_t index)
{
	struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	struct ipoib_group *group = &ipoib->groups[index];
	union ibv_gid gid;

	if (!group->attached)
		return;
	memcpy(&gid, &mgid, sizeof(gid));
	ibv_detach_mcast(ipoib->qps[0].verbs, &gid, group->attached_lid);
	ipoib_share_tell_netdev(ipoib, &mgid, false);
	group->attached = false;
}

/* Give the membership up. The entry stays, and may join anew. The broadcast group is never left. */
static void
release(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_group *group = &ipoib->groups[index];
	const uint8_t joined =
		group->joined | (ipoib->table.destinations[index].asking ? group->asked : 0);
	const struct ibmgmt_group record = record_of(ipoib, index, joined | group->at_sa);

	detach(ipoib, index);
	ipoib_route_withdraw(ipoib, index);
	if (group->announced != 0) {
		ipoib_share_set(ipoib, &record, group->announced, false);
		ipoib_leaves_add(ipoib, &record, joined & IPOIB_MARKS,
				 group->foreign & IPOIB_MARKS);
	}
	*group = (struct ipoib_group){.listeners = group->listeners, .added_s = group->added_s};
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
	return ipoib->table.destinations[index].role == IPOIB_GROUP &&
	       ipoib->groups[index].listeners == 0;
}

/* A group that had packets only in its first second, as a solicitation's has, is idle at once. */
static bool
is_idle(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	return !destination->asking && destination->held == 0 &&
	       (ipoib_route_idle_s(ipoib, index) >= GIVE_WAY_IDLE_S ||
		destination->active_s <= ipoib->groups[index].added_s);
}

/* The send-only group that has been idle for longest, or 0. A busy one yields only if it must. */
static ipoib_index_t
find_victim(struct ipoib *ipoib, bool must)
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
	return idle == 0 && must ? busy : idle;
}

/* Which of its groups the port alone keeps alive is not known, so it leaves all that are idle. */
static void
free_mlids(struct ipoib *ipoib, ipoib_index_t refused)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (i != refused && is_send_only(ipoib, i) && is_idle(ipoib, i))
			remove_group(ipoib, i);
}

static ipoib_index_t
find_or_add(struct ipoib *ipoib, const ipoib_address_t *address, bool to_listen)
{
	ipoib_index_t index = ipoib_table_find_address(&ipoib->table, address);

	if (index != 0)
		return index;
	if (ipoib->table.groups.count == IPOIB_MAX_GROUPS) {
		index = find_victim(ipoib, to_listen);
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

/* A host does not repeat its report unasked, so one that finds no room is kept. */
static void
note_report(struct ipoib *ipoib, const ipoib_address_t *address, bool waits)
{
	unsigned int i = 0;

	while (i < ipoib->report_count && !ipoib_same_address(&ipoib->reports[i], address))
		i++;
	if (waits && i == ipoib->report_count && i < RTE_DIM(ipoib->reports))
		ipoib->reports[ipoib->report_count++] = *address;
	else if (!waits && i < ipoib->report_count)
		memmove(&ipoib->reports[i], &ipoib->reports[i + 1],
			(--ipoib->report_count - i) * sizeof(*address));
}

int
ipoib_group_listen(struct ipoib *ipoib, const ipoib_address_t *address,
		   enum ipoib_listener listener, bool wanted)
{
	ipoib_index_t index = wanted ? find_or_add(ipoib, address, true) :
				       ipoib_table_find_address(&ipoib->table, address);
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	struct ipoib_group *group = &ipoib->groups[index];
	bool listened = group->listeners != 0;

	if (listener == IPOIB_LISTENER_REPORT)
		note_report(ipoib, address, wanted && index == 0);
	if (index == 0 && wanted && !ipoib->warned_groups_full) {
		ipoib->warned_groups_full = true;
		PORT_LOG(WARNING, ipoib->port,
			 "all %u groups are in use, so no more are joined: leave some",
			 IPOIB_MAX_GROUPS);
	}
	if (index == 0 || (!wanted && (group->listeners & listener) == 0))
		return wanted ? -ENOSPC : -ENOENT;
	group->listeners = wanted ? group->listeners | listener : group->listeners & ~listener;
	if (listened == (group->listeners != 0))
		return 0;
	destination->due_ms = 0;
	if (!wanted) {
		detach(ipoib, index);
		/* Reports are sent to their group, and that is no reason to stay in it. */
		ipoib_route_idle_s(ipoib, index);
		destination->active_s = 0;
		/* A stopped port has no control thread to give the entry back. */
		if (!ipoib->port->data->dev_started && listener == IPOIB_LISTENER_CALL &&
		    (group->joined | group->announced | group->asked) == 0)
			ipoib_table_retire(&ipoib->table, index);
	}
	return 0;
}

/* The kernel of the SM's host answers for a subnet manager that has stopped. */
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
			ipoib_link_wait(ipoib,
					"the SA, which does not answer: start a subnet manager");
	} else if (result == -EREMOTEIO || result == -ENOENT) {
		ipoib_link_wait(
			ipoib,
			"the broadcast group %s, which the SA refuses: "
			"give the partition the ipoib flag, and an MTU and a rate that the port has",
			mgid);
	} else {
		ipoib_link_wait(ipoib, "the broadcast group %s: %s", mgid, reason);
	}
	ipoib_route_failed(ipoib, index);
}

static void
take_membership(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_group *record)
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
	int ret = index == IPOIB_BROADCAST ? ipoib_link_adopt(ipoib, record) : 0;

	if (ret == -EPERM) {
		ipoib_link_wait(ipoib,
				"the right to use the privileged Q_Key 0x%08x: "
				"run as root, or with CAP_NET_RAW",
				record->qkey);
		ipoib_route_failed(ipoib, index);
		return;
	}
	if (group->attached_lid != record->mlid)
		detach(ipoib, index);
	if (ret == 0 && group->listeners != 0 && !group->attached)
		ret = attach(ipoib, index, record->mlid);
	if (ret == 0)
		ret = ipoib_route_publish(ipoib, index, &path);
	if (ret < 0) {
		join_failed(ipoib, index, -EIO, strerror(-ret));
		return;
	}
	ipoib_route_confirmed(ipoib, index);
	if (group->contested)
		ipoib->table.destinations[index].due_ms = ipoib->now_ms + OTHER_LEAVE_WAIT_MS;
	/* A listener may have come while a send-only join was under way. */
	if (group->listeners != 0 && (group->joined & IBMGMT_JOIN_FULL) == 0)
		ipoib->table.destinations[index].due_ms = 0;
	if (index == IPOIB_BROADCAST)
		ipoib_link_up(ipoib);
}

/* Tell the other ports of our interest in a state. Returns false if that has to wait. */
static bool
announce(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_group *record)
{
	struct ipoib_group *group = &ipoib->groups[index];

	if ((group->announced & record->join_state) != 0)
		return true;
	if (group->announced == 0 && ipoib_leaves_block_join(ipoib, record)) {
		ipoib->table.destinations[index].due_ms = ipoib->now_ms + OWN_LEAVE_WAIT_MS;
		return false;
	}
	ipoib_share_set(ipoib, record, record->join_state, true);
	group->announced |= record->join_state;
	return true;
}

/*
 * The SA is asked who has the state before the first join, and again before each routine repeat of
 * a join that another program made first. After a restart it knows of nobody, and is not asked.
 */
static bool
must_check(const struct ipoib *ipoib, ipoib_index_t index, uint8_t state)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];
	const struct ipoib_group *group = &ipoib->groups[index];

	return (group->checked & state) == 0 ||
	       ((group->foreign & state) != 0 && destination->due_ms != 0 &&
		destination->failures == 0);
}

static void
join(struct ipoib *ipoib, ipoib_index_t index, uint8_t state)
{
	struct ibmgmt_group record = record_of(ipoib, index, state);
	struct ipoib_group *group = &ipoib->groups[index];
	uint64_t tag = ipoib_route_tag(ipoib, index);

	if (ipoib->is_roce) {
		group->joined |= state;
		take_membership(ipoib, index, &record);
		return;
	}
	/* The broadcast group is never left, so it does not matter who else is in it. */
	if (index != IPOIB_BROADCAST) {
		if (!announce(ipoib, index, &record))
			return;
		if (must_check(ipoib, index, state)) {
			group->asked = 0;
			record.join_state = group->at_sa;
			ipoib_route_asked(ipoib, index,
					  ibmgmt_sa_member(ipoib->sa, &record, tag, NULL));
			return;
		}
		if ((group->foreign & state) == 0)
			record.join_state |= ipoib_marks_of(state);
		group->contested = ipoib_share_held_by_others(ipoib, &record, IPOIB_LEAVING) != 0;
	}
	group->asked = record.join_state;
	ipoib_route_asked(ipoib, index,
			  ibmgmt_sa_join(ipoib->sa, &record, index != IPOIB_BROADCAST, tag, NULL));
}

/* A state without its mark, or a mark without its state, is another program's. */
static void
take_states(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_sa_result *result)
{
	struct ipoib_group *group = &ipoib->groups[index];
	uint8_t states = result->result == 0 ? result->group.join_state : 0;
	uint8_t marked;

	/* In doubt, another program has every state. */
	if (states == 0 && result->result != -ENOENT)
		states = IPOIB_FULL_STATES;
	marked = states & ipoib_marked_by(states);
	group->foreign =
		(states & ~(marked | ipoib_marks_of(marked) | (group->joined & IPOIB_MARKS))) |
		(states & group->foreign & IPOIB_MARKS);
	group->checked = group->announced;
	group->at_sa = states;
	ipoib->table.destinations[index].due_ms = 0;
}

void
ipoib_group_answered(struct ipoib *ipoib, ipoib_index_t index,
		     const struct ibmgmt_sa_result *result)
{
	struct ipoib_group *group = &ipoib->groups[index];

	if (result->operation == IBMGMT_SA_MEMBER && !sa_is_silent(result->result)) {
		take_states(ipoib, index, result);
		return;
	}
	/* If only the reply was lost, there is a membership to leave. */
	if (result->result == 0 || result->result == -ETIMEDOUT)
		group->joined |= group->asked;
	if (result->result == 0) {
		group->at_sa = result->group.join_state;
		take_membership(ipoib, index, &result->group);
		return;
	}
	if (result->result == -EREMOTEIO && (group->asked & IBMGMT_JOIN_SEND_ONLY_FULL) != 0) {
		group->needs_full_join = true;
		return;
	}
	/* If the SA refuses a full join as well, the kind of join was not its reason. */
	group->needs_full_join &= (group->joined & IBMGMT_JOIN_FULL) != 0;
	if (result->result == -ENOSPC)
		free_mlids(ipoib, index);
	join_failed(ipoib, index, result->result, result->error.message);
}

static void
step(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_group *group = &ipoib->groups[index];
	const bool awaited = group->listeners != 0 || ipoib->table.destinations[index].held > 0;
	const uint32_t idle_s = ipoib_route_idle_s(ipoib, index);
	const uint8_t state = group->listeners != 0 || group->needs_full_join ?
				      IBMGMT_JOIN_FULL :
				      IBMGMT_JOIN_SEND_ONLY_FULL;

	/*
	 * A listener that goes on sending leaves altogether and joins anew, as OpenSM mishandles
	 * the leave of the one state: see ipoib_leave.c. A sender without a route joins only on
	 * demand.
	 */
	if (!awaited && idle_s > SEND_ONLY_IDLE_S)
		remove_group(ipoib, index);
	else if (state != IBMGMT_JOIN_FULL && (group->joined & IBMGMT_JOIN_FULL) != 0)
		release(ipoib, index);
	else if (ipoib_route_may_ask(ipoib, index) &&
		 (awaited || idle_s < GIVE_WAY_IDLE_S || ipoib->table.routes[index].ready))
		join(ipoib, index, state);
}

/* The groups that packets wait for go in the order of those packets, so that none starves. */
static void
step_awaited(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->held_count && ipoib->asking < AWAITED_WINDOW; i++) {
		const ipoib_index_t index = ipoib_note_of(ipoib->held[i])->index;
		const struct ipoib_destination *group = &ipoib->table.destinations[index];

		if (group->role == IPOIB_GROUP && !group->asking)
			step(ipoib, index);
	}
}

void
ipoib_groups_serve(struct ipoib *ipoib)
{
	if (ipoib->report_count > 0) {
		const ipoib_address_t oldest = ipoib->reports[0];

		ipoib_group_listen(ipoib, &oldest, IPOIB_LISTENER_REPORT, true);
	}
	step_awaited(ipoib);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		const struct ipoib_destination *group = &ipoib->table.destinations[i];

		if (group->role == IPOIB_GROUP && !group->asking &&
		    (group->held == 0 || ipoib->groups[i].listeners != 0))
			step(ipoib, i);
	}
	ipoib_leaves_serve(ipoib);
}

void
ipoib_groups_release(struct ipoib *ipoib)
{
	ipoib_routes_refresh(ipoib, true);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (ipoib->table.destinations[i].role == IPOIB_GROUP)
			release(ipoib, i);
}

void
ipoib_groups_stop(struct ipoib *ipoib)
{
	/* A leave must not overtake its join. */
	if (ipoib->sa != NULL && ibmgmt_sa_drain(ipoib->sa, STOP_WAIT_MS))
		ipoib_routes_collect(ipoib);
	ipoib_groups_release(ipoib);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (is_send_only(ipoib, i))
			ipoib_table_retire(&ipoib->table, i);
	ipoib_leaves_stop(ipoib, STOP_WAIT_MS);
}
