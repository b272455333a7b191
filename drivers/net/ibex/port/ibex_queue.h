/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The part of a queue that all datapaths share. Each datapath's own queue structure begins with a
 * struct ibex_rxq or a struct ibex_txq.
 */

#ifndef IBEX_QUEUE_H
#define IBEX_QUEUE_H

#include <assert.h>

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <ibex_compat.h>

#include "dev/ibex_mr.h"

#define IBEX_MIN_DESCRIPTORS 64
/* An mlx5 ring is indexed by 16 bits, so it has at most this many WQEs, or WQEBBs. */
#define IBEX_MAX_DESCRIPTORS 32768
#define IBEX_DEFAULT_DESCRIPTORS 512

/* The most mbufs of one received frame. It is enough for 9 KiB in the smallest usual mbufs. */
#define IBEX_MAX_RX_SEGMENTS 32

/* The flow tag that a steering rule gives a packet. Any other value is an rte_flow mark plus 1. */
#define IBEX_FLOW_TAG_NONE 0
#define IBEX_FLOW_TAG_FLAG 0xffffff

enum ibex_direction {
	IBEX_RX,
	IBEX_TX,
	IBEX_DIRECTIONS
};

/*
 * Recovering a queue takes system calls, which a burst function may not make, so the control thread
 * makes them. The mbufs stay with the datapath lcore, because their mempool may not allow a second
 * thread. The two hand the queue back and forth through its state:
 *
 *   restart, after an error CQE:           RUNNING -> FAILED -> RESTARTED -> RUNNING
 *   rebuild, after an asynchronous event:  any -> PARKING -> PARKED -> RESTARTED -> RUNNING
 *
 * A restart resets the hardware queue. A rebuild replaces it and its CQ.
 */
enum ibex_queue_state {
	IBEX_QUEUE_STOPPED,
	IBEX_QUEUE_RUNNING,
	IBEX_QUEUE_FAILED, /* A burst asks the control thread to reset the hardware queue. */
	IBEX_QUEUE_RESTARTED, /* The control thread is done. The next burst resets the rings. */
	IBEX_QUEUE_PARKING, /* The control thread wants to rebuild the queue. */
	IBEX_QUEUE_PARKED, /* A burst has seen that, and no burst touches the queue now. */
};

/* Store a ring index that only the datapath lcore writes, but that `ibex show queues` reads. */
#define IBEX_WRITE_ONCE(index, value) __atomic_store_n(&(index), value, __ATOMIC_RELAXED)

/* A link type may add this many queue counters of its own. */
#define IBEX_MAX_LINK_COUNTERS 10

/* A queue's counters: its traffic, and each reason for a drop. ibex_stats.c names them. */
enum ibex_queue_counter {
	IBEX_PACKETS,
	IBEX_BYTES,
	IBEX_TOO_LONG,
	IBEX_COMPLETION_ERRORS,
	IBEX_STOP_DISCARDS,
	IBEX_RECOVERIES,
	IBEX_RX_NO_MBUF,
	IBEX_TX_TOO_SHORT,
	IBEX_TX_BAD_CHAIN,
	IBEX_TX_NO_LKEY,
	IBEX_TX_BAD_OFFLOAD,
	IBEX_TX_UNCONFIRMED,
	IBEX_LINK_COUNTERS_FIRST, /* A link type defines the counters from here on. */
	IBEX_QUEUE_COUNTERS = IBEX_LINK_COUNTERS_FIRST + IBEX_MAX_LINK_COUNTERS
};

/*
 * What an asynchronous event asks of the control thread: to reset a UD QP, or to replace all of the
 * queue's hardware objects.
 */
#define IBEX_EVENT_RESET 1
#define IBEX_EVENT_REBUILD 2

struct ibex_port;

/*
 * The part of a queue that a burst function does not touch while all goes well. It lies apart, so
 * that the control thread's polling takes no cache line away from the datapath lcore.
 */
struct ibex_queue_ctrl {
	int socket;
	bool deferred; /* The queue does not start with its port. */
	bool released; /* The application has released it, and the link type keeps it. */
	bool created; /* The port is started, and the queue's `create` has succeeded. */
	bool broken; /* An asynchronous event has reported that its hardware objects failed. */
	bool needs_reset; /* An asynchronous event has reported that its UD QP failed. */
	uint8_t events; /* the IBEX_EVENT_* that the control thread has not yet taken */
	uint64_t next_restart_cycles;

	/* The interrupt of an Rx queue: see ibex_intr.h. */
	struct ibv_comp_channel *channel; /* It may be NULL without Rx interrupts. */
	bool has_interrupt;
	uint32_t interrupts; /* the events read from `channel` */
	int epoll_fd;
	enum ibex_queue_state woken_for; /* IBEX_QUEUE_STOPPED if no wake-up is pending */

	/* Where a secondary process finds a direct Tx queue's doorbell in the uverbs file. */
	uint32_t doorbell_offset; /* within its page; 0 until the queue first starts */
	off_t doorbell_page;

	/* A Tx burst function has met buffers without an lkey, and asks to have them registered. */
	struct rte_mempool *pool_to_register;
	struct rte_mempool *last_requested_pool;

	/*
	 * A counter's value is burst_counters + ctrl_counters - baseline. Only the datapath lcore
	 * writes the first, whose entries for packets and bytes lie in struct ibex_queue instead.
	 * Any other thread adds to the second. The third is set when the statistics are cleared.
	 */
	uint64_t baseline[IBEX_QUEUE_COUNTERS];
	uint64_t ctrl_counters[IBEX_QUEUE_COUNTERS];
	uint64_t burst_counters[IBEX_QUEUE_COUNTERS];
};

/* The first 64 bytes hold what every burst reads or writes. The ring follows this structure. */
struct ibex_queue {
	enum ibex_queue_state state;
	uint16_t index;
	uint16_t descriptors;
	uint64_t packets;
	uint64_t bytes;
	struct ibex_port *port;
	struct ibex_mr_cache mr_cache; /* Its current MR comes first, and the recent ones after. */

	struct ibex_queue_ctrl *ctrl;
	uint64_t offloads;
	uint8_t direction; /* enum ibex_direction */
	bool in_use; /* See ibex_queue_begin_use(). */
};

#define IBEX_IN_FIRST_LINE(field) \
	static_assert(offsetof(struct ibex_queue, field) < RTE_CACHE_LINE_MIN_SIZE, \
		      #field " must lie in a queue's first cache line")
IBEX_IN_FIRST_LINE(state);
IBEX_IN_FIRST_LINE(packets);
IBEX_IN_FIRST_LINE(bytes);
IBEX_IN_FIRST_LINE(port);
IBEX_IN_FIRST_LINE(mr_cache.start);
IBEX_IN_FIRST_LINE(mr_cache.safe_length);
IBEX_IN_FIRST_LINE(mr_cache.lkey);
IBEX_IN_FIRST_LINE(mr_cache.generation);
IBEX_IN_FIRST_LINE(mr_cache.table);
static_assert(sizeof(struct ibex_queue) == 3 * RTE_CACHE_LINE_MIN_SIZE,
	      "a queue's ring must start on a cache line");

/* The adapter's receive queue. At most one member is set, and none before `create`. */
struct ibex_rq {
	struct ibv_wq *wq; /* On Ethernet, steering rules point to it. */
	struct ibv_srq *srq; /* On IPoIB, UD QPs receive into it. */
};

struct ibex_rxq {
	struct ibex_queue queue;
	struct rte_mempool *pool;
	uint16_t buffer_size; /* the bytes that the adapter may write into one mbuf */
	uint16_t segments; /* the mbufs that the longest frame takes */
	uint32_t crc_length; /* 0 unless packets keep their CRC */
	uint64_t timestamp_flag; /* 0 without timestamps */
	int timestamp_offset;
	struct ibex_rq rq;
};

/* How full an Rx ring is, in frames, counted from the next one that a burst would return. */
struct ibex_rx_occupancy {
	uint32_t received;
	uint32_t posted; /* those, and the WQEs that the adapter has yet to fill */
};

struct ibex_txq {
	struct ibex_queue queue;
	uint64_t offload_flags; /* the ol_flags that its offloads act on */
	uint32_t max_tso_payload;
	uint32_t max_length; /* of a frame */
	uint32_t doorbell_index; /* of a direct queue, in ibex_doorbells[] */
	bool software_tso; /* See ibex_segmenter.h. */
};

/* The ethdev operations. */
int ibex_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
			unsigned int socket, const struct rte_eth_rxconf *conf,
			struct rte_mempool *pool);
int ibex_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
			unsigned int socket, const struct rte_eth_txconf *conf);
void ibex_rx_queue_release(struct rte_eth_dev *dev, uint16_t index);
void ibex_tx_queue_release(struct rte_eth_dev *dev, uint16_t index);
void ibex_rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info);
void ibex_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info);

/* These start or stop one queue of a started port. No burst may run on the queue meanwhile. */
int ibex_rx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int ibex_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index);
int ibex_tx_queue_start(struct rte_eth_dev *dev, uint16_t index);
int ibex_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index);

/* Start and stop the queues with their port. A failed start leaves all of them stopped. */
int ibex_queues_start(struct ibex_port *port);
void ibex_queues_stop(struct ibex_port *port);

/*
 * Destroy any hardware objects that stopped queues have kept, and end the port's use of the MR
 * table.
 */
void ibex_queues_release_hw(struct ibex_port *port);
/* The same, and then free the queues. */
void ibex_queues_free(struct rte_eth_dev *dev);

/* Check that every Rx queue can take frames of this MTU. */
int ibex_queues_check_mtu(struct ibex_port *port, uint16_t mtu);
void ibex_queues_set_max_tx_length(struct ibex_port *port, uint32_t frame_length);

/*
 * Do what the bursts and the asynchronous events have asked for. The caller holds service_lock.
 * Returns whether the link type has more work waiting.
 */
bool ibex_queues_poll(struct ibex_port *port);
/* Returns whether no queue is in the middle of a recovery. */
bool ibex_queues_recovery_is_idle(const struct ibex_port *port);
/* Returns whether the next step of any recovery is the control thread's, and not a burst's. */
bool ibex_queues_await_control(const struct ibex_port *port);
/* Turn a queue's `events` into `broken` and `needs_reset`. */
void ibex_queue_take_events(struct ibex_queue *queue);
/*
 * Call this before creating a queue's CQ, which is the first of its hardware objects. It selects
 * the NUMA socket of the rings, and clears the events of the previous objects.
 */
void ibex_queue_begin_create(struct ibex_queue *queue);
/* The control thread calls these around a restart. After a failure, the next try is delayed. */
bool ibex_queue_wants_restart(struct ibex_queue *queue);
void ibex_queue_restart_done(struct ibex_queue *queue, int ret);

/* The control thread's steps to rebuild a queue. The caller must not hold queues_lock. */
void ibex_queue_set_broken(struct ibex_queue *queue, bool broken);
bool ibex_queue_wants_rebuild(const struct ibex_queue *queue);
/* Ask the burst function to stop touching the queue. Returns whether it has stopped. */
bool ibex_queue_park(struct ibex_queue *queue);
void ibex_queue_rebuild_done(struct ibex_queue *queue, int ret);
bool ibex_queues_have_broken(const struct ibex_port *port);

/* Empty the queue's MR cache if an lkey has become invalid, then call ibex_queue_enter(). */
enum ibex_queue_state ibex_txq_refresh(struct ibex_txq *txq);

static inline enum ibex_queue_state
ibex_queue_state(const struct ibex_queue *queue)
{
	return __atomic_load_n(&queue->state, __ATOMIC_ACQUIRE);
}

static inline void
ibex_queue_set_state(struct ibex_queue *queue, enum ibex_queue_state state)
{
	__atomic_store_n(&queue->state, state, __ATOMIC_RELEASE);
}

static inline const char *
ibex_direction_name(enum ibex_direction direction)
{
	return direction == IBEX_RX ? "Rx" : "Tx";
}

static inline bool
ibex_queue_is_broken(const struct ibex_queue *queue)
{
	return __atomic_load_n(&queue->ctrl->broken, __ATOMIC_ACQUIRE);
}

/*
 * The datapath lcore and the control thread may both try this. It is a compare-and-swap so that the
 * later one cannot overwrite the state of a queue that has been rebuilt meanwhile.
 */
static inline bool
ibex_queue_confirm_park(struct ibex_queue *queue)
{
	enum ibex_queue_state asked = IBEX_QUEUE_PARKING;

	return __atomic_compare_exchange_n(&queue->state, &asked, IBEX_QUEUE_PARKED, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/*
 * A burst function calls this before it touches its queue. It returns the state, and parks the
 * queue if the control thread has asked for that.
 */
static inline enum ibex_queue_state
ibex_queue_enter(struct ibex_queue *queue)
{
	const enum ibex_queue_state state = ibex_queue_state(queue);

	if (state == IBEX_QUEUE_PARKING)
		ibex_queue_confirm_park(queue);
	return state;
}

/*
 * The same, for a caller that can afford a full fence. It also marks the queue as in use, which
 * lets the control thread park a queue that nobody polls. The fence pairs with ibex_queue_park():
 * either this sees PARKING, or that sees `in_use`.
 */
static inline enum ibex_queue_state
ibex_queue_begin_use(struct ibex_queue *queue)
{
	__atomic_store_n(&queue->in_use, true, __ATOMIC_RELAXED);
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	return ibex_queue_enter(queue);
}

static inline void
ibex_queue_end_use(struct ibex_queue *queue)
{
	__atomic_store_n(&queue->in_use, false, __ATOMIC_RELEASE);
}

/* Where the datapath lcore keeps a counter. The choice costs nothing if `counter` is a constant. */
static __rte_always_inline uint64_t *
ibex_queue_counter(const struct ibex_queue *queue, unsigned int counter)
{
	return counter == IBEX_PACKETS ? (uint64_t *)(uintptr_t)&queue->packets :
	       counter == IBEX_BYTES   ? (uint64_t *)(uintptr_t)&queue->bytes :
					 &queue->ctrl->burst_counters[counter];
}

/* Only the datapath lcore may call this. With one writer, only the store needs to be atomic. */
static __rte_always_inline void
ibex_queue_count(struct ibex_queue *queue, unsigned int counter, uint64_t amount)
{
	uint64_t *value = ibex_queue_counter(queue, counter);

	__atomic_store_n(value, *value + amount, __ATOMIC_RELAXED);
}

/* Any thread may call this. */
static inline void
ibex_queue_count_ctrl(struct ibex_queue *queue, unsigned int counter, uint64_t amount)
{
	__atomic_fetch_add(&queue->ctrl->ctrl_counters[counter], amount, __ATOMIC_RELAXED);
}

/* The burst function calls this once it has reset the rings of a restarted queue. */
static inline void
ibex_queue_recovered(struct ibex_queue *queue)
{
	ibex_queue_count(queue, IBEX_RECOVERIES, 1);
	ibex_queue_set_state(queue, IBEX_QUEUE_RUNNING);
}

static inline void
ibex_queue_drop(struct ibex_queue *queue, struct rte_mbuf *packet, unsigned int reason)
{
	ibex_queue_count(queue, reason, 1);
	rte_pktmbuf_free(packet);
}

/* The counter of the packets that are lost when a queue's hardware objects are destroyed. */
static inline enum ibex_queue_counter
ibex_queue_discard_reason(const struct ibex_queue *queue)
{
	return queue->ctrl->created ? IBEX_COMPLETION_ERRORS : IBEX_STOP_DISCARDS;
}

/* Only recoveries 1, 2, 4, 8 and so on are logged, so that a lasting fault cannot fill the log. */
static inline bool
ibex_queue_should_log_restart(const struct ibex_queue *queue)
{
	return rte_is_power_of_2(
		__atomic_load_n(ibex_queue_counter(queue, IBEX_RECOVERIES), __ATOMIC_RELAXED) + 1);
}

#endif /* IBEX_QUEUE_H */
