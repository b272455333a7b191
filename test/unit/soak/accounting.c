/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Packet accounting: each packet that a Tx burst took must be delivered or counted as lost, once.
 *
 * A user of real hardware has the driver's statistics and the adapter's counters.
 * accounting_check() balances on those alone, in each direction of each link.
 *
 * Those counters cannot follow every fault. An adapter counts nothing for a queue that is not
 * ready, a reset clears its counters, and InfiniBand's discard counters include lost MADs. The
 * software adapter does count all of this. accounting_settle() balances on its counters, so that
 * even under such faults no packet can vanish in the driver.
 */

#include <rte_ibmgmt_counters.h>

#include "soak.h"

#define LINKS (ENDS / 2)
#define SWITCH_PORTS 3
#define MAX_XSTATS 1024
#define SETTLE_TIMEOUT_S 60
/* An IPoIB port has one more Tx ring, on which its control thread sends. */
#define IPOIB_CONTROL_DESCRIPTORS 256

/* The packets that travel from one end to its peer, as a user's counters show them. */
struct direction {
	uint64_t sent;
	uint64_t delivered;
	uint64_t lost;
	uint64_t unconfirmed;
	uint64_t reached_peer; /* by the peer's adapter, or else lost in the sender's driver */
};

static struct direction baselines[ENDS];

/* What the driver had counted on each end's earlier ports, which are closed. */
static struct {
	uint64_t rx_lost;
	uint64_t tx_lost;
	uint64_t unconfirmed;
} closed[ENDS];

/* What the software adapter had counted on each link before resets cleared its counters. */
static struct {
	uint64_t lost;
	uint64_t unreported; /* packets that had left, although no CQE said so */
	uint64_t unconfirmed; /* what the driver reported at those failures */
} cleared[LINKS];

/* A failed adapter cannot say which packets of its Tx rings had left. Nothing else is in doubt. */
static uint64_t
tx_ring_packets(const struct end *end)
{
	return TX_QUEUES * DESCRIPTORS + (end->is_ipoib ? IPOIB_CONTROL_DESCRIPTORS : 0);
}

static uint64_t
delivered_to(const struct end *end)
{
	return end->received[KIND_IP] + end->received[KIND_ARP];
}

static uint64_t
driver_rx_lost(const struct end *end)
{
	return closed[end - ends].rx_lost + stats_of(end->port).ierrors +
	       xstat(end->port, "rx_stop_discard_packets");
}

static uint64_t
driver_tx_lost(const struct end *end)
{
	return closed[end - ends].tx_lost + stats_of(end->port).oerrors;
}

static uint64_t
driver_unconfirmed(const struct end *end)
{
	return closed[end - ends].unconfirmed + xstat(end->port, "tx_unconfirmed_packets");
}

/* Read a new sample of a hardware counter, through the library's public API. */
static uint64_t
hardware_counter(const struct end *end, const char *name)
{
	struct rte_ibmgmt_counters *counters;
	struct rte_ibmgmt_port *port;
	uint64_t value;
	int index;

	assert_int_equal(rte_ibmgmt_port_open(end->device, 1, &port, NULL), 0);
	assert_int_equal(rte_ibmgmt_counters_open(port, &counters, NULL), 0);
	index = rte_ibmgmt_counters_find(counters, name);
	if (index < 0)
		fail_msg("%s has no counter %s", end->device, name);
	assert_int_equal(rte_ibmgmt_counters_read(counters, RTE_IBMGMT_READ_NOW, index, 1, &value),
			 0);
	rte_ibmgmt_counters_close(counters);
	rte_ibmgmt_port_close(port);
	return value;
}

static struct direction
read_direction(const struct end *from)
{
	const struct end *to = from->peer;
	struct direction now = {
		.sent = from->sent,
		.delivered = delivered_to(to),
		.lost = driver_tx_lost(from) + driver_rx_lost(to) +
			hardware_counter(to, "rx_out_of_buffer"),
		.unconfirmed = driver_unconfirmed(from),
	};

	if (!from->is_ipoib) {
		now.lost += hardware_counter(from, "tx_phy_discard_packets") +
			    hardware_counter(to, "rx_steer_missed_packets");
		now.reached_peer =
			driver_tx_lost(from) + hardware_counter(to, "rx_unicast_packets");
	}
	return now;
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

void
accounting_begin(void)
{
	for (size_t i = 0; i < ENDS; i++)
		baselines[i] = read_direction(&ends[i]);
}

void
accounting_await_arrival(const struct end *from, uint64_t packets)
{
	WAIT_UNTIL(read_direction(from).reached_peer - baselines[from - ends].reached_peer ==
		   packets);
}

void
accounting_check(const struct end *failed)
{
	for (const struct end *from = ends; from < ends + ENDS; from++) {
		const struct direction now = read_direction(from), *then = &baselines[from - ends];
		const uint64_t sent = now.sent - then->sent, lost = now.lost - then->lost;
		const uint64_t unconfirmed = now.unconfirmed - then->unconfirmed;
		const int64_t missing = sent - (now.delivered - then->delivered) - lost;

		printf("soak: from %s: %" PRIu64 " sent, %" PRIu64 " counted as lost, %" PRIu64
		       " unconfirmed, %" PRId64 " missing\n",
		       from->device, sent, lost, unconfirmed, missing);
		assert_in_range(unconfirmed, 0, from == failed ? tx_ring_packets(from) : 0);
		if (missing < 0 || missing > (int64_t)unconfirmed) {
			print_xstats(from);
			print_xstats(from->peer);
			fail_msg("a user's counters do not balance from %s", from->device);
		}
	}
}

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
	uint64_t lost = ctl_number(list, is_ipoib ? "port_xmit_discards" : "tx_link_down_discards");

	for (size_t i = 0; i < RTE_DIM(causes); i++)
		lost += ctl_number(list, causes[i]);
	return lost - ctl_number(list, "mads_among_losses");
}

/* The packets of a link that are neither delivered nor in a counter of the driver or the lab. */
static int64_t
missing_in_lab(const struct end *first)
{
	const typeof(cleared[0]) *gone = &cleared[(first - ends) / 2];
	int64_t missing = -(gone->lost + gone->unconfirmed - gone->unreported);
	char port[sizeof("switch/255")];

	for (const struct end *end = first; end <= first->peer; end++)
		missing += end->sent - delivered_to(end) - driver_rx_lost(end) -
			   driver_tx_lost(end) - lost_in_lab(end->device, end->is_ipoib);
	for (uint8_t number = 1; first->is_ipoib && number <= SWITCH_PORTS; number++) {
		snprintf(port, sizeof(port), "switch/%u", number);
		missing -= lost_in_lab(port, true);
	}
	return missing;
}

void
accounting_settle(void)
{
	const time_t deadline = time(NULL) + SETTLE_TIMEOUT_S;
	int64_t missing;

	for (const struct end *first = ends; first < ends + ENDS; first += 2) {
		while ((missing = missing_in_lab(first)) > 0 && time(NULL) < deadline)
			rte_delay_us_sleep(1000);
		if (missing != 0) {
			print_xstats(first);
			print_xstats(first->peer);
			fail_msg("the lab's counters leave %" PRId64 " packets missing on %s",
				 missing, first->device);
		}
	}
}

void
accounting_adapter_failed(const struct end *end, uint64_t unconfirmed)
{
	typeof(cleared[0]) *gone = &cleared[(end - ends) / 2];
	const uint64_t unreported =
		ctl_number(ctl("counter %s", end->device), "tx_unreported_packets");

	assert_in_range(unconfirmed, unreported, tx_ring_packets(end));
	gone->lost += lost_in_lab(end->device, end->is_ipoib);
	gone->unreported += unreported;
	gone->unconfirmed += unconfirmed;
}

void
accounting_port_closing(const struct end *end)
{
	closed[end - ends].rx_lost = driver_rx_lost(end);
	closed[end - ends].tx_lost = driver_tx_lost(end);
	closed[end - ends].unconfirmed = driver_unconfirmed(end);
}
