/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The IPoIB medium: the application sees Ethernet, and the wire carries UD datagrams.
 *
 * Each Tx queue has a QP, and so has the control thread. All receive into one shared queue, so a
 * peer may answer any of them. The first is the one in the port's link address.
 */

#ifndef IPOIB_H
#define IPOIB_H

#include <rte_ring.h>

#include <ibmgmt_sa.h>

#include "ipoib/proto/ipoib_translate.h"
#include "ipoib_group.h"
#include "ipoib_table.h"
#include "port/ibex_port.h"
#include "verbs/ibex_verbs.h"

/* UD has no RSS, so all of a port's QPs receive into one queue. */
#define IPOIB_MAX_RX_QUEUES 1
/* The table's RCU readers. A Tx queue's id is its index, and those of the Rx queues follow. */
#define IPOIB_READERS (IBEX_MAX_QUEUES + IPOIB_MAX_RX_QUEUES)

/* Packets on their way through the control thread, at most. Rings hold one less than their size. */
#define IPOIB_TX_BACKLOG 255U
/* The control thread may have a whole Rx ring's packets, and this many if the ring is smaller. */
#define IPOIB_MIN_RX_BACKLOG 1023U
/* Packets that wait for their sender to be verified leave the rest of that for ARP and ND. */
#define IPOIB_MAX_UNVERIFIED 768U

/* Requests that the SA has from one port at a time. */
#define IPOIB_SA_WINDOW 16U

/* The queue counters that only IPoIB has. ipoib.c names them. */
enum {
	IPOIB_COUNT_ETHER_TYPE = IBEX_LINK_COUNTERS_FIRST,
	IPOIB_COUNT_MALFORMED,
	IPOIB_COUNT_BACKLOG,
	IPOIB_COUNT_TABLE_FULL,
	IPOIB_COUNT_RX_OWN_MULTICAST,
	IPOIB_COUNT_TX_VLAN,
	IPOIB_COUNT_TX_LINK_DOWN,
	IPOIB_COUNT_TX_UNKNOWN_DESTINATION,
	IPOIB_COUNT_TX_NO_PATH,
	IPOIB_COUNT_END,
};
static_assert((int)IPOIB_COUNT_END <= (int)IBEX_QUEUE_COUNTERS, "raise IBEX_MAX_LINK_COUNTERS");

/*
 * What an Rx queue has on either datapath, whose queue structure embeds it. It is valid from the
 * queue's first start until ipoib_qps_release(), which precedes the release of any queue.
 */
struct ipoib_rxq {
	struct ipoib *ipoib;
	struct ibex_rxq *base;
	unsigned int reader; /* its RCU reader id in the table */
	/* Packets that the burst has put on the slow path, and has not yet taken back. */
	unsigned int slow_path_count;
	struct rte_ring *to_control;
	struct rte_ring *from_control;

	/* The burst stores the latest of each here, and the control thread queries the SA for it.
	 */
	ipoib_key_t unknown_sender; /* a LID and a QPN that are not in the table */
	ipoib_index_t lid_conflict; /* a neighbour whose LID and QPN came with another GID */

	/* The rest belongs to the control thread. A rebuild replaces the SRQ and the CQ. */
	alignas(RTE_CACHE_LINE_SIZE) struct ibv_srq *srq;
	struct ibv_cq *cq;
	/* Packets on the slow path that wait for the SA to verify their sender's LID. */
	unsigned int unverified_count;
	struct rte_mbuf *unverified[IPOIB_MAX_UNVERIFIED];
};

struct ipoib_qp {
	struct ibv_qp *verbs; /* NULL while it is being rebuilt */
	uint32_t qpn; /* for the Rx burst */
	struct ibex_txq *txq;
	struct ipoib_rxq *rxq; /* the queue that it receives into; NULL if the port has none */
	bool needs_reset; /* it must go through reset: it is in error, or its P_Key has moved */
};

/* Who sent a packet, as far as its completion and its GRH tell. */
struct ipoib_sender {
	uint32_t qpn;
	uint16_t lid;
	bool has_grh;
	bool by_gid; /* it has no LID, or one that it may share */
	struct rte_ibmgmt_gid gid;
};

struct ipoib_link {
	uint32_t speed_mbps; /* 0 while the link is down; any thread reads it */
	bool started;
	bool usable; /* the port is active and in the partition, so joins may be tried */
	bool has_event; /* set by the event thread, as is the next */
	bool must_rejoin;
	uint64_t next_check_ms;

	struct rte_ibmgmt_port_attr attr;
	uint8_t gid_index;
	uint16_t pkey; /* with the membership bit; 0 until the default is known */
	uint16_t pkey_index;
	bool follows_first_pkey;
	struct ibmgmt_group broadcast; /* its Q_Key, MTU and SL are the link's */
	char waiting_for[sizeof(struct rte_ibmgmt_error) + 64];
};

/* Why the port receives a group. */
enum ipoib_join_reason {
	IPOIB_JOIN_ALWAYS = 1 << 0, /* no host reports it */
	IPOIB_JOIN_BY_REPORT = 1 << 1,
	IPOIB_JOIN_BY_API = 1 << 2,
};

struct ipoib_group {
	uint8_t join_reasons;
	uint8_t joined; /* the join states that we have asked the SA for, with their marks */
	uint8_t locked; /* those that other ports know us to want */
	uint8_t requested; /* those in the request under way */
	uint8_t owner_known; /* those of which it is known whether another program set them first */
	uint8_t joined_by_others; /* those that another program did set */
	uint8_t sa_states; /* those of all users of the port, in the SA's latest answer */
	bool leave_may_race; /* another port's leave may overtake the join under way */
	bool needs_full_join; /* the SA refused a send-only join */
	uint16_t attached_lid;
	bool attached;
	uint32_t added_s;
};

struct ipoib {
	/* What bursts read. */
	ipoib_key_t mac;
	rte_be64_t guid;
	bool is_roce;
	bool broadcast_unknown;
	uint16_t qp_count;
	struct rte_mempool *copy_pool;
	struct rte_ring *tx_to_control;
	struct ipoib_qp qps[IBEX_MAX_QUEUES + 1];

	/* The rest changes under the lock, which the control thread holds while it works. */
	alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t lock;
	struct ibex_port *port;
	uint64_t now_ms;
	unsigned int rxq_count;
	struct ipoib_rxq *rxqs[IPOIB_MAX_RX_QUEUES];
	struct ibex_verbs_txq control;
	struct ipoib_link link;

	struct ibmgmt_sa_client *sa; /* NULL on RoCE */
	unsigned int sa_requests;
	uint64_t sa_granted_ms; /* when the SA last granted a request */
	uint64_t sa_late_until_ms; /* until then, or until it grants one, nothing waits for it */
	int group_fd; /* see ipoib_share.c */
	struct ipoib_leaves leaves;

	struct ipoib_translator translator;
	const struct ipoib_sender *sender; /* of the packet that is being translated */
	unsigned int pending_count;
	struct rte_mbuf *pending[IPOIB_TX_BACKLOG];

	ipoib_index_t next_visit;
	ipoib_index_t next_victim;
	bool warned_full;
	bool warned_groups_full;
	unsigned int deferred_report_count;
	ipoib_address_t deferred_reports[IPOIB_MAX_GROUPS]; /* reported groups that wait for room */
	struct ipoib_group groups[IPOIB_FIRST_NEIGHBOR];
	struct ipoib_table table;
};

extern const struct ibex_link_ops ipoib_link_ops;
extern const struct ibex_rxq_ops ipoib_mlx5_rxq_ops;
extern const struct ibex_txq_ops ipoib_mlx5_txq_ops;
extern const struct ibex_rxq_ops ipoib_verbs_rxq_ops;
extern const struct ibex_txq_ops ipoib_verbs_txq_ops;

/* ipoib.c: take the lock, and read the clock. */
void ipoib_lock(struct ipoib *ipoib);
void ipoib_unlock(struct ipoib *ipoib);

/* ipoib_qp.c */
int ipoib_rxq_open(struct ipoib_rxq *rxq, struct ibex_rxq *base);
int ipoib_srq_create(struct ipoib_rxq *rxq, struct ibv_cq *cq, uint32_t size, uint32_t max_sge);
void ipoib_srq_destroy(struct ipoib_rxq *rxq);
int ipoib_qp_create(struct ibex_txq *txq, struct ibv_cq *cq, uint32_t max_sge, struct ibv_qp **qp);
void ipoib_qp_halt(struct ibex_txq *txq);
int ipoib_qp_restart(struct ibex_txq *txq);
bool ipoib_qp_is_quiescent(struct ibex_txq *txq);
int ipoib_qps_start(struct ipoib *ipoib);
int ipoib_qps_set_qkey(struct ipoib *ipoib, uint32_t qkey);
void ipoib_qps_find_failed(const struct ipoib_rxq *rxq);
void ipoib_qps_poll(struct ipoib *ipoib);
void ipoib_qps_release(struct ibex_port *port);

/* verbs/ibex_verbs_ud.c: the control thread's queue is one of these on either datapath. */
int ipoib_verbs_prepare(struct ibex_verbs_txq *q, struct rte_mbuf *packet, ipoib_index_t index,
			rte_be16_t ether_type, struct ibv_send_wr *request);

/* ipoib_link.c */
void ipoib_link_check(struct ipoib *ipoib);
void ipoib_link_poll(struct ipoib *ipoib);
int ipoib_link_set_broadcast(struct ipoib *ipoib, const struct ibmgmt_group *broadcast);
void ipoib_link_up(struct ipoib *ipoib);
/* Take the link down, and say what for. */
void ipoib_link_down(struct ipoib *ipoib, const char *format, ...) __rte_format_printf(2, 3);

/* ipoib_route.c */
int ipoib_path_install(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *record);
void ipoib_path_invalidate(struct ipoib *ipoib, ipoib_index_t index);
/* Withdraw a route until the SA has answered, and put it back if the SA does not. */
void ipoib_path_suspend(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_path_resume(struct ipoib *ipoib, ipoib_index_t index);
bool ipoib_request_may_start(const struct ipoib *ipoib, ipoib_index_t index);
uint64_t ipoib_request_tag(const struct ipoib *ipoib, ipoib_index_t index);
/* Note how a request to the SA began: `ret` is what the call returned. */
void ipoib_request_started(struct ipoib *ipoib, ipoib_index_t index, int ret);
void ipoib_request_failed(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_request_succeeded(struct ipoib *ipoib, ipoib_index_t index);
/* Forget its failures, so that the SA may be asked at once and packets wait for the answer. */
void ipoib_request_reset_backoff(struct ipoib *ipoib, ipoib_index_t index);
/* Whether the SA confirmed a neighbour's path within the last second. */
bool ipoib_path_is_fresh(const struct ipoib *ipoib, ipoib_index_t index);
/* Seconds since a burst used it. */
uint32_t ipoib_path_idle_s(struct ipoib *ipoib, ipoib_index_t index);
/* Have the SA asked anew about everything, with the routes kept meanwhile or not. */
void ipoib_paths_refresh(struct ipoib *ipoib, bool invalidate);
void ipoib_requests_poll(struct ipoib *ipoib);

/* ipoib_neighbor.c */
int ipoib_neighbor_learn(struct ipoib *ipoib, const ipoib_address_t *address,
			 const struct ipoib_sender *sender, ipoib_index_t *index);
ipoib_index_t ipoib_neighbor_add_unresolved(struct ipoib *ipoib, ipoib_key_t mac);
int ipoib_neighbor_add_static(struct ipoib *ipoib, const struct rte_ether_addr *mac,
			      const ipoib_address_t *address, struct rte_ibmgmt_error *error);
void ipoib_neighbor_resolve(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_neighbor_on_reply(struct ipoib *ipoib, ipoib_index_t index,
			     const struct ibmgmt_sa_result *result);
void ipoib_neighbors_poll(struct ipoib *ipoib);
void ipoib_sender_suspect_lid(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_sender_stop_holding(struct ipoib *ipoib, ipoib_index_t index);
void ipoib_senders_poll(struct ipoib *ipoib);

/* ipoib_group.c */
ipoib_index_t ipoib_group_get(struct ipoib *ipoib, const ipoib_address_t *address);
int ipoib_group_subscribe(struct ipoib *ipoib, const ipoib_address_t *address,
			  enum ipoib_join_reason reason, bool wanted);
struct rte_ibmgmt_gid ipoib_group_mgid(const struct ipoib *ipoib, ipoib_index_t index);
void ipoib_group_on_reply(struct ipoib *ipoib, ipoib_index_t index,
			  const struct ibmgmt_sa_result *result);
/* Whether the port has asked for that membership, and still wants it. */
bool ipoib_group_is_member(const struct ipoib *ipoib, const struct ibmgmt_group *record);
void ipoib_groups_poll(struct ipoib *ipoib);
/* Give all memberships up, before the port's P_Key or GID changes. */
void ipoib_groups_release(struct ipoib *ipoib);
void ipoib_groups_stop(struct ipoib *ipoib);

/* ipoib_share.c */
void ipoib_group_fd_open(struct ipoib *ipoib);
void ipoib_group_fd_close(struct ipoib *ipoib);
/* On RoCE, have the kernel's interface pass a group's packets, or cease to. */
int ipoib_netdev_set_membership(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid,
				bool wanted);

/* ipoib_relay.c */
int ipoib_slow_path_open(struct ipoib *ipoib);
void ipoib_slow_path_close(struct ipoib *ipoib);
bool ipoib_slow_path_poll(struct ipoib *ipoib);
/* Hand back the received packets whose senders no longer wait for the SA. */
void ipoib_slow_path_release_verified(struct ipoib *ipoib);
void ipoib_slow_path_stop(struct ipoib *ipoib);

/* ipoib_pending.c */
/* Send a translated copy of a Tx frame, or keep it until its route is ready. */
void ipoib_pending_add(struct ipoib *ipoib, struct rte_mbuf *copy);
/* Send what waits for a destination that has an address handle, or else drop it. */
void ipoib_pending_flush(struct ipoib *ipoib, ipoib_index_t index, bool send);
/* Whether a packet that began to wait for the SA's word on a destination then should give up. */
bool ipoib_pending_is_overdue(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms);
void ipoib_pending_poll(struct ipoib *ipoib);
void ipoib_pending_stop(struct ipoib *ipoib);

/* ipoib_query.c */
#define IPOIB_ADDRESS_TEXT_SIZE (3 * sizeof(ipoib_address_t))
const char *ipoib_address_format(const ipoib_address_t *address, char *text);
void ipoib_show(struct ibex_port *port, struct ibmgmt_value *fields);

/* ipoib.c: find and lock the IPoIB port with this number. */
int ipoib_lock_port(uint16_t port_id, struct ipoib **ipoib, struct rte_ibmgmt_error *error);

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

static inline struct ipoib *
ipoib_of(const struct ibex_port *port)
{
	return port->link_priv;
}

#endif /* IPOIB_H */
