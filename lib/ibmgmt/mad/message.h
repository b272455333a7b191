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

union ibmgmt_mad {
	struct umad_hdr header;
	struct umad_packet packet;
	struct umad_smp smp;
	struct umad_sa_packet sa;
	struct umad_dm_packet perf; /* PerfMgt has its attribute where device management has */
	uint8_t bytes[RTE_IBMGMT_MAD_SIZE];
};

struct ibmgmt_message {
	union ibmgmt_mad mad;
	ib_mad_addr_t address; /* of the latest attempt */
	uint16_t lid; /* as in struct rte_ibmgmt_dest */
	uint8_t sl;
	bool reachable; /* the sender knows that the destination takes its P_Key */
	bool redirected; /* the address is then final */
	bool relayed; /* its reply is passed on whole, whatever the status */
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

/* Direct a MAD that was made elsewhere to the local port. */
void ibmgmt_message_adopt(struct ibmgmt_message *message, const struct umad_packet *packet);

bool ibmgmt_message_expects_reply(const struct ibmgmt_message *message);

/*
 * Set the address by the port's present state, or say why the MAD cannot arrive. An SMP leaves by
 * `smi_port`, which is -1 on a port without an SMI.
 */
int ibmgmt_message_address(struct ibmgmt_message *message, struct rte_ibmgmt_port *port,
			   int smi_port, struct rte_ibmgmt_error *error);

/* Follow a reply that points to another agent. False if it is no such reply, or the second. */
bool ibmgmt_message_redirect(struct ibmgmt_message *message,
			     const struct rte_ibmgmt_mad_reply *reply);

/* Fill in a reply's status, result and data. `error` is written unless the result is 0. */
void ibmgmt_message_decode(const struct ibmgmt_message *message,
			   const struct ibmgmt_arrival *arrival, struct rte_ibmgmt_mad_reply *reply,
			   struct rte_ibmgmt_error *error);

/* Whether the status may come from Linux on a host where the subnet manager has stopped. */
bool ibmgmt_message_missed_sa(const struct ibmgmt_message *message, uint16_t status);

/* Returns -ETIMEDOUT. */
int ibmgmt_message_explain_silence(const struct ibmgmt_message *message, unsigned int attempts,
				   struct rte_ibmgmt_error *error);

#endif /* IBMGMT_MESSAGE_H */
