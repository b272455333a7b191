/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The tables of link widths and speeds. */

#include "lab/rates.h"

const struct rate widths[WIDTHS] = {
	{"1X", WIDTH_1X, 1}, {"2X", WIDTH_2X, 2},    {"4X", WIDTH_4X, 4},
	{"8X", WIDTH_8X, 8}, {"12X", WIDTH_12X, 12},
};

const struct rate speeds[SPEEDS] = {
	{"SDR", SPEED_SDR, 2.5},    {"DDR", SPEED_DDR, 5},   {"QDR", SPEED_QDR, 10},
	{"FDR10", SPEED_FDR10, 10}, {"FDR", SPEED_FDR, 14},  {"EDR", SPEED_EDR, 25},
	{"HDR", SPEED_HDR, 50},	    {"NDR", SPEED_NDR, 100}, {"XDR", SPEED_XDR, 200},
};

const struct rate *
rate_find(const struct rate *table, unsigned int code)
{
	while (table->code != code)
		table++;
	return table;
}
