/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The preload library as the device's front end. It runs the engine's passes, either in a thread of
 * its own or, with --step, one for each call of ibex_sim_step().
 */

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "kernel/uverbs/uverbs.h"
#include "lab/ibex_sim_step.h"
#include "preload/doorbell.h"
#include "preload/files.h"

#define CACHE_LINE_BYTES 64
/* After a pass without work the thread sleeps briefly, and longer once the traffic has stopped. */
#define SHORT_SLEEP_NS 20000
#define LONG_SLEEP_NS 1000000
#define SHORT_SLEEPS 500

/* engine_lock() guards these. */
static pthread_t thread;
static bool thread_runs;
static bool cold_step;

/* In a cold step, evict what the device touched, since DMA bypasses the caches. */
static void
evict_cache_lines(const void *address, size_t length)
{
	const char *end = (const char *)address + length;

	if (!cold_step)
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

EXPORT int
ibex_sim_step(unsigned int flags)
{
	int packets;

	if (lab_attach() < 0 || !lab->options.step)
		return LAB_ERROR(NULL, ENOTSUP, "ibex_sim_step() needs ibex-sim run --step");
	if (flags & ~IBEX_SIM_STEP_COLD)
		return LAB_ERROR(NULL, EINVAL, "ibex_sim_step(): unknown flags 0x%x", flags);
	engine_lock();
	cold_step = flags & IBEX_SIM_STEP_COLD;
	engine_run_pass();
	packets = engine_packets_in_pass();
#if defined(__x86_64__)
	__builtin_ia32_mfence();
#endif
	engine_unlock();
	return packets;
}

static void *
run_thread(void *unused)
{
	unsigned int idle_passes = 0;
	cpu_set_t all;

	/*
	 * The thread inherits its creator's affinity, which may be one core that is busy polling.
	 */
	memset(&all, 0xff, sizeof(all));
	sched_setaffinity(0, sizeof(all), &all);
	pthread_setname_np(pthread_self(), "ibex-sim");
	for (;;) {
		bool worked;

		engine_lock();
		if (!thread_runs || !pthread_equal(thread, pthread_self()))
			break;
		worked = engine_run_pass();
		engine_unlock();

		idle_passes = worked ? 0 : idle_passes + (idle_passes < SHORT_SLEEPS);
		/* Mutexes are not fair, so even a busy thread must sleep to let verbs calls in. */
		if (!worked || engine_has_waiters())
			nanosleep(&(struct timespec){0, idle_passes < SHORT_SLEEPS ?
								SHORT_SLEEP_NS :
								LONG_SLEEP_NS},
				  NULL);
	}
	engine_unlock();
	return unused;
}

static int
start_thread(void)
{
	sigset_t all, previous;
	int error;

	if (thread_runs || lab->options.step)
		return 0;
	/* The program's signal handlers must not run in a thread that it does not know of. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	error = pthread_create(&thread, NULL, run_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	thread_runs = error == 0;
	return -error;
}

static void
stop_thread_if_unused(void)
{
	pthread_t stopped;
	bool stop;

	engine_lock();
	stopped = thread;
	stop = thread_runs && !engine_has_contexts();
	if (stop)
		thread_runs = false;
	engine_unlock();
	if (stop)
		pthread_join(stopped, NULL);
}

/* The child of fork() has no engine thread, and must not execute its parent's queues. */
static void
reset_in_child(void)
{
	engine_forget_contexts();
	thread_runs = false;
	engine_unlock();
}

static void
become_device_host(void)
{
	static const struct device_host host = {
		.event = uverbs_event,
		.dma_map = user_pointer,
		.dma_done = evict_cache_lines,
		.poll_doorbell = doorbell_poll,
		.reset_doorbell = doorbell_reset,
		.start = start_thread,
		.stop = stop_thread_if_unused,
	};

	device_host = &host;
	pthread_atfork(engine_lock, engine_unlock, reset_in_child);
}

int
uverbs_node_open(struct lab_device *device, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct file *file;

	pthread_once(&once, become_device_host);
	return uverbs_open(device, &file) ?: file_register(file, flags);
}
