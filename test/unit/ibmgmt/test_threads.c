/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The library's shared threads and verbs contexts. test_mgmt_threads.py runs this under ibex-sim.
 * The arguments are EAL's, which only the last test initialises.
 */

#include <errno.h>
#include <glob.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <infiniband/verbs.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include <ibmgmt_driver.h>
#include <rte_ibmgmt_counters.h>
#include <rte_ibmgmt_mad.h>

#include "simulator.h"

/* The event loop and one worker. */
#define IDLE_THREADS 2
#define CONTEXTS_OF(device) CTL("objects " device " | sed -n 's/^context //p'")

static int eal_argc;
static char **eal_argv;

/* Count the library's threads. With `cpus`, count only those that may run on one of them. */
static unsigned int
count_threads(const cpu_set_t *cpus)
{
	unsigned int count = 0;
	glob_t tasks;

	assert_int_equal(glob("/proc/self/task/*/comm", 0, NULL, &tasks), 0);
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		const pid_t tid = strtol(tasks.gl_pathv[i] + strlen("/proc/self/task/"), NULL, 10);
		FILE *file = fopen(tasks.gl_pathv[i], "r");
		char name[32] = "";
		cpu_set_t allowed;

		if (file == NULL)
			continue;
		if (fgets(name, sizeof(name), file) != NULL && strstr(name, "ibmgmt") == name &&
		    sched_getaffinity(tid, sizeof(allowed), &allowed) == 0) {
			if (cpus != NULL)
				CPU_AND(&allowed, &allowed, cpus);
			count += CPU_COUNT(&allowed) > 0;
		}
		fclose(file);
	}
	globfree(&tasks);
	return count;
}

/* Records the events or replies of a port, and holds the callback while `blocking` is set. */
struct listener {
	atomic_uint calls;
	atomic_uint types;
	atomic_bool blocking;
};

#define HAS_HEARD(listener, type) ((listener).types & 1U << RTE_IBMGMT_EVENT_##type)

static void
record_call(struct listener *listener)
{
	listener->calls++;
	while (listener->blocking)
		usleep(1000);
}

static void
on_event(struct rte_ibmgmt_port *port __rte_unused, const struct rte_ibmgmt_event *event, void *arg)
{
	struct listener *listener = arg;

	listener->types |= 1U << event->type;
	record_call(listener);
}

static void
on_reply(const struct rte_ibmgmt_mad_reply *reply __rte_unused, void *listener)
{
	record_call(listener);
}

static struct rte_ibmgmt_port *
listen_to(const char *name, struct listener *listener)
{
	struct rte_ibmgmt_port *port = open_port(name);

	assert_int_equal(rte_ibmgmt_event_subscribe(port, on_event, listener), 0);
	return port;
}

static struct ibv_context *
get_context(const struct rte_ibmgmt_port *port)
{
	struct ibv_context *context;

	assert_int_equal(ibmgmt_verbs_get(port, &context, NULL), 0);
	return context;
}

static void
both_ports_of_a_device_share_a_context_and_get_their_own_events(void **state __rte_unused)
{
	struct listener first = {0}, second = {0};
	struct rte_ibmgmt_port *ports[] = {listen_to("mlx4_0/1", &first),
					   listen_to("mlx4_0/2", &second)};
	struct ibv_context *context = get_context(ports[0]);

	assert_ptr_equal(get_context(ports[1]), context);
	assert_int_equal(CONTEXTS_OF("mlx4_0"), 1);
	CTL("cable mlx4_0/2 down");
	WAIT_UNTIL(HAS_HEARD(second, PORT_DOWN));
	CTL("fatal mlx4_0");
	WAIT_UNTIL(HAS_HEARD(first, FATAL) && HAS_HEARD(second, FATAL));
	assert_false(HAS_HEARD(first, PORT_DOWN));
	CTL("restore mlx4_0");
	for (size_t i = 0; i < RTE_DIM(ports); i++) {
		rte_ibmgmt_port_close(ports[i]);
		ibmgmt_verbs_put(context);
	}
	WAIT_UNTIL(count_threads(NULL) == 0);
}

static void
a_device_that_returns_gets_a_new_context(void **state __rte_unused)
{
	struct rte_ibmgmt_port *old = open_port("mlx5_0"), *reopened;
	struct ibv_context *dead = get_context(old), *context;
	struct listener listener = {0};
	struct ibv_port_attr attr;

	assert_int_equal(rte_ibmgmt_function_reset(old, NULL), 0);
	assert_int_equal(ibmgmt_verbs_get(old, &context, NULL), -ENODEV);
	assert_int_equal(ibmgmt_port_reopen(old, &reopened, NULL), 0);
	rte_ibmgmt_port_close(old);
	context = get_context(reopened);
	assert_ptr_not_equal(context, dead);
	assert_int_equal(ibv_query_port(context, 1, &attr), 0);
	ibmgmt_verbs_put(dead);

	assert_int_equal(rte_ibmgmt_event_subscribe(reopened, on_event, &listener), 0);
	CTL("cable mlx5_0 down");
	WAIT_UNTIL(HAS_HEARD(listener, PORT_DOWN));
	CTL("cable mlx5_0 up");
	rte_ibmgmt_port_close(reopened);
	ibmgmt_verbs_put(context);
	WAIT_UNTIL(CONTEXTS_OF("mlx5_0") == 0);
}

static void
on_queue_event(const struct ibv_async_event *event, void *failed_qp)
{
	if (event->event_type == IBV_EVENT_QP_FATAL)
		*(struct ibv_qp * _Atomic *)failed_qp = event->element.qp;
}

/* Create a raw packet QP on mlx5_0, and have its first send raise a fatal event. */
static struct ibv_qp *
create_failing_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = {.max_send_wr = 4, .max_send_sge = 1, .max_inline_data = 64},
		.qp_type = IBV_QPT_RAW_PACKET};
	struct ibv_qp *qp = ibv_create_qp(pd, &init);
	uint8_t frame[60] = {0};
	struct ibv_sge data = {.addr = (uintptr_t)frame, .length = sizeof(frame)};
	struct ibv_send_wr *bad, send = {.sg_list = &data,
					 .num_sge = 1,
					 .opcode = IBV_WR_SEND,
					 .send_flags = IBV_SEND_INLINE};

	assert_non_null(qp);
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++)
		assert_int_equal(
			ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = next, .port_num = 1},
				      IBV_QP_STATE | (next == IBV_QPS_INIT ? IBV_QP_PORT : 0)),
			0);
	CTL("error-event mlx5_0 tx queue");
	assert_int_equal(ibv_post_send(qp, &send, &bad), 0);
	return qp;
}

static void
a_blocked_callback_delays_no_queue_event_and_no_other_port(void **state __rte_unused)
{
	struct listener blocked = {.blocking = true}, other = {0};
	struct rte_ibmgmt_port *port = listen_to("mlx5_0", &blocked);
	struct rte_ibmgmt_port *peer = listen_to("mlx5_1", &other);
	struct ibv_context *context = get_context(port);
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
	struct ibv_qp *_Atomic failed_qp = NULL;
	struct ibv_qp *qp;

	ibmgmt_verbs_watch(context, on_queue_event, (void *)&failed_qp);
	CTL("cable mlx5_0 down");
	WAIT_UNTIL(blocked.calls == 1);
	CTL("cable mlx5_0 up");
	WAIT_UNTIL(HAS_HEARD(other, PORT_DOWN) && HAS_HEARD(other, PORT_UP));
	qp = create_failing_qp(pd, cq);
	WAIT_UNTIL(atomic_load(&failed_qp) == qp);
	/* This would wait for ever if the event had not been acknowledged. */
	assert_int_equal(ibv_destroy_qp(qp), 0);

	assert_int_equal(blocked.calls, 1);
	blocked.blocking = false;
	WAIT_UNTIL(HAS_HEARD(blocked, PORT_UP));
	ibmgmt_verbs_watch(context, NULL, NULL);
	ibv_destroy_cq(cq);
	ibv_dealloc_pd(pd);
	ibmgmt_verbs_put(context);
	rte_ibmgmt_port_close(peer);
	rte_ibmgmt_port_close(port);
}

static void
workers_multiply_while_they_are_stuck_and_then_exit(void **state __rte_unused)
{
	static const char *const names[] = {"mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"};
	const struct rte_ibmgmt_mad_request request = {.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
						       .attribute = UMAD_SM_ATTR_NODE_INFO};
	struct listener blocked = {.blocking = true};
	struct rte_ibmgmt_port *ports[RTE_DIM(names)];
	struct rte_ibmgmt_counters *counters;

	for (size_t i = 0; i < RTE_DIM(names); i++)
		ports[i] = i < 2 ? listen_to(names[i], &blocked) : open_port(names[i]);
	WAIT_UNTIL(count_threads(NULL) == IDLE_THREADS);
	CTL("cable mlx5_0 down");
	assert_int_equal(rte_ibmgmt_mad_submit(ports[2], &request, on_reply, &blocked, NULL), 0);
	WAIT_UNTIL(blocked.calls == 3);

	/* Another port's MADs go on, and so do the counters of a port whose callback is blocked. */
	assert_int_equal(rte_ibmgmt_mad_call(ports[3], &request, NULL, 0, NULL), UMAD_LEN_SMP_DATA);
	assert_int_equal(rte_ibmgmt_counters_open(ports[0], &counters, NULL), 0);
	assert_true(rte_ibmgmt_counters_find(counters, "rx_out_of_buffer") >= 0);
	rte_ibmgmt_counters_close(counters);
	assert_true(count_threads(NULL) > 3);

	blocked.blocking = false;
	CTL("cable mlx5_0 up");
	WAIT_UNTIL(count_threads(NULL) == IDLE_THREADS);
	for (size_t i = 0; i < RTE_DIM(names); i++)
		rte_ibmgmt_port_close(ports[i]);
}

static void
close_own_port(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_event *event __rte_unused,
	       void *arg __rte_unused)
{
	rte_ibmgmt_port_close(port);
}

static void
closing_the_last_port_from_its_callback_ends_all_threads(void **state __rte_unused)
{
	for (int round = 0; round < 2; round++) {
		struct rte_ibmgmt_port *port = open_port("mlx5_0");
		struct rte_ibmgmt_counters *counters;

		assert_int_equal(rte_ibmgmt_counters_open(port, &counters, NULL), 0);
		rte_ibmgmt_counters_close(counters);
		assert_int_equal(rte_ibmgmt_event_subscribe(port, close_own_port, NULL), 0);
		if (round == 0)
			CTL("cable mlx5_0 down");
		else
			CTL("cable mlx5_0 up");
		WAIT_UNTIL(count_threads(NULL) == 0 && CONTEXTS_OF("mlx5_0") == 0);
	}
}

/* A failed assertion would return into the child's copy of cmocka, so this makes none. */
static bool
child_uses_its_own_handle(struct rte_ibmgmt_port *inherited)
{
	struct rte_ibmgmt_counters *counters;
	struct rte_ibmgmt_port *port;
	bool works;

	if (rte_ibmgmt_port_open("mlx5_0", 0, &port, NULL) != 0 || port == inherited ||
	    rte_ibmgmt_counters_open(port, &counters, NULL) != 0)
		return false;
	works = rte_ibmgmt_counters_find(counters, "rx_out_of_buffer") >= 0;
	rte_ibmgmt_counters_close(counters);
	rte_ibmgmt_port_close(inherited);
	rte_ibmgmt_port_close(port);
	return works;
}

static void
a_forked_child_gets_threads_of_its_own_and_leaves_the_parents_alone(void **state __rte_unused)
{
	struct listener listener = {0};
	struct rte_ibmgmt_port *port = listen_to("mlx5_0", &listener);
	int status;
	pid_t child;

	/* A thread that is still starting may hold a lock of the sanitizer's allocator. */
	WAIT_UNTIL(count_threads(NULL) == IDLE_THREADS);
	child = fork();
	if (child == 0)
		_exit(child_uses_its_own_handle(port) ? EXIT_SUCCESS : EXIT_FAILURE);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	CTL("cable mlx5_0 down");
	WAIT_UNTIL(HAS_HEARD(listener, PORT_DOWN));
	CTL("cable mlx5_0 up");
	rte_ibmgmt_port_close(port);
}

static uint64_t
read_now(struct rte_ibmgmt_counters *counters, const char *name)
{
	uint64_t value = 0;

	rte_ibmgmt_counters_read(counters, RTE_IBMGMT_READ_NOW,
				 rte_ibmgmt_counters_find(counters, name), 1, &value);
	return value;
}

static void
the_librarys_own_resets_lose_no_count(void **state __rte_unused)
{
	struct rte_ibmgmt_port *port = open_port("mlx5_2"), *reopened;
	struct rte_ibmgmt_counters *counters;

	assert_int_equal(rte_ibmgmt_counters_open(port, &counters, NULL), 0);
	CTL("counter mlx5_2 symbol_error 5");
	assert_int_equal(rte_ibmgmt_perf_reset(port, NULL, 0, NULL), 0);
	assert_int_equal(read_now(counters, "rx_ib_symbol_errors"), 5);

	CTL("counter mlx5_2 symbol_error 2");
	assert_int_equal(rte_ibmgmt_function_reset(port, NULL), 0);
	assert_int_equal(ibmgmt_port_reopen(port, &reopened, NULL), 0);
	ibmgmt_counters_move(counters, reopened);
	assert_int_equal(read_now(counters, "rx_ib_symbol_errors"), 7);
	rte_ibmgmt_counters_close(counters);
	rte_ibmgmt_port_close(reopened);
	rte_ibmgmt_port_close(port);
}

/* The first threads start before EAL does, and the others are started from the lcore itself. */
static void
threads_keep_off_the_datapaths_core(void **state __rte_unused)
{
	struct listener blocked = {.blocking = true};
	struct rte_ibmgmt_port *early = listen_to("mlx5_0", &blocked), *late;
	cpu_set_t datapath;

	sched_getaffinity(0, sizeof(datapath), &datapath);
	if (CPU_COUNT(&datapath) < 2) {
		rte_ibmgmt_port_close(early);
		skip();
	}
	assert_true(rte_eal_init(eal_argc, eal_argv) >= 0);
	datapath = rte_lcore_cpuset(rte_get_main_lcore());
	assert_int_equal(CPU_COUNT(&datapath), 1);
	late = listen_to("mlx5_1", &blocked);
	CTL("cable mlx5_0 down");
	WAIT_UNTIL(blocked.calls == 2);
	assert_true(count_threads(NULL) > IDLE_THREADS);
	assert_int_equal(count_threads(&datapath), 0);
	blocked.blocking = false;
	rte_ibmgmt_port_close(late);
	rte_ibmgmt_port_close(early);

	late = open_port("mlx5_1");
	WAIT_UNTIL(count_threads(NULL) == IDLE_THREADS);
	assert_int_equal(count_threads(&datapath), 0);
	rte_ibmgmt_port_close(late);
	rte_eal_cleanup();
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ports_of_a_device_share_a_context_and_get_their_own_events),
		cmocka_unit_test(a_device_that_returns_gets_a_new_context),
		cmocka_unit_test(a_blocked_callback_delays_no_queue_event_and_no_other_port),
		cmocka_unit_test(workers_multiply_while_they_are_stuck_and_then_exit),
		cmocka_unit_test(closing_the_last_port_from_its_callback_ends_all_threads),
		cmocka_unit_test(
			a_forked_child_gets_threads_of_its_own_and_leaves_the_parents_alone),
		cmocka_unit_test(the_librarys_own_resets_lose_no_count),
		cmocka_unit_test(threads_keep_off_the_datapaths_core),
	};

	eal_argc = argc;
	eal_argv = argv;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
