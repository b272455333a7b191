/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the soak's threads share. */

#ifndef SOAK_H
#define SOAK_H

#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

/* mlx5_0 to mlx5_3. Each even one sends to the next and back: on Ethernet, then on IPoIB. */
#define ENDS 4
#define TX_QUEUES 2
#define DESCRIPTORS 128

/* On IPoIB, ARP passes through the control threads of both ends. */
enum kind {
	KIND_IP,
	KIND_ARP,
	KINDS
};

struct end {
	char device[sizeof("mlx5_0")];
	const char *datapath;
	bool is_ipoib;
	struct end *peer;

	/* Odd from before the port is unplugged until its successor has its number in `port`. */
	atomic_uint plugs;
	_Atomic uint16_t port;

	pthread_mutex_t burst_lock;
	bool bursting;
	atomic_ullong sent; /* what Tx bursts took */
	atomic_ullong received[KINDS];
};

extern struct end ends[ENDS];
extern const struct rte_ether_addr peer_mac;

/* traffic.c: two threads, each with one end of each link. */
void traffic_start(uint64_t seed);
void traffic_stop(void);
void traffic_allow(struct end *end, bool bursting);

/* clients.c: ten telemetry clients. */
void clients_start(uint64_t seed);
/* Returns how many replies they have checked. */
uint64_t clients_stop(void);
/* Hold them back, and ask every question once, so that all that is made on demand exists. */
void clients_pause(void);
void clients_resume(void);

/* dpdk.c */
void dpdk_annotate_pools(void);

#endif /* SOAK_H */
