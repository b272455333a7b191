/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The open uverbs device file: its object handles, pinned memory, event files and mapped pages. */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "kernel/uverbs/uverbs.h"
#include "lab/channel.h"

/* The device file is a memfd, so mmap() needs no hook. A UAR's page is this plus its handle. */
#define FIRST_UAR_PAGE 2048 /* beyond the page of the clock */
#define UAR_PAGES 65536
/* In an mmap() offset, the command (MLX5_IB_MMAP_CORE_CLOCK) lies above 8 bits of page number. */
#define MMAP_CORE_CLOCK 5
#define CLOCK_PAGE (MMAP_CORE_CLOCK << 8)
#define MAX_UNREAD_EVENTS 4096
#define EVENT_BUFFER_BYTES (1 << 20)

static int
free_handle(struct context *context)
{
	uint32_t old = context->handles, grown = old == 0 ? 64 : 2 * old;
	struct object **objects;

	for (; context->lowest_free_handle < old; context->lowest_free_handle++)
		if (context->objects[context->lowest_free_handle] == NULL)
			return context->lowest_free_handle;
	objects = reallocarray(context->objects, grown, sizeof(*objects));
	if (objects == NULL)
		return -ENOMEM;
	memset(objects + old, 0, (grown - old) * sizeof(*objects));
	context->objects = objects;
	context->handles = grown;
	return old;
}

/* Check a range as ib_umem_get() does. Returns the size of its pages, or a negative errno. */
static int64_t
check_pinnable(const struct context *context, uint64_t address, uint64_t length)
{
	uint64_t page = sysconf(_SC_PAGESIZE), first = address & -page;
	uint64_t bytes = (address + length - first + page - 1) & -page;

	if (length == 0)
		return 0;
	if (address + length < address || bytes > INT64_MAX)
		return -EINVAL;
	if (bytes > lab->options.memlock_bytes - engine_pinned_bytes())
		return -ENOMEM;
	/*
	 * madvise() fails on an unmapped page. Unlike msync(), it does not make valgrind read the
	 * range.
	 */
	if (madvise(user_pointer(first), bytes, MADV_NORMAL) < 0)
		return LAB_ERROR(context->hw.device, EFAULT, "memory to be pinned must be mapped");
	return bytes;
}

void *
object_create(struct context *context, enum object_type type, size_t size, uint64_t address,
	      uint64_t length)
{
	int64_t bytes = check_pinnable(context, address, length);
	int handle = bytes < 0 ? bytes : free_handle(context);
	struct object *object;

	if (handle < 0) {
		errno = -handle;
		return NULL;
	}
	object = calloc(1, size);
	if (object == NULL)
		return NULL;
	*object = (struct object){
		.type = type, .context = context, .handle = handle, .pinned_bytes = bytes};
	context->objects[handle] = object;
	context->hw.pinned_bytes += bytes;
	lab->contexts[context->hw.id].objects[type]++;
	return object;
}

void *
object_find(const struct context *context, enum object_type type, uint64_t handle)
{
	struct object *object = handle < context->handles ? context->objects[handle] : NULL;

	return object != NULL && object->type == type ? object : NULL;
}

bool
object_publish(struct object *object, struct fw_object *part, const struct fw_class *class,
	       uint32_t number)
{
	if (!fw_add(&object->context->firmware, part, class, number, context_uid(object->context)))
		return false;
	object->fw = part;
	return true;
}

unsigned int
object_users(const struct object *object)
{
	return object->users + (object->fw != NULL ? object->fw->users : 0);
}

void
object_depend(struct object *object, void *dependency)
{
	for (unsigned int i = 0; dependency != NULL && i < MAX_DEPENDENCIES; i++) {
		if (object->dependencies[i] == NULL) {
			object->dependencies[i] = dependency;
			object->dependencies[i]->users++;
			return;
		}
	}
}

static void
destroy_handle(struct context *context, uint32_t handle)
{
	struct object *object = context->objects[handle];

	if (object->release != NULL)
		object->release(object);
	if (object->fw != NULL)
		fw_remove(object->fw);
	for (unsigned int i = 0; i < MAX_DEPENDENCIES && object->dependencies[i] != NULL; i++)
		object->dependencies[i]->users--;
	lab->contexts[context->hw.id].objects[object->type]--;
	context->hw.pinned_bytes -= object->pinned_bytes;
	context->objects[handle] = NULL;
	if (handle < context->lowest_free_handle)
		context->lowest_free_handle = handle;
	free(object);
}

void
object_destroy(struct object *object)
{
	destroy_handle(object->context, object->handle);
}

static void
post_async_event(struct object *object, enum ibv_event_type event)
{
	const struct event_file *async = object->context->async;

	if (async != NULL && channel_post_event(async->writer, object->user_handle, event) == 0)
		object->async_events++;
}

static void
post_completion_event(struct uverbs_cq *cq)
{
	const struct ib_uverbs_comp_event_desc event = {.cq_handle = cq->object.user_handle};

	if (send(cq->channel->writer, &event, sizeof(event), MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		cq->completion_events++;
}

void
uverbs_event(void *owner, enum device_event event)
{
	struct object *object = owner;

	/* Such an object reports only to the event channels of DEVX, which the model lacks. */
	if (object->type == OBJECT_devx)
		return;
	switch (event) {
	case DEVICE_EVENT_COMPLETION:
		post_completion_event(owner);
		break;
	case DEVICE_EVENT_CQ_ERROR:
		post_async_event(object, IBV_EVENT_CQ_ERR);
		break;
	case DEVICE_EVENT_QUEUE_FATAL:
		post_async_event(object, object->type == OBJECT_wq ? IBV_EVENT_WQ_FATAL :
								     IBV_EVENT_QP_FATAL);
		break;
	case DEVICE_EVENT_LAST_WQE:
		post_async_event(object, IBV_EVENT_QP_LAST_WQE_REACHED);
		break;
	case DEVICE_EVENT_SRQ_LIMIT:
		post_async_event(object, IBV_EVENT_SRQ_LIMIT_REACHED);
		break;
	}
}

static void
event_file_destroy(struct event_file *events)
{
	LIST_REMOVE(events, link);
	close(events->spare_reader);
	close(events->writer);
	free(events);
}

/* On failure, returns NULL and sets errno. */
static struct event_file *
event_file_create(struct context *context)
{
	struct event_file *events = malloc(sizeof(*events));
	int pair[2], buffer_size = EVENT_BUFFER_BYTES;
	struct stat status;

	if (events == NULL || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0) {
		free(events);
		return NULL;
	}
	setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof(buffer_size));
	events->reader = pair[0];
	events->writer = pair[1];
	events->spare_reader = fcntl(pair[0], F_DUPFD_CLOEXEC, 0);
	LIST_INSERT_HEAD(&context->event_files, events, link);
	if (events->spare_reader < 0 || fstat(pair[0], &status) < 0) {
		close(pair[0]);
		event_file_destroy(events);
		errno = EMFILE;
		return NULL;
	}
	events->inode = status.st_ino;
	return events;
}

struct event_file *
event_file_find(const struct context *context, int fd)
{
	struct event_file *events;
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;
	LIST_FOREACH(events, &context->event_files, link)
		if (events->inode == status.st_ino)
			return events;
	return NULL;
}

uint32_t
event_file_purge(const struct event_file *events, uint64_t user_handle, size_t size)
{
	static struct ib_uverbs_async_event_desc kept[MAX_UNREAD_EVENTS];
	uint32_t count = 0, purged = 0;

	while (count < MAX_UNREAD_EVENTS &&
	       recv(events->spare_reader, &kept[count], size, MSG_DONTWAIT) > 0) {
		if (kept[count].element == user_handle)
			purged++;
		else
			count++;
	}
	for (uint32_t i = 0; i < count; i++)
		send(events->writer, &kept[i], size, MSG_DONTWAIT | MSG_NOSIGNAL);
	return purged;
}

int
alloc_async_fd(const struct method_call *call)
{
	struct context *context = call->context;
	struct event_file *events = event_file_create(context);

	if (events == NULL)
		return -errno;
	/*
	 * Only the first file gets events. An imported context opens a second one, which stays
	 * empty.
	 */
	if (context->async == NULL) {
		const int result = channel_call(context->channel,
						&(struct request){.type = REQUEST_SEND_EVENTS,
								  .passed_fd = events->writer});

		if (result < 0) {
			close(events->reader);
			event_file_destroy(events);
			return result;
		}
		context->async = events;
	}
	attr_set(call, UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, events->reader);
	return 0;
}

int
create_comp_channel(const struct method_call *call)
{
	struct event_file *events = event_file_create(call->context);

	if (events == NULL)
		return -errno;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, events->reader);
	return 0;
}

static void
release_uar(struct object *object)
{
	munmap(((struct uverbs_uar *)object)->fw.hw.page, PAGE_BYTES);
}

int
alloc_uar(const struct method_call *call)
{
	struct uverbs_uar *uar = object_create(call->context, OBJECT_uar, sizeof(*uar), 0, 0);
	uint32_t length = sysconf(_SC_PAGESIZE);
	uint64_t offset;

	if (uar == NULL)
		return -errno;
	offset = (uint64_t)(FIRST_UAR_PAGE + uar->object.handle) * length;
	uar->fw.hw.page = uar->object.handle >= UAR_PAGES ?
				  MAP_FAILED :
				  mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
				       call->context->file.fd, offset);
	if (uar->fw.hw.page == MAP_FAILED) {
		object_destroy(&uar->object);
		return -ENOMEM;
	}
	memset(uar->fw.hw.page, 0, PAGE_BYTES);
	uar->object.release = release_uar;
	if (!object_publish(&uar->object, &uar->fw.object, &uar_class, uar->object.handle)) {
		object_destroy(&uar->object);
		return -ENOMEM;
	}
	attr_set(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, uar->object.handle);
	ATTR_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, uar->object.handle);
	ATTR_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, offset);
	ATTR_WRITE(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, length);
	return 0;
}

int
context_map_clock(struct context *context)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, context->file.fd,
			  CLOCK_PAGE * sysconf(_SC_PAGESIZE));

	if (page == MAP_FAILED)
		return -ENOMEM;
	context->hw.clock = page;
	clock_advance(&context->hw);
	return 0;
}

void
context_set_transport_domain(struct context *context, bool allocated)
{
	lab_lock();
	lab->contexts[context->hw.id].has_transport_domain = allocated;
	lab_update_loopback(context->hw.device);
	lab_unlock();
}

/* Each round destroys what nothing uses any more, as Linux's uverbs_destroy_ufile_hw() does. */
static void
destroy_all_objects(struct context *context)
{
	for (bool destroyed = true; destroyed;) {
		destroyed = false;
		for (uint32_t handle = context->handles; handle-- > 0;) {
			if (context->objects[handle] == NULL ||
			    object_users(context->objects[handle]) > 0)
				continue;
			destroy_handle(context, handle);
			destroyed = true;
		}
	}
}

static void
release_context(struct file *file)
{
	struct context *context = (struct context *)file;

	engine_remove_context(&context->hw);
	engine_lock();
	destroy_all_objects(context);
	/* The packets that are still queued for its QPs are now counted as dropped. */
	engine_drain_inbox(&context->hw);
	engine_unlock_lab();
	/* The daemon would do this too, but possibly after close() has returned. */
	context_set_transport_domain(context, false);
	engine_unlock();
	for (struct event_file *events = LIST_FIRST(&context->event_files), *next; events != NULL;
	     events = next) {
		next = LIST_NEXT(events, link);
		event_file_destroy(events);
	}
	/* A child process may hold a copy of the connection, so close() alone would not end it. */
	shutdown(context->channel, SHUT_RDWR);
	close(context->channel);
	if (context->hw.clock != NULL)
		munmap(context->hw.clock, PAGE_BYTES);
	free(context->objects);
	free(context);
}

static ssize_t
unsupported_write(struct file *file, const void *buffer, size_t size)
{
	(void)buffer, (void)size;
	return LAB_ERROR(((struct context *)file)->hw.device, EOPNOTSUPP,
			 "not modelled: uverbs commands by write()");
}

static int
open_on_channel(struct lab_device *device, int channel, struct context **opened)
{
	static const struct file_ops ops = {
		.write = unsupported_write, .ioctl = uverbs_ioctl, .release = release_context};
	unsigned int index = lab_device_index(device);
	uint32_t generation = device->generation;
	int id = channel_call(channel,
			      &(struct request){.type = REQUEST_OPEN_CONTEXT, .device = index});
	int fd;

	if (id < 0)
		return id;
	fd = memfd_create("uverbs", MFD_CLOEXEC);
	if (fd < 0)
		return -EMFILE;
	*opened = ftruncate(fd, (FIRST_UAR_PAGE + UAR_PAGES) * sysconf(_SC_PAGESIZE)) < 0 ?
			  NULL :
			  malloc(sizeof(**opened));
	if (*opened == NULL) {
		close(fd);
		return -ENOMEM;
	}
	**opened = (struct context){
		.file = {.ops = &ops,
			 .fd = fd,
			 .node = makedev(CHAR_MAJOR, UVERBS_FIRST_MINOR + index)},
		.hw = {.device = device, .generation = generation, .id = id},
		.firmware = {.context = &(*opened)->hw, .state = HCA_INITIALIZED},
		.channel = channel,
	};
	return 0;
}

int
uverbs_open(struct lab_device *device, struct file **opened)
{
	struct context *context;
	int result = lab_enter_call(device, CALL_open);
	int channel = result < 0 ? result : channel_connect();

	if (channel < 0)
		return channel;
	result = open_on_channel(device, channel, &context);
	if (result < 0) {
		close(channel);
		return result;
	}
	engine_add_context(&context->hw);
	*opened = &context->file;
	return 0;
}
