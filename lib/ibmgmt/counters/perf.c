/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The public calls for PerfMgt counters. Those of the local port come from the firmware and sysfs
 * where possible, which needs no privilege and also works on RoCE ports and virtual functions.
 */

#include "mad/perf.h"
#include "counters/sampler.h"
#include "device/command.h"

#define TRAFFIC(reply, path) field_get((reply)->bytes, IFC_FIELD(query_vport_counter_out, path))

static void
set_counter(struct rte_ibmgmt_perf *perf, enum rte_ibmgmt_perf_counter counter, uint64_t value)
{
	ibmgmt_perf_set(perf, counter, value, false);
}

/* One firmware command gives these, so unlike the files of sysfs they are of one moment. */
static void
add_vport_traffic(const struct command_output *reply, struct rte_ibmgmt_perf *perf)
{
	const uint64_t tx_unicast = TRAFFIC(reply, transmitted_ib_unicast.packets);
	const uint64_t tx_multicast = TRAFFIC(reply, transmitted_ib_multicast.packets);
	const uint64_t tx_bytes = TRAFFIC(reply, transmitted_ib_unicast.octets) +
				  TRAFFIC(reply, transmitted_ib_multicast.octets);
	const uint64_t rx_unicast = TRAFFIC(reply, received_ib_unicast.packets);
	const uint64_t rx_multicast = TRAFFIC(reply, received_ib_multicast.packets);
	const uint64_t rx_bytes = TRAFFIC(reply, received_ib_unicast.octets) +
				  TRAFFIC(reply, received_ib_multicast.octets);

	set_counter(perf, RTE_IBMGMT_PERF_XMIT_DATA, tx_bytes / BYTES_PER_WORD);
	set_counter(perf, RTE_IBMGMT_PERF_XMIT_PACKETS, tx_unicast + tx_multicast);
	set_counter(perf, RTE_IBMGMT_PERF_UNICAST_XMIT_PACKETS, tx_unicast);
	set_counter(perf, RTE_IBMGMT_PERF_MULTICAST_XMIT_PACKETS, tx_multicast);
	set_counter(perf, RTE_IBMGMT_PERF_RCV_DATA, rx_bytes / BYTES_PER_WORD);
	set_counter(perf, RTE_IBMGMT_PERF_RCV_PACKETS, rx_unicast + rx_multicast);
	set_counter(perf, RTE_IBMGMT_PERF_UNICAST_RCV_PACKETS, rx_unicast);
	set_counter(perf, RTE_IBMGMT_PERF_MULTICAST_RCV_PACKETS, rx_multicast);
}

bool
ibmgmt_perf_from_host(struct rte_ibmgmt_port *port, struct rte_ibmgmt_perf *perf)
{
	struct command_output vport;

	*perf = (struct rte_ibmgmt_perf){0};
	if (port->failed)
		return false;
	if (ibmgmt_command_vport(&DEVX_CHANNEL(port), VPORT_QUERY_COUNTERS, &vport, NULL) == 0)
		add_vport_traffic(&vport, perf);
	ibmgmt_perf_from_sysfs(port, ~perf->valid, perf);
	if (perf->valid & 1U << RTE_IBMGMT_PERF_UNICAST_XMIT_PACKETS)
		perf->cap_mask |= PERF_CAP_EXT_WIDTH;
	else if (perf->valid & 1U << RTE_IBMGMT_PERF_XMIT_DATA)
		perf->cap_mask |= PERF_CAP_EXT_WIDTH_NO_IETF;
	if (perf->valid & 1U << RTE_IBMGMT_PERF_XMIT_WAIT)
		perf->cap_mask |= PERF_CAP_XMIT_WAIT;
	return perf->valid != 0;
}

int
rte_ibmgmt_perf_query(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_dest *dest,
		      uint8_t port_num, struct rte_ibmgmt_perf *perf,
		      struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_error cause;
	struct rte_ibmgmt_perf agent;
	bool from_host;
	int ret;

	if (dest != NULL)
		return ibmgmt_perf_from_agent(port, dest, port_num, perf, error);
	from_host = ibmgmt_perf_from_host(port, perf);
	if ((perf->valid & 1U << RTE_IBMGMT_PERF_SYMBOL_ERRORS) != 0 && perf->saturated == 0)
		return 0;
	/* The performance agent may have what sysfs lacks, or have it in 64 bits. */
	ret = ibmgmt_perf_from_agent(port, &(struct rte_ibmgmt_dest){0}, port->info.port_num,
				     &agent, &cause);
	for (unsigned int i = 0; i < PERF_COUNTERS && ret == 0; i++)
		if ((agent.valid & (~perf->valid | perf->saturated)) >> i & 1)
			ibmgmt_perf_set(perf, i, agent.values[i], agent.saturated >> i & 1);
	if (ret == 0 || from_host)
		return 0;
	return ibmgmt_fail(error, ret, "neither DEVX nor sysfs has the counters of %s, and %s",
			   port->info.name, cause.message);
}

int
rte_ibmgmt_perf_reset(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_dest *dest,
		      uint8_t port_num, struct rte_ibmgmt_error *error)
{
	if (dest != NULL)
		return ibmgmt_perf_clear(port, dest, port_num, error);
	ibmgmt_sampler_flush(port->sampler);
	return ibmgmt_perf_clear(port, &(struct rte_ibmgmt_dest){0}, port->info.port_num, error);
}
