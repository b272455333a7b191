/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* One call of the uverbs ioctl, and the functions that answer it. */

#ifndef IBEX_SIM_UVERBS_H
#define IBEX_SIM_UVERBS_H

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "device/objects.h"

struct method_call {
	struct context *context;
	struct lab_device *device;
	struct ib_uverbs_ioctl_hdr *header;
};

int uverbs_ioctl(struct file *file, unsigned long request, void *argument);

/* NULL if the caller left the attribute out. */
struct ib_uverbs_attr *attr_find(const struct method_call *call, uint16_t id);
const void *attr_data(const struct ib_uverbs_attr *attr);
/* Copy an input; what the caller left out reads as zero. */
void attr_read(const struct method_call *call, uint16_t id, void *value, size_t size);
uint64_t attr_number(const struct method_call *call, uint16_t id);
void *attr_object(const struct method_call *call, uint16_t id, enum object_type type);
/* Copy an output, cut or padded with zeros to the caller's size. Returns how much fitted. */
size_t attr_write(const struct method_call *call, uint16_t id, const void *value, size_t size);
/* Return a new handle or descriptor. */
void attr_set(const struct method_call *call, uint16_t id, uint64_t value);

#define ATTR_READ(call, id, value) attr_read(call, id, &(value), sizeof(value))
#define ATTR_WRITE(call, id, value) attr_write(call, id, &(value), sizeof(value))

typedef int method_fn(const struct method_call *call);

/* handshake.c */
method_fn get_context, query_context;
/* context.c */
method_fn alloc_async_fd, create_comp_channel, alloc_uar;
/* query.c */
method_fn query_device, query_device_ex, query_port, query_gid;
/* memory.c */
method_fn alloc_pd, reg_mr;
/* cq.c */
method_fn create_cq;
/* qp.c */
method_fn create_qp, modify_qp, query_qp;
/* wq.c */
method_fn create_wq, modify_wq, create_ind_table;
/* srq.c */
method_fn create_srq, modify_srq, query_srq;
/* multicast.c */
method_fn attach_mcast, detach_mcast;
/* flow.c */
method_fn create_flow;
/* flow_matcher.c */
method_fn create_matcher, create_matcher_flow;
/* flow_counters.c */
method_fn create_counters, read_counters;
/* devx.c */
method_fn devx_general, devx_create, devx_query, devx_alloc_command_fd;

#endif
