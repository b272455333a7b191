/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * When an mlx5 function loops its own frames back. The rules are those of mlx5_ib_enable_lb() and
 * mlx5_ib_disable_lb() in Linux's drivers/infiniband/hw/mlx5/main.c.
 */

#include <net/ethernet.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host.h"

/* The address of mlx5_0, which is the sender. */
static const uint8_t own_mac[ETH_ALEN] = {0x00, 0x02, 0xc9, 0x1b, 0xe0, 0x00};
static const uint8_t multicast_mac[ETH_ALEN] = {0x01, 0x00, 0x5e, 0x01, 0x02, 0x03};

/* A second context on the sender's function. */
static struct host neighbor;

/* Send one frame, and return whether it came out at the other end of the cable. */
static bool
reaches_wire(const uint8_t *destination)
{
	struct ibv_send_wr *request = prepare_send(&sender, FRAME_BYTES);
	struct ibv_wc completion;

	memcpy(sender.slots[SEND_SLOT], destination, ETH_ALEN);
	post_receive(&receiver, receiver.qp, 0, SLOT_BYTES);
	assert_int_equal(complete_send(&sender, request), IBV_WC_SUCCESS);
	return ibv_poll_cq(receiver.recv_cq, 1, &completion) == 1;
}

/* Steer every frame of the host's port to `qp`, and post buffers for two. */
static void
receive_all(struct host *host, struct ibv_qp *qp)
{
	host->flow = ibv_create_flow(qp, &(struct ibv_flow_attr){.port = host->port});
	assert_non_null(host->flow);
	post_receive(host, qp, 0, SLOT_BYTES);
	post_receive(host, qp, 1, SLOT_BYTES);
}

static void
one_context_sends_its_own_mac_to_the_wire(void **state)
{
	(void)state;
	receive_all(&sender, sender.qp);
	assert_true(reaches_wire(own_mac));
	expect_no_completion(sender.recv_cq);
}

/* The receiver's flow is a default one. */
static void
the_netdev_takes_its_own_groups_before_a_default_flow(void **state)
{
	static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
	static const uint8_t all_hosts[ETH_ALEN] = {0x01, 0x00, 0x5e, 0x00, 0x00, 0x01};
	const uint64_t before = counter(&receiver, "rx_packets");

	(void)state;
	assert_false(reaches_wire(broadcast) || reaches_wire(all_hosts));
	assert_true(reaches_wire(multicast_mac));
	assert_int_equal(counter(&receiver, "rx_packets") - before, 2);
}

static void
second_context_turns_loopback_on_until_it_closes(void **state)
{
	const uint64_t before = counter(&sender, "rx_packets");
	struct ibv_context *second = ibv_open_device(sender.context->device);

	(void)state;
	assert_non_null(second);
	assert_false(reaches_wire(own_mac));
	/* No rule took the frame, so it went to the kernel. */
	assert_int_equal(counter(&sender, "rx_packets") - before, 1);
	assert_int_equal(ibv_close_device(second), 0);
	assert_true(reaches_wire(own_mac));
}

static void
context_of_another_process_counts_until_it_is_killed(void **state)
{
	bool opened = false, looped;
	int pipe_fds[2];
	pid_t child;

	(void)state;
	assert_int_equal(pipe(pipe_fds), 0);
	child = fork();
	assert_true(child >= 0);
	if (child == 0) {
		opened = ibv_open_device(sender.context->device) != NULL;
		if (write(pipe_fds[1], &opened, sizeof(opened)) > 0)
			pause();
		_exit(EXIT_FAILURE);
	}
	close(pipe_fds[1]);
	looped = read(pipe_fds[0], &opened, sizeof(opened)) > 0 && opened && !reaches_wire(own_mac);
	close(pipe_fds[0]);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_true(looped);
	/* The daemon cleans up after the child before it answers this. */
	assert_int_equal(ctl("objects %s | sed -n 's/^context //p'", sender.name), 1);
	assert_true(reaches_wire(own_mac));
}

static void
context_from_before_a_reset_does_not_count(void **state)
{
	struct ibv_context *stale = ibv_open_device(sender.context->device);

	assert_non_null(stale);
	assert_false(reaches_wire(own_mac));
	ctl("fatal %s", sender.name);
	ctl("restore %s", sender.name);
	assert_int_equal(close_hosts(state), 0);
	assert_int_equal(open_hosts(state), 0);
	assert_true(reaches_wire(own_mac));
	assert_int_equal(ibv_close_device(stale), 0);
}

static void
looped_frames_reach_another_context(void **state)
{
	(void)state;
	open_host(&neighbor, sender.name);
	receive_all(&neighbor, neighbor.qp);
	assert_false(reaches_wire(own_mac));
	expect_completion(neighbor.recv_cq, IBV_WC_SUCCESS);
	assert_true(reaches_wire(multicast_mac));
	expect_completion(neighbor.recv_cq, IBV_WC_SUCCESS);
	assert_int_equal(close_host(&neighbor), 0);
}

static void
looped_frames_do_not_reach_their_own_context(void **state)
{
	const uint64_t before = counter(&sender, "rx_self_loopback_discards");

	(void)state;
	open_host(&neighbor, sender.name);
	receive_all(&sender, sender.qp);
	assert_false(reaches_wire(own_mac));
	assert_true(reaches_wire(multicast_mac));
	expect_no_completion(sender.recv_cq);
	assert_int_equal(counter(&sender, "rx_self_loopback_discards") - before, 1);
	assert_int_equal(close_host(&neighbor), 0);
}

static void
self_loopback_qp_turns_loopback_on_until_it_is_destroyed(void **state)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = sender.send_cq,
		.recv_cq = sender.recv_cq,
		.cap = {1, 2, 1, 1, 0},
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = sender.pd,
	};
	struct mlx5dv_qp_init_attr unicast_only = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = MLX5DV_QP_CREATE_TIR_ALLOW_SELF_LOOPBACK_UC,
	};
	struct ibv_qp *qp = mlx5dv_create_qp(sender.context, &attr, &unicast_only);

	(void)state;
	assert_non_null(qp);
	start_qp(qp, 0);
	receive_all(&sender, qp);
	assert_false(reaches_wire(own_mac));
	expect_completion(sender.recv_cq, IBV_WC_SUCCESS);
	assert_true(reaches_wire(multicast_mac));
	expect_no_completion(sender.recv_cq);

	assert_false(ibv_destroy_flow(sender.flow) || ibv_destroy_qp(qp));
	sender.flow = NULL;
	assert_true(reaches_wire(own_mac));
}

int
test_loopback(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(one_context_sends_its_own_mac_to_the_wire),
		HOSTS_TEST(the_netdev_takes_its_own_groups_before_a_default_flow),
		HOSTS_TEST(looped_frames_do_not_reach_their_own_context),
		HOSTS_TEST(self_loopback_qp_turns_loopback_on_until_it_is_destroyed),
		HOSTS_TEST(context_of_another_process_counts_until_it_is_killed),
		HOSTS_TEST(second_context_turns_loopback_on_until_it_closes),
		HOSTS_TEST(looped_frames_reach_another_context),
		HOSTS_TEST(context_from_before_a_reset_does_not_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
