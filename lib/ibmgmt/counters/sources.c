/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* How each source of counters is read. */

#include <string.h>

#include "counters/ethtool.h"
#include "counters/firmware.h"
#include "device/sysfs.h"
#include "mad/perf.h"

static int
read_file(const struct rte_ibmgmt_port *port, const struct ibmgmt_counter *counter,
	  enum ibmgmt_source_id source, struct ibmgmt_reading *reading,
	  struct rte_ibmgmt_error *error)
{
	const char *folder = source == SOURCE_HW_COUNTERS ? "hw_counters" : "counters";
	const char *file = counter->keys[source].name;
	int ret = ibmgmt_sysfs_uint(&reading->raw, SYSFS_PORT "/%s/%s", SYSFS_PORT_OF(&port->info),
				    folder, file);

	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot read %s/" SYSFS_PORT "/%s/%s: %s",
				   ibmgmt_sysfs_root(), SYSFS_PORT_OF(&port->info), folder, file,
				   ret == -EINVAL ? "no number" : strerror(-ret));
	*reading = ibmgmt_reading_of(counter, source, reading->raw);
	return 0;
}

static int
read_files(struct rte_ibmgmt_port *port, enum ibmgmt_source_id source,
	   struct ibmgmt_reading *readings, struct rte_ibmgmt_error *error)
{
	int result = 0;

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		int ret;

		if (!ibmgmt_counter_offered(&ibmgmt_catalogue[i], source, port))
			continue;
		ret = read_file(port, &ibmgmt_catalogue[i], source, &readings[i],
				result == 0 ? error : NULL);
		result = result ?: ret;
	}
	return result;
}

static int
read_hw_counters(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		 struct rte_ibmgmt_error *error)
{
	return read_files(port, SOURCE_HW_COUNTERS, readings, error);
}

static int
read_sysfs(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
	   struct rte_ibmgmt_error *error)
{
	return read_files(port, SOURCE_SYSFS, readings, error);
}

static int
read_pma(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
	 struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_perf perf;
	int ret = ibmgmt_perf_from_agent(port, &(struct rte_ibmgmt_dest){0}, port->info.port_num,
					 &perf, error);

	for (unsigned int i = 0; i < ibmgmt_catalogue_size && ret == 0; i++) {
		const unsigned int index = ibmgmt_catalogue[i].keys[SOURCE_PMA].index;

		if (ibmgmt_counter_offered(&ibmgmt_catalogue[i], SOURCE_PMA, port))
			readings[i] = (struct ibmgmt_reading){
				.raw = perf.values[index],
				.valid = perf.valid >> index & 1,
				.saturated = perf.saturated >> index & 1,
			};
	}
	return ret;
}

void
ibmgmt_perf_from_sysfs(const struct rte_ibmgmt_port *port, uint32_t wanted,
		       struct rte_ibmgmt_perf *perf)
{
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_counter_key *key = &ibmgmt_catalogue[i].keys[SOURCE_PMA];
		struct ibmgmt_reading reading = {0};

		if (key->name != NULL && (wanted >> key->index & 1) &&
		    read_file(port, &ibmgmt_catalogue[i], SOURCE_SYSFS, &reading, NULL) == 0)
			ibmgmt_perf_set(perf, key->index, reading.raw, reading.saturated);
	}
}

const struct ibmgmt_source ibmgmt_sources[SOURCE_COUNT] = {
	[SOURCE_DEVX] = {"devx", 0, ibmgmt_devx_read},
	[SOURCE_FWCTL] = {"fwctl", 0, ibmgmt_fwctl_read},
	[SOURCE_ETHTOOL] = {"ethtool", RTE_IBMGMT_LINK_ETHERNET, ibmgmt_ethtool_read},
	[SOURCE_MLX4_EN] = {"mlx4_en", RTE_IBMGMT_LINK_ETHERNET, ibmgmt_ethtool_read},
	[SOURCE_HW_COUNTERS] = {"hw_counters", 0, read_hw_counters},
	[SOURCE_SYSFS] = {"sysfs", RTE_IBMGMT_LINK_INFINIBAND, read_sysfs},
	[SOURCE_PMA] = {"pma", RTE_IBMGMT_LINK_INFINIBAND, read_pma},
};
