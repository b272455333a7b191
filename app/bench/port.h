/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The DPDK setup of a measurement: the EAL, and ports with as many Tx queues as Rx queues. */

#ifndef BENCH_PORT_H
#define BENCH_PORT_H

#include <rte_ethdev.h>

#include <ibex_compat.h>

/* These keep net_mlx5 on verbs, since the software adapter has no DevX steering or queues. */
#if IBEX_DPDK_SINCE(25, 7)
#define BENCH_MLX5_DEVARGS ",dv_flow_en=0,txq_mem_algn=0"
#else
#define BENCH_MLX5_DEVARGS ",dv_flow_en=0"
#endif

#define BENCH_DESCRIPTORS 512
#define BENCH_MAX_DESCRIPTORS 4096

struct bench_port {
	uint16_t id;
	bool started;
	struct rte_mempool *pool;
	struct rte_ether_addr mac;
};

struct bench_port_setup {
	struct rte_eth_conf conf;
	uint16_t queues; /* 0 stands for 1 */
	uint16_t rx_descriptors;
	uint16_t tx_descriptors;
};

/* `devices` is a list of EAL options that ends with NULL. */
int bench_eal_init(const char *const *devices);

/* Map transparent huge pages, which need no privilege. Returns NULL if there is no memory. */
void *bench_map_huge_pages(size_t size);

/* Find a probed port, and give it a pool of its own. */
int bench_port_open(struct bench_port *port, const char *name);

/* Stop the port if it runs, and start it afresh. */
int bench_port_start(struct bench_port *port, const struct bench_port_setup *setup);

/* Forward one burst as testpmd's io mode does. The context is a struct bench_port. */
unsigned int bench_port_forward(void *context);

#endif /* BENCH_PORT_H */
