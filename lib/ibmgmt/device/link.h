/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The codes in which InfiniBand states a link's width, speed, MTU and condition. */

#ifndef IBMGMT_LINK_H
#define IBMGMT_LINK_H

#include "base/common.h"

#define IBMGMT_PHYS_LINK_UP 5

/* The most lanes that a mask of width codes allows; 0 for none. */
unsigned int ibmgmt_width_lanes(unsigned int widths);

/* The fastest of a mask of speeds. */
enum rte_ibmgmt_speed ibmgmt_speed_best(unsigned int speeds);

const char *ibmgmt_speed_name(enum rte_ibmgmt_speed speed);
enum rte_ibmgmt_speed ibmgmt_speed_by_name(const char *name);

/* The nominal rate, as ibstat and sysfs state it. */
uint32_t ibmgmt_rate_mbps(unsigned int lanes, enum rte_ibmgmt_speed speed);

/* Both return 0 for a code that the specification does not define. */
uint16_t ibmgmt_mtu_bytes(unsigned int code);
uint8_t ibmgmt_data_vls(unsigned int code);

/* The reverse of ibmgmt_mtu_bytes(); 0 for a size that has no code. */
unsigned int ibmgmt_mtu_code(unsigned int bytes);

/* In the spelling of smpquery. */
const char *ibmgmt_state_name(unsigned int state);
const char *ibmgmt_phys_state_name(unsigned int phys_state);

#endif /* IBMGMT_LINK_H */
