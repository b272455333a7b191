/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port, and the two tables that its behaviour comes from: its medium and its datapath. */

#ifndef IBEX_PORT_H
#define IBEX_PORT_H

#include <errno.h>

#include <infiniband/verbs.h>

#include <ethdev_driver.h>

#include <ibex_compat.h>
#include <rte_ibmgmt_counters.h>

#include "ibex_devargs.h"
#include "dev/ibex_log.h"
#include "ibex_queue.h"

#define IBEX_MAX_QUEUES 256

/* What the bursts ask of the control thread waits this long at most. */
#define IBEX_CONTROL_PERIOD_MS 2

struct ibmgmt_ethdev_drops;
struct ibmgmt_value;

/* The verbs objects and capabilities that all queues of a port share. */
struct ibex_adapter {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr_ex attr;
	uint8_t port_num;
	int ring_socket; /* where libmlx5's next ring goes */

	bool is_mlx4;
	bool is_mlx5;
	bool enhanced_mpw;
	bool cqe_compression;
	bool software_parser; /* a WQE can say where a tunnel's headers lie */
	bool tunnel_offloads; /* the adapter can look into received tunnels */
	uint16_t min_inline_size;
};

/* How frames reach the cable. Every function logs its own failure. */
struct ibex_medium {
	/* Choose the datapath and the MAC address. */
	int (*open)(struct ibex_port *port, const struct ibex_devargs *args);
	void (*close)(struct ibex_port *port);
	void (*describe)(const struct ibex_port *port, struct rte_eth_dev_info *info);
	int (*configure)(struct ibex_port *port);
	/* The stopped port has a new adapter: let go of the old. A failure changes nothing. */
	int (*reopen)(struct ibex_port *port);

	/* Let traffic in, once the queues run; and shut it out, before they stop. */
	int (*start)(struct ibex_port *port);
	void (*stop)(struct ibex_port *port);

	int (*set_mtu)(struct ibex_port *port, uint16_t mtu);
	int (*set_filter)(struct ibex_port *port, const struct rte_ether_addr *mac,
			  bool promiscuous, bool all_multicast);
	int (*read_link)(struct ibex_port *port, struct rte_eth_link *link);

	/* The control thread's work. Returns whether more is waiting. */
	bool (*serve)(struct ibex_port *port);

	/* How much of its mbufs' data room the longest frame of an MTU takes. */
	uint32_t (*rx_room)(uint16_t mtu);
	const uint32_t *packet_types;
	bool has_ipoib_counters;

	/* The rest may be NULL. */

	/* With this, stopped queues keep their objects and memory keys until it is called. */
	void (*release)(struct ibex_port *port);
	/* With this, the medium reports the link itself, through ibex_link_report(). */
	void (*on_event)(struct ibex_port *port, const struct rte_ibmgmt_event *event);
	/* Add to `ibex show port`. */
	void (*show)(struct ibex_port *port, struct ibmgmt_value *fields);
};

struct ibex_bursts {
	eth_rx_burst_t rx;
	eth_tx_burst_t tx;
	const char *rx_mode;
	const char *tx_mode;
};

/* What `ibex show queues` tells of a started Tx queue. */
struct ibex_tx_ring {
	uint32_t qpn;
	uint32_t cq_entries;
	uint32_t blocks; /* of 64 bytes; 0 where the ring is the provider's */
	uint16_t held; /* packets that are not yet freed */
};

/* How queues reach the adapter. A failed start leaves nothing behind. */
struct ibex_datapath {
	const char *name;
	size_t rxq_size;
	size_t txq_size;
	uint16_t max_tx_segments;
	bool rx_marks_use; /* its Rx burst calls ibex_queue_begin_use() */

	int (*rxq_start)(struct ibex_rxq *rxq);
	void (*rxq_stop)(struct ibex_rxq *rxq);
	int (*txq_start)(struct ibex_txq *txq);
	void (*txq_stop)(struct ibex_txq *txq);

	/*
	 * On Ethernet, steering keeps the WQ of an Rx queue that is stopped alone. These take its
	 * buffers away, so that the adapter counts its packets as missed, and post new ones.
	 */
	int (*rxq_empty)(struct ibex_rxq *rxq);
	int (*rxq_fill)(struct ibex_rxq *rxq);

	/* Take a failed queue of the adapter through reset. The control thread calls these. */
	int (*rxq_restart)(struct ibex_rxq *rxq);
	int (*txq_restart)(struct ibex_txq *txq);

	/*
	 * Destroy the adapter's objects of a broken queue, as far as it has them, and keep its
	 * mbufs. Its start operation then makes new ones. Neither touches a pool while the queue is
	 * `created`.
	 */
	void (*rxq_abandon)(struct ibex_rxq *rxq);
	void (*txq_abandon)(struct ibex_txq *txq);

	struct ibex_bursts (*choose_bursts)(const struct ibex_port *port);
	/* Any thread may call this, beside the queue's bursts. */
	struct ibex_tx_ring (*txq_describe)(const struct ibex_txq *txq);

	/* These belong to the thread of a queue's bursts, and may be NULL. */
	int (*rxq_arm)(struct ibex_rxq *rxq); /* ask for one interrupt */
	/* It need not look past `enough` received frames. */
	struct ibex_rx_level (*rxq_level)(struct ibex_rxq *rxq, uint32_t enough);
	int (*tx_cleanup)(void *txq, uint32_t most);
	eth_tx_descriptor_status_t tx_descriptor_status;
};

struct ibex_stats {
	pthread_mutex_t lock; /* telemetry reads while queues come and go */
	struct rte_ibmgmt_counters *hardware;
	/* The indexes there in the order of the xstats. The first `early` precede the queues'. */
	uint16_t *order;
	unsigned int early;
	unsigned int port_counters; /* how many of the driver's own apply */
	int missed[2]; /* the indexes there of what imissed adds up; negative for none */
	bool rx_halted; /* since the last reset, a stop has left packets without a ready queue */
	/* What released queues counted since the last reset. */
	uint64_t retired[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS];
};

struct ibex_port {
	struct rte_eth_dev_data *data;
	struct rte_ibmgmt_port *mgmt;
	const struct ibex_medium *medium;
	const struct ibex_datapath *datapath;
	union {
		struct ibex_ethernet *ethernet;
		struct ipoib *ipoib;
	};
	struct ibex_adapter adapter;
	struct ibex_stats stats;
	uint16_t tx_inline_size; /* the devarg */

	/*
	 * Its holder may look at a queue, and at the adapter's objects of one that is `created` and
	 * not `broken`. It also keeps changes of steering apart from the rebuilding of Rx queues.
	 */
	pthread_mutex_t queues_lock;
	/* For other threads: ethdev frees its own arrays when a configuration fails. */
	struct ibex_queue *queues[IBEX_DIRECTIONS][IBEX_MAX_QUEUES];
	struct ibex_bursts bursts; /* the primary's at the last start, under that lock */
	pthread_mutex_t link_lock;
	/* From intr_conf, which ethdev rewrites while events may come. */
	bool wants_link_events;
	bool wants_removal_events;
	bool removed; /* its RDMA device is gone, as in a reset too */
	bool function_gone; /* and not expected back */

	/* `medium` and `datapath` point into the primary, so other processes go by these. */
	struct rte_eth_dev_info shared_info;
	uint16_t max_tx_segments;
	bool secondaries_may_burst; /* on this datapath */
	bool queues_shared; /* and right now */

	int wake_fd; /* with Rx interrupts: see ibex_interrupt.h */

	ibex_thread_t control_thread;
	bool control_running;
	uint32_t control_passes;

	struct ibex_key_table keys;
};

extern const struct eth_dev_ops ibex_dev_ops;
extern const struct ibex_medium ibex_ethernet_medium;
extern const struct ibex_medium ipoib_medium;
extern const struct ibex_datapath ibex_mlx5_datapath;
extern const struct ibex_datapath ibex_verbs_datapath;

/* ibex_vdev.c */
int ibex_dev_close(struct rte_eth_dev *dev);

/* ibex_query.c: let commands and telemetry name the port by its number. */
void ibex_port_bind(struct ibex_port *port);

/* ibex_reset.c */
int ibex_dev_reset(struct rte_eth_dev *dev);

/* ibex_ethdev.c */
int ibex_dev_stop(struct rte_eth_dev *dev);
/* The operations that ethdev calls as it does bursts, without its table. */
void ibex_dev_set_queue_ops(struct rte_eth_dev *dev, const struct ibex_datapath *datapath);

/* ibex_adapter.c */
int ibex_adapter_open(struct ibex_port *port);
void ibex_adapter_close(struct ibex_port *port);
/* The same without the memory keys, which outlast a reset. */
int ibex_adapter_connect(struct ibex_port *port);
void ibex_adapter_disconnect(struct ibex_adapter *adapter);
bool ibex_avx2_allowed(void);

/* 1 for the direct datapath, 0 for verbs, or a negative errno. */
int ibex_adapter_goes_direct(const struct ibex_port *port, enum ibex_datapath_choice choice);

/* Log why the kernel refused to do something, with the cure. Both return a negative errno. */
int ibex_refusal(const struct ibex_port *port, int error, const char *action, ...)
	__rte_format_printf(3, 4);
int ibex_no_memory(const struct ibex_port *port, const char *what);

/* ibex_async.c */
int ibex_async_open(struct ibex_port *port);
/* Wait at most this long for an event, and mark the queue that it concerns. */
void ibex_async_wait(struct ibex_port *port, int timeout_ms);

/* ibex_control.c */
int ibex_control_start(struct ibex_port *port);
void ibex_control_stop(struct ibex_port *port);
/* Wait until the control thread, if it runs, has acted on what the caller changed. */
void ibex_control_sync(const struct ibex_port *port);

/* ibex_link.c */
int ibex_link_subscribe(struct ibex_port *port);
void ibex_link_unsubscribe(struct ibex_port *port);
int ibex_link_update(struct rte_eth_dev *dev, int wait_to_complete);
void ibex_link_report(struct ibex_port *port);

/* ibex_stats.c */
int ibex_stats_open(struct ibex_port *port);
void ibex_stats_close(struct ibex_port *port);
void ibex_stats_retire_queue(const struct ibex_queue *queue);
/* `rx_halted`: some Rx queue is not ready to receive at present. */
void ibex_stats_get_drops(struct ibex_port *port, bool rx_halted,
			  struct ibmgmt_ethdev_drops *result);
void ibex_stats_add_queue(const struct ibex_queue *queue, struct ibmgmt_value *row);
int ibex_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
int ibex_queue_stats_get(struct rte_eth_dev *dev, ibex_queue_stats_t *stats);
int ibex_stats_reset(struct rte_eth_dev *dev);
int ibex_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size);
int ibex_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			  unsigned int size);

static inline struct ibex_port *
ibex_port_of(const struct rte_eth_dev *dev)
{
	return dev->data->dev_private;
}

static inline struct rte_eth_dev *
ibex_dev_of(const struct ibex_port *port)
{
	return &rte_eth_devices[port->data->port_id];
}

/* NULL if the queue is not set up. It lasts while the caller holds queues_lock or stats.lock. */
static inline struct ibex_queue *
ibex_queue_peek(const struct ibex_port *port, enum ibex_direction direction, uint16_t index)
{
	return __atomic_load_n(&port->queues[direction][index], __ATOMIC_ACQUIRE);
}

static inline bool
ibex_port_is_removed(const struct ibex_port *port)
{
	return __atomic_load_n(&port->removed, __ATOMIC_ACQUIRE);
}

/* The longest frame of an MTU: the adapter allows for one VLAN tag. */
static inline uint32_t
ibex_frame_length(uint16_t mtu)
{
	return mtu + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN;
}

#endif /* IBEX_PORT_H */
