/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Hooks for the libc calls that take a descriptor, and the few that take neither that nor a path.
 */

#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <linux/magic.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kernel/net/ioctl.h"
#include "kernel/netdev.h"
#include "kernel/uverbs/uverbs.h"
#include "lab/channel.h"
#include "preload/files.h"

#define MAX_DESCRIPTORS 65536

struct attribute_file {
	struct file file;
	struct attribute_stub stub;
};

static struct file *files[MAX_DESCRIPTORS];

static ino_t
inode_of(int fd)
{
	struct stat status;

	return fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 ? status.st_ino : 0;
}

/*
 * Map `fd` to `file`, or to nothing. The file that it replaces is released with its last
 * descriptor.
 */
static void
assign(int fd, struct file *file)
{
	struct file *old = __atomic_exchange_n(&files[fd], file, __ATOMIC_ACQ_REL);

	if (old == NULL || old->owner != getpid())
		return;
	if (old->duplicates == 0) {
		old->ops->release(old);
		return;
	}
	old->duplicates--;
	for (old->fd = 0; old->fd < MAX_DESCRIPTORS && files[old->fd] != old;)
		old->fd++;
}

int
file_register(struct file *file, int open_flags)
{
	int fd = file->fd;

	if (fd >= MAX_DESCRIPTORS) {
		file->ops->release(file);
		close(fd);
		return -EMFILE;
	}
	fcntl(fd, F_SETFD, open_flags & O_CLOEXEC ? FD_CLOEXEC : 0);
	fcntl(fd, F_SETFL, open_flags & O_NONBLOCK);
	file->inode = inode_of(fd);
	file->owner = getpid();
	assign(fd, file);
	return fd;
}

struct file *
file_find(int fd)
{
	struct file *file;

	if (fd < 0 || fd >= MAX_DESCRIPTORS)
		return NULL;
	file = __atomic_load_n(&files[fd], __ATOMIC_ACQUIRE);
	/* fclose() and dup2() close descriptors without calling the hooks, so check the inode. */
	return file != NULL && file->inode == inode_of(fd) ? file : NULL;
}

static int
fill_attribute(int fd, const struct attribute_stub *stub, bool counts_as_read)
{
	char text[ATTRIBUTE_MAX_TEXT];
	int length = 0;

	if (counts_as_read &&
	    (stub->attribute == ATTRIBUTE_COUNTER || stub->attribute == ATTRIBUTE_TRAFFIC))
		length = lab_enter_call(&lab->devices[stub->device], CALL_read_counter);
	/* Linux asks the firmware at each read: show_port_pkey() does not use the cache. */
	if (counts_as_read && stub->attribute == ATTRIBUTE_PKEY)
		length = lab_enter_call(&lab->devices[stub->device], CALL_query_pkey);
	if (length == 0)
		length = attribute_show(stub, text);
	if (length < 0)
		return length;
	return pwrite(fd, text, length, 0) < 0 || ftruncate(fd, length) < 0 ? -errno : 0;
}

/* As in sysfs, each read from the start gets a fresh value. */
static ssize_t
read_attribute(struct file *file, void *buffer, size_t size, off_t offset)
{
	struct iovec target = {buffer, size};
	ssize_t result = 0;

	if (offset == 0 || (offset < 0 && lseek(file->fd, 0, SEEK_CUR) == 0))
		result = fill_attribute(file->fd, &((struct attribute_file *)file)->stub, true);
	if (result < 0)
		return result;
	result = offset < 0 ? readv(file->fd, &target, 1) : preadv(file->fd, &target, 1, offset);
	return result < 0 ? -errno : result;
}

static void
release_attribute(struct file *file)
{
	free(file);
}

static ssize_t
write_attribute(struct file *file, const void *buffer, size_t size)
{
	struct attribute_store store = {.stub = ((struct attribute_file *)file)->stub};

	if (size >= sizeof(store.text))
		return -EINVAL;
	memcpy(store.text, buffer, size);
	return channel_call_once(&(struct request){.type = REQUEST_STORE_ATTRIBUTE, .data = &store, .length = sizeof(store)}) ?:
		       (ssize_t)size;
}

static const struct file_ops store_ops = {.write = write_attribute, .release = release_attribute};

static int
register_attribute(int fd, const struct file_ops *ops, const struct attribute_stub *stub, int flags)
{
	struct attribute_file *opened = malloc(sizeof(*opened));

	if (opened == NULL) {
		close(fd);
		return -ENOMEM;
	}
	*opened = (struct attribute_file){{.ops = ops, .fd = fd}, *stub};
	return file_register(&opened->file, flags);
}

/*
 * Open a sysfs attribute for writing. The real descriptor stays read-only, so a write that bypasses
 * the hooks, as stdio's does, fails instead of being lost.
 */
int
attribute_open_to_store(int fd, const struct attribute_stub *stub, int flags)
{
	return register_attribute(fd, &store_ops, stub, flags);
}

/* A shell needs this hook for `echo 4 >FILE`. */
HOOK(int, dup2, int old_fd, int new_fd)
{
	const struct file *file = file_find(old_fd);
	const int fd = NEXT(dup2)(old_fd, new_fd);

	if (fd < 0 || fd == old_fd || file == NULL || file->ops != &store_ops)
		return fd;
	return libc_result(
		attribute_open_to_store(fd, &((const struct attribute_file *)file)->stub, 0));
}

/* ibv_import_device() needs this hook, and newer releases of net_mlx5 call that. */
HOOK(int, dup, int old_fd)
{
	struct file *file = file_find(old_fd);
	const int fd = NEXT(dup)(old_fd);

	if (fd >= 0 && fd < MAX_DESCRIPTORS && file != NULL && file->owner == getpid()) {
		file->duplicates++;
		assign(fd, file);
	}
	return fd;
}

int
attribute_open(const struct attribute_stub *stub, int flags, bool stream)
{
	static const struct file_ops ops = {.read = read_attribute, .release = release_attribute};
	int fd = memfd_create("sysfs", MFD_CLOEXEC);
	int result;

	if (fd < 0)
		return -errno;
	result = fill_attribute(fd, stub, stream);
	if (!stream)
		return register_attribute(fd, &ops, stub, flags);
	if (result < 0)
		close(fd);
	return result < 0 ? result : fd;
}

int
fwctl_node_open(struct lab_device *device, int flags)
{
	struct file *file;

	return fwctl_open(device, &file) ?: file_register(file, flags);
}

HOOK(int, close, int fd)
{
	struct file *file = file_find(fd);

	/*
	 * The child of vfork() shares this table with its parent, but closes only its own
	 * descriptor.
	 */
	if (file != NULL && file->owner == getpid())
		assign(fd, NULL);
	return NEXT(close)(fd);
}

#define READ_HOOK(name, offset_or_none, arguments, ...) \
	HOOK(ssize_t, name, int fd, void *buffer, size_t size, ##__VA_ARGS__) \
	{ \
		struct file *file = file_find(fd); \
		if (file == NULL || file->ops->read == NULL) \
			return NEXT(name) arguments; \
		return libc_result(file->ops->read(file, buffer, size, offset_or_none)); \
	}

READ_HOOK(read, -1, (fd, buffer, size))
READ_HOOK(__read_chk, -1, (fd, buffer, size, buffer_size), size_t buffer_size)
READ_HOOK(pread, offset, (fd, buffer, size, offset), off_t offset)
READ_HOOK(pread64, offset, (fd, buffer, size, offset), off_t offset)
READ_HOOK(__pread_chk, offset, (fd, buffer, size, offset, buffer_size), off_t offset,
	  size_t buffer_size)
READ_HOOK(__pread64_chk, offset, (fd, buffer, size, offset, buffer_size), off_t offset,
	  size_t buffer_size)

HOOK(ssize_t, write, int fd, const void *buffer, size_t size)
{
	struct file *file = file_find(fd);

	if (file == NULL || file->ops->write == NULL)
		return NEXT(write)(fd, buffer, size);
	return libc_result(file->ops->write(file, buffer, size));
}

HOOK(int, ioctl, int fd, unsigned long request, ...)
{
	struct file *file = file_find(fd);
	va_list arguments;
	void *argument;
	int result;

	va_start(arguments, request);
	argument = va_arg(arguments, void *);
	va_end(arguments);
	/* The kernel reads only 32 bits of the request, and some callers sign-extend it. */
	request = (uint32_t)request;
	if (file != NULL && file->ops->ioctl != NULL)
		return libc_result(file->ops->ioctl(file, request, argument));
	if (_IOC_TYPE(request) == RDMA_IOCTL_MAGIC)
		return libc_result(LAB_ERROR(
			NULL, ENODEV,
			"not modelled: RDMA calls on a descriptor that was passed, copied other than by dup(), or opened outside the lab"));
	if (netdev_ioctl(request, argument, &result))
		return libc_result(result);
	return NEXT(ioctl)(fd, request, argument);
}

/*
 * All eventfds of a host share one inode, and therefore its locks. Each lab acts as a separate host
 * with the same GUIDs as any other lab, so move its locks to a byte range of its own.
 */
static int
control_file(int (*next)(int, int, ...), int fd, int command, void *argument)
{
	struct flock *lock = argument;
	struct statfs system;
	struct stat folder;
	off_t shift;
	int result;

	if ((command != F_OFD_SETLK && command != F_OFD_GETLK) || fstatfs(fd, &system) < 0 ||
	    system.f_type != ANON_INODE_FS_MAGIC || stat(lab_folder(), &folder) < 0)
		return next(fd, command, argument);
	shift = (off_t)(folder.st_ino & INT32_MAX) << 32;
	lock->l_start ^= shift;
	result = next(fd, command, lock);
	lock->l_start ^= shift;
	return result;
}

#define FCNTL_HOOK(name) \
	HOOK(int, name, int fd, int command, ...) \
	{ \
		va_list arguments; \
		void *argument; \
		va_start(arguments, command); \
		argument = va_arg(arguments, void *); \
		va_end(arguments); \
		return control_file(NEXT(name), fd, command, argument); \
	}

FCNTL_HOOK(fcntl)
FCNTL_HOOK(fcntl64)

#define FSTAT_HOOK(name) \
	HOOK(int, name, int fd, struct stat *status) \
	{ \
		struct file *file = file_find(fd); \
		int result = NEXT(name)(fd, status); \
		if (result == 0 && file != NULL && file->node != 0) { \
			status->st_mode = S_IFCHR | DEFFILEMODE; \
			status->st_rdev = file->node; \
		} \
		return result; \
	}

FSTAT_HOOK(fstat)
FSTAT_HOOK(fstat64)

/*
 * libc makes the ioctls of these two functions internally, where the ioctl() hook cannot see them.
 */
HOOK(unsigned int, if_nametoindex, const char *name)
{
	struct netdev_link link;

	return netdev_find(name, strlen(name), 0, &link) ? (unsigned int)link.index :
							   NEXT(if_nametoindex)(name);
}

HOOK(char *, if_indextoname, unsigned int index, char *name)
{
	struct netdev_link link;

	return netdev_find(NULL, 0, index, &link) ? memcpy(name, link.name, IFNAMSIZ) :
						    NEXT(if_indextoname)(index, name);
}

/* Report the memlock limit that the lab enforces, and not the real one. */
#define LIMIT_HOOK(name) \
	HOOK(int, name, int resource, struct rlimit64 *limit) \
	{ \
		if (resource != RLIMIT_MEMLOCK || lab_attach() < 0) \
			return NEXT(name)(resource, limit); \
		limit->rlim_cur = limit->rlim_max = lab->options.memlock_bytes; \
		return 0; \
	}

LIMIT_HOOK(getrlimit)
LIMIT_HOOK(getrlimit64)

#ifdef __SANITIZE_ADDRESS__
/*
 * This build loads ASan into every program. Check for leaks only in programs that link it
 * themselves.
 */
HOOK(int, __lsan_is_turned_off, void)
{
	const char *names = NULL;

	for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_STRTAB)
			names = (const char *)entry->d_un.d_ptr;
	for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED &&
		    strstr(names + entry->d_un.d_val, "libasan") != NULL)
			return false;
	return true;
}
#endif
