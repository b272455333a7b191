/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Finding the ports that PerfMgt cannot reach from this port's partition. SMPs belong to no
 * partition, so a sweep reads the P_Key tables, which spares the SA a query for each node.
 */

#include <string.h>

#include <rte_byteorder.h>

#include "device/attributes.h"
#include "mad/partition.h"
#include "sweep/sweep.h"

#define PKEYS_PER_BLOCK (UMAD_LEN_SMP_DATA / sizeof(uint16_t))

static const struct sweep_step pkeys_step;

static void
ask_pkeys(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	ibmgmt_sweep_send_smp(sweep, end, UMAD_SM_ATTR_PKEY_TABLE, end->pkey_block++);
}

static void
take_pkeys(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end,
	   const struct rte_ibmgmt_mad_reply *reply)
{
	rte_be16_t block[PKEYS_PER_BLOCK];

	memcpy(block, reply->data, sizeof(block));
	for (unsigned int i = 0; i < PKEYS_PER_BLOCK; i++)
		if (ibmgmt_pkeys_match(sweep->pkey, rte_be_to_cpu_16(block[i])))
			return;
	if (end->pkey_block * PKEYS_PER_BLOCK < end->node->pkey_table_size)
		ibmgmt_sweep_queue(sweep, end, &pkeys_step);
	else
		fabric_note_fault(&end->counter_fault, "PortCounters",
				  (sweep->pkey & IBMGMT_PKEY_FULL_MEMBER) != 0 ? -EPERM : -EACCES);
}

static const struct sweep_step pkeys_step = {
	.attribute = "PKeyTable",
	.ask = ask_pkeys,
	.answered = take_pkeys,
	.failed = ibmgmt_sweep_miss_counters,
};

void
ibmgmt_sweep_check_pkeys(struct rte_ibmgmt_sweep *sweep)
{
	struct fabric_port *port;

	if ((sweep->config.flags & (RTE_IBMGMT_SWEEP_ERRORS | RTE_IBMGMT_SWEEP_TRAFFIC)) == 0 ||
	    !ibmgmt_partition_restricts(sweep->port, &sweep->pkey))
		return;
	FABRIC_FOREACH_PORT(port, sweep->fabric) {
		port->pkey_block = 0;
		if (port->configured && port->connected && port->counter_fault.result == 0)
			ibmgmt_sweep_queue(sweep, port, &pkeys_step);
	}
}
