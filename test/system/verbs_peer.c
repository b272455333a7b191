/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A peer in plain verbs, which shares nothing with the driver: verbs-peer DEVICE
 *
 * It prints its IPoIB link address, then sends each input line and prints what it receives. A line
 * is a frame in hexadecimal on Ethernet, and "LID QPN PAYLOAD" on InfiniBand.
 */

#include <err.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#define QKEY 0x0b1b
#define GRH_SIZE 40
#define RX_BUFFERS 512
#define BUFFER_SIZE 10240

#define REQUIRE(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

/* The last buffer is for sending, and the others are for receiving. */
static uint8_t buffers[RX_BUFFERS + 1][BUFFER_SIZE];
static struct ibv_mr *mr;
static struct ibv_qp *qp;
static bool ethernet;

static void
print_hex(const char *label, const uint8_t *bytes, size_t length)
{
	fputs(label, stdout);
	for (size_t i = 0; i < length; i++)
		printf("%02x", bytes[i]);
	putchar('\n');
}

static void
post_receive(unsigned int index)
{
	struct ibv_sge buffer = {(uintptr_t)buffers[index], BUFFER_SIZE, mr->lkey};
	struct ibv_recv_wr request = {.wr_id = index, .sg_list = &buffer, .num_sge = 1}, *bad;

	REQUIRE(ibv_post_recv(qp, &request, &bad) == 0);
}

static void
create_qp(struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_qp_init_attr init = {
		.send_cq = ibv_create_cq(context, 1, NULL, NULL, 0),
		.recv_cq = ibv_create_cq(context, RX_BUFFERS, NULL, NULL, 0),
		.cap = {1, RX_BUFFERS, 1, 1, 0},
		.qp_type = ethernet ? IBV_QPT_RAW_PACKET : IBV_QPT_UD,
		.sq_sig_all = 1,
	};
	struct ibv_flow_attr everything = {
		.type = IBV_FLOW_ATTR_NORMAL, .size = sizeof(everything), .port = 1};
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY};

	REQUIRE(pd != NULL && init.send_cq != NULL && init.recv_cq != NULL);
	mr = ibv_reg_mr(pd, buffers, sizeof(buffers), IBV_ACCESS_LOCAL_WRITE);
	qp = ibv_create_qp(pd, &init);
	REQUIRE(mr != NULL && qp != NULL);
	REQUIRE(ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PORT |
				      (ethernet ? 0 : IBV_QP_PKEY_INDEX | IBV_QP_QKEY)) == 0);
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(ibv_modify_qp(qp, &attr, IBV_QP_STATE) == 0);
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(ibv_modify_qp(qp, &attr, IBV_QP_STATE | (ethernet ? 0 : IBV_QP_SQ_PSN)) == 0);
	for (unsigned int index = 0; index < RX_BUFFERS; index++)
		post_receive(index);
	if (ethernet)
		REQUIRE(ibv_create_flow(qp, &everything) != NULL);
}

static void
send_line(char *line)
{
	struct ibv_sge buffer = {(uintptr_t)buffers[RX_BUFFERS], 0, mr->lkey};
	struct ibv_send_wr request = {.sg_list = &buffer, .num_sge = 1, .opcode = IBV_WR_SEND};
	struct ibv_send_wr *bad;
	struct ibv_wc done;

	if (!ethernet) {
		struct ibv_ah_attr path = {.dlid = strtoul(line, &line, 16), .port_num = 1};

		request.wr.ud.remote_qpn = strtoul(line, &line, 16);
		request.wr.ud.remote_qkey = QKEY;
		request.wr.ud.ah = ibv_create_ah(qp->pd, &path);
		REQUIRE(request.wr.ud.ah != NULL);
		line++;
	}
	for (; line[0] != '\n' && buffer.length < BUFFER_SIZE; line += 2)
		buffers[RX_BUFFERS][buffer.length++] =
			strtoul((char[]){line[0], line[1], 0}, NULL, 16);
	REQUIRE(ibv_post_send(qp, &request, &bad) == 0);
	while (ibv_poll_cq(qp->send_cq, 1, &done) == 0)
		poll(NULL, 0, 1);
	REQUIRE(done.status == IBV_WC_SUCCESS);
	if (!ethernet)
		ibv_destroy_ah(request.wr.ud.ah);
}

int
main(int argc, char **argv)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct pollfd input = {.events = POLLIN};
	char line[3 * BUFFER_SIZE];
	struct ibv_context *context;
	struct ibv_port_attr port;
	union ibv_gid gid;
	struct ibv_wc done;

	REQUIRE(argc == 2 && device != NULL);
	while (*device != NULL && strcmp((*device)->name, argv[1]) != 0)
		device++;
	REQUIRE(*device != NULL);
	context = ibv_open_device(*device);
	REQUIRE(context != NULL && ibv_query_gid(context, 1, 0, &gid) == 0);
	REQUIRE(ibv_query_port(context, 1, &port) == 0);
	ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	create_qp(context);
	setbuf(stdin, NULL);
	printf("address 00%06x", qp->qp_num);
	print_hex("", gid.raw, sizeof(gid));

	for (;;) {
		if (poll(&input, 1, 1) > 0) {
			if (fgets(line, sizeof(line), stdin) == NULL)
				return EXIT_SUCCESS;
			send_line(line);
		}
		while (ibv_poll_cq(qp->recv_cq, 1, &done) > 0) {
			size_t start = ethernet ? 0 : GRH_SIZE;

			REQUIRE(done.status == IBV_WC_SUCCESS);
			print_hex("received ", buffers[done.wr_id] + start, done.byte_len - start);
			post_receive(done.wr_id);
		}
	}
}
