/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A sweep discovers the fabric or checks a known one, reads the counters, and names the nodes that
 * it will report. Each phase gives ports a step to take, the answer to a step may give more, and
 * the phase ends when none is left. All of it happens under the sweep's lock.
 */

#ifndef IBMGMT_SWEEP_H
#define IBMGMT_SWEEP_H

#include <rte_ibmgmt_sweep.h>

#include "sweep/fabric.h"

#define NS_PER_US 1000
#define SWEEP_DATA_COUNTERS (1U << RTE_IBMGMT_PERF_XMIT_DATA | 1U << RTE_IBMGMT_PERF_RCV_DATA)

struct sweep_step {
	const char *attribute;
	/* Call ibmgmt_sweep_send(), unless the answer is no longer wanted. */
	void (*ask)(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port);
	void (*answered)(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
			 const struct rte_ibmgmt_mad_reply *reply);
	/* May be NULL. */
	void (*failed)(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
		       const struct fabric_fault *fault);
	bool asks_port; /* the port's own node answers, not its peer or the SA */
};

struct sweep_finding {
	struct rte_ibmgmt_sweep_finding shown;
	struct fabric_port *port; /* while it is a draft */
};

struct sweep_findings {
	struct sweep_finding *items;
	unsigned int count, capacity;
};

enum sweep_phase {
	SWEEP_IDLE,
	SWEEP_CHECKING_LIDS,
	SWEEP_DISCOVERING,
	SWEEP_CHECKING_PKEYS,
	SWEEP_READING,
	SWEEP_CHECKING_GUIDS,
	SWEEP_NAMING,
	SWEEP_ENDED, /* until somebody waits for it */
};

struct rte_ibmgmt_sweep {
	struct rte_ibmgmt_port *port;
	pthread_mutex_t lock;
	pthread_cond_t ended;
	/* If set, the MAD thread calls it without the lock when a reply has ended the sweep. */
	void (*on_end)(void *arg);
	void *on_end_arg;

	struct rte_ibmgmt_sweep_config config;
	enum sweep_phase phase;
	uint64_t start_time, end_time;
	int result;
	struct rte_ibmgmt_error error;

	STAILQ_HEAD(, fabric_port) waiting;
	unsigned int outstanding, overdue;
	uint64_t requests;

	struct fabric *fabric; /* whole, or NULL */
	struct fabric *growing; /* during discovery */
	bool must_discover; /* no topology is known, or it has proved outdated */
	bool discovered; /* in this sweep */
	uint16_t pkey; /* of the PerfMgt requests */
	struct fabric_port origin; /* takes the first step, before there is a node */

	struct sweep_findings draft, findings;
};

void ibmgmt_sweep_queue(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
			const struct sweep_step *step);
void ibmgmt_sweep_send(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
		       struct rte_ibmgmt_mad_request *request);

/* Send a Get to the port's node, by its directed route. */
void ibmgmt_sweep_send_smp(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
			   uint16_t attribute, uint32_t modifier);

/* End the sweep, once what is on the wire has come back. */
void ibmgmt_sweep_fail(struct rte_ibmgmt_sweep *sweep, int code, const char *format, ...)
	__rte_format_printf(3, 4);

void ibmgmt_sweep_discover(struct rte_ibmgmt_sweep *sweep);

/* Put what discovery has found in the place of the earlier topology. */
void ibmgmt_sweep_adopt_topology(struct rte_ibmgmt_sweep *sweep);

/* Both set must_discover where the known topology no longer holds. */
void ibmgmt_sweep_check_lids(struct rte_ibmgmt_sweep *sweep);
void ibmgmt_sweep_check_guids(struct rte_ibmgmt_sweep *sweep);

/* Give a counter_fault to each port that would drop a PerfMgt request for its P_Key. */
void ibmgmt_sweep_check_pkeys(struct rte_ibmgmt_sweep *sweep);

void ibmgmt_sweep_read_counters(struct rte_ibmgmt_sweep *sweep);
/* The `failed` of a step without which the counters of a port's node cannot be read. */
void ibmgmt_sweep_miss_counters(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
				const struct fabric_fault *fault);

/* Add a finding to the draft. Returns NULL, and fails the sweep, without memory. */
struct rte_ibmgmt_sweep_finding *ibmgmt_sweep_note(struct rte_ibmgmt_sweep *sweep,
						   struct fabric_port *port,
						   enum rte_ibmgmt_sweep_kind kind);

/* Add the findings that only the whole fabric shows. */
void ibmgmt_sweep_judge(struct rte_ibmgmt_sweep *sweep);

void ibmgmt_sweep_name_findings(struct rte_ibmgmt_sweep *sweep);

/* Turn the draft into the findings. */
void ibmgmt_sweep_publish(struct rte_ibmgmt_sweep *sweep);

/* End the sweeps that commands began on a port. */
void ibmgmt_sweep_commands_destroy(struct rte_ibmgmt_port *port);

#endif /* IBMGMT_SWEEP_H */
