/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * rte_eth_dev_reset(). After a failure the port moves to its function's new RDMA device. It stays
 * itself: its counters, and what its medium has learnt, go with it.
 */

#include <rte_cycles.h>

#include <ibmgmt_cmd.h>
#include <ibmgmt_driver.h>

#include "port/ibex_guard.h"
#include "port/ibex_mp.h"

/* A reload takes a few seconds. Recovery from a firmware fault may need further calls. */
#define RETURN_WAIT_MS 5000
#define RETURN_POLL_MS 20

static int
await_return(struct ibex_port *port, struct rte_ibmgmt_port **mgmt)
{
	const uint64_t deadline =
		rte_get_timer_cycles() + rte_get_timer_hz() * RETURN_WAIT_MS / MS_PER_S;
	struct rte_ibmgmt_error error;
	int ret;

	while ((ret = ibmgmt_port_reopen(port->mgmt, mgmt, &error)) < 0) {
		if (ret == -EMEDIUMTYPE || !ibmgmt_function_is_present(port->mgmt)) {
			__atomic_store_n(&port->function_gone, true, __ATOMIC_RELEASE);
			PORT_LOG(ERR, port, "cannot reset (%s): bring it back, or close the port",
				 error.message);
			return -EIO;
		}
		if (rte_get_timer_cycles() > deadline) {
			PORT_LOG(ERR, port, "the device is not back yet (%s): reset the port again",
				 error.message);
			return -EAGAIN;
		}
		rte_delay_us_sleep(RETURN_POLL_MS * 1000);
	}
	return 0;
}

/* After a failure the port is as it was: on the dead device, and fit to be closed or reset. */
static int
move_port(struct ibex_port *port, struct rte_ibmgmt_port *mgmt)
{
	struct rte_ibmgmt_port *old_mgmt = port->mgmt;
	struct ibex_adapter old_adapter = port->adapter;
	int ret;

	port->mgmt = mgmt;
	ret = ibex_adapter_connect(port);
	if (ret == 0) {
		ret = port->medium->reopen(port);
		if (ret < 0)
			ibex_adapter_disconnect(&port->adapter);
	}
	if (ret < 0) {
		port->mgmt = old_mgmt;
		port->adapter = old_adapter;
		rte_ibmgmt_port_close(mgmt);
		return ret == -ENOMEM ? ret : -EAGAIN;
	}
	ibex_keys_renew(port);
	ibmgmt_counters_move(port->stats.hardware, mgmt);
	ibex_adapter_disconnect(&old_adapter);
	rte_ibmgmt_port_close(old_mgmt);
	return 0;
}

/* A failure may have come before the subscription, or its event may still be on its way. */
static bool
device_answers(const struct ibex_port *port)
{
	struct rte_ibmgmt_port_attr attr = {0};

	return rte_ibmgmt_port_query(port->mgmt, &attr, NULL) == 0;
}

static int
resume(struct ibex_port *port)
{
	int ret;

	__atomic_store_n(&port->removed, false, __ATOMIC_RELEASE);
	ret = ibex_link_subscribe(port);
	if (ret == 0 && !device_answers(port)) {
		PORT_LOG(ERR, port, "the device has failed anew: reset the port again");
		ret = -EAGAIN;
	}
	if (ret < 0) {
		__atomic_store_n(&port->removed, true, __ATOMIC_RELEASE);
		return ret;
	}
	ibex_primary_share_info(port);
	PORT_LOG(NOTICE, port, "back on %s", rte_ibmgmt_port_info(port->mgmt)->name);
	return ibex_link_update(ibex_dev_of(port), 0);
}

int
ibex_dev_reset(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_ibmgmt_port *mgmt;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return -EPERM;
	ibex_queues_free(dev);
	if (!ibex_port_is_removed(port) && device_answers(port))
		return 0;
	ibex_link_unsubscribe(port);
	__atomic_store_n(&port->removed, true, __ATOMIC_RELEASE);
	ret = await_return(port, &mgmt);
	if (ret < 0)
		return ret;
	/* ethdev remembers a removal, and would go on turning every error into -EIO. */
	__atomic_store_n(&port->function_gone, false, __ATOMIC_RELEASE);
	dev->state = RTE_ETH_DEV_ATTACHED;

	ibmgmt_ethdev_unbind(dev->data->port_id);
	ibex_guard_lock(dev);
	ret = move_port(port, mgmt);
	ibex_guard_unlock(dev);
	ibex_port_bind(port);
	return ret < 0 ? ret : resume(port);
}
