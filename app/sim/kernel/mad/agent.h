/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's MAD layer, modelled on ib_umad and ib_mad of Linux 6.12. It runs in the daemon. */

#ifndef IBEX_SIM_AGENT_H
#define IBEX_SIM_AGENT_H

#include "fabric/fabric.h"
#include "lab/channel.h"

#define FILE_AGENTS 32 /* IB_UMAD_MAX_AGENTS in Linux's user_mad.c */

/* A MAD that waits for a response or, with RMPP, for acknowledgements. */
struct transaction {
	TAILQ_ENTRY(transaction) link;
	struct agent *agent;
	ib_user_mad_t *written; /* a copy of the buffer that the program wrote */
	size_t length; /* of the MAD in `written` */
	struct mad mad; /* the first, or only, segment */
	uint64_t deadline_ns;
	uint32_t retries_left;
	uint32_t segments; /* 0 without RMPP */
	uint32_t sent;
	uint32_t acknowledged;
	uint32_t window; /* the last segment that may be sent */
};

struct agent {
	LIST_ENTRY(agent) link;
	struct umad_file *file;
	struct node *node;
	uint32_t id; /* unique within the file */
	uint32_t high_tid; /* The upper half of its transaction IDs routes responses to it. */
	struct agent_request params;
	TAILQ_HEAD(, transaction) transactions;
	struct reassembly *reassemblies;
};

/* umad.c: queue a MAD for read(). `first` supplies the address, and `data` has all segments. */
void umad_deliver(const struct agent *agent, const struct mad *first, const void *data,
		  size_t length);
void umad_report_timeout(const struct transaction *transaction);

/* agent.c */
/* The caller allocates and fills in `agent`, and agent_unregister() frees it. */
int agent_register(struct agent *agent);
void agent_unregister(struct agent *agent);
/* Send a MAD that a program wrote. The caller has set only the address in `mad`. */
int agent_send(struct agent *agent, const ib_user_mad_t *written, size_t length, struct mad *mad);
/* The transaction that a response or an acknowledgement belongs to, or NULL. */
struct transaction *agent_find_transaction(const struct agent *agent, const struct mad *mad);
void transaction_end(struct transaction *transaction);

/* rmpp.c */
bool class_has_rmpp(uint8_t class);
/* The size of the headers that every segment repeats, as in ib_get_mad_data_offset(). */
size_t class_header_bytes(uint8_t class);
bool rmpp_is_active(const struct mad *mad);
void rmpp_start(struct transaction *transaction);
/* Send again from the first unacknowledged segment on. */
void rmpp_retransmit(struct transaction *transaction);
void rmpp_receive(struct agent *agent, const struct mad *mad);
void rmpp_cleanup(struct agent *agent);

static inline bool
agent_has_kernel_rmpp(const struct agent *agent)
{
	return agent->params.rmpp_version != 0 && !agent->params.user_rmpp;
}

#endif
