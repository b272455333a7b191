/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The driver's public functions. Each takes the port's IPoIB lock, and leaves the SA requests to
 * the control thread.
 */

#include <ibmgmt_driver.h>

#include "ipoib/ipoib.h"

int
rte_pmd_ibex_queue_link_address_get(uint16_t port_id, uint16_t queue_id,
				    struct rte_pmd_ibex_link_address *address,
				    struct rte_ibmgmt_error *error)
{
	struct ipoib *ipoib;
	int ret = ipoib_lock_port(port_id, &ipoib, error);

	if (ret < 0)
		return ret;
	if (!ipoib_link_is_up(ipoib))
		ret = ibmgmt_fail(error, -ENETDOWN, "the link is down, waiting for %s",
				  ipoib->link.waiting_for);
	else if (queue_id > 0 && queue_id >= ipoib->rxq_count)
		ret = ibmgmt_fail(error, -EINVAL, "port %u has no Rx queue %u", port_id, queue_id);
	else if (!ipoib_receiver_peek(ipoib, 0, queue_id, address))
		ret = ibmgmt_fail(error, -ENETDOWN, "Rx queue %u is being rebuilt: try again",
				  queue_id);
	ipoib_unlock(ipoib);
	return ret;
}

int
rte_pmd_ibex_link_address_get(uint16_t port_id, struct rte_pmd_ibex_link_address *address,
			      struct rte_ibmgmt_error *error)
{
	return rte_pmd_ibex_queue_link_address_get(port_id, 0, address, error);
}

int
rte_pmd_ibex_neighbor_add(uint16_t port_id, const struct rte_ether_addr *mac,
			  const struct rte_pmd_ibex_link_address *address,
			  struct rte_ibmgmt_error *error)
{
	struct ipoib *ipoib;
	int ret = ipoib_lock_port(port_id, &ipoib, error);

	if (ret < 0)
		return ret;
	ret = ipoib_neighbor_add_static(ipoib, mac, address, error);
	ipoib_unlock(ipoib);
	return ret;
}

int
rte_pmd_ibex_neighbor_delete(uint16_t port_id, const struct rte_ether_addr *mac,
			     struct rte_ibmgmt_error *error)
{
	ipoib_index_t index = 0;
	struct ipoib *ipoib;
	int ret = ipoib_lock_port(port_id, &ipoib, error);

	if (ret < 0)
		return ret;
	if (rte_is_unicast_ether_addr(mac))
		index = ipoib_table_find(&ipoib->table, ipoib_key_of_mac(mac));
	if (index != 0)
		ipoib_table_retire(&ipoib->table, index);
	else
		ret = ibmgmt_fail(error, -ENOENT,
				  "no neighbour has the MAC " RTE_ETHER_ADDR_PRT_FMT
				  ": see `ibex show neighbors`",
				  RTE_ETHER_ADDR_BYTES(mac));
	ipoib_unlock(ipoib);
	return ret;
}

static int
set_group_membership(uint16_t port_id, int family, const void *ip, bool wanted,
		     struct rte_ibmgmt_error *error)
{
	ipoib_address_t group;
	struct ipoib *ipoib;
	int ret = ipoib_lock_port(port_id, &ipoib, error);

	if (ret < 0)
		return ret;
	ret = ipoib_group_address(family, ip, &group) ?
		      ipoib_group_subscribe(ipoib, &group, IPOIB_JOIN_BY_API, wanted) :
		      -EINVAL;
	ipoib_unlock(ipoib);
	if (ret == -EINVAL)
		return ibmgmt_fail(
			error, ret,
			"that is no multicast address: give one in 224.0.0.0/4 or ff00::/8");
	if (ret == -ENOSPC)
		return ibmgmt_fail(error, ret, "all %u groups are in use: leave one",
				   IPOIB_MAX_GROUPS);
	if (ret == -ENOENT)
		return ibmgmt_fail(error, ret, "no call joined that group: see `ibex show groups`");
	return ret;
}

int
rte_pmd_ibex_group_join(uint16_t port_id, int family, const void *group,
			struct rte_ibmgmt_error *error)
{
	return set_group_membership(port_id, family, group, true, error);
}

int
rte_pmd_ibex_group_leave(uint16_t port_id, int family, const void *group,
			 struct rte_ibmgmt_error *error)
{
	return set_group_membership(port_id, family, group, false, error);
}
