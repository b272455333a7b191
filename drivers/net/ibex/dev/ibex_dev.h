/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * An RDMA device, as all of the driver's ports on it share it: one verbs context, one protection
 * domain and one MR table. It lies in DPDK's shared memory, because the bursts of a secondary
 * process read the MR table.
 */

#ifndef IBEX_DEV_H
#define IBEX_DEV_H

#include <sys/queue.h>

#include <infiniband/verbs.h>

#include <ibmgmt_driver.h>

#include "ibex_mr.h"

/* MLX5_BY_PASS_NUM_REGULAR_PRIOS in Linux's mlx5/device.h */
#define IBEX_MLX5_FLOW_PRIORITIES 16
/* MLX4_IB_FLOW_MAX_PRIO in Linux's mlx4/main.c, plus one */
#define IBEX_MLX4_FLOW_PRIORITIES 4096

struct ibex_dev {
	struct ibv_context *context; /* The management library uses the same one. */
	struct ibv_pd *pd;
	struct ibv_device_attr_ex attr;
	int numa_node;

	bool is_mlx5; /* mlx5dv works, and with it the direct datapath. */
	bool enhanced_mpw;
	bool cqe_compression;
	bool software_parser; /* A WQE can give the offsets of a tunnel's headers. */
	bool tunnel_offloads; /* The adapter can parse the inner headers of received tunnels. */
	bool has_extended_cq; /* The provider can report a completion's flow tag and timestamp. */
	bool has_rx_timestamp;
	bool has_tso; /* A raw packet QP has TSO, and the provider can post it. */
	bool has_ud_checksums; /* A UD QP acts on IBV_SEND_IP_CSUM. mlx5 only claims to. */
	bool has_loopback; /* A raw packet QP can receive what its own context sends. */
	bool has_extended_rates; /* An address handle takes the static rates from FDR on. */

	uint16_t flow_priorities; /* how many the kernel offers to verbs flows */
	bool has_flow_masks; /* Flows take any mask, and match IPv6 and VXLAN too. */
	bool has_untagged_match; /* A flow can require that a frame has no VLAN tag. */
	bool has_drop_action;
	bool has_mark_and_count; /* A flow can tag the packets that it matches, and count them. */
	bool has_rss_src_dst_only; /* RSS can hash the source or the destination alone. */
	bool rss_needs_range; /* RSS has no indirection table, only consecutive WQ numbers. */
	/* An RSS QP hashes one L3 and one L4 protocol, so a rule takes a flow for each pair. */
	bool rss_needs_expansion;

	pthread_mutex_t wq_lock; /* See ibex_dev_lock_wqs(). */

	LIST_ENTRY(ibex_dev) next;
	unsigned int references;

	struct ibex_mr_table mr_table;
};

/*
 * Take a reference to the device of `mgmt`, and open the device if this is the first. A device
 * that has failed and come back is a new one. `on_queue_event` receives the asynchronous events of
 * its CQs, QPs, WQs and SRQs. Failures are logged under `name`.
 */
int ibex_dev_get(struct rte_ibmgmt_port *mgmt, const char *name,
		 ibmgmt_queue_event_fn on_queue_event, struct ibex_dev **dev);
void ibex_dev_put(struct ibex_dev *dev);

/* Choose the NUMA socket of the rings that the calling thread creates from now on. */
void ibex_dev_set_ring_socket(int socket);

/*
 * A port holds this lock while it creates its WQs, or destroys them after a failure. On mlx4, RSS
 * needs consecutive WQ numbers, so no other port may create a WQ in between.
 */
static inline void
ibex_dev_lock_wqs(struct ibex_dev *dev)
{
	if (dev->rss_needs_range)
		pthread_mutex_lock(&dev->wq_lock);
}

static inline void
ibex_dev_unlock_wqs(struct ibex_dev *dev)
{
	if (dev->rss_needs_range)
		pthread_mutex_unlock(&dev->wq_lock);
}

#endif /* IBEX_DEV_H */
