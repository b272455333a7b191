/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Unreliable datagrams: from a send WQE, across the subnet, to a receive queue. A UD WQE has a
 * control segment, an address vector (Linux's struct mlx5_av), and then its data segments. With
 * IPoIB offloads, a pad and an Ethernet segment come before those (Linux's struct mlx5i_tx_wqe).
 */

#include <string.h>

#include "device/flow_table.h"
#include "device/mlx4.h"

#define MAX_DATAGRAM_BYTES 4096
/*
 * Without a GRH, the first 40 bytes of a receive buffer are undefined. This pattern exposes
 * readers.
 */
#define NO_GRH_FILL 0xa5

static void
deliver(struct qp *sender, struct lab_device *device, uint32_t qpn, const struct packet *packet)
{
	struct qp *local = qp_find_local(device, qpn);

	if (local != NULL)
		datagram_receive(local, packet);
	else
		qp_forward(sender, device, qpn, packet);
}

static bool
has_mgid(const struct lab_rule *rule, const union ibv_gid *group)
{
	return memcmp(rule->outer.value.dst_ip, group->raw, sizeof(group->raw)) == 0;
}

/*
 * Whether `rule` is the first that attaches its QP to the group. mlx5_ib_mcg_attach() passes the
 * adapter only the MGID, so a QP that is attached under several MLIDs gets one copy.
 */
static bool
multicast_delivers(const struct lab_device *device, const struct lab_rule *rule,
		   const union ibv_gid *group)
{
	if (!has_mgid(rule, group))
		return false;
	for (const struct lab_rule *earlier = device->rules; earlier < rule; earlier++)
		if (earlier->qpn == rule->qpn && has_mgid(earlier, group))
			return false;
	return true;
}

static void
deliver_to_port(struct qp *sender, struct lab_device *device, const struct packet *packet)
{
	const struct datagram *datagram = packet->header;
	bool blocked = sender->blocks_multicast_loopback && device == sender->sq.device;

	if (!lid_is_multicast(datagram->dlid)) {
		deliver(sender, device, datagram->dest_qpn, packet);
		return;
	}
	for (const struct lab_rule *rule = device->rules; rule < device->rules + device->rule_count;
	     rule++)
		if (multicast_delivers(device, rule, &datagram->grh.dgid) &&
		    !(blocked && rule->qpn == sender->number))
			deliver(sender, device, rule->qpn, packet);
}

/* The WQE completes successfully even if nobody receives the packet. */
static void
transmit(struct qp *qp, const struct datagram *datagram, const uint8_t *data)
{
	struct packet packet = {datagram, sizeof(*datagram), data, datagram->length, 0};
	struct queue *sq = &qp->sq;
	unsigned int reached;

	send_count_packet(sq);
	if (datagram->dest_qpn <= 1 && device_host->send_mad != NULL) {
		device_host->send_mad(sq->device, datagram, data);
		return;
	}
	reached = subnet_send(sq->device, datagram, data);
	if (lid_is_multicast(datagram->dlid) &&
	    (!datagram->has_grh || datagram->dest_qpn != MULTICAST_QPN)) {
		send_warn_once(sq, "a multicast packet is lost without a GRH and QPN 0xffffff");
		return;
	}
	for (unsigned int i = 0; i < LAB_DEVICES; i++)
		if (reached & 1u << i)
			deliver_to_port(qp, &lab->devices[i], &packet);
}

static struct wqe_status
read_av(struct datagram *datagram, const struct qp *qp, const struct mlx5_wqe_av *av)
{
	const struct lab_device *device = qp->sq.device;
	uint32_t qkey = be32toh(av->key.qkey.qkey), grh = be32toh(av->grh_gid_fl);
	struct ibv_global_route route = {
		.flow_label = grh & MLX5_AV_FLOW_LABEL_MASK,
		.sgid_index = grh >> MLX5_AV_GID_INDEX_SHIFT,
		.hop_limit = av->hop_limit,
		.traffic_class = av->tclass,
	};

	datagram->dlid = be16toh(av->rlid);
	datagram->slid = port_source_lid(&device->port, av->fl_mlid);
	datagram->sl = av->stat_rate_sl & MLX5_AV_SL_MASK;
	datagram->pkey = device->port.pkeys[qp->pkey_index];
	datagram->dest_qpn = be32toh(av->dqp_dct) & QPN_MASK;
	datagram->source_qpn = qp->source_qpn;
	datagram->qkey = qkey & QKEY_CONTROLLED ? qp->qkey : qkey;
	memcpy(route.dgid.raw, av->rgid, sizeof(av->rgid));
	if ((grh & MLX5_AV_HAS_GRH) && datagram_set_grh(datagram, device, &route) < 0)
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "the address vector names a GID that the port lacks");
	return WQE_OK;
}

struct wqe_status
datagram_transmit(struct gather *gather, const uint8_t *data, uint32_t length)
{
	const struct mlx5_wqe_ctrl_seg *control = gather->control;
	struct qp *source = gather->qp->underlay ?: gather->qp;
	struct datagram datagram = {
		.solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED,
		.has_immediate = wqe_read_id(control).opcode == MLX5_OPCODE_SEND_IMM,
		.immediate = control->imm,
		.psn = source->psn,
		.length = length,
	};
	struct wqe_status status;

	if (length > MAX_DATAGRAM_BYTES)
		return WQE_ERROR(LOCAL_LENGTH_ERR, "a datagram holds up to 4096 bytes");
	status = read_av(&datagram, source, gather->av);
	if (status.syndrome != 0)
		return status;
	source->psn = (source->psn + 1) & QPN_MASK;
	transmit(gather->qp, &datagram, data);
	return WQE_OK;
}

struct wqe_status
datagram_execute(struct gather *gather)
{
	const struct mlx5_wqe_av *av = (const void *)gather->next;
	uint8_t opcode = be32toh(gather->control->opmod_idx_opcode);
	uint8_t modifier = be32toh(gather->control->opmod_idx_opcode) >> 24;
	const struct qp *qp = gather->qp;
	struct wqe_status status;

	if (!qp->sq.device->model.infiniband)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "not modelled: RoCE traffic");
	if ((opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_SEND_IMM &&
	     !(opcode == MLX5_OPCODE_TSO && qp->has_ipoib_offloads)) ||
	    modifier != 0)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "a UD queue pair takes NOP, SEND and SEND_IMM");
	if ((size_t)(gather->end - gather->next) < sizeof(*av) ||
	    !(be32toh(av->dqp_dct) & MLX5_EXTENDED_UD_AV))
		return WQE_ERROR(
			LOCAL_QP_OP_ERR,
			"a UD WQE needs the 48-byte address vector, with MLX5_EXTENDED_UD_AV");
	/* The P_Key and the source QPN are the underlay QP's, which sends only in RTS. */
	if (qp->underlay != NULL && qp->underlay->state != IBV_QPS_RTS)
		return WQE_ERROR(LOCAL_QP_OP_ERR, NULL);
	if (opcode == MLX5_OPCODE_TSO && has_underlay_fault(qp, UNDERLAY_NO_TSO))
		return WQE_ERROR(LOCAL_QP_OP_ERR, NULL);
	gather->av = av;
	gather->next += sizeof(*av);
	if (qp->has_ipoib_offloads) {
		gather->next += WQE_SEGMENT_BYTES;
		if (gather->next >= gather->end)
			return WQE_ERROR(LOCAL_QP_OP_ERR, "the Ethernet segment is missing");
		return offload_execute(gather);
	}
	status = gather_remaining(gather);
	if (status.syndrome != 0)
		return status;
	if (qp->sq.device->model.mlx4)
		mlx4_set_ipoib_checksums(gather);
	return datagram_transmit(gather, gather->data, gather->length);
}

/* A datagram on its way through the flow tables of an underlay QP. */
struct underlay_walk {
	struct flow_walk walk;
	struct packet packet;
	struct cqe cqe;
};

static void
deliver_to_tir(struct flow_walk *walk, const struct flow_destination *destination)
{
	const struct underlay_walk *underlay = (struct underlay_walk *)walk;
	struct cqe cqe = underlay->cqe;
	struct queue *rq = destination->tir->table->rqs[0];
	const enum underlay_fault fault =
		rq->belongs_to_kernel ? UNDERLAY_WORKS : rq->device->underlay_fault;

	if (fault != UNDERLAY_NO_HASH)
		rq = rss_choose_queue(destination->tir, walk->frame, &cqe);
	if (fault == UNDERLAY_NO_RX_CHECKSUM)
		cqe.layers_ok = MLX5_CQE_L2_OK;
	if (fault == UNDERLAY_ANY_RX_CHECKSUM)
		cqe.layers_ok |= MLX5_CQE_L3_OK | MLX5_CQE_L4_OK;
	receive_packet(rq, &underlay->packet, &cqe);
}

/* The CQE names the underlay QP, from which mlx5i_complete_rx_cqe() finds the interface. */
static void
accept_datagram(struct qp *qp, const struct packet *packet, struct cqe *cqe)
{
	struct frame frame = {.data = packet->data, .length = packet->length};
	struct underlay_walk underlay;

	if ((qp->has_ipoib_offloads || qp->rq.device->model.mlx4) &&
	    packet->length >= IPOIB_HEADER_BYTES) {
		frame_parse_ipoib(&frame, packet->data, packet->length);
		ethernet_fill_cqe(&frame, cqe);
	}
	if (!qp->is_underlay) {
		receive_packet(&qp->rq, packet, cqe);
		return;
	}
	cqe->opcode_qpn = htobe32(qp->number);
	underlay = (struct underlay_walk){
		{.frame = &frame, .origin.qpn = qp->number, .deliver = deliver_to_tir},
		*packet,
		*cqe};
	if (qp->rq.device->underlay_fault == UNDERLAY_NO_STEERING)
		underlay.walk.origin.qpn = 0;
	flow_table_receive(qp->root_table, &qp->rq.device->port, &underlay.walk);
}

static bool
is_receiving(const struct qp *qp)
{
	if (qp->is_underlay)
		return qp->state == IBV_QPS_RTR || qp->state == IBV_QPS_RTS;
	return qp->rq.state == QUEUE_READY;
}

void
datagram_receive(struct qp *qp, const struct packet *packet)
{
	const struct datagram *datagram = packet->header;
	struct lab_port *port = &qp->context->device->port;
	uint8_t opcode = datagram->has_immediate ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_RESP_SEND;
	struct ibv_grh grh = datagram->grh;
	struct cqe cqe = {
		.path_bits = lid_is_multicast(datagram->dlid) ?
				     0 :
				     datagram->dlid & ((1u << port->lmc) - 1),
		.slid = htobe16(datagram->slid),
		.flags_rqpn = htobe32((datagram->has_grh ? MLX5_CQE_GRH_IN_BUFFER : 0) |
				      datagram->sl << MLX5_CQE_SL_SHIFT | datagram->source_qpn),
		.immediate = datagram->has_immediate ? datagram->immediate : 0,
		.op_own = opcode << CQE_OPCODE_SHIFT | (datagram->solicited ? CQE_SOLICITED : 0),
	};

	/* The CQE of a MAD has its P_Key, for mlx5_ib's handle_responder(). */
	if (qp->receives_mads)
		cqe.immediate = htobe32(datagram->pkey);
	if (!datagram->has_grh)
		memset(&grh, NO_GRH_FILL, sizeof(grh));
	if (qp->type != IBV_QPT_UD || qp->underlay != NULL)
		port->counters[COUNTER_rx_no_queue_pair]++;
	else if (!is_receiving(qp))
		port->counters[COUNTER_rx_queue_not_ready]++;
	else if (!qp->receives_mads && !pkeys_match(datagram->pkey, port->pkeys[qp->pkey_index]))
		port->counters[COUNTER_pkey_violations]++;
	else if (!qp->receives_mads && datagram->qkey != qp->qkey)
		port->counters[COUNTER_qkey_violations]++;
	else
		accept_datagram(
			qp, &(struct packet){&grh, sizeof(grh), packet->data, packet->length, 0},
			&cqe);
}
