/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The neighbour table, which all lcores share. Finding a resolved neighbour takes no lock: the hash
 * table reuses a deleted neighbour's place only when every lcore has since called neighbors_rest().
 * Everything else is done under one lock.
 */

#include <sys/queue.h>

#include <rte_cycles.h>
#include <rte_hash.h>
#include <rte_malloc.h>
#include <rte_rcu_qsbr.h>
#include <rte_spinlock.h>

#include "gateway.h"

#define MAX_NEIGHBORS 65536
#define HELD_PER_NEIGHBOR 8
/* This bounds the mbufs and the broadcasts that a scan of a subnet can cause. */
#define MAX_UNRESOLVED (MAX_HELD_PACKETS / HELD_PER_NEIGHBOR)
#define MAX_SOLICITATIONS 3

/* One load reads a whole MAC address. The word is 0 for none. */
union mac_word {
	struct rte_ether_addr mac;
	uint64_t word;
};

struct neighbor {
	union mac_word link;
	bool is_used; /* A packet went to it since its last answer. */
	uint8_t solicitations; /* since its last answer */
	uint8_t held_count;
	uint16_t port;
	unsigned int age_s;
	struct in6_addr address;
	uint64_t next_visit;
	STAILQ_ENTRY(neighbor) next;
	struct rte_mbuf *held[HELD_PER_NEIGHBOR];
};

static struct rte_hash *places;
static struct rte_rcu_qsbr *readers;
static struct neighbor neighbors[MAX_NEIGHBORS];
static rte_spinlock_t lock = RTE_SPINLOCK_INITIALIZER;
static unsigned int unresolved_count;
/* Each neighbour is visited once a second, so a queue keeps them in the order of their visits. */
static STAILQ_HEAD(, neighbor) visits = STAILQ_HEAD_INITIALIZER(visits);

int
neighbors_create(void)
{
	const struct rte_hash_parameters parameters = {
		.name = "neighbors",
		.entries = MAX_NEIGHBORS,
		.key_len = sizeof(struct in6_addr),
		.socket_id = rte_socket_id(),
		.extra_flag = RTE_HASH_EXTRA_FLAGS_RW_CONCURRENCY_LF,
	};

	places = rte_hash_create(&parameters);
	readers = rte_zmalloc(NULL, rte_rcu_qsbr_get_memsize(rte_lcore_count()), 0);
	if (places == NULL || readers == NULL ||
	    rte_rcu_qsbr_init(readers, rte_lcore_count()) != 0 ||
	    rte_hash_rcu_qsbr_add(places, &(struct rte_hash_rcu_config){.v = readers}) != 0) {
		fputs("no memory for the neighbour table: give EAL more\n", stderr);
		return -ENOMEM;
	}
	for (unsigned int i = 0; i < rte_lcore_count(); i++) {
		rte_rcu_qsbr_thread_register(readers, i);
		rte_rcu_qsbr_thread_online(readers, i);
	}
	return 0;
}

void
neighbors_destroy(void)
{
	struct neighbor *neighbor;

	STAILQ_FOREACH(neighbor, &visits, next)
		rte_pktmbuf_free_bulk(neighbor->held, neighbor->held_count);
	for (unsigned int i = 0; i < rte_lcore_count() && readers != NULL; i++)
		rte_rcu_qsbr_thread_offline(readers, i);
	rte_hash_free(places);
	rte_free(readers);
}

void
neighbors_rest(const struct worker *worker)
{
	rte_rcu_qsbr_quiescent(readers, worker->queue);
}

static struct neighbor *
find(const struct in6_addr *address)
{
	int32_t place = rte_hash_lookup(places, address);

	return place < 0 ? NULL : &neighbors[place];
}

static void
schedule_visit(const struct worker *worker, struct neighbor *neighbor)
{
	neighbor->next_visit = worker->now + rte_get_timer_hz();
	STAILQ_INSERT_TAIL(&visits, neighbor, next);
}

/* Other lcores see the new neighbour at once, but a free place has no MAC address for them. */
static struct neighbor *
add(const struct worker *worker, uint16_t port, const struct in6_addr *address)
{
	int32_t place = rte_hash_add_key(places, address);
	struct neighbor *neighbor;

	if (place < 0)
		return NULL;
	neighbor = &neighbors[place];
	neighbor->address = *address;
	neighbor->port = port;
	neighbor->solicitations = 0;
	unresolved_count++;
	schedule_visit(worker, neighbor);
	return neighbor;
}

static void
forget(struct worker *worker, struct neighbor *neighbor)
{
	if (neighbor->link.word == 0)
		unresolved_count--;
	__atomic_store_n(&neighbor->link.word, 0, __ATOMIC_RELAXED);
	for (unsigned int i = 0; i < neighbor->held_count; i++)
		icmp_reject(worker, neighbor->held[i], ERROR_NO_HOST, 0);
	neighbor->held_count = 0;
	rte_hash_del_key(places, &neighbor->address);
}

static void
solicit(struct worker *worker, struct neighbor *neighbor)
{
	neighbor->solicitations++;
	discovery_solicit(worker, neighbor->port, &neighbor->address,
			  neighbor->link.word != 0 ? &neighbor->link.mac : NULL);
}

static void
hold(struct worker *worker, struct rte_mbuf *packet, uint16_t port, const struct in6_addr *address)
{
	struct neighbor *neighbor = find(address);

	if (neighbor == NULL && unresolved_count < MAX_UNRESOLVED) {
		neighbor = add(worker, port, address);
		if (neighbor != NULL)
			solicit(worker, neighbor);
	}
	if (neighbor == NULL || neighbor->held_count == HELD_PER_NEIGHBOR)
		packet_free(worker, packet, DROP_HOLD_FULL);
	else if (neighbor->link.word != 0) /* The answer came while this lcore took the lock. */
		forward_output(worker, packet, port, neighbor->link.mac);
	else
		neighbor->held[neighbor->held_count++] = packet;
}

void
neighbor_send(struct worker *worker, struct rte_mbuf *packet, uint16_t port,
	      const struct in6_addr *next_hop)
{
	struct neighbor *neighbor = find(next_hop);
	union mac_word link = {.word = 0};

	if (neighbor != NULL)
		link.word = __atomic_load_n(&neighbor->link.word, __ATOMIC_RELAXED);
	if (link.word == 0) {
		rte_spinlock_lock(&lock);
		hold(worker, packet, port, next_hop);
		rte_spinlock_unlock(&lock);
		return;
	}
	/* A store for every packet would move the cache line from lcore to lcore. */
	if (!__atomic_load_n(&neighbor->is_used, __ATOMIC_RELAXED))
		__atomic_store_n(&neighbor->is_used, true, __ATOMIC_RELAXED);
	forward_output(worker, packet, port, link.mac);
}

static void
confirm(struct worker *worker, struct neighbor *neighbor, union mac_word link)
{
	if (neighbor->link.word == 0) {
		unresolved_count--;
		/* The held packets leave before another lcore can send later ones. */
		for (unsigned int i = 0; i < neighbor->held_count; i++)
			forward_output(worker, neighbor->held[i], neighbor->port, link.mac);
		neighbor->held_count = 0;
		rte_eth_tx_buffer_flush(neighbor->port, worker->queue, worker->tx[neighbor->port]);
	}
	neighbor->age_s = 0;
	neighbor->solicitations = 0;
	__atomic_store_n(&neighbor->is_used, false, __ATOMIC_RELAXED);
	__atomic_store_n(&neighbor->link.word, link.word, __ATOMIC_RELAXED);
}

void
neighbor_learn(struct worker *worker, uint16_t port, const struct in6_addr *address,
	       struct rte_ether_addr mac, enum claim claim)
{
	union mac_word link = {.word = 0};
	struct neighbor *neighbor;

	link.mac = mac;
	if (link.word == 0 || !rte_is_unicast_ether_addr(&mac) ||
	    !address_is_on_link(port, address))
		return;
	rte_spinlock_lock(&lock);
	neighbor = find(address);
	/* Where the ports' subnets overlap, the route decides which port has the address. */
	if (neighbor == NULL && claim == CLAIM_CREATES && route_find(address)->port == port)
		neighbor = add(worker, port, address);
	if (neighbor != NULL && neighbor->port == port &&
	    (claim != CLAIM_FILLS || neighbor->link.word == 0 || neighbor->link.word == link.word))
		confirm(worker, neighbor, link);
	rte_spinlock_unlock(&lock);
}

/* At the end of its lifetime an idle neighbour goes. A busy one is asked again, and stays in use.
 */
static void
visit(struct worker *worker, struct neighbor *neighbor)
{
	bool is_resolved = neighbor->link.word != 0;

	if (is_resolved && neighbor->age_s++ < neighbor_lifetime_s) {
		schedule_visit(worker, neighbor);
	} else if (neighbor->solicitations == MAX_SOLICITATIONS ||
		   (is_resolved && !__atomic_load_n(&neighbor->is_used, __ATOMIC_RELAXED))) {
		forget(worker, neighbor);
	} else {
		solicit(worker, neighbor);
		schedule_visit(worker, neighbor);
	}
}

/* Only the main lcore calls this. Each call does a burst's worth, so that its queues do not fill.
 */
void
neighbors_age(struct worker *worker)
{
	static uint64_t next_look;

	if (worker->now < next_look)
		return;
	rte_spinlock_lock(&lock);
	for (unsigned int i = 0; i < BURST_SIZE; i++) {
		struct neighbor *first = STAILQ_FIRST(&visits);

		if (first == NULL || first->next_visit > worker->now) {
			next_look = first != NULL ? first->next_visit :
						    worker->now + rte_get_timer_hz();
			break;
		}
		STAILQ_REMOVE_HEAD(&visits, next);
		visit(worker, first);
	}
	rte_spinlock_unlock(&lock);
}
