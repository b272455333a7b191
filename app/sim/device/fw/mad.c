/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * MADs between a real kernel and the fabric. They leave and arrive through QP0 and QP1, but for
 * those that the firmware's own agents answer. MAD_IFC asks those agents directly.
 */

#include "device/fw/hca.h"

#define IGNORE_MKEY 1 /* a bit of MAD_IFC's modifier: see Linux's mlx5_MAD_IFC() */

/* The kernel has already done its part of a directed route, so the SMP only has to leave. */
void
hca_send_mad(struct lab_device *device, const struct datagram *datagram, const void *payload)
{
	struct mad mad = {.address = *datagram, .route = ROUTE_BY_LID};

	if (lab_is_vf(device) || datagram->length != MAD_BYTES) {
		subnet_count_drop(&device->port, COUNTER_port_xmit_discards, datagram);
		return;
	}
	memcpy(mad.bytes, payload, MAD_BYTES);
	if (datagram->dest_qpn == 0 && datagram->dlid == PERMISSIVE_LID) {
		mad.address.slid = PERMISSIVE_LID;
		mad.route = node_of(device)->end_port->number;
	}
	transit_send(node_of(device), &mad);
}

bool
hca_receive_mad(struct node *node, const struct mad *mad)
{
	const struct firmware *firmware = node->device != NULL ? hca_of(node->device) : NULL;
	struct qp *qp = firmware != NULL ? firmware->mad_qps[mad->address.dest_qpn] : NULL;

	if (qp == NULL)
		return false;
	datagram_receive(qp, &(struct packet){&mad->address, sizeof(mad->address), mad->bytes,
					      MAD_BYTES, 0});
	return true;
}

enum status
mad_ifc(struct command *command)
{
	struct mad mad = {.address = {.slid = PERMISSIVE_LID}, .route = ROUTE_LOCAL};

	if (!command->device->model.infiniband || lab_is_vf(command->device))
		return REFUSE(command, BAD_OP, "only an InfiniBand PF has management agents");
	command_read(command, IFC_FIELD(mad_ifc_in, mad), mad.bytes, MAD_BYTES);
	/* mlx5_ib_process_mad() expects success for this, and ignores the answer. */
	if (((const struct umad_hdr *)mad.bytes)->method == UMAD_METHOD_TRAP_REPRESS)
		return MLX5_CMD_STAT_OK;
	if (!transit_ask_agents(node_of(command->device), &mad,
				command_get(command, IN_OP_MOD) & IGNORE_MKEY))
		return REFUSE(command, BAD_PKT, "the MAD gets no answer");
	command_write(command, IFC_FIELD(mad_ifc_out, response_mad_packet), mad.bytes, MAD_BYTES);
	return MLX5_CMD_STAT_OK;
}
