/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* One call of the uverbs ioctl, and the functions that implement its methods. */

#ifndef IBEX_SIM_UVERBS_H
#define IBEX_SIM_UVERBS_H

#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kernel/uverbs/objects.h"

struct method_call {
	struct context *context;
	struct lab_device *device;
	struct ib_uverbs_ioctl_hdr *header;
};

/* Open the uverbs or the fwctl device file of a function. The caller registers the file. */
int uverbs_open(struct lab_device *device, struct file **opened);
int fwctl_open(struct lab_device *device, struct file **opened);
/* The `event` callback of struct device_host: write the event to the program's event file. */
void uverbs_event(void *owner, enum device_event event);

int uverbs_ioctl(struct file *file, unsigned long request, void *argument);

/* NULL if the caller left the attribute out. */
struct ib_uverbs_attr *attr_find(const struct method_call *call, uint16_t id);
const void *attr_data(const struct ib_uverbs_attr *attr);
/* Copy an input attribute. Bytes that the caller did not supply read as zero. */
void attr_read(const struct method_call *call, uint16_t id, void *value, size_t size);
uint64_t attr_number(const struct method_call *call, uint16_t id);
void *attr_object(const struct method_call *call, uint16_t id, enum object_type type);
/* Copy an output attribute, cut or zero-padded to the caller's size. Returns the bytes copied. */
size_t attr_write(const struct method_call *call, uint16_t id, const void *value, size_t size);
/* Return a new handle or descriptor to the caller. */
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
/*
 * Create a QP without queues from the call's attributes. On failure, returns NULL and sets errno.
 */
struct uverbs_qp *qp_create(const struct method_call *call, struct uverbs_pd *pd, uint64_t ring,
			    uint64_t ring_bytes);
/* The same for an RSS QP, which hashes `fields` with `key` to choose a WQ of the table. */
struct uverbs_qp *qp_create_rss(const struct method_call *call, struct uverbs_pd *pd,
				struct uverbs_ind_table *table, uint64_t fields,
				const uint8_t *key);
/* Add the queues. The caller has set only their rings and doorbell records. */
void qp_create_queues(const struct method_call *call, struct uverbs_qp *qp, struct queue sq,
		      struct queue rq);
/* wq.c */
method_fn create_wq, modify_wq, create_ind_table;
/* Check the geometry of a receive ring. */
int receive_queue_check(const struct context *context, uint32_t entries, uint32_t entry_shift);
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
method_fn devx_general, devx_create, devx_modify, devx_query, devx_query_eqn, devx_register_umem,
	devx_alloc_command_fd;

/* mlx4_verbs.c */
method_fn mlx4_get_context;
void mlx4_describe_device(struct ib_uverbs_query_device_resp *reply);
int mlx4_query_device(const struct method_call *call, struct ib_uverbs_ex_query_device_resp *core);
int mlx4_create_qp(const struct method_call *call, struct uverbs_pd *pd);
int mlx4_create_rss_qp(const struct method_call *call, struct uverbs_pd *pd,
		       struct uverbs_ind_table *table);
/* Translate mlx4's request to mlx5's, and round the two limits up as the kernel does. */
void mlx4_read_wq(const struct method_call *call, struct mlx5_ib_create_wq *request,
		  uint32_t *max_wr, uint32_t *max_sge);
/* Needs the lab's lock. */
int mlx4_take_wq_number(const struct method_call *call);
int mlx4_modify_wq(struct uverbs_wq *wq, enum ibv_wq_state from, enum ibv_wq_state to);
int mlx4_check_table(const struct ind_table *table);
/* A WQ has a port, and leaves RESET, only while an RSS QP uses it: see bringup_rss_rwqs(). */
void mlx4_acquire_wqs(const struct ind_table *table, struct lab_device *port);
void mlx4_release_wqs(const struct ind_table *table);

#endif
