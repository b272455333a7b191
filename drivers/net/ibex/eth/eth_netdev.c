/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Changes to the netdev's settings, coordinated with all other ports that use the same netdev.
 *
 * A port claims the value that it needs for a setting. The claim is a shared lock on one byte of
 * its RDMA port's directory in sysfs, at an offset that encodes the setting and the value. Such
 * locks need no file of their own, and they end with their process. Any user can take one, so a
 * claim may prevent a change, but must never make the driver write a value.
 */

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include <linux/ethtool.h>

#include <rte_cycles.h>

#include <ibmgmt_netdev.h>

#include "eth.h"

/* The widest setting is a MAC address. */
#define MAX_CLAIM (RTE_BIT64(48) - 1)
/* Changing the MTU takes a second or two, because the kernel recreates the netdev's queues. */
#define LOCK_WAIT_MS 5000

/*
 * A netdev's settings before this process changed them. All ports of the process share this, and
 * the last one that claims a changed setting restores it.
 */
struct ibex_eth_netdev_originals {
	unsigned int index;
	unsigned int users;
	bool changed[IBEX_ETH_NETDEV_SETTINGS];
	uint64_t values[IBEX_ETH_NETDEV_SETTINGS];
};

/* A port that moves to a new netdev holds two entries for a moment. */
static struct ibex_eth_netdev_originals all_originals[2 * RTE_MAX_ETHPORTS];
static pthread_mutex_t originals_lock = PTHREAD_MUTEX_INITIALIZER;

struct setting_state {
	char name[IF_NAMESIZE]; /* of the netdev */
	uint64_t current;
	uint64_t original; /* the value that it would have without this process */
	bool claimed_by_others;
	uint64_t others; /* the largest claim of another port, or 0 */
};

static const struct {
	const char *keyword; /* in `ip link set` */
	uint32_t flag;
} settings[IBEX_ETH_NETDEV_SETTINGS] = {
	[IBEX_ETH_NETDEV_MAC] = {"address", 0},
	[IBEX_ETH_NETDEV_PROMISCUOUS] = {"promisc", IFF_PROMISC},
	[IBEX_ETH_NETDEV_ALL_MULTICAST] = {"allmulticast", IFF_ALLMULTI},
	[IBEX_ETH_NETDEV_MTU] = {"mtu", 0},
	[IBEX_ETH_NETDEV_UP] = {"up", IFF_UP},
};

static off_t
claim_offset(unsigned int setting, uint64_t value)
{
	return setting * (MAX_CLAIM + 1) + value;
}

static struct flock
claim_range(unsigned int setting, uint64_t low, uint64_t high, short type)
{
	return (struct flock){
		.l_type = type, .l_start = claim_offset(setting, low), .l_len = high - low + 1};
}

/* Returns a descriptor for the functions below, or a negative errno. */
static int
claims_open(const struct ibex_port *port)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/ports/%u", port->dev->context->device->ibdev_path,
		 port->port_num);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? PORT_ERROR(port, errno, "open %s", path) : fd;
}

/*
 * Keep other ports from reading or changing the netdev. After LOCK_WAIT_MS this goes on without the
 * lock, because a process that was suspended while holding it must not block this one forever.
 */
static void
claims_lock(int fd)
{
	for (int waited_ms = 0; waited_ms < LOCK_WAIT_MS; waited_ms++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		rte_delay_us_sleep(1000);
	}
}

static void
claim_release(int fd, unsigned int setting)
{
	struct flock all = claim_range(setting, 0, MAX_CLAIM, F_UNLCK);

	fcntl(fd, F_OFD_SETLK, &all);
}

/* This replaces the port's earlier claim on the setting. */
static void
claim_publish(int fd, unsigned int setting, uint64_t value)
{
	struct flock byte = claim_range(setting, value, value, F_RDLCK);

	claim_release(fd, setting);
	fcntl(fd, F_OFD_SETLK, &byte);
}

/*
 * Find the largest value from `low` to `high` that another port claims; false if there is none.
 * F_OFD_GETLK reports an arbitrary lock in the range, so the search continues above each result.
 */
static bool
claim_find(int fd, unsigned int setting, uint64_t low, uint64_t high, uint64_t *value)
{
	bool found = false;

	while (low <= high) {
		struct flock lock = claim_range(setting, low, high, F_WRLCK);

		if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK || lock.l_len != 1)
			break;
		*value = lock.l_start - claim_offset(setting, 0);
		low = *value + 1;
		found = true;
	}
	return found;
}

static struct rte_ether_addr
mac_of_value(uint64_t value)
{
	struct rte_ether_addr mac;

	for (size_t i = RTE_ETHER_ADDR_LEN; i-- > 0; value >>= CHAR_BIT)
		mac.addr_bytes[i] = value;
	return mac;
}

static int
read_setting(unsigned int index, enum ibex_eth_netdev_setting setting, struct setting_state *state)
{
	struct ethtool_pauseparam pause = {.cmd = ETHTOOL_GPAUSEPARAM};
	struct ibmgmt_netdev kernel;
	int ret = ibmgmt_netdev_get(index, &kernel);

	memcpy(state->name, kernel.name, sizeof(state->name));
	if (setting == IBEX_ETH_NETDEV_MAC) {
		state->current = ibmgmt_mac_value(&kernel.mac);
	} else if (setting == IBEX_ETH_NETDEV_MTU) {
		state->current = kernel.mtu;
	} else if (setting == IBEX_ETH_NETDEV_PAUSE) {
		ret = ret ?: ibmgmt_netdev_ethtool(index, &pause);
		state->current = (pause.rx_pause ? IBEX_ETH_PAUSE_RX : 0) |
				 (pause.tx_pause ? IBEX_ETH_PAUSE_TX : 0);
	} else {
		state->current = (kernel.flags & settings[setting].flag) != 0;
	}
	return ret;
}

static int
write_pause(const struct ibex_port *port, unsigned int index, const char *name, uint64_t value)
{
	struct ethtool_pauseparam pause = {
		.cmd = ETHTOOL_SPAUSEPARAM,
		.rx_pause = (value & IBEX_ETH_PAUSE_RX) != 0,
		.tx_pause = (value & IBEX_ETH_PAUSE_TX) != 0,
	};
	const int ret = ibmgmt_netdev_ethtool(index, &pause);

	if (ret == -EPERM)
		PORT_LOG(ERR, port, "cannot set flow control: run as root, or with CAP_NET_ADMIN");
	else if (ret < 0)
		PORT_ERROR(port, -ret, "set flow control on %s", name);
	return ret;
}

/* The error message gives the `ip link set` command that a privileged user can run instead. */
static int
write_setting(const struct ibex_port *port, unsigned int index, const char *name,
	      enum ibex_eth_netdev_setting setting, uint64_t value)
{
	struct ibmgmt_netdev_change change = {.flags_mask = settings[setting].flag,
					      .flags = value != 0 ? settings[setting].flag : 0};
	const char *keyword = settings[setting].keyword;
	char arguments[64];
	int ret;

	switch (setting) {
	case IBEX_ETH_NETDEV_PAUSE:
		return write_pause(port, index, name, value);
	case IBEX_ETH_NETDEV_MAC:
		change.mac = mac_of_value(value);
		snprintf(arguments, sizeof(arguments), "%s " RTE_ETHER_ADDR_PRT_FMT, keyword,
			 RTE_ETHER_ADDR_BYTES(&change.mac));
		break;
	case IBEX_ETH_NETDEV_MTU:
		change.mtu = value;
		snprintf(arguments, sizeof(arguments), "%s %" PRIu64, keyword, value);
		break;
	case IBEX_ETH_NETDEV_UP:
		snprintf(arguments, sizeof(arguments), "%s", value != 0 ? keyword : "down");
		break;
	default:
		snprintf(arguments, sizeof(arguments), "%s %s", keyword, value != 0 ? "on" : "off");
	}
	ret = ibmgmt_netdev_set(index, &change);
	if (ret == -EPERM)
		PORT_LOG(
			ERR, port,
			"changing %s needs CAP_NET_ADMIN: grant it, or first run: ip link set %s %s",
			name, name, arguments);
	else if (ret < 0)
		PORT_ERROR(port, -ret, "set %s %s", name, arguments);
	return ret;
}

/* If no port claims the current value, somebody else has set it, and it becomes the original. */
static int
get_setting_state(const struct ibex_eth_netdev *netdev, enum ibex_eth_netdev_setting setting,
		  struct setting_state *state)
{
	const int ret = read_setting(netdev->index, setting, state);
	const uint64_t current = state->current;
	uint64_t unused;

	if (ret < 0)
		return ret;
	state->others = 0;
	state->claimed_by_others =
		claim_find(netdev->claims_fd, setting, 0, MAX_CLAIM, &state->others);
	state->original = current;
	if (netdev->originals->changed[setting] &&
	    ((netdev->has_claim[setting] && netdev->claims[setting] == current) ||
	     claim_find(netdev->claims_fd, setting, current, current, &unused)))
		state->original = netdev->originals->values[setting];
	return 0;
}

static int
apply_setting(const struct ibex_port *port, const struct ibex_eth_netdev *netdev,
	      enum ibex_eth_netdev_setting setting, const struct setting_state *state,
	      uint64_t new_value)
{
	if (new_value != state->current) {
		const int ret = write_setting(port, netdev->index, state->name, setting, new_value);

		if (ret < 0)
			return ret;
	}
	netdev->originals->changed[setting] = new_value != state->original;
	netdev->originals->values[setting] = state->original;
	return 0;
}

static void
lock_netdev(const struct ibex_eth_netdev *netdev)
{
	pthread_mutex_lock(&originals_lock);
	claims_lock(netdev->claims_fd);
}

static void
unlock_netdev(const struct ibex_eth_netdev *netdev)
{
	flock(netdev->claims_fd, LOCK_UN);
	pthread_mutex_unlock(&originals_lock);
}

static struct ibex_eth_netdev_originals *
originals_get(unsigned int index)
{
	struct ibex_eth_netdev_originals *chosen = all_originals;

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
		*chosen = (struct ibex_eth_netdev_originals){.index = index};
	chosen->users++;
	pthread_mutex_unlock(&originals_lock);
	return chosen;
}

int
ibex_eth_netdev_open(struct ibex_port *port, struct ibex_eth_netdev *netdev,
		     struct rte_ether_addr *mac)
{
	const char *name = rte_ibmgmt_port_info(port->mgmt)->name;
	const unsigned int index = ibmgmt_port_netdev(port->mgmt, NULL);
	const unsigned int uplink = ibmgmt_port_unreachable_uplink(port->mgmt);
	/* ethdev's MTUs have 16 bits. */
	const uint32_t largest_mtu = UINT16_MAX - ibex_frame_length(0) - RTE_ETHER_CRC_LEN;
	struct ibmgmt_netdev kernel;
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
	ret = ibmgmt_netdev_get(index, &kernel);
	if (ret < 0)
		return PORT_ERROR(port, -ret, "query the netdev of %s", name);
	ret = claims_open(port);
	if (ret < 0)
		return ret;
	*netdev = (struct ibex_eth_netdev){
		.index = index,
		.min_mtu = RTE_MAX(kernel.min_mtu, (uint32_t)RTE_ETHER_MIN_MTU),
		.max_mtu = kernel.max_mtu != 0 ? RTE_MIN(kernel.max_mtu, largest_mtu) : largest_mtu,
		.claims_fd = ret,
		.originals = originals_get(index),
	};
	if (mac != NULL)
		*mac = kernel.mac;
	return 0;
}

/* The value that a setting gets once this port has released its claim. */
static uint64_t
released_value(enum ibex_eth_netdev_setting setting, const struct setting_state *state)
{
	const uint64_t kept = RTE_MIN(state->others, state->current);

	if (setting == IBEX_ETH_NETDEV_MAC || setting == IBEX_ETH_NETDEV_PAUSE)
		return state->claimed_by_others ? state->current : state->original;
	return RTE_MAX(state->original, kept);
}

void
ibex_eth_netdev_close(struct ibex_port *port, struct ibex_eth_netdev *netdev)
{
	lock_netdev(netdev);
	for (enum ibex_eth_netdev_setting setting = 0; setting < IBEX_ETH_NETDEV_SETTINGS;
	     setting++) {
		struct setting_state state;
		int ret;

		if (netdev->has_claim[setting] && netdev->originals->changed[setting]) {
			ret = get_setting_state(netdev, setting, &state);
			if (ret == 0)
				apply_setting(port, netdev, setting, &state,
					      released_value(setting, &state));
			else if (ret != -ENODEV)
				PORT_ERROR(port, -ret, "restore the netdev's settings");
		}
		/* close() is not enough: a child process may keep the descriptor and its locks. */
		claim_release(netdev->claims_fd, setting);
	}
	netdev->originals->users--;
	unlock_netdev(netdev);
	close(netdev->claims_fd);
}

/* The netdev can be replaced while the RDMA device stays, as when mlx4_en is reloaded. */
static int
reopen_if_replaced(struct ibex_port *port)
{
	struct ibex_eth_netdev *netdev = &ibex_eth_of(port)->netdev;
	const unsigned int index = ibmgmt_port_netdev(port->mgmt, NULL);

	return index == 0 || index == netdev->index ? 0 : ibex_eth_netdev_reopen(port);
}

int
ibex_eth_netdev_reopen(struct ibex_port *port)
{
	struct ibex_eth_netdev fresh;
	const int ret = ibex_eth_netdev_open(port, &fresh, NULL);

	if (ret < 0)
		return ret;
	ibex_eth_netdev_close(port, &ibex_eth_of(port)->netdev);
	ibex_eth_of(port)->netdev = fresh;
	return 0;
}

/*
 * With `at_least`, `value` is a lower bound: the setting goes no lower than its original value or
 * than other ports need, but is raised only as far as `value`.
 */
static int
change_setting(struct ibex_port *port, enum ibex_eth_netdev_setting setting, uint64_t value,
	       bool at_least)
{
	struct ibex_eth_netdev *netdev = &ibex_eth_of(port)->netdev;
	struct setting_state state;
	uint64_t new_value = value;
	int ret = reopen_if_replaced(port);

	if (ret < 0)
		return ret;
	lock_netdev(netdev);
	ret = get_setting_state(netdev, setting, &state);
	if (ret < 0) {
		PORT_ERROR(port, -ret, "query the netdev of %s",
			   rte_ibmgmt_port_info(port->mgmt)->name);
		goto unlock;
	}
	if (at_least) {
		new_value = released_value(setting, &state);
		new_value = RTE_MIN(new_value, state.current);
		new_value = RTE_MAX(new_value, value);
	} else if (setting == IBEX_ETH_NETDEV_MTU) {
		new_value = RTE_MIN(state.current, state.others);
		new_value = RTE_MAX(new_value, value);
	} else if (setting == IBEX_ETH_NETDEV_MAC && state.claimed_by_others &&
		   value != state.others) {
		PORT_LOG(
			ERR, port,
			"another port uses the address of %s, and this function has only one: give both ports that address, or use another VF",
			state.name);
		ret = -EBUSY;
		goto unlock;
	}
	ret = apply_setting(port, netdev, setting, &state, new_value);
	if (ret == 0) {
		netdev->has_claim[setting] = true;
		netdev->claims[setting] = value;
		claim_publish(netdev->claims_fd, setting, value);
	}
unlock:
	unlock_netdev(netdev);
	return ret;
}

int
ibex_eth_netdev_require(struct ibex_port *port, enum ibex_eth_netdev_setting setting,
			uint64_t value)
{
	return change_setting(port, setting, value, true);
}

int
ibex_eth_netdev_set(struct ibex_port *port, enum ibex_eth_netdev_setting setting, uint64_t value)
{
	return change_setting(port, setting, value, false);
}

int
ibex_eth_netdev_set_mac(struct ibex_port *port, const struct rte_ether_addr *mac)
{
	return change_setting(port, IBEX_ETH_NETDEV_MAC, ibmgmt_mac_value(mac), false);
}
