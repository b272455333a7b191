/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_LINK_WATCH_H
#define IBMGMT_LINK_WATCH_H

#include "base/loop.h"

struct ibmgmt_link_watch {
	struct ibmgmt_watch watch;
	int fd;
	int index;
	void (*notify)(void *arg);
	void *arg;
};

/*
 * Call `notify` on the event loop whenever the netdev with this index may have changed. The watch
 * must be stopped also after a failure.
 */
int ibmgmt_link_watch_start(struct ibmgmt_link_watch *watch, unsigned int index,
			    void (*notify)(void *arg), void *arg);

/* The watch may be zeroed. */
void ibmgmt_link_watch_stop(struct ibmgmt_link_watch *watch);

#endif /* IBMGMT_LINK_WATCH_H */
