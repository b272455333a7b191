/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A port's umad descriptor, with an agent for each class in use. Where the port's SMI and GSI are
 * two devices, a second descriptor carries the classes that the port's own device lacks.
 */

#ifndef IBMGMT_TRANSPORT_H
#define IBMGMT_TRANSPORT_H

#include <infiniband/umad_types.h>

#include "device/port.h"

#define TRANSPORT_MAX_AGENTS UMAD_CA_MAX_AGENTS

struct ibmgmt_umad_file {
	int fd; /* -1 while closed */
	uint8_t port_num;
	unsigned int agent_count;
	struct {
		uint8_t mgmt_class;
		uint8_t class_version;
		int id;
	} agents[TRANSPORT_MAX_AGENTS];
};

/* One thread receives and closes. The caller keeps opening, sending and closing apart. */
struct ibmgmt_transport {
	const struct rte_ibmgmt_port *port;
	struct ibmgmt_umad_file own;
	bool lacks_smi, lacks_gsi; /* the partner has it */

	/* An SMI device can come and go while the port stays, so a sender opens and closes this. */
	struct ibmgmt_umad_file partner;
	pthread_mutex_t partner_lock; /* held for that, and while receiving */
	atomic_bool partner_failed;
	bool partner_first; /* when both have a MAD, they take turns */

	struct ib_user_mad *inbox; /* grows to the longest reply so far */
	int inbox_room;
};

/* What came back, valid until the next receive. */
struct ibmgmt_arrival {
	const struct umad_packet *packet; /* at least a whole MAD can be read */
	size_t size;
	bool unanswered; /* the kernel gave up, and returns the request's header */
};

void ibmgmt_transport_init(struct ibmgmt_transport *transport, const struct rte_ibmgmt_port *port);

/* It does nothing if the descriptor is open. */
int ibmgmt_transport_open(struct ibmgmt_transport *transport, struct rte_ibmgmt_error *error);
void ibmgmt_transport_close(struct ibmgmt_transport *transport);

/*
 * The port number by which SMPs leave, or -1 for a port without an SMI. It fails where the SMI is a
 * device of its own that cannot be opened.
 */
int ibmgmt_transport_smi_port(struct ibmgmt_transport *transport, int *port_num,
			      struct rte_ibmgmt_error *error);

/* The kernel passes a reply on for `patience_ms`. */
int ibmgmt_transport_send(struct ibmgmt_transport *transport, const struct umad_packet *packet,
			  const ib_mad_addr_t *address, unsigned int patience_ms,
			  struct rte_ibmgmt_error *error);

/* -EAGAIN if nothing came. After any other failure the descriptor is useless. */
int ibmgmt_transport_receive(struct ibmgmt_transport *transport, unsigned int wait_ms,
			     struct ibmgmt_arrival *arrival);

#endif /* IBMGMT_TRANSPORT_H */
