/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* IPoIB paths: packets that wait for them, when the SA is queried, and LIDs that change hosts. */

#include <dlfcn.h>
#include <stdlib.h>

#include <infiniband/sa.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

#include "ipoib_peer.h"

#define PATHS_TEST(function) cmocka_unit_test_setup_teardown(function, test_begin, paths_test_end)

#define SPARE_LID 77
#define BURST 512

static const struct settings defaults;
static const struct rte_ether_addr chosen = {{2, 0, 0, 0, 0, 7}};

/*
 * How the subnet manager is made to differ from the lab's OpenSM, and counts of its path replies.
 */
static struct {
	bool no_reregistration;
	uint8_t hop_limit;
	uint8_t rate;
	unsigned int other_answers;
	unsigned int answers_about_peer;
	rte_be64_t peer_guid;
} sm_quirks;

#define GET(field) __atomic_load_n(&sm_quirks.field, __ATOMIC_RELAXED)
#define SET(field, value) __atomic_store_n(&sm_quirks.field, value, __ATOMIC_RELAXED)

/* The twin's own LID, while it has the peer's. */
static uint16_t twin_lid;

/* This stands in for libibumad's function, to count and to amend the SA's path records. */
int
umad_recv(int fd, void *umad, int *length, int timeout_ms)
{
	typeof(umad_recv) *real = dlsym(RTLD_NEXT, "umad_recv");
	int ret = real(fd, umad, length, timeout_ms);
	struct umad_sa_packet *mad = (void *)((struct ib_user_mad *)umad)->data;
	struct ibv_path_record record;

	if (ret < 0 || mad->mad_hdr.mgmt_class != UMAD_CLASS_SUBN_ADM ||
	    mad->mad_hdr.method != UMAD_METHOD_GET_RESP ||
	    mad->mad_hdr.attr_id != RTE_BE16(UMAD_SA_ATTR_PATH_REC))
		return ret;
	memcpy(&record, mad->data, sizeof(record));
	if (record.dgid.global.interface_id == GET(peer_guid))
		__atomic_fetch_add(&sm_quirks.answers_about_peer, 1, __ATOMIC_RELAXED);
	else
		__atomic_fetch_add(&sm_quirks.other_answers, 1, __ATOMIC_RELAXED);
	record.flowlabel_hoplimit |= rte_cpu_to_be_32(GET(hop_limit));
	if (GET(rate) != 0)
		record.rate = umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, GET(rate));
	memcpy(mad->data, &record, sizeof(record));
	return ret;
}

/* This stands in for libibverbs' function, to act as OpenSM does with no_clients_rereg. */
int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	typeof(ibv_get_async_event) *real = dlsym(RTLD_NEXT, "ibv_get_async_event");
	int ret = real(context, event);

	if (ret != 0 || event->event_type != IBV_EVENT_CLIENT_REREGISTER || !GET(no_reregistration))
		return ret;
	ibv_ack_async_event(event);
	errno = EAGAIN;
	return -1;
}

static int
paths_test_end(void **state)
{
	SET(no_reregistration, false);
	SET(hop_limit, 0);
	SET(rate, 0);
	ctl("drop-mads mlx5_4 0");
	ctl("busy-mads mlx5_4 0");
	ctl("delay-mads 0");
	ipoib_test_end(state);
	if (twin_lid != 0) {
		ctl("lid %s %u", twin_device(), twin_lid);
		ctl("lid mlx5_3 %u", PEER_LID);
		twin_lid = 0;
	}
	return 0;
}

static void
await_neighbors(const char *state, unsigned int count)
{
	WAIT_UNTIL(count_of(command_output("neighbors", receiver), state) == count);
}

/* Listing the neighbours makes the driver record their latest use, at most once a second. */
static void
let_neighbors_idle(unsigned int count)
{
	command_output("neighbors", receiver);
	skip_seconds(1);
	command_output("neighbors", receiver);
	skip_seconds(130);
	await_neighbors("idle", count);
}

static struct rte_ether_addr
source_of_next_packet(void)
{
	peer_send_udp(60, 0);
	return await_udp(receiver, 60, 0);
}

static bool
peer_has_mac(const struct rte_ether_addr *mac)
{
	const struct rte_ether_addr source = source_of_next_packet();

	return rte_is_same_ether_addr(&source, mac);
}

/* Resolve both hosts, and exchange a packet with each. */
static void
start_twins(struct rte_ether_addr macs[2])
{
	ipoib_start("", &defaults);
	twin_open();
	freeze_clock();
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		peer_select(name);
		macs[name] = peer_introduce();
		assert_peer_is(&macs[name]);
	}
}

/* The peer moves to a spare LID, and the twin takes the one that it had. */
static void
move_lids(void)
{
	struct rte_ibmgmt_port_attr attr = {0};
	struct rte_ibmgmt_port *port;

	assert_int_equal(rte_ibmgmt_port_open(twin_device(), 1, &port, NULL), 0);
	assert_int_equal(rte_ibmgmt_port_query(port, &attr, NULL), 0);
	rte_ibmgmt_port_close(port);
	twin_lid = attr.lid;
	ctl("lid mlx5_3 %u", SPARE_LID);
	ctl("lid %s %u", twin_device(), PEER_LID);
}

/*
 * Assert that the twin's packet does not get the peer's MAC, and that a reply reaches only the
 * twin.
 */
static void
assert_twin_is_not(const struct rte_ether_addr *peers_mac)
{
	struct rte_ether_addr source;

	peer_select(TWIN);
	source = source_of_next_packet();
	assert_false(rte_is_same_ether_addr(&source, peers_mac));
	transmit_udp(receiver, &source, 60, 1);
	peer_expect_udp(60, 1);
	peer_select(PEER);
	peer_expect_nothing();
}

static void
await_both_macs(const struct rte_ether_addr macs[2])
{
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		peer_select(name);
		WAIT_UNTIL(peer_has_mac(&macs[name]));
		assert_peer_is(&macs[name]);
	}
}

static void
a_reassigned_lid_does_not_get_its_old_owners_mac(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	start_twins(macs);
	move_lids();
	assert_twin_is_not(&macs[PEER]);
	await_both_macs(macs);
}

static void
after_an_event_the_first_packet_for_an_idle_peer_takes_a_new_path(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	start_twins(macs);
	let_neighbors_idle(2);
	move_lids();
	/* The port has acted on the event once the restarted SA lists it in the broadcast group. */
	WAIT_UNTIL(system("saquery -C mlx5_4 --smkey 1 MCMR | grep -qi 2:c903:1b:e002") == 0);
	transmit_udp(receiver, &macs[PEER], 60, 0);
	peer_select(PEER);
	peer_expect_udp(60, 0);
	peer_select(TWIN);
	peer_expect_nothing();
}

static void
a_lid_that_cannot_be_verified_after_an_event_stays_unresolved(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	start_twins(macs);
	let_neighbors_idle(2);
	move_lids();
	ctl("drop-mads mlx5_4 all sa");
	thaw_clock();
	assert_twin_is_not(&macs[PEER]);
}

static void
an_idle_peers_lid_is_verified_before_its_mac_is_used(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	SET(no_reregistration, true);
	start_twins(macs);
	move_lids();
	let_neighbors_idle(2);
	assert_twin_is_not(&macs[PEER]);
	await_both_macs(macs);
}

static void
arp_from_a_lids_new_owner_invalidates_the_old_owners_path(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	SET(no_reregistration, true);
	start_twins(macs);
	move_lids();
	peer_select(TWIN);
	assert_memory_equal(peer_introduce().addr_bytes, &macs[TWIN], RTE_ETHER_ADDR_LEN);
	transmit_udp(receiver, &macs[PEER], 60, 0);
	peer_expect_nothing();
	peer_select(PEER);
	peer_expect_udp(60, 0);
}

static void
data_from_a_peers_new_lid_frees_the_old(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];

	SET(no_reregistration, true);
	start_twins(macs);
	move_lids();
	peer_select(PEER);
	WAIT_UNTIL(peer_has_mac(&macs[PEER]));
	assert_twin_is_not(&macs[PEER]);
}

static void
the_gid_of_a_grh_overrides_the_lid(void **state __rte_unused)
{
	struct rte_ether_addr macs[2];
	struct rte_mbuf *packet;
	struct frame datagram;

	SET(no_reregistration, true);
	start_twins(macs);
	move_lids();
	/* The restarted subnet manager has forgotten the groups, which a refresh joins again. */
	skip_seconds(31);
	peer_select(TWIN);
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, 60, 0);
	WAIT_UNTIL((peer_broadcast(&datagram), rte_eth_rx_burst(receiver, 0, &packet, 1) == 1));
	assert_memory_equal(&rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr,
			    &macs[TWIN], RTE_ETHER_ADDR_LEN);
	rte_pktmbuf_free(packet);
}

static void
the_last_path_stays_in_use_without_an_sm(void **state __rte_unused)
{
	struct rte_ether_addr mac;
	struct rte_mbuf *packet;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	assert_peer_is(&mac);

	/* First the SA does not reply. The peer's packet waits for it, but not for long. */
	ctl("drop-mads mlx5_4 all sa");
	let_neighbors_idle(1);
	transmit_udp(receiver, &mac, 60, 0);
	assert_int_equal(stats_of(receiver).opackets, 2);
	peer_expect_udp(60, 0);
	assert_true(peer_has_mac(&mac));
	ctl("drop-mads mlx5_4 0");

	ctl("sm stop");
	let_neighbors_idle(1);
	assert_true(peer_has_mac(&mac));
	let_neighbors_idle(1);
	packet = packet_udp(&mac, 60, 1);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, &packet, 1), 1);
	step();
	ctl("sm start");
	peer_expect_udp(60, 1);
	assert_int_equal(stats_of(receiver).oerrors, 0);
}

/* Offer the packets again until the port has taken all, as an application does. */
static void
offer_all(struct rte_mbuf **packets, unsigned int count)
{
	unsigned int taken = 0;

	WAIT_UNTIL((taken += rte_eth_tx_burst(receiver, 0, packets + taken, count - taken), step(),
		    taken == count));
}

static void
assert_burst_arrives(const struct rte_ether_addr *mac)
{
	struct rte_mbuf *packets[BURST];

	for (uint32_t serial = 0; serial < BURST; serial++)
		packets[serial] = packet_udp(mac, 60, serial);
	offer_all(packets, BURST);
	assert_int_equal(stats_of(receiver).oerrors, 0);
	for (uint32_t serial = 0; serial < BURST; serial++)
		peer_expect_udp(60, serial);
}

static void
a_burst_to_a_new_or_an_idle_peer_arrives_whole_and_in_order(void **state __rte_unused)
{
	struct rte_ether_addr mac;

	ipoib_start("", &defaults);
	freeze_clock();
	mac = peer_introduce();
	ctl("delay-mads 50000");
	assert_burst_arrives(&mac);
	let_neighbors_idle(1);
	assert_burst_arrives(&mac);
}

static void
await_sent(uint64_t count)
{
	WAIT_UNTIL((step(), stats_of(receiver).opackets + stats_of(receiver).oerrors >= count));
	assert_int_equal(stats_of(receiver).oerrors, 0);
}

static void
a_burst_to_new_groups_is_sent_whole(void **state __rte_unused)
{
	const struct rte_ether_addr mac = {{0x01, 0x00, 0x5e, 1, 1, 1}};
	struct rte_mbuf *packets[BURST];
	struct frame frame;

	ipoib_start("", &defaults);
	freeze_clock();
	/* Most packets are for one group, and the others each for their own. */
	for (unsigned int i = 0; i < BURST; i++) {
		start_frame(&frame, &mac, &own_mac, TYPE_IPV4);
		put_udp(&frame, (uint8_t[]){239, 1, 1, i % 16 == 0 ? i / 16 : 0}, 60, i);
		packets[i] = packet_of(&frame);
	}
	offer_all(packets, BURST);
	await_sent(BURST);
}

static void
a_thousand_arps_are_sent_whole(void **state __rte_unused)
{
	struct rte_mbuf *packets[1000];
	struct frame frame;

	ipoib_start("", &defaults);
	for (unsigned int i = 0; i < RTE_DIM(packets); i++) {
		start_frame(&frame, &broadcast_mac, &own_mac, TYPE_ARP);
		PUT(&frame, 0, 1, 8, 0, 6, 4, 0, 1, 2, 0, 0, 0, 0, 1, 192, 0, 2, 1);
		PUT(&frame, [6] = 10, 0, i >> 8, i);
		packets[i] = packet_of(&frame);
	}
	offer_all(packets, RTE_DIM(packets));
	await_sent(RTE_DIM(packets));
	step();
	for (unsigned int i = 0; i < RTE_DIM(packets); i++) {
		start_datagram(&frame, TYPE_ARP);
		PUT(&frame, 0, 32, 8, 0, 20, 4, 0, 1);
		put(&frame, &own_address, ADDRESS_SIZE);
		PUT(&frame, 192, 0, 2, 1, [24] = 10, 0, i >> 8, i);
		assert_true(peer_expect(&frame));
	}
}

static void
a_ring_full_of_arps_is_delivered_whole(void **state __rte_unused)
{
	static struct rte_mbuf *packets[2000];
	unsigned int received;

	ipoib_start("", &(struct settings){.descriptors = 2048,
					   .pool = pool_create(8191, RTE_MBUF_DEFAULT_DATAROOM)});
	for (unsigned int i = 0; i < RTE_DIM(packets); i++)
		peer_send_arp(&peer_address);
	received = rte_eth_rx_burst(receiver, 0, packets, RTE_DIM(packets));
	assert_int_equal(stats_of(receiver).ierrors, 0);
	rte_pktmbuf_free_bulk(packets, received);
	WAIT_UNTIL((received += drain(receiver, 0)) == RTE_DIM(packets));
}

static struct rte_ether_addr
add_numbered_neighbor(struct rte_pmd_ibex_link_address address, uint16_t number)
{
	const struct rte_ether_addr mac = {{2, 0, 0, 1, number >> 8, number}};

	address.qpn[0] = 0x80;
	address.qpn[1] = number >> 8;
	address.qpn[2] = number;
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &mac, &address, NULL), 0);
	return mac;
}

/* Three of four packets are for absent peers: half of those for one peer, and half for many. */
static void
assert_dead_peers_block_nothing(bool sa_is_silent)
{
	struct rte_pmd_ibex_link_address absent;
	struct rte_mbuf *packets[2 * BURST];
	struct rte_ether_addr live, dead[BURST];
	unsigned int taken = 0;

	ipoib_start("", &defaults);
	freeze_clock();
	live = peer_introduce();
	assert_peer_is(&live);
	if (sa_is_silent)
		ctl("drop-mads mlx5_4 all sa");
	absent = peer_address;
	absent.gid.raw[15] ^= 0x80;
	for (unsigned int i = 0; i < BURST; i++)
		dead[i] = add_numbered_neighbor(absent, i);
	for (unsigned int i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_udp(i % 4 == 0 ? &live : &dead[i < BURST ? 0 : i - BURST], 60,
					i / 4);
	if (sa_is_silent) {
		/*
		 * Only time tells a silent SA from a slow one, so let a packet wait and skip a
		 * second.
		 */
		rte_pktmbuf_free(packets[1]);
		packets[1] = packet_udp(&dead[BURST - 1], 60, 0);
		taken = rte_eth_tx_burst(receiver, 0, packets, RTE_DIM(packets));
		WAIT_UNTIL(
			strstr(strstr(command_output("neighbors", receiver), "02:00:00:01:01:FF"),
			       "resolving") != NULL);
		skip_seconds(1);
	}
	offer_all(packets + taken, RTE_DIM(packets) - taken);
	for (uint32_t serial = 0; serial < RTE_DIM(packets) / 4; serial++)
		peer_expect_udp(60, serial);
	WAIT_UNTIL((skip_seconds(1), stats_of(receiver).oerrors == RTE_DIM(packets) / 4 * 3));
	assert_int_equal(xstat(receiver, "tx_ipoib_unresolved_errors"), RTE_DIM(packets) / 4 * 3);
}

static void
absent_peers_do_not_block_the_others(void **state __rte_unused)
{
	assert_dead_peers_block_nothing(false);
}

static void
a_silent_sa_does_not_block_known_peers(void **state __rte_unused)
{
	assert_dead_peers_block_nothing(true);
}

/*
 * A reply that the SA is busy, or that one more peer is absent, must not prolong the back pressure.
 */
static void
assert_failures_block_nothing(const char *fault_command)
{
	static struct rte_mbuf *packets[4 * BURST];
	struct rte_pmd_ibex_link_address absent;
	struct rte_ether_addr live, dead;
	unsigned int taken, failed;

	ipoib_start("", &defaults);
	freeze_clock();
	live = peer_introduce();
	assert_peer_is(&live);
	ctl("%s", fault_command);
	absent = peer_address;
	absent.gid.raw[15] ^= 0x80;
	for (unsigned int i = 0; i < RTE_DIM(packets); i++) {
		if (i % 16 != 0)
			dead = add_numbered_neighbor(absent, i);
		packets[i] = packet_udp(i % 16 == 0 ? &live : &dead, 60, i / 16);
	}
	taken = rte_eth_tx_burst(receiver, 0, packets, RTE_DIM(packets));
	assert_in_range(taken, 1, BURST);
	WAIT_UNTIL(stats_of(receiver).oerrors > 0);
	skip_seconds(1);
	failed = count_of(command_output("neighbors", receiver), "no path");
	WAIT_UNTIL(count_of(command_output("neighbors", receiver), "no path") > failed);
	/* With the clock frozen and no further reply, the port goes on treating the SA as late. */
	ctl("drop-mads mlx5_4 all sa");
	offer_all(packets + taken, RTE_DIM(packets) - taken);
	for (uint32_t serial = 0; serial < RTE_DIM(packets) / 16; serial++)
		peer_expect_udp(60, serial);
}

static void
a_busy_sa_does_not_block_known_peers(void **state __rte_unused)
{
	assert_failures_block_nothing("busy-mads mlx5_4 all sa");
}

static void
absent_peers_under_a_slow_sa_do_not_block_the_others(void **state __rte_unused)
{
	assert_failures_block_nothing("delay-mads 200000");
}

static void
only_paths_in_use_are_refreshed(void **state __rte_unused)
{
	const unsigned int present = 500, missing = 100;
	struct rte_pmd_ibex_link_address absent;
	unsigned int others, refreshes;
	rte_be64_t guid;

	ipoib_start("", &defaults);
	freeze_clock();
	memcpy(&guid, &peer_address.gid.raw[8], sizeof(guid));
	SET(peer_guid, guid);
	absent = peer_address;
	absent.gid.raw[15] ^= 0x80;
	for (unsigned int i = 0; i < present + missing; i++)
		add_numbered_neighbor(i < present ? own_address : absent, i);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &chosen, &peer_address, NULL), 0);
	await_neighbors("reachable", present + 1);
	await_neighbors("no path", missing);

	others = GET(other_answers);
	refreshes = GET(answers_about_peer);
	WAIT_UNTIL((assert_peer_is(&chosen), skip_seconds(20),
		    GET(answers_about_peer) >= refreshes + 5));
	assert_int_equal(GET(other_answers), others);
	WAIT_UNTIL((skip_seconds(65), count_of(command_output("neighbors", receiver), "idle") ==
					      present + missing + 1));
	assert_int_equal(GET(other_answers), others);
}

static void
a_nonzero_hop_limit_adds_a_grh(void **state __rte_unused)
{
	struct rte_ether_addr mac;
	struct frame datagram;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, 60, 0);
	SET(hop_limit, 1);
	transmit_udp(receiver, &mac, 60, 0);
	assert_true(peer_expect(&datagram));

	/* A refresh installs a new path even if only the hop limit has changed. */
	SET(hop_limit, 0);
	WAIT_UNTIL(
		(skip_seconds(30), transmit_udp(receiver, &mac, 60, 0), !peer_expect(&datagram)));
}

/* The model fails a WQE whose static rate a ConnectX-3 does not have. */
static void
mlx4_is_given_no_rate_that_it_lacks(void **state __rte_unused)
{
	static const uint8_t rates[] = {IBV_RATE_56_GBPS, IBV_RATE_10_GBPS, IBV_RATE_14_GBPS,
					IBV_RATE_120_GBPS, IBV_RATE_400_GBPS};
	int port;

	SKIP_ON_REAL_KERNEL();
	ipoib_start("", &defaults);
	port = port_attach("dev=mlx4_0");
	assert_true(port >= 0);
	port_configure(port, &defaults);
	assert_int_equal(rte_eth_dev_start(port), 0);
	await_link(port, true);
	for (size_t i = 0; i < RTE_DIM(rates); i++) {
		SET(rate, rates[i]);
		assert_int_equal(rte_pmd_ibex_neighbor_add(port, &chosen, &peer_address, NULL), 0);
		WAIT_UNTIL(strstr(command_output("neighbors", port), "reachable") != NULL);
		transmit_udp(port, &chosen, 60, i);
		peer_expect_udp(60, i);
	}
	assert_int_equal(stats_of(port).oerrors, 0);
}

SUITE(ipoib_paths, PATHS_TEST(a_reassigned_lid_does_not_get_its_old_owners_mac),
      PATHS_TEST(after_an_event_the_first_packet_for_an_idle_peer_takes_a_new_path),
      PATHS_TEST(a_lid_that_cannot_be_verified_after_an_event_stays_unresolved),
      PATHS_TEST(an_idle_peers_lid_is_verified_before_its_mac_is_used),
      PATHS_TEST(arp_from_a_lids_new_owner_invalidates_the_old_owners_path),
      PATHS_TEST(data_from_a_peers_new_lid_frees_the_old),
      PATHS_TEST(the_gid_of_a_grh_overrides_the_lid),
      PATHS_TEST(the_last_path_stays_in_use_without_an_sm),
      PATHS_TEST(a_burst_to_a_new_or_an_idle_peer_arrives_whole_and_in_order),
      PATHS_TEST(a_burst_to_new_groups_is_sent_whole), PATHS_TEST(a_thousand_arps_are_sent_whole),
      PATHS_TEST(a_ring_full_of_arps_is_delivered_whole),
      PATHS_TEST(absent_peers_do_not_block_the_others),
      PATHS_TEST(a_silent_sa_does_not_block_known_peers),
      PATHS_TEST(a_busy_sa_does_not_block_known_peers),
      PATHS_TEST(absent_peers_under_a_slow_sa_do_not_block_the_others),
      PATHS_TEST(only_paths_in_use_are_refreshed), PATHS_TEST(a_nonzero_hop_limit_adds_a_grh),
      PATHS_TEST(mlx4_is_given_no_rate_that_it_lacks));
