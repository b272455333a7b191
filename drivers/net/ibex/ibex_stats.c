/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Basic statistics and xstats. The xstats come in the order of their use in explaining a loss,
 * because telemetry cuts a long list: the driver's drops, the adapter's counters, then each queue.
 */

#include <stdlib.h>

#include <rte_string_fns.h>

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
};

static const struct port_counter port_counters[] = {
	{"rx_too_long_errors", RX, IBEX_TOO_LONG, true},
	{"rx_completion_errors", RX, IBEX_COMPLETION_ERRORS, true},
	{"rx_stop_discard_packets", RX, IBEX_STOP_DISCARDS, false},
	{"rx_queue_recoveries", RX, IBEX_RECOVERIES, false},
	{"tx_too_short_errors", TX, IBEX_TX_TOO_SHORT, true},
	{"tx_too_long_errors", TX, IBEX_TOO_LONG, true},
	{"tx_bad_chain_errors", TX, IBEX_TX_BAD_CHAIN, true},
	{"tx_bad_offload_errors", TX, IBEX_TX_BAD_OFFLOAD, true},
	{"tx_unregistered_memory_errors", TX, IBEX_TX_NO_KEY, true},
	{"tx_completion_errors", TX, IBEX_COMPLETION_ERRORS, true},
	{"tx_stop_discard_packets", TX, IBEX_STOP_DISCARDS, true},
	{"tx_queue_recoveries", TX, IBEX_RECOVERIES, false},

	{"rx_ipoib_ether_type_errors", RX, IBEX_IPOIB_ETHER_TYPE, true},
	{"rx_ipoib_malformed_errors", RX, IBEX_IPOIB_MALFORMED, true},
	{"rx_ipoib_backlog_errors", RX, IBEX_IPOIB_BACKLOG, true},
	{"rx_ipoib_table_full_errors", RX, IBEX_IPOIB_TABLE_FULL, true},
	{"rx_ipoib_own_multicast_packets", RX, IBEX_IPOIB_RX_OWN_MULTICAST, false},
	{"tx_ipoib_vlan_errors", TX, IBEX_IPOIB_TX_VLAN, true},
	{"tx_ipoib_ether_type_errors", TX, IBEX_IPOIB_ETHER_TYPE, true},
	{"tx_ipoib_malformed_errors", TX, IBEX_IPOIB_MALFORMED, true},
	{"tx_ipoib_link_down_errors", TX, IBEX_IPOIB_TX_LINK_DOWN, true},
	{"tx_ipoib_unknown_destination_errors", TX, IBEX_IPOIB_TX_UNKNOWN_DESTINATION, true},
	{"tx_ipoib_unresolved_errors", TX, IBEX_IPOIB_TX_UNRESOLVED, true},
	{"tx_ipoib_backlog_errors", TX, IBEX_IPOIB_BACKLOG, true},
	{"tx_ipoib_table_full_errors", TX, IBEX_IPOIB_TABLE_FULL, true},
};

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

/* NULL if the queue is not set up. */
static struct ibex_queue *
queue_at(const struct ibex_port *port, enum direction direction, uint16_t index)
{
	void **queues = direction == RX ? port->data->rx_queues : port->data->tx_queues;

	return queues != NULL ? __atomic_load_n(&queues[index], __ATOMIC_ACQUIRE) : NULL;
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
	if (port->stats.out_of_buffer >= 0)
		rte_ibmgmt_counters_read(port->stats.hardware, RTE_IBMGMT_READ_CACHED,
					 port->stats.out_of_buffer, 1, &stats->imissed);
	return 0;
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
	port->stats.out_of_buffer =
		rte_ibmgmt_counters_find(port->stats.hardware, "rx_out_of_buffer");
	pthread_mutex_init(&port->stats.lock, NULL);
	return 0;
}

void
ibex_stats_close(struct ibex_port *port)
{
	rte_ibmgmt_counters_close(port->stats.hardware);
	pthread_mutex_destroy(&port->stats.lock);
}
