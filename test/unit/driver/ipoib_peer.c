/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The plain verbs peer, the packet builders and the adjustable clock of the IPoIB tests. */

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_ip.h>

#include <ibmgmt_cmd.h>

#include "ipoib_peer.h"

#define QKEY 0x0b1b
#define GRH_SIZE 40
#define BUFFER_SIZE (GRH_SIZE + 4096)
#define BUFFERS 1024

const struct rte_ether_addr own_mac = {{0x02, 0, 0, 0, 0, 0x01}};
const struct rte_ether_addr broadcast_mac = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
const uint8_t some_ip[4] = {192, 0, 2, 1};
struct rte_pmd_ibex_link_address own_address, peer_address;

static const union ibv_gid broadcast_mgid = {
	.raw = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff}};

static struct peer {
	struct rte_pmd_ibex_link_address address;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq;
	struct ibv_cq *receive_cq;
	struct ibv_qp *qp;
	uint8_t buffers[BUFFERS + 1][BUFFER_SIZE]; /* the last is for sending */
} peers[2], *peer = peers;

static unsigned int skipped_seconds;
static time_t frozen_second;

/* This replaces libc's function. Only the driver's IPoIB code reads the coarse clock. */
int
clock_gettime(clockid_t clock, struct timespec *now)
{
	int ret = syscall(SYS_clock_gettime, clock, now);
	time_t frozen = __atomic_load_n(&frozen_second, __ATOMIC_RELAXED);

	if (clock != CLOCK_MONOTONIC_COARSE)
		return ret;
	if (frozen != 0)
		*now = (struct timespec){.tv_sec = frozen};
	now->tv_sec += __atomic_load_n(&skipped_seconds, __ATOMIC_RELAXED);
	return ret;
}

void
freeze_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	__atomic_store_n(&frozen_second, now.tv_sec + 1, __ATOMIC_RELAXED);
}

void
thaw_clock(void)
{
	/* The clock was frozen at the next whole second, and must not run backwards. */
	skip_seconds(__atomic_load_n(&frozen_second, __ATOMIC_RELAXED) != 0);
	__atomic_store_n(&frozen_second, 0, __ATOMIC_RELAXED);
}

void
skip_seconds(unsigned int seconds)
{
	__atomic_fetch_add(&skipped_seconds, seconds, __ATOMIC_RELAXED);
}

static void
peer_post_buffer(unsigned int index)
{
	struct ibv_sge sge = {(uintptr_t)peer->buffers[index], BUFFER_SIZE, peer->mr->lkey};
	struct ibv_recv_wr request = {.wr_id = index, .sg_list = &sge, .num_sge = 1};
	struct ibv_recv_wr *bad_request;

	assert_int_equal(ibv_post_recv(peer->qp, &request, &bad_request), 0);
}

static void
peer_open(const char *name, uint32_t least_qpn)
{
	struct ibv_qp_init_attr init = {.cap = {1, BUFFERS, 1, 1, 0}, .qp_type = IBV_QPT_UD};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};
	struct ibv_device **devices = ibv_get_device_list(NULL);
	union ibv_gid gid;

	for (struct ibv_device **device = devices; *device != NULL; device++)
		if (strcmp(ibv_get_device_name(*device), name) == 0)
			peer->context = ibv_open_device(*device);
	ibv_free_device_list(devices);
	assert_non_null(peer->context);
	peer->pd = ibv_alloc_pd(peer->context);
	peer->mr =
		ibv_reg_mr(peer->pd, peer->buffers, sizeof(peer->buffers), IBV_ACCESS_LOCAL_WRITE);
	init.send_cq = peer->send_cq = ibv_create_cq(peer->context, 1, NULL, NULL, 0);
	init.recv_cq = peer->receive_cq = ibv_create_cq(peer->context, BUFFERS, NULL, NULL, 0);
	peer->qp = ibv_create_qp(peer->pd, &init);
	while (peer->qp != NULL && peer->qp->qp_num < least_qpn) {
		ibv_destroy_qp(peer->qp);
		peer->qp = ibv_create_qp(peer->pd, &init);
	}
	assert_non_null(peer->qp);
	assert_int_equal(
		ibv_modify_qp(peer->qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY),
		0);
	attr.qp_state = IBV_QPS_RTR;
	assert_int_equal(ibv_modify_qp(peer->qp, &attr, IBV_QP_STATE), 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(peer->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
	assert_int_equal(ibv_attach_mcast(peer->qp, &broadcast_mgid, BROADCAST_MLID), 0);
	for (unsigned int i = 0; i < BUFFERS; i++)
		peer_post_buffer(i);

	assert_int_equal(ibv_query_gid(peer->context, 1, 0, &gid), 0);
	peer_address = (struct rte_pmd_ibex_link_address){
		.qpn = {peer->qp->qp_num >> 16, peer->qp->qp_num >> 8, peer->qp->qp_num}};
	memcpy(&peer_address.gid, &gid, sizeof(gid));
	peer->address = peer_address;
}

static void
peer_close(void)
{
	if (peer->context == NULL)
		return;
	ibv_detach_mcast(peer->qp, &broadcast_mgid, BROADCAST_MLID);
	ibv_destroy_qp(peer->qp);
	ibv_destroy_cq(peer->receive_cq);
	ibv_destroy_cq(peer->send_cq);
	ibv_dereg_mr(peer->mr);
	ibv_dealloc_pd(peer->pd);
	ibv_close_device(peer->context);
	peer->context = NULL;
}

void
peer_select(enum peer_name name)
{
	peer = &peers[name];
	peer_address = peer->address;
}

const char *
twin_device(void)
{
	return on_real_kernel() ? "mlx5_4" : "mlx4_0";
}

void
twin_open(void)
{
	peer_select(TWIN);
	peer_open(twin_device(), peers[PEER].qp->qp_num);
	peer_select(PEER);
	if (peer->qp->qp_num != peers[TWIN].qp->qp_num) {
		peer_close();
		peer_open("mlx5_3", peers[TWIN].qp->qp_num);
	}
	assert_int_equal(peer->qp->qp_num, peers[TWIN].qp->qp_num);
}

int
ipoib_test_end(void **state)
{
	thaw_clock();
	peer_select(TWIN);
	peer_close();
	peer_select(PEER);
	peer_close();
	test_end(state);
	assert_no_verbs_objects("mlx5_2");
	assert_no_verbs_objects("mlx5_3");
	return 0;
}

static bool
link_is_up(uint16_t port)
{
	struct rte_eth_link link;

	assert_int_equal(rte_eth_link_get_nowait(port, &link), 0);
	return link.link_status == RTE_ETH_LINK_UP;
}

void
await_link(uint16_t port, bool up)
{
	WAIT_UNTIL(link_is_up(port) == up);
}

uint16_t
ipoib_port_start(const char *devargs, const struct settings *settings)
{
	int port = port_open(devargs);
	uint16_t queues = settings->queues ?: 1;
	uint16_t rx_queues = settings->conf.rxmode.mq_mode == RTE_ETH_MQ_RX_RSS ? queues : 1;

	assert_true(port >= 0);
	assert_int_equal(rte_eth_dev_configure(port, rx_queues, queues, &settings->conf), 0);
	for (uint16_t i = 0; i < rx_queues; i++)
		assert_int_equal(rte_eth_rx_queue_setup(port, i, settings->descriptors,
							SOCKET_ID_ANY, NULL,
							settings->pool ?: pool),
				 0);
	for (uint16_t i = 0; i < queues; i++)
		assert_int_equal(
			rte_eth_tx_queue_setup(port, i, settings->descriptors, SOCKET_ID_ANY, NULL),
			0);
	assert_int_equal(rte_eth_dev_start(port), 0);
	await_link(port, true);
	return port;
}

struct rte_pmd_ibex_link_address
address_of_port(uint16_t port)
{
	struct rte_pmd_ibex_link_address address;

	assert_int_equal(rte_pmd_ibex_link_address_get(port, &address, NULL), 0);
	return address;
}

void
ipoib_start(const char *more_devargs, const struct settings *settings)
{
	char devargs[200];

	snprintf(devargs, sizeof(devargs), "dev=mlx5_2,mac=02:00:00:00:00:01%s", more_devargs);
	receiver = ipoib_port_start(devargs, settings);
	sender = ipoib_port_start("dev=mlx5_3", settings);
	own_address = address_of_port(receiver);
	peer_open("mlx5_3", 0);
}

void
put(struct frame *frame, const void *bytes, uint32_t length)
{
	memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

void
start_frame(struct frame *frame, const struct rte_ether_addr *to, const struct rte_ether_addr *from,
	    uint16_t type)
{
	frame->length = 0;
	put(frame, to, sizeof(*to));
	put(frame, from, sizeof(*from));
	PUT(frame, type >> 8, type);
}

void
start_datagram(struct frame *datagram, uint16_t type)
{
	datagram->length = 0;
	PUT(datagram, type >> 8, type, 0, 0);
}

static void
store_checksum(uint8_t *field, uint32_t sum)
{
	uint16_t checksum = ~rte_raw_cksum(&sum, sizeof(sum));

	memcpy(field, &checksum, sizeof(checksum));
}

/* `addresses` are the source and the destination, which end the IP header. */
static void
put_l4(struct frame *frame, uint32_t addresses, uint8_t protocol, const struct frame *l4)
{
	uint8_t *start = frame->bytes + frame->length;
	uint32_t sum = rte_raw_cksum(start - addresses, addresses) + rte_cpu_to_be_16(protocol) +
		       rte_cpu_to_be_16(l4->length) + rte_raw_cksum(l4->bytes, l4->length);

	put(frame, l4->bytes, l4->length);
	if (protocol == IPPROTO_UDP || protocol == IPPROTO_ICMPV6)
		store_checksum(start + (protocol == IPPROTO_UDP ? 6 : 2), sum);
}

void
put_ipv4(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4)
{
	uint8_t *header = frame->bytes + frame->length;
	uint16_t length = 20 + l4->length;

	PUT(frame, 0x45, 0, length >> 8, length, 0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, 9);
	put(frame, to, 4);
	store_checksum(header + 10, rte_raw_cksum(header, 20));
	put_l4(frame, 8, protocol, l4);
}

void
put_ipv6(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4)
{
	PUT(frame, 0x60, 0, 0, 0, l4->length >> 8, l4->length, protocol, 255);
	PUT(frame, 0xfe, 0x80, [15] = 9);
	put(frame, to, 16);
	put_l4(frame, 32, protocol, l4);
}

void
put_udp(struct frame *frame, const uint8_t *to, uint32_t length, uint32_t serial)
{
	uint64_t state = serial;
	struct frame udp = {0};

	PUT(&udp, 0, 9, 0, 9, (length - 20) >> 8, length - 20, 0, 0);
	while (udp.length < length - 20)
		PUT(&udp, random_below(&state, 256));
	put_ipv4(frame, to, IPPROTO_UDP, &udp);
}

static void
peer_post(const struct frame *datagram, struct ibv_ah_attr attr, uint32_t qpn)
{
	struct ibv_sge sge = {(uintptr_t)peer->buffers[BUFFERS], datagram->length, peer->mr->lkey};
	struct ibv_send_wr request = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = {ibv_create_ah(peer->pd, &attr), qpn, QKEY},
	};
	struct ibv_send_wr *bad_request;
	struct ibv_wc completion;

	memcpy(peer->buffers[BUFFERS], datagram->bytes, datagram->length);
	assert_int_equal(ibv_post_send(peer->qp, &request, &bad_request), 0);
	step();
	assert_int_equal(ibv_poll_cq(peer->send_cq, 1, &completion), 1);
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	ibv_destroy_ah(request.wr.ud.ah);
}

void
peer_send_to(const struct frame *datagram, uint16_t lid,
	     const struct rte_pmd_ibex_link_address *address, bool with_grh)
{
	struct ibv_ah_attr attr = {.dlid = lid, .is_global = with_grh, .port_num = 1};
	const uint8_t *qpn = address->qpn;

	memcpy(&attr.grh.dgid, &address->gid, sizeof(address->gid));
	peer_post(datagram, attr, qpn[0] << 16 | qpn[1] << 8 | qpn[2]);
}

void
peer_send(const struct frame *datagram)
{
	peer_send_to(datagram, OWN_LID, &own_address, false);
}

void
peer_broadcast(const struct frame *datagram)
{
	const struct ibv_ah_attr attr = {
		.grh.dgid = broadcast_mgid, .dlid = BROADCAST_MLID, .is_global = 1, .port_num = 1};

	peer_post(datagram, attr, 0xffffff);
	/* The peer is in the broadcast group, so it receives its own datagram. */
	peer_expect(datagram);
}

void
peer_send_udp(uint32_t length, uint32_t serial)
{
	struct frame datagram;

	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, length, serial);
	peer_send(&datagram);
}

void
peer_send_arp(const struct rte_pmd_ibex_link_address *as)
{
	struct frame datagram;

	start_datagram(&datagram, TYPE_ARP);
	PUT(&datagram, 0, 32, 8, 0, 20, 4, 0, 1);
	put(&datagram, as, ADDRESS_SIZE);
	PUT(&datagram, 192, 0, 2, 9, [24] = 192, 0, 2, 1);
	peer_send(&datagram);
}

struct rte_ether_addr
peer_introduce(void)
{
	struct rte_ether_addr mac;
	struct rte_mbuf *packet;

	peer_send_arp(&peer_address);
	packet = await_packet(receiver);
	mac = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr;
	rte_pktmbuf_free(packet);
	return mac;
}

bool
peer_receive(struct frame *datagram)
{
	struct ibv_wc completion;

	WAIT_UNTIL((step(), ibv_poll_cq(peer->receive_cq, 1, &completion) == 1));
	assert_int_equal(completion.status, IBV_WC_SUCCESS);
	datagram->length = 0;
	put(datagram, &peer->buffers[completion.wr_id][GRH_SIZE], completion.byte_len - GRH_SIZE);
	peer_post_buffer(completion.wr_id);
	return (completion.wc_flags & IBV_WC_GRH) != 0;
}

bool
peer_expect(const struct frame *datagram)
{
	struct frame received;
	const bool has_grh = peer_receive(&received);

	assert_int_equal(received.length, datagram->length);
	assert_memory_equal(received.bytes, datagram->bytes, datagram->length);
	return has_grh;
}

void
peer_expect_udp(uint32_t length, uint32_t serial)
{
	struct frame datagram;

	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, length, serial);
	assert_false(peer_expect(&datagram));
}

void
assert_peer_is(const struct rte_ether_addr *mac)
{
	static uint32_t serial;

	transmit_udp(receiver, mac, 60, ++serial);
	peer_expect_udp(60, serial);
	peer_send_udp(60, serial);
	assert_memory_equal(await_udp(receiver, 60, serial).addr_bytes, mac, sizeof(*mac));
}

void
peer_expect_nothing(void)
{
	struct ibv_wc completion;

	step();
	assert_int_equal(ibv_poll_cq(peer->receive_cq, 1, &completion), 0);
}

void
transmit(uint16_t port, uint16_t queue, struct rte_mbuf *packet)
{
	WAIT_UNTIL(rte_eth_tx_burst(port, queue, &packet, 1) == 1 || (step(), false));
	step();
}

struct rte_mbuf *
packet_udp(const struct rte_ether_addr *to, uint32_t length, uint32_t serial)
{
	struct frame frame;

	start_frame(&frame, to, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, length, serial);
	return packet_of(&frame);
}

void
transmit_udp(uint16_t port, const struct rte_ether_addr *to, uint32_t length, uint32_t serial)
{
	transmit(port, 0, packet_udp(to, length, serial));
}

struct rte_mbuf *
await_packet(uint16_t port)
{
	return await_packet_on(port, 0);
}

struct rte_mbuf *
await_packet_on(uint16_t port, uint16_t queue)
{
	const char *fault = NULL;
	struct rte_mbuf *packet;

	WAIT_UNTIL((step(), rte_eth_rx_burst(port, queue, &packet, 1) == 1));
	if (rte_mbuf_check(packet, true, &fault) != 0)
		fail_msg("%s", fault);
	assert_int_equal(packet->port, port);
	return packet;
}

static void
assert_and_free(struct rte_mbuf *packet, const struct frame *frame)
{
	uint8_t copy[MAX_FRAME];

	assert_int_equal(packet->pkt_len, frame->length);
	assert_memory_equal(rte_pktmbuf_read(packet, 0, frame->length, copy), frame->bytes,
			    frame->length);
	rte_pktmbuf_free(packet);
}

void
await_frame(uint16_t port, const struct frame *frame)
{
	assert_and_free(await_packet(port), frame);
}

struct rte_ether_addr
await_udp(uint16_t port, uint32_t length, uint32_t serial)
{
	struct rte_mbuf *packet = await_packet(port);
	struct rte_ether_addr source = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr;
	struct rte_ether_addr mac;
	struct frame frame;

	assert_int_equal(rte_eth_macaddr_get(port, &mac), 0);
	assert_int_equal(packet->packet_type, RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN);
	start_frame(&frame, &mac, &source, TYPE_IPV4);
	put_udp(&frame, some_ip, length, serial);
	assert_and_free(packet, &frame);
	return source;
}

void
await_xstat(uint16_t port, const char *name, uint64_t value)
{
	WAIT_UNTIL((step(), drain(port, 0), xstat(port, name) >= value));
	assert_int_equal(xstat(port, name), value);
}

const char *
command_output(const char *name, uint16_t port)
{
	const struct ibmgmt_cmd *cmd = ibmgmt_cmd_find_endpoint(name);
	static char *text;
	char number[8];
	FILE *stream;
	size_t size;

	snprintf(number, sizeof(number), "%u", port);
	free(text);
	stream = open_memstream(&text, &size);
	assert_int_equal(ibmgmt_cmd_print(cmd, 1, (char *[]){number}, stream, NULL), 0);
	fclose(stream);
	return text;
}

unsigned int
count_of(const char *text, const char *part)
{
	unsigned int count = 0;

	for (; (text = strstr(text, part)) != NULL; text++)
		count++;
	return count;
}
