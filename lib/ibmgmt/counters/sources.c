/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* How each source of counters is read. */

#include <string.h>

#include "counters/catalogue.h"
#include "device/devx.h"
#include "device/sysfs.h"

static int
read_devx(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
	  struct rte_ibmgmt_error *error)
{
	uint64_t vport[VPORT_COUNTERS];
	int ret = ibmgmt_devx_vport_counters(port, vport, error);

	for (unsigned int i = 0; i < ibmgmt_catalogue_size && ret == 0; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_catalogue[i];

		if (!ibmgmt_counter_offered(counter, SOURCE_DEVX, port))
			continue;
		readings[i].raw = vport[counter->keys[SOURCE_DEVX].index];
		readings[i].valid = true;
	}
	return ret;
}

static int
read_files(struct rte_ibmgmt_port *port, enum ibmgmt_source_id source, const char *folder,
	   struct ibmgmt_reading *readings, struct rte_ibmgmt_error *error)
{
	int result = 0;

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_catalogue[i];
		const char *file = counter->keys[source].name;
		struct ibmgmt_reading *reading = &readings[i];
		int ret;

		if (!ibmgmt_counter_offered(counter, source, port))
			continue;
		ret = ibmgmt_sysfs_uint(&reading->raw, SYSFS_PORT "/%s/%s",
					SYSFS_PORT_OF(&port->info), folder, file);
		reading->valid = ret == 0;
		reading->saturated = ret == 0 && !counter->wraps &&
				     reading->raw == RTE_LEN2MASK(counter->info.width, uint64_t);
		if (ret != 0 && result == 0)
			result =
				ibmgmt_fail(error, ret, "cannot read %s/" SYSFS_PORT "/%s/%s: %s",
					    ibmgmt_sysfs_root(), SYSFS_PORT_OF(&port->info), folder,
					    file, ret == -EINVAL ? "no number" : strerror(-ret));
	}
	return result;
}

static int
read_hw_counters(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		 struct rte_ibmgmt_error *error)
{
	return read_files(port, SOURCE_HW_COUNTERS, "hw_counters", readings, error);
}

static int
read_sysfs(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
	   struct rte_ibmgmt_error *error)
{
	return read_files(port, SOURCE_SYSFS, "counters", readings, error);
}

const struct ibmgmt_source ibmgmt_sources[SOURCE_COUNT] = {
	[SOURCE_DEVX] = {"devx", read_devx},
	[SOURCE_HW_COUNTERS] = {"hw_counters", read_hw_counters},
	[SOURCE_SYSFS] = {"sysfs", read_sysfs},
};
