/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the primary process does for the secondaries. */

#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>

#include "ibex_mp.h"

volatile uint64_t *ibex_doorbells[RTE_MAX_ETHPORTS * IBEX_MAX_QUEUES];

/* The lock keeps a port open while EAL's thread answers for it. */
static pthread_mutex_t served_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibex_port *served[RTE_MAX_ETHPORTS];

static int
copy_packet_types(struct rte_eth_dev *dev, uint32_t *copy)
{
	const uint32_t *types = ibex_port_of(dev)->medium->packet_types;

	for (size_t i = 0; i < IBEX_MAX_PACKET_TYPES - 1 && types[i] != RTE_PTYPE_UNKNOWN; i++)
		copy[i] = types[i];
	return 0;
}

static int
copy_rss_conf(struct rte_eth_dev *dev, struct ibex_shared_rss_conf *shared)
{
	if (shared->conf.rss_key != NULL)
		shared->conf.rss_key = shared->key;
	return ibex_dev_ops.rss_hash_conf_get(dev, &shared->conf);
}

static int
execute(struct rte_eth_dev *dev, const struct ibex_message *message)
{
	switch (message->request) {
	case IBEX_REQUEST_FOLLOW:
		return 0;
	case IBEX_REQUEST_LINK:
		return ibex_dev_ops.link_update(dev, 0);
	case IBEX_REQUEST_PACKET_TYPES:
		return copy_packet_types(dev, message->buffer);
	case IBEX_REQUEST_RSS_CONF:
		return copy_rss_conf(dev, message->buffer);
	case IBEX_REQUEST_RETA:
		return ibex_dev_ops.reta_query(dev, message->buffer, message->count);
	case IBEX_REQUEST_STATS:
		return ibex_stats_get(dev, message->buffer);
	case IBEX_REQUEST_QUEUE_STATS:
		return ibex_queue_stats_get(dev, message->buffer);
	case IBEX_REQUEST_STATS_RESET:
		return ibex_dev_ops.stats_reset(dev);
	case IBEX_REQUEST_XSTATS:
		return ibex_dev_ops.xstats_get(dev, message->buffer, message->count);
	case IBEX_REQUEST_XSTATS_NAMES:
		return ibex_dev_ops.xstats_get_names(dev, message->buffer, message->count);
	}
	return -ENOTSUP;
}

static int
on_request(const struct rte_mp_msg *request, const void *peer)
{
	struct ibex_message message = ibex_message_unpack(request);
	const struct ibex_port *port;
	struct rte_mp_msg reply;
	int fd = -1;
	int ret;

	pthread_mutex_lock(&served_lock);
	port = message.port_id < RTE_DIM(served) ? served[message.port_id] : NULL;
	message.result = port != NULL ? execute(ibex_dev_of(port), &message) : -ENODEV;
	if (port != NULL && message.request == IBEX_REQUEST_FOLLOW)
		fd = port->adapter.context->cmd_fd;
	reply = ibex_message_pack(&message, fd);
	ret = rte_mp_reply(&reply, peer);
	pthread_mutex_unlock(&served_lock);
	return ret;
}

static void
set_served(uint16_t port_id, struct ibex_port *port)
{
	pthread_mutex_lock(&served_lock);
	served[port_id] = port;
	pthread_mutex_unlock(&served_lock);
}

void
ibex_primary_serve(struct ibex_port *port)
{
	ibex_primary_share_info(port);
	port->max_tx_segments = port->datapath->max_tx_segments;
	port->secondaries_may_burst = port->datapath == &ibex_mlx5_datapath;
	set_served(port->data->port_id, port);
	/* It fails for all ports but the first, and where there can be no secondary. */
	rte_mp_action_register(IBEX_MESSAGE_NAME, on_request);
}

void
ibex_primary_withdraw(struct ibex_port *port)
{
	set_served(port->data->port_id, NULL);
}

void
ibex_primary_share_info(struct ibex_port *port)
{
	struct rte_eth_dev_info info = {0};

	ibex_dev_ops.dev_infos_get(ibex_dev_of(port), &info);
	port->shared_info = info;
}

static void
announce(const struct ibex_port *port)
{
	const struct ibex_message message = {IBEX_REQUEST_FOLLOW, .port_id = port->data->port_id};
	const struct timespec timeout = {.tv_sec = IBEX_MESSAGE_TIMEOUT_S};
	struct rte_mp_msg request = ibex_message_pack(&message, port->adapter.context->cmd_fd);
	struct rte_mp_reply replies = {0};

	if (rte_mp_request_sync(&request, &replies, &timeout) < 0 && rte_errno != ENOTSUP)
		PORT_LOG(WARNING, port,
			 "a secondary process did not hear that queues changed (%s): restart it",
			 rte_strerror(rte_errno));
	free(replies.msgs);
}

void
ibex_primary_share_queues(struct ibex_port *port, bool shared)
{
	if (!port->secondaries_may_burst)
		return;
	__atomic_store_n(&port->queues_shared, shared, __ATOMIC_RELEASE);
	announce(port);
}

void
ibex_primary_set_doorbell(struct ibex_txq *txq, void *address, off_t page_offset)
{
	const struct ibex_port *port = txq->queue.port;

	txq->doorbell_slot = port->data->port_id * IBEX_MAX_QUEUES + txq->queue.index;
	ibex_doorbells[txq->doorbell_slot] = address;
	txq->doorbell_page = page_offset;
	__atomic_store_n(&txq->doorbell_offset, (uintptr_t)address % getpagesize(),
			 __ATOMIC_RELEASE);
	if (port->queues_shared)
		announce(port);
}
