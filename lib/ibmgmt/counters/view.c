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
};

struct rte_ibmgmt_counters {
	struct ibmgmt_sampler *sampler;
	unsigned int count;
	struct entry entries[];
};

static unsigned int
catalogue_index(const struct rte_ibmgmt_counters *view, unsigned int index)
{
	return view->entries[index].tally - view->sampler->tallies;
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
	pthread_mutex_lock(&sampler->lock);
	ret = ibmgmt_sampler_start(sampler, error);
	if (ret == 0)
		ibmgmt_sampler_refresh(sampler, ALL_SOURCES, RTE_IBMGMT_READ_NOW);
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		if (sampler->tallies[i].sampled != 0)
			view->entries[view->count++].tally = &sampler->tallies[i];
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
	pthread_mutex_lock(&view->sampler->lock);
	/* A reader of one counter, such as imissed, does not keep the other sources busy. */
	if (count == view->count || freshness == RTE_IBMGMT_READ_NOW)
		sources = ALL_SOURCES;
	else
		for (unsigned int i = 0; i < count; i++)
			sources |= 1U << entries[i].tally->source;
	ibmgmt_sampler_refresh(view->sampler, sources, freshness);
	for (unsigned int i = 0; i < count; i++)
		values[i] = entries[i].tally->total - entries[i].baseline;
	pthread_mutex_unlock(&view->sampler->lock);
	return 0;
}

int
rte_ibmgmt_counters_status(struct rte_ibmgmt_counters *view, unsigned int index,
			   struct rte_ibmgmt_counter_status *status)
{
	if (index >= view->count)
		return -EINVAL;
	pthread_mutex_lock(&view->sampler->lock);
	ibmgmt_sampler_status(view->sampler, catalogue_index(view, index), status);
	pthread_mutex_unlock(&view->sampler->lock);
	return 0;
}

void
rte_ibmgmt_counters_reset(struct rte_ibmgmt_counters *view)
{
	pthread_mutex_lock(&view->sampler->lock);
	ibmgmt_sampler_refresh(view->sampler, ALL_SOURCES, RTE_IBMGMT_READ_NOW);
	for (unsigned int i = 0; i < view->count; i++)
		view->entries[i].baseline = view->entries[i].tally->total;
	pthread_mutex_unlock(&view->sampler->lock);
}
