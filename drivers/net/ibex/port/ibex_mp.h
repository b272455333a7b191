/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Secondary processes. Queues, rings and keys lie in shared memory, so the direct Ethernet bursts
 * need only a mapping of the doorbell registers. Whatever needs verbs, the management library or a
 * pointer into a program is the primary's, and is asked of it by message.
 */

#ifndef IBEX_MP_H
#define IBEX_MP_H

#include <bus_vdev_driver.h>

#include "ibex_port.h"

#define IBEX_MESSAGE_NAME "net_ibex"
#define IBEX_MESSAGE_TIMEOUT_S 5
#define IBEX_MAX_PACKET_TYPES 64

enum ibex_request {
	/* Follow the port's state. This one goes both ways, and the primary adds its descriptor. */
	IBEX_REQUEST_FOLLOW,

	/* The primary calls the operation, with the buffer as its argument. */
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

/* `fd` may be negative. */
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

/* ibex_primary.c: begin and cease to answer for a port. */
void ibex_primary_serve(struct ibex_port *port);
void ibex_primary_withdraw(struct ibex_port *port);

/* Renew what rte_eth_dev_info_get() gives in a secondary. */
void ibex_primary_share_info(struct ibex_port *port);

/* Let the secondaries use the queues, or have them cease to. It returns once they know. */
void ibex_primary_share_queues(struct ibex_port *port, bool shared);

/* Say where the doorbell register of a starting queue is, here and in the device file. */
void ibex_primary_set_doorbell(struct ibex_txq *txq, void *address, off_t page_offset);

/* ibex_secondary.c */
int ibex_secondary_attach(struct rte_vdev_device *vdev);

#endif /* IBEX_MP_H */
