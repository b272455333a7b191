/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * ethdev's telemetry calls a port's read-only operations on threads that the application cannot
 * pause. The guard keeps those calls apart from a close or a reset of the port.
 */

#ifndef IBEX_GUARD_H
#define IBEX_GUARD_H

#include "ibex_port.h"

/* Allow guarded operations. */
void ibex_guard_open(const struct rte_eth_dev *dev);
/* Wait for the guarded operations that are running. Later ones return -ENODEV. */
void ibex_guard_close(const struct rte_eth_dev *dev);
/* The last step of a close: mark the port unused, before ethdev frees its data. */
void ibex_guard_retire(struct rte_eth_dev *dev);
/* Whether a port number is this driver's, from the opening to that step. This never waits. */
bool ibex_guard_covers(uint16_t port_id);

/* Make guarded operations wait, while the port changes what they read. */
void ibex_guard_lock(const struct rte_eth_dev *dev);
/* Returns false if the port is closed. Otherwise the caller must unlock. */
bool ibex_guard_lock_shared(const struct rte_eth_dev *dev);
void ibex_guard_unlock(const struct rte_eth_dev *dev);

/* The result of `call`, which may use the port. It must not call another guarded operation. */
#define IBEX_GUARDED(dev, call) \
	__extension__({ \
		int guarded_result = -ENODEV; \
\
		if (ibex_guard_lock_shared(dev)) { \
			guarded_result = (call); \
			ibex_guard_unlock(dev); \
		} \
		guarded_result; \
	})

#endif /* IBEX_GUARD_H */
