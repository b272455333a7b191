/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* One MAD: how a request is encoded and addressed, and what its reply means. */

#ifndef IBMGMT_MESSAGE_H
#define IBMGMT_MESSAGE_H

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>

#include "mad/engine.h"
#include "mad/transport.h"

/* The layouts are those of libibumad's umad_types.h, umad_sm.h and umad_sa.h. */
union ibmgmt_mad {
	struct umad_hdr header;
	struct umad_packet packet;
	struct umad_smp smp;
	struct umad_sa_packet sa;
	struct umad_dm_packet perf; /* PerfMgt has the same layout as device management */
	uint8_t bytes[RTE_IBMGMT_MAD_SIZE];
};

struct ibmgmt_message {
	union ibmgmt_mad mad;
	ib_mad_addr_t address; /* of the latest attempt */
	uint16_t lid; /* as in struct rte_ibmgmt_dest */
	uint8_t sl;
	bool reachable; /* the sender knows that the destination accepts its P_Key */
	bool redirected; /* a reply has redirected it, so `address` is final */
	bool relayed; /* another node built it, and gets the whole reply whatever its status */
};

static inline bool
ibmgmt_class_is_smp(uint8_t mgmt_class)
{
	return mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
	       mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

int ibmgmt_message_encode(struct ibmgmt_message *message,
			  const struct rte_ibmgmt_mad_request *request, uint64_t mkey,
			  struct rte_ibmgmt_error *error);

/* Make a message to the local port from a MAD that another node has built. */
void ibmgmt_message_from_packet(struct ibmgmt_message *message, const struct umad_packet *packet);

bool ibmgmt_message_expects_reply(const struct ibmgmt_message *message);

/*
 * Set the address from the port's current state, or explain why the MAD cannot arrive. An SMP
 * leaves by `smi_port`, which is -1 on a port without an SMI.
 */
int ibmgmt_message_address(struct ibmgmt_message *message, struct rte_ibmgmt_port *port,
			   int smi_port, struct rte_ibmgmt_error *error);

/* Returns false if the reply is not a redirection, or if the message was already redirected. */
bool ibmgmt_message_redirect(struct ibmgmt_message *message,
			     const struct rte_ibmgmt_mad_reply *reply);

/* Fill in a reply's status, result and data. `error` is written unless the result is 0. */
void ibmgmt_message_decode(const struct ibmgmt_message *message,
			   const struct ibmgmt_received_mad *received,
			   struct rte_ibmgmt_mad_reply *reply, struct rte_ibmgmt_error *error);

/* Whether the status is the one that Linux gives on a host whose subnet manager has stopped. */
bool ibmgmt_message_found_no_sa(const struct ibmgmt_message *message, uint16_t status);

/* Write the message for a request that got no reply, and return -ETIMEDOUT. */
int ibmgmt_message_explain_timeout(const struct ibmgmt_message *message, unsigned int attempts,
				   struct rte_ibmgmt_error *error);

#endif /* IBMGMT_MESSAGE_H */
