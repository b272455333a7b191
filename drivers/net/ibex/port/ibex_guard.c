/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_cycles.h>

#include "ibex_guard.h"

/* ethdev takes only microseconds from validating a port to its last use of the port. */
#define RETIRE_GRACE_US 5000

/* These are not in dev_private, which ethdev frees even while a thread waits for the lock. */
static struct guard {
	pthread_rwlock_t lock;
	bool open;
	bool in_use;
} guards[RTE_MAX_ETHPORTS] = {
	/* With the default kind of lock, overlapping readers would starve a writer. */
	[0 ... RTE_MAX_ETHPORTS - 1] = {.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP},
};

static struct guard *
guard_of(const struct rte_eth_dev *dev)
{
	return &guards[dev - rte_eth_devices];
}

void
ibex_guard_lock(const struct rte_eth_dev *dev)
{
	pthread_rwlock_wrlock(&guard_of(dev)->lock);
}

void
ibex_guard_unlock(const struct rte_eth_dev *dev)
{
	pthread_rwlock_unlock(&guard_of(dev)->lock);
}

bool
ibex_guard_lock_shared(const struct rte_eth_dev *dev)
{
	struct guard *guard = guard_of(dev);

	pthread_rwlock_rdlock(&guard->lock);
	if (guard->open)
		return true;
	pthread_rwlock_unlock(&guard->lock);
	return false;
}

static void
set_open(const struct rte_eth_dev *dev, bool open)
{
	ibex_guard_lock(dev);
	guard_of(dev)->open = open;
	ibex_guard_unlock(dev);
}

void
ibex_guard_open(const struct rte_eth_dev *dev)
{
	__atomic_store_n(&guard_of(dev)->in_use, true, __ATOMIC_RELAXED);
	set_open(dev, true);
}

bool
ibex_guard_covers(uint16_t port_id)
{
	return __atomic_load_n(&guards[port_id].in_use, __ATOMIC_RELAXED);
}

void
ibex_guard_close(const struct rte_eth_dev *dev)
{
	set_open(dev, false);
}

/*
 * rte_eth_dev_release_port() marks a port unused and clears its operations and data in one step,
 * so a thread that has just found the port valid would follow a null pointer inside ethdev. With
 * a pause between the two, such a thread finishes first. ethdev sends no event for an unused port.
 */
void
ibex_guard_retire(struct rte_eth_dev *dev)
{
	rte_eth_dev_callback_process(dev, RTE_ETH_EVENT_DESTROY, NULL);
	ibex_guard_lock(dev);
	dev->state = RTE_ETH_DEV_UNUSED;
	ibex_guard_unlock(dev);
	rte_delay_us_sleep(RETIRE_GRACE_US);
	__atomic_store_n(&guard_of(dev)->in_use, false, __ATOMIC_RELAXED);
}
