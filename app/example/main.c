/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The gateway's start and end, the loop of each lcore, and the counters. */

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "gateway.h"

#define EXIT_USAGE 2

static const struct {
	const char *name;
	const char *meaning;
} counter_table[COUNTERS] = {
	[FORWARDED] = {"forwarded", "packets routed to a Tx queue"},
	[FRAGMENTED] = {"fragmented", "those of them that left as fragments"},
	[CONSUMED] = {"consumed", "ARP, ND and echo requests"},
	[ICMP_ERRORS] = {"icmp_errors", "ICMP errors sent"},
	[ICMP_RATE_LIMITED] = {"icmp_rate_limited", "ICMP errors withheld"},
	[DROP_MALFORMED] = {"drop_malformed", "a bad header, length or checksum"},
	[DROP_UNSUPPORTED] = {"drop_unsupported", "a protocol that the gateway does not speak"},
	[DROP_NOT_ROUTABLE] = {"drop_not_routable", "multicast, broadcast or a reserved address"},
	[DROP_NO_ROUTE] = {"drop_no_route", "no subnet and no --route has the destination"},
	[DROP_HOP_LIMIT] = {"drop_hop_limit", "the TTL or hop limit ran out"},
	[DROP_TOO_BIG] = {"drop_too_big", "above the MTU, and not to be fragmented"},
	[DROP_UNRESOLVED] = {"drop_unresolved", "the next hop did not answer ARP or ND"},
	[DROP_HOLD_FULL] = {"drop_hold_full", "no room to wait for ARP or ND"},
	[DROP_NO_MBUF] = {"drop_no_mbuf", "the pool was empty"},
	[DROP_TX_FULL] = {"drop_tx_full", "the Tx queue was full"},
};

static struct worker workers[RTE_MAX_LCORE];
static volatile sig_atomic_t stopping, report_wanted;

static void
on_signal(int number)
{
	if (number == SIGUSR1)
		report_wanted = 1;
	else
		stopping = 1;
}

static void
print_counters(void)
{
	for (unsigned int counter = 0; counter < COUNTERS; counter++) {
		uint64_t sum = 0;

		for (unsigned int i = 0; i < rte_lcore_count(); i++)
			sum += __atomic_load_n(&workers[i].counters[counter], __ATOMIC_RELAXED);
		printf("%-18s %12" PRIu64 "  %s\n", counter_table[counter].name, sum,
		       counter_table[counter].meaning);
	}
	for (unsigned int port = 0; port < PORTS; port++) {
		struct rte_eth_stats stats;

		if (rte_eth_stats_get(port, &stats) == 0)
			printf("%s: received %" PRIu64 ", sent %" PRIu64 ", missed %" PRIu64
			       ", Rx errors %" PRIu64 ", Tx errors %" PRIu64 "\n",
			       ports[port].name, stats.ipackets, stats.opackets, stats.imissed,
			       stats.ierrors, stats.oerrors);
	}
}

static void
receive(struct worker *worker, uint16_t port)
{
	struct rte_mbuf *packets[BURST_SIZE];
	uint16_t count = rte_eth_rx_burst(port, worker->queue, packets, BURST_SIZE);

	for (uint16_t i = 0; i < count; i++)
		rte_prefetch0(packet_ether(packets[i]));
	for (uint16_t i = 0; i < count; i++)
		forward_input(worker, packets[i]);
}

static int
work(void *arg __rte_unused)
{
	struct worker *worker = &workers[rte_lcore_index(-1)];
	bool is_main = rte_lcore_id() == rte_get_main_lcore();

	while (!stopping && !ports_have_failed()) {
		worker->now = rte_get_timer_cycles();
		if (is_main) {
			ports_watch(worker);
			neighbors_age(worker);
			if (report_wanted) {
				report_wanted = 0;
				print_counters();
			}
		}
		for (unsigned int port = 0; port < PORTS; port++)
			if (worker->queue < ports[port].rx_queues)
				receive(worker, port);
		for (unsigned int port = 0; port < PORTS; port++)
			rte_eth_tx_buffer_flush(port, worker->queue, worker->tx[port]);
		neighbors_rest(worker);
	}
	return 0;
}

static int
worker_create(struct worker *worker, uint16_t queue)
{
	worker->queue = queue;
	for (unsigned int port = 0; port < PORTS; port++) {
		worker->tx[port] = rte_zmalloc(NULL, RTE_ETH_TX_BUFFER_SIZE(BURST_SIZE), 0);
		if (worker->tx[port] == NULL) {
			fputs("no memory for the Tx buffers: give EAL more\n", stderr);
			return -ENOMEM;
		}
		rte_eth_tx_buffer_init(worker->tx[port], BURST_SIZE);
		rte_eth_tx_buffer_set_err_callback(worker->tx[port],
						   rte_eth_tx_buffer_count_callback,
						   &worker->counters[DROP_TX_FULL]);
	}
	return 0;
}

static int
run(void)
{
	int ret = neighbors_create();

	for (unsigned int i = 0; i < rte_lcore_count() && ret == 0; i++)
		ret = worker_create(&workers[i], i);
	if (ret == 0)
		ret = ports_start();
	if (ret == 0) {
		while (ret == 0 && !stopping) {
			rte_eal_mp_remote_launch(work, NULL, CALL_MAIN);
			rte_eal_mp_wait_lcore();
			ret = ports_recover();
		}
		print_counters();
	}
	neighbors_destroy();
	ports_close();
	for (unsigned int i = 0; i < rte_lcore_count(); i++)
		for (unsigned int port = 0; port < PORTS; port++)
			rte_free(workers[i].tx[port]);
	return ret;
}

int
main(int argc, char **argv)
{
	int first = 1;
	int ret;

	/* The gateway's options come first, so that a mistake in them opens no adapter. */
	while (first < argc && strcmp(argv[first], "--") != 0)
		first++;
	if (argc > 1 && (strcmp(argv[argc - 1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
		config_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (first >= argc) {
		config_usage(stderr);
		return EXIT_USAGE;
	}
	if (config_parse(argc - first, &argv[first]) < 0)
		return EXIT_USAGE;

	setlinebuf(stdout);
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	signal(SIGUSR1, on_signal);
	if (rte_eal_init(first, argv) < 0)
		return EXIT_FAILURE;
	ret = run();
	rte_eal_cleanup();
	return ret == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
