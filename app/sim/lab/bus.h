/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Where the adapters are on the PCI bus of a guest, which both the host's and the guest's side
 * know. */

#ifndef IBEX_SIM_BUS_H
#define IBEX_SIM_BUS_H

/* The functions lie behind a VMD, on this bus. It is in the first domain that Linux gives a VMD. */
#define GUEST_BUS "10000:00"
#define DEVFNS_PER_SLOT 8
#define DEVFNS_PER_PF 16 /* its VFs follow each PF */

/* The VMD's own place, as QEMU and as sysfs write it. */
#define VMD_SLOT "10"
#define VMD_CONFIG_FILE "/sys/bus/pci/devices/0000:00:" VMD_SLOT ".0/config"
/* Four bytes of its configuration space, whose reading is ibex_sim_step(). */
#define STEP_REGISTER 0xf0

#endif
