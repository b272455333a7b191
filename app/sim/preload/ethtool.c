/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The ethtool ioctl. */

#include <infiniband/verbs.h>
#include <linux/ethtool.h>
#include <stdio.h>
#include <string.h>

#include "preload/files.h"

#define LINK_MODE_WORDS 4
#define LINK_MODE_MASKS 3 /* supported, advertised, and advertised by the peer */

/* mlx5_core does not show the vport's error counters. */
#define FIRST_STATISTIC COUNTER_rx_vport_rdma_unicast_packets
#define STATISTICS (ETHTOOL_COUNTERS_END - FIRST_STATISTIC)

static int
get_driver_info(const struct lab_device *device, struct ethtool_drvinfo *info)
{
	const uint16_t *firmware = device->model.firmware;

	*info = (struct ethtool_drvinfo){
		.cmd = ETHTOOL_GDRVINFO,
		.driver = "mlx5_core",
		.version = "ibex-sim",
		.n_stats = STATISTICS,
	};
	snprintf(info->fw_version, sizeof(info->fw_version), "%u.%u.%04u (%.13s)",
		 (uint8_t)firmware[0], (uint8_t)firmware[1], firmware[2], device->model.board_id);
	snprintf(info->bus_info, sizeof(info->bus_info), "%s", device->pci_address);
	return 0;
}

static int
get_link_settings(const struct lab_device *device, struct ethtool_link_settings *settings)
{
	static const struct {
		uint16_t gbps;
		uint8_t bit;
	} modes[] = {
		{0, ETHTOOL_LINK_MODE_Autoneg_BIT},
		{1, ETHTOOL_LINK_MODE_1000baseKX_Full_BIT},
		{10, ETHTOOL_LINK_MODE_10000baseKR_Full_BIT},
		{25, ETHTOOL_LINK_MODE_25000baseCR_Full_BIT},
		{40, ETHTOOL_LINK_MODE_40000baseCR4_Full_BIT},
		{50, ETHTOOL_LINK_MODE_50000baseCR2_Full_BIT},
		{100, ETHTOOL_LINK_MODE_100000baseCR4_Full_BIT},
	};
	uint32_t masks[LINK_MODE_MASKS][LINK_MODE_WORDS] = {{0}};
	bool running = device->port.state == IBV_PORT_ACTIVE;
	bool sized = settings->link_mode_masks_nwords == LINK_MODE_WORDS;

	/* A caller learns the masks' size by asking with a wrong one. */
	*settings = (struct ethtool_link_settings){
		.cmd = ETHTOOL_GLINKSETTINGS,
		.link_mode_masks_nwords = sized ? LINK_MODE_WORDS : -LINK_MODE_WORDS,
	};
	if (!sized)
		return 0;
	settings->speed = running ? device->model.gbps * 1000 : SPEED_UNKNOWN;
	settings->duplex = running ? DUPLEX_FULL : DUPLEX_UNKNOWN;
	settings->port = PORT_DA;
	settings->autoneg = AUTONEG_ENABLE;
	for (size_t i = 0; i < ARRAY_SIZE(modes) && modes[i].gbps <= device->model.gbps; i++)
		masks[0][modes[i].bit / 32] |= 1u << modes[i].bit % 32;
	memcpy(masks[1], masks[0], sizeof(masks[0]));
	memcpy(settings->link_mode_masks, masks, sizeof(masks));
	return 0;
}

static int
get_set_sizes(struct ethtool_sset_info *info)
{
	info->sset_mask &= 1 << ETH_SS_STATS;
	if (info->sset_mask != 0)
		info->data[0] = STATISTICS;
	return 0;
}

static int
get_strings(struct ethtool_gstrings *strings)
{
	if (strings->string_set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	strings->len = STATISTICS;
	for (unsigned int i = 0; i < STATISTICS; i++)
		strncpy((char *)strings->data + i * ETH_GSTRING_LEN,
			counter_names[FIRST_STATISTIC + i], ETH_GSTRING_LEN);
	return 0;
}

static int
get_statistics(const struct lab_device *device, struct ethtool_stats *statistics)
{
	statistics->n_stats = STATISTICS;
	memcpy(statistics->data, &device->port.counters[FIRST_STATISTIC],
	       STATISTICS * sizeof(uint64_t));
	return 0;
}

static int
get_permanent_address(const struct lab_device *device, struct ethtool_perm_addr *address)
{
	if (address->size < ETH_ALEN)
		return -EOVERFLOW;
	address->size = ETH_ALEN;
	memcpy(address->data, device->netdev.permanent_mac, ETH_ALEN);
	return 0;
}

int
ethtool_execute(const struct lab_device *device, void *command)
{
	struct ethtool_value *simple = command;

	switch (simple->cmd) {
	case ETHTOOL_GDRVINFO:
		return get_driver_info(device, command);
	case ETHTOOL_GLINKSETTINGS:
		return get_link_settings(device, command);
	case ETHTOOL_GLINK:
		simple->data = device->port.state == IBV_PORT_ACTIVE;
		return 0;
	case ETHTOOL_GSSET_INFO:
		return get_set_sizes(command);
	case ETHTOOL_GSTRINGS:
		return get_strings(command);
	case ETHTOOL_GSTATS:
		return get_statistics(device, command);
	case ETHTOOL_GPERMADDR:
		return get_permanent_address(device, command);
	case ETHTOOL_GPAUSEPARAM:
		/* The cable never pauses. */
		*(struct ethtool_pauseparam *)command =
			(struct ethtool_pauseparam){.cmd = ETHTOOL_GPAUSEPARAM};
		return 0;
	case ETHTOOL_GPFLAGS:
	case ETHTOOL_GMSGLVL:
		simple->data = 0;
		return 0;
	case ETHTOOL_GWOL:
		*(struct ethtool_wolinfo *)command = (struct ethtool_wolinfo){.cmd = ETHTOOL_GWOL};
		return 0;
	default:
		return REFUSE(device, EOPNOTSUPP, "not modelled: ethtool command 0x%x",
			      simple->cmd);
	}
}
