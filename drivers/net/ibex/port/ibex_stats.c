/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Basic statistics and xstats. Telemetry cuts the xstats after 256, so those most likely to move
 * come first: the driver's drops, the adapter's counters, each queue's, and then the adapter's
 * counters for diagnostics and for the priorities above 0.
 */

#include <stdlib.h>

#include <rte_string_fns.h>

#include <ibmgmt_cmd.h>

#include "ibex_port.h"

struct port_counter {
	const char *name;
	enum ibex_direction direction;
	enum ibex_queue_counter counter;
	bool is_error; /* part of ierrors or oerrors */
	const char *cure; /* NULL unless it counts lost packets */
};

#define CURE_FAILED "The log has the cause of each failure of a queue."
#define CURE_TABLE "The table of neighbours or groups is full: see 'ibex show neighbors'."

/* clang-format off */
static const struct port_counter port_counters[] = {
	{"rx_too_long_errors", IBEX_RX, IBEX_TOO_LONG, true,
	 "Raise the MTU; use larger mbufs, or the scatter offload."},
	{"rx_completion_errors", IBEX_RX, IBEX_COMPLETION_ERRORS, true, CURE_FAILED},
	{"rx_stop_discard_packets", IBEX_RX, IBEX_STOP_DISCARDS, false,
	 "Poll a queue until it is empty before stopping it."},
	{"rx_queue_recoveries", IBEX_RX, IBEX_RECOVERIES, false, NULL},
	{"tx_too_short_errors", IBEX_TX, IBEX_TX_TOO_SHORT, true, "Send whole Ethernet headers."},
	{"tx_too_long_errors", IBEX_TX, IBEX_TOO_LONG, true, "Raise the MTU, or send shorter frames."},
	{"tx_bad_chain_errors", IBEX_TX, IBEX_TX_BAD_CHAIN, true,
	 "Keep chains within nb_seg_max, and their nb_segs and pkt_len true."},
	{"tx_bad_offload_errors", IBEX_TX, IBEX_TX_BAD_OFFLOAD, true,
	 "Set the mbuf's header lengths; rte_eth_tx_prepare() finds the packet."},
	{"tx_unregistered_memory_errors", IBEX_TX, IBEX_TX_NO_KEY, true,
	 "Call rte_dev_dma_map() for external buffers."},
	{"tx_completion_errors", IBEX_TX, IBEX_COMPLETION_ERRORS, true, CURE_FAILED},
	{"tx_stop_discard_packets", IBEX_TX, IBEX_STOP_DISCARDS, true,
	 "The link was paused or had failed when the queue stopped."},
	{"tx_unconfirmed_packets", IBEX_TX, IBEX_TX_UNCONFIRMED, false,
	 "The adapter or the queue failed before it reported these: any of them may have left."},
	{"tx_queue_recoveries", IBEX_TX, IBEX_RECOVERIES, false, NULL},

	{"rx_ipoib_ether_type_errors", IBEX_RX, IBEX_IPOIB_ETHER_TYPE, true,
	 "A peer sends what is neither IPv4, IPv6 nor ARP."},
	{"rx_ipoib_malformed_errors", IBEX_RX, IBEX_IPOIB_MALFORMED, true,
	 "A peer sends broken ARP, ND or DHCP, or empty datagrams."},
	{"rx_ipoib_backlog_errors", IBEX_RX, IBEX_IPOIB_BACKLOG, true,
	 "Too much ARP, ND, DHCP or new peers at once: leave a core for control threads."},
	{"rx_ipoib_table_full_errors", IBEX_RX, IBEX_IPOIB_TABLE_FULL, true, CURE_TABLE},
	{"rx_ipoib_own_multicast_packets", IBEX_RX, IBEX_IPOIB_RX_OWN_MULTICAST, false, NULL},
	{"tx_ipoib_vlan_errors", IBEX_TX, IBEX_IPOIB_TX_VLAN, true,
	 "IPoIB has no VLANs: use a partition, with the devarg pkey."},
	{"tx_ipoib_ether_type_errors", IBEX_TX, IBEX_IPOIB_ETHER_TYPE, true,
	 "Send only IPv4, IPv6 and ARP."},
	{"tx_ipoib_malformed_errors", IBEX_TX, IBEX_IPOIB_MALFORMED, true,
	 "Send well-formed ARP, ND and DHCP."},
	{"tx_ipoib_link_down_errors", IBEX_TX, IBEX_IPOIB_TX_LINK_DOWN, true,
	 "Wait for the link: 'ibex show port' says what it lacks."},
	{"tx_ipoib_unknown_destination_errors", IBEX_TX, IBEX_IPOIB_TX_UNKNOWN_DESTINATION, true,
	 "Learn the MAC by ARP or ND on this port, or use 'ibex neighbor add'."},
	{"tx_ipoib_unresolved_errors", IBEX_TX, IBEX_IPOIB_TX_UNRESOLVED, true,
	 "The SA gave no path or group in time: check the subnet manager and the peer."},
	{"tx_ipoib_backlog_errors", IBEX_TX, IBEX_IPOIB_BACKLOG, true, CURE_FAILED},
	{"tx_ipoib_table_full_errors", IBEX_TX, IBEX_IPOIB_TABLE_FULL, true, CURE_TABLE},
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
static const char *const direction_names[IBEX_DIRECTIONS] = {"rx", "tx"};

#define PRIORITIES 8

static uint16_t
queue_count(const struct ibex_port *port, enum ibex_direction direction)
{
	return direction == IBEX_RX ? port->data->nb_rx_queues : port->data->nb_tx_queues;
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
errors_of(const uint64_t *counters, enum ibex_direction direction)
{
	uint64_t errors = 0;

	for (size_t i = 0; i < RTE_DIM(port_counters); i++)
		if (port_counters[i].direction == direction && port_counters[i].is_error)
			errors += counters[port_counters[i].counter];
	return errors;
}

static void
queue_read(const struct ibex_port *port, enum ibex_direction direction, uint16_t index,
	   uint64_t values[QUEUE_XSTATS])
{
	uint64_t counters[IBEX_QUEUE_COUNTERS] = {0};

	queue_add_to(ibex_queue_peek(port, direction, index), counters);
	values[QUEUE_PACKETS] = counters[IBEX_PACKETS];
	values[QUEUE_BYTES] = counters[IBEX_BYTES];
	values[QUEUE_ERRORS] = errors_of(counters, direction);
}

static void
port_read(const struct ibex_port *port, uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS])
{
	memcpy(totals, port->stats.retired, sizeof(port->stats.retired));
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++)
		for (uint16_t i = 0; i < queue_count(port, direction); i++)
			queue_add_to(ibex_queue_peek(port, direction, i), totals[direction]);
}

int
ibex_queue_stats_get(struct rte_eth_dev *dev, ibex_queue_stats_t *stats)
{
	struct ibex_port *port = ibex_port_of(dev);
	uint64_t values[QUEUE_XSTATS];

	pthread_mutex_lock(&port->stats.lock);
	for (int i = 0; i < RTE_MIN(queue_count(port, IBEX_RX), RTE_ETHDEV_QUEUE_STAT_CNTRS); i++) {
		queue_read(port, IBEX_RX, i, values);
		stats->q_ipackets[i] = values[QUEUE_PACKETS];
		stats->q_ibytes[i] = values[QUEUE_BYTES];
		stats->q_errors[i] = values[QUEUE_ERRORS];
	}
	for (int i = 0; i < RTE_MIN(queue_count(port, IBEX_TX), RTE_ETHDEV_QUEUE_STAT_CNTRS); i++) {
		queue_read(port, IBEX_TX, i, values);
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
	uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS];

	pthread_mutex_lock(&port->stats.lock);
	port_read(port, totals);
	pthread_mutex_unlock(&port->stats.lock);

	stats->ipackets = totals[IBEX_RX][IBEX_PACKETS];
	stats->ibytes = totals[IBEX_RX][IBEX_BYTES];
	stats->ierrors = errors_of(totals[IBEX_RX], IBEX_RX);
	stats->rx_nombuf = totals[IBEX_RX][IBEX_RX_NO_MBUF];
	stats->opackets = totals[IBEX_TX][IBEX_PACKETS];
	stats->obytes = totals[IBEX_TX][IBEX_BYTES];
	stats->oerrors = errors_of(totals[IBEX_TX], IBEX_TX);
	for (size_t i = 0; i < RTE_DIM(port->stats.missed); i++) {
		uint64_t missed;

		if (port->stats.missed[i] >= 0 &&
		    rte_ibmgmt_counters_read(port->stats.hardware, RTE_IBMGMT_READ_CACHED,
					     port->stats.missed[i], 1, &missed) == 0)
			stats->imissed += missed;
	}
	return 0;
}

/* Each Tx queue of an IPoIB port has a QP that receives too. */
static bool
rx_was_halted(const struct ibex_port *port, uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS])
{
	return __atomic_load_n(&port->stats.rx_halted, __ATOMIC_RELAXED) ||
	       totals[IBEX_RX][IBEX_RECOVERIES] > 0 ||
	       totals[IBEX_RX][IBEX_COMPLETION_ERRORS] > 0 ||
	       (port->medium == &ipoib_medium && totals[IBEX_TX][IBEX_RECOVERIES] > 0);
}

void
ibex_stats_get_drops(struct ibex_port *port, bool rx_halted, struct ibmgmt_ethdev_drops *result)
{
	struct ibmgmt_drop *drops = result->drops;
	uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS];
	unsigned int count = 0;

	pthread_mutex_lock(&port->stats.lock);
	port_read(port, totals);
	pthread_mutex_unlock(&port->stats.lock);
	for (const struct port_counter *own = port_counters;
	     own < port_counters + port->stats.port_counters; own++)
		if (own->cure != NULL)
			drops[count++] = (struct ibmgmt_drop){
				.name = own->name,
				.packets = totals[own->direction][own->counter],
				.loss = {.stage = IBMGMT_STAGE_DRIVER,
					 .cure = own->cure,
					 .is_detail = own->counter == IBEX_TX_UNCONFIRMED}};
	/* The packets wait in the ring meanwhile. Those that find it full are counted there. */
	drops[count++] = (struct ibmgmt_drop){
		.name = "rx_mbuf_allocation_errors",
		.packets = totals[IBEX_RX][IBEX_RX_NO_MBUF],
		.loss = {.stage = IBMGMT_STAGE_APPLICATION,
			 .cure = "The pool ran dry: enlarge it, or free mbufs sooner.",
			 .is_detail = true}};
	/* The adapter has no counter for the packets that find their queue in RESET or ERR. */
	if (rx_halted || rx_was_halted(port, totals))
		drops[count++] =
			(struct ibmgmt_drop){.name = "rx_queue_not_ready",
					     .loss = {.stage = IBMGMT_STAGE_QUEUE, .is_main = true},
					     .state = "uncounted"};
	RTE_BUILD_BUG_ON(RTE_DIM(port_counters) + 2 > IBMGMT_MAX_ETHDEV_DROPS);
	result->count = count;
	result->hardware = port->stats.hardware;
	result->rx_delivered = totals[IBEX_RX][IBEX_PACKETS];
	result->tx_posted = totals[IBEX_TX][IBEX_PACKETS];
}

void
ibex_stats_add_queue(const struct ibex_queue *queue, struct ibmgmt_value *row)
{
	uint64_t counters[IBEX_QUEUE_COUNTERS] = {0};

	pthread_mutex_lock(&queue->port->stats.lock);
	queue_add_to(queue, counters);
	pthread_mutex_unlock(&queue->port->stats.lock);
	ibmgmt_add_uint(row, "Packets", counters[IBEX_PACKETS]);
	ibmgmt_add_uint(row, "Errors", errors_of(counters, queue->direction));
	ibmgmt_add_uint(row, "Recoveries", counters[IBEX_RECOVERIES]);
}

int
ibex_stats_reset(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	rte_ibmgmt_counters_reset(port->stats.hardware);
	pthread_mutex_lock(&port->stats.lock);
	__atomic_store_n(&port->stats.rx_halted, false, __ATOMIC_RELAXED);
	memset(port->stats.retired, 0, sizeof(port->stats.retired));
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < queue_count(port, direction); i++) {
			struct ibex_queue *queue = ibex_queue_peek(port, direction, i);

			if (queue != NULL)
				queue_add_to(queue, queue->baseline);
		}
	}
	pthread_mutex_unlock(&port->stats.lock);
	return 0;
}

void
ibex_stats_retire_queue(const struct ibex_queue *queue)
{
	struct ibex_port *port = queue->port;

	pthread_mutex_lock(&port->stats.lock);
	queue_add_to(queue, port->stats.retired[queue->direction]);
	port->queues[queue->direction][queue->index] = NULL;
	pthread_mutex_unlock(&port->stats.lock);
}

static unsigned int
xstats_count(const struct ibex_port *port, const uint16_t queues[IBEX_DIRECTIONS])
{
	return port->stats.port_counters + rte_ibmgmt_counters_count(port->stats.hardware) +
	       (queues[IBEX_RX] + queues[IBEX_TX]) * QUEUE_XSTATS;
}

static struct rte_eth_xstat_name *
put_hardware_names(const struct ibex_stats *stats, unsigned int first, unsigned int end,
		   struct rte_eth_xstat_name *names)
{
	for (unsigned int i = first; i < end; i++)
		strlcpy(names++->name,
			rte_ibmgmt_counters_info(stats->hardware, stats->order[i])->name,
			RTE_ETH_XSTATS_NAME_SIZE);
	return names;
}

int
ibex_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names, unsigned int size)
{
	const struct ibex_port *port = ibex_port_of(dev);
	const struct ibex_stats *stats = &port->stats;
	const uint16_t queues[IBEX_DIRECTIONS] = {queue_count(port, IBEX_RX),
						  queue_count(port, IBEX_TX)};
	unsigned int count = xstats_count(port, queues);

	if (names == NULL || size < count)
		return count;
	for (size_t i = 0; i < stats->port_counters; i++)
		strlcpy(names++->name, port_counters[i].name, RTE_ETH_XSTATS_NAME_SIZE);
	names = put_hardware_names(stats, 0, stats->early, names);
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++)
		for (unsigned int i = 0; i < queues[direction] * QUEUE_XSTATS; i++)
			snprintf(names++->name, RTE_ETH_XSTATS_NAME_SIZE, "%s_q%u_%s",
				 direction_names[direction], i / QUEUE_XSTATS,
				 queue_xstat_names[i % QUEUE_XSTATS]);
	put_hardware_names(stats, stats->early, rte_ibmgmt_counters_count(stats->hardware), names);
	return count;
}

/* Returns the next ID. */
static size_t
put_xstat(struct rte_eth_xstat *xstats, size_t id, uint64_t value)
{
	xstats[id] = (struct rte_eth_xstat){.id = id, .value = value};
	return id + 1;
}

int
ibex_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_stats *stats = &port->stats;
	const uint16_t queues[IBEX_DIRECTIONS] = {queue_count(port, IBEX_RX),
						  queue_count(port, IBEX_TX)};
	const size_t hardware_count = rte_ibmgmt_counters_count(stats->hardware);
	uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS];
	uint64_t hardware[hardware_count + 1]; /* a port may have none */
	uint64_t values[QUEUE_XSTATS];
	size_t id = 0;

	if (xstats == NULL || size < xstats_count(port, queues))
		return xstats_count(port, queues);
	rte_ibmgmt_counters_read(stats->hardware, RTE_IBMGMT_READ_RECENT, 0, hardware_count,
				 hardware);

	pthread_mutex_lock(&stats->lock);
	port_read(port, totals);
	for (size_t i = 0; i < stats->port_counters; i++)
		id = put_xstat(xstats, id,
			       totals[port_counters[i].direction][port_counters[i].counter]);
	for (size_t i = 0, early = stats->early; i < early; i++)
		id = put_xstat(xstats, id, hardware[stats->order[i]]);
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < queues[direction]; i++) {
			queue_read(port, direction, i, values);
			for (size_t j = 0; j < QUEUE_XSTATS; j++)
				id = put_xstat(xstats, id, values[j]);
		}
	}
	pthread_mutex_unlock(&stats->lock);
	for (size_t i = stats->early; i < hardware_count; i++)
		id = put_xstat(xstats, id, hardware[stats->order[i]]);
	return id;
}

/*
 * Rank 0 precedes the queues' xstats. A priority above 0 counts only tagged traffic, and pauses
 * only under priority flow control, which RoCE fabrics usually give to priority 3.
 */
static unsigned int
xstat_rank(const struct rte_ibmgmt_counter_info *counter)
{
	const char *priority = strstr(counter->name, "_prio");

	if (strncmp(counter->group, "diag_", strlen("diag_")) == 0)
		return 1;
	if (priority == NULL || priority[strlen("_prio")] == '0')
		return 0;
	return 1 + (strcmp(counter->group, "pause") == 0 ? priority[strlen("_prio")] - '0' : 0);
}

static int
order_xstats(struct ibex_stats *stats)
{
	const unsigned int count = rte_ibmgmt_counters_count(stats->hardware);
	unsigned int next = 0;

	stats->order = calloc(count + 1, sizeof(*stats->order));
	if (stats->order == NULL)
		return -ENOMEM;
	for (unsigned int rank = 0; rank <= PRIORITIES; rank++) {
		for (unsigned int i = 0; i < count; i++)
			if (xstat_rank(rte_ibmgmt_counters_info(stats->hardware, i)) == rank)
				stats->order[next++] = i;
		if (rank == 0)
			stats->early = next;
	}
	return 0;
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
	if (order_xstats(&port->stats) < 0) {
		rte_ibmgmt_counters_close(port->stats.hardware);
		return ibex_no_memory(port, "the xstats");
	}
	port->stats.port_counters = port_counter_count(port);
	rte_ibmgmt_counters_reset(port->stats.hardware);
	find_missed(&port->stats);
	pthread_mutex_init(&port->stats.lock, NULL);
	return 0;
}

void
ibex_stats_close(struct ibex_port *port)
{
	rte_ibmgmt_counters_close(port->stats.hardware);
	free(port->stats.order);
	pthread_mutex_destroy(&port->stats.lock);
}
