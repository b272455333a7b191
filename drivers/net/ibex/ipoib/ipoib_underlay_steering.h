/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The rules that bring the packets for a borrowed QPN to a port's RQs. */

#ifndef IPOIB_UNDERLAY_STEERING_H
#define IPOIB_UNDERLAY_STEERING_H

#include <infiniband/mlx5dv.h>

#include "flow/ibex_rss.h"

/* There is a rule for each RSS class, and a last one for all that is not IP. */
#define IPOIB_STEERING_RULES (IBEX_RSS_CLASSES + 1)

struct ipoib_devx_object {
	struct mlx5dv_devx_obj *handle;
	uint32_t number;
};

struct ipoib_steering {
	struct ipoib_devx_object domain; /* Its handle is NULL while nothing is steered. */
	struct ipoib_devx_object rqt;
	struct ipoib_steering_rule {
		struct ipoib_devx_object tir;
		struct mlx5dv_flow_matcher *matcher;
		struct ibv_flow *flow;
	} rules[IPOIB_STEERING_RULES];
};

/* Which packets to take, and where they go. */
struct ipoib_steering_conf {
	struct ibv_context *context;
	uint32_t qpn;
	rte_be32_t test_source; /* If this is not 0, take only TCP from this IPv4 address. */
	const struct ibex_rss_conf *rss;
	const uint32_t *rq_numbers; /* by the queue indexes that the RETA holds */
};

int ipoib_steering_create(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
			  struct rte_ibmgmt_error *error);
/* Change the hash and the RETA in place, which loses no packet. A failure may change a part. */
int ipoib_steering_update(struct ipoib_steering *steering, const struct ipoib_steering_conf *conf,
			  struct rte_ibmgmt_error *error);
/* This accepts a zeroed structure, and leaves one. */
void ipoib_steering_destroy(struct ipoib_steering *steering);

#endif /* IPOIB_UNDERLAY_STEERING_H */
