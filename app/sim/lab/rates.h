/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Link widths and speeds. */

#ifndef IBEX_SIM_RATES_H
#define IBEX_SIM_RATES_H

/* The verbs codes of widths and speeds, one bit each. PortInfo uses the same codes for widths. */
enum {
	WIDTH_1X = 1 << 0,
	WIDTH_4X = 1 << 1,
	WIDTH_8X = 1 << 2,
	WIDTH_12X = 1 << 3,
	WIDTH_2X = 1 << 4,
	WIDTHS = 5,

	SPEED_SDR = 1 << 0,
	SPEED_DDR = 1 << 1,
	SPEED_QDR = 1 << 2,
	SPEED_FDR10 = 1 << 3,
	SPEED_FDR = 1 << 4,
	SPEED_EDR = 1 << 5,
	SPEED_HDR = 1 << 6,
	SPEED_NDR = 1 << 7,
	SPEED_XDR = 1 << 8,
	SPEEDS = 9,
};

struct rate {
	const char *name;
	unsigned int code;
	double factor; /* the number of lanes, or one lane's Gb/s as sysfs rounds them */
};

/* Both tables are sorted with the slowest first. */
extern const struct rate widths[WIDTHS];
extern const struct rate speeds[SPEEDS];

/* `code` must be in the table. */
const struct rate *rate_find(const struct rate *table, unsigned int code);

#endif
