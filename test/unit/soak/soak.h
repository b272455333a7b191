/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the soak's threads share. */

#ifndef SOAK_H
#define SOAK_H

#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

/* An end is one side of a link: mlx5_0 and mlx5_1 on Ethernet, mlx5_2 and mlx5_3 on IPoIB. */
#define ENDS 4
#define TX_QUEUES 2
#define DESCRIPTORS 128

#define UNLIMITED (UINT64_MAX / 2)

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
	uint64_t send_limit; /* the end stops sending when `sent` reaches this */
	atomic_bool is_stalled; /* the end does not poll its Rx queue */
	atomic_ullong sent; /* what Tx bursts took */
	atomic_ullong received[KINDS];
};

extern struct end ends[ENDS];
extern const struct rte_ether_addr peer_mac;

/* traffic.c: two threads, each with one end of each link. */
void traffic_start(uint64_t seed);
void traffic_stop(void);
void traffic_allow(struct end *end, bool bursting);
/* Let an end send at most this many more packets. */
void traffic_limit(struct end *end, uint64_t packets);

/* accounting.c. No end may be sending during a settle, a begin or a check. */

/* Wait until the lab's counters account for every packet, which means that none is under way. */
void accounting_settle(void);
void accounting_begin(void);
/* Wait until this many packets have crossed an Ethernet link since accounting_begin(). */
void accounting_await_arrival(const struct end *from, uint64_t packets);
/* Balance a user's counters since accounting_begin(). `failed` lost its adapter, or is NULL. */
void accounting_check(const struct end *failed);
/* Save the counts that the adapter's reset will clear, or that the port's close will end. */
void accounting_adapter_failed(const struct end *end, uint64_t unconfirmed);
void accounting_port_closing(const struct end *end);

/* clients.c: ten telemetry clients. */
void clients_start(uint64_t seed);
/* Returns how many replies they have checked. */
uint64_t clients_stop(void);
/* Pause the clients, and send every request once, so that all state made on demand exists. */
void clients_pause(void);
void clients_resume(void);

/* dpdk.c */
void dpdk_annotate_pools(void);

#endif /* SOAK_H */
