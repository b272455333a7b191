/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A "host" in these tests is one verbs context, with one QP and its buffers, on one port. */

#ifndef TEST_SIM_HOST_H
#define TEST_SIM_HOST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <infiniband/mlx5dv.h>

enum {
	QUEUE_SIZE = 64,
	SLOT_BYTES = 8192,
	SLOTS = 2 * QUEUE_SIZE,
	SEND_SLOT = SLOTS - 1,
	FRAME_BYTES = 64,
	GRH_BYTES = sizeof(struct ibv_grh),
	QKEY = 0x0b1b,
};

struct host {
	const char *name; /* the port's name in `ibex-sim ctl` */
	uint8_t port;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *qp;
	struct ibv_flow *flow;
	struct ibv_ah *ah; /* the address handle of the other host */
	uint32_t peer_qpn;
	uint16_t lid;
	uint16_t wqebbs_posted;
	uint8_t slots[SLOTS][SLOT_BYTES];
};

extern struct host sender, receiver;
/* The ports that the fixtures open: a sender and a receiver. */
extern const char *ports[2];

/* Open a context with one QP on the named port. close_host() returns 0 on success. */
void open_host(struct host *host, const char *name);
int close_host(struct host *host);

/*
 * The cmocka fixtures, which open both hosts. On Ethernet, the receiver gets a flow for all frames.
 */
int open_hosts(void **state);
int close_hosts(void **state);

#define HOSTS_TEST(name) cmocka_unit_test_setup_teardown(name, open_hosts, close_hosts)

int step(void);
/* Run `ibex-sim ctl`; return the number that it prints, if any. */
uint64_t ctl(const char *format, ...) __attribute__((format(printf, 1, 2)));
uint64_t counter(const struct host *host, const char *name);

/* Create a UD or raw QP, as the port needs, in RTS. A `recv_cq` of NULL means the host's own. */
struct ibv_qp *create_qp(struct host *host, struct ibv_qp_init_attr_ex attr);
int move_qp(struct ibv_qp *qp, enum ibv_qp_state state);
void start_qp(struct ibv_qp *qp, uint16_t pkey_index);
enum ibv_qp_state qp_state(struct ibv_qp *qp);

struct ibv_sge slot_sge(const struct host *host, unsigned int slot, uint32_t length);
/* Post one buffer. The work request's ID is the number of the buffer's slot. */
void post_receive(struct host *host, struct ibv_qp *qp, unsigned int slot, uint32_t length);
/* Fill the send slot with a pattern, and return a signalled request for the other host. */
struct ibv_send_wr *prepare_send(struct host *host, uint32_t length);
/* Post a send, and run one step of the model. Returns the completion's status. */
enum ibv_wc_status complete_send(struct host *host, struct ibv_send_wr *request);

/* Write a signalled WQE and the doorbell record without libmlx5. Returns the control segment. */
struct mlx5_wqe_ctrl_seg *write_wqe(struct host *host, uint8_t opcode, const void *body,
				    size_t bytes);
void ring_doorbell(const struct host *host, const struct mlx5_wqe_ctrl_seg *control);

/* A TCP segment with Microsoft's first IPv4 case of "Verifying the RSS Hash Calculation". */
struct ibv_send_wr *prepare_known_frame(void);
extern uint8_t known_key[40];
#define KNOWN_HASH 0x51ccc178
#define KNOWN_FRAME_BYTES 54
/*
 * These two create objects of the receiver. The WQ has one posted buffer, and the RSS QP known_key.
 */
struct ibv_wq *create_ready_wq(unsigned int slot);
struct ibv_qp *create_rss_qp(struct ibv_rwq_ind_table *table);
/* Create a flow that steers the frames of prepare_send() to `qp`. */
struct ibv_flow *create_mac_flow(struct ibv_qp *qp, uint16_t priority, uint32_t flags);

#define expect_completion(cq, wanted) \
	({ \
		struct ibv_wc completion; \
		assert_int_equal(ibv_poll_cq(cq, 1, &completion), 1); \
		assert_int_equal(completion.status, wanted); \
		completion; \
	})
#define expect_no_completion(cq) assert_int_equal(ibv_poll_cq(cq, 1, &(struct ibv_wc){0}), 0)
/* A real kernel reports an event some time after its cause. */
void await_interrupt(int fd);
void expect_event(struct host *host, enum ibv_event_type type);

/* The groups of tests. Each returns how many failed. */
int test_ethernet(void);
int test_loopback(void);
int test_objects(void);
int test_wqes(void);
int test_strict(void);
int test_cx4lx(void);
int test_unprivileged(void);
int test_datagrams(void);
int test_mlx5_datagrams(void);
int test_mlx5_ethernet(void);
int test_mlx4_rss(void);
int test_mlx4_checksums(void);

#endif
