/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The cost of forwarding on IPoIB. net_ibex and a plain verbs loop share mlx5_2. The tester is on
 * mlx5_3, where each peer is a queue pair of its own.
 */

#include <inttypes.h>
#include <math.h>

#include <rte_cycles.h>
#include <rte_random.h>

#include <rte_pmd_ibex.h>

#include "measure.h"
#include "traffic.h"
#include "ud.h"

#define DEVICE "mlx5_2"
#define TESTER_DEVICE "mlx5_3"
#define IBEX_NAME "net_ibex0"
#define IDLE_NAME "net_ibex1"
#define QUEUES_NAME "net_ibex2"

#define QUEUES 8
#define MAX_PEERS 10000
#define PACKET_SIZE (64 - RTE_ETHER_HDR_LEN)
#define LARGE_PACKET_SIZE 2044
#define MAX_BYTES_PER_NEIGHBOR 256

/* How long, and how often, to poll for the subnet manager's answers. */
#define DEADLINE_S 60
#define POLL_US 500

#define BOTH_GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)

struct ipoib_case {
	struct bench_case spec;
	unsigned int peers; /* 0 stands for 1 */
	bool with_grh;
	bool rx_only; /* The packets are large, and do not return. */
	uint64_t offloads;
	uint64_t flags; /* the ol_flags that these give each packet */
};

static const struct ipoib_case cases[] = {
	{.spec = {"64 bytes, burst 32", 32, .instructions = {110, 0.40}}},
	{.spec = {"64 bytes, burst 32, adapter's lines flushed", 32, .cold = true}},
	{.spec = {"64 bytes, burst 8", .burst = 8}},
	{.spec = {"64 bytes, burst 1", 1, .instructions.value = 650}},
	{{"64 bytes, burst 32, checksums by net_ibex", 32, .instructions.value = 200},
	 .offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM,
	 .flags = BOTH_GOOD},
	{{"64 bytes, burst 32, RSS hash by net_ibex", .burst = 32},
	 .offloads = RTE_ETH_RX_OFFLOAD_RSS_HASH,
	 .flags = RTE_MBUF_F_RX_RSS_HASH},
	{{"64 bytes, burst 32, received with a GRH", .burst = 32}, .with_grh = true},
};

/* The model reads each peer's doorbell record in each step. That is slow, and fills the caches. */
static const struct ipoib_case many_peers = {{"64 bytes, burst 32, 10,000 peers", 32, .batches = 21,
					      .instructions.value = 190, .cycles.ratio = 1.5},
					     .peers = MAX_PEERS};
static const struct ipoib_case many_peers_quick = {{"64 bytes, burst 32, 100 peers", .burst = 32},
						   .peers = 100};

static const struct ipoib_case rx_cases[] = {
	{{"2,044 bytes, no checksums", 32, .batches = 21}, .rx_only = true},
	{{"2,044 bytes, IPv4 header checksum", 32, .batches = 21, .instructions.value = 95},
	 .rx_only = true,
	 .offloads = RTE_ETH_RX_OFFLOAD_IPV4_CKSUM,
	 .flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD},
	{{"2,044 bytes, all checksums", 32, .batches = 21, .instructions.value = 400},
	 .rx_only = true,
	 .offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM,
	 .flags = BOTH_GOOD},
};

static struct {
	struct bench_ud ud;
	struct bench_traffic traffic;
	unsigned int peer_count;
	struct ibv_qp *peers[MAX_PEERS];
} tester;

static struct bench_port port;
static struct bench_ud_echo echo;

/* A loop's context is the number of its queue pair. */
static uint32_t ibex_qpn, verbs_qpn;

/* An Rx queue, and the Tx queue with the same index. */
struct queue {
	uint32_t qpn;
	uint16_t port_id;
	uint16_t index;
};

/* Packet N of a burst is sent from buffer N. This returns the buffer that receives its reply. */
static unsigned int
reply_buffer(unsigned int n)
{
	return BENCH_MAX_BURST + n;
}

static int
send_one(struct ibv_qp *peer, unsigned int n, uint32_t qpn)
{
	struct bench_ud_buffer *buffer = &tester.ud.buffers[n];

	buffer->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	bench_traffic_write(&tester.traffic, buffer->packet);
	return bench_ud_send(&tester.ud, peer, n, tester.traffic.size, qpn);
}

static int
offer_one(struct ibv_qp *peer, unsigned int n, uint32_t qpn)
{
	return bench_ud_receive(&tester.ud, peer, reply_buffer(n)) < 0 ? -1 :
									 send_one(peer, n, qpn);
}

static int
offer(void *qpn, unsigned int burst)
{
	for (unsigned int n = 0; n < burst; n++)
		if (offer_one(tester.peers[rte_rand_max(tester.peer_count)], n, *(uint32_t *)qpn) <
		    0)
			return -1;
	return 0;
}

/* Returns how many of a burst's packets have come back since the last call. */
static int
poll_replies(void)
{
	const uint32_t length = offsetof(struct bench_ud_buffer, packet) + PACKET_SIZE;
	struct ibv_wc completions[BENCH_MAX_BURST];
	int count;

	ibv_poll_cq(tester.ud.send_cq, BENCH_MAX_BURST, completions);
	count = ibv_poll_cq(tester.ud.receive_cq, BENCH_MAX_BURST, completions);
	for (int i = 0; i < count; i++)
		if (completions[i].status != IBV_WC_SUCCESS || completions[i].byte_len != length)
			return bench_fail("%u bytes came back in place of %u: %s",
					  completions[i].byte_len, length,
					  ibv_wc_status_str(completions[i].status));
	return count;
}

/* A packet that went to the wrong peer lands in the wrong buffer, or in none. */
static int
check_replies(unsigned int burst)
{
	for (unsigned int n = 0; n < burst; n++) {
		const struct bench_ud_buffer *buffer = &tester.ud.buffers[reply_buffer(n)];

		if (buffer->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || buffer->reserved != 0)
			return bench_fail("a packet came back with another IPoIB header");
		if (bench_traffic_check(&tester.traffic, buffer->packet, PACKET_SIZE) < 0)
			return -1;
	}
	return 0;
}

static int
collect(void *qpn __rte_unused, unsigned int burst)
{
	int count = poll_replies();

	if (count != (int)burst)
		return bench_fail("%d of %u packets came back", RTE_MAX(count, 0), burst);
	return check_replies(burst);
}

/* Do the least that an application must: address each frame to its sender. */
static __rte_always_inline unsigned int
forward_on(uint16_t port_id, uint16_t queue)
{
	struct rte_mbuf *packets[BENCH_MAX_BURST];
	uint16_t count = rte_eth_rx_burst(port_id, queue, packets, BENCH_MAX_BURST);

#pragma GCC unroll 8
	for (unsigned int i = 0; i < count; i++) {
		struct rte_ether_hdr *header = rte_pktmbuf_mtod(packets[i], void *);
		uint64_t source;

		/* The 8-byte store overwrites part of the source MAC, which IPoIB ignores. */
		memcpy(&source, &header->src_addr, sizeof(source));
		memcpy(header, &source, sizeof(source));
	}
	return rte_eth_tx_burst(port_id, queue, packets, count);
}

static unsigned int
forward_by_ibex(void *qpn __rte_unused)
{
	return forward_on(port.id, 0);
}

static unsigned int
forward_by_queue(void *qpn)
{
	const struct queue *queue = container_of(qpn, struct queue, qpn);

	return forward_on(queue->port_id, queue->index);
}

static unsigned int
forward_by_verbs(void *qpn __rte_unused)
{
	return bench_ud_echo_forward(&echo);
}

static const struct bench_loop ours = {"net_ibex", &ibex_qpn, offer, forward_by_ibex, collect};
static const struct bench_loop reference = {"verbs", &verbs_qpn, offer, forward_by_verbs, collect};

/* The packets that a loop has received and kept, and the ol_flags that each must have. */
static struct rte_mbuf *received[BENCH_MAX_BURST];
static uint64_t received_flags;

static int
offer_one_way(void *qpn, unsigned int burst)
{
	for (unsigned int n = 0; n < burst; n++)
		if (send_one(tester.peers[0], n, *(uint32_t *)qpn) < 0)
			return -1;
	return 0;
}

static unsigned int
receive_by_ibex(void *qpn __rte_unused)
{
	return rte_eth_rx_burst(port.id, 0, received, BENCH_MAX_BURST);
}

static int
check_received(void *qpn __rte_unused, unsigned int burst)
{
	if (poll_replies() != 0)
		return bench_fail("a packet came back that was not forwarded");
	for (unsigned int n = 0; n < burst; n++) {
		const struct rte_mbuf *packet = received[n];

		if (packet->ol_flags != received_flags)
			return bench_fail("a packet has the flags %#" PRIx64
					  " in place of %#" PRIx64,
					  packet->ol_flags, received_flags);
		if (bench_traffic_check(&tester.traffic,
					rte_pktmbuf_mtod_offset(packet, void *, RTE_ETHER_HDR_LEN),
					packet->pkt_len - RTE_ETHER_HDR_LEN) < 0)
			return -1;
	}
	rte_pktmbuf_free_bulk(received, burst);
	return 0;
}

static const struct bench_loop rx_only = {"net_ibex", &ibex_qpn, offer_one_way, receive_by_ibex,
					  check_received};

/* A loop that forwards does not look at the flags, so one burst shows that the offloads work. */
static int
check_offloads(void)
{
	if (offer_one_way(&ibex_qpn, BENCH_MAX_BURST) < 0 || bench_step() < 0)
		return -1;
	if (receive_by_ibex(NULL) != BENCH_MAX_BURST)
		return bench_fail("net_ibex did not receive a whole burst");
	return check_received(NULL, BENCH_MAX_BURST);
}

static int
add_neighbor(uint16_t port_id, uint32_t qpn, struct rte_ibmgmt_error *error)
{
	const struct rte_ether_addr mac = {
		{RTE_ETHER_LOCAL_ADMIN_ADDR, 0, 0, qpn >> 16, qpn >> 8, qpn}};
	struct rte_pmd_ibex_link_address address = {.qpn = {qpn >> 16, qpn >> 8, qpn}};

	memcpy(&address.gid, &tester.ud.gid, sizeof(address.gid));
	return rte_pmd_ibex_neighbor_add(port_id, &mac, &address, error);
}

static int
pause_before(uint64_t deadline, const char *awaited)
{
	if (rte_get_timer_cycles() > deadline)
		return bench_fail("%s took more than %d s", awaited, DEADLINE_S);
	rte_delay_us_sleep(POLL_US);
	return 0;
}

static uint64_t
new_deadline(void)
{
	return rte_get_timer_cycles() + DEADLINE_S * rte_get_timer_hz();
}

/* Exchange a packet with each of some peers, however long their paths take to resolve. */
static int
resolve_peers(const struct bench_loop *loop, unsigned int first, unsigned int count)
{
	uint64_t deadline = new_deadline();

	for (unsigned int n = 0; n < count; n++)
		if (offer_one(tester.peers[first + n], n, *(uint32_t *)loop->context) < 0)
			return -1;
	for (unsigned int missing = count;;) {
		int replies;

		bench_step();
		loop->forward(loop->context);
		bench_step();
		replies = poll_replies();
		if (replies < 0)
			return -1;
		missing -= replies;
		if (missing == 0)
			return check_replies(count);
		if (pause_before(deadline, "reaching a peer") < 0)
			return -1;
	}
}

static int
add_peers(unsigned int wanted)
{
	struct rte_ibmgmt_error error;

	while (tester.peer_count < wanted) {
		struct ibv_qp *qp = bench_ud_create_qp(&tester.ud, BENCH_MAX_BURST);

		if (qp == NULL)
			return -1;
		tester.peers[tester.peer_count++] = qp;
		if (add_neighbor(port.id, qp->qp_num, &error) < 0)
			return bench_fail("cannot add a neighbour: %s", error.message);
	}
	for (unsigned int first = 0; first < wanted; first += BENCH_MAX_BURST)
		if (resolve_peers(&ours, first,
				  RTE_MIN(wanted - first, (unsigned int)BENCH_MAX_BURST)) < 0)
			return -1;
	return 0;
}

static void
keep_one_peer(void)
{
	while (tester.peer_count > 1)
		ibv_destroy_qp(tester.peers[--tester.peer_count]);
}

static int
await_qpn(uint16_t port_id, uint16_t queue, uint32_t *qpn)
{
	struct rte_pmd_ibex_link_address address;
	uint64_t deadline = new_deadline();

	while (rte_pmd_ibex_queue_link_address_get(port_id, queue, &address, NULL) < 0)
		if (pause_before(deadline, "joining the broadcast group") < 0)
			return -1;
	*qpn = address.qpn[0] << 16 | address.qpn[1] << 8 | address.qpn[2];
	return 0;
}

static int
prepare(const struct ipoib_case *wanted)
{
	const struct bench_port_setup setup = {
		.conf.rxmode = {.mq_mode = RTE_ETH_MQ_RX_RSS,
				.mtu = LARGE_PACKET_SIZE,
				.offloads = wanted->offloads},
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP,
		.rx_descriptors = BENCH_DESCRIPTORS,
		.tx_descriptors = BENCH_DESCRIPTORS,
	};

	if (bench_port_start(&port, &setup) < 0 || await_qpn(port.id, 0, &ibex_qpn) < 0)
		return -1;
	tester.traffic.size = PACKET_SIZE;
	if (bench_ud_create_ah(&tester.ud, &echo.ud, wanted->with_grh) < 0 ||
	    add_peers(wanted->peers ?: 1) < 0)
		return -1;
	if (wanted->rx_only)
		tester.traffic.size = LARGE_PACKET_SIZE;
	received_flags = wanted->flags;
	return check_offloads();
}

/* Compare each queue of a second port, one at a time, with the only queue of the first. */
static int
measure_queues(void)
{
	static const struct bench_case spec = {"64 bytes, burst 32, the worst of 8 queues", 32,
					       .batches = 31, .instructions.ratio = 1.1,
					       .cycles.ratio = 1.1};
	static const struct bench_port_setup setup = {
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP,
		.queues = QUEUES,
		.rx_descriptors = BENCH_DESCRIPTORS,
		.tx_descriptors = BENCH_DESCRIPTORS,
	};
	struct bench_port second = {0};
	struct bench_loop loops[QUEUES + 1];
	struct queue queues[QUEUES + 1];

	if (prepare(&cases[0]) < 0)
		return -1;
	if (rte_dev_probe(QUEUES_NAME ",dev=" DEVICE) < 0 ||
	    bench_port_open(&second, QUEUES_NAME) < 0 || bench_port_start(&second, &setup) < 0 ||
	    add_neighbor(second.id, tester.peers[0]->qp_num, NULL) < 0)
		return bench_fail("cannot start a port with %u queues", QUEUES);
	for (uint16_t i = 0; i <= QUEUES; i++) {
		struct queue *queue = &queues[i];

		*queue = (struct queue){.port_id = i < QUEUES ? second.id : port.id,
					.index = i % QUEUES};
		loops[i] = (struct bench_loop){i < QUEUES ? ours.name : "one queue", &queue->qpn,
					       offer, forward_by_queue, collect};
		if (await_qpn(queue->port_id, queue->index, &queue->qpn) < 0 ||
		    resolve_peers(&loops[i], 0, 1) < 0)
			return -1;
	}
	bench_print_cost_heading("IPoIB, several queues", ours.name, loops[QUEUES].name);
	if (bench_measure_worst(&spec, loops, QUEUES, &loops[QUEUES]) < 0)
		return -1;
	if (rte_eth_dev_stop(second.id) < 0 || rte_eth_dev_close(second.id) < 0)
		return bench_fail("cannot close the port with %u queues", QUEUES);
	return 0;
}

static void
add_pool_bytes(struct rte_mempool *pool, void *bytes)
{
	const struct rte_mempool_memhdr *chunk;

	STAILQ_FOREACH(chunk, &pool->mem_list, next)
		*(double *)bytes += chunk->len;
}

static double
bytes_besides_mbufs(void)
{
	double pools = 0;

	rte_mempool_walk(add_pool_bytes, &pools);
	return bench_heap_bytes() - pools;
}

/* Measure a port with a full neighbour table. It never starts, so it has no address handles. */
static int
measure_neighbor(void)
{
	const uint32_t first_qpn = 2; /* after the management queue pairs */
	double before = bytes_besides_mbufs();
	struct rte_ibmgmt_error error;
	unsigned int count = 0;
	char label[64];
	uint16_t id;
	int ret;

	if (rte_dev_probe(IDLE_NAME ",dev=" DEVICE) < 0 ||
	    rte_eth_dev_get_port_by_name(IDLE_NAME, &id) < 0)
		return bench_fail("cannot open a second port");
	/* The driver's warning about its full table would interrupt the printed figures. */
	rte_log_set_level_pattern("pmd.net.ibex", RTE_LOG_CRIT);
	while ((ret = add_neighbor(id, first_qpn + count, &error)) == 0)
		count++;
	if (ret != -ENOSPC)
		return bench_fail("cannot add a neighbour: %s", error.message);
	snprintf(label, sizeof(label), "a neighbour, with all %u in use", count);
	bench_print_row(label, (bytes_besides_mbufs() - before) / count, NAN,
			(struct bench_target){.value = MAX_BYTES_PER_NEIGHBOR});
	return 0;
}

static int
open_ports(void)
{
	static const char *const devices[] = {"--no-pci", "--vdev=" IBEX_NAME ",dev=" DEVICE, NULL};

	if (bench_eal_init(devices) < 0 || bench_port_open(&port, IBEX_NAME) < 0 ||
	    bench_ud_open(&tester.ud, TESTER_DEVICE) < 0 || bench_ud_open(&echo.ud, DEVICE) < 0 ||
	    bench_ud_create_ah(&echo.ud, &tester.ud, false) < 0 || bench_ud_echo_start(&echo) < 0)
		return -1;
	verbs_qpn = echo.qp->qp_num;
	/* A fixed seed gives the same order of peers in every run. */
	rte_srand(1);
	return 0;
}

static int
run_case(const struct ipoib_case *wanted)
{
	if (!bench_case_applies(&wanted->spec))
		return 0;
	if (prepare(wanted) < 0)
		return -1;
	return wanted->rx_only ? bench_measure(&wanted->spec, &rx_only, NULL) :
				 bench_measure(&wanted->spec, &ours, &reference);
}

static int
run_cases(const char *work, const char *compared, const struct ipoib_case *wanted, size_t count)
{
	bench_print_cost_heading(work, ours.name, compared);
	for (size_t i = 0; i < count; i++)
		if (run_case(&wanted[i]) < 0)
			return -1;
	return 0;
}

int
bench_ipoib(void)
{
	if (bench_options.pass == BENCH_OUTSIDE)
		return bench_run_in_lab("ipoib", true);
	if (open_ports() < 0 || measure_queues() < 0 ||
	    run_cases("IPoIB, Rx alone", "-", rx_cases, RTE_DIM(rx_cases)) < 0 ||
	    run_cases("IPoIB, Rx + Tx", reference.name, cases, RTE_DIM(cases)) < 0 ||
	    run_case(bench_options.quick ? &many_peers_quick : &many_peers) < 0)
		return -1;
	if (bench_options.pass == BENCH_COUNTING)
		return 0;
	keep_one_peer();
	bench_print_heading("IPoIB, memory besides mbufs: bytes", ours.name, reference.name);
	return bench_measure_growth(&ours, &reference) < 0 ? -1 : measure_neighbor();
}
