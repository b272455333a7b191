/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* `ibex show drops` and `ibex show queues`. They run on any thread, beside the port's own. */

#include <ibmgmt_driver.h>
#include <ibmgmt_query.h>
#include <rte_ibmgmt_queue.h>

#include "port/ibex_port.h"

static int
show_hardware_drops(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
		    struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_counters *view;
	int ret = rte_ibmgmt_counters_open(request->port, &view, error);

	if (ret < 0)
		return ret;
	ibmgmt_add_text(reply, "Since", "the hardware's zero");
	ret = ibmgmt_add_drops(reply, request->port, view, NULL, 0, error);
	rte_ibmgmt_counters_close(view);
	return ret;
}

/* A stopped Ethernet queue is ready and empty, so the adapter counts what it drops for it. */
static bool
is_halted(const struct ibex_port *port, const struct ibex_rxq *rxq)
{
	const enum ibex_queue_state state = ibex_queue_state(&rxq->queue);
	struct rte_ibmgmt_queue_context context;

	if (rxq->queue.broken)
		return true;
	if (state != IBEX_QUEUE_RUNNING)
		return state != IBEX_QUEUE_STOPPED || port->medium == &ipoib_medium;
	/* Until a burst polls the queue, only the adapter knows of its failure. */
	return rxq->queue.created && rxq->wq != NULL && port->adapter.is_mlx5 &&
	       rte_ibmgmt_wq_query(rxq->wq, &context, NULL) == 0 &&
	       context.state != RTE_IBMGMT_QUEUE_READY;
}

static bool
has_halted_rx_queue(struct ibex_port *port)
{
	bool halted = false;

	for (uint16_t i = 0; i < port->data->nb_rx_queues && !halted; i++) {
		const struct ibex_rxq *rxq;

		pthread_mutex_lock(&port->queues_lock);
		rxq = (const struct ibex_rxq *)ibex_queue_peek(port, IBEX_RX, i);
		halted = rxq != NULL && is_halted(port, rxq);
		pthread_mutex_unlock(&port->queues_lock);
	}
	return halted;
}

static int
show_drops(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	   struct rte_ibmgmt_error *error)
{
	struct ibex_port *port;

	ibmgmt_add_text(reply, "Port", "%s", rte_ibmgmt_port_info(request->port)->name);
	if (request->ethdev_id == RTE_MAX_ETHPORTS)
		return show_hardware_drops(request, reply, error);
	ibmgmt_add_text(reply, "Since", "the statistics of port %u were cleared",
			request->ethdev_id);
	port = ibex_port_of(&rte_eth_devices[request->ethdev_id]);
	return ibex_stats_add_drops(port, has_halted_rx_queue(port), reply, error);
}

static struct ibmgmt_value *
add_numbered_row(struct ibmgmt_value *table, uint16_t index)
{
	char key[sizeof("65535")];

	snprintf(key, sizeof(key), "%u", index);
	return ibmgmt_add_row(table, key);
}

/* Returns whether the queue has its objects in the adapter. */
static bool
add_queue(struct ibmgmt_value *row, const struct ibex_queue *queue)
{
	static const char *const states[] = {
		[IBEX_QUEUE_STOPPED] = "stopped",
		[IBEX_QUEUE_RUNNING] = "running",
		[IBEX_QUEUE_FAILED] = "failed",
		[IBEX_QUEUE_RESTARTED] = "awaiting a burst",
		[IBEX_QUEUE_PARKING] = "awaiting a burst",
		[IBEX_QUEUE_PARKED] = "failed",
	};

	if (queue == NULL) {
		ibmgmt_add_text(row, "State", "not set up");
		return false;
	}
	ibmgmt_add_text(row, "State", "%s", states[ibex_queue_state(queue)]);
	ibex_stats_add_queue(queue, row);
	ibmgmt_add_uint(row, "Descriptors", queue->descriptors);
	return queue->created && !queue->broken;
}

static const char *
adapter_state_name(enum rte_ibmgmt_queue_state state)
{
	if (state == RTE_IBMGMT_QUEUE_READY)
		return "ready";
	return state == RTE_IBMGMT_QUEUE_RESET ? "reset" : "error";
}

/* The table comes to be with its first row: not every adapter can be asked. */
static void
add_context(struct ibmgmt_value *reply, struct ibmgmt_value **table, const struct ibex_rxq *rxq)
{
	struct rte_ibmgmt_queue_context context;
	struct rte_ibmgmt_error error;
	struct ibmgmt_value *row;
	const int ret = rxq->wq != NULL ? rte_ibmgmt_wq_query(rxq->wq, &context, &error) :
					  rte_ibmgmt_srq_query(rxq->srq, &context, &error);

	if (ret == -ENOTSUP)
		return;
	if (*table == NULL)
		*table = ibmgmt_add_table(reply, "RxInAdapter", "Queue");
	row = add_numbered_row(*table, rxq->queue.index);
	if (ret < 0) {
		ibmgmt_add_text(row, "Failure", "%s", error.message);
		return;
	}
	ibmgmt_add_text(row, "Kind", "%s", rxq->wq != NULL ? "WQ" : "SRQ");
	ibmgmt_add_hex(row, "Number", context.number, 6);
	ibmgmt_add_text(row, "State", "%s", adapter_state_name(context.state));
	ibmgmt_add_uint(row, "Entries", context.size);
	ibmgmt_add_uint(row, "Stride", context.stride);
	ibmgmt_add_uint(row, "PageSize", context.page_size);
	ibmgmt_add_uint(row, "PageOffset", context.page_offset);
	ibmgmt_add_uint(row, "Limit", context.limit);
	ibmgmt_add_uint(row, "PD", context.pd);
	ibmgmt_add_text(row, "Doorbell", "%#" PRIx64, context.doorbell_address);
	ibmgmt_add_text(row, "Signature", "%s", context.signature ? "on" : "off");
}

static void
add_rx_queues(struct ibmgmt_value *reply, struct ibex_port *port)
{
	struct ibmgmt_value *table = ibmgmt_add_table(reply, "Rx", "Queue"), *contexts = NULL;

	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibmgmt_value *row = add_numbered_row(table, i);
		const struct ibex_rxq *rxq;

		pthread_mutex_lock(&port->queues_lock);
		rxq = (const struct ibex_rxq *)ibex_queue_peek(port, IBEX_RX, i);
		if (add_queue(row, (const struct ibex_queue *)rxq)) {
			ibmgmt_add_uint(row, "Frames", ibex_rxq_frames(rxq));
			ibmgmt_add_uint(row, "MbufsPerFrame", rxq->segments);
			ibmgmt_add_uint(row, "MbufRoom", rxq->buffer_room);
			ibmgmt_add_text(row, "Pool", "%s", rxq->pool->name);
			ibmgmt_add_uint(row, "PoolFree", rte_mempool_avail_count(rxq->pool));
			if (port->adapter.is_mlx5)
				add_context(reply, &contexts, rxq);
		}
		pthread_mutex_unlock(&port->queues_lock);
	}
}

static void
add_tx_queues(struct ibmgmt_value *reply, struct ibex_port *port)
{
	struct ibmgmt_value *table = ibmgmt_add_table(reply, "Tx", "Queue");

	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibmgmt_value *row = add_numbered_row(table, i);
		const struct ibex_txq *txq;

		pthread_mutex_lock(&port->queues_lock);
		txq = (const struct ibex_txq *)ibex_queue_peek(port, IBEX_TX, i);
		if (add_queue(row, (const struct ibex_queue *)txq)) {
			const struct ibex_tx_ring ring = port->datapath->txq_describe(txq);

			/* A burst may come between the readings of the head and the tail. */
			ibmgmt_add_uint(row, "Held", RTE_MIN(ring.held, txq->queue.descriptors));
			if (ring.blocks != 0)
				ibmgmt_add_uint(row, "Blocks", ring.blocks);
			ibmgmt_add_uint(row, "CqEntries", ring.cq_entries);
			ibmgmt_add_hex(row, "QPN", ring.qpn, 6);
		}
		pthread_mutex_unlock(&port->queues_lock);
	}
}

static int
show_queues(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	    struct rte_ibmgmt_error *error __rte_unused)
{
	struct ibex_port *port = ibex_port_of(&rte_eth_devices[request->ethdev_id]);

	ibmgmt_add_text(reply, "Port", "%s", rte_ibmgmt_port_info(request->port)->name);
	ibmgmt_add_text(reply, "Datapath", "%s", port->datapath->name);
	pthread_mutex_lock(&port->queues_lock);
	ibmgmt_add_text(reply, "RxBurst", "%s", port->bursts.rx_mode ?: "none yet");
	ibmgmt_add_text(reply, "TxBurst", "%s", port->bursts.tx_mode ?: "none yet");
	pthread_mutex_unlock(&port->queues_lock);
	add_rx_queues(reply, port);
	add_tx_queues(reply, port);
	return 0;
}

static struct ibmgmt_query drops_query = {
	.name = "drops",
	.command = "show drops",
	.help = "Show where packets were lost, and the likely cure",
	.subject = IBMGMT_QUERY_PORT_OR_ETHDEV,
	.run = show_drops,
};
IBMGMT_QUERY_REGISTER(drops_query)

static struct ibmgmt_query queues_query = {
	.name = "queues",
	.command = "show queues",
	.help = "Show the state and geometry of each queue",
	.subject = IBMGMT_QUERY_ETHDEV,
	.run = show_queues,
};
IBMGMT_QUERY_REGISTER(queues_query)
