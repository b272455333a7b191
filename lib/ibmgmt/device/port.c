/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What any layer may ask of an open port handle: its names, its netdev and its cached state. */

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "device/attributes.h"
#include "device/port_netdev.h"
#include "ibmgmt_netdev.h"

#define FATAL_EVENT_WAIT_MS 2000

int
ibmgmt_port_check_alive(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error)
{
	if (!port->failed)
		return 0;
	return ibmgmt_fail(error, -ENODEV,
			   "%s failed or was removed: open it again once it is back",
			   port->info.device);
}

void
ibmgmt_port_await_failure(const struct rte_ibmgmt_port *port)
{
	for (int waited_ms = 0; !port->failed && waited_ms < FATAL_EVENT_WAIT_MS; waited_ms++)
		rte_delay_us_sleep(1000);
}

const struct rte_ibmgmt_port_info *
rte_ibmgmt_port_info(const struct rte_ibmgmt_port *port)
{
	const struct ibmgmt_newer_info *newer = port->newer_info;

	return newer != NULL ? &newer->info : &port->info;
}

/*
 * A port keeps its netdev for as long as that exists, even when a bond fails over to another,
 * because each netdev has its own counters and settings.
 */
unsigned int
ibmgmt_port_netdev(struct rte_ibmgmt_port *port, char *name)
{
	struct rte_ibmgmt_port_info now = port->info;

	now.if_index = port->if_index;
	if (now.if_index == 0 || if_indextoname(now.if_index, now.netdev) == NULL) {
		const bool is_gone = now.if_index == 0 || errno == ENXIO;

		now.if_index = 0;
		now.netdev[0] = '\0';
		/* Another device may have taken the name of one that failed. */
		if (is_gone && !port->failed)
			ibmgmt_find_netdev(&now);
		if (now.if_index != 0)
			port->if_index = now.if_index;
	}
	if (name != NULL)
		strlcpy(name, now.netdev, IF_NAMESIZE);
	return now.if_index;
}

unsigned int
ibmgmt_port_unreachable_uplink(const struct rte_ibmgmt_port *port)
{
	return port->uplink > UINT8_MAX ? port->uplink : 0;
}

void
ibmgmt_port_cached_attr(struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr)
{
	pthread_mutex_lock(&port->cache.lock);
	*attr = port->cache.attr;
	pthread_mutex_unlock(&port->cache.lock);
}

int
ibmgmt_pkey_lookup(struct rte_ibmgmt_port *port, uint16_t *pkey)
{
	int index;

	pthread_mutex_lock(&port->cache.lock);
	if (*pkey == 0 && port->cache.pkey_count > 0)
		*pkey = port->cache.pkeys[0];
	index = ibmgmt_pkey_search(port->cache.pkeys, port->cache.pkey_count, *pkey);
	pthread_mutex_unlock(&port->cache.lock);
	return index;
}

/* General services MADs (GMPs) use the default partition, preferably as a full member. */
static uint16_t
locate_default_pkey(const struct rte_ibmgmt_port *port)
{
	const int index =
		ibmgmt_pkey_search(port->cache.pkeys, port->cache.pkey_count, IBMGMT_PKEY_DEFAULT);

	return RTE_MAX(index, 0);
}

uint16_t
ibmgmt_port_default_pkey_index(struct rte_ibmgmt_port *port)
{
	uint16_t index;

	pthread_mutex_lock(&port->cache.lock);
	index = locate_default_pkey(port);
	pthread_mutex_unlock(&port->cache.lock);
	return index;
}

uint16_t
ibmgmt_port_default_pkey(struct rte_ibmgmt_port *port)
{
	uint16_t pkey;

	pthread_mutex_lock(&port->cache.lock);
	pkey = port->cache.pkey_count > 0 ? port->cache.pkeys[locate_default_pkey(port)] : 0;
	pthread_mutex_unlock(&port->cache.lock);
	return pkey;
}
