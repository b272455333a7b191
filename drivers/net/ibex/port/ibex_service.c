/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The control thread of a started port. It polls, because a burst may not make a system call. */

#include <rte_cycles.h>

#include "ibex_port.h"

#define SYNC_TIMEOUT_MS 1000

static ibex_thread_result_t
control_run(void *context)
{
	struct ibex_port *port = context;

	while (__atomic_load_n(&port->control_running, __ATOMIC_ACQUIRE)) {
		ibex_queues_serve(port);
		__atomic_fetch_add(&port->control_passes, 1, __ATOMIC_SEQ_CST);
		ibex_async_wait(port, port->medium->serve(port) ? 0 : IBEX_CONTROL_PERIOD_MS);
	}
	return 0;
}

int
ibex_control_start(struct ibex_port *port)
{
	char name[RTE_MAX_THREAD_NAME_LEN];
	int ret = ibex_async_open(port);

	if (ret < 0)
		return ret;
	snprintf(name, sizeof(name), "ibex-ctl-%u", port->data->port_id);
	port->control_running = true;
	ret = ibex_thread_create(&port->control_thread, name, control_run, port);
	if (ret == 0)
		return 0;
	port->control_running = false;
	PORT_LOG(ERR, port, "cannot start the control thread (%s): see ulimit -u", strerror(-ret));
	return ret;
}

void
ibex_control_sync(const struct ibex_port *port)
{
	uint32_t start = __atomic_load_n(&port->control_passes, __ATOMIC_SEQ_CST);

	/* The first pass to end may have begun too early. */
	for (int waited_ms = 0; waited_ms < SYNC_TIMEOUT_MS; waited_ms++) {
		if (!__atomic_load_n(&port->control_running, __ATOMIC_ACQUIRE) ||
		    __atomic_load_n(&port->control_passes, __ATOMIC_ACQUIRE) - start >= 2)
			return;
		rte_delay_us_sleep(1000);
	}
}

void
ibex_control_stop(struct ibex_port *port)
{
	if (__atomic_exchange_n(&port->control_running, false, __ATOMIC_ACQ_REL))
		ibex_thread_join(port->control_thread);
}
