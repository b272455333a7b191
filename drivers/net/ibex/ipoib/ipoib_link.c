/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The link is up while the port is active, in its partition, and in the broadcast group. */

#include <stdarg.h>

#include "ipoib.h"

/* Events say most of what changes, but no driver has one for a new subnet manager. */
#define CHECK_PERIOD_MS 1000

#define DEFAULT_PKEY 0xffffU
#define GIDS_SEARCHED 64
#define ROCE_MULTICAST_HOP_LIMIT 1

void
ipoib_link_wait(struct ipoib *ipoib, const char *format, ...)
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
	ipoib_routes_refresh(ipoib, true);
	if (link->started)
		ibex_link_report(ipoib->port);
}

int
ipoib_link_adopt(struct ipoib *ipoib, const struct ibmgmt_group *broadcast)
{
	uint32_t frame_length;

	if (broadcast->mtu <= sizeof(struct ipoib_header) || broadcast->mtu > IPOIB_MAX_IB_MTU)
		return -EPROTO;
	if (broadcast->qkey != ipoib->link.broadcast.qkey) {
		int ret = ipoib_qps_set_qkey(ipoib, broadcast->qkey);

		if (ret < 0)
			return ret;
		/* Each route holds the Q_Key. */
		ipoib_routes_refresh(ipoib, true);
	}
	ipoib->link.broadcast = *broadcast;
	frame_length = RTE_ETHER_HDR_LEN + ipoib_link_mtu(ipoib);
	ibex_queues_limit_tx(ipoib->port, frame_length);
	ipoib->control.txq.max_length = frame_length;
	return 0;
}

void
ipoib_link_up(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	char address[IPOIB_ADDRESS_TEXT_SIZE];

	if (ipoib_link_is_up(ipoib) || !link->started)
		return;
	link->waiting_for[0] = '\0';
	__atomic_store_n(&link->speed_mbps, link->attr.rate_mbps ?: RTE_ETH_SPEED_NUM_UNKNOWN,
			 __ATOMIC_RELAXED);
	PORT_LOG(NOTICE, ipoib->port, "link up, P_Key 0x%04x, MTU %u, link address %s", link->pkey,
		 ipoib_link_mtu(ipoib), ipoib_address_format(&ipoib->translator.address, address));
	if (ipoib->port->data->mtu > ipoib_link_mtu(ipoib))
		PORT_LOG(
			WARNING, ipoib->port,
			"the port's MTU is %u, but the link carries %u: lower the one or raise the other",
			ipoib->port->data->mtu, ipoib_link_mtu(ipoib));
	ibex_link_report(ipoib->port);
}

static bool
port_is_active(struct ipoib *ipoib, const struct rte_ibmgmt_port_attr *attr)
{
	const char *name = rte_ibmgmt_port_info(ipoib->port->mgmt)->name;

	if (attr->state == RTE_IBMGMT_PORT_ACTIVE)
		return true;
	if (attr->state == RTE_IBMGMT_PORT_DOWN)
		ipoib_link_wait(ipoib, "a physical link on %s: check the cable%s", name,
				ipoib->is_roce ? ", and set its netdev up" : "");
	else
		ipoib_link_wait(ipoib, "a subnet manager to activate %s: start one, such as opensm",
				name);
	return false;
}

/* Without pkey=, the partition is the first in the table, as for the kernel's ib0. */
static bool
find_partition(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	struct rte_ibmgmt_port *mgmt = ipoib->port->mgmt;
	uint16_t first = 0;
	int index;

	if (link->pkey == 0) {
		rte_ibmgmt_pkey_table(mgmt, &first, 1);
		link->pkey = (first & ~IPOIB_PKEY_FULL_MEMBER) != 0 ?
				     first | IPOIB_PKEY_FULL_MEMBER :
				     DEFAULT_PKEY;
	}
	index = rte_ibmgmt_pkey_find(mgmt, link->pkey, NULL, NULL);
	/* That says nothing about the table, and the next check reads it again. */
	if (index == -ENOMEM && ipoib_link_is_up(ipoib))
		return true;
	if (index < 0) {
		ipoib_link_wait(ipoib,
				"P_Key 0x%04x in the table of %s: "
				"add the port to that partition at the subnet manager",
				link->pkey, rte_ibmgmt_port_info(mgmt)->name);
		return false;
	}
	for (unsigned int i = 0; index != link->pkey_index && i < ipoib->qp_count; i++)
		ipoib->qps[i].stale = true;
	link->pkey_index = index;
	return true;
}

/* Groups are IPv6 addresses on RoCE, so the GID must be one too. Version 2 can be routed. */
static int
choose_roce_gid(const struct ibex_adapter *adapter, int table_size)
{
	int chosen = -1;

	for (int i = 0; i < RTE_MIN(table_size, GIDS_SEARCHED); i++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(adapter->context, adapter->port_num, i, &entry, 0) != 0 ||
		    entry.gid.global.subnet_prefix == 0)
			continue;
		if (entry.gid_type == IBV_GID_TYPE_ROCE_V2)
			return i;
		if (chosen < 0)
			chosen = i;
	}
	return chosen;
}

static bool
find_gid(struct ipoib *ipoib, const struct rte_ibmgmt_port_attr *attr, struct rte_ibmgmt_gid *found)
{
	const struct ibex_adapter *adapter = &ipoib->port->adapter;
	int index = ipoib->is_roce ? choose_roce_gid(adapter, attr->gid_table_size) : 0;
	union ibv_gid gid;

	if (index < 0 || ibv_query_gid(adapter->context, adapter->port_num, index, &gid) != 0 ||
	    gid.global.interface_id == 0) {
		ipoib_link_wait(ipoib, "a GID on %s: %s",
				rte_ibmgmt_port_info(ipoib->port->mgmt)->name,
				ipoib->is_roce ? "give its netdev an IPv6 address" :
						 "give the function a port GUID");
		return false;
	}
	ipoib->link.gid_index = index;
	memcpy(found, &gid, sizeof(*found));
	return true;
}

void
ipoib_link_check(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;
	bool sa_forgot = __atomic_exchange_n(&link->sa_forgot, false, __ATOMIC_ACQ_REL);
	struct rte_ibmgmt_port_attr attr = {0};
	struct rte_ibmgmt_error error;
	struct rte_ibmgmt_gid gid;
	bool was_usable = link->usable;
	bool moved;

	link->next_check_ms = ipoib->now_ms + CHECK_PERIOD_MS;
	link->usable = false;
	if (rte_ibmgmt_port_query(ipoib->port->mgmt, &attr, &error) < 0) {
		ipoib_link_wait(ipoib, "the device: %s", error.message);
		return;
	}
	if (!port_is_active(ipoib, &attr) || !find_partition(ipoib) ||
	    !find_gid(ipoib, &attr, &gid))
		return;
	link->usable = true;
	moved = !ipoib_same_gid(&gid, &ipoib->translator.address.gid);
	if (moved || !was_usable || sa_forgot || attr.lid != link->attr.lid ||
	    attr.sm_lid != link->attr.sm_lid)
		ipoib_routes_refresh(ipoib, moved);
	link->attr = attr;
	ipoib->translator.address.gid = gid;
	__atomic_store_n(&ipoib->guid, ipoib_guid_of(&gid), __ATOMIC_RELAXED);
	if (ipoib->is_roce) {
		link->broadcast.mtu = attr.active_mtu;
		link->broadcast.hop_limit = ROCE_MULTICAST_HOP_LIMIT;
	}
	if (!was_usable)
		snprintf(link->waiting_for, sizeof(link->waiting_for),
			 "the SA to answer the join of the broadcast group");
}

void
ipoib_link_serve(struct ipoib *ipoib)
{
	struct ipoib_link *link = &ipoib->link;

	if (__atomic_exchange_n(&link->has_event, false, __ATOMIC_ACQ_REL) ||
	    ipoib->now_ms >= link->next_check_ms)
		ipoib_link_check(ipoib);
}
