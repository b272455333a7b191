/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The IPoIB link type. The application sends and receives Ethernet frames, and the wire carries
 * IPoIB in datagram mode (RFC 4391) on UD QPs. IPoIB has no MACs, so the driver makes one up for
 * each peer, and rewrites the link addresses in ARP, ND and DHCP.
 *
 *    ipoib.c              the link type's operations, and the control thread's pass
 *    ipoib_qp.c           the QPs that send: creation, reset and rebuild
 *    ipoib_receiver.c     the QPs that only receive, one for each local MAC and Rx queue
 *    ipoib_queue.c        the SRQs, and what of the queues outlasts a reconfiguration
 *    ipoib_local.c        the application's addresses, and which QPN each peer gets for them
 *    ipoib_announce.c     telling peers of a new QPN
 *    ipoib_bond.c         moving those addresses to another port of the process
 *    ipoib_link.c         port state, P_Key and GID; when the link is up
 *    ipoib_table.c        the table of neighbours and groups that bursts read
 *    ipoib_mlx5_rx*.c     the direct Rx burst, and its queue
 *    ipoib_mlx5_tx*.c     the direct Tx burst, and its queue
 *    ipoib_verbs_*.c      both bursts through verbs
 *    ipoib_rx.c, _tx.c    what bursts do with a packet that their fast loops do not take
 *    ipoib_underlay*.c    hardware offloads on a borrowed QPN: start at ipoib_underlay.h
 *    ipoib_slow_path.c    packets that pass through the control thread
 *    ipoib_pending.c      Tx packets that wait for a path
 *    ipoib_path.c         address handles, and requests to the subnet administrator (SA)
 *    ipoib_neighbor.c     neighbours, and which of them a received packet came from
 *    ipoib_group*.c       multicast joins and leaves: start at ipoib_group.h
 *    ipoib_query.c        `ibex show neighbors`, `groups` and `port`
 *    proto/               wire formats and their translation, with no driver state
 *
 * Each Tx queue has a QP, and the control thread has one more. Each also receives, through the SRQ
 * of an Rx queue, because a peer may reply to whichever QP a packet came from. A packet shows no
 * more of its destination than the QPN, so further QPs stand for the other Rx queues and local
 * MACs. The "address QP" is the one in the port's own link address, and multicast groups are
 * attached to it. It is that of Tx queue 0, or an earlier one of that queue which now only
 * receives.
 *
 * These threads use a port:
 * - Bursts take no lock. They read the table inside an RCU read section. A packet that needs
 *   translating, a new table entry or the SA goes to the control thread through an rte_ring. That
 *   is the slow path.
 * - The port's control thread runs the slow path and all SA requests. It holds `lock` during each
 *   pass, and the functions named *_poll() are the steps of a pass.
 * - The application's threads take `lock` for ethdev operations, rte_pmd_ibex_*() and queries.
 *   While the port starts and stops, they do the control thread's work themselves.
 * - The library's threads deliver events. They only set flags, in struct ipoib_link and in a
 *   queue's control part, except that they run one pass themselves when the device has failed.
 *
 * Whoever holds `lock` is the table's one writer. port/ calls the queue operations without it, but
 * never during the IPoIB pass or beside another queue operation. port/ibex_port.h gives the order
 * of the locks.
 */

#ifndef IPOIB_H
#define IPOIB_H

#include <rte_ring.h>

#include <ibmgmt_sa.h>

#include "ipoib/proto/ipoib_translate.h"
#include "ipoib_group.h"
#include "ipoib_local.h"
#include "ipoib_table.h"
#include "pkt/ibex_hash.h"
#include "port/ibex_port.h"
#include "verbs/ibex_verbs.h"

/* Each Rx queue takes a QP for each local MAC, and rings of the greatest size. */
#define IPOIB_MAX_RX_QUEUES 64
/* The table's RCU readers. A Tx queue's id is its index, and those of the Rx queues follow. */
#define IPOIB_READERS (IBEX_MAX_QUEUES + IPOIB_MAX_RX_QUEUES)

/* The Tx slow path holds this many packets. An rte_ring holds one less than its size. */
#define IPOIB_TX_BACKLOG 255U
/* An Rx queue's slow path holds as many packets as its ring, but at least this many. */
#define IPOIB_MIN_RX_BACKLOG 1023U
/*
 * At most this many Rx packets may wait for the SA to verify a LID. The rest of the backlog stays
 * free for ARP and ND.
 */
#define IPOIB_MAX_UNVERIFIED 768U

/* The most requests that one of the port's SA clients has in flight. */
#define IPOIB_SA_WINDOW 16U

/*
 * The queue counters that only IPoIB has. They continue enum ibex_queue_counter, so a variable that
 * may hold either kind is an unsigned int. ipoib.c gives them their xstats names.
 */
enum {
	IPOIB_COUNT_ETHER_TYPE = IBEX_LINK_COUNTERS_FIRST,
	IPOIB_COUNT_MALFORMED,
	IPOIB_COUNT_BACKLOG,
	IPOIB_COUNT_TABLE_FULL,
	IPOIB_COUNT_RX_OWN_MULTICAST,
	IPOIB_COUNT_RX_UNDERLAY_MULTICAST,
	IPOIB_COUNT_TX_VLAN,
	IPOIB_COUNT_TX_LINK_DOWN,
	IPOIB_COUNT_TX_UNKNOWN_DESTINATION,
	IPOIB_COUNT_TX_NO_PATH,
	IPOIB_COUNT_END,
};
static_assert((int)IPOIB_COUNT_END <= (int)IBEX_QUEUE_COUNTERS, "raise IBEX_MAX_LINK_COUNTERS");

/* A QP that only receives. */
struct ipoib_receiver {
	struct ibv_qp *verbs; /* NULL until a peer needs it */
	bool needs_reset;
};

/*
 * The state of an IPoIB Rx queue, which the queue structure of each datapath embeds. It is valid
 * from the queue's first start until the port has fewer queues, or ipoib_queues_release().
 */
struct ipoib_rxq {
	struct ipoib *ipoib;
	struct ibex_rxq *base;
	unsigned int reader; /* its RCU reader id in the table */
	/* Packets that the burst has put on the slow path, and has not yet taken back. */
	unsigned int slow_path_count;
	bool polled; /* The burst sets this, and the control thread clears it. */
	struct rte_ring *to_control;
	struct rte_ring *from_control;

	/* The burst stores the latest of each, and the control thread queries the SA for it. */
	ipoib_key_t unknown_sender; /* a LID and a QPN that are not in the table */
	ipoib_index_t lid_conflict; /* a neighbour whose LID and QPN came with another GID */

	/* The rest belongs to the control thread. A rebuild replaces the CQ, and base->rq.srq. */
	alignas(RTE_CACHE_LINE_SIZE) struct ibv_cq *cq;
	uint32_t ring_size; /* of that CQ and SRQ */
	/* Packets on the slow path that wait for the SA to verify their sender's LID. */
	unsigned int unverified_count;
	struct rte_mbuf *unverified[IPOIB_MAX_UNVERIFIED];
	uint64_t packets_seen; /* by the last look at whether the application polls the queue */
	/* By local MAC. On queue 0, the first is the address QP if no Tx queue has that. */
	struct ipoib_receiver receivers[IPOIB_MAX_LOCAL_MACS];
};

struct ipoib_qp {
	struct ibv_qp *verbs; /* NULL while the QP is being rebuilt */
	uint32_t qpn; /* The Rx burst reads this copy to recognize the port's own multicast. */
	struct ibex_txq *txq;
	struct ipoib_rxq *rxq; /* the queue that it receives into; NULL if the port has none */
	bool needs_reset; /* The QP is in error, or its P_Key has moved to another index. */
};

/* The sender of a packet, as far as the completion and the GRH identify it. */
struct ipoib_sender {
	uint32_t qpn;
	uint16_t lid;
	bool has_grh;
	/* The LID does not identify it: on RoCE there is none, and functions may share one. */
	bool by_gid;
	/* This is valid only with a GRH. */
	struct rte_ibmgmt_gid gid;
};

struct ipoib_link {
	uint32_t speed_mbps; /* 0 while the link is down. Any thread may read it. */
	bool started;
	bool usable; /* The port is active and in the partition, so it may try to join. */
	bool has_event; /* The event thread sets this and the next. */
	/* The SA may have forgotten the port's memberships, and LIDs may have changed. */
	bool must_rejoin;
	uint64_t next_check_ms;

	struct rte_ibmgmt_port_attr attr;
	uint8_t gid_index;
	uint16_t pkey; /* with the membership bit; 0 until the default is known */
	uint16_t pkey_index;
	bool follows_first_pkey;
	uint64_t up_since_ms;
	uint16_t mtu; /* 0 until the first join. Any thread may read it. */
	struct ibmgmt_group broadcast; /* The link has this group's Q_Key, MTU and SL. */
	char waiting_for[sizeof(struct rte_ibmgmt_error) + 64];
};

struct ipoib {
	/* Bursts read these. */
	rte_be64_t guid;
	bool has_further_macs; /* local_macs has more than the port's own. */
	bool has_siblings; /* The process has another IPoIB port, perhaps in one bond with this. */
	bool is_roce;
	/* The devarg unknown=broadcast. */
	bool broadcast_unknown;
	uint16_t qp_count;
	/* The Tx bursts copy each frame for the slow path into this pool. */
	struct rte_mempool *copy_pool;
	struct rte_ring *tx_to_control;
	/* The MACs that the application answers ARP and ND with. The first is the port's own. */
	ipoib_key_t local_macs[IPOIB_MAX_LOCAL_MACS];
	/* ipoib_solicited_suffix() of recent IPv6 sources, or 0. The Tx bursts write them. */
	uint32_t ipv6_sources[IPOIB_SOURCE_SLOTS];
	bool has_new_ipv6_source;
	bool rss_changed; /* The control thread has yet to act on a new RSS configuration. */
	/* By Tx queue index. The control thread's QP is the last. */
	struct ipoib_qp qps[IBEX_MAX_QUEUES + 1];

	/* The open Rx queues. These change only while the port has no control thread. */
	unsigned int rxq_count;
	struct ipoib_rxq *rxqs[IPOIB_MAX_RX_QUEUES];

	/* The rest changes only under this lock. */
	alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t lock;
	struct ibex_port *port;
	/* The time at which the lock was taken. */
	uint64_t now_ms;
	/* The control thread sends through a verbs queue on either datapath. */
	struct ibex_verbs_txq control;
	struct ibex_queue_ctrl control_ctrl;
	struct ipoib_link link;
	/*
	 * The QPN of a kernel interface that stands in the link address for the address QP's, or 0.
	 */
	uint32_t borrowed_qpn;
	struct ipoib_underlay *underlay; /* NULL without the devarg */
	bool receivers_need_reset;
	uint64_t next_receiver_ms; /* After a failure, no receiver is created until then. */
	struct ipoib_local local;
	struct ipoib_bond bond;

	struct ibmgmt_sa_client *sa; /* NULL on RoCE */
	/* The requests of `sa` that are in flight. */
	unsigned int sa_requests;
	uint64_t sa_granted_ms; /* when the SA last granted a request */
	/* No packet waits for the SA until then, or until it grants a request. */
	uint64_t sa_late_until_ms;
	int group_fd; /* It holds the membership locks. On RoCE it is an IPv6 socket. */
	struct ipoib_leaves leaves;
	struct ipoib_watch watch;
	struct ipoib_sources sources;
	struct ipoib_group_filter group_filter;
	struct ipoib_listeners listeners;

	struct ipoib_translator translator;
	const struct ipoib_sender *sender; /* of the packet that is being translated */
	ipoib_address_t other_address; /* of a local MAC that this packet names */
	/* Copies of Tx frames that wait for their paths, oldest first. */
	unsigned int pending_count;
	struct rte_mbuf *pending[IPOIB_TX_BACKLOG];

	/* Two cursors go round the neighbours: one to refresh and age them, one to evict. */
	ipoib_index_t next_visit;
	ipoib_index_t next_victim;
	bool warned_full;
	bool warned_groups_full;
	/* Groups of IGMP and MLD reports that found the table full, oldest first. */
	unsigned int deferred_report_count;
	ipoib_address_t deferred_reports[IPOIB_MAX_GROUPS];
	/* By table index. */
	struct ipoib_group groups[IPOIB_FIRST_NEIGHBOR];
	/* Rx bursts read hashes[current_hash]. A new RSS configuration goes into the other. */
	alignas(RTE_CACHE_LINE_SIZE) unsigned int current_hash;
	struct ibex_hash hashes[2];
	struct ipoib_table table;
};

extern const struct ibex_link_ops ipoib_link_ops;
extern const struct ibex_rxq_ops ipoib_mlx5_rxq_ops;
extern const struct ibex_txq_ops ipoib_mlx5_txq_ops;
extern const struct ibex_rxq_ops ipoib_verbs_rxq_ops;
extern const struct ibex_txq_ops ipoib_verbs_txq_ops;

/* ipoib.c */

/* Take the port's IPoIB lock, and update `now_ms`. */
void ipoib_lock(struct ipoib *ipoib);
bool ipoib_trylock(struct ipoib *ipoib);
void ipoib_unlock(struct ipoib *ipoib);
/* The same by ethdev port id. It fails unless this is the primary process and an IPoIB port. */
int ipoib_lock_port(uint16_t port_id, struct ipoib **ipoib, struct rte_ibmgmt_error *error);

/* The offloads of IPoIB queues, which are the same on both datapaths. */
uint64_t ipoib_rx_offloads(const struct ibex_dev *dev);
uint64_t ipoib_tx_offloads(const struct ibex_dev *dev);

int ipoib_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		       uint32_t pool);
void ipoib_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);

/* ipoib_queue.c */

/*
 * Each start of an Rx queue calls this. ipoib_queues_release() undoes it, also if the start fails.
 */
int ipoib_rxq_open(struct ipoib_rxq *rxq, struct ibex_rxq *base);
/* The entries that a new CQ and SRQ of the queue get. */
uint32_t ipoib_rx_ring_size(const struct ibex_rxq *rxq);
/* Whether the rings that an earlier queue has left are too short. If so, this logs it. */
bool ipoib_rxq_outgrows_rings(struct ipoib_rxq *rxq);
int ipoib_srq_create(struct ipoib_rxq *rxq, struct ibv_cq *cq, uint32_t max_sge);
void ipoib_srq_destroy(struct ipoib_rxq *rxq);
/* Destroy the QPs that receive into a queue of a stopped port, so that its SRQ can be replaced. */
void ipoib_rxq_destroy_qps(struct ipoib_rxq *rxq);
/* Destroy what a newly configured port has no use for. */
void ipoib_queues_trim(struct ipoib *ipoib);
/* Operations of struct ibex_link_ops. */
bool ipoib_queue_keep(struct ibex_queue *queue);
struct ibex_queue *ipoib_queue_reuse(struct ibex_port *port, enum ibex_direction direction,
				     uint16_t index, uint16_t descriptors);
void ipoib_queues_release(struct ibex_port *port);

/* ipoib_qp.c */

int ipoib_qp_create(struct ibex_txq *txq, struct ibv_cq *cq, uint32_t max_sge, struct ibv_qp **qp);
/* Destroy the QP of a Tx queue of a stopped port, and the queue too if it was released. */
void ipoib_qp_destroy(struct ipoib *ipoib, struct ipoib_qp *qp);
/* Flush a QP that receives into `rxq`, which may be NULL, and move it to RESET. */
void ipoib_ud_halt(struct ibv_qp *qp, const struct ipoib_rxq *rxq);
/* Halt the QP, and move it to RTS with the link's P_Key index and Q_Key. */
int ipoib_ud_restart(struct ipoib *ipoib, struct ibv_qp *qp, const struct ipoib_rxq *rxq);
bool ipoib_ud_is_in(struct ibv_qp *qp, enum ibv_qp_state state);
/* The same for the QP of a Tx queue. */
void ipoib_qp_halt(struct ibex_txq *txq);
int ipoib_qp_restart(struct ibex_txq *txq);
/* Whether the queue has failed and no burst still uses it. This may wait for the bursts. */
bool ipoib_qp_is_quiescent(struct ibex_txq *txq);
/* NULL while it is being rebuilt. */
struct ibv_qp *ipoib_address_qp(const struct ipoib *ipoib);
/* Put the QPN of the address QP, or the borrowed one, in the link address. */
void ipoib_address_update(struct ipoib *ipoib);
/* Create the control thread's Tx queue, and move all QPs to RTS. */
int ipoib_qps_start(struct ipoib *ipoib);
/* Returns -EPERM if the Q_Key is privileged and the process may not use it. */
int ipoib_qps_set_qkey(struct ipoib *ipoib, uint32_t qkey);
/* Mark all QPs for a reset, which gives them the link's P_Key index. */
void ipoib_qps_request_reset(struct ipoib *ipoib);
/* After an Rx error, mark for a reset each QP of the Rx queue that has left RTS. */
void ipoib_qps_find_failed(struct ipoib_rxq *rxq);
void ipoib_qps_poll(struct ipoib *ipoib);

/* ipoib_receiver.c */

/* Get the link address at which a local MAC receives on an Rx queue. This may create its QP. */
int ipoib_receiver_address(struct ipoib *ipoib, uint16_t mac_index, uint16_t queue,
			   ipoib_address_t *address);
/* The same for a QP that exists. Returns false if it does not. */
bool ipoib_receiver_peek(const struct ipoib *ipoib, uint16_t mac_index, uint16_t queue,
			 ipoib_address_t *address);
/* Returns the index of the local MAC that has this link address, or -ENOENT. */
int ipoib_receiver_find(const struct ipoib *ipoib, const ipoib_address_t *address);
/* Move the receivers to RTS, and create those of the port's own MAC. A stop halts them. */
int ipoib_receivers_start(struct ipoib *ipoib);
void ipoib_receivers_stop(struct ipoib *ipoib);
void ipoib_receivers_request_reset(struct ipoib *ipoib);
void ipoib_receivers_find_failed(struct ipoib_rxq *rxq);
void ipoib_receivers_poll(struct ipoib *ipoib);
void ipoib_receivers_destroy(struct ipoib_rxq *rxq);

/* ipoib_rx.c */

/* Make the Rx bursts hash by the port's RSS configuration. This may wait for them. */
int ipoib_rx_set_hash(struct ipoib *ipoib);

/* ipoib_verbs_tx.c */

/* Fill in the work request that sends a frame to a destination which has an address handle. */
int ipoib_verbs_prepare(struct ibex_verbs_txq *q, struct rte_mbuf *packet, ipoib_index_t index,
			rte_be16_t ether_type, struct ibv_send_wr *request);

/* ipoib_link.c */

/* Read the port's state, P_Key table and GID, and act on what has changed. */
void ipoib_link_check(struct ipoib *ipoib);
void ipoib_link_poll(struct ipoib *ipoib);
/* Take the link's Q_Key, MTU and SL from the broadcast group's record. */
int ipoib_link_set_broadcast(struct ipoib *ipoib, const struct ibmgmt_group *broadcast);
/*
 * Returns whether the port's MTU is more than the link carries, and writes the cause and the cure.
 */
#define IPOIB_MTU_FAULT_SIZE 192
bool ipoib_link_mtu_fault(const struct ipoib *ipoib, char *text, size_t size);
void ipoib_link_up(struct ipoib *ipoib);
/* The text says what the link is waiting for. It goes to the log and to `ibex show port`. */
void ipoib_link_down(struct ipoib *ipoib, const char *format, ...) __rte_format_printf(2, 3);

/* ipoib_path.c: `index` is a neighbour or a group. */

/* Create the address handle of a path record, send the pending packets, and let bursts use it. */
int ipoib_path_install(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *record);
/* Stop bursts from using the path, and allow a new SA request at once. */
void ipoib_path_invalidate(struct ipoib *ipoib, ipoib_index_t index);
/* The same, but ipoib_path_resume() can put the old path back if the SA does not reply. */
void ipoib_path_suspend(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_path_resume(struct ipoib *ipoib, ipoib_index_t index);
/* Keep the paths across a stop as suspended ones, if the port's LID and SM are unchanged. */
void ipoib_paths_note_stop(struct ipoib *ipoib);
void ipoib_paths_note_start(struct ipoib *ipoib, bool is_unchanged);
/* Whether the SA confirmed a neighbour's path within the last second. */
bool ipoib_path_is_fresh(const struct ipoib *ipoib, ipoib_index_t index);
/* The seconds since a burst used the path, or UINT32_MAX if none has. */
uint32_t ipoib_path_idle_s(struct ipoib *ipoib, ipoib_index_t index);
/* Cancel all SA requests and make every path due for a new one; `invalidate` them meanwhile. */
void ipoib_paths_refresh(struct ipoib *ipoib, bool invalidate);

/* A destination has at most one SA request in flight: a path query, or a step of a join. */
bool ipoib_request_may_start(const struct ipoib *ipoib, ipoib_index_t index);
uint64_t ipoib_request_tag(const struct ipoib *ipoib, ipoib_index_t index);
/* `ret` is what the library's call to send the request returned. */
void ipoib_request_started(struct ipoib *ipoib, ipoib_index_t index, int ret);
/* These schedule the next request: after an exponential backoff, or after the refresh period. */
void ipoib_request_failed(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_request_succeeded(struct ipoib *ipoib, ipoib_index_t index);
/* Clear the failures, so that a request may start at once and packets wait for its reply. */
void ipoib_request_reset_backoff(struct ipoib *ipoib, ipoib_index_t index);
/* Pass the SA's replies on to their neighbours and groups. */
void ipoib_requests_poll(struct ipoib *ipoib);

/* ipoib_neighbor.c */

/* Find or add the neighbour with a link address. `sender` is set if the packet came from it. */
int ipoib_neighbor_learn(struct ipoib *ipoib, const ipoib_address_t *address,
			 const struct ipoib_sender *sender, ipoib_index_t *index);
/* Returns 0 if the table is full. */
ipoib_index_t ipoib_neighbor_add_unresolved(struct ipoib *ipoib, ipoib_key_t mac);
int ipoib_neighbor_add_static(struct ipoib *ipoib, const struct rte_ether_addr *mac,
			      const ipoib_address_t *address, struct rte_ibmgmt_error *error);
/* Query the SA for the neighbour's path, if a query is due. */
void ipoib_neighbor_resolve(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_neighbor_on_reply(struct ipoib *ipoib, ipoib_index_t index,
			     const struct ibmgmt_sa_result *result);
void ipoib_neighbors_poll(struct ipoib *ipoib);
/* There is a sign that the neighbour's LID has changed. */
void ipoib_sender_suspect_lid(struct ipoib *ipoib, ipoib_index_t index);
/* The SA has not verified the neighbour's LID in time, so its packets wait no longer. */
void ipoib_sender_stop_holding(struct ipoib *ipoib, ipoib_index_t index);
/* Act on the unknown senders and LID conflicts that the Rx bursts have reported. */
void ipoib_senders_poll(struct ipoib *ipoib);

/* ipoib_group.c */

/* Find or add a group to send to. Returns 0 if the table is full. */
ipoib_index_t ipoib_group_get(struct ipoib *ipoib, const ipoib_address_t *address);
/* Add or remove one reason to receive a group. The control thread then joins or leaves it. */
int ipoib_group_subscribe(struct ipoib *ipoib, const ipoib_address_t *address,
			  enum ipoib_join_reason reason, bool wanted);
struct rte_ibmgmt_gid ipoib_group_mgid(const struct ipoib *ipoib, ipoib_index_t index);
/* Make the QP of the link address receive a group, or stop doing so. */
int ipoib_qp_attach(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint16_t mlid);
void ipoib_qp_detach(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint16_t mlid);
void ipoib_group_on_reply(struct ipoib *ipoib, ipoib_index_t index,
			  const struct ibmgmt_sa_result *result);
/* Whether the port has requested that membership, and still wants it. */
bool ipoib_group_is_member(const struct ipoib *ipoib, const struct ibmgmt_group *record);
void ipoib_groups_poll(struct ipoib *ipoib);
/* Give all memberships up. Call this before the port's P_Key, GID or first QP changes. */
void ipoib_groups_release(struct ipoib *ipoib);
void ipoib_groups_stop(struct ipoib *ipoib);

/* ipoib_slow_path.c */

int ipoib_slow_path_open(struct ipoib *ipoib);
void ipoib_slow_path_close(struct ipoib *ipoib);
/* Returns whether more packets may be waiting. */
bool ipoib_slow_path_poll(struct ipoib *ipoib);
/* Return to their Rx queues the packets that no longer wait for the SA to verify a LID. */
void ipoib_slow_path_release_verified(struct ipoib *ipoib);
void ipoib_slow_path_stop(struct ipoib *ipoib);
/* Translate the copy of a Tx frame, and send it as soon as its path is ready. */
void ipoib_slow_path_send(struct ipoib *ipoib, struct rte_mbuf *copy);

/* ipoib_pending.c */

/* Send the translated copy of a Tx frame, or queue it until its path is ready. */
void ipoib_pending_add(struct ipoib *ipoib, struct rte_mbuf *copy);
/* Send or drop a destination's pending packets. To send, it must have an address handle. */
void ipoib_pending_flush(struct ipoib *ipoib, ipoib_index_t index, bool send);
/* Whether a packet that has waited for the SA since `since_ms` should stop waiting. */
bool ipoib_pending_is_overdue(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms);
void ipoib_pending_poll(struct ipoib *ipoib);
void ipoib_pending_stop(struct ipoib *ipoib);

/* ipoib_query.c */

#define IPOIB_ADDRESS_TEXT_SIZE (3 * sizeof(ipoib_address_t))
const char *ipoib_address_format(const ipoib_address_t *address, char *text);
void ipoib_show(struct ibex_port *port, struct ibmgmt_value *fields);

static inline bool
ipoib_link_is_up(const struct ipoib *ipoib)
{
	return __atomic_load_n(&ipoib->link.speed_mbps, __ATOMIC_RELAXED) != 0;
}

static inline uint32_t
ipoib_link_mtu(const struct ipoib *ipoib)
{
	return ipoib->link.broadcast.mtu - sizeof(struct ipoib_header);
}

static inline uint32_t
ipoib_now_s(const struct ipoib *ipoib)
{
	return ipoib->now_ms / MS_PER_S;
}

/* How many Tx queues have their QPs in `qps`. Those of an underlay receive nothing. */
static inline uint16_t
ipoib_txq_qp_count(const struct ipoib *ipoib)
{
	return ipoib->underlay != NULL ? 0 : ipoib->port->data->nb_tx_queues;
}

static inline struct ipoib *
ipoib_of(const struct ibex_port *port)
{
	return port->link_priv;
}

#endif /* IPOIB_H */
