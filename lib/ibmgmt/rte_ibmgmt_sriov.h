/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_SRIOV_H
#define RTE_IBMGMT_SRIOV_H

/**
 * @file
 * The virtual functions (VFs) of an adapter, reached through a port of their physical function.
 *
 * VFs count from 0, as in `ip link`. Each change is checked first and read back afterwards. One
 * that fails halfway is undone, and its error says whether that succeeded.
 */

#include <rte_ether.h>

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The settings of a VF, as bits. */
enum rte_ibmgmt_vf_field {
	RTE_IBMGMT_VF_MAC = 1 << 0, /**< Ethernet. */
	RTE_IBMGMT_VF_VLAN = 1 << 1, /**< Ethernet. */
	RTE_IBMGMT_VF_TRUST = 1 << 2, /**< Ethernet, from ConnectX-4. */
	RTE_IBMGMT_VF_LINK = 1 << 3, /**< Ethernet; InfiniBand from ConnectX-4. */
	RTE_IBMGMT_VF_NODE_GUID = 1 << 4, /**< InfiniBand, from ConnectX-4. */
	RTE_IBMGMT_VF_PORT_GUID = 1 << 5, /**< InfiniBand. On ConnectX-3 it is an alias GUID. */
};

/** What a VF is told of its link. */
enum rte_ibmgmt_vf_link {
	RTE_IBMGMT_VF_LINK_AUTO, /**< The state of the physical port. */
	RTE_IBMGMT_VF_LINK_ENABLE, /**< Always up. */
	RTE_IBMGMT_VF_LINK_DISABLE, /**< Always down. */
};

/** What the administrator gives a VF. */
struct rte_ibmgmt_vf_config {
	uint32_t fields; /**< Which of the following count: bits of rte_ibmgmt_vf_field. */
	struct rte_ether_addr mac; /**< Zero lets the VF choose. */
	uint16_t vlan; /**< The adapter adds and strips this tag; 0 for none. */
	bool trust; /**< It may be promiscuous, or take all multicast. */
	uint8_t link; /**< An rte_ibmgmt_vf_link. */
	uint64_t node_guid; /**< 0 for none. */
	uint64_t port_guid; /**< 0 for none. */
	uint64_t reserved[4]; /**< For later fields. */
};

/** What the kernel counts for a VF. On InfiniBand, packets and bytes are unicast alone. */
enum rte_ibmgmt_vf_counter {
	RTE_IBMGMT_VF_RX_PACKETS,
	RTE_IBMGMT_VF_RX_BYTES,
	RTE_IBMGMT_VF_RX_BROADCAST,
	RTE_IBMGMT_VF_RX_MULTICAST,
	RTE_IBMGMT_VF_RX_DROPPED,
	RTE_IBMGMT_VF_TX_PACKETS,
	RTE_IBMGMT_VF_TX_BYTES,
	RTE_IBMGMT_VF_TX_DROPPED,
};

/** A VF. What is active can be seen only while the host's own driver has it; else it is 0. */
struct rte_ibmgmt_vf {
	char pci_address[RTE_IBMGMT_NAME_SIZE]; /**< "0000:03:00.2". */
	char driver[RTE_IBMGMT_NAME_SIZE]; /**< Empty if it has none. */
	char device[RTE_IBMGMT_NAME_SIZE]; /**< Its RDMA device, or empty. */
	char netdev[RTE_IBMGMT_NAME_SIZE]; /**< Its interface, or empty. */
	struct rte_ibmgmt_vf_config config; /**< The settings that the kernel reports. */
	struct rte_ether_addr active_mac; /**< Of its interface. */
	uint8_t state; /**< An rte_ibmgmt_port_state. */
	uint64_t active_node_guid; /**< Of its RDMA device. */
	uint64_t active_port_guid; /**< On InfiniBand. The master of a ConnectX-3 always sees it. */
	uint32_t valid_counters; /**< A bit for each counter that the kernel reports. */
	uint64_t counters[16]; /**< By rte_ibmgmt_vf_counter. */
	uint64_t reserved[4]; /**< For later fields. */
};

/**
 * Read the VFs, in their order. The kernel asks the firmware about each, so do not poll this.
 *
 * @return
 *   How many there are, of which at most @p size were stored; -ENOTSUP if the function has no
 *   SR-IOV; or another negative errno.
 */
__rte_experimental int rte_ibmgmt_vf_list(struct rte_ibmgmt_port *port, struct rte_ibmgmt_vf *vfs,
					  unsigned int size, struct rte_ibmgmt_error *error);

/**
 * Set the number of VFs. The kernel can only remove all and make new ones: so their users lose
 * them, and those that exist before and after are given their settings again, also those that
 * only other tools can make. It needs root.
 *
 * @return
 *   0, -ERANGE above the firmware's limit, -EBUSY while a VF is bound to a VFIO driver, or another
 *   negative errno. With -EOPNOTSUPP the count may have changed all the same: the error then names
 *   the settings that the kernel no longer takes, as in switchdev mode, and the others are back.
 */
__rte_experimental int rte_ibmgmt_vf_count_set(struct rte_ibmgmt_port *port, unsigned int count,
					       struct rte_ibmgmt_error *error);

/**
 * Change all the settings that @p config names, or none. It needs CAP_NET_ADMIN. A bound VF takes
 * a new MAC or GUID only when it is rebound, which this never does. A new VLAN keeps the priority
 * and the protocol of the old one, and VLAN 0 removes them too.
 *
 * @return
 *   0, -EADDRINUSE if another function has the address, -ENOTSUP if the port lacks the setting, or
 *   another negative errno.
 */
__rte_experimental int rte_ibmgmt_vf_set(struct rte_ibmgmt_port *port, unsigned int vf,
					 const struct rte_ibmgmt_vf_config *config,
					 struct rte_ibmgmt_error *error);

/**
 * Unbind a VF from the host's driver and bind it again; or bind one that has no driver. Its users
 * lose it. It needs root.
 *
 * @return
 *   0, -EBUSY if it is bound to a VFIO driver, or another negative errno.
 */
__rte_experimental int rte_ibmgmt_vf_rebind(struct rte_ibmgmt_port *port, unsigned int vf,
					    struct rte_ibmgmt_error *error);

#define RTE_IBMGMT_VF_PKEY_NONE UINT16_MAX /**< An entry of a VF's P_Key table leads nowhere. */

/**
 * On a ConnectX-3, read which entry of the port's P_Key table each entry of a VF's table shows.
 *
 * @return
 *   The size of the VF's table, of which at most @p size entries were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_vf_pkey_map(struct rte_ibmgmt_port *port, unsigned int vf,
					      uint16_t *port_indexes, unsigned int size,
					      struct rte_ibmgmt_error *error);

/** On a ConnectX-3, let entry @p index of a VF's P_Key table show one of the port's. Needs root. */
__rte_experimental int rte_ibmgmt_vf_pkey_set(struct rte_ibmgmt_port *port, unsigned int vf,
					      uint16_t index, uint16_t port_index,
					      struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_SRIOV_H */
