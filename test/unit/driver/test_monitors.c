/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Other threads read a port, as ethdev's telemetry does, while the application changes it. */

#include <pthread.h>
#include <stdatomic.h>

#include <rte_dev.h>

#include "harness.h"

#define MAX_XSTATS 1024
#define ROUNDS (on_real_kernel() ? 4U : 12U)

static pthread_t monitors[2];
static atomic_bool running;
static atomic_uint answers;
static atomic_uint destroy_events;

/* These are the calls behind the endpoints of DPDK 22.11 to 25.11 that reach a driver. */
static void
read_everything(uint16_t port)
{
	static __thread struct rte_eth_xstat_name names[MAX_XSTATS];
	static __thread struct rte_eth_xstat xstats[MAX_XSTATS];
	struct rte_eth_dev_module_info module;
	struct rte_eth_rss_conf rss = {0};
	struct rte_eth_burst_mode mode;
	struct rte_eth_dev_info info;
	struct rte_eth_fc_conf pause;
	struct rte_eth_rxq_info rxq;
	struct rte_eth_txq_info txq;
	struct rte_eth_stats stats;
	struct rte_eth_link link;

	answers += rte_eth_xstats_get(port, xstats, MAX_XSTATS) > 0;
	rte_eth_xstats_get_names(port, names, MAX_XSTATS);
	rte_eth_stats_get(port, &stats);
	if (rte_eth_link_get_nowait(port, &link) != 0 || rte_eth_dev_info_get(port, &info) != 0)
		return;
	if (rte_eth_dev_get_module_info(port, &module) == -ENODEV)
		return;
	rte_eth_dev_flow_ctrl_get(port, &pause);
	rte_eth_dev_rss_hash_conf_get(port, &rss);
	rte_eth_rx_queue_info_get(port, 0, &rxq);
	rte_eth_tx_queue_info_get(port, 0, &txq);
	rte_eth_rx_burst_mode_get(port, 0, &mode);
	rte_eth_tx_burst_mode_get(port, 0, &mode);
}

static void *
run_monitor(void *unused)
{
	for (; running; rte_delay_us_sleep(100))
		if (rte_eth_dev_is_valid_port(0))
			read_everything(0);
	return unused;
}

static int
monitors_begin(void **state)
{
	test_begin(state);
	/* A slow source keeps xstats_get() in the driver for its whole 20 ms. */
	if (!on_real_kernel())
		ctl("stall mlx5_0 ethtool 10");
	running = true;
	for (size_t i = 0; i < RTE_DIM(monitors); i++)
		assert_int_equal(pthread_create(&monitors[i], NULL, run_monitor, NULL), 0);
	return 0;
}

static int
monitors_end(void **state)
{
	running = false;
	for (size_t i = 0; i < RTE_DIM(monitors); i++)
		pthread_join(monitors[i], NULL);
	if (!on_real_kernel())
		ctl("stall mlx5_0 ethtool 0");
	return test_end(state);
}

static void
await_answer(void)
{
	const unsigned int before = answers;

	WAIT_UNTIL(answers > before);
}

static int
count_destroy_event(uint16_t port, enum rte_eth_event_type type __rte_unused,
		    void *context __rte_unused, void *result __rte_unused)
{
	destroy_events += rte_eth_dev_is_valid_port(port);
	return 0;
}

static void
a_port_may_be_closed_or_unplugged_while_it_is_read(void **state __rte_unused)
{
	rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, count_destroy_event,
				      NULL);
	for (unsigned int round = 1; round <= ROUNDS; round++) {
		assert_int_equal(port_start(round % 4 < 2 ? "dev=mlx5_0" : "dev=mlx5_2",
					    &(struct settings){0}),
				 0);
		await_answer();
		/* The last round must not close: newer DPDK keeps a memzone after a close and a
		 * removal. */
		if (round % 2 != 0) {
			assert_int_equal(rte_eth_dev_stop(0), 0);
			assert_int_equal(rte_eth_dev_close(0), 0);
		}
		assert_int_equal(rte_eal_hotplug_remove("vdev", "net_ibex0"), 0);
		assert_int_equal(destroy_events, round);
	}
	rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_DESTROY, count_destroy_event,
					NULL);
}

static void
a_port_may_be_reset_and_set_up_anew_while_it_is_read(void **state __rte_unused)
{
	const struct settings settings = {.queues = 2};

	assert_int_equal(port_start("dev=mlx5_0", &settings), 0);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		await_answer();
		function_reload("mlx5_0");
		port_recover(0, &settings);
	}
	await_answer();
}

#define MONITORED(function) cmocka_unit_test_setup_teardown(function, monitors_begin, monitors_end)

SUITE(monitors, MONITORED(a_port_may_be_closed_or_unplugged_while_it_is_read),
      MONITORED(a_port_may_be_reset_and_set_up_anew_while_it_is_read));
