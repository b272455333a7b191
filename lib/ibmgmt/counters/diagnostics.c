/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The firmware's diagnostic counters, in its on-demand sampling mode. Linux has no layouts for
 * them. The layouts are those of NVIDIA's mlx5ctl, and the commands are used as FreeBSD's
 * mlx5_diagnostics.c uses them.
 */

#include <unistd.h>

#include "counters/firmware.h"
#include "device/command.h"

#define IN_PARAMS(path) IFC_FIELD(set_diagnostic_params_in, params.path)
#define OUT_PARAMS(path) IFC_FIELD(query_diagnostic_params_out, params.path)
#define SAMPLE(i, name) IFC_FIELD(query_diagnostic_counters_out, samples[i].name)

/* How many entries of a list fit into a struct command_output. */
#define ENTRIES_THAT_FIT(layout, list, entry) \
	((sizeof(struct command_output) - IFC_START(layout, list)) / IFC_SIZE(entry))
#define MAX_OFFERED \
	ENTRIES_THAT_FIT(query_hca_cap_out, debug_cap.diagnostic_counters, diagnostic_counter_id)
#define MAX_COUNTERS ENTRIES_THAT_FIT(query_diagnostic_counters_out, samples, diagnostic_sample)
#define PARAMS_SIZE(layout, count) (IFC_SIZE(layout) + (count)*IFC_SIZE(diagnostic_counter_id))

unsigned int
ibmgmt_diagnostic_group(const struct ibmgmt_counter *counter)
{
	if (counter->firmware.page == PAGE_DIAG_PCIE)
		return RTE_IBMGMT_DIAGNOSTICS_PCIE;
	return counter->firmware.page == PAGE_DIAG_GENERAL ? RTE_IBMGMT_DIAGNOSTICS_GENERAL : 0;
}

/* Returns the table index of a diagnostic counter if it is in these groups, or else -ENOENT. */
static int
find_counter(unsigned int id, unsigned int groups)
{
	for (unsigned int i = 0; i < ibmgmt_counter_count; i++)
		if ((ibmgmt_diagnostic_group(&ibmgmt_counter_table[i]) & groups) != 0 &&
		    ibmgmt_counter_table[i].firmware.diagnostic_id == id)
			return i;
	return -ENOENT;
}

int
ibmgmt_diagnostics_read(const struct ibmgmt_channel *channel, struct ibmgmt_reading *readings,
			struct rte_ibmgmt_error *error)
{
	const unsigned int groups = channel->port->diagnostics;
	uint8_t in[IFC_SIZE(query_diagnostic_counters_in)] = {0};
	struct command_output out;
	int ret;

	if (groups == 0 || channel->fwctl < 0)
		return 0;
	field_set(in, IN_OPCODE, MLX5_CMD_OP_QUERY_DIAGNOSTIC_COUNTERS);
	field_set(in, IFC_FIELD(query_diagnostic_counters_in, num_of_samples), 1);
	ret = ibmgmt_command_run(channel, "QUERY_DIAGNOSTIC_COUNTERS", in, sizeof(in), &out,
				 sizeof(out), error);
	/* Each sample names its counter, so one that the firmware leaves out stays absent. */
	for (size_t at = 0; at < MAX_COUNTERS && ret == 0; at++) {
		const int i = find_counter(field_get(out.bytes, SAMPLE(at, counter_id)), groups);

		if (i >= 0)
			readings[i] = ibmgmt_reading_of(&ibmgmt_counter_table[i], SOURCE_FWCTL,
							field_get(out.bytes, SAMPLE(at, value)));
	}
	return ret;
}

/* Write into `in` the IDs of the groups' counters that the firmware has. Returns their number. */
static int
list_counters(const struct ibmgmt_channel *channel, unsigned int groups, uint8_t *in,
	      struct rte_ibmgmt_error *error)
{
	struct command_output caps;
	size_t offered = 0, count = 0;
	int ret = ibmgmt_command_caps(channel, MLX5_CAP_GENERAL, &caps, error);

	if (ret == 0 && field_get(caps.bytes, GENERAL_CAP(debug))) {
		offered = RTE_MIN(field_get(caps.bytes, GENERAL_CAP(num_of_diagnostic_counters)),
				  MAX_OFFERED);
		ret = ibmgmt_command_caps(channel, MLX5_CAP_DEBUG, &caps, error);
	}
	if (ret != 0)
		return ret;
	for (size_t i = 0; i < offered && count < MAX_COUNTERS; i++) {
		const unsigned int id = field_get(
			caps.bytes,
			IFC_FIELD(query_hca_cap_out, debug_cap.diagnostic_counters[i].counter_id));

		if (find_counter(id, groups) < 0)
			continue;
		field_set(in, IN_PARAMS(counters[count].counter_id), id);
		count++;
	}
	if (count == 0)
		return ibmgmt_fail(error, -ENOTSUP,
				   "the firmware of %s offers no such diagnostic counters",
				   channel->port->info.device);
	return count;
}

/* `in` already holds the `count` IDs. A count of 0 stops the sampling. */
static int
write_params(const struct ibmgmt_channel *channel, uint8_t *in, size_t count,
	     struct rte_ibmgmt_error *error)
{
	uint8_t out[IFC_SIZE(nop_out)];

	field_set(in, IN_OPCODE, MLX5_CMD_OP_SET_DIAGNOSTIC_PARAMS);
	field_set(in, IN_PARAMS(num_of_counters), count);
	field_set(in, IN_PARAMS(single), 1);
	field_set(in, IN_PARAMS(on_demand), 1);
	field_set(in, IN_PARAMS(enable), count > 0);
	return ibmgmt_command_run(channel, "SET_DIAGNOSTIC_PARAMS", in,
				  PARAMS_SIZE(set_diagnostic_params_in, count), out, sizeof(out),
				  error);
}

/* The first write taints the kernel, so all checks that can fail come before it. */
static int
set_groups(const struct ibmgmt_channel *channel, unsigned int groups,
	   struct rte_ibmgmt_error *error)
{
	uint8_t start[PARAMS_SIZE(set_diagnostic_params_in, MAX_COUNTERS)] = {0};
	uint8_t now[PARAMS_SIZE(query_diagnostic_params_out, MAX_COUNTERS)];
	uint8_t stop[IFC_SIZE(set_diagnostic_params_in)] = {0}, query[IFC_SIZE(nop_in)] = {0};
	const int count = groups != 0 ? list_counters(channel, groups, start, error) : 0;
	int ret;

	if (count < 0)
		return count;
	field_set(query, IN_OPCODE, MLX5_CMD_OP_QUERY_DIAGNOSTIC_PARAMS);
	ret = ibmgmt_command_run(channel, "QUERY_DIAGNOSTIC_PARAMS", query, sizeof(query), now,
				 sizeof(now), error);
	if (ret != 0)
		return ret;
	if (field_get(now, OUT_PARAMS(enable)) && !field_get(now, OUT_PARAMS(on_demand)) &&
	    count > 0)
		return ibmgmt_fail(
			error, -EBUSY,
			"another tool is capturing the diagnostic counters of %s: let it finish, or turn them off first",
			channel->port->info.device);
	channel->port->diagnostics = 0;
	if (field_get(now, OUT_PARAMS(enable)))
		ret = write_params(channel, stop, 0, error);
	if (ret == 0 && count > 0)
		ret = write_params(channel, start, count, error);
	if (ret == 0)
		channel->port->diagnostics = groups;
	return ret;
}

int
rte_ibmgmt_diagnostics_set(struct rte_ibmgmt_port *port, unsigned int groups,
			   struct rte_ibmgmt_error *error)
{
	struct ibmgmt_channel channel;
	int ret;

	if ((groups & ~(RTE_IBMGMT_DIAGNOSTICS_PCIE | RTE_IBMGMT_DIAGNOSTICS_GENERAL)) != 0)
		return ibmgmt_fail(error, -EINVAL, "%#x are no groups of diagnostic counters",
				   groups);
	ret = ibmgmt_port_check_alive(port, error) ?: ibmgmt_fwctl_open(port, &channel, error);
	if (ret != 0)
		return ret;
	ret = set_groups(&channel, groups, error);
	close(channel.fwctl);
	return ret;
}
