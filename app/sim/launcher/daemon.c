/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The lab's daemon: one thread that answers requests, runs the fabric's timers, and cleans up after
 * a process whose connection closes.
 */

#include <argz.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabric/fabric.h"
#include "kernel/mad/umad.h"
#include "kernel/net/netlink.h"
#include "kernel/sysfs/sysfs.h"
#include "lab/channel.h"
#include "launcher/launcher.h"
#include "pci/pci.h"

#define MAX_CLIENTS 1024
#define MAX_WORDS 40
#define BOOT_TIMEOUT_S 600
/* How often the daemon reads OpenSM's log while a client waits for the subnet. */
#define MANAGER_POLL_NS NS_PER_MS
#define ERRAND_POLL_NS (20 * NS_PER_MS)

struct client {
	int channel;
	int context_id; /* -1 unless the client is a verbs context */
	int event_fd;
	struct umad_file *umad;
	struct lab_device *issm; /* the device whose IsSM bit the client holds */
	uint64_t deadline_ns; /* when the client stops waiting for OpenSM, or 0 */
	pid_t errand; /* what it waits for instead of OpenSM, or 0 */
};

struct message {
	size_t length;
	char data[CHANNEL_MAX_REPLY];
};

static struct client clients[MAX_CLIENTS];
static unsigned int client_count;

/*
 * Send an asynchronous event to every context of a device. A fatal one also fails its umad files.
 */
static void
raise_event(const struct lab_device *device, enum ibv_event_type event)
{
	bool fatal = event == IBV_EVENT_DEVICE_FATAL;

	for (struct client *client = clients; client < clients + client_count; client++) {
		if (fatal && client->umad != NULL)
			umad_file_disassociate(client->umad, device);
		if (fatal && client->issm == device)
			client->issm = NULL;
		if (client->event_fd < 0 || lab->contexts[client->context_id].device !=
						    lab_device_index(lab_function(device)))
			continue;
		/* ib_cache_event_task() keeps this one to itself. */
		if (event != IBV_EVENT_GID_CHANGE)
			channel_post_event(client->event_fd, fatal ? 0 : lab_port_number(device),
					   event);
		if (fatal) {
			/*
			 * As in Linux, the event file now always polls as readable, and reads fail.
			 */
			shutdown(client->event_fd, SHUT_WR);
			close(client->event_fd);
			client->event_fd = -1;
		}
	}
	alias_guids_handle_event(device, event);
}

static const struct fabric_host daemon_fabric_host = {
	.event = raise_event,
	.mad = agents_receive,
	.port_reset = alias_guids_reset,
	/* OpenSM ignores a trap after ten in quick succession, and tests flap links faster. */
	.link_changed = manager_sweep,
	.links_updated = manager_update,
};

static void
ignore_port_reset(struct node *node)
{
	(void)node;
}

static const struct fabric_host guest_fabric_host = {
	.event = hca_port_event,
	.mad = hca_receive_mad,
	.port_reset = ignore_port_reset,
	.link_changed = manager_sweep,
	.links_updated = manager_update,
};

static int
open_context(struct client *client, unsigned int device)
{
	int id;

	if (!lab_device_present(&lab->devices[device]))
		return -ENXIO;
	id = lab_open_context(&lab->devices[device]);
	client->context_id = id < 0 ? -1 : id;
	return id;
}

static int
control(struct client *client, const struct message *request, struct message *reply)
{
	FILE *out = fmemopen(reply->data, CHANNEL_MAX_DATA, "w");
	size_t count = argz_count(request->data, request->length);
	char *words[MAX_WORDS + 1];
	int status = EXIT_USAGE;

	if (out == NULL)
		return -ENOMEM;
	if (count == 0 || count > MAX_WORDS) {
		control_help(out);
	} else {
		argz_extract(request->data, request->length, words);
		status = control_execute(count, words, out, &client->errand);
	}
	reply->length = ftell(out);
	fclose(out);
	return status;
}

static int
answer_umad(struct umad_file *umad, enum request_type type, const struct message *request)
{
	if (umad == NULL)
		return -EINVAL;
	if (type == REQUEST_REGISTER_AGENT)
		return umad_file_register(umad, request->data, request->length);
	if (type == REQUEST_UNREGISTER_AGENT)
		return umad_file_unregister(umad, request->data, request->length);
	return umad_file_write(umad, request->data, request->length);
}

/* Execute a request. A handler that keeps `passed_fd` sets it to -1. */
static int
answer(struct client *client, struct channel_header header, int *passed_fd,
       const struct message *request, struct message *reply)
{
	struct lab_device *device;
	int result;

	if (header.device >= LAB_FUNCTIONS)
		return -ENODEV;
	device = &lab->devices[header.device];
	switch ((enum request_type)header.code) {
	case REQUEST_CONTROL:
		return control(client, request, reply);
	case REQUEST_OPEN_CONTEXT:
		return open_context(client, header.device);
	case REQUEST_SEND_EVENTS:
		if (client->context_id < 0 || client->event_fd >= 0)
			return -EINVAL;
		client->event_fd = *passed_fd;
		*passed_fd = -1;
		return 0;
	case REQUEST_UPDATE_LINKS:
		link_update();
		return 0;
	case REQUEST_OPEN_UMAD:
		result = umad_file_open(device, *passed_fd, &client->umad);
		if (result == 0)
			*passed_fd = -1;
		return result;
	case REQUEST_OPEN_ISSM:
		result = issm_set(device, true);
		if (result == 0)
			client->issm = device;
		return result;
	case REQUEST_REGISTER_AGENT:
	case REQUEST_UNREGISTER_AGENT:
	case REQUEST_WRITE_MAD:
		return answer_umad(client->umad, header.code, request);
	case REQUEST_STORE_ATTRIBUTE:
		return store_attribute(request->data, request->length);
	case REQUEST_RTNETLINK:
	case REQUEST_GENERIC_NETLINK:
	case REQUEST_RDMA_NETLINK:
		return netlink_answer(header.code, request->data, request->length, reply->data,
				      &reply->length);
	}
	return -EINVAL;
}

static void
drop_client(struct client *client)
{
	lab_lock();
	if (client->context_id >= 0)
		lab_close_context(client->context_id);
	if (client->umad != NULL)
		umad_file_close(client->umad);
	if (client->issm != NULL)
		issm_set(client->issm, false);
	lab_unlock();
	close(client->channel);
	/*
	 * In Linux, an event file stays silent after its context has closed: see
	 * uverbs_async_event_release(). So keep the writing end until the program closes its own.
	 */
	if (client->event_fd >= 0)
		*client = (struct client){
			.channel = client->event_fd, .context_id = -1, .event_fd = -1};
	else
		*client = clients[--client_count];
}

static void
serve_client(struct client *client)
{
	static struct message request, reply;
	struct channel_header header;
	int passed_fd;
	ssize_t length = channel_receive(client->channel, &header, request.data, CHANNEL_MAX_DATA,
					 &passed_fd);

	if (length < 0) {
		drop_client(client);
		return;
	}
	request.length = length;
	reply.length = 0;
	lab_lock();
	header.code = answer(client, header, &passed_fd, &request, &reply);
	lab_unlock();
	if (passed_fd >= 0)
		close(passed_fd);
	if (header.code == -EINPROGRESS)
		client->deadline_ns = now_ns() + MANAGER_TIMEOUT_S * NS_PER_S;
	else
		channel_send(client->channel, header, reply.data, reply.length, 0);
}

static void
accept_client(int listener)
{
	int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (channel < 0)
		return;
	if (client_count == MAX_CLIENTS) {
		lab_report(NULL, "a lab holds %d open device files", MAX_CLIENTS);
		close(channel);
		return;
	}
	/* A reply is one datagram, which must fit the send buffer. */
	setsockopt(channel, SOL_SOCKET, SO_SNDBUF, &(int){CHANNEL_MAX_REPLY}, sizeof(int));
	clients[client_count++] =
		(struct client){.channel = channel, .context_id = -1, .event_fd = -1};
}

static void
answer_if_done(struct client *client)
{
	char text[1024];
	FILE *out = fmemopen(text, sizeof(text), "w");
	int result = -EINPROGRESS;

	if (out != NULL && client->errand != 0)
		result = qemu_check_errand(client->errand);
	else if (out != NULL)
		result = manager_check(now_ns() > client->deadline_ns, out);
	if (result == -EIO && client->errand != 0)
		fputs("ibex-sim: the guest's kernel did not follow: see dmesg\n", out);
	if (result != -EINPROGRESS) {
		fflush(out);
		channel_send(
			client->channel,
			(struct channel_header){.code = result < 0 ? EXIT_FAILURE : EXIT_SUCCESS},
			text, ftell(out), 0);
		client->deadline_ns = 0;
		client->errand = 0;
	}
	if (out != NULL)
		fclose(out);
}

static uint64_t
min_ns(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Run the timers that are due. Returns the time of the next one, or `latest` if that is earlier. */
static uint64_t
run_timers(uint64_t latest)
{
	lab_lock();
	/*
	 * Deliver MADs first, so that a response that is due wins over the timeout of its request.
	 */
	transit_run();
	latest = min_ns(latest, agents_run());
	latest = min_ns(latest, alias_guids_run());
	if (lab->options.real_kernel)
		latest = min_ns(latest, pci_run());
	latest = min_ns(latest, transit_next_ns());
	for (struct client *client = clients; client < clients + client_count; client++) {
		if (client->deadline_ns != 0) {
			answer_if_done(client);
			latest = min_ns(latest, now_ns() + MANAGER_POLL_NS);
		}
	}
	lab_unlock();
	return latest;
}

static int
serve_once(int listener, uint64_t latest)
{
	static struct pollfd watched[2 * MAX_CLIENTS + 1 + QEMU_FDS];
	unsigned int count = client_count, total = count + 1;
	uint64_t until = run_timers(latest), now, wait_ns;

	for (unsigned int i = 0; i < count; i++) {
		int full = clients[i].umad != NULL ? umad_file_flush(clients[i].umad) : -1;

		watched[i] = (struct pollfd){.fd = clients[i].channel, .events = POLLIN};
		if (full >= 0)
			watched[total++] = (struct pollfd){.fd = full, .events = POLLOUT};
	}
	watched[count] = (struct pollfd){.fd = listener, .events = POLLIN};
	if (lab->options.real_kernel) {
		qemu_watch(watched + total);
		total += QEMU_FDS;
	}
	now = now_ns();
	wait_ns = until > now ? until - now : 0;
	if (ppoll(watched, total,
		  until == NEVER ? NULL :
				   &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S},
		  NULL) < 0)
		return errno == EINTR ? 0 : LAB_ERROR(NULL, EIO, "the daemon cannot poll: %m");
	if (lab->options.real_kernel && !qemu_serve(watched + total - QEMU_FDS))
		return -EIO;
	/* Go backwards, because drop_client() moves the last client into the freed slot. */
	for (unsigned int i = count; i-- > 0;)
		if (watched[i].revents != 0)
			serve_client(&clients[i]);
	/*
	 * Accept last, so that a new client never sees the leftovers of a process that has exited.
	 */
	if (watched[count].revents != 0)
		accept_client(listener);
	return 0;
}

static int
await_subnet(int listener)
{
	const uint64_t deadline_ns = now_ns() + MANAGER_TIMEOUT_S * NS_PER_S;
	int result;

	for (result = manager_is_running() ? -EINPROGRESS : 0; result == -EINPROGRESS;) {
		if (serve_once(listener, now_ns() + MANAGER_POLL_NS) < 0)
			return -EIO;
		result = manager_check(now_ns() > deadline_ns, stderr);
	}
	return result;
}

static int
run_errand(int listener, const char *verb)
{
	const uint64_t deadline_ns = now_ns() + BOOT_TIMEOUT_S * NS_PER_S;
	const pid_t errand = qemu_start_errand(verb, NULL);
	int result = errand < 0 ? errand : -EINPROGRESS;

	while (result == -EINPROGRESS) {
		if (serve_once(listener, now_ns() + ERRAND_POLL_NS) < 0)
			return -EIO;
		if (now_ns() > deadline_ns) {
			qemu_report_console("the guest does not come up");
			return -ETIMEDOUT;
		}
		result = qemu_check_errand(errand);
	}
	return result;
}

static int
bring_up(int listener)
{
	const bool has_guest = lab->options.real_kernel;
	int result = has_guest ? pci_create() : 0;

	if (result < 0)
		return result;
	lab_lock();
	topology_create(has_guest ? &guest_fabric_host : &daemon_fabric_host);
	link_update();
	lab_unlock();
	if (!has_guest)
		return await_subnet(listener);
	result = qemu_start() ?: run_errand(listener, "load") ?: await_subnet(listener);
	return result < 0 || !manager_is_running() ? result : run_errand(listener, "join");
}

int
daemon_serve(int listener, int ready_fd)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (bring_up(listener) < 0 || write(ready_fd, "", 1) != 1)
		return EXIT_LAB_FAILED;
	while (serve_once(listener, NEVER) == 0)
		;
	return EXIT_LAB_FAILED;
}
