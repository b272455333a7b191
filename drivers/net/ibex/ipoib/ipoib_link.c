/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The state of the link. A port is "usable" while it is active, has its P_Key in its table and has
 * a GID. Its link is up once it has also joined the partition's broadcast group.
 */

#include <stdarg.h>

#include <ibmgmt_driver.h>

#include "ipoib_underlay.h"
#include "port/ibex_link.h"

/*
 * A check costs firmware commands, so a usable InfiniBand port is checked only after an event.
 * Other ports are polled, because no event tells of a step from Down to Init, or of a new MTU on
 * RoCE.
 */
#define CHECK_PERIOD_MS 1000

#define DEFAULT_PKEY 0xffffU
#define GIDS_SEARCHED 64
#define ROCE_MULTICAST_HOP_LIMIT 1

void
ipoib_link_down(struct ipoib *ipoib, const char *format, ...)
{
	struct ipoib_link *link = &ipoib->link;
	char reason[sizeof(link->waiting_for)];
	bool was_up = ipoib_link_is_up(ipoib);
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	if (link->started && strcmp(reason, link->waiting_for) != 0)
		PORT_LOG(NOTICE, ipoib->port, "link down, waiting for %s", reason);
	memcpy(link->waiting_for, reason, sizeof(reason));
	if (!was_up)
		return;
	__atomic_store_n(&link->speed_mbps, 0, __ATOMIC_RELAXED);
	ipoib_paths_refresh(ipoib, true);
	if (link->started)
		ibex_link_report(ipoib->port);
}

int
ipoib_link_set_broadcast(struct ipoib *ipoib, const struct ibmgmt_group *broadcast)
{
	uint32_t frame_length;

	if (broadcast->mtu <= sizeof(struct ipoib_header) || broadcast->mtu > IPOIB_MAX_IB_MTU)
		return -EPROTO;
	if (broadcast->qkey != ipoib->link.broadcast.qkey) {
		int ret = ipoib_qps_set_qkey(ipoib, broadcast->qkey);

		if (ret < 0)
			return ret;
		/* Each path holds a copy of the Q_Key. */
		ipoib_paths_refresh(ipoib, true);
	}
	ipoib->link.broadcast = *broadcast;
	if (ipoib->link.mtu != ipoib_link_mtu(ipoib)) {
		__atomic_store_n(&ipoib->link.mtu, ipoib_link_mtu(ipoib), __ATOMIC_RELAXED);
		ipoib->port->shared_info.max_mtu = ipoib->link.mtu;
		ipoib->port->shared_info.max_rx_pktlen =
			ibex_frame_length(ipoib->link.mtu) + RTE_ETHER_CRC_LEN;
	}
	frame_length = RTE_ETHER_HDR_LEN + ipoib_link_mtu(ipoib);
	ibex_queues_set_max_tx_length(ipoib->port, frame_length);
	ipoib->control.txq.max_length = frame_length;
	return 0;
}

bool
ipoib_link_mtu_fault(const struct ipoib *ipoib, char *text, size_t size)
{
	const uint16_t mtu = ipoib->port->data->mtu;

	snprintf(
		text, size, "the port's MTU is %u, but the link carries %u: lower it, or raise %s",
		mtu, ipoib->link.mtu,
		ipoib->is_roce ?
			"the netdev's" :
			"the partition's at the subnet manager (mtu=5 in OpenSM's partitions.conf)");
	return ipoib->link.mtu != 0 && mtu > ipoib->link.mtu;
}

void
ipoib_link_up(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	char address[IPOIB_ADDRESS_TEXT_SIZE];
	char fault[IPOIB_MTU_FAULT_SIZE];

	if (ipoib_link_is_up(ipoib) || !link->started)
		return;
	link->waiting_for[0] = '\0';
	link->up_since_ms = ipoib->now_ms;
	ipoib_leaves_find_orphans(ipoib);
	__atomic_store_n(&link->speed_mbps, link->attr.rate_mbps ?: RTE_ETH_SPEED_NUM_UNKNOWN,
			 __ATOMIC_RELAXED);
	PORT_LOG(NOTICE, ipoib->port, "link up, P_Key 0x%04x, MTU %u, link address %s", link->pkey,
		 ipoib_link_mtu(ipoib), ipoib_address_format(&ipoib->translator.address, address));
	if (ipoib_link_mtu_fault(ipoib, fault, sizeof(fault)))
		PORT_LOG(WARNING, ipoib->port, "%s", fault);
	ibex_link_report(ipoib->port);
}

static bool
port_is_active(struct ipoib *ipoib, const struct rte_ibmgmt_port_attr *attr)
{
	const char *name = rte_ibmgmt_port_info(ipoib->port->mgmt)->name;

	if (attr->state == RTE_IBMGMT_PORT_ACTIVE)
		return true;
	if (attr->state == RTE_IBMGMT_PORT_DOWN)
		ipoib_link_down(ipoib, "a physical link on %s: check the cable%s", name,
				ipoib->is_roce ? ", and set its netdev up" : "");
	else
		ipoib_link_down(ipoib, "a subnet manager to activate %s: start one, such as opensm",
				name);
	return false;
}

/*
 * Without the devarg pkey, the port uses the P_Key at index 0, as ib0 does: see
 * update_parent_pkey() in Linux's ipoib_ib.c. With an underlay, it uses that interface's.
 */
static void
follow_first_pkey(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	uint16_t pkey = 0;

	if (ipoib->underlay != NULL)
		pkey = ipoib->underlay->pkey;
	else if (ibmgmt_pkey_lookup(ipoib->port->mgmt, &pkey) < 0)
		pkey = link->pkey ?: DEFAULT_PKEY;
	pkey |= IPOIB_PKEY_FULL_MEMBER;
	if (link->pkey != 0 && pkey != link->pkey) {
		ipoib_link_down(ipoib, "the broadcast group of P_Key 0x%04x, which %s now", pkey,
				ipoib->underlay != NULL ? "the underlay has" : "is at index 0");
		/* The P_Key is a part of each MGID and of each path. */
		ipoib_groups_release(ipoib);
		link->usable = false;
		ipoib_qps_request_reset(ipoib);
	}
	link->pkey = pkey;
}

static bool
find_partition(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	struct rte_ibmgmt_port *mgmt = ipoib->port->mgmt;
	int index;

	link->follows_first_pkey |= link->pkey == 0;
	if (link->follows_first_pkey)
		follow_first_pkey(ipoib);
	index = ibmgmt_pkey_lookup(mgmt, &link->pkey);
	if (index < 0) {
		ipoib_link_down(ipoib,
				"P_Key 0x%04x in the table of %s: "
				"add the port to that partition at the subnet manager",
				link->pkey, rte_ibmgmt_port_info(mgmt)->name);
		return false;
	}
	if (index != link->pkey_index)
		ipoib_qps_request_reset(ipoib);
	link->pkey_index = index;
	return true;
}

/*
 * On RoCE an MGID is an IPv6 multicast address, so the source GID must be an IPv6 address too, and
 * not a mapped IPv4 one. RoCE v2 is preferred, because it can be routed.
 */
static int
choose_roce_gid(const struct ibex_port *port, int table_size)
{
	int chosen = -ENODATA;

	for (int i = 0; i < RTE_MIN(table_size, GIDS_SEARCHED); i++) {
		struct ibv_gid_entry entry;
		int error = ibv_query_gid_ex(port->dev->context, port->port_num, i, &entry, 0);

		if (error != 0 && error != ENODATA && chosen < 0)
			chosen = -EIO;
		if (error != 0 || entry.gid.global.subnet_prefix == 0)
			continue;
		if (entry.gid_type == IBV_GID_TYPE_ROCE_V2)
			return i;
		if (chosen < 0)
			chosen = i;
	}
	return chosen;
}

/* Returns the GID's index, -ENODATA if the port has none, or -EIO. */
static int
read_gid(struct ipoib *ipoib, const struct rte_ibmgmt_port_attr *attr, struct rte_ibmgmt_gid *found)
{
	const struct ibex_port *port = ipoib->port;
	int index = ipoib->is_roce ? choose_roce_gid(port, attr->gid_table_size) : 0;
	union ibv_gid gid;

	if (index < 0)
		return index;
	if (ibv_query_gid(port->dev->context, port->port_num, index, &gid) != 0)
		return -EIO;
	memcpy(found, &gid, sizeof(*found));
	return gid.global.interface_id != 0 ? index : -ENODATA;
}

static bool
set_gid_index(struct ipoib *ipoib, int index)
{
	if (index == -EIO) {
		ipoib_link_down(ipoib, "the GID table of %s, which cannot be read: see dmesg",
				rte_ibmgmt_port_info(ipoib->port->mgmt)->name);
		return false;
	}
	if (index < 0) {
		ipoib_link_down(ipoib, "a GID on %s: %s",
				rte_ibmgmt_port_info(ipoib->port->mgmt)->name,
				ipoib->is_roce ? "give its netdev an IPv6 address" :
						 "give the function a port GUID");
		return false;
	}
	ipoib->link.gid_index = index;
	return true;
}

void
ipoib_link_check(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	bool must_rejoin = __atomic_exchange_n(&link->must_rejoin, false, __ATOMIC_ACQ_REL);
	struct rte_ibmgmt_port_attr attr = {0};
	struct rte_ibmgmt_error error;
	struct rte_ibmgmt_gid gid = {0};
	int ret = rte_ibmgmt_port_query(ipoib->port->mgmt, &attr, &error);
	int gid_index = ret < 0 ? -EIO : read_gid(ipoib, &attr, &gid);
	bool was_usable;
	bool moved;

	link->next_check_ms = ipoib->now_ms + CHECK_PERIOD_MS;
	/* A failed read says nothing about the link, so the next check repeats this one. */
	if (gid_index == -EIO && link->usable && !ibex_port_is_removed(ipoib->port)) {
		if (must_rejoin)
			__atomic_store_n(&link->must_rejoin, true, __ATOMIC_RELAXED);
		return;
	}
	if (ret < 0)
		ipoib_link_down(ipoib, "the device: %s", error.message);
	if (ret < 0 || !ipoib_underlay_check_netdev(ipoib) || !port_is_active(ipoib, &attr) ||
	    !find_partition(ipoib) || !set_gid_index(ipoib, gid_index)) {
		link->usable = false;
		return;
	}
	was_usable = link->usable;
	link->usable = true;
	if (!ipoib->is_roce)
		link->next_check_ms = UINT64_MAX;
	moved = !ipoib_same_gid(&gid, &ipoib->translator.address.gid);
	/* A membership belongs to a GID, so those of the old one must be left. */
	if (moved)
		ipoib_groups_release(ipoib);
	else if (!was_usable || must_rejoin || attr.lid != link->attr.lid ||
		 attr.sm_lid != link->attr.sm_lid)
		ipoib_paths_refresh(ipoib, false);
	if (moved)
		ipoib_announce_all(ipoib);
	link->attr = attr;
	ipoib->translator.address.gid = gid;
	__atomic_store_n(&ipoib->guid, ipoib_guid_of(&gid), __ATOMIC_RELAXED);
	if (ipoib->is_roce) {
		link->broadcast.mtu = attr.active_mtu;
		link->broadcast.hop_limit = ROCE_MULTICAST_HOP_LIMIT;
	}
	link->usable = ipoib_underlay_check_route(ipoib);
	if (link->usable && !was_usable)
		snprintf(link->waiting_for, sizeof(link->waiting_for),
			 "the SA to answer the join of the broadcast group");
}

void
ipoib_link_poll(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;

	if (__atomic_exchange_n(&link->has_event, false, __ATOMIC_ACQ_REL) ||
	    ipoib->now_ms >= link->next_check_ms ||
	    (link->usable && ibex_port_is_removed(ipoib->port)))
		ipoib_link_check(ipoib);
}
