/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Basic statistics and xstats. The xstats come in the order of their use in explaining a loss,
 * because telemetry cuts a long list: the driver's drops, the adapter's counters, then each queue.
 */

#include <stdlib.h>

#include <rte_string_fns.h>

#include <ibmgmt_driver.h>
#include <ibmgmt_query.h>

#include "ibex.h"

enum direction {
	RX,
	TX,
	DIRECTIONS
};

struct port_counter {
	const char *name;
	enum direction direction;
	enum ibex_queue_counter counter;
	bool is_error; /* part of ierrors or oerrors */
	const char *cure; /* NULL unless it counts lost packets */
};

#define CURE_FAILED "The log has the cause of each failure of a queue."
#define CURE_BACKLOG \
	"Too much ARP, ND, DHCP or new peers at once: leave a core for control threads."
#define CURE_TABLE "The table of neighbours or groups is full: see 'ibex show neighbors'."

/* clang-format off */
static const struct port_counter port_counters[] = {
	{"rx_too_long_errors", RX, IBEX_TOO_LONG, true,
	 "Raise the MTU; use larger mbufs, or the scatter offload."},
	{"rx_completion_errors", RX, IBEX_COMPLETION_ERRORS, true, CURE_FAILED},
	{"rx_stop_discard_packets", RX, IBEX_STOP_DISCARDS, false,
	 "Poll a queue until it is empty before stopping it."},
	{"rx_queue_recoveries", RX, IBEX_RECOVERIES, false, NULL},
	{"tx_too_short_errors", TX, IBEX_TX_TOO_SHORT, true, "Send whole Ethernet headers."},
	{"tx_too_long_errors", TX, IBEX_TOO_LONG, true, "Raise the MTU, or send shorter frames."},
	{"tx_bad_chain_errors", TX, IBEX_TX_BAD_CHAIN, true,
	 "Keep chains within nb_seg_max, and their nb_segs and pkt_len true."},
	{"tx_bad_offload_errors", TX, IBEX_TX_BAD_OFFLOAD, true,
	 "Set the mbuf's header lengths; rte_eth_tx_prepare() finds the packet."},
	{"tx_unregistered_memory_errors", TX, IBEX_TX_NO_KEY, true,
	 "Call rte_dev_dma_map() for external buffers."},
	{"tx_completion_errors", TX, IBEX_COMPLETION_ERRORS, true, CURE_FAILED},
	{"tx_stop_discard_packets", TX, IBEX_STOP_DISCARDS, true,
	 "The link was paused or had failed when the queue stopped."},
	{"tx_queue_recoveries", TX, IBEX_RECOVERIES, false, NULL},

	{"rx_ipoib_ether_type_errors", RX, IBEX_IPOIB_ETHER_TYPE, true,
	 "A peer sends what is neither IPv4, IPv6 nor ARP."},
	{"rx_ipoib_malformed_errors", RX, IBEX_IPOIB_MALFORMED, true,
	 "A peer sends broken ARP, ND or DHCP, or empty datagrams."},
	{"rx_ipoib_backlog_errors", RX, IBEX_IPOIB_BACKLOG, true, CURE_BACKLOG},
	{"rx_ipoib_table_full_errors", RX, IBEX_IPOIB_TABLE_FULL, true, CURE_TABLE},
	{"rx_ipoib_own_multicast_packets", RX, IBEX_IPOIB_RX_OWN_MULTICAST, false, NULL},
	{"tx_ipoib_vlan_errors", TX, IBEX_IPOIB_TX_VLAN, true,
	 "IPoIB has no VLANs: use a partition, with the devarg pkey."},
	{"tx_ipoib_ether_type_errors", TX, IBEX_IPOIB_ETHER_TYPE, true,
	 "Send only IPv4, IPv6 and ARP."},
	{"tx_ipoib_malformed_errors", TX, IBEX_IPOIB_MALFORMED, true,
	 "Send well-formed ARP, ND and DHCP."},
	{"tx_ipoib_link_down_errors", TX, IBEX_IPOIB_TX_LINK_DOWN, true,
	 "Wait for the link: 'ibex show port' says what it lacks."},
	{"tx_ipoib_unknown_destination_errors", TX, IBEX_IPOIB_TX_UNKNOWN_DESTINATION, true,
	 "Learn the MAC by ARP or ND on this port, or use 'ibex neighbor add'."},
	{"tx_ipoib_unresolved_errors", TX, IBEX_IPOIB_TX_UNRESOLVED, true,
	 "The SA gave no path or group in time: check the subnet manager and the peer."},
	{"tx_ipoib_backlog_errors", TX, IBEX_IPOIB_BACKLOG, true, CURE_BACKLOG},
	{"tx_ipoib_table_full_errors", TX, IBEX_IPOIB_TABLE_FULL, true, CURE_TABLE},
};
/* clang-format on */

/* An Ethernet port has those before IPoIB's. */
static unsigned int
port_counter_count(const struct ibex_port *port)
{
	unsigned int count = 0;

	if (port->medium->has_ipoib_counters)
		return RTE_DIM(port_counters);
	while (port_counters[count].counter < IBEX_IPOIB_ETHER_TYPE)
		count++;
	return count;
}

enum queue_xstat {
	QUEUE_PACKETS,
	QUEUE_BYTES,
	QUEUE_ERRORS,
	QUEUE_XSTATS
};

static const char *const queue_xstat_names[QUEUE_XSTATS] = {"packets", "bytes", "errors"};
static const char *const direction_names[DIRECTIONS] = {"rx", "tx"};

/* Hardware counters are fetched this many at a time. */
#define READ_CHUNK 64U

static uint16_t
queue_count(const struct ibex_port *port, enum direction direction)
{
	return direction == RX ? port->data->nb_rx_queues : port->data->nb_tx_queues;
}

/* For threads other than the port's own. NULL if the queue is not set up. */
void *
ibex_queue_peek(void **queues, uint16_t index)
{
	return queues != NULL ? __atomic_load_n(&queues[index], __ATOMIC_ACQUIRE) : NULL;
}

static struct ibex_queue *
queue_at(const struct ibex_port *port, enum direction direction, uint16_t index)
{
	return ibex_queue_peek(direction == RX ? port->data->rx_queues : port->data->tx_queues,
			       index);
}

static void
queue_add_to(const struct ibex_queue *queue, uint64_t *totals)
{
	for (int i = 0; queue != NULL && i < IBEX_QUEUE_COUNTERS; i++)
		totals[i] += __atomic_load_n(&queue->counters[i], __ATOMIC_RELAXED) +
			     __atomic_load_n(&queue->relayed[i], __ATOMIC_RELAXED) -
			     queue->baseline[i];
}

static uint64_t
errors_of(const uint64_t *counters, enum direction direction)
{
	uint64_t errors = 0;

	for (size_t i = 0; i < RTE_DIM(port_counters); i++)
		if (port_counters[i].direction == direction && port_counters[i].is_error)
			errors += counters[port_counters[i].counter];
	return errors;
}

static void
queue_read(const struct ibex_port *port, enum direction direction, uint16_t index,
	   uint64_t values[QUEUE_XSTATS])
{
	uint64_t counters[IBEX_QUEUE_COUNTERS] = {0};

	queue_add_to(queue_at(port, direction, index), counters);
	values[QUEUE_PACKETS] = counters[IBEX_PACKETS];
	values[QUEUE_BYTES] = counters[IBEX_BYTES];
	values[QUEUE_ERRORS] = errors_of(counters, direction);
}

static void
port_read(const struct ibex_port *port, uint64_t totals[DIRECTIONS][IBEX_QUEUE_COUNTERS])
{
	memcpy(totals[RX], port->stats.retired_rx, sizeof(totals[RX]));
	memcpy(totals[TX], port->stats.retired_tx, sizeof(totals[TX]));
	for (enum direction direction = RX; direction < DIRECTIONS; direction++)
		for (uint16_t i = 0; i < queue_count(port, direction); i++)
			queue_add_to(queue_at(port, direction, i), totals[direction]);
}

int
ibex_queue_stats_get(struct rte_eth_dev *dev, ibex_queue_stats_t *stats)
{
	struct ibex_port *port = ibex_port_of(dev);
	uint64_t values[QUEUE_XSTATS];

	pthread_mutex_lock(&port->stats.lock);
	for (int i = 0; i < RTE_MIN(queue_count(port, RX), RTE_ETHDEV_QUEUE_STAT_CNTRS); i++) {
		queue_read(port, RX, i, values);
		stats->q_ipackets[i] = values[QUEUE_PACKETS];
		stats->q_ibytes[i] = values[QUEUE_BYTES];
		stats->q_errors[i] = values[QUEUE_ERRORS];
	}
	for (int i = 0; i < RTE_MIN(queue_count(port, TX), RTE_ETHDEV_QUEUE_STAT_CNTRS); i++) {
		queue_read(port, TX, i, values);
		stats->q_opackets[i] = values[QUEUE_PACKETS];
		stats->q_obytes[i] = values[QUEUE_BYTES];
	}
	pthread_mutex_unlock(&port->stats.lock);
	return 0;
}

int
ibex_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats)
{
	struct ibex_port *port = ibex_port_of(dev);
	uint64_t totals[DIRECTIONS][IBEX_QUEUE_COUNTERS];

	pthread_mutex_lock(&port->stats.lock);
	port_read(port, totals);
	pthread_mutex_unlock(&port->stats.lock);

	stats->ipackets = totals[RX][IBEX_PACKETS];
	stats->ibytes = totals[RX][IBEX_BYTES];
	stats->ierrors = errors_of(totals[RX], RX);
	stats->rx_nombuf = totals[RX][IBEX_RX_NO_MBUF];
	stats->opackets = totals[TX][IBEX_PACKETS];
	stats->obytes = totals[TX][IBEX_BYTES];
	stats->oerrors = errors_of(totals[TX], TX);
	for (size_t i = 0; i < RTE_DIM(port->stats.missed); i++) {
		uint64_t missed;

		if (port->stats.missed[i] >= 0 &&
		    rte_ibmgmt_counters_read(port->stats.hardware, RTE_IBMGMT_READ_CACHED,
					     port->stats.missed[i], 1, &missed) == 0)
			stats->imissed += missed;
	}
	return 0;
}

int
ibex_stats_add_drops(struct ibex_port *port, struct ibmgmt_value *reply,
		     struct rte_ibmgmt_error *error)
{
	struct ibmgmt_drop drops[RTE_DIM(port_counters) + 1];
	uint64_t totals[DIRECTIONS][IBEX_QUEUE_COUNTERS];
	unsigned int count = 0;

	pthread_mutex_lock(&port->stats.lock);
	port_read(port, totals);
	pthread_mutex_unlock(&port->stats.lock);
	for (const struct port_counter *own = port_counters;
	     own < port_counters + port_counter_count(port); own++)
		if (own->cure != NULL)
			drops[count++] = (struct ibmgmt_drop){
				.name = own->name,
				.packets = totals[own->direction][own->counter],
				.loss = {.stage = IBMGMT_STAGE_DRIVER, .cure = own->cure}};
	/* The packets wait in the ring meanwhile. Those that find it full are counted there. */
	drops[count++] = (struct ibmgmt_drop){
		.name = "rx_mbuf_allocation_errors",
		.packets = totals[RX][IBEX_RX_NO_MBUF],
		.loss = {.stage = IBMGMT_STAGE_APPLICATION,
			 .cure = "The pool ran dry: enlarge it, or free mbufs sooner.",
			 .is_detail = true}};
	ibmgmt_add_uint(reply, "RxDelivered", totals[RX][IBEX_PACKETS]);
	ibmgmt_add_uint(reply, "TxPosted", totals[TX][IBEX_PACKETS]);
	return ibmgmt_add_drops(reply, port->mgmt, port->stats.hardware, drops, count, error);
}

void
ibex_stats_add_queue(const struct ibex_queue *queue, bool is_tx, struct ibmgmt_value *row)
{
	uint64_t counters[IBEX_QUEUE_COUNTERS] = {0};

	pthread_mutex_lock(&queue->port->stats.lock);
	queue_add_to(queue, counters);
	pthread_mutex_unlock(&queue->port->stats.lock);
	ibmgmt_add_uint(row, "Packets", counters[IBEX_PACKETS]);
	ibmgmt_add_uint(row, "Errors", errors_of(counters, is_tx ? TX : RX));
	ibmgmt_add_uint(row, "Recoveries", counters[IBEX_RECOVERIES]);
}

int
ibex_stats_reset(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	rte_ibmgmt_counters_reset(port->stats.hardware);
	pthread_mutex_lock(&port->stats.lock);
	memset(port->stats.retired_rx, 0, sizeof(port->stats.retired_rx));
	memset(port->stats.retired_tx, 0, sizeof(port->stats.retired_tx));
	for (enum direction direction = RX; direction < DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < queue_count(port, direction); i++) {
			struct ibex_queue *queue = queue_at(port, direction, i);

			if (queue != NULL)
				queue_add_to(queue, queue->baseline);
		}
	}
	pthread_mutex_unlock(&port->stats.lock);
	return 0;
}

void
ibex_stats_retire_queue(struct ibex_port *port, void **slot, uint64_t *retired)
{
	pthread_mutex_lock(&port->stats.lock);
	queue_add_to(*slot, retired);
	*slot = NULL;
	pthread_mutex_unlock(&port->stats.lock);
}

static unsigned int
xstats_count(const struct ibex_port *port, const uint16_t queues[DIRECTIONS])
{
	return port_counter_count(port) + rte_ibmgmt_counters_count(port->stats.hardware) +
	       (queues[RX] + queues[TX]) * QUEUE_XSTATS;
}

int
ibex_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	const struct ibex_port *port = ibex_port_of(dev);
	const struct rte_ibmgmt_counters *hardware = port->stats.hardware;
	const uint16_t queues[DIRECTIONS] = {queue_count(port, RX), queue_count(port, TX)};
	unsigned int count = xstats_count(port, queues);

	if (names == NULL || size < count)
		return count;
	for (size_t i = 0; i < port_counter_count(port); i++)
		strlcpy(names++->name, port_counters[i].name, RTE_ETH_XSTATS_NAME_SIZE);
	for (unsigned int i = 0; i < rte_ibmgmt_counters_count(hardware); i++)
		strlcpy(names++->name, rte_ibmgmt_counters_info(hardware, i)->name,
			RTE_ETH_XSTATS_NAME_SIZE);
	for (enum direction direction = RX; direction < DIRECTIONS; direction++)
		for (unsigned int i = 0; i < queues[direction] * QUEUE_XSTATS; i++)
			snprintf(names++->name, RTE_ETH_XSTATS_NAME_SIZE, "%s_q%u_%s",
				 direction_names[direction], i / QUEUE_XSTATS,
				 queue_xstat_names[i % QUEUE_XSTATS]);
	return count;
}

static void
xstats_store(struct rte_eth_xstat *xstats, unsigned int first, const uint64_t *values,
	     unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		xstats[first + i] = (struct rte_eth_xstat){.id = first + i, .value = values[i]};
}

int
ibex_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	struct ibex_port *port = ibex_port_of(dev);
	const uint16_t queues[DIRECTIONS] = {queue_count(port, RX), queue_count(port, TX)};
	unsigned int hardware_count = rte_ibmgmt_counters_count(port->stats.hardware);
	unsigned int next = port_counter_count(port) + hardware_count;
	uint64_t totals[DIRECTIONS][IBEX_QUEUE_COUNTERS];
	uint64_t values[READ_CHUNK];

	if (xstats == NULL || size < xstats_count(port, queues))
		return xstats_count(port, queues);

	/* Only the first read may wait, and it does so for every source. */
	for (unsigned int first = 0; first < hardware_count; first += READ_CHUNK) {
		unsigned int count = RTE_MIN(hardware_count - first, READ_CHUNK);

		rte_ibmgmt_counters_read(port->stats.hardware,
					 first == 0 ? RTE_IBMGMT_READ_RECENT :
						      RTE_IBMGMT_READ_CACHED,
					 first, count, values);
		xstats_store(xstats, port_counter_count(port) + first, values, count);
	}

	pthread_mutex_lock(&port->stats.lock);
	port_read(port, totals);
	for (size_t i = 0; i < port_counter_count(port); i++)
		xstats_store(xstats, i,
			     &totals[port_counters[i].direction][port_counters[i].counter], 1);
	for (enum direction direction = RX; direction < DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < queues[direction]; i++, next += QUEUE_XSTATS) {
			queue_read(port, direction, i, values);
			xstats_store(xstats, next, values, QUEUE_XSTATS);
		}
	}
	pthread_mutex_unlock(&port->stats.lock);
	return next;
}

/* mlx4 has no counter for empty queues. Its two counters of drops for lack of room stand in. */
static void
find_missed(struct ibex_stats *stats)
{
	stats->missed[0] = rte_ibmgmt_counters_find(stats->hardware, "rx_port_dropped_packets");
	stats->missed[1] = rte_ibmgmt_counters_find(
		stats->hardware,
		stats->missed[0] >= 0 ? "rx_phy_discard_packets" : "rx_out_of_buffer");
}

int
ibex_stats_open(struct ibex_port *port)
{
	struct rte_ibmgmt_error error;
	int ret = rte_ibmgmt_counters_open(port->mgmt, &port->stats.hardware, &error);

	if (ret < 0) {
		PORT_LOG(ERR, port, "%s", error.message);
		return ret;
	}
	rte_ibmgmt_counters_reset(port->stats.hardware);
	find_missed(&port->stats);
	pthread_mutex_init(&port->stats.lock, NULL);
	return 0;
}

void
ibex_stats_close(struct ibex_port *port)
{
	rte_ibmgmt_counters_close(port->stats.hardware);
	pthread_mutex_destroy(&port->stats.lock);
}
