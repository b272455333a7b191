/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The cable module of an Ethernet port. */

#ifndef IBEX_SIM_MODULE_H
#define IBEX_SIM_MODULE_H

#include "lab/lab.h"

#define MODULE_EEPROM_BYTES 640

/* The range must lie inside the EEPROM. */
void module_read_eeprom(const struct lab_device *device, uint32_t offset, uint32_t length,
			void *data);

#endif
