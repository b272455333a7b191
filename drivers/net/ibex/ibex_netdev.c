/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/sockios.h>

#include <rte_string_fns.h>

#include "ibex_netdev.h"

static const char *
netdev_name(const struct ibex_port *port)
{
	return rte_ibmgmt_port_info(port->mgmt)->netdev;
}

static int
netdev_call(const struct ibex_port *port, unsigned long command, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int ret;

	if (fd < 0)
		return -errno;
	strlcpy(request->ifr_name, netdev_name(port), sizeof(request->ifr_name));
	ret = ioctl(fd, command, request) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

static int
netdev_get(const struct ibex_port *port, unsigned long command, struct ifreq *request)
{
	int ret = netdev_call(port, command, request);

	return ret < 0 ? ibex_refusal(port, -ret, "query %s", netdev_name(port)) : 0;
}

/* `words` are the change as `ip link set` takes it, which is the cure for a missing privilege. */
static int
netdev_set(const struct ibex_port *port, unsigned long command, struct ifreq *request,
	   const char *words)
{
	const char *name = netdev_name(port);
	int ret = netdev_call(port, command, request);

	if (ret == -EPERM)
		PORT_LOG(
			ERR, port,
			"changing %s needs CAP_NET_ADMIN: grant it, or first run: ip link set %s %s",
			name, name, words);
	else if (ret < 0)
		ibex_refusal(port, -ret, "set %s %s", name, words);
	return ret;
}

int
ibex_netdev_get_mac(const struct ibex_port *port, struct rte_ether_addr *mac)
{
	struct ifreq request = {0};
	int ret = netdev_get(port, SIOCGIFHWADDR, &request);

	memcpy(mac, request.ifr_hwaddr.sa_data, sizeof(*mac));
	return ret;
}

int
ibex_netdev_set_mac(const struct ibex_port *port, const struct rte_ether_addr *mac)
{
	struct ifreq request = {.ifr_hwaddr.sa_family = ARPHRD_ETHER};
	struct rte_ether_addr present;
	int ret = ibex_netdev_get_mac(port, &present);
	char words[64];

	if (ret < 0 || rte_is_same_ether_addr(&present, mac))
		return ret;
	memcpy(request.ifr_hwaddr.sa_data, mac, sizeof(*mac));
	snprintf(words, sizeof(words), "address " RTE_ETHER_ADDR_PRT_FMT,
		 RTE_ETHER_ADDR_BYTES(mac));
	return netdev_set(port, SIOCSIFHWADDR, &request, words);
}

int
ibex_netdev_get_mtu(const struct ibex_port *port)
{
	struct ifreq request = {0};
	int ret = netdev_get(port, SIOCGIFMTU, &request);

	return ret < 0 ? ret : request.ifr_mtu;
}

int
ibex_netdev_set_mtu(const struct ibex_port *port, uint16_t mtu)
{
	struct ifreq request = {.ifr_mtu = mtu};
	char words[64];

	snprintf(words, sizeof(words), "mtu %u", mtu);
	return netdev_set(port, SIOCSIFMTU, &request, words);
}

int
ibex_netdev_change_flags(const struct ibex_port *port, uint16_t set, uint16_t clear)
{
	struct ifreq request = {0};
	int ret = netdev_get(port, SIOCGIFFLAGS, &request);
	uint16_t present = request.ifr_flags;
	uint16_t wanted = (present | set) & ~clear;
	char words[64];

	if (ret < 0 || wanted == present)
		return ret;
	request.ifr_flags = wanted;
	snprintf(words, sizeof(words), "%s promisc %s allmulticast %s",
		 (wanted & IFF_UP) != 0 ? "up" : "down", (wanted & IFF_PROMISC) != 0 ? "on" : "off",
		 (wanted & IFF_ALLMULTI) != 0 ? "on" : "off");
	return netdev_set(port, SIOCSIFFLAGS, &request, words);
}

int
ibex_netdev_ethtool(const struct ibex_port *port, void *command)
{
	return netdev_call(port, SIOCETHTOOL, &(struct ifreq){.ifr_data = command});
}
