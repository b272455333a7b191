/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * How a datagram crosses the InfiniBand subnet. No process stands for the switch: the sender
 * carries its packet all the way to the receiver's port, under the lab's lock.
 */

#ifndef IBEX_SIM_SUBNET_H
#define IBEX_SIM_SUBNET_H

#include <infiniband/verbs.h>

#include "lab/lab.h"

/* In a GRH, this GUID addresses the SA on whichever port it runs. */
#define SA_WELL_KNOWN_GUID UINT64_C(0x0200000000000002)

enum {
	FIRST_MULTICAST_LID = 0xc000,
	PERMISSIVE_LID = 0xffff,
	MULTICAST_QPN = 0xffffff,
	PKEY_FULL_MEMBER = 0x8000,
	LRH_BYTES = 8,
	ICRC_BYTES = 4,
	/* subnet_send() returns one bit for each device, and this bit for the switch's port 0. */
	REACHES_SWITCH = 1 << LAB_DEVICES,
};

/* The headers of a UD packet. All but the GRH and the immediate data are in host byte order. */
struct datagram {
	uint16_t dlid;
	uint16_t slid;
	uint16_t pkey;
	uint8_t sl;
	bool solicited;
	bool has_grh;
	bool has_immediate;
	uint32_t dest_qpn;
	uint32_t source_qpn;
	uint32_t qkey;
	uint32_t psn;
	__be32 immediate;
	uint32_t length; /* of the payload */
	struct ibv_grh grh;
};

/*
 * Add a GRH. Set the other fields first, because it holds the packet's length. Fails if the port
 * lacks the source GID.
 */
int datagram_set_grh(struct datagram *datagram, const struct lab_device *source,
		     const struct ibv_global_route *route);

/*
 * Count and capture a packet, pass it through the switch, and count it where it arrives or is
 * dropped. Returns a bit for each device that gets it, by index. The sender's own is set if the
 * packet is for its LID or for a group. The receiver still checks queue pair, P_Key and Q_Key.
 * A NULL `source` is the switch's own port.
 */
unsigned int subnet_send(struct lab_device *source, const struct datagram *datagram,
			 const void *payload);
/* Carry a packet over one cable, and count it at both ends. Returns false if it is dropped. */
bool subnet_cross_link(struct lab_port *from, struct lab_port *to, const struct datagram *datagram);
/* Count a dropped packet. A MAD is also counted in mads_among_losses. */
void subnet_count_drop(struct lab_port *port, enum counter counter,
		       const struct datagram *datagram);

/* capture.c: create the capture file, and append a packet to it if there is one. */
int capture_create(const char *path);
void capture_packet(const struct datagram *datagram, const void *payload);

/* The length that the data counters count: from the start of the LRH to the end of the ICRC. */
uint32_t datagram_bytes(const struct datagram *datagram);
/* The index of a unicast GID, or -ENOENT. */
int port_find_gid(const struct lab_port *port, const union ibv_gid *gid);
/* The index of the table entry that matches `pkey`, preferring a full member's; or -ENOENT. */
int port_find_pkey(const struct lab_port *port, uint16_t pkey);

/* Two P_Keys match if they name the same valid partition and at least one is a full member's. */
static inline bool
pkeys_match(uint16_t a, uint16_t b)
{
	return (a & ~PKEY_FULL_MEMBER) != 0 && ((a ^ b) & ~PKEY_FULL_MEMBER) == 0 &&
	       ((a | b) & PKEY_FULL_MEMBER) != 0;
}

static inline uint16_t
port_source_lid(const struct lab_port *port, uint8_t path_bits)
{
	return port->lid | (path_bits & ((1u << port->lmc) - 1));
}

static inline bool
port_owns_lid(const struct lab_port *port, uint16_t lid)
{
	return lid != 0 && lid < FIRST_MULTICAST_LID && lid >> port->lmc == port->lid >> port->lmc;
}

static inline bool
lid_is_multicast(uint16_t lid)
{
	return lid >= FIRST_MULTICAST_LID && lid != PERMISSIVE_LID;
}

#endif
