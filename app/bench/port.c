/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Starts the EAL, and gives each port its queues and a mempool on huge pages. */

#include <sys/mman.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "measure.h"
#include "port.h"

#define MAX_EAL_ARGUMENTS 32
#define POOL_MBUFS (2 * BENCH_MAX_DESCRIPTORS - 1)
#define POOL_CACHE_MBUFS 256
#define POOL_HUGE_PAGES 12

int
bench_eal_init(const char *const *devices)
{
	const char *argv[MAX_EAL_ARGUMENTS] = {
		"ibex-bench",
		"--no-huge",
		"-m256",
		"--no-shconf",
		"--no-telemetry",
		"--iova-mode=va",
		"--log-level=*:warning",
		/* net_ibex would warn that it shares its function with net_mlx5. */
		"--log-level=pmd.net.ibex:error",
	};
	char lcores[32];
	int count = 0;

	while (argv[count] != NULL)
		count++;
	while (*devices != NULL)
		argv[count++] = *devices++;
	/* The one lcore uses the current CPU, since the affinity mask certainly allows that one. */
	snprintf(lcores, sizeof(lcores), "--lcores=0@%d", sched_getcpu());
	argv[count++] = lcores;
	if (rte_eal_init(count, (char **)argv) < 0)
		return bench_fail("cannot start DPDK: %s", rte_strerror(rte_errno));
	return 0;
}

void *
bench_map_huge_pages(size_t size)
{
	char *memory;

	size = RTE_ALIGN(size, RTE_PGSIZE_2M);
	memory = mmap(NULL, size + RTE_PGSIZE_2M, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return NULL;
	memory = RTE_PTR_ALIGN(memory, RTE_PGSIZE_2M);
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

/*
 * With small pages DPDK puts every mbuf at the same offset in its page, and so in the same few
 * cache sets. A heap of huge pages gives the layout of a real pool.
 */
static struct rte_mempool *
pool_create(const char *name)
{
	rte_iova_t pages[POOL_HUGE_PAGES];
	size_t size = POOL_HUGE_PAGES * RTE_PGSIZE_2M;
	char *memory = bench_map_huge_pages(size);

	if (memory == NULL)
		return NULL;
	for (size_t i = 0; i < RTE_DIM(pages); i++)
		pages[i] = (uintptr_t)memory + i * RTE_PGSIZE_2M;
	if (rte_malloc_heap_create(name) < 0 ||
	    rte_malloc_heap_memory_add(name, memory, size, pages, RTE_DIM(pages), RTE_PGSIZE_2M) <
		    0)
		return NULL;
	return rte_pktmbuf_pool_create(name, POOL_MBUFS, POOL_CACHE_MBUFS, 0,
				       RTE_MBUF_DEFAULT_BUF_SIZE, rte_malloc_heap_get_socket(name));
}

int
bench_port_open(struct bench_port *port, const char *name)
{
	if (rte_eth_dev_get_port_by_name(name, &port->id) < 0 ||
	    rte_eth_macaddr_get(port->id, &port->mac) < 0)
		return bench_fail("%s was not probed: DPDK's messages above say why", name);
	port->pool = pool_create(name);
	return port->pool != NULL ? 0 : bench_fail("no memory for the mbufs of %s", name);
}

int
bench_port_start(struct bench_port *port, const struct bench_port_setup *setup)
{
	const uint16_t queues = setup->queues ?: 1;
	int ret = port->started ? rte_eth_dev_stop(port->id) : 0;

	if (ret == 0)
		ret = rte_eth_dev_configure(port->id, queues, queues, &setup->conf);
	for (uint16_t i = 0; i < queues && ret == 0; i++) {
		ret = rte_eth_rx_queue_setup(port->id, i, setup->rx_descriptors, rte_socket_id(),
					     NULL, port->pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, i, setup->tx_descriptors,
						     rte_socket_id(), NULL);
	}
	if (ret == 0)
		ret = rte_eth_dev_start(port->id);
	port->started = ret == 0;
	return ret == 0 ? 0 : bench_fail("cannot start port %u: %s", port->id, rte_strerror(-ret));
}

unsigned int
bench_port_forward(void *context)
{
	const struct bench_port *port = context;
	struct rte_mbuf *packets[BENCH_MAX_BURST];
	uint16_t count = rte_eth_rx_burst(port->id, 0, packets, BENCH_MAX_BURST);

	return rte_eth_tx_burst(port->id, 0, packets, count);
}
