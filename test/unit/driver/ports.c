/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Attaches, configures and uses ports for the tests, as an application would. */

#include <stdlib.h>

#include <rte_bus_vdev.h>
#include <rte_dev.h>
#include <rte_flow.h>

#include <rte_ibmgmt.h>

#include "harness.h"

#define DEFAULT_DESCRIPTORS 512
/* The hot-plug calls of DPDK 24.11.8 refuse more. */
#define HOTPLUG_TEXT_SIZE 128

uint16_t sender, receiver;

bool
on_mlx4(void)
{
	return strcmp(getenv("IBEX_TEST_DATAPATH") ?: "", "mlx4") == 0;
}

const char *
receiver_name(void)
{
	return on_mlx4() ? "mlx4_0/2" : "mlx5_1";
}

int
port_attach(const char *devargs)
{
	char name[RTE_ETH_NAME_MAX_LEN];
	unsigned int number = 0;
	uint16_t port;
	int ret;

	do
		snprintf(name, sizeof(name), "net_ibex%u", number++);
	while (rte_eth_dev_get_port_by_name(name, &port) == 0);
	if (strlen("vdev:,") + strlen(name) + strlen(devargs) < HOTPLUG_TEXT_SIZE)
		ret = rte_eal_hotplug_add("vdev", name, devargs);
	else
		ret = rte_vdev_init(name, devargs);
	if (ret < 0)
		return ret;
	assert_int_equal(rte_eth_dev_get_port_by_name(name, &port), 0);
	return port;
}

int
port_open(const char *devargs)
{
	char all[256];

	snprintf(all, sizeof(all), "%s,datapath=%s", devargs,
		 on_mlx4()		      ? "auto" :
		 getenv("IBEX_TEST_DATAPATH") ?:
						"auto");
	return port_attach(all);
}

void
port_detach(uint16_t port)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	assert_int_equal(rte_eth_dev_get_name_by_port(port, name), 0);
	assert_int_equal(rte_eal_hotplug_remove("vdev", name), 0);
	assert_false(rte_eth_dev_is_valid_port(port));
}

void
ports_detach_all(void)
{
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port)
		port_detach(port);
}

void
port_configure(uint16_t port, const struct settings *settings)
{
	uint16_t descriptors = settings->descriptors ?: DEFAULT_DESCRIPTORS;
	uint16_t queues = settings->queues ?: 1;

	assert_int_equal(rte_eth_dev_configure(port, queues, queues, &settings->conf), 0);
	for (uint16_t i = 0; i < queues; i++) {
		assert_int_equal(rte_eth_rx_queue_setup(port, i, descriptors, SOCKET_ID_ANY, NULL,
							settings->pool ?: pool),
				 0);
		assert_int_equal(rte_eth_tx_queue_setup(port, i, descriptors, SOCKET_ID_ANY, NULL),
				 0);
	}
	if (!settings->filtered)
		assert_int_equal(rte_eth_promiscuous_enable(port), 0);
}

uint16_t
port_start(const char *devargs, const struct settings *settings)
{
	int port = port_open(devargs);

	assert_true(port >= 0);
	port_configure(port, settings);
	assert_int_equal(rte_eth_dev_start(port), 0);
	return port;
}

void
pair_start(const struct settings *settings)
{
	sender = port_start(on_mlx4() ? "dev=mlx4_0,port=2" : "dev=mlx5_0", settings);
	if (on_mlx4())
		assert_int_equal(rte_flow_isolate(sender, 1, NULL), 0);
	receiver = port_start(on_mlx4() ? "dev=mlx4_0,port=2" : "dev=mlx5_1", settings);
}

void
function_reload(const char *device)
{
	struct rte_ibmgmt_port *port;

	assert_int_equal(rte_ibmgmt_port_open(device, 1, &port, NULL), 0);
	assert_int_equal(rte_ibmgmt_function_reset(port, NULL), 0);
	rte_ibmgmt_port_close(port);
}

void
port_recover(uint16_t port, const struct settings *settings)
{
	assert_int_equal(rte_eth_dev_reset(port), 0);
	port_configure(port, settings);
	assert_int_equal(rte_eth_dev_start(port), 0);
}

uint64_t
xstat(uint16_t port, const char *name)
{
	uint64_t id, value;

	if (rte_eth_xstats_get_id_by_name(port, name, &id) != 0)
		fail_msg("there is no xstat %s", name);
	assert_int_equal(rte_eth_xstats_get_by_id(port, &id, &value, 1), 1);
	return value;
}

struct rte_eth_stats
stats_of(uint16_t port)
{
	struct rte_eth_stats stats;

	assert_int_equal(rte_eth_stats_get(port, &stats), 0);
	return stats;
}

void
send_all(struct rte_mbuf **packets, unsigned int count)
{
	unsigned int taken = 0;

	WAIT_UNTIL((taken += rte_eth_tx_burst(sender, 0, packets + taken, count - taken), step(),
		    taken == count));
}

void
send_one(struct rte_mbuf *packet)
{
	send_all(&packet, 1);
}

struct rte_mbuf *
receive_one(void)
{
	struct rte_mbuf *packet;

	assert_int_equal(rte_eth_rx_burst(receiver, 0, &packet, 1), 1);
	return packet;
}

unsigned int
drain(uint16_t port, uint16_t queue)
{
	struct rte_mbuf *packets[32];
	unsigned int total = 0;
	uint16_t count;

	while ((count = rte_eth_rx_burst(port, queue, packets, RTE_DIM(packets))) > 0) {
		rte_pktmbuf_free_bulk(packets, count);
		total += count;
	}
	return total;
}
