/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <inttypes.h>
#include <unistd.h>

#include <linux/ethtool.h>

#include <ibmgmt_netdev.h>

#include "eth.h"
#include "eth_netdev.h"
#include "eth_netdev_share.h"

/* What a netdev had before this process changed it. The last port that needs a change undoes it. */
struct ibex_netdev_originals {
	unsigned int index;
	unsigned int users;
	bool changed[IBEX_NETDEV_SETTINGS];
	uint64_t values[IBEX_NETDEV_SETTINGS];
};

/* A port that moves to a new netdev holds two for a moment. */
static struct ibex_netdev_originals all_originals[2 * RTE_MAX_ETHPORTS];
static pthread_mutex_t originals_lock = PTHREAD_MUTEX_INITIALIZER;

/* How one setting stands. */
struct survey {
	char name[IF_NAMESIZE];
	uint64_t present;
	uint64_t original; /* what it would be without this process */
	bool is_shared;
	uint64_t others; /* the most that another port needs, or 0 */
};

static const struct {
	const char *word; /* of `ip link set` */
	uint32_t flag;
} settings[IBEX_NETDEV_SETTINGS] = {
	[IBEX_NETDEV_MAC] = {"address", 0},
	[IBEX_NETDEV_PROMISCUOUS] = {"promisc", IFF_PROMISC},
	[IBEX_NETDEV_ALL_MULTICAST] = {"allmulticast", IFF_ALLMULTI},
	[IBEX_NETDEV_MTU] = {"mtu", 0},
	[IBEX_NETDEV_UP] = {"up", IFF_UP},
};

static struct rte_ether_addr
mac_of_value(uint64_t value)
{
	struct rte_ether_addr mac;

	for (size_t i = RTE_ETHER_ADDR_LEN; i-- > 0; value >>= CHAR_BIT)
		mac.addr_bytes[i] = value;
	return mac;
}

static int
read_setting(unsigned int index, enum ibex_netdev_setting setting, struct survey *survey)
{
	struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
	struct ibmgmt_netdev state;
	int ret = ibmgmt_netdev_get(index, &state);

	memcpy(survey->name, state.name, sizeof(survey->name));
	if (setting == IBEX_NETDEV_MAC) {
		survey->present = ibmgmt_mac_value(&state.mac);
	} else if (setting == IBEX_NETDEV_MTU) {
		survey->present = state.mtu;
	} else if (setting == IBEX_NETDEV_PAUSE) {
		ret = ret ?: ibmgmt_netdev_ethtool(index, &pause);
		survey->present =
			(pause.rx_pause ? IBEX_PAUSE_RX : 0) | (pause.tx_pause ? IBEX_PAUSE_TX : 0);
	} else {
		survey->present = (state.flags & settings[setting].flag) != 0;
	}
	return ret;
}

static int
write_pause(const struct ibex_port *port, unsigned int index, const char *name, uint64_t value)
{
	struct ethtool_pauseparam pause = {
		.cmd = ETHTOOL_SPAUSEPARAM,
		.rx_pause = (value & IBEX_PAUSE_RX) != 0,
		.tx_pause = (value & IBEX_PAUSE_TX) != 0,
	};
	const int ret = ibmgmt_netdev_ethtool(index, &pause);

	if (ret == -EPERM)
		PORT_LOG(ERR, port, "cannot set flow control: run as root, or with CAP_NET_ADMIN");
	else if (ret < 0)
		PORT_ERROR(port, -ret, "set flow control on %s", name);
	return ret;
}

/* The message has the change as `ip link set` takes it, which is the cure for a missing privilege.
 */
static int
write_setting(const struct ibex_port *port, unsigned int index, const char *name,
	      enum ibex_netdev_setting setting, uint64_t value)
{
	struct ibmgmt_netdev_change change = {.flags_mask = settings[setting].flag,
					      .flags = value != 0 ? settings[setting].flag : 0};
	const char *word = settings[setting].word;
	char words[64];
	int ret;

	switch (setting) {
	case IBEX_NETDEV_PAUSE:
		return write_pause(port, index, name, value);
	case IBEX_NETDEV_MAC:
		change.mac = mac_of_value(value);
		snprintf(words, sizeof(words), "%s " RTE_ETHER_ADDR_PRT_FMT, word,
			 RTE_ETHER_ADDR_BYTES(&change.mac));
		break;
	case IBEX_NETDEV_MTU:
		change.mtu = value;
		snprintf(words, sizeof(words), "%s %" PRIu64, word, value);
		break;
	case IBEX_NETDEV_UP:
		snprintf(words, sizeof(words), "%s", value != 0 ? word : "down");
		break;
	default:
		snprintf(words, sizeof(words), "%s %s", word, value != 0 ? "on" : "off");
	}
	ret = ibmgmt_netdev_set(index, &change);
	if (ret == -EPERM)
		PORT_LOG(
			ERR, port,
			"changing %s needs CAP_NET_ADMIN: grant it, or first run: ip link set %s %s",
			name, name, words);
	else if (ret < 0)
		PORT_ERROR(port, -ret, "set %s %s", name, words);
	return ret;
}

/* A value that no port needs is somebody else's doing, and so replaces the original. */
static int
survey_setting(const struct ibex_netdev *netdev, enum ibex_netdev_setting setting,
	       struct survey *survey)
{
	const int ret = read_setting(netdev->index, setting, survey);
	const uint64_t present = survey->present;
	uint64_t same;

	if (ret < 0)
		return ret;
	survey->others = 0;
	survey->is_shared = ibex_share_find(netdev->share_fd, setting, 0, IBEX_SHARE_MAX_VALUE,
					    &survey->others);
	survey->original = present;
	if (netdev->originals->changed[setting] &&
	    ((netdev->has_need[setting] && netdev->needs[setting] == present) ||
	     ibex_share_find(netdev->share_fd, setting, present, present, &same)))
		survey->original = netdev->originals->values[setting];
	return 0;
}

static int
move_setting(const struct ibex_port *port, const struct ibex_netdev *netdev,
	     enum ibex_netdev_setting setting, const struct survey *survey, uint64_t target)
{
	if (target != survey->present) {
		const int ret = write_setting(port, netdev->index, survey->name, setting, target);

		if (ret < 0)
			return ret;
	}
	netdev->originals->changed[setting] = target != survey->original;
	netdev->originals->values[setting] = survey->original;
	return 0;
}

static void
lock_netdev(const struct ibex_netdev *netdev)
{
	pthread_mutex_lock(&originals_lock);
	ibex_share_lock(netdev->share_fd);
}

static void
unlock_netdev(const struct ibex_netdev *netdev)
{
	ibex_share_unlock(netdev->share_fd);
	pthread_mutex_unlock(&originals_lock);
}

static struct ibex_netdev_originals *
hold_originals(unsigned int index)
{
	struct ibex_netdev_originals *chosen = all_originals;

	pthread_mutex_lock(&originals_lock);
	for (size_t i = 0; i < RTE_DIM(all_originals); i++) {
		if (all_originals[i].users == 0) {
			chosen = &all_originals[i];
		} else if (all_originals[i].index == index) {
			chosen = &all_originals[i];
			break;
		}
	}
	if (chosen->users == 0)
		*chosen = (struct ibex_netdev_originals){.index = index};
	chosen->users++;
	pthread_mutex_unlock(&originals_lock);
	return chosen;
}

int
ibex_netdev_open(struct ibex_port *port, struct ibex_netdev *netdev, struct rte_ether_addr *mac)
{
	const char *name = rte_ibmgmt_port_info(port->mgmt)->name;
	const unsigned int index = ibmgmt_port_netdev(port->mgmt, NULL);
	const unsigned int uplink = ibmgmt_port_unreachable_uplink(port->mgmt);
	/* ethdev's MTUs have 16 bits. */
	const uint32_t largest_mtu = UINT16_MAX - ibex_frame_length(0) - RTE_ETHER_CRC_LEN;
	struct ibmgmt_netdev state;
	int ret;

	if (uplink != 0) {
		PORT_LOG(
			ERR, port,
			"in switchdev mode the uplink is port %u of the RDMA device, and verbs ends at 255: have the firmware allow fewer VFs and subfunctions, or use legacy mode",
			uplink);
		return -ENOTSUP;
	}
	if (index == 0) {
		PORT_LOG(
			ERR, port,
			"%s has no netdev in this network namespace: move it here, or run in its own",
			name);
		return -ENODEV;
	}
	ret = ibmgmt_netdev_get(index, &state);
	if (ret < 0)
		return PORT_ERROR(port, -ret, "query the netdev of %s", name);
	ret = ibex_share_open(port);
	if (ret < 0)
		return ret;
	*netdev = (struct ibex_netdev){
		.index = index,
		.min_mtu = RTE_MAX(state.min_mtu, (uint32_t)RTE_ETHER_MIN_MTU),
		.max_mtu = state.max_mtu != 0 ? RTE_MIN(state.max_mtu, largest_mtu) : largest_mtu,
		.share_fd = ret,
		.originals = hold_originals(index),
	};
	if (mac != NULL)
		*mac = state.mac;
	return 0;
}

/* The value that a setting gets when this port no longer needs it. */
static uint64_t
released_value(enum ibex_netdev_setting setting, const struct survey *survey)
{
	const uint64_t kept = RTE_MIN(survey->others, survey->present);

	if (setting == IBEX_NETDEV_MAC || setting == IBEX_NETDEV_PAUSE)
		return survey->is_shared ? survey->present : survey->original;
	return RTE_MAX(survey->original, kept);
}

void
ibex_netdev_close(struct ibex_port *port, struct ibex_netdev *netdev)
{
	lock_netdev(netdev);
	for (enum ibex_netdev_setting setting = 0; setting < IBEX_NETDEV_SETTINGS; setting++) {
		struct survey survey;
		int ret;

		if (netdev->has_need[setting] && netdev->originals->changed[setting]) {
			ret = survey_setting(netdev, setting, &survey);
			if (ret == 0)
				move_setting(port, netdev, setting, &survey,
					     released_value(setting, &survey));
			else if (ret != -ENODEV)
				PORT_ERROR(port, -ret, "restore the netdev's settings");
		}
		/* A child of this process may keep the descriptor, and with it the locks. */
		ibex_share_withdraw(netdev->share_fd, setting);
	}
	netdev->originals->users--;
	unlock_netdev(netdev);
	close(netdev->share_fd);
}

/* A netdev can be replaced under a living RDMA device, as when mlx4_en is loaded again. */
static int
follow_netdev(struct ibex_port *port)
{
	struct ibex_netdev *netdev = &ibex_eth_of(port)->netdev;
	const unsigned int index = ibmgmt_port_netdev(port->mgmt, NULL);

	return index == 0 || index == netdev->index ? 0 : ibex_netdev_reopen(port);
}

int
ibex_netdev_reopen(struct ibex_port *port)
{
	struct ibex_netdev fresh;
	const int ret = ibex_netdev_open(port, &fresh, NULL);

	if (ret < 0)
		return ret;
	ibex_netdev_close(port, &ibex_eth_of(port)->netdev);
	ibex_eth_of(port)->netdev = fresh;
	return 0;
}

static int
change_setting(struct ibex_port *port, enum ibex_netdev_setting setting, uint64_t value,
	       bool at_least)
{
	struct ibex_netdev *netdev = &ibex_eth_of(port)->netdev;
	struct survey survey;
	uint64_t target = value;
	int ret = follow_netdev(port);

	if (ret < 0)
		return ret;
	lock_netdev(netdev);
	ret = survey_setting(netdev, setting, &survey);
	if (ret < 0) {
		PORT_ERROR(port, -ret, "query the netdev of %s",
			   rte_ibmgmt_port_info(port->mgmt)->name);
		goto unlock;
	}
	if (at_least) {
		target = released_value(setting, &survey);
		target = RTE_MIN(target, survey.present);
		target = RTE_MAX(target, value);
	} else if (setting == IBEX_NETDEV_MTU) {
		target = RTE_MIN(survey.present, survey.others);
		target = RTE_MAX(target, value);
	} else if (setting == IBEX_NETDEV_MAC && survey.is_shared && value != survey.others) {
		PORT_LOG(
			ERR, port,
			"another port uses the address of %s, and this function has only one: give both ports that address, or use another VF",
			survey.name);
		ret = -EBUSY;
		goto unlock;
	}
	ret = move_setting(port, netdev, setting, &survey, target);
	if (ret == 0) {
		netdev->has_need[setting] = true;
		netdev->needs[setting] = value;
		ibex_share_state(netdev->share_fd, setting, value);
	}
unlock:
	unlock_netdev(netdev);
	return ret;
}

int
ibex_netdev_require(struct ibex_port *port, enum ibex_netdev_setting setting, uint64_t value)
{
	return change_setting(port, setting, value, true);
}

int
ibex_netdev_set(struct ibex_port *port, enum ibex_netdev_setting setting, uint64_t value)
{
	return change_setting(port, setting, value, false);
}

int
ibex_netdev_set_mac(struct ibex_port *port, const struct rte_ether_addr *mac)
{
	return change_setting(port, IBEX_NETDEV_MAC, ibmgmt_mac_value(mac), false);
}

int
ibex_netdev_ethtool(const struct ibex_port *port, void *command)
{
	return ibmgmt_netdev_ethtool(ibmgmt_port_netdev(port->mgmt, NULL), command);
}
