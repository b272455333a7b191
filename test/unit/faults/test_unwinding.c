/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A port is probed, set up, started and reconfigured many times, with one injected failure each
 * time. If a step then returns an error, it must log the cause and succeed when it is repeated.
 */

#include "ipoib_peer.h"
#include "shortage.h"

#define DESCRIPTORS 64
/* The tested port is the second to be attached. */
#define LOG_PREFIX "net_ibex1: "

static const struct rte_ether_addr other_mac = {{2, 0, 0, 0, 0, 7}};

static struct {
	const char *device;
	bool is_ipoib;
	uint16_t port;
	uint16_t peer;
	uint16_t queues;
	unsigned int failed_steps;
} tested;

static int
probe(void)
{
	char devargs[32];
	int port;

	snprintf(devargs, sizeof(devargs), "dev=%s", tested.device);
	port = port_open(devargs);
	tested.port = port;
	return RTE_MIN(port, 0);
}

static int
configure(void)
{
	struct rte_eth_conf conf = {.rxmode.mtu = RTE_ETHER_MTU + tested.queues};

	if (tested.queues > 1) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4;
	}
	return rte_eth_dev_configure(tested.port, tested.queues, tested.queues, &conf);
}

static int
set_queues_up(void)
{
	int ret = 0;

	for (uint16_t i = 0; i < tested.queues && ret == 0; i++)
		ret = rte_eth_rx_queue_setup(tested.port, i, DESCRIPTORS, SOCKET_ID_ANY, NULL,
					     pool);
	for (uint16_t i = 0; i < tested.queues && ret == 0; i++)
		ret = rte_eth_tx_queue_setup(tested.port, i, DESCRIPTORS, SOCKET_ID_ANY, NULL);
	return ret;
}

static int
start(void)
{
	return rte_eth_dev_start(tested.port);
}

static int
enable_promiscuous(void)
{
	return rte_eth_promiscuous_enable(tested.port);
}

/* Errors of what a device's ports share, such as its MRs, are logged under the device's name. */
static unsigned int
lines_logged(void)
{
	char device_prefix[16];

	snprintf(device_prefix, sizeof(device_prefix), "%s: ", tested.device);
	return logged(LOG_PREFIX) + logged(device_prefix);
}

static void
take_step(int (*attempt)(void))
{
	const unsigned int lines = lines_logged();

	if (attempt() == 0)
		return;
	tested.failed_steps++;
	assert_true(lines_logged() > lines);
	assert_int_equal(attempt(), 0);
}

static void
bring_up(uint16_t queues)
{
	tested.queues = queues;
	take_step(configure);
	take_step(set_queues_up);
	take_step(start);
	take_step(enable_promiscuous);
}

/* Send traffic one way. This advances the clock, since an IPoIB port backs off before a retry. */
static void
cross(uint16_t from, uint16_t to)
{
	struct rte_pmd_ibex_link_address address;

	sender = from;
	receiver = to;
	if (!tested.is_ipoib) {
		assert_traffic_flows();
		return;
	}
	WAIT_UNTIL((rte_pmd_ibex_link_address_get(from, &address, NULL) == 0 &&
		    rte_pmd_ibex_link_address_get(to, &address, NULL) == 0) ||
		   (skip_seconds(1), false));
	assert_int_equal(rte_pmd_ibex_neighbor_add(from, &other_mac, &address, NULL), 0);
	transmit_udp(from, &other_mac, 60, 0);
	await_udp(to, 60, 0);
}

static void
check_and_close(void)
{
	cross(tested.port, tested.peer);
	cross(tested.peer, tested.port);
	port_detach(tested.port);
}

static bool
run_with_failing_allocation(unsigned int skip, bool on_this_thread)
{
	bool met;

	shortage_arm(skip, on_this_thread);
	take_step(probe);
	bring_up(1);
	assert_int_equal(rte_eth_dev_stop(tested.port), 0);
	bring_up(2);
	met = shortage_end();
	check_and_close();
	return met;
}

/* The suites lifecycle and ipoib_fabric fail the calls of a probe and a first start. */
static bool
reconfigure_with_failing_call(unsigned int skip)
{
	char pending[64];

	assert_int_equal(probe(), 0);
	bring_up(1);
	assert_int_equal(rte_eth_dev_stop(tested.port), 0);
	/* The old queues go first: libibverbs takes EIO from a destroy call for a dead device. */
	assert_int_equal(set_queues_up(), 0);
	tested.queues = 2;
	if (tested.is_ipoib)
		assert_int_equal(configure(), 0);
	ctl("fail %s any EIO %u", tested.device, skip);
	bring_up(2);
	snprintf(pending, sizeof(pending), "%s", ctl("fail %s", tested.device));
	ctl("fail %s none", tested.device);
	check_and_close();
	return strcmp(pending, "none\n") == 0;
}

static void
choose(bool is_ipoib)
{
	const struct settings small = {.descriptors = DESCRIPTORS};

	tested.is_ipoib = is_ipoib;
	tested.device = is_ipoib ? "mlx5_2" : "mlx5_0";
	tested.peer = is_ipoib ? ipoib_port_start("dev=mlx5_3", &small) :
				 port_start("dev=mlx5_1", &small);
	tested.failed_steps = 0;
}

static void
fail_each_allocation(bool is_ipoib)
{
	unsigned int own = 0, others = 0;

	choose(is_ipoib);
	while (run_with_failing_allocation(own, true))
		own++;
	while (run_with_failing_allocation(others, false))
		others++;
	printf("%u allocations of the caller and %u of other threads failed, and %u steps\n", own,
	       others, tested.failed_steps);
	assert_true(tested.failed_steps >= 20);
}

static void
fail_each_call(bool is_ipoib)
{
	unsigned int calls = 0;

	choose(is_ipoib);
	while (reconfigure_with_failing_call(calls))
		calls++;
	printf("%u kernel calls failed, and %u steps\n", calls, tested.failed_steps);
	assert_true(tested.failed_steps >= 10);
}

static void
ethernet_survives_each_failed_allocation(void **state __rte_unused)
{
	fail_each_allocation(false);
}

static void
ipoib_survives_each_failed_allocation(void **state __rte_unused)
{
	fail_each_allocation(true);
}

static void
ethernet_is_reconfigured_whichever_kernel_call_fails(void **state __rte_unused)
{
	fail_each_call(false);
}

static void
ipoib_is_reconfigured_whichever_kernel_call_fails(void **state __rte_unused)
{
	fail_each_call(true);
}

SUITE(unwinding, TEST(ethernet_survives_each_failed_allocation),
      IPOIB_TEST(ipoib_survives_each_failed_allocation),
      TEST(ethernet_is_reconfigured_whichever_kernel_call_fails),
      IPOIB_TEST(ipoib_is_reconfigured_whichever_kernel_call_fails));
