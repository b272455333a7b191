/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Each user's list of a port's counters, with that user's baselines. */

#include <stdlib.h>
#include <string.h>

#include "counters/sampler.h"

struct entry {
	const struct ibmgmt_tally *tally;
	uint64_t baseline; /* guarded by the sampler's lock */
	unsigned int counter; /* in the catalogue */
};

struct rte_ibmgmt_counters {
	pthread_rwlock_t moving; /* guards `sampler`, and the entries' way into it */
	struct ibmgmt_sampler *sampler;
	unsigned int count;
	struct entry entries[];
};

static unsigned int
catalogue_index(const struct rte_ibmgmt_counters *view, unsigned int index)
{
	return view->entries[index].counter;
}

static void
lock_sampler(struct rte_ibmgmt_counters *view)
{
	pthread_rwlock_rdlock(&view->moving);
	pthread_mutex_lock(&view->sampler->lock);
}

static void
unlock_sampler(struct rte_ibmgmt_counters *view)
{
	pthread_mutex_unlock(&view->sampler->lock);
	pthread_rwlock_unlock(&view->moving);
}

int
rte_ibmgmt_counters_open(struct rte_ibmgmt_port *port, struct rte_ibmgmt_counters **opened,
			 struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_counters *view =
		calloc(1, sizeof(*view) + ibmgmt_catalogue_size * sizeof(*view->entries));
	struct ibmgmt_sampler *sampler = port->sampler;
	int ret;

	if (view == NULL)
		return ibmgmt_no_memory(error);
	view->sampler = sampler;
	pthread_rwlock_init(&view->moving, NULL);
	pthread_mutex_lock(&sampler->lock);
	ret = ibmgmt_sampler_start(sampler, error);
	if (ret == 0)
		ibmgmt_sampler_refresh(sampler, ALL_SOURCES, RTE_IBMGMT_READ_NOW);
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		if (sampler->tallies[i].sampled != 0)
			view->entries[view->count++] =
				(struct entry){.tally = &sampler->tallies[i], .counter = i};
	pthread_mutex_unlock(&sampler->lock);
	if (ret == 0)
		*opened = view;
	else
		free(view);
	return ret;
}

void
rte_ibmgmt_counters_close(struct rte_ibmgmt_counters *view)
{
	free(view);
}

unsigned int
rte_ibmgmt_counters_count(const struct rte_ibmgmt_counters *view)
{
	return view->count;
}

const struct rte_ibmgmt_counter_info *
rte_ibmgmt_counters_info(const struct rte_ibmgmt_counters *view, unsigned int index)
{
	return index < view->count ? &ibmgmt_catalogue[catalogue_index(view, index)].info : NULL;
}

int
rte_ibmgmt_counters_find(const struct rte_ibmgmt_counters *view, const char *name)
{
	for (unsigned int i = 0; i < view->count; i++)
		if (strcmp(rte_ibmgmt_counters_info(view, i)->name, name) == 0)
			return i;
	return -ENOENT;
}

int
rte_ibmgmt_counters_read(struct rte_ibmgmt_counters *view, enum rte_ibmgmt_freshness freshness,
			 unsigned int first, unsigned int count, uint64_t *values)
{
	const struct entry *entries;
	unsigned int sources = 0;

	if (first > view->count || count > view->count - first)
		return -EINVAL;
	entries = &view->entries[first];
	lock_sampler(view);
	/* A reader of one counter, such as imissed, does not keep the other sources busy. */
	if (count == view->count || freshness != RTE_IBMGMT_READ_CACHED)
		sources = ALL_SOURCES;
	else
		for (unsigned int i = 0; i < count; i++)
			sources |= 1U << entries[i].tally->source;
	ibmgmt_sampler_refresh(view->sampler, sources, freshness);
	for (unsigned int i = 0; i < count; i++)
		values[i] = entries[i].tally->total - entries[i].baseline;
	unlock_sampler(view);
	return 0;
}

int
rte_ibmgmt_counters_status(struct rte_ibmgmt_counters *view, unsigned int index,
			   struct rte_ibmgmt_counter_status *status)
{
	if (index >= view->count)
		return -EINVAL;
	lock_sampler(view);
	ibmgmt_sampler_status(view->sampler, catalogue_index(view, index), status);
	unlock_sampler(view);
	return 0;
}

void
rte_ibmgmt_counters_reset(struct rte_ibmgmt_counters *view)
{
	lock_sampler(view);
	ibmgmt_sampler_refresh(view->sampler, ALL_SOURCES, RTE_IBMGMT_READ_NOW);
	for (unsigned int i = 0; i < view->count; i++)
		if (!ibmgmt_catalogue[view->entries[i].counter].is_level)
			view->entries[i].baseline = view->entries[i].tally->total;
	unlock_sampler(view);
}

void
ibmgmt_counters_from_zero(struct rte_ibmgmt_counters *view)
{
	lock_sampler(view);
	for (unsigned int i = 0; i < view->count; i++)
		view->entries[i].baseline = view->entries[i].tally->zero;
	unlock_sampler(view);
}

/* A reset clears some counters and not others, so each goes on from its first new sample. */
void
ibmgmt_counters_move(struct rte_ibmgmt_counters *view, struct rte_ibmgmt_port *port)
{
	struct ibmgmt_sampler *old = view->sampler, *sampler = port->sampler;
	struct rte_ibmgmt_error error;

	if (sampler == old)
		return;
	pthread_mutex_lock(&sampler->lock);
	if (ibmgmt_sampler_start(sampler, &error) == 0)
		ibmgmt_sampler_refresh(sampler, ALL_SOURCES, RTE_IBMGMT_READ_NOW);
	else
		IBMGMT_LOG(WARNING, "%s: the counters stand still: %s", port->info.name,
			   error.message);
	pthread_mutex_unlock(&sampler->lock);

	pthread_rwlock_wrlock(&view->moving);
	pthread_mutex_lock(&old->lock);
	pthread_mutex_lock(&sampler->lock);
	for (struct entry *entry = view->entries; entry < view->entries + view->count; entry++) {
		const struct ibmgmt_tally *tally = &sampler->tallies[entry->counter];

		if (!ibmgmt_catalogue[entry->counter].is_level)
			entry->baseline += tally->total - entry->tally->total;
		entry->tally = tally;
	}
	view->sampler = sampler;
	pthread_mutex_unlock(&sampler->lock);
	pthread_mutex_unlock(&old->lock);
	pthread_rwlock_unlock(&view->moving);
}
