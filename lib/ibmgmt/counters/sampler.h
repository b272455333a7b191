/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Keeps a port's counters current, with one thread for each source so that none stalls another. */

#ifndef IBMGMT_SAMPLER_H
#define IBMGMT_SAMPLER_H

#include "counters/catalogue.h"

#define ALL_SOURCES ((1U << SOURCE_COUNT) - 1)

/* One counter of the catalogue, on one port. */
struct ibmgmt_tally {
	uint64_t total; /* widened, in the catalogue's unit; it never falls */
	uint64_t zero; /* the total when the hardware's counter was last cleared */
	uint64_t raw; /* as last read */
	uint64_t sampled; /* when; 0 if no source has ever delivered it */
	uint8_t source; /* that last did */
	uint8_t valid; /* a bit for each source whose latest sample has it */
	uint8_t saturated; /* a bit for each of those that has stopped counting */
	bool device_failed; /* since it was sampled */
};

struct ibmgmt_feed {
	struct ibmgmt_sampler *sampler;
	enum ibmgmt_source_id source;
	ibex_thread_t thread;
	bool has_thread;
	struct ibmgmt_reading *readings; /* the thread's own */
	pthread_cond_t wake;

	bool needed; /* it may have something that the better sources do not deliver */
	bool busy;
	uint64_t demand; /* somebody wants a sample begun no earlier than this */
	uint64_t began; /* the latest sample, or 0 */
	uint64_t complete; /* when the latest finished sample began, or 0 */
	uint64_t ended; /* and when it ended */
	uint64_t backoff_ns; /* 0 unless it delivers nothing */
	uint64_t not_before;
	int result; /* of the latest finished sample */
	struct rte_ibmgmt_error error;
};

struct ibmgmt_sampler {
	struct rte_ibmgmt_port *port;
	pthread_mutex_t lock; /* never held while a source is read */
	pthread_cond_t sampled;
	bool stopping;
	struct ibmgmt_feed feeds[SOURCE_COUNT];
	struct ibmgmt_tally tallies[]; /* parallel to the catalogue */
};

/* Nothing is read, and no thread runs, until ibmgmt_sampler_start(). */
struct ibmgmt_sampler *ibmgmt_sampler_create(struct rte_ibmgmt_port *port);
void ibmgmt_sampler_destroy(struct ibmgmt_sampler *sampler);

/* Let a sampler that has not started count on from where an earlier one of its port has got to. */
void ibmgmt_sampler_inherit(struct ibmgmt_sampler *sampler, struct ibmgmt_sampler *earlier);

/* These three need the sampler's lock. `sources` has a bit for each source of interest. */
int ibmgmt_sampler_start(struct ibmgmt_sampler *sampler, struct rte_ibmgmt_error *error);
void ibmgmt_sampler_refresh(struct ibmgmt_sampler *sampler, unsigned int sources,
			    enum rte_ibmgmt_freshness freshness);
void ibmgmt_sampler_status(const struct ibmgmt_sampler *sampler, unsigned int counter,
			   struct rte_ibmgmt_counter_status *status);

/* Whether a source that the port needs is in trouble, and which. It takes the lock. */
bool ibmgmt_sampler_trouble(struct ibmgmt_sampler *sampler, enum ibmgmt_source_id source,
			    struct rte_ibmgmt_error *trouble);

/* view.c: count from the last clearing of each counter in the hardware, as of the latest sample. */
void ibmgmt_counters_from_zero(struct rte_ibmgmt_counters *view);

#endif /* IBMGMT_SAMPLER_H */
