/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdlib.h>
#include <string.h>

#include "counters/sampler.h"
#include "device/events.h"

#define MIN_AGE_NS (100 * NS_PER_MS)
/* A 32-bit packet counter takes some seconds to wrap, even at 800 Gb/s. */
#define PERIOD_NS (1000 * NS_PER_MS)
#define RECENT_WAIT_NS (20 * NS_PER_MS)
/* How long a forced sample is waited for. A source that takes longer counts as stuck. */
#define STUCK_NS (2000 * NS_PER_MS)
#define BYTES_PER_WORD 4
/* Traffic between the functions of one adapter may be faster than a slow link, or none. */
#define LEAST_RATE_MBPS 100000U
#define SHORTEST_PACKET_BITS 512
/* The kernel serves hw_counters from a cache of this age. */
#define KERNEL_CACHE_NS (10 * NS_PER_MS)

static bool
is_stuck(const struct ibmgmt_feed *feed, uint64_t now)
{
	return feed->busy && now - feed->began > STUCK_NS;
}

/* The best source that still counts, else the best that has a value; SOURCE_COUNT for none. */
static unsigned int
best_source(const struct ibmgmt_tally *tally)
{
	const unsigned int counting = tally->valid & ~tally->saturated;

	return __builtin_ctz((counting != 0 ? counting : tally->valid) | 1U << SOURCE_COUNT);
}

/*
 * The hardware does not say whether a counter has wrapped or was cleared. A wrap is believed only
 * if the port could have carried that many packets since the last sample, and never if it needs
 * more than a quarter of the counter's range, which no adapter counts in one period.
 */
static bool
is_possible_wrap(const struct ibmgmt_tally *tally, const struct ibmgmt_counter *counter,
		 const struct rte_ibmgmt_port *port, uint64_t increase)
{
	const uint64_t elapsed_us = (ibmgmt_now() - tally->sampled + KERNEL_CACHE_NS) / 1000;
	struct rte_ibmgmt_port_attr attr;

	if (!counter->wraps || tally->device_failed ||
	    increase > RTE_LEN2MASK(counter->info.width, uint64_t) / 4)
		return false;
	ibmgmt_events_known_attr(port->events, &attr);
	return increase <=
	       elapsed_us * RTE_MAX(attr.rate_mbps, LEAST_RATE_MBPS) / SHORTEST_PACKET_BITS;
}

/* How much a counter has counted, if it now reads less than before. */
static uint64_t
increase_after_fall(struct ibmgmt_tally *tally, const struct ibmgmt_counter *counter,
		    const struct ibmgmt_feed *feed, uint64_t raw)
{
	const uint64_t wrapped = (raw - tally->raw) & RTE_LEN2MASK(counter->info.width, uint64_t);

	if (is_possible_wrap(tally, counter, feed->sampler->port, wrapped))
		return wrapped;
	tally->zero = tally->total;
	return raw;
}

/*
 * Two sources may show one counter. A narrow one that has stopped knows nothing of what a wider one
 * has counted beyond it, and a sample may be overtaken by a later one from another source.
 */
static bool
lags_behind(const struct ibmgmt_tally *tally, const struct ibmgmt_feed *feed,
	    const struct ibmgmt_reading *reading)
{
	return reading->raw < tally->raw &&
	       (reading->saturated || (feed->source != tally->source &&
				       feed->began < feed->sampler->feeds[tally->source].ended));
}

static void
accumulate(struct ibmgmt_tally *tally, const struct ibmgmt_counter *counter,
	   const struct ibmgmt_feed *feed, const struct ibmgmt_reading *reading)
{
	const uint64_t raw =
		!counter->is_level && lags_behind(tally, feed, reading) ? tally->raw : reading->raw;
	uint64_t increase = raw - tally->raw;

	if (raw < tally->raw && !counter->is_level)
		increase = increase_after_fall(tally, counter, feed, raw);
	tally->total += counter->in_words ? increase * BYTES_PER_WORD : increase;
	tally->raw = raw;
	tally->source = feed->source;
	tally->sampled = feed->began;
	tally->device_failed = false;
}

/* Returns how many counters the sample had. */
static unsigned int
record_sample(struct ibmgmt_feed *feed)
{
	const uint8_t bit = 1U << feed->source;
	unsigned int delivered = 0;

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_reading *reading = &feed->readings[i];
		struct ibmgmt_tally *tally = &feed->sampler->tallies[i];

		tally->valid = (tally->valid & ~bit) | (reading->valid ? bit : 0);
		tally->saturated = (tally->saturated & ~bit) | (reading->saturated ? bit : 0);
		if (best_source(tally) == feed->source)
			accumulate(tally, &ibmgmt_catalogue[i], feed, reading);
		delivered += reading->valid;
	}
	return delivered;
}

/* For each counter, the sources are needed down to the first that counts it or is yet to be tried.
 */
static void
plan_sources(struct ibmgmt_sampler *sampler)
{
	bool needed[SOURCE_COUNT] = {false};

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_tally *tally = &sampler->tallies[i];

		for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
			if (!ibmgmt_counter_offered(&ibmgmt_catalogue[i], source, sampler->port))
				continue;
			needed[source] = true;
			if (sampler->feeds[source].complete == 0 ||
			    (tally->valid & ~tally->saturated & 1U << source))
				break;
		}
	}
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		struct ibmgmt_feed *feed = &sampler->feeds[source];

		if (needed[source] && !feed->needed)
			pthread_cond_signal(&feed->wake);
		feed->needed = needed[source];
	}
}

static void
log_failure(const struct ibmgmt_feed *feed, int result, const struct rte_ibmgmt_error *error)
{
	const char *port = feed->sampler->port->info.name;
	const char *source = ibmgmt_sources[feed->source].name;

	/* Most hosts have no fwctl, or keep it for root. */
	if (feed->source == SOURCE_FWCTL && (result == -ENOTSUP || result == -EACCES))
		IBMGMT_LOG(INFO, "%s: counter source %s: %s", port, source, error->message);
	else
		IBMGMT_LOG(WARNING, "%s: counter source %s: %s", port, source, error->message);
}

/* Called with the lock, which it gives up meanwhile. */
static void
take_sample(struct ibmgmt_feed *feed)
{
	const struct ibmgmt_source *source = &ibmgmt_sources[feed->source];
	struct ibmgmt_sampler *sampler = feed->sampler;
	struct rte_ibmgmt_port *port = sampler->port;
	struct rte_ibmgmt_error error = {""};
	int result;

	feed->busy = true;
	feed->began = ibmgmt_now();
	pthread_mutex_unlock(&sampler->lock);
	memset(feed->readings, 0, ibmgmt_catalogue_size * sizeof(*feed->readings));
	/* Another device may have taken the name of one that left. */
	if (port->failed)
		result = ibmgmt_fail(&error, -ENODEV, "the device failed or was removed");
	else
		result = source->read(port, feed->readings, &error);
	if (result != 0 && feed->result == 0 && !port->failed)
		log_failure(feed, result, &error);
	pthread_mutex_lock(&sampler->lock);

	if (record_sample(feed) > 0)
		feed->backoff_ns = 0;
	else
		feed->backoff_ns = ibmgmt_next_backoff(feed->backoff_ns);
	feed->not_before = feed->began + feed->backoff_ns;
	feed->complete = feed->began;
	feed->ended = ibmgmt_now();
	feed->result = result;
	feed->error = error;
	feed->busy = false;
	plan_sources(sampler);
	pthread_cond_broadcast(&sampler->sampled);
}

static uint64_t
next_sample_due(const struct ibmgmt_feed *feed)
{
	if (!feed->needed)
		return IBMGMT_NEVER;
	if (feed->began == 0 || feed->demand > feed->began)
		return feed->not_before;
	return RTE_MAX(feed->began + PERIOD_NS, feed->not_before);
}

static ibex_thread_result_t
run_feed(void *arg)
{
	struct ibmgmt_feed *feed = arg;
	struct ibmgmt_sampler *sampler = feed->sampler;

	pthread_mutex_lock(&sampler->lock);
	while (!sampler->stopping) {
		const uint64_t due = next_sample_due(feed);

		if (due <= ibmgmt_now())
			take_sample(feed);
		else
			ibmgmt_wait_until(&feed->wake, &sampler->lock, due);
	}
	pthread_mutex_unlock(&sampler->lock);
	return 0;
}

static bool
has_counters(const struct ibmgmt_feed *feed)
{
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		if (ibmgmt_counter_offered(&ibmgmt_catalogue[i], feed->source, feed->sampler->port))
			return true;
	return false;
}

int
ibmgmt_sampler_start(struct ibmgmt_sampler *sampler, struct rte_ibmgmt_error *error)
{
	plan_sources(sampler);
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		struct ibmgmt_feed *feed = &sampler->feeds[source];
		int ret;

		if (feed->has_thread || !has_counters(feed))
			continue;
		if (feed->readings == NULL)
			feed->readings = calloc(ibmgmt_catalogue_size, sizeof(*feed->readings));
		if (feed->readings == NULL)
			return ibmgmt_no_memory(error);
		ret = ibmgmt_thread_start(&feed->thread, "ibmgmt-counters", run_feed, feed, error);
		if (ret != 0)
			return ret;
		feed->has_thread = true;
	}
	return 0;
}

/* Whether a sample that was begun after `since` can be expected within `patience_ns` of `now`. */
static bool
worth_waiting(const struct ibmgmt_feed *feed, uint64_t since, uint64_t now, uint64_t patience_ns)
{
	if (!feed->needed || feed->complete >= since)
		return false;
	return feed->busy ? feed->began + patience_ns > now : feed->not_before <= now;
}

void
ibmgmt_sampler_refresh(struct ibmgmt_sampler *sampler, unsigned int sources,
		       enum rte_ibmgmt_freshness freshness)
{
	const bool forced = freshness == RTE_IBMGMT_READ_NOW;
	const uint64_t patience_ns = forced ? STUCK_NS : RECENT_WAIT_NS;
	const uint64_t now = ibmgmt_now();
	const uint64_t since = forced ? now : now - MIN_AGE_NS;
	bool waiting = freshness != RTE_IBMGMT_READ_CACHED;

	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		struct ibmgmt_feed *feed = &sampler->feeds[source];

		if ((sources & 1U << source) == 0 || feed->began >= since)
			continue;
		/* An operator who has repaired a source need not sit out a long back-off. */
		if (forced)
			feed->not_before = RTE_MIN(feed->not_before, feed->began + PERIOD_NS);
		if (forced || feed->demand <= feed->began) {
			feed->demand = RTE_MAX(feed->demand, since);
			pthread_cond_signal(&feed->wake);
		}
	}
	while (waiting) {
		waiting = false;
		for (unsigned int source = 0; source < SOURCE_COUNT; source++)
			waiting |= (sources & 1U << source) != 0 &&
				   worth_waiting(&sampler->feeds[source], since, now, patience_ns);
		waiting = waiting &&
			  ibmgmt_wait_until(&sampler->sampled, &sampler->lock, now + patience_ns);
	}
}

void
ibmgmt_sampler_status(const struct ibmgmt_sampler *sampler, unsigned int counter,
		      struct rte_ibmgmt_counter_status *status)
{
	const struct ibmgmt_tally *tally = &sampler->tallies[counter];
	const uint64_t now = ibmgmt_now();

	*status = (struct rte_ibmgmt_counter_status){
		.source = ibmgmt_sources[tally->source].name,
		.age_ms = (now - tally->sampled) / NS_PER_MS,
		.stale = (tally->valid & 1U << tally->source) == 0 ||
			 is_stuck(&sampler->feeds[tally->source], now),
		.saturated = (tally->saturated & 1U << tally->source) != 0,
		.width = ibmgmt_counter_width(&ibmgmt_catalogue[counter], tally->source),
	};
}

bool
ibmgmt_sampler_trouble(struct ibmgmt_sampler *sampler, enum ibmgmt_source_id source,
		       struct rte_ibmgmt_error *trouble)
{
	const struct ibmgmt_feed *feed = &sampler->feeds[source];
	int result = 0;
	uint64_t now;

	pthread_mutex_lock(&sampler->lock);
	now = ibmgmt_now();
	if (feed->busy && (feed->complete == 0 || is_stuck(feed, now)))
		result = ibmgmt_fail(trouble, -ETIMEDOUT, "no answer for %" PRIu64 " ms",
				     (now - feed->began) / NS_PER_MS);
	else if (feed->needed && feed->result != 0)
		result = ibmgmt_fail(trouble, feed->result, "%s", feed->error.message);
	pthread_mutex_unlock(&sampler->lock);
	return result != 0;
}

struct ibmgmt_sampler *
ibmgmt_sampler_create(struct rte_ibmgmt_port *port)
{
	struct ibmgmt_sampler *sampler =
		calloc(1, sizeof(*sampler) + ibmgmt_catalogue_size * sizeof(*sampler->tallies));

	if (sampler == NULL)
		return NULL;
	sampler->port = port;
	pthread_mutex_init(&sampler->lock, NULL);
	pthread_cond_init(&sampler->sampled, NULL);
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		sampler->feeds[source].sampler = sampler;
		sampler->feeds[source].source = source;
		pthread_cond_init(&sampler->feeds[source].wake, NULL);
	}
	return sampler;
}

/* A reset clears some counters and not others, so the next sample of each tells which it was. */
void
ibmgmt_sampler_inherit(struct ibmgmt_sampler *sampler, struct ibmgmt_sampler *earlier)
{
	pthread_mutex_lock(&earlier->lock);
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		struct ibmgmt_tally *tally = &sampler->tallies[i];

		*tally = earlier->tallies[i];
		tally->valid = 0;
		tally->saturated = 0;
		tally->device_failed |= earlier->port->failed;
	}
	pthread_mutex_unlock(&earlier->lock);
}

void
ibmgmt_sampler_destroy(struct ibmgmt_sampler *sampler)
{
	if (sampler == NULL)
		return;
	pthread_mutex_lock(&sampler->lock);
	sampler->stopping = true;
	for (unsigned int source = 0; source < SOURCE_COUNT; source++)
		pthread_cond_signal(&sampler->feeds[source].wake);
	pthread_mutex_unlock(&sampler->lock);
	/* A thread that is reading is in the kernel, whose command timeout bounds this wait. */
	for (unsigned int source = 0; source < SOURCE_COUNT; source++) {
		if (sampler->feeds[source].has_thread)
			ibex_thread_join(sampler->feeds[source].thread);
		free(sampler->feeds[source].readings);
	}
	free(sampler);
}
