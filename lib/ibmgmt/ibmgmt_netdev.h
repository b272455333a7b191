/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Access to the kernel's netdevs, for the library and net_ibex. Not installed, and no part of the
 * ABI.
 *
 * A netdev is identified by its index, because it can be renamed at any time and another can then
 * take its name. The functions that take an index return -ENODEV once that netdev has gone.
 */

#ifndef IBMGMT_NETDEV_H
#define IBMGMT_NETDEV_H

#include <net/if.h>

#include <rte_ether.h>

#include <rte_ibmgmt.h>

#define IBMGMT_LINK_ADDRESS_SIZE 20

struct ibmgmt_netdev {
	char name[IF_NAMESIZE];
	struct rte_ether_addr mac;
	uint32_t flags; /* IFF_* */
	uint32_t mtu;
	uint32_t min_mtu;
	uint32_t max_mtu; /* 0 if the kernel states no limit */

	/* These are zero unless it is an IPoIB interface. */
	struct {
		uint8_t address[IBMGMT_LINK_ADDRESS_SIZE];
		uint16_t pkey;
		uint16_t mode; /* IPOIB_MODE_* */
	} ipoib;
};

/* A field that is zero leaves its setting unchanged. */
struct ibmgmt_netdev_change {
	struct rte_ether_addr mac;
	uint32_t mtu;
	uint32_t flags_mask;
	uint32_t flags;
};

/*
 * Returns the index of a port's netdev, and stores its current name unless `name` is NULL. Without
 * a netdev the index is 0 and the name empty.
 */
__rte_internal unsigned int ibmgmt_port_netdev(struct rte_ibmgmt_port *port, char *name);

/* Returns the uplink's RDMA port number if it is too high for verbs to address, else 0. */
__rte_internal unsigned int ibmgmt_port_unreachable_uplink(const struct rte_ibmgmt_port *port);

__rte_internal int ibmgmt_netdev_get(unsigned int index, struct ibmgmt_netdev *netdev);
__rte_internal int ibmgmt_netdev_set(unsigned int index, const struct ibmgmt_netdev_change *change);

/* Make an SIOCETHTOOL call. */
__rte_internal int ibmgmt_netdev_ethtool(unsigned int index, void *command);

static inline uint64_t
ibmgmt_mac_value(const struct rte_ether_addr *mac)
{
	uint64_t value = 0;

	for (unsigned int i = 0; i < RTE_ETHER_ADDR_LEN; i++)
		value = value << 8 | mac->addr_bytes[i];
	return value;
}

#endif /* IBMGMT_NETDEV_H */
