/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * InfiniBand's codes for a link. Widths and MTUs are those of enum ib_port_width and enum ib_mtu in
 * Linux's include/rdma/ib_verbs.h.
 */

#include <string.h>

#include "device/link.h"

#define MAX_MTU_CODE 5

static const struct {
	const char *name;
	enum rte_ibmgmt_speed speed;
	uint32_t lane_mbps;
} speeds_table[] = {
	{"XDR", RTE_IBMGMT_SPEED_XDR, 200000}, {"NDR", RTE_IBMGMT_SPEED_NDR, 100000},
	{"HDR", RTE_IBMGMT_SPEED_HDR, 50000},  {"EDR", RTE_IBMGMT_SPEED_EDR, 25000},
	{"FDR", RTE_IBMGMT_SPEED_FDR, 14000},  {"FDR10", RTE_IBMGMT_SPEED_FDR10, 10000},
	{"QDR", RTE_IBMGMT_SPEED_QDR, 10000},  {"DDR", RTE_IBMGMT_SPEED_DDR, 5000},
	{"SDR", RTE_IBMGMT_SPEED_SDR, 2500},   {"unknown", RTE_IBMGMT_SPEED_UNKNOWN, 0},
};

/* Returns the row of the fastest speed in the mask, or else the last row. */
static size_t
speed_row(unsigned int speeds)
{
	size_t row = 0;

	while (row < RTE_DIM(speeds_table) - 1 && (speeds & speeds_table[row].speed) == 0)
		row++;
	return row;
}

unsigned int
ibmgmt_width_lanes(unsigned int widths)
{
	/* Indexed by bit. 2x was defined last, so it has the highest bit. */
	static const uint8_t lanes[] = {1, 4, 8, 12, 2};
	uint8_t most = 0;

	for (size_t bit = 0; bit < RTE_DIM(lanes); bit++)
		if (widths & 1U << bit)
			most = RTE_MAX(most, lanes[bit]);
	return most;
}

enum rte_ibmgmt_speed
ibmgmt_speed_best(unsigned int speeds)
{
	return speeds_table[speed_row(speeds)].speed;
}

const char *
ibmgmt_speed_name(enum rte_ibmgmt_speed speed)
{
	return speeds_table[speed_row(speed)].name;
}

enum rte_ibmgmt_speed
ibmgmt_speed_by_name(const char *name)
{
	for (size_t row = 0; row < RTE_DIM(speeds_table); row++)
		if (strcmp(speeds_table[row].name, name) == 0)
			return speeds_table[row].speed;
	return RTE_IBMGMT_SPEED_UNKNOWN;
}

uint32_t
ibmgmt_rate_mbps(unsigned int lanes, enum rte_ibmgmt_speed speed)
{
	return lanes * speeds_table[speed_row(speed)].lane_mbps;
}

uint16_t
ibmgmt_mtu_bytes(unsigned int code)
{
	return code >= 1 && code <= MAX_MTU_CODE ? 128 << code : 0;
}

unsigned int
ibmgmt_mtu_code(unsigned int bytes)
{
	unsigned int code = MAX_MTU_CODE;

	while (code > 0 && ibmgmt_mtu_bytes(code) != bytes)
		code--;
	return code;
}

uint8_t
ibmgmt_data_vls(unsigned int code)
{
	static const uint8_t vls[] = {0, 1, 2, 4, 8, 15};

	return code < RTE_DIM(vls) ? vls[code] : 0;
}

const char *
ibmgmt_state_name(unsigned int state)
{
	static const char *const names[] = {"unknown", "Down",	 "Initialize",
					    "Armed",   "Active", "ActiveDefer"};

	return names[state < RTE_DIM(names) ? state : 0];
}

const char *
ibmgmt_phys_state_name(unsigned int phys_state)
{
	static const char *const names[] = {"unknown",
					    "Sleep",
					    "Polling",
					    "Disabled",
					    "PortConfigurationTraining",
					    "LinkUp",
					    "LinkErrorRecovery",
					    "PhyTest"};

	return names[phys_state < RTE_DIM(names) ? phys_state : 0];
}
