/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The firmware's diagnostic counters, sampled on demand. Linux has no layouts for them: these are
 * those of NVIDIA's mlx5ctl, and the commands are used as FreeBSD's mlx5_diagnostics.c uses them.
 */

#include <unistd.h>

#include "counters/firmware.h"
#include "device/command.h"

#define ID_SIZE 4
#define OFFERED_IDS_START 64 /* in the debug capabilities */
#define PARAMS_IDS_START 32 /* in SET_DIAGNOSTIC_PARAMS' input and QUERY's output */
#define SAMPLE_SIZE 16
#define MAX_COUNTERS (CAP_SIZE / SAMPLE_SIZE)

static const struct field cap_debug = {0x183, 1};
static const struct field cap_diagnostic_counters = {0x280, 16};
static const struct field listed_id = {0x10, 16};
static const struct field params_count = {0x40, 16};
static const struct field params_single = {0x60, 1};
static const struct field params_on_demand = {0x64, 1};
static const struct field params_enable = {0x65, 1};
static const struct field in_samples = {0x40, 16};
static const struct field sample_id = {0x0, 16};
static const struct field sample_value = {0x40, 64};

unsigned int
ibmgmt_diagnostic_group(const struct ibmgmt_counter *counter)
{
	if (counter->firmware.page == PAGE_DIAG_PCIE)
		return RTE_IBMGMT_DIAGNOSTICS_PCIE;
	return counter->firmware.page == PAGE_DIAG_GENERAL ? RTE_IBMGMT_DIAGNOSTICS_GENERAL : 0;
}

/* The place in the catalogue of a counter of these groups, or -ENOENT. */
static int
find_counter(unsigned int id, unsigned int groups)
{
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		if ((ibmgmt_diagnostic_group(&ibmgmt_catalogue[i]) & groups) != 0 &&
		    ibmgmt_catalogue[i].firmware.offset == id)
			return i;
	return -ENOENT;
}

int
ibmgmt_diagnostics_read(const struct ibmgmt_route *route, struct ibmgmt_reading *readings,
			struct rte_ibmgmt_error *error)
{
	const unsigned int groups = route->port->diagnostics;
	uint8_t in[HEADER_SIZE] = {0};
	struct command_output out;
	int ret;

	if (groups == 0 || route->fwctl < 0)
		return 0;
	field_set(in, in_opcode, OPCODE_QUERY_DIAGNOSTIC_COUNTERS);
	field_set(in, in_samples, 1);
	ret = ibmgmt_command_run(route, "QUERY_DIAGNOSTIC_COUNTERS", in, sizeof(in), &out,
				 sizeof(out), error);
	/* Each sample names its counter, so one that the firmware leaves out stays absent. */
	for (size_t at = 0; at < sizeof(out.context) && ret == 0; at += SAMPLE_SIZE) {
		const int i = find_counter(field_get(out.context + at, sample_id), groups);

		if (i >= 0)
			readings[i] = ibmgmt_reading_of(&ibmgmt_catalogue[i], SOURCE_FWCTL,
							field_get(out.context + at, sample_value));
	}
	return ret;
}

/* Write the IDs of the groups' counters that the firmware has. Returns how many. */
static int
list_counters(const struct ibmgmt_route *route, unsigned int groups, uint8_t *list,
	      struct rte_ibmgmt_error *error)
{
	struct command_output caps;
	size_t offered = 0, count = 0;
	int ret = ibmgmt_command_caps(route, CAP_GENERAL, &caps, error);

	if (ret == 0 && field_get(caps.context, cap_debug)) {
		offered = RTE_MIN(field_get(caps.context, cap_diagnostic_counters),
				  (size_t)(CAP_SIZE - OFFERED_IDS_START) / ID_SIZE);
		ret = ibmgmt_command_caps(route, CAP_DEBUG, &caps, error);
	}
	if (ret != 0)
		return ret;
	for (size_t i = 0; i < offered && count < MAX_COUNTERS; i++) {
		const unsigned int id =
			field_get(caps.context + OFFERED_IDS_START + i * ID_SIZE, listed_id);

		if (find_counter(id, groups) >= 0)
			field_set(list + count++ * ID_SIZE, listed_id, id);
	}
	if (count == 0)
		return ibmgmt_fail(error, -ENOTSUP,
				   "the firmware of %s offers no such diagnostic counters",
				   route->port->info.device);
	return count;
}

/* `in` already holds the `count` IDs. None stops the sampling. */
static int
write_params(const struct ibmgmt_route *route, uint8_t *in, size_t count,
	     struct rte_ibmgmt_error *error)
{
	uint8_t out[HEADER_SIZE];

	field_set(in, in_opcode, OPCODE_SET_DIAGNOSTIC_PARAMS);
	field_set(in, params_count, count);
	field_set(in, params_single, 1);
	field_set(in, params_on_demand, 1);
	field_set(in, params_enable, count > 0);
	return ibmgmt_command_run(route, "SET_DIAGNOSTIC_PARAMS", in,
				  PARAMS_IDS_START + count * ID_SIZE, out, sizeof(out), error);
}

/* Whatever can fail is tried before the first write, which taints the kernel. */
static int
set_groups(const struct ibmgmt_route *route, unsigned int groups, struct rte_ibmgmt_error *error)
{
	uint8_t start[PARAMS_IDS_START + MAX_COUNTERS * ID_SIZE] = {0}, now[sizeof(start)];
	uint8_t stop[PARAMS_IDS_START] = {0}, query[HEADER_SIZE] = {0};
	const int count =
		groups != 0 ? list_counters(route, groups, start + PARAMS_IDS_START, error) : 0;
	int ret;

	if (count < 0)
		return count;
	field_set(query, in_opcode, OPCODE_QUERY_DIAGNOSTIC_PARAMS);
	ret = ibmgmt_command_run(route, "QUERY_DIAGNOSTIC_PARAMS", query, sizeof(query), now,
				 sizeof(now), error);
	if (ret != 0)
		return ret;
	if (field_get(now, params_enable) && !field_get(now, params_on_demand) && count > 0)
		return ibmgmt_fail(
			error, -EBUSY,
			"another tool is capturing the diagnostic counters of %s: let it finish, or turn them off first",
			route->port->info.device);
	route->port->diagnostics = 0;
	if (field_get(now, params_enable))
		ret = write_params(route, stop, 0, error);
	if (ret == 0 && count > 0)
		ret = write_params(route, start, count, error);
	if (ret == 0)
		route->port->diagnostics = groups;
	return ret;
}

int
rte_ibmgmt_diagnostics_set(struct rte_ibmgmt_port *port, unsigned int groups,
			   struct rte_ibmgmt_error *error)
{
	struct ibmgmt_route route;
	int ret;

	if ((groups & ~(RTE_IBMGMT_DIAGNOSTICS_PCIE | RTE_IBMGMT_DIAGNOSTICS_GENERAL)) != 0)
		return ibmgmt_fail(error, -EINVAL, "%#x are no groups of diagnostic counters",
				   groups);
	ret = ibmgmt_port_check_alive(port, error) ?: ibmgmt_fwctl_open(port, &route, error);
	if (ret != 0)
		return ret;
	ret = set_groups(&route, groups, error);
	close(route.fwctl);
	return ret;
}
