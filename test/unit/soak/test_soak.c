/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The soak test: random faults under traffic and telemetry. Each round has three phases:
 *  1. faults whose losses hardware counts;
 *  2. the failure of one adapter;
 *  3. every fault at once.
 * After each phase every packet must be accounted for, as accounting.c describes. After each round
 * traffic must flow again, and the process may hold no more resources than after the first.
 *
 * $IBEX_TEST_SEED chooses the faults, and $IBEX_SOAK_SECONDS says for how long rounds begin.
 */

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include <rte_string_fns.h>

#include <rte_pmd_ibex.h>

#include "soak.h"

#define DEFAULT_SECONDS 10
#define MIN_ROUNDS 2
#define LINKS (ENDS / 2)
/* Event histories, sweeps and the text of replies differ from round to round. */
#define HEAP_SLACK_BYTES (64 << 10)

struct end ends[ENDS];

static const struct rte_eth_conf conf = {.intr_conf = {.lsc = 1, .rmv = 1}};
static atomic_uint failures[RTE_MAX_ETHPORTS];
static atomic_bool injecting;

static uint64_t
setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text != NULL ? strtoull(text, NULL, 0) : otherwise;
}

static void
pause_up_to(uint64_t *random, unsigned int milliseconds)
{
	rte_delay_us_sleep(random_below(random, milliseconds * 1000));
}

static int
count_failure(uint16_t port, enum rte_eth_event_type type, void *context __rte_unused,
	      void *result __rte_unused)
{
	failures[port] += type != RTE_ETH_EVENT_INTR_LSC;
	return 0;
}

static void
configure(const struct end *end)
{
	assert_int_equal(rte_eth_dev_configure(end->port, 1, TX_QUEUES, &conf), 0);
	assert_int_equal(
		rte_eth_rx_queue_setup(end->port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, pool), 0);
	for (uint16_t i = 0; i < TX_QUEUES; i++)
		assert_int_equal(
			rte_eth_tx_queue_setup(end->port, i, DESCRIPTORS, SOCKET_ID_ANY, NULL), 0);
	assert_int_equal(rte_eth_promiscuous_enable(end->port), 0);
}

static void
plug(struct end *end)
{
	char devargs[64];
	int port;

	snprintf(devargs, sizeof(devargs), "dev=%.*s,datapath=%s", (int)sizeof(end->device),
		 end->device, end->datapath);
	port = port_attach(devargs);
	assert_true(port >= 0);
	end->port = port;
	end->plugs++;
	configure(end);
}

/* A port's link address changes with its queues, and is known only while its link is up. */
static void
introduce_peers(void)
{
	struct rte_pmd_ibex_link_address address;
	static struct rte_pmd_ibex_link_address told[ENDS];
	static unsigned int told_plugs[ENDS];

	for (size_t i = 0; i < ENDS; i++) {
		if (!ends[i].is_ipoib ||
		    rte_pmd_ibex_link_address_get(ends[i].peer->port, &address, NULL) != 0 ||
		    (told_plugs[i] == ends[i].plugs &&
		     memcmp(&address, &told[i], sizeof(address)) == 0))
			continue;
		assert_int_equal(rte_pmd_ibex_neighbor_add(ends[i].port, &peer_mac, &address, NULL),
				 0);
		told[i] = address;
		told_plugs[i] = ends[i].plugs;
	}
}

static void
start(struct end *end)
{
	assert_int_equal(rte_eth_dev_start(end->port), 0);
	traffic_allow(end, true);
	introduce_peers();
}

static void
port_stop(struct end *end)
{
	traffic_allow(end, false);
	assert_int_equal(rte_eth_dev_stop(end->port), 0);
}

/* The adapter fails while the bursts run, and returns with its counters cleared. */
static void
fail_adapter(struct end *end, const char *how, uint64_t *random)
{
	const uint64_t unconfirmed = xstat(end->port, "tx_unconfirmed_packets");
	const unsigned int before = failures[end->port];

	ctl("%s %s", how, end->device);
	WAIT_UNTIL(failures[end->port] > before);
	pause_up_to(random, 20);
	port_stop(end);
	assert_int_equal(failures[end->port], before + 1);
	accounting_adapter_failed(end, xstat(end->port, "tx_unconfirmed_packets") - unconfirmed);
	ctl("restore %s", end->device);
}

static void
recover(struct end *end)
{
	assert_int_equal(rte_eth_dev_reset(end->port), 0);
	configure(end);
	start(end);
}

static void
replug(struct end *end)
{
	accounting_port_closing(end);
	end->plugs++;
	port_detach(end->port);
	plug(end);
	start(end);
}

/* In each round, adapters fail on one link. The other's ports are only stopped or replugged. */
static void
disturb_ports(unsigned int round, uint64_t *random)
{
	struct end *failing = &ends[round % LINKS * 2], *other = &ends[(round + 1) % LINKS * 2];
	const unsigned int first = random_below(random, 4);

	for (unsigned int i = first; i < first + 4; i++) {
		struct end *end = (i % 2 == 0 ? failing : other) + random_below(random, 2);

		pause_up_to(random, 300);
		introduce_peers();
		if (i % 4 == 0) {
			fail_adapter(end, "fatal", random);
			recover(end);
		} else if (i % 4 == 2) {
			fail_adapter(end, "remove", random);
			replug(end);
		} else {
			port_stop(end);
			(i % 4 == 1 ? start : replug)(end);
		}
	}
}

static void
pull_cable_of(const struct end *end, uint64_t *random)
{
	ctl("cable %s down", end->device);
	pause_up_to(random, 100);
	ctl("cable %s up", end->device);
	pause_up_to(random, 1000);
}

/* "sm start" may fail, since it waits for a subnet whose links keep going down. */
static void
restart_sm(uint64_t *random)
{
	pause_up_to(random, 1000);
	ctl("sm stop");
	pause_up_to(random, 200);
	ctl_status("sm start", NULL);
}

static void
lose_mads(uint64_t *random)
{
	static const char *const victims[] = {"mlx5_2 2 sa", "mlx5_3 2 sa", "mlx5_4 2 sa",
					      "switch 1 smp", "switch 2 pma"};

	ctl("drop-mads %s", victims[random_below(random, RTE_DIM(victims))]);
	pause_up_to(random, 1000);
}

static void
fail_wqe(uint64_t *random)
{
	const unsigned int choice = random_below(random, 2 * ENDS);

	ctl("error-cqe %s %s", ends[choice / 2].device, choice % 2 ? "tx" : "rx");
	pause_up_to(random, 200);
}

static void
fail_ethernet_tx_wqe(uint64_t *random)
{
	ctl("error-cqe %s tx", ends[random_below(random, 2)].device);
	pause_up_to(random, 200);
}

static void
pull_ethernet_cable(uint64_t *random)
{
	pull_cable_of(&ends[random_below(random, 2)], random);
}

static void
pull_any_cable(uint64_t *random)
{
	pull_cable_of(&ends[random_below(random, ENDS)], random);
}

/* The application falls behind, so its Rx ring overflows. */
static void
stall_receiver(uint64_t *random)
{
	struct end *end = &ends[random_below(random, ENDS)];

	end->is_stalled = true;
	pause_up_to(random, 50);
	end->is_stalled = false;
	pause_up_to(random, 100);
}

/* A thread that repeats one kind of fault. */
struct injector {
	void (*inject)(uint64_t *random);
	pthread_t thread;
	uint64_t random;
};

static void *
run_injector(void *arg)
{
	struct injector *injector = arg;

	do
		injector->inject(&injector->random);
	while (injecting);
	return NULL;
}

static void
injectors_start(struct injector *injectors, size_t count, uint64_t *random)
{
	injecting = true;
	for (struct injector *one = injectors; one < injectors + count; one++) {
		one->random = random_below(random, UINT32_MAX);
		assert_int_equal(pthread_create(&one->thread, NULL, run_injector, one), 0);
	}
}

static void
injectors_stop(struct injector *injectors, size_t count)
{
	injecting = false;
	for (size_t i = 0; i < count; i++)
		pthread_join(injectors[i].thread, NULL);
}

/* Wait for more packets of each kind than any ring or backlog could still hold from before. */
static void
await_traffic(void)
{
	uint64_t goals[ENDS][KINDS];

	for (size_t i = 0; i < ENDS; i++)
		for (enum kind kind = 0; kind < KINDS; kind++)
			goals[i][kind] = ends[i].received[kind] + 2 * DESCRIPTORS;
	for (size_t i = 0; i < ENDS; i++)
		for (enum kind kind = 0; kind < KINDS; kind++)
			WAIT_UNTIL((introduce_peers(), ends[i].received[kind] >= goals[i][kind]));
}

/* Stop sending, and wait until no packet is under way. The ports keep receiving. */
static void
quiesce(void)
{
	for (struct end *end = ends; end < ends + ENDS; end++)
		traffic_limit(end, 0);
	accounting_settle();
}

static void
resume(void)
{
	for (struct end *end = ends; end < ends + ENDS; end++)
		traffic_limit(end, UNLIMITED);
}

/* Hardware has a counter for every packet that these faults lose, so the balance is exact. */
static void
run_counted_faults(uint64_t *random)
{
	struct injector injectors[] = {
		{.inject = pull_ethernet_cable},
		{.inject = fail_ethernet_tx_wqe},
		{.inject = stall_receiver},
	};

	await_traffic();
	quiesce();
	accounting_begin();
	resume();
	injectors_start(injectors, RTE_DIM(injectors), random);
	for (unsigned int i = 0; i < 2; i++) {
		struct end *end = &ends[random_below(random, 2)];

		pause_up_to(random, 300);
		port_stop(end);
		(i == 0 ? start : replug)(end);
	}
	injectors_stop(injectors, RTE_DIM(injectors));
	await_traffic();
	quiesce();
	accounting_check(NULL);
}

/*
 * One adapter fails while it sends. On Ethernet its Rx ring is half full too. On InfiniBand no
 * counter tells that the peer's packets have all arrived, since MADs are counted with them.
 */
static void
run_adapter_failure(struct end *end, uint64_t *random)
{
	accounting_begin();
	if (!end->is_ipoib) {
		end->is_stalled = true;
		traffic_limit(end->peer, DESCRIPTORS / 2);
		accounting_await_arrival(end->peer, DESCRIPTORS / 2);
	}
	traffic_limit(end, UNLIMITED);
	pause_up_to(random, 20);
	fail_adapter(end, "fatal", random);
	end->is_stalled = false;
	quiesce();
	accounting_check(end);
	resume();
	recover(end);
}

static void
run_all_faults(unsigned int round, uint64_t *random)
{
	struct injector injectors[] = {
		{.inject = pull_any_cable},
		{.inject = restart_sm},
		{.inject = lose_mads},
		{.inject = fail_wqe},
	};

	injectors_start(injectors, RTE_DIM(injectors), random);
	disturb_ports(round, random);
	injectors_stop(injectors, RTE_DIM(injectors));
	ctl("sm wait");
}

static size_t
heap_bytes(void)
{
	size_t (*by_sanitizer)(void) =
		dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");

	return by_sanitizer != NULL ? by_sanitizer() : mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* The first round is the baseline. A port that has failed ends its threads in the background. */
static void
assert_flat(unsigned int round)
{
	static struct resources first;
	static size_t first_bytes;
	struct resources now = resources_in_use();

	if (round == 0) {
		first = now;
		first_bytes = heap_bytes();
	}
	printf("soak: %zu threads, %zu descriptors, %zu blocks of DPDK's heap, %zu KiB of libc's\n",
	       now.threads, now.descriptors, now.heap_blocks, heap_bytes() >> 10);
	WAIT_UNTIL(resources_in_use().threads <= first.threads);
	WAIT_UNTIL(resources_in_use().descriptors <= first.descriptors);
	WAIT_UNTIL(heap_bytes() <= first_bytes + HEAP_SLACK_BYTES);
	assert_int_equal(now.heap_blocks, first.heap_blocks);
}

static void
check_round(unsigned int round)
{
	await_traffic();
	clients_pause();
	for (struct end *end = ends; end < ends + ENDS; end++)
		port_stop(end);
	accounting_settle();
	assert_flat(round);
	clients_resume();
	for (struct end *end = ends; end < ends + ENDS; end++)
		start(end);
}

/* Packets that a failed CQ never reported are in no counter, so this runs after the last round. */
static void
break_queues(uint64_t *random)
{
	for (unsigned int choice = 0; choice < 4 * ENDS; choice++) {
		const struct end *end = &ends[choice / 4];
		const char *counter = choice % 2 ? "tx_queue_recoveries" : "rx_queue_recoveries";
		const uint64_t before = xstat(end->port, counter);

		ctl("error-event %s %s %s", end->device, choice % 2 ? "tx" : "rx",
		    choice % 4 < 2 ? "queue" : "cq");
		/* The application changes the steering that the control thread is rebuilding. */
		for (int changes = 0; changes < 20; changes++, pause_up_to(random, 1)) {
			assert_int_equal(rte_eth_allmulticast_enable(end->port), 0);
			assert_int_equal(rte_eth_allmulticast_disable(end->port), 0);
		}
		await_traffic();
		/* The control thread's own QP may have been the one to fail. */
		if (!end->is_ipoib)
			WAIT_UNTIL(xstat(end->port, counter) > before);
	}
}

static void
open_ends(uint64_t seed)
{
	static const enum rte_eth_event_type events[] = {
		RTE_ETH_EVENT_INTR_LSC, RTE_ETH_EVENT_INTR_RESET, RTE_ETH_EVENT_INTR_RMV};

	for (size_t i = 0; i < RTE_DIM(events); i++)
		rte_eth_dev_callback_register(RTE_ETH_ALL, events[i], count_failure, NULL);
	for (unsigned int i = 0; i < ENDS; i++) {
		ends[i] = (struct end){
			.datapath = (seed + i) % 2 ? "verbs" : "direct",
			.is_ipoib = i >= 2,
			.peer = &ends[i ^ 1],
			.plugs = 1,
			.send_limit = UNLIMITED,
			.burst_lock = PTHREAD_MUTEX_INITIALIZER,
		};
		snprintf(ends[i].device, sizeof(ends[i].device), "mlx5_%u", i);
		plug(&ends[i]);
	}
	for (struct end *end = ends; end < ends + ENDS; end++)
		start(end);
}

static void
every_packet_is_accounted_for_and_nothing_grows(void **state __rte_unused)
{
	const time_t deadline = time(NULL) + setting("IBEX_SOAK_SECONDS", DEFAULT_SECONDS);
	uint64_t random = setting("IBEX_TEST_SEED", 0);
	const unsigned int first_to_fail = random % ENDS;
	unsigned int round;

	printf("soak: seed %" PRIu64 "\n", random);
	/* An assertion may fail in any thread, but cmocka can only unwind this one. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	rte_openlog_stream(stdout);
	dpdk_annotate_pools();
	open_ends(random);
	traffic_start(random);
	clients_start(random);
	for (round = 0; round < MIN_ROUNDS || time(NULL) < deadline; round++) {
		run_counted_faults(&random);
		run_adapter_failure(&ends[(first_to_fail + round * 3) % ENDS], &random);
		run_all_faults(round, &random);
		check_round(round);
	}
	break_queues(&random);
	printf("soak: %u rounds, %" PRIu64 " telemetry replies\n", round, clients_stop());
	traffic_stop();
	ports_detach_all();
	assert_pool_full(pool);
}

/* Ports that telemetry has named stay open, so test_end() would find their threads. */
SUITE(soak, cmocka_unit_test_setup(every_packet_is_accounted_for_and_nothing_grows, test_begin));
