/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_alarm.h>
#include <rte_cycles.h>

#include <ibmgmt_driver.h>

#include "ibex_link.h"
#include "ibex_service.h"

/* rte_eth_link_get() is documented to wait up to 9 s. */
#define LINK_WAIT_MS 9000
#define LINK_POLL_MS 50

static void
check_speed(struct ibex_port *port, const struct rte_eth_link *link)
{
	if (port->expected_speeds == 0 || link->link_status != RTE_ETH_LINK_UP ||
	    link->link_speed == RTE_ETH_SPEED_NUM_UNKNOWN ||
	    (rte_eth_speed_bitflag(link->link_speed, link->link_duplex) & port->expected_speeds) !=
		    0)
		return;
	port->expected_speeds = 0;
	PORT_LOG(WARNING, port,
		 "ignoring link_speeds, as the link runs at %u Mb/s: change it with %s",
		 link->link_speed,
		 port->link_type == IBEX_LINK_ETHERNET ? "ethtool -s" : "ibportstate");
}

/* The lock keeps an older reading from overwriting a newer one. */
static void
link_refresh(struct ibex_port *port)
{
	struct rte_eth_link link = {0};

	pthread_mutex_lock(&port->link_lock);
	if (ibex_port_is_removed(port) || ibex_link_ops(port)->link_get(port, &link) < 0)
		link = (struct rte_eth_link){.link_status = RTE_ETH_LINK_DOWN};
	rte_eth_linkstatus_set(ibex_eth_dev_of(port), &link);
	check_speed(port, &link);
	pthread_mutex_unlock(&port->link_lock);
}

void
ibex_link_expect_speeds(struct ibex_port *port, uint32_t link_speeds)
{
	pthread_mutex_lock(&port->link_lock);
	port->expected_speeds = link_speeds & ~RTE_ETH_LINK_SPEED_FIXED;
	pthread_mutex_unlock(&port->link_lock);
}

int
ibex_link_update(struct rte_eth_dev *dev, int wait_to_complete)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_eth_link link;

	for (int waited_ms = 0;; waited_ms += LINK_POLL_MS) {
		link_refresh(port);
		rte_eth_linkstatus_get(dev, &link);
		if (!wait_to_complete || link.link_status == RTE_ETH_LINK_UP ||
		    waited_ms >= LINK_WAIT_MS || !dev->data->dev_started ||
		    ibex_port_is_removed(port))
			return 0;
		rte_delay_us_sleep(LINK_POLL_MS * 1000);
	}
}

static void
raise_lsc_event(void *context)
{
	rte_eth_dev_callback_process(ibex_eth_dev_of(context), RTE_ETH_EVENT_INTR_LSC, NULL);
}

/*
 * The application's callback may stop the port, and stopping waits for the control thread. So an
 * alarm moves the callback to EAL's interrupt thread.
 */
void
ibex_link_report(struct ibex_port *port)
{
	link_refresh(port);
	if (__atomic_load_n(&port->wants_link_events, __ATOMIC_RELAXED))
		rte_eal_alarm_set(1, raise_lsc_event, port);
}

static void
report_failure(struct ibex_port *port)
{
	const bool gone = !ibmgmt_function_is_present(port->mgmt);

	PORT_LOG(ERR, port, "the device has %s",
		 gone ? "left: close the port" : "failed or is being reloaded: reset the port");
	__atomic_store_n(&port->function_gone, gone, __ATOMIC_RELEASE);
	__atomic_store_n(&port->removed, true, __ATOMIC_RELEASE);
	/* This stops the queues, so the bursts return 0 before the application gets the event. */
	ibex_service_run(port);
	link_refresh(port);
	if (!gone || __atomic_load_n(&port->wants_removal_events, __ATOMIC_RELAXED))
		rte_eth_dev_callback_process(
			ibex_eth_dev_of(port),
			gone ? RTE_ETH_EVENT_INTR_RMV : RTE_ETH_EVENT_INTR_RESET, NULL);
}

/* The application may close the port in its callback, so nothing uses the port after that. */
static void
on_port_event(struct rte_ibmgmt_port *mgmt __rte_unused, const struct rte_ibmgmt_event *event,
	      void *context)
{
	struct ibex_port *port = context;

	if (event->type == RTE_IBMGMT_EVENT_FATAL) {
		report_failure(port);
	} else if (ibex_link_ops(port)->on_event != NULL) {
		ibex_link_ops(port)->on_event(port, event);
	} else if (event->type == RTE_IBMGMT_EVENT_PORT_UP ||
		   event->type == RTE_IBMGMT_EVENT_PORT_DOWN) {
		link_refresh(port);
		if (__atomic_load_n(&port->wants_link_events, __ATOMIC_RELAXED))
			raise_lsc_event(port);
	}
}

int
ibex_link_subscribe(struct ibex_port *port)
{
	int ret = rte_ibmgmt_event_subscribe(port->mgmt, on_port_event, port);

	return ret < 0 ? PORT_ERROR(port, -ret, "subscribe to the port's events") : 0;
}

void
ibex_link_unsubscribe(struct ibex_port *port)
{
	rte_ibmgmt_event_unsubscribe(port->mgmt, on_port_event, port);
	/*
	 * Cancelling waits for a running callback, which may itself be stopping the port. The
	 * control thread can set new alarms until it has stopped, hence the second cancellation.
	 */
	rte_eal_alarm_cancel(raise_lsc_event, port);
	ibex_service_stop(port);
	rte_eal_alarm_cancel(raise_lsc_event, port);
}
