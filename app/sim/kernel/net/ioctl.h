/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The ioctls on a netdev, ethtool's among them. They run in the calling process. */

#ifndef IBEX_SIM_IOCTL_H
#define IBEX_SIM_IOCTL_H

#include <errno.h>
#include <linux/ethtool.h>

#include "lab/lab.h"

/* netdev_ioctl.c */
/* Returns false, without setting `result`, if the ioctl is not for a netdev of the lab. */
bool netdev_ioctl(unsigned long request, void *argument, int *result);
/* ethtool.c */
int ethtool_execute(struct lab_device *device, void *command);
/* statistics.c: fill in the names or the values, unless they are NULL, and return their count. */
unsigned int statistics_list(const struct lab_device *device, void *names, void *values);

/* link_modes.c: the ethtool commands that concern the link speed. */
int link_modes_get(const struct lab_device *device, struct ethtool_link_settings *settings);
int link_modes_get_legacy(const struct lab_device *device, struct ethtool_cmd *reply);
int link_modes_set(struct lab_device *device, const struct ethtool_link_settings *settings);
int link_modes_name(struct ethtool_gstrings *strings);

#endif
