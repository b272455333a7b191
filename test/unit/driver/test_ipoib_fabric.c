/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An IPoIB port and its subnet: partitions, changes of the fabric, and failures of the adapter. */

#include <dlfcn.h>

#include <infiniband/mlx5dv.h>

#include "ipoib_multicast.h"

static const struct settings defaults;
static const struct rte_ether_addr other_mac = {{2, 0, 0, 0, 0, 7}};

static void
make_neighbors(uint16_t one, uint16_t other)
{
	struct rte_pmd_ibex_link_address address = address_of_port(one);

	assert_int_equal(rte_pmd_ibex_neighbor_add(other, &other_mac, &address, NULL), 0);
	address = address_of_port(other);
	assert_int_equal(rte_pmd_ibex_neighbor_add(one, &other_mac, &address, NULL), 0);
}

/* Start `receiver` and `sender` on two adapters, each as a static neighbour of the other. */
static void
start_two(const char *more_devargs, const struct settings *settings)
{
	char devargs[64];

	snprintf(devargs, sizeof(devargs), "dev=mlx5_2%s", more_devargs);
	receiver = ipoib_port_start(devargs, settings);
	snprintf(devargs, sizeof(devargs), "dev=mlx5_3%s", more_devargs);
	sender = ipoib_port_start(devargs, settings);
	make_neighbors(receiver, sender);
}

static bool
packet_arrives(uint16_t from, uint16_t to, uint32_t length)
{
	struct rte_mbuf *packet;
	bool from_other;

	drain(to, 0);
	transmit_udp(from, &other_mac, length, 0);
	if (rte_eth_rx_burst(to, 0, &packet, 1) == 0)
		return false;
	from_other = rte_is_same_ether_addr(
		&rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr, &other_mac);
	assert_int_equal(packet->pkt_len, RTE_ETHER_HDR_LEN + length);
	rte_pktmbuf_free(packet);
	return from_other;
}

static void
await_traffic(uint32_t length)
{
	WAIT_UNTIL(packet_arrives(sender, receiver, length) &&
		   packet_arrives(receiver, sender, length));
}

static int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *count,
	    void *detail __rte_unused)
{
	__atomic_fetch_add((unsigned int *)count, 1, __ATOMIC_RELAXED);
	return 0;
}

static void
traffic_resumes_after_the_sm_a_lid_or_a_cable_changes(void **state __rte_unused)
{
	static unsigned int events;
	struct frame frame;

	start_two("", &(struct settings){.conf.intr_conf.lsc = 1});
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_traffic(60);
	rte_eth_dev_callback_register(receiver, RTE_ETH_EVENT_INTR_LSC, count_event, &events);

	/* The fabric keeps forwarding without its subnet manager, however long that is absent. */
	ctl("sm stop");
	skip_seconds(100);
	await_traffic(60);
	/* So does a port that is restarted meanwhile. */
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
	transmit_udp(receiver, &other_mac, 60, 1);
	await_udp(sender, 60, 1);
	transmit_udp(sender, &other_mac, 60, 2);
	await_udp(receiver, 60, 2);
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 60, 0);
	assert_multicast_arrives(sender, receiver, &frame);
	ctl("sm start");
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(sender, receiver, &frame);

	ctl("lid mlx5_2 77");
	await_traffic(60);
	assert_non_null(strstr(command_output("neighbors", sender), " 77 "));
	ctl("lid mlx5_2 2");
	await_traffic(60);

	events = 0;
	ctl("cable mlx5_2 down");
	await_link(receiver, false);
	WAIT_UNTIL(strstr(command_output("port", receiver), "check the cable") != NULL);
	transmit_udp(receiver, &other_mac, 60, 0);
	assert_true(xstat(receiver, "tx_ipoib_link_down_errors") > 0);
	ctl("sm stop");
	ctl("cable mlx5_2 up");
	WAIT_UNTIL(logged("waiting for a subnet manager to activate mlx5_2/1") > 0);
	ctl("sm start");
	await_traffic(60);
	assert_multicast_arrives(sender, receiver, &frame);
	WAIT_UNTIL(__atomic_load_n(&events, __ATOMIC_RELAXED) >= 2);
	rte_eth_dev_callback_unregister(receiver, RTE_ETH_EVENT_INTR_LSC, count_event, &events);
}

static void
set_partitions(const char *more)
{
	char text[256];

	snprintf(text, sizeof(text), "Default=0x7fff, ipoib : ALL=full;\n%s\n", more);
	assert_int_equal(ctl_status("partitions", text), 0);
}

static void
a_port_waits_for_its_pkey_and_follows_its_index(void **state __rte_unused)
{
	const struct settings settings = {.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER};
	const char *partition = "Blue=0x0123, ipoib, mtu=5, Q_Key=0x1234 : ALL=full;";
	uint16_t waiting = port_start("dev=mlx5_2,pkey=0x8123", &defaults);

	assert_int_equal(logged("waiting for P_Key 0x8123 in the table of mlx5_2/1"), 1);
	assert_non_null(strstr(command_output("port", waiting), "WaitingFor: P_Key 0x8123"));
	set_partitions("Blue=0x0123 : ALL=full;");
	WAIT_UNTIL(logged("ff12:401b:8123::ffff:ffff, which the SA refuses") > 0);
	set_partitions(partition);
	await_link(waiting, true);
	assert_non_null(strstr(command_output("port", waiting), "LinkMTU: 4092"));
	port_detach(waiting);

	start_two(",pkey=0x123", &settings);
	await_traffic(4092);
	assert_int_equal(rte_eth_dev_set_mtu(sender, 4092), 0);
	rte_eth_stats_reset(sender);
	ctl("pkeys mlx5_3 ffff 0 0 8123");
	WAIT_UNTIL((await_traffic(4092), xstat(sender, "tx_queue_recoveries") == 1));
	await_traffic(4092);
	assert_int_equal(xstat(sender, "tx_completion_errors"), 0);

	set_partitions("");
	await_link(sender, false);
	set_partitions(partition);
	await_traffic(4092);
	set_partitions("");

	waiting = ipoib_port_start("dev=mlx5_2", &settings);
	assert_int_equal(rte_eth_dev_set_mtu(waiting, 2045), -EINVAL);
	assert_int_equal(rte_eth_dev_set_mtu(waiting, 2044), 0);
}

static void
a_port_without_pkey_follows_index_0(void **state __rte_unused)
{
	uint16_t fixed, blue;
	struct frame frame;

	set_partitions("Blue=0x0123, ipoib, Q_Key=0x1234 : ALL=full;");
	ctl("pkeys mlx5_2 ffff 8123");
	receiver = ipoib_port_start("dev=mlx5_2", &defaults);
	fixed = ipoib_port_start("dev=mlx5_2,pkey=0xffff", &defaults);
	blue = ipoib_port_start("dev=mlx5_3,pkey=0x8123", &defaults);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);

	ctl("pkeys mlx5_2 8123 ffff");
	WAIT_UNTIL(strstr(command_output("port", receiver), "PKey: 0x8123") != NULL);
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(blue, receiver, &frame);
	WAIT_UNTIL(sa_groups(GROUP_MGID) == 0);
	assert_non_null(strstr(command_output("port", fixed), "PKey: 0xffff"));

	ctl("pkeys mlx5_2 ffff 8123");
	WAIT_UNTIL(sa_groups(GROUP_MGID) == 1);
	assert_multicast_arrives(fixed, receiver, &frame);
	ports_detach_all();
	set_partitions("");
}

/* The ring of the SRQ that the direct datapath mapped last. */
static struct mlx5dv_srq mapped_srq;

/* This stands in for libmlx5's function, so that a test can read the WQEs as the adapter does. */
int
mlx5dv_init_obj(struct mlx5dv_obj *object, uint64_t types)
{
	typeof(mlx5dv_init_obj) *real = dlsym(RTLD_NEXT, "mlx5dv_init_obj");
	int ret = real(object, types);

	if (ret == 0 && types == MLX5DV_OBJ_SRQ)
		mapped_srq = *object->srq.out;
	return ret;
}

static unsigned int
wqes_with_a_buffer(const struct mlx5dv_srq *srq)
{
	unsigned int count = 0;

	for (uint32_t i = 0; srq->buf != NULL && i <= srq->tail; i++) {
		const struct mlx5_wqe_data_seg *first = RTE_PTR_ADD(
			srq->buf, i * srq->stride + sizeof(struct mlx5_wqe_srq_next_seg));

		count += first->lkey != RTE_BE32(MLX5_INVALID_LKEY);
	}
	return count;
}

/* Send more than a ring of 64 descriptors holds, in each of the two partitions. */
static void
exchange_in_both_partitions(uint16_t blue, uint16_t blue_peer)
{
	for (unsigned int i = 0; i < 100; i++) {
		WAIT_UNTIL(packet_arrives(blue_peer, blue, 60) &&
			   packet_arrives(blue, blue_peer, 60));
		await_traffic(60);
	}
}

/* The ports of a device share its MRs, so the lkeys of a stopped port's mbufs stay valid. */
static void
a_port_stops_and_frees_its_pool_beside_one_in_another_partition(void **state __rte_unused)
{
	struct rte_mempool *own_pool = rte_pktmbuf_pool_create(
		"blue", 511, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	const struct settings settings = {.descriptors = 64, .pool = own_pool};
	const bool direct = strcmp(getenv("IBEX_TEST_DATAPATH") ?: "", "verbs") != 0;
	struct rte_pmd_ibex_link_address address;
	struct rte_mbuf *mbufs[511];
	const unsigned int kept = 256;
	uint16_t blue, blue_peer;
	struct mlx5dv_srq srq;

	set_partitions("Blue=0x0123, ipoib, Q_Key=0x1234 : ALL=full;");
	start_two("", &defaults);
	blue_peer = ipoib_port_start("dev=mlx5_3,pkey=0x8123", &defaults);
	mapped_srq.buf = NULL;
	blue = ipoib_port_start("dev=mlx5_2,pkey=0x8123", &settings);
	srq = mapped_srq;
	address = address_of_port(blue);
	make_neighbors(blue, blue_peer);
	exchange_in_both_partitions(blue, blue_peer);
	assert_int_equal(wqes_with_a_buffer(&srq), direct ? settings.descriptors : 0);

	/* The SRQ outlasts the stop. None of its WQEs may point to an mbuf that it has returned. */
	transmit_udp(blue_peer, &other_mac, 60, 0);
	assert_int_equal(rte_eth_dev_stop(blue), 0);
	assert_pool_full(own_pool);
	assert_int_equal(wqes_with_a_buffer(&srq), 0);
	assert_int_equal(rte_pktmbuf_alloc_bulk(own_pool, mbufs, RTE_DIM(mbufs)), 0);
	for (size_t i = 0; i < RTE_DIM(mbufs); i++)
		memset(mbufs[i]->buf_addr, 0, mbufs[i]->buf_len);
	transmit_udp(blue_peer, &other_mac, 60, 0);
	await_traffic(60);

	/* The port restarts under the same QPN, and leaves the application's mbufs alone. */
	rte_pktmbuf_free_bulk(mbufs + kept, RTE_DIM(mbufs) - kept);
	assert_int_equal(rte_eth_dev_start(blue), 0);
	await_link(blue, true);
	assert_memory_equal(address_of_port(blue).qpn, address.qpn, sizeof(address.qpn));
	exchange_in_both_partitions(blue, blue_peer);
	for (size_t i = 0; i < kept; i++)
		assert_int_equal(rte_raw_cksum(mbufs[i]->buf_addr, mbufs[i]->buf_len), 0);
	rte_pktmbuf_free_bulk(mbufs, kept);

	assert_int_equal(rte_eth_dev_stop(blue), 0);
	assert_pool_full(own_pool);
	rte_mempool_free(own_pool);
	transmit_udp(blue_peer, &other_mac, 60, 0);
	await_traffic(60);
	assert_int_equal(rte_eth_rx_queue_setup(blue, 0, 64, SOCKET_ID_ANY, NULL, pool), 0);
	assert_int_equal(rte_eth_dev_start(blue), 0);
	await_link(blue, true);
	make_neighbors(blue, blue_peer);
	exchange_in_both_partitions(blue, blue_peer);

	/* The port that kept running has lost nothing. */
	WAIT_UNTIL((step(), drain(receiver, 0), drain(sender, 0),
		    stats_of(receiver).ipackets == stats_of(sender).opackets &&
			    stats_of(sender).ipackets == stats_of(receiver).opackets));
	assert_int_equal(stats_of(receiver).ierrors + stats_of(receiver).oerrors, 0);
	assert_int_equal(stats_of(blue).ierrors + stats_of(blue).oerrors, 0);
	ports_detach_all();
	set_partitions("");
}

/*
 * Wait for a whole pass of the control thread. One has run once it has dropped two malformed ARP
 * packets, one after the other.
 */
static void
await_control_pass(uint16_t port)
{
	struct frame frame;

	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_ARP);
	PUT(&frame, [27] = 0);
	for (unsigned int i = 0; i < 2; i++) {
		const uint64_t before = stats_of(port).oerrors;

		transmit(port, 0, packet_of(&frame));
		WAIT_UNTIL(stats_of(port).oerrors > before);
	}
}

static uint64_t
reads_of(const char *device)
{
	const char *calls = ctl("calls %s", device);

	if (on_real_kernel())
		return ctl_number(calls, "query_pkey");
	return ctl_number(calls, "query_pkey") + ctl_number(calls, "query_port") +
	       ctl_number(calls, "query_gid");
}

static void
an_idle_port_reads_nothing_from_the_adapter(void **state __rte_unused)
{
	uint64_t before;

	receiver = ipoib_port_start("dev=mlx5_2", &defaults);
	await_joined(receiver, 0);
	before = reads_of("mlx5_2");
	for (unsigned int i = 0; i < 10; i++) {
		skip_seconds(10);
		await_control_pass(receiver);
	}
	assert_int_equal(reads_of("mlx5_2"), before);
}

static void
a_failed_read_neither_takes_the_link_down_nor_hides_a_change(void **state __rte_unused)
{
	/* The library's event thread queries the port first, and then the driver does. */
	static const char *const faults[] = {"query_pkey EIO 0", "query_port EIO 0",
					     "query_port EIO 1", "query_gid EIO 0"};

	SKIP_ON_REAL_KERNEL();
	start_two(",pkey=0xffff", &defaults);
	for (unsigned int i = 0; i < RTE_DIM(faults); i++) {
		ctl("fail mlx5_3 %s", faults[i]);
		ctl("pkeys mlx5_3 %s", i % 2 == 0 ? "0 ffff" : "ffff");
		WAIT_UNTIL((skip_seconds(1), packet_arrives(sender, receiver, 60),
			    xstat(sender, "tx_queue_recoveries") == i + 1));
		await_traffic(60);
		assert_string_equal(ctl("fail mlx5_3"), "none\n");
		assert_int_equal(logged("link down"), 0);
	}
}

static void
queues_recover_from_error_completions(void **state __rte_unused)
{
	start_two("", &(struct settings){.descriptors = 64});
	/*
	 * Wait for the path. A pending packet would leave on the control thread's QP, and so take
	 * the fault that is meant for the Tx queue.
	 */
	WAIT_UNTIL(strstr(command_output("neighbors", sender), "reachable") != NULL);
	for (unsigned int round = 1; round <= 3; round++) {
		await_traffic(60);
		ctl("error-cqe mlx5_3 tx");
		WAIT_UNTIL((packet_arrives(sender, receiver, 60),
			    xstat(sender, "tx_queue_recoveries") == round));
		await_traffic(60);
		ctl("error-cqe mlx5_2 rx");
		WAIT_UNTIL((packet_arrives(sender, receiver, 60),
			    xstat(receiver, "rx_completion_errors") == round));
	}
	await_traffic(60);

	/* The recoveries have leaked no WQE of the SRQ. */
	drain(receiver, 0);
	for (uint32_t serial = 0; serial < 63; serial++)
		transmit_udp(sender, &other_mac, 60, serial);
	assert_int_equal(drain(receiver, 0), 63);
}

static uint64_t
qp_changes_on(const char *device)
{
	return ctl_number(ctl("calls %s", device), "modify_qp");
}

/* Unlike transmit(), this does not wait for a queue that has failed. */
static void
offer_packet(uint16_t port)
{
	struct rte_mbuf *packet = packet_udp(&other_mac, 60, 0);

	if (rte_eth_tx_burst(port, 0, &packet, 1) == 0)
		rte_pktmbuf_free(packet);
	step();
}

static void
an_rx_error_before_rts_does_not_fail_the_qps_restart(void **state __rte_unused)
{
	/* The driver moves the QP to ERR, to RESET and then to INIT. */
	const unsigned int changes_until_init = 3;
	uint64_t before;

	start_two("", &defaults);
	await_traffic(60);
	before = qp_changes_on("mlx5_2");
	ctl("stall mlx5_2 modify_qp 50");
	ctl("error-cqe mlx5_2 tx");
	WAIT_UNTIL(
		(offer_packet(receiver), qp_changes_on("mlx5_2") >= before + changes_until_init));
	ctl("error-cqe mlx5_2 rx");
	WAIT_UNTIL((packet_arrives(sender, receiver, 60),
		    xstat(receiver, "rx_completion_errors") == 1));
	ctl("stall mlx5_2 modify_qp 0");
	await_traffic(60);
	assert_int_equal(logged("cannot start"), 0);
}

/* Returns whether the fault was injected. The control thread retries what fails after the start. */
static bool
survives_failure_of(const char *call, unsigned int skip)
{
	struct frame frame;
	bool was_injected;
	int port;

	ctl("fail mlx5_3 %s EIO %u", call, skip);
	port = port_open("dev=mlx5_3");
	if (port < 0)
		port = port_open("dev=mlx5_3");
	port_configure(port, &(struct settings){.descriptors = 64});
	if (rte_eth_dev_start(port) < 0)
		assert_int_equal(rte_eth_dev_start(port), 0);
	WAIT_UNTIL(count_of(command_output("groups", port), "joined") == 3);
	was_injected = strcmp(ctl("fail mlx5_3"), "none\n") == 0;
	ctl("fail mlx5_3 none");
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 60, skip);
	assert_multicast_arrives(port, receiver, &frame);
	/* More copies of the frame may be in flight, and the next round must not receive one. */
	step();
	drain(receiver, 0);
	port_detach(port);
	assert_no_verbs_objects("mlx5_3");
	return was_injected;
}

/* query_pkey is left to another test, since a start makes that call for each of 128 entries. */
static void
a_port_survives_the_failure_of_each_kernel_call(void **state __rte_unused)
{
	static const struct {
		const char *name;
		unsigned int at_least; /* how many such calls a probe and a start make */
	} calls[] = {
		{"alloc_pd", 1},  {"reg_mr", 1},    {"query_port", 1},	 {"mad_register", 1},
		{"mad_open", 1},  {"query_gid", 1}, {"create_cq", 3},	 {"create_srq", 1},
		{"create_qp", 2}, {"modify_qp", 6}, {"attach_mcast", 3}, {"mad_send", 5},
	};

	receiver = ipoib_port_start("dev=mlx5_2", &defaults);
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		unsigned int skip = 0;

		if (strstr(ctl("calls mlx5_3"), calls[i].name) == NULL && on_real_kernel())
			continue;

		while (survives_failure_of(calls[i].name, skip))
			skip++;
		assert_true(skip >= calls[i].at_least);
	}
}

static void
a_port_closes_after_its_device_has_left(void **state __rte_unused)
{
	struct rte_mbuf *packet;

	start_two("", &defaults);
	await_traffic(60);
	ctl("remove mlx5_3");
	WAIT_UNTIL(rte_eth_dev_is_removed(sender));
	await_link(sender, false);
	packet = packet_plain(60, 0);
	WAIT_UNTIL(rte_eth_tx_burst(sender, 0, &packet, 1) == 0 ||
		   (packet = packet_plain(60, 0), false));
	rte_pktmbuf_free(packet);
	port_detach(sender);
	ctl("restore mlx5_3");
	ctl("sm wait");
	ipoib_port_start("dev=mlx5_3", &defaults);
}

SUITE(ipoib_fabric, IPOIB_TEST(traffic_resumes_after_the_sm_a_lid_or_a_cable_changes),
      IPOIB_TEST(a_port_waits_for_its_pkey_and_follows_its_index),
      IPOIB_TEST(a_port_without_pkey_follows_index_0),
      IPOIB_TEST(a_port_stops_and_frees_its_pool_beside_one_in_another_partition),
      IPOIB_TEST(an_idle_port_reads_nothing_from_the_adapter),
      IPOIB_TEST(a_failed_read_neither_takes_the_link_down_nor_hides_a_change),
      IPOIB_TEST(queues_recover_from_error_completions),
      IPOIB_TEST(an_rx_error_before_rts_does_not_fail_the_qps_restart),
      IPOIB_TEST(a_port_survives_the_failure_of_each_kernel_call),
      IPOIB_TEST(a_port_closes_after_its_device_has_left));
