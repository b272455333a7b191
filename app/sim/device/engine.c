/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Passes over this process's queues: by a thread, or one at each call of ibex_sim_step(). */

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "device/datapath.h"
#include "device/mlx4.h"
#include "preload/ibex_sim_step.h"

#define CACHE_LINE_BYTES 64

/* The thread naps while traffic is recent, and dozes once it is not. */
#define NAP_NS 20000
#define DOZE_NS 1000000
#define NAPS_BEFORE_DOZING 500

static struct {
	pthread_mutex_t lock;
	unsigned int waiters;
	LIST_HEAD(, context) contexts;
	pthread_t thread;
	bool running;
	/* The current pass. */
	bool holds_lab;
	bool cold;
	int packets;
} engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

static __thread int saved_cancel_state __attribute__((tls_model("initial-exec")));

void
engine_lock(void)
{
	/* As a system call does, a call here runs to its end. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state);
	__atomic_add_fetch(&engine.waiters, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&engine.lock);
	__atomic_sub_fetch(&engine.waiters, 1, __ATOMIC_RELAXED);
}

void
engine_unlock(void)
{
	pthread_mutex_unlock(&engine.lock);
	pthread_setcancelstate(saved_cancel_state, NULL);
}

void
engine_enter_lab(void)
{
	if (!engine.holds_lab)
		lab_lock();
	engine.holds_lab = true;
}

void
engine_leave_lab(void)
{
	if (engine.holds_lab)
		lab_unlock();
	engine.holds_lab = false;
}

void
engine_count_packet(void)
{
	engine.packets++;
}

void
engine_touched(const void *address, size_t length)
{
	const char *end = (const char *)address + length;

	if (!engine.cold)
		return;
	for (const char *line = (const char *)address - (uintptr_t)address % CACHE_LINE_BYTES;
	     line < end; line += CACHE_LINE_BYTES) {
#if defined(__x86_64__)
		__builtin_ia32_clflush(line);
#elif defined(__aarch64__)
		__asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
#endif
	}
}

uint16_t
engine_read_doorbell(const struct queue *queue)
{
	uint16_t produced = be32toh(__atomic_load_n(queue->doorbell, __ATOMIC_ACQUIRE));

	engine_touched(queue->doorbell, sizeof(*queue->doorbell));
	return produced;
}

static bool
run_queues(struct context *context)
{
	bool worked = wire_drain(context);
	struct queue *rq;
	struct qp *qp;

	/* Its inbox is emptied all the same, or senders would wait for ever. */
	if (context_is_dead(context))
		return worked;
	clock_advance(context);
	LIST_FOREACH(qp, &context->qps, link)
		worked |= context->device->model.mlx4 ? mlx4_send_run(qp) : send_run(qp);
	LIST_FOREACH(rq, &context->flushing, link)
		worked |= receive_flush(rq);
	return worked;
}

static bool
run_pass(void)
{
	struct context *context;
	bool worked = false;
	struct cq *cq;

	engine.packets = 0;
	LIST_FOREACH(context, &engine.contexts, link)
		worked |= run_queues(context);
	/* Under the lab's lock, or an adapter could die between counting a packet and its CQE. */
	LIST_FOREACH(context, &engine.contexts, link)
		if (!context_is_dead(context))
			LIST_FOREACH(cq, &context->cqs, link)
				cq_flush(cq);
	engine_leave_lab();
	return worked;
}

EXPORT int
ibex_sim_step(unsigned int flags)
{
	int packets;

	if (lab_attach() < 0 || !lab->options.step)
		return REFUSE(NULL, ENOTSUP, "ibex_sim_step() needs ibex-sim run --step");
	if (flags & ~IBEX_SIM_STEP_COLD)
		return REFUSE(NULL, EINVAL, "ibex_sim_step(): unknown flags 0x%x", flags);
	engine_lock();
	engine.cold = flags & IBEX_SIM_STEP_COLD;
	run_pass();
	packets = engine.packets;
#if defined(__x86_64__)
	__builtin_ia32_mfence();
#endif
	engine_unlock();
	return packets;
}

static void *
run_thread(void *unused)
{
	unsigned int naps = 0;
	cpu_set_t all;

	/* The creator may be pinned to a core on which it polls. */
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
	pthread_setname_np(pthread_self(), "ibex-sim");
	for (;;) {
		bool worked;

		pthread_mutex_lock(&engine.lock);
		if (!engine.running || !pthread_equal(engine.thread, pthread_self()))
			break;
		worked = run_pass();
		pthread_mutex_unlock(&engine.lock);
		naps = worked ? 0 : naps + (naps < NAPS_BEFORE_DOZING);
		/* Mutexes are not fair: a busy thread must stand back for calls to get in. */
		if (!worked || __atomic_load_n(&engine.waiters, __ATOMIC_RELAXED) > 0)
			nanosleep(
				&(struct timespec){0, naps < NAPS_BEFORE_DOZING ? NAP_NS : DOZE_NS},
				NULL);
	}
	pthread_mutex_unlock(&engine.lock);
	return unused;
}

int
engine_start(void)
{
	sigset_t all, previous;
	int error;

	if (engine.running || lab->options.step)
		return 0;
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	error = pthread_create(&engine.thread, NULL, run_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	engine.running = error == 0;
	return -error;
}

/* The parent's queues stay the parent's. */
static void
start_afresh_in_child(void)
{
	LIST_INIT(&engine.contexts);
	wire_forget_all();
	engine.running = false;
	engine.waiters = 0;
	engine_unlock();
}

void
engine_add_context(struct context *context)
{
	static bool watching_forks;

	if (!__atomic_exchange_n(&watching_forks, true, __ATOMIC_RELAXED))
		pthread_atfork(engine_lock, engine_unlock, start_afresh_in_child);
	engine_lock();
	LIST_INSERT_HEAD(&engine.contexts, context, link);
	engine_unlock();
}

void
engine_remove_context(struct context *context)
{
	pthread_t thread;
	bool stop;

	engine_lock();
	LIST_REMOVE(context, link);
	/* Others find its queue pairs until they are destroyed, and must leave them alone. */
	context->generation--;
	thread = engine.thread;
	stop = engine.running && LIST_EMPTY(&engine.contexts);
	if (stop)
		engine.running = false;
	engine_unlock();
	if (stop)
		pthread_join(thread, NULL);
}
