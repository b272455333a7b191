/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The far end of QEMU's x-pci-proxy-dev, which passes each access to a device over a socket. Its
 * messages are those of QEMU's include/hw/remote/mpqemu-link.h. The proxy itself has only INTx, and
 * that only with KVM. So an MSI is sent as a write to memory through QEMU's qtest server.
 */

#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pci/pci.h"

#define MAX_REGIONS 8

enum proxy_command {
	PROXY_SYNC_MEMORY,
	PROXY_REPLY,
	PROXY_CONFIG_WRITE,
	PROXY_CONFIG_READ,
	PROXY_BAR_WRITE,
	PROXY_BAR_READ,
	PROXY_SET_IRQFD,
	PROXY_RESET,
};

struct memory_map {
	uint64_t addresses[MAX_REGIONS];
	uint64_t sizes[MAX_REGIONS];
	uint64_t offsets[MAX_REGIONS];
};

struct proxy_message {
	int command;
	size_t size; /* of what follows */
	union {
		uint64_t reply;
		struct {
			uint32_t offset;
			uint32_t value;
			int length;
		} config;
		struct {
			uint64_t address;
			uint64_t value;
			unsigned int length;
		} bar;
		struct memory_map memory;
	};
};

#define PROXY_HEADER_BYTES offsetof(struct proxy_message, reply)

static struct {
	int device_fd;
	int qtest_fd;
	/* All regions are parts of one file. It stays mapped, so pointers into it stay valid. */
	uint8_t *ram;
	struct memory_map map;
	unsigned int regions;
} proxy;

void
proxy_connect(int device_fd, int qtest_fd)
{
	proxy.device_fd = device_fd;
	proxy.qtest_fd = qtest_fd;
}

void *
proxy_dma_map(uint64_t address)
{
	for (unsigned int i = 0; i < proxy.regions; i++)
		if (address - proxy.map.addresses[i] < proxy.map.sizes[i])
			return proxy.ram + proxy.map.offsets[i] +
			       (address - proxy.map.addresses[i]);
	return NULL;
}

/* QEMU cannot answer while the guest waits for the proxy, so the answer is read later. */
void
proxy_send_msi(uint32_t address, uint32_t data)
{
	dprintf(proxy.qtest_fd, "writel %#x %#x\n", address, data);
}

bool
proxy_drain_qtest(void)
{
	char replies[BUFSIZ];

	return read(proxy.qtest_fd, replies, sizeof(replies)) > 0;
}

static bool
map_memory(const struct memory_map *map, const int *fds, unsigned int count)
{
	struct stat status;

	if (proxy.ram == NULL && count > 0) {
		void *ram = fstat(fds[0], &status) < 0 ?
				    MAP_FAILED :
				    mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED,
					 fds[0], 0);

		if (ram == MAP_FAILED) {
			lab_report(NULL, "cannot map the guest's memory: %m");
			return false;
		}
		proxy.ram = ram;
	}
	proxy.map = *map;
	proxy.regions = count;
	return true;
}

static uint64_t
access_device(const struct proxy_message *message)
{
	switch (message->command) {
	case PROXY_CONFIG_READ:
		return vmd_config_read(message->config.offset, message->config.length);
	case PROXY_CONFIG_WRITE:
		vmd_config_write(message->config.offset, message->config.value,
				 message->config.length);
		return 0;
	case PROXY_BAR_READ:
		return vmd_memory_read(message->bar.address, message->bar.length);
	case PROXY_BAR_WRITE:
		vmd_memory_write(message->bar.address, message->bar.value, message->bar.length);
		pci_run();
		return 0;
	default:
		return 0;
	}
}

static bool
answer(const struct proxy_message *message, const int *fds, unsigned int count)
{
	struct proxy_message reply = {.command = PROXY_REPLY, .size = sizeof(reply.reply)};

	if (message->command == PROXY_SYNC_MEMORY)
		return map_memory(&message->memory, fds, count);
	if (message->command == PROXY_SET_IRQFD)
		return true;
	reply.reply = access_device(message);
	return send(proxy.device_fd, &reply, PROXY_HEADER_BYTES + reply.size, MSG_NOSIGNAL) > 0;
}

bool
proxy_serve(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(MAX_REGIONS * sizeof(int))];
	} control;
	struct proxy_message message = {0};
	struct msghdr header = {.msg_iov = &(struct iovec){&message, PROXY_HEADER_BYTES},
				.msg_iovlen = 1,
				.msg_control = &control,
				.msg_controllen = sizeof(control)};
	unsigned int count = 0;
	int fds[MAX_REGIONS];
	bool alive;

	if (recvmsg(proxy.device_fd, &header, MSG_WAITALL | MSG_CMSG_CLOEXEC) != PROXY_HEADER_BYTES)
		return false;
	if (header.msg_controllen > 0) {
		count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds, CMSG_DATA(&control.header), count * sizeof(int));
	}
	alive = message.size <= sizeof(message.memory) &&
		(message.size == 0 || recv(proxy.device_fd, &message.memory, message.size,
					   MSG_WAITALL) == (ssize_t)message.size) &&
		answer(&message, fds, count);
	while (count > 0)
		close(fds[--count]);
	return alive;
}
