/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Link speeds, flow control and the module's EEPROM, which the netdev serves through ethtool. */

#include <stdlib.h>

#include <linux/ethtool.h>

#include <ibmgmt_netdev.h>

#include "eth.h"

#define WORD_BITS 32
#define MAX_MODE_WORDS INT8_MAX

/* Three bitmaps of link modes follow the settings. The first has the supported modes. */
union link_settings {
	struct ethtool_link_settings settings;
	uint32_t
		words[sizeof(struct ethtool_link_settings) / sizeof(uint32_t) + 3 * MAX_MODE_WORDS];
};

/* Look the netdev up each time, because it can be replaced while the port is open. */
static int
ethtool_call(const struct ibex_port *port, void *command)
{
	return ibmgmt_netdev_ethtool(ibmgmt_port_netdev(port->mgmt, NULL), command);
}

static int
read_link_settings(const struct ibex_port *port, struct ethtool_link_settings *settings)
{
	int ret;

	/*
	 * The first call only asks for the size of a bitmap, which the kernel returns negated
	 * (ethtool_get_link_ksettings() in Linux's net/ethtool/ioctl.c).
	 */
	*settings = (struct ethtool_link_settings){.cmd = ETHTOOL_GLINKSETTINGS};
	ret = ethtool_call(port, settings);
	settings->link_mode_masks_nwords = -settings->link_mode_masks_nwords;
	return ret < 0 ? ret : ethtool_call(port, settings);
}

void
ibex_eth_link_speed_get(const struct ibex_port *port, struct rte_eth_link *link)
{
	union link_settings reply;

	link->link_speed = RTE_ETH_SPEED_NUM_UNKNOWN;
	link->link_duplex = RTE_ETH_LINK_FULL_DUPLEX;
	if (read_link_settings(port, &reply.settings) < 0)
		return;
	if (reply.settings.speed != (uint32_t)SPEED_UNKNOWN && reply.settings.speed != 0)
		link->link_speed = reply.settings.speed;
	link->link_autoneg = reply.settings.autoneg == AUTONEG_ENABLE;
}

/* The name of each link mode starts with its speed, as in 25000baseCR/Full. */
uint32_t
ibex_eth_speed_capa(const struct ibex_port *port)
{
	struct ethtool_gstrings *names;
	union link_settings reply;
	uint32_t speeds = 0;
	uint32_t modes;

	if (read_link_settings(port, &reply.settings) < 0)
		return 0;
	modes = reply.settings.link_mode_masks_nwords * WORD_BITS;
	names = calloc(1, sizeof(*names) + (size_t)modes * ETH_GSTRING_LEN);
	if (names == NULL)
		return 0;
	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_LINK_MODES;
	if (ethtool_call(port, names) < 0)
		modes = 0;
	for (size_t i = 0; i < modes; i++)
		if ((reply.settings.link_mode_masks[i / WORD_BITS] & RTE_BIT32(i % WORD_BITS)) != 0)
			speeds |= rte_eth_speed_bitflag(
				strtoul((const char *)&names->data[i * ETH_GSTRING_LEN], NULL, 10),
				RTE_ETH_LINK_FULL_DUPLEX);
	free(names);
	return speeds;
}

/* Run an ethtool command that reads `feature`, and log a failure. */
static int
ethtool_read(const struct rte_eth_dev *dev, void *command, const char *feature)
{
	const struct ibex_port *port = ibex_port_of(dev);
	int ret = ethtool_call(port, command);

	if (ret == -EPERM)
		PORT_LOG(ERR, port, "cannot read %s: run as root, or with CAP_NET_ADMIN", feature);
	else if (ret == -EIO && *(const uint32_t *)command == ETHTOOL_GMODULEINFO)
		PORT_LOG(ERR, port, "cannot read a module's EEPROM: is one plugged in?");
	else if (ret < 0)
		PORT_ERROR(port, -ret, "read %s", feature);
	return ret;
}

int
ibex_eth_flow_ctrl_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	static const enum rte_eth_fc_mode modes[2][2] = {
		{RTE_ETH_FC_NONE, RTE_ETH_FC_TX_PAUSE},
		{RTE_ETH_FC_RX_PAUSE, RTE_ETH_FC_FULL},
	};
	struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
	int ret = ethtool_read(dev, &pause, "flow control");

	conf->mode = modes[pause.rx_pause != 0][pause.tx_pause != 0];
	conf->autoneg = pause.autoneg;
	return ret;
}

/* The water marks and the pause time in `conf` are ignored: the firmware chooses them. */
int
ibex_eth_flow_ctrl_set(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf)
{
	const bool rx = conf->mode == RTE_ETH_FC_RX_PAUSE || conf->mode == RTE_ETH_FC_FULL;
	const bool tx = conf->mode == RTE_ETH_FC_TX_PAUSE || conf->mode == RTE_ETH_FC_FULL;

	if (conf->autoneg) {
		PORT_LOG(ERR, ibex_port_of(dev),
			 "the adapter does not negotiate flow control: clear autoneg");
		return -EINVAL;
	}
	return ibex_eth_netdev_set(ibex_port_of(dev), IBEX_ETH_NETDEV_PAUSE,
				   (rx ? IBEX_ETH_PAUSE_RX : 0) | (tx ? IBEX_ETH_PAUSE_TX : 0));
}

int
ibex_eth_module_info(struct rte_eth_dev *dev, struct rte_eth_dev_module_info *info)
{
	struct ethtool_modinfo module = {.cmd = ETHTOOL_GMODULEINFO};
	int ret = ethtool_read(dev, &module, "a module's EEPROM");

	/* DPDK gives the module types the same numbers as Linux. */
	info->type = module.type;
	info->eeprom_len = module.eeprom_len;
	return ret;
}

int
ibex_eth_module_eeprom(struct rte_eth_dev *dev, struct rte_dev_eeprom_info *eeprom)
{
	struct rte_eth_dev_module_info info;
	struct ethtool_eeprom *reply;
	int ret = ibex_eth_module_info(dev, &info);

	if (ret < 0)
		return ret;
	if ((uint64_t)eeprom->offset + eeprom->length > info.eeprom_len) {
		PORT_LOG(ERR, ibex_port_of(dev), "the module's EEPROM ends after %u bytes",
			 info.eeprom_len);
		return -EINVAL;
	}
	reply = calloc(1, sizeof(*reply) + eeprom->length);
	if (reply == NULL)
		return -ENOMEM;
	reply->cmd = ETHTOOL_GMODULEEEPROM;
	reply->offset = eeprom->offset;
	reply->len = eeprom->length;
	ret = ethtool_read(dev, reply, "a module's EEPROM");
	if (ret == 0)
		memcpy(eeprom->data, reply->data, eeprom->length);
	free(reply);
	return ret;
}
