/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Multicast groups: what the port wants of each, and the joins and leaves that make it so. */

#include <arpa/inet.h>

#include "ipoib.h"

/* A group that is only sent to is left after this long without a packet. */
#define SEND_ONLY_IDLE_S 300U

#define STOP_WAIT_MS 500

struct rte_ibmgmt_gid
ipoib_group_mgid(const struct ipoib *ipoib, ipoib_index_t index)
{
	struct rte_ibmgmt_gid gid = ipoib->table.destinations[index].address.gid;
	rte_be16_t pkey = rte_cpu_to_be_16(ipoib->link.pkey);

	memcpy(((struct ipoib_mgid *)&gid)->pkey, &pkey, sizeof(pkey));
	return gid;
}

ipoib_index_t
ipoib_group_get(struct ipoib *ipoib, const ipoib_address_t *address)
{
	ipoib_index_t index = ipoib_table_find_address(&ipoib->table, address);

	if (index != 0)
		return index;
	index = ipoib_table_add(&ipoib->table, IPOIB_GROUP, 0, address);
	ipoib->groups[index] = (struct ipoib_group){0};
	return index;
}

static int
attach(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	struct rte_ibmgmt_gid mgid = ipoib_group_mgid(ipoib, index);
	struct ipoib_group *group = &ipoib->groups[index];
	int ret = ipoib_share_tell_netdev(ipoib, &mgid, true);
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

int
ipoib_group_listen(struct ipoib *ipoib, const ipoib_address_t *address,
		   enum ipoib_listener listener, bool wanted)
{
	ipoib_index_t index = wanted ? ipoib_group_get(ipoib, address) :
				       ipoib_table_find_address(&ipoib->table, address);
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	struct ipoib_group *group = &ipoib->groups[index];
	bool listened = group->listeners != 0;

	if (index == 0 && wanted && !ipoib->warned_groups_full) {
		ipoib->warned_groups_full = true;
		PORT_LOG(WARNING, ipoib->port,
			 "all %u groups are in use, so joins fail: leave some", IPOIB_MAX_GROUPS);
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
	/* A listener may have come while a send-only join was under way. */
	if (group->listeners != 0 && (group->joined & IBMGMT_JOIN_FULL) == 0)
		ipoib->table.destinations[index].due_ms = 0;
	if (index == IPOIB_BROADCAST)
		ipoib_link_up(ipoib);
}

static void
join(struct ipoib *ipoib, ipoib_index_t index, uint8_t state)
{
	const struct ibmgmt_group record = record_of(ipoib, index, state);
	struct ipoib_group *group = &ipoib->groups[index];
	uint64_t tag = ipoib_route_tag(ipoib, index);
	bool foreign;
	int ret;

	if (ipoib->is_roce) {
		group->joined |= state;
		take_membership(ipoib, index, &record);
		return;
	}
	/* The broadcast group is never left, so it does not matter who else is in it. */
	if (index == IPOIB_BROADCAST) {
		group->checked = true;
	} else if (ipoib_share_enter(ipoib, &record.mgid, state, &foreign) && !group->checked) {
		group->checked = true;
		group->foreign = foreign;
		ipoib_share_mark_foreign(ipoib, &record.mgid, foreign);
	}
	group->announced |= state;
	group->asked = group->checked ? state : 0;
	if (group->checked)
		ret = ibmgmt_sa_join(ipoib->sa, &record, index != IPOIB_BROADCAST, tag, NULL);
	else
		ret = ibmgmt_sa_member(ipoib->sa, &record, tag, NULL);
	ipoib_route_asked(ipoib, index, ret);
}

/* The SA keeps one membership for all users of a port, so only the last of them tells it. */
static void
leave(struct ipoib *ipoib, ipoib_index_t index, uint8_t states)
{
	struct ibmgmt_group record = record_of(ipoib, index, 0);
	struct ipoib_group *group = &ipoib->groups[index];

	if (!ipoib->is_roce && index != IPOIB_BROADCAST)
		record.join_state = ipoib_share_exit(ipoib, &record.mgid, states) & group->joined;
	if (record.join_state != 0 && !group->foreign &&
	    ibmgmt_sa_leave(ipoib->sa, &record, ipoib_route_tag(ipoib, index), NULL) == 0)
		ipoib_route_asked(ipoib, index, 0);
	group->asked = 0;
	group->joined &= ~states;
	group->announced &= ~states;
	if (group->joined != 0)
		return;
	ipoib_route_withdraw(ipoib, index);
	if (group->foreign)
		ipoib_share_mark_foreign(ipoib, &record.mgid, false);
	group->checked = false;
	group->foreign = false;
}

void
ipoib_group_answered(struct ipoib *ipoib, ipoib_index_t index,
		     const struct ibmgmt_sa_result *result)
{
	struct ipoib_group *group = &ipoib->groups[index];

	if (result->operation == IBMGMT_SA_LEAVE)
		return;
	if (result->operation == IBMGMT_SA_MEMBER && !sa_is_silent(result->result)) {
		group->checked = true;
		group->foreign = result->result != -ENOENT;
		ipoib_share_mark_foreign(ipoib, &result->group.mgid, group->foreign);
		return;
	}
	/* If only the reply was lost, there is a membership to leave. */
	if (result->result == 0 || result->result == -ETIMEDOUT)
		group->joined |= group->asked;
	if (result->result == 0)
		take_membership(ipoib, index, &result->group);
	else if (result->result == -EREMOTEIO && group->asked == IBMGMT_JOIN_SEND_ONLY_FULL)
		group->needs_full_join = true;
	else
		join_failed(ipoib, index, result->result, result->error.message);
}

static uint8_t
wanted_state(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_group *group = &ipoib->groups[index];

	if (ipoib_route_idle_s(ipoib, index) > SEND_ONLY_IDLE_S && group->listeners == 0 &&
	    ipoib->table.destinations[index].held == 0)
		return 0;
	return group->listeners != 0 || group->needs_full_join ? IBMGMT_JOIN_FULL :
								 IBMGMT_JOIN_SEND_ONLY_FULL;
}

static void
step(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_group *group = &ipoib->groups[index];
	uint8_t wanted = wanted_state(ipoib, index);
	uint8_t surplus =
		wanted == IBMGMT_JOIN_FULL ? 0 : (group->joined | group->announced) & ~wanted;

	if (surplus != 0) {
		if (ipoib->asking < IPOIB_SA_WINDOW)
			leave(ipoib, index, surplus);
	} else if (wanted == 0) {
		ipoib_table_retire(&ipoib->table, index);
	} else if (ipoib_route_may_ask(ipoib, index)) {
		join(ipoib, index, wanted);
	}
}

void
ipoib_groups_serve(struct ipoib *ipoib)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++)
		if (ipoib->table.destinations[i].role == IPOIB_GROUP &&
		    !ipoib->table.destinations[i].asking)
			step(ipoib, i);
}

void
ipoib_groups_stop(struct ipoib *ipoib)
{
	/* A leave must not overtake its join. */
	if (ipoib->sa != NULL && ibmgmt_sa_drain(ipoib->sa, STOP_WAIT_MS))
		ipoib_routes_collect(ipoib);
	ipoib_routes_refresh(ipoib, true);
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		if (ipoib->table.destinations[i].role != IPOIB_GROUP)
			continue;
		detach(ipoib, i);
		leave(ipoib, i, ipoib->groups[i].joined | ipoib->groups[i].announced);
		if (ipoib->groups[i].listeners == 0)
			ipoib_table_retire(&ipoib->table, i);
	}
	if (ipoib->sa != NULL)
		ibmgmt_sa_drain(ipoib->sa, STOP_WAIT_MS + ipoib->asking);
	ipoib_routes_refresh(ipoib, true);
}
