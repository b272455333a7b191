/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_H
#define RTE_IBMGMT_H

/**
 * @file
 * Management of RDMA adapter ports: handles, identity, attributes and events.
 *
 * The library needs neither rte_eal_init() nor an ethdev port. Its threads run while a port is
 * open, and all ports share them. Once EAL is initialised, they keep to EAL's control cores. A
 * child of fork() must open its own ports, and may only close the ones that it has inherited.
 *
 * Every function may be called from any thread. Unless it says otherwise, a function returns 0 or a
 * negative errno, and numbers are in host byte order.
 *
 * Structures that the library returns may grow at their end. Those that the caller allocates end in
 * reserved space, which the caller zeroes.
 */

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <rte_compat.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTE_IBMGMT_NAME_SIZE 64 /**< Buffer size for the name of a device. */
#define RTE_IBMGMT_DESCRIPTION_SIZE 65 /**< Buffer size for a node description. */

/** Why a call failed. A function that takes one accepts NULL, and writes it only on failure. */
struct rte_ibmgmt_error {
	char message[512]; /**< One sentence with the cause and, where there is one, a hint. */
};

/** An open port of an RDMA device. */
struct rte_ibmgmt_port;

/** The link layer of a port. */
enum rte_ibmgmt_link_layer {
	RTE_IBMGMT_LINK_INFINIBAND = 1,
	RTE_IBMGMT_LINK_ETHERNET,
};

/** The names and the identity of a port, as they were when it was opened. */
struct rte_ibmgmt_port_info {
	char name[RTE_IBMGMT_NAME_SIZE + 4]; /**< The name that commands take: "mlx5_0/1". */
	char device[RTE_IBMGMT_NAME_SIZE]; /**< RDMA device: "mlx5_0". */
	char netdev[RTE_IBMGMT_NAME_SIZE]; /**< The kernel's netdev at that time, or empty. */
	char pci_address[RTE_IBMGMT_NAME_SIZE]; /**< "0000:03:00.0", or empty. */
	uint8_t port_num; /**< Port number, from 1. */
	enum rte_ibmgmt_link_layer link_layer; /**< InfiniBand or Ethernet. */
	uint64_t port_guid; /**< Port GUID, or 0 if none is assigned. */
	uint32_t if_index; /**< Index of the netdev, or 0. A rename does not change it. */
};

/**
 * Open a port. Handles are shared: opening an open port returns the same one, and each open needs
 * its close. A handle stays bound to a device that failed or left; open the port again to reach
 * the device that took its place.
 *
 * @param device
 *   An RDMA device, a network interface, or a PCI address with or without its domain. A port may
 *   follow, as in "mlx5_2/1" or "mlx5_2:1". Or a devlink handle, or a port GUID.
 * @param port_num
 *   From 1. 0 means the port that @p device names, else port 1. In switchdev
 *   mode, port 1 means the uplink, whatever number the kernel gives that.
 * @param[out] port
 *   The handle.
 * @param[out] error
 *   The reason for a failure.
 * @return
 *   0, -ENODEV if there is no such device or port, -ENOTSUP for a representor, or another
 *   negative errno.
 */
__rte_experimental int rte_ibmgmt_port_open(const char *device, unsigned int port_num,
					    struct rte_ibmgmt_port **port,
					    struct rte_ibmgmt_error *error);

/**
 * Release a handle, which may be NULL. The last close of a port waits for its running callbacks,
 * and closing the last port ends the library's threads. An event callback may call this function; a
 * MAD callback may not.
 */
__rte_experimental void rte_ibmgmt_port_close(struct rte_ibmgmt_port *port);

/** Get the names of a port as of its latest open. They stay valid until it is closed. */
__rte_experimental const struct rte_ibmgmt_port_info *
rte_ibmgmt_port_info(const struct rte_ibmgmt_port *port);

/**
 * Have the kernel reload the port's function, as `devlink dev reload` does, and wait until it has.
 * Every user of the function, of its other port and of its VFs gets a fatal event, in any process.
 * It needs CAP_NET_ADMIN.
 */
__rte_experimental int rte_ibmgmt_function_reset(struct rte_ibmgmt_port *port,
						 struct rte_ibmgmt_error *error);

/** The identity of an adapter, a switch or a router. */
struct rte_ibmgmt_node_attr {
	uint64_t node_guid; /**< Node GUID. */
	uint64_t system_image_guid; /**< Shared by the nodes of one chassis or card. */
	uint32_t vendor_id; /**< IEEE OUI, 24 bits; 0 if unknown. */
	uint32_t revision; /**< Hardware revision. */
	uint16_t device_id; /**< Vendor's device ID; 0 if unknown. */
	uint8_t node_type; /**< 1 adapter, 2 switch, 3 router. */
	uint8_t num_ports; /**< Number of ports, not counting a switch's port 0. */
	/**
	 * The node description. It is NUL-terminated, but otherwise holds whatever bytes the node's
	 * owner set, so escape it before printing.
	 */
	char description[RTE_IBMGMT_DESCRIPTION_SIZE];
	uint64_t reserved[4]; /**< Reserved for future fields. */
};

/** Logical port states. */
enum rte_ibmgmt_port_state {
	RTE_IBMGMT_PORT_DOWN = 1,
	RTE_IBMGMT_PORT_INIT,
	RTE_IBMGMT_PORT_ARMED,
	RTE_IBMGMT_PORT_ACTIVE,
};

/** Lane speeds. They are bits, in rising order, with the values that verbs gives them. */
enum rte_ibmgmt_speed {
	RTE_IBMGMT_SPEED_UNKNOWN = 0,
	RTE_IBMGMT_SPEED_SDR = 1 << 0,
	RTE_IBMGMT_SPEED_DDR = 1 << 1,
	RTE_IBMGMT_SPEED_QDR = 1 << 2,
	RTE_IBMGMT_SPEED_FDR10 = 1 << 3,
	RTE_IBMGMT_SPEED_FDR = 1 << 4,
	RTE_IBMGMT_SPEED_EDR = 1 << 5,
	RTE_IBMGMT_SPEED_HDR = 1 << 6,
	RTE_IBMGMT_SPEED_NDR = 1 << 7,
	RTE_IBMGMT_SPEED_XDR = 1 << 8,
};

/** The state of a port. */
struct rte_ibmgmt_port_attr {
	uint64_t port_guid; /**< Port GUID, or 0 if none is assigned. */
	uint64_t gid_prefix; /**< The subnet prefix. */
	uint16_t lid; /**< Base LID; 0 or 0xffff until a subnet manager assigns one. */
	uint16_t sm_lid; /**< LID of the master subnet manager. */
	uint8_t lmc; /**< The port answers to 2^lmc LIDs. */
	uint8_t sm_sl; /**< Service level towards the subnet manager. */
	uint8_t state; /**< An rte_ibmgmt_port_state. */
	uint8_t phys_state; /**< 2 polling, 3 disabled, 5 link up, and so on. */
	uint32_t cap_mask; /**< CapabilityMask. */
	uint32_t rate_mbps; /**< Nominal rate of all lanes together. */
	uint16_t speed; /**< An rte_ibmgmt_speed. */
	uint8_t lanes; /**< 1, 2, 4, 8 or 12; 0 if unknown. */
	/** Whether the fields below are valid. They are not if only sysfs could be read. */
	bool detailed;
	uint16_t cap_mask2; /**< CapabilityMask2. */
	uint16_t max_mtu; /**< In bytes. */
	uint16_t active_mtu; /**< In bytes. */
	uint16_t pkey_violations; /**< Packets dropped for their P_Key. */
	uint16_t qkey_violations; /**< Packets dropped for their Q_Key. */
	uint16_t pkey_table_size; /**< In entries. */
	uint32_t gid_table_size; /**< In entries. */
	/** In bytes; 0 if the state came from an SMP, which lacks it. */
	uint32_t max_message_size;
	uint8_t data_vls; /**< How many data virtual lanes the port can run. */
	uint8_t subnet_timeout; /**< 4.096 us * 2^subnet_timeout. */
	uint8_t init_type_reply; /**< InitTypeReply. */
	bool grh_required; /**< Every packet from this port needs a global route header. */
	uint64_t reserved[4]; /**< Reserved for future fields. */
};

/** A global identifier, in network byte order. */
struct rte_ibmgmt_gid {
	uint8_t raw[16]; /**< Subnet prefix, then GUID. */
};

/** Read the identity of the node that a local port belongs to. */
__rte_experimental int rte_ibmgmt_node_query(struct rte_ibmgmt_port *port,
					     struct rte_ibmgmt_node_attr *attr,
					     struct rte_ibmgmt_error *error);

/** Read the current state of a local port. It needs no SMI, so it works on a virtual function. */
__rte_experimental int rte_ibmgmt_port_query(struct rte_ibmgmt_port *port,
					     struct rte_ibmgmt_port_attr *attr,
					     struct rte_ibmgmt_error *error);

/**
 * Read a local port's P_Key table, empty entries included.
 *
 * @return
 *   The size of the table, of which at most @p size entries were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_pkey_table(struct rte_ibmgmt_port *port, uint16_t *pkeys,
					     unsigned int size);

/**
 * Find a partition in a local port's P_Key table. Only the low 15 bits of @p pkey are compared,
 * and a full membership is preferred.
 *
 * @param[out] found
 *   The table's entry, with its membership bit. May be NULL.
 * @return
 *   Its index, -ENOENT, or another negative errno.
 */
__rte_experimental int rte_ibmgmt_pkey_find(struct rte_ibmgmt_port *port, uint16_t pkey,
					    uint16_t *found, struct rte_ibmgmt_error *error);

/**
 * Read a local port's GID table, empty entries included.
 *
 * @return
 *   The size of the table, of which at most @p size entries were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_gid_table(struct rte_ibmgmt_port *port,
					    struct rte_ibmgmt_gid *gids, unsigned int size);

/** Event types. Each comment says what the old and new values are. More types may be added. */
enum rte_ibmgmt_event_type {
	RTE_IBMGMT_EVENT_PORT_UP, /**< The port became active. Values: port states. */
	RTE_IBMGMT_EVENT_PORT_DOWN, /**< The port is no longer active. Values: port states. */
	RTE_IBMGMT_EVENT_FATAL, /**< The device failed or left. No event follows. */
	RTE_IBMGMT_EVENT_LID_CHANGE, /**< The LID changed. Values: LIDs. */
	RTE_IBMGMT_EVENT_SM_CHANGE, /**< The subnet manager moved. Values: its LIDs. */
	/** The SA has lost its clients' registrations. Values: the subnet manager's LIDs. */
	RTE_IBMGMT_EVENT_CLIENT_REREGISTER,
	RTE_IBMGMT_EVENT_PKEY_CHANGE, /**< One event for each changed entry. Values: P_Keys. */
	RTE_IBMGMT_EVENT_GID_CHANGE, /**< One event for each changed entry. Values: GUIDs. */
	/** An mlx4 VF's port changed state. Values: rte_ibmgmt_vf_port_state. */
	RTE_IBMGMT_EVENT_VF_STATE,
};

/** An event of a port. */
struct rte_ibmgmt_event {
	enum rte_ibmgmt_event_type type; /**< Type of the event. */
	uint32_t index; /**< Index in the P_Key or GID table, or number of the virtual function. */
	uint64_t sequence; /**< Number of the event on this port, from 1. */
	struct timespec time; /**< When the library saw it, by CLOCK_REALTIME. */
	uint64_t old_value; /**< Its meaning depends on the type. */
	uint64_t new_value; /**< Its meaning depends on the type. */
	struct rte_ibmgmt_gid old_gid; /**< The whole entry, for a GID change. */
	struct rte_ibmgmt_gid new_gid; /**< The whole entry, for a GID change. */
	uint64_t reserved[2]; /**< Reserved for future fields. */
};

/**
 * An event callback. It runs on a thread of the library, with no lock of the library held. A port's
 * callbacks run one at a time, but not always on the same thread. A callback that blocks delays
 * only the later events of its own port.
 */
typedef void (*rte_ibmgmt_event_fn)(struct rte_ibmgmt_port *port,
				    const struct rte_ibmgmt_event *event, void *arg);

/**
 * Have a function called for each later event of a port.
 *
 * @return
 *   0, -EEXIST if this pair of @p callback and @p arg is subscribed, or -ENOMEM.
 */
__rte_experimental int rte_ibmgmt_event_subscribe(struct rte_ibmgmt_port *port,
						  rte_ibmgmt_event_fn callback, void *arg);

/**
 * End a subscription. If its callback is running on another thread, wait for it to return.
 *
 * @return
 *   0 or -ENOENT.
 */
__rte_experimental int rte_ibmgmt_event_unsubscribe(struct rte_ibmgmt_port *port,
						    rte_ibmgmt_event_fn callback, void *arg);

#define RTE_IBMGMT_EVENT_HISTORY 256 /**< How many events a port remembers. */

/**
 * Copy a port's latest events, oldest first.
 *
 * @return
 *   How many were stored, at most @p size.
 */
__rte_experimental unsigned int rte_ibmgmt_event_history(struct rte_ibmgmt_port *port,
							 struct rte_ibmgmt_event *events,
							 unsigned int size);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_H */
