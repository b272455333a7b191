/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A port's umad descriptor, with an agent for each class in use. On a multi-plane port, QP0 (the
 * SMI) and QP1 (the GSI) belong to two sibling devices; see device/smi.h. A second descriptor then
 * carries the classes that the port's own device lacks.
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

/*
 * Only one thread at a time receives and closes. The caller must serialize opening, sending and
 * closing.
 */
struct ibmgmt_transport {
	const struct rte_ibmgmt_port *port;
	struct ibmgmt_umad_file own;
	bool lacks_smi, lacks_gsi; /* the sibling device has that interface */

	/*
	 * An SMI device can come and go while the port stays, so the sender opens and closes this.
	 */
	struct ibmgmt_umad_file sibling;
	/* held while opening or closing the sibling, and while receiving */
	pthread_mutex_t sibling_lock;
	atomic_bool sibling_failed;
	bool sibling_first; /* when both descriptors are readable, they take turns */

	struct ib_user_mad *rx_buffer; /* grows to the longest reply so far */
	int rx_capacity;
};

/* A received MAD, which is valid until the next receive. */
struct ibmgmt_received_mad {
	const struct umad_packet *packet; /* padded with zeroes to at least a whole MAD */
	size_t size;
	bool timed_out; /* the kernel has stopped waiting, and returns the request's header */
};

void ibmgmt_transport_init(struct ibmgmt_transport *transport, const struct rte_ibmgmt_port *port);

/* This does nothing if the descriptor is already open. */
int ibmgmt_transport_open(struct ibmgmt_transport *transport, struct rte_ibmgmt_error *error);
void ibmgmt_transport_close(struct ibmgmt_transport *transport);

/*
 * Store the port number by which SMPs leave, or -1 for a port without an SMI. This fails if the SMI
 * is a separate device that cannot be opened.
 */
int ibmgmt_transport_smi_port(struct ibmgmt_transport *transport, int *port_num,
			      struct rte_ibmgmt_error *error);

/* The kernel delivers a reply only if it arrives within `timeout_ms`. */
int ibmgmt_transport_send(struct ibmgmt_transport *transport, const struct umad_packet *packet,
			  const ib_mad_addr_t *address, unsigned int timeout_ms,
			  struct rte_ibmgmt_error *error);

/* Returns -EAGAIN if nothing has arrived. After any other error the descriptor is unusable. */
int ibmgmt_transport_receive(struct ibmgmt_transport *transport, unsigned int wait_ms,
			     struct ibmgmt_received_mad *received);

#endif /* IBMGMT_TRANSPORT_H */
