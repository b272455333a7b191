/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The event loop and the worker pool.
 *
 * Pending work waits in one queue, sorted by the time it is due. Whoever changes the queue calls
 * dispatch(), which hands ready work to a worker and sets the loop's timer to the next moment at
 * which something can change. No thread wakes up before then.
 */

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/loop.h"

/* A worker counts as stuck after this long in one item. xstats_get waits five times as long. */
#define STUCK_NS (4 * NS_PER_MS)
/* A series of commands reuses its workers, and a quiet process is soon back to one. */
#define WORKER_IDLE_NS (1500 * NS_PER_MS)
#define SPAWN_RETRY_NS (100 * NS_PER_MS)

struct ibmgmt_worker {
	LIST_ENTRY(ibmgmt_worker) next;
	pthread_t thread;
	pthread_cond_t wake;
	struct ibmgmt_work *work; /* NULL while it is idle, or after the item has stopped itself */
	bool busy;
	uint64_t since; /* when it became busy or idle */
	bool quit; /* the worker is off the list, and is to exit */
	bool detached; /* nobody joins the worker, so it frees itself */
};

static struct loop {
	pthread_mutex_t start_lock; /* held while the threads start or end; guards `references` */
	unsigned int references;
	unsigned int generation; /* changes only in a child of fork(), which has one thread */

	pthread_mutex_t lock; /* guards the rest, and all work items and watches */
	pthread_cond_t returned; /* signalled when a work item or a watch returns */
	pthread_t thread;
	bool running;
	int epoll_fd;
	int timer_fd;
	uint64_t timer_due;
	TAILQ_HEAD(, ibmgmt_work) queue;
	LIST_HEAD(, ibmgmt_worker) workers;
	LIST_HEAD(, ibmgmt_watch) watches;
	const struct ibmgmt_watch *calling;
	bool spawn_failed;
	bool has_control_cpus;
	cpu_set_t control_cpus;
} loop;

static __thread struct ibmgmt_worker *current_worker;

/*
 * This also runs in a child of fork(), which has none of the parent's threads. The child shares
 * the parent's epoll set and timer, so it must drop them without changing them.
 */
static void
reset_loop(void)
{
	if (loop.running) {
		close(loop.epoll_fd);
		close(loop.timer_fd);
	}
	loop = (struct loop){
		.start_lock = PTHREAD_MUTEX_INITIALIZER,
		.generation = loop.generation + 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.returned = PTHREAD_COND_INITIALIZER,
	};
	TAILQ_INIT(&loop.queue);
}

RTE_INIT(init_loop)
{
	reset_loop();
	pthread_atfork(NULL, NULL, reset_loop);
}

static ibex_thread_result_t
read_own_cpus(void *cpus)
{
	sched_getaffinity(0, sizeof(cpu_set_t), cpus);
	return 0;
}

/*
 * Once EAL is initialised, move all threads to its control cores, away from the datapath. EAL does
 * not export that set of cores, so a short-lived control thread reads it.
 */
static void
adopt_control_cpus(void)
{
	struct ibmgmt_worker *worker;
	ibex_thread_t probe;

	if (loop.has_control_cpus || rte_lcore_count() == 0 ||
	    ibex_thread_create(&probe, "ibmgmt-probe", read_own_cpus, &loop.control_cpus) != 0)
		return;
	ibex_thread_join(probe);
	loop.has_control_cpus = CPU_COUNT(&loop.control_cpus) > 0;
	if (loop.running)
		pthread_setaffinity_np(loop.thread, sizeof(cpu_set_t), &loop.control_cpus);
	LIST_FOREACH(worker, &loop.workers, next)
		pthread_setaffinity_np(worker->thread, sizeof(cpu_set_t), &loop.control_cpus);
}

static int
create_thread(pthread_t *thread, void *(*run)(void *), void *arg, struct rte_ibmgmt_error *error)
{
	pthread_attr_t attr;
	int ret;

	adopt_control_cpus();
	pthread_attr_init(&attr);
	if (loop.has_control_cpus)
		pthread_attr_setaffinity_np(&attr, sizeof(cpu_set_t), &loop.control_cpus);
	ret = pthread_create(thread, &attr, run, arg);
	pthread_attr_destroy(&attr);
	if (ret != 0)
		return ibmgmt_fail(error, -ret,
				   "cannot start a thread (%s): raise the limit on processes",
				   strerror(ret));
	return 0;
}

/* Setting the timer also clears its expiry, so nobody reads the descriptor. */
static void
set_timer(uint64_t due)
{
	struct itimerspec setting = {0};

	if (due == loop.timer_due)
		return;
	loop.timer_due = due;
	if (due != IBMGMT_NEVER)
		setting.it_value = ibmgmt_timespec(due);
	timerfd_settime(loop.timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void
enqueue(struct ibmgmt_work *work)
{
	struct ibmgmt_work *later;

	TAILQ_FOREACH(later, &loop.queue, next)
		if (later->due > work->due)
			break;
	if (later != NULL)
		TAILQ_INSERT_BEFORE(later, work, next);
	else
		TAILQ_INSERT_TAIL(&loop.queue, work, next);
}

/* An item that is running joins the queue only when it returns. */
static void
dequeue(struct ibmgmt_work *work)
{
	if (work->due != IBMGMT_NEVER && work->worker == NULL)
		TAILQ_REMOVE(&loop.queue, work, next);
	work->due = IBMGMT_NEVER;
}

static void
assign(struct ibmgmt_worker *worker, struct ibmgmt_work *work)
{
	dequeue(work);
	work->worker = worker;
	worker->work = work;
	worker->busy = true;
	worker->since = ibmgmt_now();
	pthread_cond_signal(&worker->wake);
}

/* Returns the worker that was busy last, so that the others stay idle for long enough to exit. */
static struct ibmgmt_worker *
idle_worker(void)
{
	struct ibmgmt_worker *worker, *best = NULL;

	LIST_FOREACH(worker, &loop.workers, next)
		if (!worker->busy && (best == NULL || worker->since > best->since))
			best = worker;
	return best;
}

/* The time from which every worker that serves the queue counts as stuck; 0 if none serves it. */
static uint64_t
all_stuck_at(void)
{
	const struct ibmgmt_worker *worker;
	uint64_t at = 0;

	LIST_FOREACH(worker, &loop.workers, next)
		if (worker->work != NULL && !worker->work->dedicated)
			at = RTE_MAX(at, worker->since + STUCK_NS);
	return at;
}

/* Returns when to look at the queue again. A time in the past means that a new worker is needed. */
static uint64_t
assign_ready_work(uint64_t now)
{
	struct ibmgmt_work *work;

	while ((work = TAILQ_FIRST(&loop.queue)) != NULL) {
		const uint64_t due = RTE_MAX(work->due, all_stuck_at());
		struct ibmgmt_worker *worker = idle_worker();

		if (due > now || worker == NULL)
			return due;
		assign(worker, work);
	}
	return IBMGMT_NEVER;
}

/* Creating a worker is left to the loop's thread, because the caller may be a datapath lcore. */
static void
dispatch(void)
{
	if (loop.running)
		set_timer(assign_ready_work(ibmgmt_now()));
}

static void
run_assigned_work(struct ibmgmt_worker *worker)
{
	struct ibmgmt_work *work = worker->work;

	adopt_control_cpus();
	pthread_mutex_unlock(&loop.lock);
	work->run(work->arg);
	pthread_mutex_lock(&loop.lock);
	work = worker->work;
	if (work != NULL && work->dedicated && work->due != IBMGMT_NEVER) {
		work->due = IBMGMT_NEVER;
		return;
	}
	if (work != NULL) {
		work->worker = NULL;
		if (work->due != IBMGMT_NEVER)
			enqueue(work);
		pthread_cond_broadcast(&loop.returned);
	}
	worker->work = NULL;
	worker->busy = false;
	worker->since = ibmgmt_now();
	dispatch();
}

static void
retire(struct ibmgmt_worker *worker)
{
	LIST_REMOVE(worker, next);
	worker->quit = true;
	pthread_cond_signal(&worker->wake);
	if (worker == current_worker) {
		worker->detached = true;
		pthread_detach(worker->thread);
	}
}

static void *
run_worker(void *arg)
{
	struct ibmgmt_worker *worker = arg;

	current_worker = worker;
	pthread_setname_np(pthread_self(), "ibmgmt-worker");
	pthread_mutex_lock(&loop.lock);
	while (!worker->quit) {
		const uint64_t idle_end = worker->since + WORKER_IDLE_NS;

		if (worker->busy)
			run_assigned_work(worker);
		else if (ibmgmt_now() < idle_end)
			ibmgmt_wait_until(&worker->wake, &loop.lock, idle_end);
		else if (LIST_NEXT(LIST_FIRST(&loop.workers), next) != NULL)
			retire(worker);
		else /* The last worker stays, so that work goes on if no thread can be created. */
			pthread_cond_wait(&worker->wake, &loop.lock);
	}
	pthread_mutex_unlock(&loop.lock);
	if (worker->detached)
		free(worker);
	return NULL;
}

/* Add an idle worker. It cannot look at itself before the caller releases the lock. */
static int
add_worker(struct rte_ibmgmt_error *error)
{
	struct ibmgmt_worker *worker = calloc(1, sizeof(*worker));
	int ret;

	if (worker == NULL)
		return ibmgmt_no_memory(error);
	pthread_cond_init(&worker->wake, NULL);
	worker->since = ibmgmt_now();
	ret = create_thread(&worker->thread, run_worker, worker, error);
	if (ret == 0)
		LIST_INSERT_HEAD(&loop.workers, worker, next);
	else
		free(worker);
	return ret;
}

static void
handle_timer(void)
{
	const uint64_t now = ibmgmt_now();
	struct rte_ibmgmt_error error;
	uint64_t due;

	while ((due = assign_ready_work(now)) <= now) {
		const bool failed_before = loop.spawn_failed;

		loop.spawn_failed = add_worker(&error) != 0;
		if (!loop.spawn_failed)
			continue;
		if (!failed_before)
			IBMGMT_LOG(WARNING, "work waits behind a stuck worker: %s", error.message);
		due = now + SPAWN_RETRY_NS;
		break;
	}
	set_timer(due);
}

static void
remove_watch(struct ibmgmt_watch *watch)
{
	epoll_ctl(loop.epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	LIST_REMOVE(watch, next);
	watch->generation = 0;
}

/* The watch may have been stopped and freed since epoll_wait() returned, so it is looked up. */
static void
handle_readable(int fd)
{
	struct ibmgmt_watch *watch;
	bool again;

	LIST_FOREACH(watch, &loop.watches, next)
		if (watch->fd == fd)
			break;
	if (watch == NULL)
		return;
	loop.calling = watch;
	pthread_mutex_unlock(&loop.lock);
	again = watch->readable(watch->arg);
	pthread_mutex_lock(&loop.lock);
	if (!again && watch->generation != 0)
		remove_watch(watch);
	loop.calling = NULL;
	pthread_cond_broadcast(&loop.returned);
}

static void *
run_loop(void *arg __rte_unused)
{
	pthread_setname_np(pthread_self(), "ibmgmt-loop");
	pthread_mutex_lock(&loop.lock);
	while (loop.running) {
		struct epoll_event event;
		int count;

		pthread_mutex_unlock(&loop.lock);
		count = epoll_wait(loop.epoll_fd, &event, 1, -1);
		pthread_mutex_lock(&loop.lock);
		if (count != 1 || !loop.running)
			continue;
		adopt_control_cpus();
		if (event.data.fd == loop.timer_fd)
			handle_timer();
		else
			handle_readable(event.data.fd);
	}
	pthread_mutex_unlock(&loop.lock);
	return NULL;
}

static int
poll_descriptor(int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

	return epoll_ctl(loop.epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0 ? 0 : -errno;
}

/* Called with both locks. It also undoes a start that failed halfway. */
static void
stop_threads(void)
{
	struct ibmgmt_worker *worker;

	if (loop.running) {
		loop.running = false;
		set_timer(ibmgmt_now());
		pthread_mutex_unlock(&loop.lock);
		pthread_join(loop.thread, NULL);
		pthread_mutex_lock(&loop.lock);
	}
	while ((worker = LIST_FIRST(&loop.workers)) != NULL) {
		retire(worker);
		if (worker->detached)
			continue;
		pthread_mutex_unlock(&loop.lock);
		pthread_join(worker->thread, NULL);
		free(worker);
		pthread_mutex_lock(&loop.lock);
	}
	if (loop.timer_fd >= 0)
		close(loop.timer_fd);
	if (loop.epoll_fd >= 0)
		close(loop.epoll_fd);
}

static int
start_threads(struct rte_ibmgmt_error *error)
{
	int ret;

	loop.timer_due = IBMGMT_NEVER;
	loop.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	loop.timer_fd = loop.epoll_fd < 0 ? -1 : timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	ret = loop.timer_fd < 0 ? -errno : poll_descriptor(loop.timer_fd);
	if (ret != 0)
		ibmgmt_fail(error, ret, "cannot watch for events: %s", strerror(-ret));
	else
		ret = add_worker(error);
	if (ret == 0)
		ret = create_thread(&loop.thread, run_loop, NULL, error);
	loop.running = ret == 0;
	if (ret != 0)
		stop_threads();
	return ret;
}

int
ibmgmt_loop_get(struct ibmgmt_loop_ref *ref, struct rte_ibmgmt_error *error)
{
	int ret = 0;

	pthread_mutex_lock(&loop.start_lock);
	pthread_mutex_lock(&loop.lock);
	adopt_control_cpus();
	if (loop.references == 0)
		ret = start_threads(error);
	if (ret == 0) {
		loop.references++;
		ref->generation = loop.generation;
	}
	pthread_mutex_unlock(&loop.lock);
	pthread_mutex_unlock(&loop.start_lock);
	return ret;
}

void
ibmgmt_loop_put(struct ibmgmt_loop_ref *ref)
{
	if (ref->generation != loop.generation)
		return;
	ref->generation = 0;
	pthread_mutex_lock(&loop.start_lock);
	pthread_mutex_lock(&loop.lock);
	if (--loop.references == 0)
		stop_threads();
	pthread_mutex_unlock(&loop.lock);
	pthread_mutex_unlock(&loop.start_lock);
}

bool
ibmgmt_loop_is_inherited(const struct ibmgmt_loop_ref *ref)
{
	return ref->generation != loop.generation;
}

void
ibmgmt_work_init(struct ibmgmt_work *work, void (*run)(void *arg), void *arg)
{
	*work = (struct ibmgmt_work){
		.run = run, .arg = arg, .due = IBMGMT_NEVER, .generation = loop.generation};
}

void
ibmgmt_work_schedule(struct ibmgmt_work *work, uint64_t due)
{
	if (due == IBMGMT_NEVER || work->generation != loop.generation)
		return;
	pthread_mutex_lock(&loop.lock);
	/* Ready items run in the order of their requests. */
	due = RTE_MAX(due, ibmgmt_now());
	if (!work->stopped && due < work->due) {
		dequeue(work);
		work->due = due;
		if (work->worker == NULL) {
			enqueue(work);
			dispatch();
		}
	}
	pthread_mutex_unlock(&loop.lock);
}

int
ibmgmt_work_start(struct ibmgmt_work *work, struct rte_ibmgmt_error *error)
{
	int ret = 0;

	if (work->generation != loop.generation)
		return ibmgmt_fail(error, -ECHILD,
				   "a parent process opened this port: open it again after fork()");
	pthread_mutex_lock(&loop.lock);
	work->dedicated = true;
	if (work->stopped) {
		ret = ibmgmt_fail(error, -ECANCELED, "the port was closed");
	} else if (work->worker != NULL) {
		work->due = 0;
	} else {
		if (idle_worker() == NULL)
			ret = add_worker(error);
		if (ret == 0)
			assign(idle_worker(), work);
	}
	pthread_mutex_unlock(&loop.lock);
	return ret;
}

/* Only a worker itself changes its `work` while it is busy, so it needs no lock to read it. */
bool
ibmgmt_work_is_current(const struct ibmgmt_work *work)
{
	return current_worker != NULL && current_worker->work == work;
}

void
ibmgmt_work_stop(struct ibmgmt_work *work)
{
	if (work->generation != loop.generation)
		return;
	pthread_mutex_lock(&loop.lock);
	work->stopped = true;
	dequeue(work);
	if (ibmgmt_work_is_current(work)) {
		current_worker->work = NULL;
		work->worker = NULL;
	}
	dispatch();
	while (work->worker != NULL)
		pthread_cond_wait(&loop.returned, &loop.lock);
	pthread_mutex_unlock(&loop.lock);
}

int
ibmgmt_watch_start(struct ibmgmt_watch *watch, int fd, bool (*readable)(void *arg), void *arg)
{
	int ret;

	pthread_mutex_lock(&loop.lock);
	ret = poll_descriptor(fd);
	if (ret == 0) {
		*watch = (struct ibmgmt_watch){
			.readable = readable, .arg = arg, .fd = fd, .generation = loop.generation};
		LIST_INSERT_HEAD(&loop.watches, watch, next);
	}
	pthread_mutex_unlock(&loop.lock);
	return ret;
}

void
ibmgmt_watch_stop(struct ibmgmt_watch *watch)
{
	pthread_mutex_lock(&loop.lock);
	if (watch->generation == loop.generation)
		remove_watch(watch);
	while (loop.calling == watch)
		pthread_cond_wait(&loop.returned, &loop.lock);
	pthread_mutex_unlock(&loop.lock);
}
