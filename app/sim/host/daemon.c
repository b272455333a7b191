/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The lab's daemon: one thread that answers requests, and notices when a process is gone. */

#include <argz.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/host.h"
#include "lab/channel.h"

#define MAX_CLIENTS 1024
#define MAX_WORDS 32

struct client {
	int channel;
	int endpoint; /* -1 unless it is a device context */
	int event_fd;
};

struct message {
	size_t length;
	char data[CHANNEL_MAX_DATA];
};

static struct client clients[MAX_CLIENTS];
static unsigned int client_count;

int
daemon_listen(void)
{
	int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;

	if (listener < 0 || channel_address(&address) < 0 ||
	    bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0)
		return -errno;
	return listener;
}

void
daemon_raise(const struct lab_device *device, unsigned int event)
{
	bool fatal = event == IBV_EVENT_DEVICE_FATAL;

	for (struct client *client = clients; client < clients + client_count; client++) {
		if (client->event_fd < 0 ||
		    lab->endpoints[client->endpoint].device != lab_device_index(device))
			continue;
		channel_post_event(client->event_fd, fatal ? 0 : 1, event);
		if (fatal) {
			/* As the kernel's, the file is now always ready, and reads fail. */
			shutdown(client->event_fd, SHUT_WR);
			close(client->event_fd);
			client->event_fd = -1;
		}
	}
}

static int
open_context(struct client *client, unsigned int device)
{
	if (!lab_device_present(&lab->devices[device]))
		return -ENXIO;
	for (int i = 0; i < LAB_ENDPOINTS; i++) {
		if (lab->endpoints[i].open)
			continue;
		lab->endpoints[i] = (struct lab_endpoint){.open = true, .device = device};
		client->endpoint = i;
		return i;
	}
	return REFUSE(&lab->devices[device], ENOMEM, "a lab holds %d open contexts", LAB_ENDPOINTS);
}

static int
control(const struct message *request, struct message *reply)
{
	FILE *out = fmemopen(reply->data, sizeof(reply->data), "w");
	size_t count = argz_count(request->data, request->length);
	char *words[MAX_WORDS + 1];
	int status = EXIT_USAGE;

	if (out == NULL)
		return -ENOMEM;
	if (count == 0 || count > MAX_WORDS) {
		control_help(out);
	} else {
		argz_extract(request->data, request->length, words);
		status = control_execute(count, words, out);
	}
	reply->length = ftell(out);
	fclose(out);
	return status;
}

/* Whoever keeps `passed_fd` sets it to -1. */
static int
answer(struct client *client, struct channel_header header, int *passed_fd,
       const struct message *request, struct message *reply)
{
	if (header.device >= LAB_DEVICES)
		return -ENODEV;
	switch ((enum request_type)header.code) {
	case REQUEST_CONTROL:
		return control(request, reply);
	case REQUEST_OPEN_CONTEXT:
		return open_context(client, header.device);
	case REQUEST_SEND_EVENTS:
		if (client->endpoint < 0 || client->event_fd >= 0)
			return -EINVAL;
		client->event_fd = *passed_fd;
		*passed_fd = -1;
		return 0;
	case REQUEST_UPDATE_LINKS:
		link_update();
		return 0;
	}
	return -EINVAL;
}

static void
drop_client(struct client *client)
{
	lab_lock();
	if (client->endpoint >= 0)
		lab_close_endpoint(client->endpoint);
	lab_unlock();
	if (client->event_fd >= 0)
		close(client->event_fd);
	close(client->channel);
	*client = clients[--client_count];
}

static void
serve_client(struct client *client)
{
	static struct message request, reply;
	struct channel_header header;
	int passed_fd;
	ssize_t length = channel_receive(client->channel, &header, request.data,
					 sizeof(request.data), &passed_fd);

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
	clients[client_count++] =
		(struct client){.channel = channel, .endpoint = -1, .event_fd = -1};
}

static int
serve_once(int listener)
{
	static struct pollfd watched[MAX_CLIENTS + 1];
	unsigned int count = client_count;

	for (unsigned int i = 0; i < count; i++)
		watched[i] = (struct pollfd){.fd = clients[i].channel, .events = POLLIN};
	watched[count] = (struct pollfd){.fd = listener, .events = POLLIN};
	if (poll(watched, count + 1, -1) < 0)
		return errno == EINTR ? 0 : -errno;
	/* Backwards, since the last client takes the place of one that leaves. */
	for (unsigned int i = count; i-- > 0;)
		if (watched[i].revents != 0)
			serve_client(&clients[i]);
	/* Last, so that a newcomer never sees what a process that has ended left behind. */
	if (watched[count].revents != 0)
		accept_client(listener);
	return 0;
}

int
daemon_serve(int listener, int ready_fd)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	lab_lock();
	link_update();
	lab_unlock();
	if (write(ready_fd, "", 1) != 1)
		return EXIT_LAB_FAILED;
	while (serve_once(listener) == 0)
		;
	return EXIT_LAB_FAILED;
}
