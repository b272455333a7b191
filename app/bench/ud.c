/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* UD queue pairs in plain verbs, for the IPoIB tester and for the reference loop. */

#include <stdlib.h>
#include <string.h>

#include "measure.h"
#include "ud.h"

#define PORT_NUM 1
#define BUFFERS_SIZE (BENCH_DESCRIPTORS * sizeof(struct bench_ud_buffer))

static struct ibv_context *
open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	for (size_t i = 0; devices != NULL && devices[i] != NULL; i++)
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			context = ibv_open_device(devices[i]);
	if (devices != NULL)
		ibv_free_device_list(devices);
	return context;
}

int
bench_ud_open(struct bench_ud *ud, const char *device)
{
	struct ibv_port_attr port;
	struct ibv_mr *mr = NULL;

	ud->context = open_device(device);
	if (ud->context == NULL || ibv_query_port(ud->context, PORT_NUM, &port) != 0 ||
	    ibv_query_gid(ud->context, PORT_NUM, 0, &ud->gid) != 0)
		return bench_fail("cannot open %s: %m", device);
	ud->lid = port.lid;
	ud->pd = ibv_alloc_pd(ud->context);
	ud->receive_cq = ibv_create_cq(ud->context, BENCH_DESCRIPTORS - 1, NULL, NULL, 0);
	ud->send_cq = ibv_create_cq(ud->context, BENCH_DESCRIPTORS - 1, NULL, NULL, 0);
	ud->buffers = bench_map_huge_pages(BUFFERS_SIZE);
	if (ud->pd != NULL && ud->buffers != NULL)
		mr = ibv_reg_mr(ud->pd, ud->buffers, BUFFERS_SIZE, IBV_ACCESS_LOCAL_WRITE);
	if (mr == NULL || ud->receive_cq == NULL || ud->send_cq == NULL)
		return bench_fail("cannot set up %s: %m", device);
	ud->lkey = mr->lkey;
	return 0;
}

int
bench_ud_create_ah(struct bench_ud *ud, const struct bench_ud *other, bool with_grh)
{
	struct ibv_ah_attr attr = {
		.grh.dgid = other->gid,
		.dlid = other->lid,
		.is_global = with_grh,
		.port_num = PORT_NUM,
	};

	if (ud->ah != NULL)
		ibv_destroy_ah(ud->ah);
	ud->ah = ibv_create_ah(ud->pd, &attr);
	return ud->ah != NULL ? 0 : bench_fail("cannot create an address handle: %m");
}

static int
move_qp(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
	struct ibv_qp_attr attr = {.qp_state = state, .port_num = PORT_NUM, .qkey = BENCH_QKEY};

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
}

struct ibv_qp *
bench_ud_create_qp(const struct bench_ud *ud, uint32_t depth)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = ud->send_cq,
		.recv_cq = ud->receive_cq,
		.cap = {depth, depth, .max_send_sge = 1, .max_recv_sge = 1},
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp *qp = ibv_create_qp(ud->pd, &attr);

	if (qp != NULL &&
	    move_qp(qp, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY) == 0 &&
	    move_qp(qp, IBV_QPS_RTR, 0) == 0 && move_qp(qp, IBV_QPS_RTS, IBV_QP_SQ_PSN) == 0)
		return qp;
	bench_fail("cannot create a UD queue pair: %m");
	return NULL;
}

static inline void
write_receive(const struct bench_ud *ud, struct ibv_recv_wr *request, struct ibv_sge *sge,
	      unsigned int buffer)
{
	*sge = (struct ibv_sge){(uintptr_t)&ud->buffers[buffer], sizeof(*ud->buffers), ud->lkey};
	*request = (struct ibv_recv_wr){buffer, request + 1, sge, 1};
}

/* Write only the fields that a UD send needs. Clearing the rest would inflate the cost of verbs. */
static inline void
write_send(const struct bench_ud *ud, struct ibv_send_wr *request, struct ibv_sge *sge,
	   unsigned int buffer, uint32_t length, uint32_t remote_qpn)
{
	*sge = (struct ibv_sge){(uintptr_t)&ud->buffers[buffer].ether_type, length, ud->lkey};
	request->wr_id = buffer;
	request->next = request + 1;
	request->sg_list = sge;
	request->num_sge = 1;
	request->opcode = IBV_WR_SEND;
	request->send_flags = 0;
	request->wr.ud.ah = ud->ah;
	request->wr.ud.remote_qpn = remote_qpn;
	request->wr.ud.remote_qkey = BENCH_QKEY;
}

/* Post the work requests up to `last`. Only that one is signalled. */
static inline int
post_sends(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr *last)
{
	last->next = NULL;
	last->send_flags = IBV_SEND_SIGNALED;
	return ibv_post_send(qp, first, &first) == 0 ? 0 : bench_fail("cannot post a send");
}

static inline int
post_receives(struct ibv_qp *qp, struct ibv_recv_wr *first, struct ibv_recv_wr *last)
{
	last->next = NULL;
	return ibv_post_recv(qp, first, &first) == 0 ? 0 : bench_fail("cannot post a receive");
}

int
bench_ud_receive(const struct bench_ud *ud, struct ibv_qp *qp, unsigned int buffer)
{
	struct ibv_recv_wr request;
	struct ibv_sge sge;

	write_receive(ud, &request, &sge, buffer);
	return post_receives(qp, &request, &request);
}

int
bench_ud_send(const struct bench_ud *ud, struct ibv_qp *qp, unsigned int buffer, uint32_t size,
	      uint32_t remote_qpn)
{
	struct ibv_send_wr request;
	struct ibv_sge sge;

	write_send(ud, &request, &sge, buffer, BENCH_IPOIB_HEADER_SIZE + size, remote_qpn);
	return post_sends(qp, &request, &request);
}

int
bench_ud_echo_start(struct bench_ud_echo *echo)
{
	echo->qp = bench_ud_create_qp(&echo->ud, BENCH_DESCRIPTORS);
	if (echo->qp == NULL)
		return -1;
	for (unsigned int buffer = 0; buffer < BENCH_DESCRIPTORS; buffer++)
		if (bench_ud_receive(&echo->ud, echo->qp, buffer) < 0)
			return -1;
	return 0;
}

/* Each send completion covers one burst, and its wr_id is that burst's last buffer. */
static inline int
repost_sent_buffers(struct bench_ud_echo *echo)
{
	struct ibv_recv_wr requests[BENCH_MAX_BURST];
	struct ibv_sge sges[BENCH_MAX_BURST];
	unsigned int first = echo->next_to_post, count;
	struct ibv_wc sent;

	if (ibv_poll_cq(echo->ud.send_cq, 1, &sent) != 1)
		return 0;
	count = (sent.wr_id - first) % BENCH_DESCRIPTORS + 1;
	if (sent.status != IBV_WC_SUCCESS || count > BENCH_MAX_BURST)
		return -1;
	for (unsigned int i = 0; i < count; i++)
		write_receive(&echo->ud, &requests[i], &sges[i], (first + i) % BENCH_DESCRIPTORS);
	echo->next_to_post = first + count;
	return post_receives(echo->qp, requests, &requests[count - 1]);
}

unsigned int
bench_ud_echo_forward(struct bench_ud_echo *echo)
{
	struct ibv_wc received[BENCH_MAX_BURST];
	struct ibv_send_wr requests[BENCH_MAX_BURST];
	struct ibv_sge sges[BENCH_MAX_BURST];
	int count = ibv_poll_cq(echo->ud.receive_cq, BENCH_MAX_BURST, received);

	for (int i = 0; i < count; i++) {
		if (received[i].status != IBV_WC_SUCCESS)
			return 0;
		write_send(&echo->ud, &requests[i], &sges[i], received[i].wr_id,
			   received[i].byte_len - sizeof(struct ibv_grh), received[i].src_qp);
	}
	if (count <= 0 || post_sends(echo->qp, requests, &requests[count - 1]) < 0 ||
	    repost_sent_buffers(echo) < 0)
		return 0;
	return count;
}
