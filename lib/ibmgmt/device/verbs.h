/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The one verbs context of each RDMA device. ibmgmt_driver.h declares the driver's side of it. */

#ifndef IBMGMT_VERBS_H
#define IBMGMT_VERBS_H

#include <infiniband/verbs.h>

#include "device/port.h"

/* Take a reference to the context of the device that has this name now, and open it if need be. */
int ibmgmt_verbs_get_named(const char *device, struct ibv_context **context,
			   struct rte_ibmgmt_error *error);

bool ibmgmt_verbs_has_devx(const struct ibv_context *context);

/* Receives the events of one port, and IBV_EVENT_DEVICE_FATAL, after which no event follows. */
struct ibmgmt_verbs_listener {
	LIST_ENTRY(ibmgmt_verbs_listener) next;
	int port_num;
	void (*notify)(enum ibv_event_type type, void *arg); /* must not block */
	void *arg;
};

/* If the device has failed already, the listener is told so before this returns. */
void ibmgmt_verbs_listen(const struct ibv_context *context, struct ibmgmt_verbs_listener *listener);

/* Waits for a running call of the listener. */
void ibmgmt_verbs_unlisten(const struct ibv_context *context,
			   struct ibmgmt_verbs_listener *listener);

#endif /* IBMGMT_VERBS_H */
