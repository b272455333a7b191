/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port's basic statistics and xstats, from its queues' counters and the adapter's. */

#ifndef IBEX_STATS_H
#define IBEX_STATS_H

#include "ibex_port.h"

/* An xstat that sums one counter over all Rx queues or all Tx queues of a port. */
struct ibex_counter_info {
	const char *name;
	enum ibex_direction direction;
	unsigned int counter; /* enum ibex_queue_counter, or one of the link type's */
	bool is_error; /* It is part of ierrors or oerrors. */
	const char *hint; /* What `ibex show drops` advises; NULL if it counts no lost packets. */
};

#define IBEX_HINT_QUEUE_FAILED "The log has the cause of each failure of a queue."

int ibex_stats_open(struct ibex_port *port);
void ibex_stats_close(struct ibex_port *port);

/* Call this often for a started port, with service_lock held, to keep imissed recent. */
void ibex_stats_poll(struct ibex_port *port);

/* Sample the hardware counters, and wait for that. Nothing polls them once the port has stopped. */
void ibex_stats_sample(struct ibex_port *port);

/* Keep the counts of a queue that is being released, and take it out of port->queues. */
void ibex_stats_retire_queue(const struct ibex_queue *queue);

/* Read the counters as of their last clearing, of one queue or summed over all. */
void ibex_stats_read_queue(const struct ibex_queue *queue, uint64_t counters[IBEX_QUEUE_COUNTERS]);
void ibex_stats_read_port(struct ibex_port *port,
			  uint64_t totals[IBEX_DIRECTIONS][IBEX_QUEUE_COUNTERS]);
/* Add up those of the counters that are errors. */
uint64_t ibex_stats_errors(const struct ibex_port *port, enum ibex_direction direction,
			   const uint64_t counters[IBEX_QUEUE_COUNTERS]);

/* The ethdev operations. */
int ibex_stats_get(struct rte_eth_dev *dev, struct rte_eth_stats *stats);
int ibex_queue_stats_get(struct rte_eth_dev *dev, ibex_queue_stats_t *stats);
int ibex_stats_reset(struct rte_eth_dev *dev);
int ibex_xstats_get(struct rte_eth_dev *dev, struct rte_eth_xstat *xstats, unsigned int size);
int ibex_xstats_get_names(struct rte_eth_dev *dev, struct rte_eth_xstat_name *names,
			  unsigned int size);

#endif /* IBEX_STATS_H */
