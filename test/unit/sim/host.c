/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The fixtures and helpers of the verbs tests. */

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "host.h"
#include "ibex_sim_step.h"

struct host sender, receiver;
const char *ports[2];

int
step(void)
{
	__typeof__(&ibex_sim_step) function = dlsym(RTLD_DEFAULT, "ibex_sim_step");
	int packets = function == NULL ? -1 : function(0);

	assert_true(packets >= 0);
	return packets;
}

uint64_t
ctl(const char *format, ...)
{
	char command[256] = "exec ibex-sim ctl ", reply[32] = "";
	va_list arguments;
	FILE *output;

	va_start(arguments, format);
	vsnprintf(command + strlen(command), sizeof(command) - strlen(command), format, arguments);
	va_end(arguments);
	output = popen(command, "r");
	assert_non_null(output);
	if (fgets(reply, sizeof(reply), output) == NULL)
		reply[0] = '\0';
	assert_int_equal(pclose(output), 0);
	return strtoull(reply, NULL, 10);
}

uint64_t
counter(const struct host *host, const char *name)
{
	return ctl("counter %s %s", host->name, name);
}

int
move_qp(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE);
}

void
start_qp(struct ibv_qp *qp, uint16_t pkey_index)
{
	const struct host *host = qp->context == sender.context ? &sender : &receiver;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT,
				   .port_num = host->port,
				   .qkey = QKEY,
				   .pkey_index = pkey_index};
	bool ud = qp->qp_type == IBV_QPT_UD;
	int keys = ud ? IBV_QP_QKEY | IBV_QP_PKEY_INDEX : 0;

	assert_int_equal(move_qp(qp, IBV_QPS_RESET), 0);
	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT | keys), 0);
	assert_int_equal(move_qp(qp, IBV_QPS_RTR), 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(qp, &attr, IBV_QP_STATE | (ud ? IBV_QP_SQ_PSN : 0)), 0);
}

enum ibv_qp_state
qp_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

struct ibv_qp *
create_qp(struct host *host, struct ibv_qp_init_attr_ex attr)
{
	struct ibv_qp *qp;

	attr.qp_type = host->lid != 0 ? IBV_QPT_UD : IBV_QPT_RAW_PACKET;
	attr.send_cq = host->send_cq;
	attr.recv_cq = attr.recv_cq != NULL ? attr.recv_cq : host->recv_cq;
	attr.pd = host->pd;
	attr.comp_mask |= IBV_QP_INIT_ATTR_PD;
	attr.cap = (struct ibv_qp_cap){QUEUE_SIZE, QUEUE_SIZE, 4, 4, FRAME_BYTES};
	qp = ibv_create_qp_ex(host->context, &attr);
	assert_non_null(qp);
	start_qp(qp, 0);
	return qp;
}

void
open_host(struct host *host, const char *name)
{
	struct mlx5dv_context_attr devx = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_port_attr port;

	memset(host, 0, sizeof(*host));
	host->name = name;
	host->port = strchr(name, '/') != NULL ? 2 : 1;
	for (struct ibv_device **device = devices; *device != NULL; device++)
		if (strncmp(ibv_get_device_name(*device), name, strcspn(name, "/")) == 0)
			host->context = mlx5dv_is_supported(*device) ?
						mlx5dv_open_device(*device, &devx) :
						ibv_open_device(*device);
	ibv_free_device_list(devices);
	if (host->context == NULL)
		err(EXIT_FAILURE, "cannot open %s", name);
	fcntl(host->context->async_fd, F_SETFL, O_NONBLOCK);
	assert_int_equal(ibv_query_port(host->context, host->port, &port), 0);
	host->lid = port.lid;
	host->pd = ibv_alloc_pd(host->context);
	host->mr = ibv_reg_mr(host->pd, host->slots, sizeof(host->slots), IBV_ACCESS_LOCAL_WRITE);
	host->send_cq = ibv_create_cq(host->context, QUEUE_SIZE, NULL, NULL, 0);
	host->recv_cq = ibv_create_cq(host->context, QUEUE_SIZE, NULL, NULL, 0);
	assert_true(host->mr != NULL && host->send_cq != NULL && host->recv_cq != NULL);
	host->qp = create_qp(host, (struct ibv_qp_init_attr_ex){0});
}

static void
connect_to(struct host *host, const struct host *peer)
{
	host->ah = ibv_create_ah(host->pd, &(struct ibv_ah_attr){.dlid = peer->lid, .port_num = 1});
	host->peer_qpn = peer->qp->qp_num;
}

int
open_hosts(void **state)
{
	(void)state;
	open_host(&sender, ports[0]);
	open_host(&receiver, ports[1]);
	if (receiver.lid == 0) {
		receiver.flow = ibv_create_flow(
			receiver.qp, &(struct ibv_flow_attr){.type = IBV_FLOW_ATTR_ALL_DEFAULT,
							     .port = receiver.port});
		return receiver.flow == NULL;
	}
	connect_to(&sender, &receiver);
	connect_to(&receiver, &sender);
	return sender.ah == NULL || receiver.ah == NULL;
}

int
close_host(struct host *host)
{
	return (host->flow != NULL && ibv_destroy_flow(host->flow)) ||
	       (host->ah != NULL && ibv_destroy_ah(host->ah)) || ibv_destroy_qp(host->qp) ||
	       ibv_destroy_cq(host->send_cq) || ibv_destroy_cq(host->recv_cq) ||
	       ibv_dereg_mr(host->mr) || ibv_dealloc_pd(host->pd) ||
	       ibv_close_device(host->context);
}

int
close_hosts(void **state)
{
	(void)state;
	return close_host(&sender) | close_host(&receiver);
}

struct ibv_sge
slot_sge(const struct host *host, unsigned int slot, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)host->slots[slot], length, host->mr->lkey};
}

void
post_receive(struct host *host, struct ibv_qp *qp, unsigned int slot, uint32_t length)
{
	struct ibv_sge sge = slot_sge(host, slot, length);
	struct ibv_recv_wr request = {.wr_id = slot, .sg_list = &sge, .num_sge = 1}, *bad;

	if (qp->srq != NULL)
		assert_int_equal(ibv_post_srq_recv(qp->srq, &request, &bad), 0);
	else
		assert_int_equal(ibv_post_recv(qp, &request, &bad), 0);
}

struct ibv_send_wr *
prepare_send(struct host *host, uint32_t length)
{
	static struct ibv_send_wr request;
	static struct ibv_sge sge;

	/*
	 * Read as a frame, this pattern is unicast, with an EtherType that the adapter does not
	 * parse.
	 */
	for (uint32_t i = 0; i < length; i++)
		host->slots[SEND_SLOT][i] = 2 + 7 * i + i / 256;
	sge = slot_sge(host, SEND_SLOT, length);
	request = (struct ibv_send_wr){
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ud = {host->ah, host->peer_qpn, QKEY},
	};
	return &request;
}

enum ibv_wc_status
complete_send(struct host *host, struct ibv_send_wr *request)
{
	struct ibv_wc completion;
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(host->qp, request, &bad), 0);
	step();
	assert_int_equal(ibv_poll_cq(host->send_cq, 1, &completion), 1);
	return completion.status;
}

static struct mlx5dv_qp
rings_of(struct ibv_qp *qp)
{
	struct mlx5dv_qp rings = {0};

	assert_int_equal(mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {qp, &rings}}, MLX5DV_OBJ_QP),
			 0);
	return rings;
}

struct mlx5_wqe_ctrl_seg *
write_wqe(struct host *host, uint8_t opcode, const void *body, size_t bytes)
{
	struct mlx5dv_qp rings = rings_of(host->qp);
	size_t ring_bytes = rings.sq.wqe_cnt * MLX5_SEND_WQE_BB;
	size_t start = host->wqebbs_posted * MLX5_SEND_WQE_BB % ring_bytes;
	uint8_t *ring = rings.sq.buf;
	struct mlx5_wqe_ctrl_seg *control = (void *)(ring + start);

	mlx5dv_set_ctrl_seg(control, host->wqebbs_posted, opcode, 0, host->qp->qp_num,
			    MLX5_WQE_CTRL_CQ_UPDATE, 1 + bytes / sizeof(*control), 0, 0);
	for (size_t i = 0; i < bytes; i++)
		ring[(start + sizeof(*control) + i) % ring_bytes] = ((const uint8_t *)body)[i];
	host->wqebbs_posted += (sizeof(*control) + bytes + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
	rings.dbrec[MLX5_SND_DBR] = htobe32(host->wqebbs_posted);
	return control;
}

void
ring_doorbell(const struct host *host, const struct mlx5_wqe_ctrl_seg *control)
{
	memcpy(rings_of(host->qp).bf.reg, control, sizeof(uint64_t));
}

void
await_interrupt(int fd)
{
	assert_int_equal(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 60000), 1);
}

void
expect_event(struct host *host, enum ibv_event_type type)
{
	struct ibv_async_event event;

	await_interrupt(host->context->async_fd);
	assert_int_equal(ibv_get_async_event(host->context, &event), 0);
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, type);
}
