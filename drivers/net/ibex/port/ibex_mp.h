/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Messages between the primary and the secondary processes. Queues, rings and the MR table lie in
 * shared memory, so the direct bursts need only a mapping of the doorbell registers. A
 * secondary has no verbs context and no management port, and so asks the primary for the rest.
 */

#ifndef IBEX_MP_H
#define IBEX_MP_H

#include "ibex_port.h"

#define IBEX_MESSAGE_NAME "net_ibex"
#define IBEX_MESSAGE_TIMEOUT_S 5
#define IBEX_MAX_PACKET_TYPES 64

enum ibex_request {
	/*
	 * The secondary starts or stops Rx and Tx, as port->queues_shared says. Either side may
	 * send this, and the primary's message carries its uverbs descriptor.
	 */
	IBEX_REQUEST_SYNC_RXTX,

	/* The primary calls the ethdev operation, with the buffer as its argument. */
	IBEX_REQUEST_LINK,
	IBEX_REQUEST_PACKET_TYPES,
	IBEX_REQUEST_RSS_CONF,
	IBEX_REQUEST_RETA,
	IBEX_REQUEST_STATS,
	IBEX_REQUEST_QUEUE_STATS,
	IBEX_REQUEST_STATS_RESET,
	IBEX_REQUEST_XSTATS,
	IBEX_REQUEST_XSTATS_NAMES,
};

struct ibex_message {
	enum ibex_request request;
	uint16_t port_id;
	unsigned int count; /* of the elements in the buffer */
	void *buffer; /* in shared memory; may be NULL */
	int result;
};

struct ibex_shared_rss_conf {
	struct rte_eth_rss_conf conf;
	uint8_t key[UINT8_MAX];
};

/* A negative `fd` sends no descriptor. */
static inline struct rte_mp_msg
ibex_message_pack(const struct ibex_message *message, int fd)
{
	struct rte_mp_msg packed = {IBEX_MESSAGE_NAME, sizeof(*message), fd >= 0, .fds = {fd}};

	memcpy(packed.param, message, sizeof(*message));
	return packed;
}

static inline struct ibex_message
ibex_message_unpack(const struct rte_mp_msg *packed)
{
	struct ibex_message message;

	memcpy(&message, packed->param, sizeof(message));
	return message;
}

/* The primary answers requests for a port between these two calls. */
void ibex_mp_add_port(struct ibex_port *port);
void ibex_mp_remove_port(struct ibex_port *port);

/* Update the copy from which a secondary answers rte_eth_dev_info_get(). */
void ibex_mp_share_info(struct ibex_port *port);

/* Start or stop Rx and Tx in all secondaries. This returns once each has answered. */
void ibex_mp_share_queues(struct ibex_port *port, bool shared);

/* Have all secondaries map the doorbell registers again, because one has changed. */
void ibex_mp_sync_secondaries(const struct ibex_port *port);

static inline bool
ibex_mp_can_share_queues(const struct ibex_port *port)
{
	return ibex_rxq_ops(port)->multi_process && ibex_txq_ops(port)->multi_process;
}

#endif /* IBEX_MP_H */
