/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A scripted replacement for libibumad's transport: see wire.h. */

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "wire.h"

#define PORT_FOLDER "class/infiniband/wire0/ports/1/"
#define DESCRIPTOR 999
#define QUEUE_SIZE 2048
#define DEADLINE_MS 60000
#define KERNEL_ID_BITS RTE_BE64(UINT64_C(0x1234) << 32)

struct rte_ibmgmt_port *port;
struct rte_ibmgmt_error error;
void (*wire_agent)(struct wire_mad *mad);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static char root[PATH_MAX / 2];

static struct {
	unsigned int opens, closes, sent, taken, delivered, read;
	bool broken;
	struct wire_mad outbound[QUEUE_SIZE];
	struct inbound {
		uint8_t *bytes;
		int size;
		int status;
	} inbound[QUEUE_SIZE];
} wire;

/* The caller holds the lock. */
static bool
wait_for(const unsigned int *produced, const unsigned int *consumed, int timeout_ms)
{
	struct timespec end;

	clock_gettime(CLOCK_REALTIME, &end);
	end.tv_nsec += timeout_ms * 1000000L;
	end.tv_sec += end.tv_nsec / 1000000000L;
	end.tv_nsec %= 1000000000L;
	while (*produced == *consumed && pthread_cond_timedwait(&changed, &lock, &end) == 0)
		;
	return *produced != *consumed;
}

static void
deliver(const void *head, size_t head_size, const void *tail, size_t tail_size, int status)
{
	uint8_t *bytes = malloc(head_size + tail_size);

	memcpy(bytes, head, head_size);
	memcpy(bytes + head_size, tail, tail_size);
	pthread_mutex_lock(&lock);
	wire.inbound[wire.delivered++ % QUEUE_SIZE] =
		(struct inbound){bytes, head_size + tail_size, status};
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

void
wire_reply(const struct wire_mad *request, uint16_t status)
{
	struct wire_mad reply = *request;

	if (reply.header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		status |= UMAD_SMP_DIRECTION;
	reply.header.method = UMAD_METHOD_GET_RESP;
	reply.header.status = rte_cpu_to_be_16(status);
	deliver(reply.bytes, sizeof(reply.bytes), "", 0, 0);
}

void
wire_reply_table(const struct wire_mad *request, const void *records, size_t size)
{
	struct wire_mad reply = *request;

	reply.header.method = UMAD_SA_METHOD_GET_TABLE_RESP;
	deliver(reply.bytes, offsetof(struct umad_sa_packet, data), records, size, 0);
}

void
wire_give_up(const struct wire_mad *request)
{
	deliver(request->bytes, sizeof(request->header), "", 0, ETIMEDOUT);
}

void
wire_break(void)
{
	pthread_mutex_lock(&lock);
	wire.broken = true;
	pthread_mutex_unlock(&lock);
}

struct wire_mad
wire_take(void)
{
	struct wire_mad mad;
	bool sent;

	pthread_mutex_lock(&lock);
	sent = wait_for(&wire.sent, &wire.taken, DEADLINE_MS);
	mad = wire.outbound[wire.taken++ % QUEUE_SIZE];
	pthread_mutex_unlock(&lock);
	assert_true(sent);
	return mad;
}

unsigned int
wire_sent(void)
{
	return __atomic_load_n(&wire.sent, __ATOMIC_SEQ_CST);
}

unsigned int
wire_opens(void)
{
	return wire.opens;
}

int
umad_open_port(const char *ca_name __rte_unused, int portnum __rte_unused)
{
	wire.opens++;
	wire.broken = false;
	return DESCRIPTOR;
}

int
umad_close_port(int portid __rte_unused)
{
	pthread_mutex_lock(&lock);
	wire.closes++;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	return 0;
}

int
umad_register(int portid __rte_unused, int mgmt_class, int mgmt_version __rte_unused,
	      uint8_t rmpp_version __rte_unused, long method_mask[16 / sizeof(long)] __rte_unused)
{
	return mgmt_class;
}

void *
umad_get_mad(void *umad)
{
	return ((struct ib_user_mad *)umad)->data;
}

int
umad_send(int portid __rte_unused, int agentid, void *umad, int length, int timeout_ms,
	  int retries __rte_unused)
{
	struct wire_mad mad = {.address = ((struct ib_user_mad *)umad)->addr,
			       .timeout_ms = timeout_ms};

	memcpy(mad.bytes, umad_get_mad(umad), length);
	if (agentid != mad.header.mgmt_class) {
		errno = EINVAL;
		return -EIO;
	}
	if (mad.header.method != UMAD_METHOD_TRAP_REPRESS)
		mad.header.tid = (mad.header.tid & RTE_BE64(UINT32_MAX)) | KERNEL_ID_BITS;
	pthread_mutex_lock(&lock);
	if (wire.broken) {
		pthread_mutex_unlock(&lock);
		errno = EIO;
		return -EIO;
	}
	wire.outbound[wire.sent % QUEUE_SIZE] = mad;
	__atomic_fetch_add(&wire.sent, 1, __ATOMIC_SEQ_CST);
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	if (wire_agent != NULL) {
		wire_agent(&mad);
		wire_reply(&mad, rte_be_to_cpu_16(mad.header.status));
	}
	return 0;
}

int
umad_poll(int portid __rte_unused, int timeout_ms)
{
	bool ready;

	pthread_mutex_lock(&lock);
	ready = wire.broken || wait_for(&wire.delivered, &wire.read, timeout_ms);
	pthread_mutex_unlock(&lock);
	return ready ? 0 : -ETIMEDOUT;
}

int
umad_recv(int portid __rte_unused, void *umad, int *length, int timeout_ms __rte_unused)
{
	struct inbound *next = &wire.inbound[wire.read % QUEUE_SIZE];
	int ret = 0;

	pthread_mutex_lock(&lock);
	if (wire.broken) {
		ret = -EIO;
	} else if (next->size > *length) {
		ret = -ENOSPC;
	} else {
		((struct ib_user_mad *)umad)->status = next->status;
		memcpy(umad_get_mad(umad), next->bytes, next->size);
		free(next->bytes);
		wire.read++;
	}
	*length = next->size;
	pthread_mutex_unlock(&lock);
	return ret;
}

/* Replace the file atomically, because a thread of the library may be reading it. */
static void
write_file(const char *folder, const char *name, const char *text)
{
	char path[PATH_MAX], draft[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s%s", root, folder, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	snprintf(draft, sizeof(draft), "%s/draft", root);
	file = fopen(draft, "w");
	assert_non_null(file);
	fprintf(file, "%s\n", text);
	fclose(file);
	assert_int_equal(rename(draft, path), 0);
}

void
wire_file(const char *name, const char *text)
{
	write_file(PORT_FOLDER, name, text);
}

int
wire_set_up(void **state __rte_unused)
{
	memset(&wire, 0, sizeof(wire));
	wire_agent = NULL;
	snprintf(root, sizeof(root), "%s/ibex-wire.XXXXXX", P_tmpdir);
	assert_non_null(mkdtemp(root));
	setenv("SYSFS_PATH", root, 1);
	write_file("class/infiniband_mad/", "abi_version", "5");
	wire_file("state", "4: ACTIVE");
	wire_file("lid", RTE_STR(WIRE_OWN_LID));
	wire_file("sm_lid", RTE_STR(WIRE_SM_LID));
	wire_file("sm_sl", "3");
	wire_file("gids/0", "fe80:0000:0000:0000:0002:c903:0000:0005");
	wire_file("pkeys/0", "0x7fff");
	wire_file("pkeys/1", "0xffff");
	return rte_ibmgmt_port_open("wire0", 1, &port, &error);
}

static int
remove_entry(const char *path, const struct stat *status __rte_unused, int kind __rte_unused,
	     struct FTW *place __rte_unused)
{
	return remove(path);
}

int
wire_tear_down(void **state __rte_unused)
{
	const unsigned int one_left = wire.opens - 1;
	bool closed;

	rte_ibmgmt_port_close(port);
	/* If an event callback closed the port, the close may still be under way. */
	pthread_mutex_lock(&lock);
	closed = wait_for(&wire.closes, &one_left, DEADLINE_MS) && wire.closes == wire.opens;
	pthread_mutex_unlock(&lock);
	assert_true(closed);
	while (wire.read < wire.delivered)
		free(wire.inbound[wire.read++ % QUEUE_SIZE].bytes);
	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void
assert_message(const char *message, const char *part)
{
	if (strstr(message, part) == NULL)
		fail_msg("no '%s' in '%s'", part, message);
}
