/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_MAD_H
#define RTE_IBMGMT_MAD_H

/**
 * @file
 * Management datagrams: transactions of any class, and the attributes of other nodes.
 *
 * A port has one engine, which all its users share. It opens the port's umad node at the first
 * request. On an Ethernet port every request fails with -ENOTSUP, and nothing is sent.
 * Classes, methods and attributes have their names in <infiniband/umad_types.h> and its siblings.
 */

#include <stddef.h>

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTE_IBMGMT_MAD_SIZE 256 /**< Of one datagram. */
#define RTE_IBMGMT_MAX_HOPS 63 /**< Of a directed route. */

/**
 * Where a request goes. All zeroes mean the local port for an SMP and for PerfMgt, and the subnet
 * manager of the moment for the SA.
 */
struct rte_ibmgmt_dest {
	uint16_t lid; /**< If not 0, the request is routed by LID and the route is ignored. */
	uint8_t sl; /**< Service level; SMPs have none. */
	uint8_t hops; /**< The length of the directed route. Only SMPs can take one. */
	uint8_t route[RTE_IBMGMT_MAX_HOPS]; /**< The port by which each node is left. */
	uint64_t reserved[2]; /**< For later fields. */
};

/**
 * Make a destination of a LID ("12", "0xc"), a directed route ("0", "0.1.3", "0,1,3"), a port
 * GUID ("0x0002c90300a1b2c3", "0002:c903:00a1:b2c3"), a GID ("fe80::2:c903:a1:b2c3") or an IPoIB
 * link address. For the last three it waits for the SA.
 */
__rte_experimental int rte_ibmgmt_dest_parse(struct rte_ibmgmt_port *port, const char *text,
					     struct rte_ibmgmt_dest *dest,
					     struct rte_ibmgmt_error *error);

/** Set the M_Key of the port's later SMPs. It is 0 at first. */
__rte_experimental void rte_ibmgmt_mkey_set(struct rte_ibmgmt_port *port, uint64_t mkey);

/** A request. The library keeps no pointer into it. */
struct rte_ibmgmt_mad_request {
	struct rte_ibmgmt_dest dest; /**< Where to. */
	uint8_t mgmt_class; /**< Either class of SMP will do: the destination decides. */
	uint8_t class_version; /**< 0 means 2 for the SA and congestion control, else 1. */
	uint8_t method; /**< 0 means Get. */
	uint8_t attempts; /**< Sends while unanswered or BUSY: up to 15, and 0 means 3. */
	uint16_t attribute; /**< The attribute's ID. */
	uint32_t modifier; /**< The attribute modifier. */
	uint32_t timeout_ms; /**< Of each: up to 60,000. 0 means 1,000 for the SA, else 500. */
	uint64_t component_mask; /**< For the SA. */
	/**
	 * In network byte order, or NULL for zeroes. For SMPs, PerfMgt and the SA it is the
	 * attribute; for other classes, all that follows the common header.
	 */
	const void *data;
	size_t size; /**< Of the data. */
	uint64_t tag; /**< The caller's own; it comes back in the reply. */
	uint64_t reserved[4]; /**< For later fields. */
};

/** The end of a transaction. It is valid during the callback. */
struct rte_ibmgmt_mad_reply {
	/**
	 * 0; -ETIMEDOUT; -EBUSY if the last answer was BUSY; -EOPNOTSUPP for an unsupported
	 * version, method or attribute; -ENOENT if the SA has no such record; -EREMOTEIO for any
	 * other status; -ECANCELED if the port was closed; -EACCES if the port's partition does not
	 * reach the destination, as between two limited members; or why it could not be sent. Send,
	 * Trap and TrapRepress have no answer, and succeed once sent.
	 */
	int result;
	const char *message; /**< Unless the result is 0, one sentence on what went wrong. */
	uint16_t status; /**< Of the MAD, without the direction bit. */
	uint16_t attribute; /**< The request's. */
	uint32_t modifier; /**< The request's. */
	uint64_t tag; /**< The request's. */
	const uint8_t *data; /**< As in the request, and whole even if it came in segments. */
	size_t size; /**< Of the data; 0 if nothing answered. */
	size_t record_size; /**< From the SA: how far apart the records of a table lie. */
};

/**
 * Called on the port's MAD thread, one reply at a time, with no lock of the library held. It may
 * submit and cancel. A call that waits for a MAD fails there with -EDEADLK.
 */
typedef void (*rte_ibmgmt_mad_fn)(const struct rte_ibmgmt_mad_reply *reply, void *arg);

/**
 * Start a transaction. At most 64 SMPs, 32 SA requests and 128 others are on the wire at once, and
 * the rest wait their turn. VL15 has no flow control: keep only a few SMPs outstanding.
 *
 * @return
 *   0, and then @p callback is called exactly once unless it is cancelled. Or a negative errno,
 *   such as -ENETDOWN while the port cannot reach the destination, and it is never called.
 */
__rte_experimental int rte_ibmgmt_mad_submit(struct rte_ibmgmt_port *port,
					     const struct rte_ibmgmt_mad_request *request,
					     rte_ibmgmt_mad_fn callback, void *arg,
					     struct rte_ibmgmt_error *error);

/**
 * Cancel every transaction that was submitted with @p arg. On return none of their callbacks runs
 * on another thread, and none will be called, not even for what a running one has submitted.
 *
 * @return
 *   How many callbacks were spared.
 */
__rte_experimental unsigned int rte_ibmgmt_mad_cancel(struct rte_ibmgmt_port *port,
						      const void *arg);

/**
 * Run a transaction and wait for its end.
 *
 * @return
 *   The size of the reply's data, of which at most @p size bytes were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_mad_call(struct rte_ibmgmt_port *port,
					   const struct rte_ibmgmt_mad_request *request, void *data,
					   size_t size, struct rte_ibmgmt_error *error);

/** Read the identity of any node, by SMPs. */
__rte_experimental int rte_ibmgmt_remote_node_query(struct rte_ibmgmt_port *port,
						    const struct rte_ibmgmt_dest *dest,
						    struct rte_ibmgmt_node_attr *attr,
						    struct rte_ibmgmt_error *error);

/**
 * Read the state of any port, by SMPs. A switch's ports show the addresses and capabilities of its
 * port 0.
 *
 * @param port_num
 *   Of a switch. For another node it must be 0 or the port that @p dest reaches.
 */
__rte_experimental int rte_ibmgmt_remote_port_query(struct rte_ibmgmt_port *port,
						    const struct rte_ibmgmt_dest *dest,
						    uint8_t port_num,
						    struct rte_ibmgmt_port_attr *attr,
						    struct rte_ibmgmt_error *error);

/** As rte_ibmgmt_pkey_table(), for the port that rte_ibmgmt_remote_port_query() would read. */
__rte_experimental int rte_ibmgmt_remote_pkey_table(struct rte_ibmgmt_port *port,
						    const struct rte_ibmgmt_dest *dest,
						    uint8_t port_num, uint16_t *pkeys,
						    unsigned int size,
						    struct rte_ibmgmt_error *error);

/** As rte_ibmgmt_gid_table(), for the port that @p dest reaches. */
__rte_experimental int rte_ibmgmt_remote_gid_table(struct rte_ibmgmt_port *port,
						   const struct rte_ibmgmt_dest *dest,
						   struct rte_ibmgmt_gid *gids, unsigned int size,
						   struct rte_ibmgmt_error *error);

/** The counters of PortCounters and PortCountersExtended. More may be added. */
enum rte_ibmgmt_perf_counter {
	RTE_IBMGMT_PERF_SYMBOL_ERRORS,
	RTE_IBMGMT_PERF_LINK_ERROR_RECOVERIES,
	RTE_IBMGMT_PERF_LINK_DOWNED,
	RTE_IBMGMT_PERF_RCV_ERRORS,
	RTE_IBMGMT_PERF_RCV_REMOTE_PHYSICAL_ERRORS,
	RTE_IBMGMT_PERF_RCV_SWITCH_RELAY_ERRORS,
	RTE_IBMGMT_PERF_XMIT_DISCARDS,
	RTE_IBMGMT_PERF_XMIT_CONSTRAINT_ERRORS,
	RTE_IBMGMT_PERF_RCV_CONSTRAINT_ERRORS,
	RTE_IBMGMT_PERF_LOCAL_LINK_INTEGRITY_ERRORS,
	RTE_IBMGMT_PERF_EXCESSIVE_BUFFER_OVERRUNS,
	RTE_IBMGMT_PERF_VL15_DROPPED,
	RTE_IBMGMT_PERF_XMIT_WAIT,
	RTE_IBMGMT_PERF_QP1_DROPPED,
	RTE_IBMGMT_PERF_XMIT_DATA, /**< In units of four bytes, at every link width. */
	RTE_IBMGMT_PERF_RCV_DATA, /**< Likewise. */
	RTE_IBMGMT_PERF_XMIT_PACKETS,
	RTE_IBMGMT_PERF_RCV_PACKETS,
	RTE_IBMGMT_PERF_UNICAST_XMIT_PACKETS,
	RTE_IBMGMT_PERF_UNICAST_RCV_PACKETS,
	RTE_IBMGMT_PERF_MULTICAST_XMIT_PACKETS,
	RTE_IBMGMT_PERF_MULTICAST_RCV_PACKETS,
};

#define RTE_IBMGMT_PERF_ALL_PORTS 0xff /**< As a port number: the sum of a switch's ports. */

/** A port's PerfMgt counters as the hardware has them, each in the widest form that it offers. */
struct rte_ibmgmt_perf {
	uint64_t values[32]; /**< By rte_ibmgmt_perf_counter. */
	uint32_t valid; /**< A bit for each counter that the port has. */
	uint32_t saturated; /**< A bit for each counter that has stopped at its maximum. */
	uint32_t cap_mask2; /**< From ClassPortInfo, if a destination was given. */
	uint16_t cap_mask; /**< Likewise. */
	uint64_t reserved[4]; /**< For later fields. */
};

/**
 * Read a port's PerfMgt counters.
 *
 * @param dest
 *   The node. NULL means the local port, which needs no MAD where the firmware or sysfs has its
 *   counters, so that RoCE ports and virtual functions answer too; @p port_num is then ignored.
 */
__rte_experimental int rte_ibmgmt_perf_query(struct rte_ibmgmt_port *port,
					     const struct rte_ibmgmt_dest *dest, uint8_t port_num,
					     struct rte_ibmgmt_perf *perf,
					     struct rte_ibmgmt_error *error);

/** Clear them in the hardware, for everybody. A NULL @p dest means the local port. */
__rte_experimental int rte_ibmgmt_perf_reset(struct rte_ibmgmt_port *port,
					     const struct rte_ibmgmt_dest *dest, uint8_t port_num,
					     struct rte_ibmgmt_error *error);

/** What rte_ibmgmt_mad_process() made of a MAD. */
enum rte_ibmgmt_mad_verdict {
	RTE_IBMGMT_MAD_PASS, /**< Not for the adapter's agents: hand it to a manager. */
	RTE_IBMGMT_MAD_CONSUMED, /**< Dealt with; nothing is sent back. */
	RTE_IBMGMT_MAD_REPLY, /**< Answered; the answer may carry a status. */
};

/**
 * Put one MAD to the local port's agents, by the rules of Linux's mlx5_ib_process_mad(). PerfMgt
 * Gets are answered from the counters that rte_ibmgmt_perf_query() reads locally. What else the
 * agents take is sent to them through umad, where the MAD's own M_Key is checked.
 *
 * @param slid
 *   The sender's LID.
 * @param in
 *   RTE_IBMGMT_MAD_SIZE bytes.
 * @param[out] out
 *   As many, written only for RTE_IBMGMT_MAD_REPLY. It may be @p in.
 * @return
 *   An rte_ibmgmt_mad_verdict, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_mad_process(struct rte_ibmgmt_port *port, uint16_t slid,
					      const void *in, void *out,
					      struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_MAD_H */
