/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The sysfs files whose value changes. In the lab's tree each is a stub, told by its modification
 * time, that says which attribute it stands for; the preload library makes the text on each read.
 */

#ifndef IBEX_SIM_ATTRIBUTES_H
#define IBEX_SIM_ATTRIBUTES_H

#include "lab/lab.h"

#define ATTRIBUTE_STUB_MTIME 0x1be85100
#define ATTRIBUTE_MAX_TEXT 80

enum attribute {
	ATTRIBUTE_DESCRIPTION,
	ATTRIBUTE_RATE,
	ATTRIBUTE_STATE,
	ATTRIBUTE_PHYS_STATE,
	ATTRIBUTE_LID,
	ATTRIBUTE_LMC,
	ATTRIBUTE_SM_LID,
	ATTRIBUTE_SM_SL,
	ATTRIBUTE_CAP_MASK,
	ATTRIBUTE_GID,
	ATTRIBUTE_IOV_GID,
	ATTRIBUTE_PKEY,
	ATTRIBUTE_COUNTER,
	ATTRIBUTE_TRAFFIC,
	ATTRIBUTE_ADDRESS,
	ATTRIBUTE_MTU,
	ATTRIBUTE_FLAGS,
	ATTRIBUTE_CARRIER,
	ATTRIBUTE_OPERSTATE,
	ATTRIBUTE_SPEED,
	ATTRIBUTE_PCI_CONFIG,
	/* From here on they can be written: see host/store.c. */
	ATTRIBUTE_VF_COUNT,
	ATTRIBUTE_FIRST_WRITABLE = ATTRIBUTE_VF_COUNT,
	ATTRIBUTE_AUTOPROBE,
	ATTRIBUTE_BIND,
	ATTRIBUTE_UNBIND,
	ATTRIBUTE_PKEY_INDEX,
	ATTRIBUTE_ADMIN_GUID,
};

struct attribute_stub {
	uint32_t device;
	uint32_t attribute;
	uint32_t index; /* of a GID, a P_Key, a counter, a traffic counter or a driver */
};

struct attribute_store {
	struct attribute_stub stub;
	char text[ATTRIBUTE_MAX_TEXT];
};

/* PortCountersExtended, in its order. Data is in units of four octets. */
enum traffic {
	TRAFFIC_XMIT_DATA,
	TRAFFIC_RCV_DATA,
	TRAFFIC_XMIT_PACKETS,
	TRAFFIC_RCV_PACKETS,
	TRAFFIC_UNICAST_XMIT,
	TRAFFIC_UNICAST_RCV,
	TRAFFIC_MULTICAST_XMIT,
	TRAFFIC_MULTICAST_RCV,
	TRAFFIC_COUNTERS,
};

extern const char *const traffic_names[TRAFFIC_COUNTERS];

uint64_t traffic_get(const struct lab_port *port, enum traffic traffic);
/* Sets the vport counters behind it. */
void traffic_set(struct lab_port *port, enum traffic traffic, uint64_t value);
/* The value at the hardware counter's width: PMA counters saturate, out_of_buffer wraps. */
uint64_t counter_get(const struct lab_port *port, enum counter counter);

#define NETDEV_SETTABLE_FLAGS (IFF_UP | IFF_PROMISC | IFF_ALLMULTI | IFF_MULTICAST | IFF_NOARP)

/* The netdev's flags, IFF_RUNNING included. */
unsigned short netdev_flags(const struct lab_device *device);
/* Returns the text's length. */
int attribute_show(const struct attribute_stub *stub, char text[ATTRIBUTE_MAX_TEXT]);

#endif
