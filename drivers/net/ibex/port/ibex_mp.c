/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The primary process's side of the messages. ibex_secondary.c has the other side. */

#include <stdlib.h>

#include <rte_errno.h>
#include <rte_memzone.h>

#include "ibex_mp.h"
#include "ibex_stats.h"

/* The lock keeps a port open while EAL's message thread answers a request for it. */
static pthread_mutex_t ports_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibex_port *ports[RTE_MAX_ETHPORTS];

static int
copy_packet_types(struct rte_eth_dev *dev, uint32_t *copy)
{
	const uint32_t *types = ibex_link_ops(ibex_port_of(dev))->packet_types;

	for (size_t i = 0; i < IBEX_MAX_PACKET_TYPES - 1 && types[i] != RTE_PTYPE_UNKNOWN; i++)
		copy[i] = types[i];
	return 0;
}

static int
copy_rss_conf(struct rte_eth_dev *dev, struct ibex_shared_rss_conf *shared)
{
	if (dev->dev_ops->rss_hash_conf_get == NULL)
		return -ENOTSUP;
	if (shared->conf.rss_key != NULL)
		shared->conf.rss_key = shared->key;
	return dev->dev_ops->rss_hash_conf_get(dev, &shared->conf);
}

static int
execute(struct rte_eth_dev *dev, const struct ibex_message *message)
{
	switch (message->request) {
	case IBEX_REQUEST_SYNC_RXTX:
		return 0;
	case IBEX_REQUEST_LINK:
		return dev->dev_ops->link_update(dev, 0);
	case IBEX_REQUEST_PACKET_TYPES:
		return copy_packet_types(dev, message->buffer);
	case IBEX_REQUEST_RSS_CONF:
		return copy_rss_conf(dev, message->buffer);
	case IBEX_REQUEST_RETA:
		return dev->dev_ops->reta_query == NULL ?
			       -ENOTSUP :
			       dev->dev_ops->reta_query(dev, message->buffer, message->count);
	case IBEX_REQUEST_STATS:
		return ibex_stats_get(dev, message->buffer);
	case IBEX_REQUEST_QUEUE_STATS:
		return ibex_queue_stats_get(dev, message->buffer);
	case IBEX_REQUEST_STATS_RESET:
		return dev->dev_ops->stats_reset(dev);
	case IBEX_REQUEST_XSTATS:
		return dev->dev_ops->xstats_get(dev, message->buffer, message->count);
	case IBEX_REQUEST_XSTATS_NAMES:
		return dev->dev_ops->xstats_get_names(dev, message->buffer, message->count);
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

	pthread_mutex_lock(&ports_lock);
	port = message.port_id < RTE_DIM(ports) ? ports[message.port_id] : NULL;
	message.result = port != NULL ? execute(ibex_eth_dev_of(port), &message) : -ENODEV;
	if (port != NULL && message.request == IBEX_REQUEST_SYNC_RXTX)
		fd = port->dev->context->cmd_fd;
	reply = ibex_message_pack(&message, fd);
	ret = rte_mp_reply(&reply, peer);
	pthread_mutex_unlock(&ports_lock);
	return ret;
}

static void
set_port(uint16_t port_id, struct ibex_port *port)
{
	pthread_mutex_lock(&ports_lock);
	ports[port_id] = port;
	pthread_mutex_unlock(&ports_lock);
}

void
ibex_mp_add_port(struct ibex_port *port)
{
	ibex_mp_share_info(port);
	set_port(port->data->port_id, port);
	/* This fails harmlessly for each port after the first, and with --in-memory. */
	rte_mp_action_register(IBEX_MESSAGE_NAME, on_request);
}

void
ibex_mp_remove_port(struct ibex_port *port)
{
	if (port->marker != NULL)
		rte_memzone_free(port->marker);
	set_port(port->data->port_id, NULL);
}

void
ibex_mp_share_info(struct ibex_port *port)
{
	struct rte_eth_dev *dev = ibex_eth_dev_of(port);
	struct rte_eth_dev_info info = {0};

	dev->dev_ops->dev_infos_get(dev, &info);
	port->shared_info = info;
}

void
ibex_mp_sync_secondaries(const struct ibex_port *port)
{
	const struct ibex_message message = {IBEX_REQUEST_SYNC_RXTX,
					     .port_id = port->data->port_id};
	const struct timespec timeout = {.tv_sec = IBEX_MESSAGE_TIMEOUT_S};
	struct rte_mp_msg request = ibex_message_pack(&message, port->dev->context->cmd_fd);
	struct rte_mp_reply replies = {0};

	if (rte_mp_request_sync(&request, &replies, &timeout) < 0 && rte_errno != ENOTSUP)
		PORT_LOG(WARNING, port,
			 "a secondary process did not hear that queues changed (%s): restart it",
			 rte_strerror(rte_errno));
	free(replies.msgs);
}

void
ibex_mp_share_queues(struct ibex_port *port, bool shared)
{
	if (!ibex_mp_can_share_queues(port))
		return;
	__atomic_store_n(&port->queues_shared, shared, __ATOMIC_RELEASE);
	ibex_mp_sync_secondaries(port);
}
