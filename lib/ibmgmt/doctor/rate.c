/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Whether a link runs at the width and speed that both its ends enable. */

#include "device/link.h"
#include "doctor/doctor.h"
#include "mad/smp.h"

#define ADAPTER_LANES 4
/* Bits of PortInfo's CapabilityMask2, which older verbs headers lack. */
#define CAP2_HDR (1U << 5)
#define CAP2_NDR (1U << 10)
#define CAP2_XDR (1U << 12)

#define UP_AT "up at %g Gb/s"
#define CURE "reseat or replace the cable, and check that it is rated for that speed"

/* The most that the port's capability masks leave possible. */
static enum rte_ibmgmt_speed
best_speed(const struct ibmgmt_exam *exam, const struct rte_ibmgmt_port_attr *attr)
{
	if (exam->port->is_mlx4)
		return RTE_IBMGMT_SPEED_FDR;
	if (!attr->detailed || (attr->cap_mask2 & CAP2_XDR) != 0)
		return RTE_IBMGMT_SPEED_XDR;
	if ((attr->cap_mask2 & CAP2_NDR) != 0)
		return RTE_IBMGMT_SPEED_NDR;
	return (attr->cap_mask2 & CAP2_HDR) != 0 ? RTE_IBMGMT_SPEED_HDR : RTE_IBMGMT_SPEED_EDR;
}

/* The SMPs go through the handle that others share, which has the M_Key of `ibex mkey`. */
static int
read_ends(const struct rte_ibmgmt_port_info *info, struct ibmgmt_link *near,
	  struct ibmgmt_link *far, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_dest dest = {0};
	struct rte_ibmgmt_port *port;
	int ret = rte_ibmgmt_port_open(info->device, info->port_num, &port, error);

	if (ret != 0)
		return ret;
	ret = ibmgmt_remote_link_read(port, &dest, near, error);
	if (ret >= 0) {
		dest.route[dest.hops++] = ret;
		ret = ibmgmt_remote_link_read(port, &dest, far, error);
	}
	rte_ibmgmt_port_close(port);
	return RTE_MIN(ret, 0);
}

void
ibmgmt_exam_rate(struct ibmgmt_exam *exam, const struct rte_ibmgmt_port_attr *attr)
{
	const struct rte_ibmgmt_port_info *info = &exam->port->info;
	const double gbps = attr->rate_mbps / 1000.0;
	struct ibmgmt_link near = {0}, far = {0};
	struct ibmgmt_link_rates rates;
	struct rte_ibmgmt_error error;
	int ret = 0;

	/* A port reports each SMP with a wrong M_Key as a violation, so none is sent without need.
	 */
	if (info->link_layer == RTE_IBMGMT_LINK_INFINIBAND && info->port_num != 0 &&
	    (attr->lanes < ADAPTER_LANES || attr->speed < best_speed(exam, attr)))
		ret = read_ends(info, &near, &far, &error);
	if (ret != 0 && (attr->lanes == 1 || attr->speed == RTE_IBMGMT_SPEED_SDR))
		ibmgmt_exam_note(
			exam, "link", RESULT_WARNING,
			UP_AT
			", as %uX %s, to which a link falls back when it fails to train: reseat or replace the cable",
			gbps, attr->lanes, ibmgmt_speed_name(attr->speed));
	else if (ret != 0)
		ibmgmt_exam_note(exam, "link", RESULT_OK,
				 UP_AT "; what its ends enable is unknown (%s)", gbps,
				 error.message);
	else if (ibmgmt_link_is_slow(&near, &far, &rates))
		ibmgmt_exam_note(exam, "link", RESULT_WARNING,
				 UP_AT ", as %uX %s, though both ends enable %uX %s: " CURE, gbps,
				 rates.lanes, ibmgmt_speed_name(rates.speed), rates.enabled_lanes,
				 ibmgmt_speed_name(rates.enabled_speed));
	else
		ibmgmt_exam_note(exam, "link", RESULT_OK, UP_AT, gbps);
}
