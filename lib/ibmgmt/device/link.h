/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Conversions of InfiniBand's codes for a link's width, speed, MTU and state. */

#ifndef IBMGMT_LINK_H
#define IBMGMT_LINK_H

#include "base/common.h"

#define IBMGMT_PHYS_LINK_UP 5

/* Returns the most lanes that a mask of width codes allows, or 0 for an empty mask. */
unsigned int ibmgmt_width_lanes(unsigned int widths);

/* Returns the fastest speed in a mask. */
enum rte_ibmgmt_speed ibmgmt_speed_best(unsigned int speeds);

const char *ibmgmt_speed_name(enum rte_ibmgmt_speed speed);
enum rte_ibmgmt_speed ibmgmt_speed_by_name(const char *name);

/* Returns the nominal rate, as ibstat and sysfs show it. */
uint32_t ibmgmt_rate_mbps(unsigned int lanes, enum rte_ibmgmt_speed speed);

/* Both return 0 for a code that the specification does not define. */
uint16_t ibmgmt_mtu_bytes(unsigned int code);
uint8_t ibmgmt_data_vls(unsigned int code);

/* The inverse of ibmgmt_mtu_bytes(). It returns 0 for a size that has no code. */
unsigned int ibmgmt_mtu_code(unsigned int bytes);

/* These names are spelled as smpquery prints them. */
const char *ibmgmt_state_name(unsigned int state);
const char *ibmgmt_phys_state_name(unsigned int phys_state);

#endif /* IBMGMT_LINK_H */
