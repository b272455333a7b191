/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_PMD_IBEX_H
#define RTE_PMD_IBEX_H

/**
 * @file
 * Neighbours and multicast groups of a net_ibex port that runs IPoIB.
 *
 * These functions may be called from any thread, whether the port is started or not, but not while
 * it is being closed. Each returns 0 or a negative errno: -ENODEV if there is no such port, and
 * -ENOTSUP if it is not an IPoIB port of net_ibex. Their settings last until the port is closed.
 */

#include <rte_ether.h>

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An IPoIB link address (RFC 4391): the 20 bytes that `ip link` prints, in that order. */
struct rte_pmd_ibex_link_address {
	uint8_t flags; /**< Connected modes that the peer offers. Ignored. */
	uint8_t qpn[3]; /**< The queue pair's number, high byte first. */
	struct rte_ibmgmt_gid gid; /**< The port's GID. */
};

/**
 * Get the link address of a port. It lasts across a stop and a reconfiguration, and changes at a
 * reset.
 *
 * @return
 *   Also -ENETDOWN while the link is down.
 */
__rte_experimental int rte_pmd_ibex_link_address_get(uint16_t port_id,
						     struct rte_pmd_ibex_link_address *address,
						     struct rte_ibmgmt_error *error);

/**
 * Get the link address at which the port's own MAC receives on an Rx queue, for a peer's static
 * neighbour entry. That of queue 0 is the port's.
 *
 * @return
 *   Also -ENETDOWN while the link is down, and -EINVAL if there is no such queue.
 */
__rte_experimental int
rte_pmd_ibex_queue_link_address_get(uint16_t port_id, uint16_t queue_id,
				    struct rte_pmd_ibex_link_address *address,
				    struct rte_ibmgmt_error *error);

/**
 * Add a static neighbour. Frames to `mac` go to the peer at `address` without ARP, and the peer's
 * packets arrive with `mac` as their source. It replaces any entry for `mac`, and never expires.
 *
 * @return
 *   Also -EINVAL if either address cannot be a peer's, and -ENOSPC if the table is full.
 */
__rte_experimental int rte_pmd_ibex_neighbor_add(uint16_t port_id, const struct rte_ether_addr *mac,
						 const struct rte_pmd_ibex_link_address *address,
						 struct rte_ibmgmt_error *error);

/**
 * Delete a neighbour, static or learned.
 *
 * @return
 *   Also -ENOENT if no neighbour has this MAC.
 */
__rte_experimental int rte_pmd_ibex_neighbor_delete(uint16_t port_id,
						    const struct rte_ether_addr *mac,
						    struct rte_ibmgmt_error *error);

/**
 * Join an IP multicast group. An application that sends IGMP or MLD reports need not call this.
 * The port joins in the background, and again whenever the subnet manager has lost the membership.
 *
 * @param family
 *   AF_INET or AF_INET6.
 * @param group
 *   The address, of 4 or 16 bytes in network order.
 * @return
 *   Also -EINVAL if the address is not multicast, and -ENOSPC if the table is full.
 */
__rte_experimental int rte_pmd_ibex_group_join(uint16_t port_id, int family, const void *group,
					       struct rte_ibmgmt_error *error);

/**
 * Undo rte_pmd_ibex_group_join(). Joins are not counted: one call undoes them all.
 *
 * @return
 *   Also -ENOENT if that function did not join the group.
 */
__rte_experimental int rte_pmd_ibex_group_leave(uint16_t port_id, int family, const void *group,
						struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_PMD_IBEX_H */
