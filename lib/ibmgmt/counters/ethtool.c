/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Nothing is kept between samples: interfaces are renamed, and their lists of counters change. */

#include <linux/ethtool.h>
#include <stdlib.h>
#include <string.h>

#include "counters/ethtool.h"
#include "device/port.h"
#include "ibmgmt_netdev.h"

/*
 * The kernel writes as many entries as it has at the moment, whatever room there is. New queues
 * may add thousands between two calls; pages that stay untouched cost nothing.
 */
#define SPARE_ENTRIES 32768

/* What mlx4_en stores for pause counters that the firmware lacks. */
#define NO_VALUE UINT64_MAX
/* A VF of a ConnectX-3 lacks this. Its few names are those of a PF, but count the kernel's rings.
 */
#define MLX4_PORT_COUNTER "rx_novlan_packets"

struct netdev {
	enum ibmgmt_source_id source;
	unsigned int index;
};

static int
ask(const struct netdev *netdev, void *command)
{
	return ibmgmt_netdev_ethtool(netdev->index, command);
}

/* Its place in the list, or -ENOENT. */
static int
find_name(const struct ethtool_gstrings *names, const char *wanted)
{
	for (size_t i = 0; wanted != NULL && i < names->len; i++)
		if (strncmp((const char *)names->data + i * ETH_GSTRING_LEN, wanted,
			    ETH_GSTRING_LEN) == 0)
			return i;
	return -ENOENT;
}

static int
pick_counters(enum ibmgmt_source_id source, const struct ethtool_gstrings *names,
	      const struct ethtool_stats *stats, struct ibmgmt_reading *readings)
{
	if (source == SOURCE_MLX4_EN && find_name(names, MLX4_PORT_COUNTER) < 0)
		return -ENODATA;
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_catalogue[i];
		const int place = find_name(names, counter->keys[source].name);

		if (place >= 0 && stats->data[place] != NO_VALUE)
			readings[i] = ibmgmt_reading_of(counter, source, stats->data[place]);
	}
	return 0;
}

static int
read_statistics(struct netdev *netdev, struct ibmgmt_reading *readings)
{
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
	int ret = ask(netdev, &driver);
	const size_t room = driver.n_stats + SPARE_ENTRIES;
	struct ethtool_gstrings *names = malloc(sizeof(*names) + room * ETH_GSTRING_LEN);
	struct ethtool_stats *stats = malloc(sizeof(*stats) + room * sizeof(*stats->data));

	if (names == NULL || stats == NULL)
		ret = -ENOMEM;
	if (ret == 0) {
		*names = (struct ethtool_gstrings){
			.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = driver.n_stats};
		*stats = (struct ethtool_stats){.cmd = ETHTOOL_GSTATS, .n_stats = driver.n_stats};
		ret = ask(netdev, names) ?: ask(netdev, stats);
	}
	if (ret == 0 && (names->len != driver.n_stats || stats->n_stats != driver.n_stats))
		ret = -EAGAIN;
	if (ret == 0)
		ret = pick_counters(netdev->source, names, stats, readings);
	free(names);
	free(stats);
	return ret;
}

int
ibmgmt_ethtool_read(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		    struct rte_ibmgmt_error *error)
{
	char name[IF_NAMESIZE];
	struct netdev netdev = {.source = port->is_mlx4 ? SOURCE_MLX4_EN : SOURCE_ETHTOOL,
				.index = ibmgmt_port_netdev(port, name)};
	int ret = ibmgmt_port_check_alive(port, error);

	if (ret != 0)
		return ret;
	if (netdev.index == 0)
		return ibmgmt_fail(error, -ENODEV, "%s has no interface in this network namespace",
				   port->info.name);
	ret = read_statistics(&netdev, readings);
	if (ret == -ENODATA)
		return ibmgmt_fail(error, ret, "%s has no port counters: read them on its PF",
				   name);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot read the statistics of %s: %s", name,
				   strerror(-ret));
	return 0;
}
