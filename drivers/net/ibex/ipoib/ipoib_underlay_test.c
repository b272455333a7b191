/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The test of the route, which no firmware documents. The port sends itself TCP segments from the
 * borrowed QPN, and compares what arrives with what software would have made. The test has its own
 * queues, buffers and flow, so the application sees none of it, and no peer's packet disturbs it.
 */

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_tcp.h>
#include <rte_thash.h>

#include "ipoib_underlay.h"
#include "port/ibex_raw.h"

/* No peer sends from a loopback address, and the kernel drops any that the flow misses. */
#define SOURCE RTE_IPV4(127, 0, 0, 2)
#define DESTINATION RTE_IPV4(127, 0, 0, 3)
#define FIRST_PORT 1024

#define QUEUES 2U
#define RING_SIZE 16U
/* A segment fits InfiniBand's smallest MTU. */
#define MSS 128U
#define TSO_SEGMENTS 3U

#define TIMEOUT_MS 1000
#define POLL_US 100

#define ALL_CHECKSUMS (MLX5_ETH_WQE_L3_CSUM | MLX5_ETH_WQE_L4_CSUM)

struct segment {
	alignas(uint32_t) struct ipoib_header ipoib;
	struct rte_ipv4_hdr ip;
	struct rte_tcp_hdr tcp;
	uint8_t payload[TSO_SEGMENTS * MSS];
};

#define HEADER_SIZE offsetof(struct segment, payload)

struct test {
	/* These two are registered. A datagram follows the space for its GRH. */
	struct segment sent;
	uint8_t received[QUEUES][RING_SIZE][sizeof(struct ipoib_grh) + sizeof(struct segment)];

	struct rte_ibmgmt_error *error;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct mlx5_wqe_av av;
	/* The asynchronous events of the CQs and QPs land here. */
	struct ibex_queue owner;
	struct ibex_queue_ctrl owner_ctrl;
	struct ibex_cq cqs[QUEUES];
	/* The first QP sends too. */
	struct ibv_qp *qps[QUEUES];
	struct mlx5dv_qp rings[QUEUES];
	uint16_t wqebb_head;
	struct ibex_rss_conf rss;
	struct ipoib_steering steering;

	/* The flow that is being sent, and the latest datagram that has arrived. */
	uint16_t port;
	struct cqe cqe;
	unsigned int queue;
	struct segment segment;
};

static uint32_t
flow_hash(const struct test *test)
{
	uint32_t tuple[] = {SOURCE, DESTINATION, test->port << 16 | FIRST_PORT};

	return rte_softrss(tuple, RTE_DIM(tuple), test->rss.key);
}

/* Make the segment that has `length` bytes of the stream from `offset` on, without checksums. */
static void
segment_fill(const struct test *test, struct segment *segment, uint32_t offset, uint32_t length)
{
	*segment = (struct segment){
		.ipoib.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.ip = {.version_ihl = RTE_IPV4_VHL_DEF,
		       .total_length = rte_cpu_to_be_16(sizeof(segment->ip) + sizeof(segment->tcp) +
							length),
		       .time_to_live = 1,
		       .next_proto_id = IPPROTO_TCP,
		       .src_addr = rte_cpu_to_be_32(SOURCE),
		       .dst_addr = rte_cpu_to_be_32(DESTINATION)},
		.tcp = {.src_port = rte_cpu_to_be_16(test->port),
			.dst_port = RTE_BE16(FIRST_PORT),
			.sent_seq = rte_cpu_to_be_32(offset),
			.data_off = sizeof(segment->tcp) / sizeof(uint32_t) << 4,
			.tcp_flags = RTE_TCP_ACK_FLAG},
	};
	for (uint32_t i = 0; i < length; i++)
		segment->payload[i] = (offset + i) % (UINT8_MAX - 1);
}

static void
segment_sum(struct segment *segment)
{
	segment->tcp.cksum = rte_ipv4_udptcp_cksum(&segment->ip, &segment->tcp);
	segment->ip.hdr_checksum = rte_ipv4_cksum(&segment->ip);
}

/* The ring is long enough for the whole test, so no WQE wraps. */
static void
send_segment(struct test *test, uint32_t length, union wqe_offloads offloads)
{
	const bool tso = offloads.mss != 0;
	const size_t inlined = tso ? HEADER_SIZE : sizeof(struct ipoib_header);
	const struct mlx5dv_qp *ring = &test->rings[0];
	union wqe_seg *wqe = RTE_PTR_ADD(ring->sq.buf, test->wqebb_head * MLX5_SEND_WQE_BB);
	const unsigned int ds =
		underlay_wqe_write(wqe, &test->av, offloads.word, &test->sent, inlined);

	mlx5dv_set_data_seg(&wqe[ds].data, HEADER_SIZE + length - inlined, test->mr->lkey,
			    (uintptr_t)&test->sent + inlined);
	ibex_wqe_set_ctrl(wqe, test->wqebb_head, tso ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND,
			  test->qps[0]->qp_num << WQE_QPN_SHIFT | (ds + 1));
	test->wqebb_head += ds / WQEBB_SEGS + 1;
	/* The barriers are those of ibex_sq_ring_doorbell(). */
	rte_io_wmb();
	ring->dbrec[MLX5_SND_DBR] = rte_cpu_to_be_32(test->wqebb_head);
	rte_wmb();
	*(volatile uint64_t *)ring->bf.reg = wqe->doorbell;
	rte_wmb();
}

static const struct cqe *
await_cqe(struct test *test)
{
	const uint64_t deadline =
		rte_get_timer_cycles() + rte_get_timer_hz() * TIMEOUT_MS / MS_PER_S;

	for (bool late = false; !late; rte_delay_us_sleep(POLL_US)) {
		late = rte_get_timer_cycles() > deadline;
		for (test->queue = 0; test->queue < QUEUES; test->queue++) {
			const struct cqe *cqe = ibex_cq_peek(&test->cqs[test->queue]);

			if (cqe != NULL)
				return cqe;
		}
	}
	return NULL;
}

static int
receive_segment(struct test *test, const char *what)
{
	const struct cqe *cqe = await_cqe(test);

	if (cqe == NULL)
		return ibmgmt_fail(test->error, -ENOTSUP,
				   "%s to the port itself did not come back through RSS", what);
	test->cqe = *cqe;
	test->cqs[test->queue].index++;
	if (ibex_cqe_is_error(cqe))
		return ibmgmt_fail(test->error, -ENOTSUP,
				   "%s failed: %s (syndrome 0x%02x, vendor 0x%02x)", what,
				   ibex_cqe_syndrome_name(cqe->syndrome), cqe->syndrome,
				   cqe->vendor_syndrome);
	memcpy(&test->segment,
	       test->received[test->queue][rte_be_to_cpu_16(cqe->wqe_counter) % RING_SIZE] +
		       sizeof(struct ipoib_grh),
	       sizeof(test->segment));
	return 0;
}

/* Whether the latest datagram is the segment from `offset` on. TSO may choose its IP ID. */
static bool
is_segment(const struct test *test, uint32_t offset)
{
	struct segment expected;

	segment_fill(test, &expected, offset, MSS);
	expected.ip.packet_id = test->segment.ip.packet_id;
	segment_sum(&expected);
	return rte_be_to_cpu_32(test->cqe.byte_count) ==
		       sizeof(struct ipoib_grh) + HEADER_SIZE + MSS &&
	       memcmp(&test->segment, &expected, HEADER_SIZE + MSS) == 0;
}

static int
require(const struct test *test, bool holds, const char *fault)
{
	return holds ? 0 : ibmgmt_fail(test->error, -ENOTSUP, "the adapter %s", fault);
}

static int
check_receive(struct test *test, unsigned int queue)
{
	for (test->port = FIRST_PORT; flow_hash(test) % QUEUES != queue;)
		test->port++;
	segment_fill(test, &test->sent, 0, MSS);
	segment_sum(&test->sent);
	send_segment(test, MSS, (union wqe_offloads){.word = 0});
	return receive_segment(test, "a datagram") ?:
	       require(test, is_segment(test, 0), "changed a datagram") ?:
	       require(test,
		       test->queue == queue && test->cqe.rss_hash_type != 0 &&
			       rte_be_to_cpu_32(test->cqe.rss_hash) == flow_hash(test),
		       "does not hash flows")				 ?:
	       require(test, (test->cqe.checks & ALL_CHECKS) == ALL_CHECKS,
		       "does not verify checksums");
}

static int
check_bad_checksums(struct test *test)
{
	segment_fill(test, &test->sent, 0, MSS);
	send_segment(test, MSS, (union wqe_offloads){.word = 0});
	return receive_segment(test, "a datagram with bad checksums") ?:
		       require(test, (test->cqe.checks & ALL_CHECKS) == 0,
			       "takes bad checksums for good");
}

static int
check_send(struct test *test)
{
	segment_fill(test, &test->sent, 0, MSS);
	send_segment(test, MSS, (union wqe_offloads){.checksums = ALL_CHECKSUMS});
	return receive_segment(test, "a datagram with checksum offload") ?:
		       require(test, is_segment(test, 0), "does not write checksums");
}

static int
check_tso(struct test *test)
{
	int ret = 0;

	segment_fill(test, &test->sent, 0, TSO_SEGMENTS * MSS);
	send_segment(test, TSO_SEGMENTS * MSS,
		     (union wqe_offloads){.checksums = ALL_CHECKSUMS, .mss = RTE_BE16(MSS)});
	for (unsigned int i = 0; i < TSO_SEGMENTS && ret == 0; i++)
		ret = receive_segment(test, "a TSO packet") ?:
			      require(test, is_segment(test, i * MSS), "segments TCP wrongly");
	return ret;
}

/* Returns a positive errno, as verbs do. */
static int
queue_create(struct test *test, unsigned int index, uint32_t qpn)
{
	const struct ibv_qp_cap cap = {.max_send_wr = index == 0 ? RING_SIZE : 0,
				       .max_send_sge = 1,
				       .max_recv_wr = RING_SIZE,
				       .max_recv_sge = 1};
	int error = -ibex_cq_create(&test->owner, &test->cqs[index], 4 * RING_SIZE, NULL);

	if (error == 0)
		error = ipoib_underlay_qp_create(test->owner.port, qpn, test->cqs[index].verbs, cap,
						 &test->qps[index]);
	if (error == 0)
		error = ipoib_underlay_qp_map(test->qps[index], &test->rings[index]);
	for (unsigned int i = 0; i < RING_SIZE && error == 0; i++) {
		struct ibv_sge sge = {(uintptr_t)test->received[index][i],
				      sizeof(test->received[index][i]), test->mr->lkey};
		struct ibv_recv_wr request = {.sg_list = &sge, .num_sge = 1}, *refused;

		error = ibv_post_recv(test->qps[index], &request, &refused);
	}
	return error;
}

/* The datagrams have a GRH, because virtual functions may share a LID. */
static int
path_create(struct test *test, const struct ipoib *ipoib, uint32_t qpn)
{
	struct ibv_ah_attr attr = {.dlid = ipoib->link.attr.lid,
				   .sl = ipoib->link.broadcast.sl,
				   .is_global = true,
				   .grh.sgid_index = ipoib->link.gid_index,
				   .port_num = ipoib->port->port_num};
	struct mlx5dv_ah details = {0};
	int error;

	memcpy(&attr.grh.dgid, &ipoib->translator.address.gid, sizeof(attr.grh.dgid));
	test->ah = ibv_create_ah(ipoib->port->dev->pd, &attr);
	if (test->ah == NULL)
		return errno;
	error = mlx5dv_init_obj(&(struct mlx5dv_obj){.ah = {test->ah, &details}}, MLX5DV_OBJ_AH);
	if (error != 0)
		return error;
	test->av = *details.av;
	test->av.key.qkey.qkey = rte_cpu_to_be_32(ipoib->link.broadcast.qkey);
	test->av.dqp_dct = rte_cpu_to_be_32(qpn | MLX5_EXTENDED_UD_AV);
	return 0;
}

static int
test_open(struct test *test, const struct ipoib *ipoib, uint32_t qpn)
{
	struct ibex_dev *dev = ipoib->port->dev;
	uint32_t rq_numbers[QUEUES];
	int error;

	test->owner = (struct ibex_queue){.port = ipoib->port, .ctrl = &test->owner_ctrl};
	test->owner_ctrl.socket = SOCKET_ID_ANY;
	test->mr = ibv_reg_mr(dev->pd, test, offsetof(struct test, error), IBV_ACCESS_LOCAL_WRITE);
	error = test->mr == NULL ? errno : path_create(test, ipoib, qpn);
	for (unsigned int i = 0; i < QUEUES && error == 0; i++) {
		error = queue_create(test, i, qpn);
		rq_numbers[i] = test->rings[i].rqn;
		test->rss.reta[i] = i;
	}
	if (error != 0)
		return ibmgmt_fail(test->error, -error, "its queues cannot be made (%s)",
				   strerror(error));
	test->rss.types = RTE_ETH_RSS_NONFRAG_IPV4_TCP;
	test->rss.reta_size = QUEUES;
	/* The application's key might send all flows to one queue. */
	for (size_t i = 0; i < sizeof(test->rss.key); i++)
		test->rss.key[i] = i * i + 1;
	return ipoib_steering_create(&test->steering,
				     &(struct ipoib_steering_conf){dev->context, qpn,
								   rte_cpu_to_be_32(SOURCE),
								   &test->rss, rq_numbers},
				     test->error);
}

static void
test_close(struct test *test)
{
	ipoib_steering_destroy(&test->steering);
	for (unsigned int i = QUEUES; i-- > 0;) {
		if (test->qps[i] != NULL)
			ibex_qp_destroy(test->qps[i]);
		ibex_cq_destroy(&test->cqs[i]);
	}
	if (test->ah != NULL)
		ibv_destroy_ah(test->ah);
	if (test->mr != NULL)
		ibv_dereg_mr(test->mr);
	free(test);
}

int
ipoib_underlay_test(const struct ipoib *ipoib, uint32_t qpn, struct rte_ibmgmt_error *error)
{
	struct test *test = calloc(1, sizeof(*test));
	int ret;

	if (test == NULL)
		return ibmgmt_fail(error, -ENOMEM, "there is no memory for it");
	test->error = error;
	ret = test_open(test, ipoib, qpn);
	for (unsigned int queue = 0; queue < QUEUES && ret == 0; queue++)
		ret = check_receive(test, queue);
	if (ret == 0)
		ret = check_bad_checksums(test) ?: check_send(test) ?: check_tso(test);
	test_close(test);
	return ret;
}
