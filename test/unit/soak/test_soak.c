/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Every fault at once, under traffic and telemetry. The faults come in rounds. After each, traffic
 * must flow again, every packet must be accounted for, and nothing may have grown.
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
#define LEAST_ROUNDS 2
#define LINKS (ENDS / 2)
#define SWITCH_PORTS 3
#define MAX_XSTATS 1024
/* Event histories, sweeps and the text of replies differ from round to round. */
#define HEAP_SLACK_BYTES (64 << 10)

struct end ends[ENDS];

static const struct rte_eth_conf conf = {.intr_conf = {.lsc = 1, .rmv = 1}};
static atomic_uint failures[RTE_MAX_ETHPORTS];
static atomic_bool disturbing;

/* The books of a link. */
static struct ledger {
	uint64_t vanished; /* losses in counters that a reset has cleared, or a close has ended */
	unsigned int deaths; /* of its adapters in this round */
	uint64_t unconfirmed; /* what the driver has called so, at stops of dead adapters */
	uint64_t unreported; /* those of them that the adapter had sent */
} ledgers[LINKS];

static struct ledger *
ledger_of(const struct end *end)
{
	return &ledgers[(end - ends) / 2];
}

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

/* The lab's own counters are read, as the port's samples miss the last moments of an adapter. */
static uint64_t
lost_in_lab(const char *port, bool is_ipoib)
{
	static const char *const causes[] = {
		"out_of_buffer",
		"rx_queue_not_ready",
		"rx_no_queue_pair",
		"rx_steer_missed_packets",
		"pkey_violations",
		"qkey_violations",
		"port_rcv_errors",
		"port_rcv_switch_relay_errors",
		"port_rcv_constraint_errors",
		"port_xmit_constraint_errors",
		"rx_port_not_armed",
	};
	const char *list = ctl("counter %s", port);
	uint64_t lost = listed(list, is_ipoib ? "port_xmit_discards" : "tx_link_down_discards");

	for (size_t i = 0; i < RTE_DIM(causes); i++)
		lost += listed(list, causes[i]);
	return lost - listed(list, "mads_among_losses");
}

static uint64_t
lost_in_driver(const struct end *end)
{
	const struct rte_eth_stats stats = stats_of(end->port);

	return stats.ierrors + stats.oerrors + xstat(end->port, "rx_stop_discard_packets");
}

static void
print_xstats(const struct end *end)
{
	static struct rte_eth_xstat_name names[MAX_XSTATS];
	static struct rte_eth_xstat xstats[MAX_XSTATS];
	const int count = rte_eth_xstats_get(end->port, xstats, MAX_XSTATS);

	rte_eth_xstats_get_names(end->port, names, MAX_XSTATS);
	for (int i = 0; i < count; i++)
		if (xstats[i].value != 0)
			printf("%s: %s %" PRIu64 "\n", end->device, names[i].name, xstats[i].value);
}

/* All ports are stopped, so no packet is under way. */
static void
assert_link_balances(const struct end *first)
{
	struct ledger *ledger = ledger_of(first);
	uint64_t sent = 0, delivered = 0, lost = ledger->vanished;
	char port[sizeof("switch/255")];

	assert_in_range(ledger->unreported, 0, ledger->unconfirmed);
	lost += ledger->unconfirmed - ledger->unreported;
	for (const struct end *end = first; end <= first->peer; end++) {
		sent += end->sent;
		delivered += end->received[KIND_IP] + end->received[KIND_ARP];
		lost += lost_in_driver(end) + lost_in_lab(end->device, end->is_ipoib);
	}
	for (uint8_t number = 1; first->is_ipoib && number <= SWITCH_PORTS; number++) {
		snprintf(port, sizeof(port), "switch/%u", number);
		lost += lost_in_lab(port, true);
	}
	printf("soak: %s: %" PRIu64 " sent, %" PRIu64 " delivered, %" PRIu64 " lost; "
	       "%u adapters died in this round\n",
	       first->is_ipoib ? "IPoIB" : "Ethernet", sent, delivered, lost, ledger->deaths);
	if (delivered + lost != sent) {
		print_xstats(first);
		print_xstats(first->peer);
		fail_msg("the books of %s do not balance", first->device);
	}
	ledger->deaths = 0;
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
halt(struct end *end)
{
	traffic_allow(end, false);
	assert_int_equal(rte_eth_dev_stop(end->port), 0);
}

/*
 * The adapter dies under the bursts, and returns with its counters cleared. No driver can know
 * which of the packets in flight had left, so the adapter's own count of those decides.
 */
static void
lose_adapter(struct end *end, const char *how, uint64_t *random)
{
	const uint64_t unconfirmed = xstat(end->port, "tx_unconfirmed_packets");
	const unsigned int before = failures[end->port];

	ctl("%s %s", how, end->device);
	WAIT_UNTIL(failures[end->port] > before);
	pause_up_to(random, 20);
	halt(end);
	assert_int_equal(failures[end->port], before + 1);
	ledger_of(end)->deaths++;
	ledger_of(end)->unconfirmed += xstat(end->port, "tx_unconfirmed_packets") - unconfirmed;
	ledger_of(end)->unreported +=
		listed(ctl("counter %s", end->device), "tx_unreported_packets");
	ledger_of(end)->vanished += lost_in_lab(end->device, end->is_ipoib);
	ctl("restore %s", end->device);
}

static void
reset(struct end *end, uint64_t *random)
{
	lose_adapter(end, "fatal", random);
	assert_int_equal(rte_eth_dev_reset(end->port), 0);
	configure(end);
	start(end);
}

static void
replug(struct end *end)
{
	ledger_of(end)->vanished += lost_in_driver(end);
	end->plugs++;
	port_detach(end->port);
	plug(end);
	start(end);
}

/* Adapters die on one link a round, and the other's ports are only stopped or replugged. */
static void
disturb_ports(unsigned int round, uint64_t *random)
{
	struct end *mortal = &ends[round % LINKS * 2], *other = &ends[(round + 1) % LINKS * 2];
	const unsigned int first = random_below(random, 4);

	for (unsigned int i = first; i < first + 4; i++) {
		struct end *end = (i % 2 == 0 ? mortal : other) + random_below(random, 2);

		pause_up_to(random, 300);
		introduce_peers();
		if (i % 4 == 0) {
			reset(end, random);
		} else if (i % 4 == 2) {
			lose_adapter(end, "remove", random);
			replug(end);
		} else {
			halt(end);
			(i % 4 == 1 ? start : replug)(end);
		}
	}
}

static void
pull_cable(uint64_t *random)
{
	const char *device = ends[random_below(random, ENDS)].device;

	ctl("cable %s down", device);
	pause_up_to(random, 100);
	ctl("cable %s up", device);
	pause_up_to(random, 1000);
}

/* While links come and go, a start may not see the subnet up in time. */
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

static struct nuisance {
	void (*strike)(uint64_t *random);
	pthread_t thread;
	uint64_t random;
} nuisances[] = {
	{.strike = pull_cable},
	{.strike = restart_sm},
	{.strike = lose_mads},
	{.strike = fail_wqe},
};

static void *
run_nuisance(void *arg)
{
	struct nuisance *nuisance = arg;

	do
		nuisance->strike(&nuisance->random);
	while (disturbing);
	return NULL;
}

static void
disturb(unsigned int round, uint64_t *random)
{
	disturbing = true;
	for (struct nuisance *one = nuisances; one < nuisances + RTE_DIM(nuisances); one++) {
		one->random = random_below(random, UINT32_MAX);
		assert_int_equal(pthread_create(&one->thread, NULL, run_nuisance, one), 0);
	}
	disturb_ports(round, random);
	disturbing = false;
	for (size_t i = 0; i < RTE_DIM(nuisances); i++)
		pthread_join(nuisances[i].thread, NULL);
	ctl("sm wait");
}

/* More than any ring or backlog could still hold from before. */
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

static size_t
heap_bytes(void)
{
	size_t (*by_sanitizer)(void) =
		dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");

	return by_sanitizer != NULL ? by_sanitizer() : mallinfo2().uordblks + mallinfo2().hblkhd;
}

/* The first round sets the marks. A port that has failed ends its threads in the background. */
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
audit(unsigned int round)
{
	await_traffic();
	clients_pause();
	for (struct end *end = ends; end < ends + ENDS; end++)
		halt(end);
	for (struct end *end = ends; end < ends + ENDS; end += 2)
		assert_link_balances(end);
	assert_flat(round);
	clients_resume();
	for (struct end *end = ends; end < ends + ENDS; end++)
		start(end);
}

/* What a dead CQ never reported is in no counter, so these come after the last audit. */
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
	unsigned int round;

	printf("soak: seed %" PRIu64 "\n", random);
	/* Any thread may fail, and only this one could return to cmocka. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	rte_openlog_stream(stdout);
	dpdk_annotate_pools();
	open_ends(random);
	traffic_start(random);
	clients_start(random);
	for (round = 0; round < LEAST_ROUNDS || time(NULL) < deadline; round++) {
		disturb(round, &random);
		audit(round);
	}
	break_queues(&random);
	printf("soak: %u rounds, %" PRIu64 " telemetry replies\n", round, clients_stop());
	traffic_stop();
	ports_detach_all();
	assert_pool_whole(pool);
}

/* Ports that telemetry has named stay open, so test_end() would find their threads. */
SUITE(soak, cmocka_unit_test_setup(every_packet_is_accounted_for_and_nothing_grows, test_begin));
