/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The devarg underlay=. An mlx5 adapter has RSS, checksums and TSO for IPoIB only on an "underlay"
 * QP, which has no rings: it lends its number to SQs, and passes what it receives to the flow
 * tables. Only the kernel can connect one to those, so the port borrows that of a kernel interface.
 *
 *    ipoib_underlay.c            the interface, and when the port may use its QPN
 *    ipoib_underlay_steering.c   the flows, the TIRs and the RQT
 *    ipoib_underlay_test.c       the test of the route, which each start runs
 *    ipoib_underlay_rx.c         an Rx queue: an RQ beside the ordinary direct queue
 *    ipoib_underlay_tx.c         a Tx queue: an SQ
 *
 * Verbs presents such an SQ or RQ as a UD QP with IBV_QP_CREATE_SOURCE_QPN. It cannot be attached
 * to a group, so the control thread's QP is the address QP and receives all multicast.
 */

#ifndef IPOIB_UNDERLAY_H
#define IPOIB_UNDERLAY_H

#include "ipoib_mlx5.h"
#include "ipoib_underlay_steering.h"

#define ALL_CHECKS (MLX5_CQE_L3_OK | MLX5_CQE_L4_OK)

/* This changes only under the IPoIB lock, or while the port is stopped. */
struct ipoib_underlay {
	char name[IF_NAMESIZE]; /* as given */
	unsigned int index; /* of the netdev that last had that name */
	uint16_t given_pkey; /* the devarg, or 0 */
	uint16_t pkey; /* the netdev's */
	/* The netdev's link address while the port holds its lock; otherwise its QPN is 0. */
	ipoib_address_t held;
	bool is_up;
	bool has_carrier;
	bool tested; /* The route has worked with `tested_qkey`, since the netdev was last down. */
	uint32_t tested_qkey;
	/*
	 * A negative errno and its cause, if the latest check has found what a start must refuse.
	 */
	int fault;
	struct rte_ibmgmt_error cause;

	/* These two are under the port's queues_lock. Any thread may read the first. */
	bool steered;
	struct ipoib_steering steering;
};

extern const struct ibex_rxq_ops ipoib_underlay_rxq_ops;
extern const struct ibex_txq_ops ipoib_underlay_txq_ops;

/* ipoib_underlay.c: these eight do nothing, and succeed, on a port without an underlay. */

int ipoib_underlay_open(struct ipoib *ipoib, const struct ibex_devargs *args);
void ipoib_underlay_close(struct ipoib *ipoib);
/* Call this after the first check of the link. It fails if that has found a fault. */
int ipoib_underlay_start(struct ipoib *ipoib);
void ipoib_underlay_stop(struct ipoib *ipoib);
/*
 * The first and the last step of a check of the link: look at the netdev, and then test the route
 * and steer. If one returns false, it has taken the link down.
 */
bool ipoib_underlay_check_netdev(struct ipoib *ipoib);
bool ipoib_underlay_check_route(struct ipoib *ipoib);
void ipoib_underlay_poll(struct ipoib *ipoib);
/* Pass the port's RSS configuration to the adapter. The caller holds queues_lock. */
void ipoib_underlay_apply_rss(struct ipoib *ipoib);

/* Find the netdev anew for a port that is starting, and log why it cannot be used. */
int ipoib_underlay_prepare(struct ipoib *ipoib);
/* Call this before an RQ is destroyed. The control thread steers again once all RQs exist. */
void ipoib_underlay_unsteer(struct ipoib *ipoib);

/* These three return a positive errno, as verbs do. A QP may have an SQ, an RQ or both. */
int ipoib_underlay_qp_create(const struct ibex_port *port, uint32_t qpn, struct ibv_cq *cq,
			     struct ibv_qp_cap cap, struct ibv_qp **qp);
/* Move the QP through RESET to RTS, which empties its rings. */
int ipoib_underlay_qp_restart(struct ibv_qp *qp);
int ipoib_underlay_qp_map(struct ibv_qp *qp, struct mlx5dv_qp *rings);

/* ipoib_underlay_test.c */

int ipoib_underlay_test(const struct ipoib *ipoib, uint32_t qpn, struct rte_ibmgmt_error *error);

/* ipoib_underlay_rx.c and ipoib_underlay_tx.c */

/* Returns false while the queue has no RQ. */
bool ipoib_underlay_rq_number(const struct ibex_rxq *rxq, uint32_t *number);
/* The control thread's part in the recovery of a queue, beyond a restart. */
void ipoib_underlay_rxq_poll(struct ibex_rxq *rxq);
void ipoib_underlay_txq_poll(struct ibex_txq *txq);

/*
 * A send WQE has a control segment, the address vector, one segment of padding, and an Ethernet
 * segment (struct mlx5i_tx_wqe in Linux's mlx5/core/ipoib/ipoib.h). That holds at least the IPoIB
 * header, as mlx5_post_send_underlay() in rdma-core's qp.c has it, and for TSO all headers.
 */
#define UNDERLAY_PAD_SEG WQEBB_SEGS
#define UNDERLAY_ETH_SEG (UNDERLAY_PAD_SEG + 1)
#define UNDERLAY_HEADER_SEGS(inlined) \
	(UNDERLAY_ETH_SEG + WQE_SEGS(offsetof(struct wqe_eth_seg, inline_start) + (inlined)))

/* Write what lies between the control segment and the data segments. Returns the first of those. */
static __rte_always_inline unsigned int
underlay_wqe_write(union wqe_seg *wqe, const struct mlx5_wqe_av *av, uint64_t offloads,
		   const void *headers, size_t length)
{
	memcpy(&wqe[1], av, sizeof(*av));
	memset(&wqe[UNDERLAY_PAD_SEG], 0, sizeof(*wqe));
	wqe[UNDERLAY_ETH_SEG].eth =
		(struct wqe_eth_seg){.offloads = offloads, .inline_size = rte_cpu_to_be_16(length)};
	memcpy((uint8_t *)&wqe[UNDERLAY_ETH_SEG] + offsetof(struct wqe_eth_seg, inline_start),
	       headers, length);
	return UNDERLAY_HEADER_SEGS(length);
}

#endif /* IPOIB_UNDERLAY_H */
