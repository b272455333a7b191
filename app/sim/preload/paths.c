/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Hooks for the libc calls that take a path. They redirect the paths of adapters into the lab's
 * tree.
 */

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernel/netdev.h"
#include "lab/planes.h"
#include "preload/files.h"

#define NET_CLASS "/sys/class/net/"

/* The lab has no files under some of these. Redirecting them hides the host's own devices. */
static const char *const prefixes[] = {
	"/sys/class/infiniband",
	"/sys/bus/pci",
	"/sys/devices/pci",
	"/sys/bus/auxiliary",
	"/sys/class/fwctl",
	"/sys/kernel/debug/ipoib",
	"/sys/module/ib_",
	"/sys/module/mlx",
	"/dev/infiniband",
	"/dev/char/231:",
	"/dev/fwctl",
	"/dev/vfio",
	"/dev/uio",
	"/dev/mst",
};

static const char *
after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool
belongs_to_lab(const char *path)
{
	const char *netdev = after(path, NET_CLASS);

	if (netdev != NULL)
		return netdev_find(netdev, strcspn(netdev, "/"), 0, &(struct netdev_link){0});
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (after(path, prefixes[i]) != NULL)
			return true;
	return false;
}

/* Returns `buffer` with the redirected path, or `path` itself if it is not redirected. */
static const char *
redirect(const char *path, char buffer[PATH_MAX])
{
	const char *start;
	char *inside, *end;

	if (path == NULL || path[0] != '/')
		return path;
	start = path + strspn(path, "/");
	if ((after(start, "sys/") == NULL && after(start, "dev/") == NULL) ||
	    strlen(lab_folder()) + strlen(path) >= PATH_MAX)
		return path;
	inside = stpcpy(buffer, lab_folder());
	end = inside;
	for (const char *next = path; *next != '\0'; next++) {
		if (after(next, "/./") != NULL)
			next++;
		else if (after(next, "//") == NULL)
			*end++ = *next;
	}
	*end = '\0';
	return belongs_to_lab(inside) ? buffer : path;
}

static bool
read_stub(int fd, struct attribute_stub *stub)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_mtime == ATTRIBUTE_STUB_MTIME &&
	       status.st_size == sizeof(*stub) &&
	       pread(fd, stub, sizeof(*stub), 0) == sizeof(*stub) && lab_attach() == 0;
}

/*
 * If `fd` is a device node or an attribute's stub in the lab's tree, close it and open the model's
 * file instead. Otherwise return `fd`.
 */
static int
open_special_file(int fd, const char *inside, int flags, bool stream)
{
	static const struct {
		const char *prefix;
		int (*open)(struct lab_device *device, int flags);
	} nodes[] = {
		{"/dev/infiniband/uverbs", uverbs_node_open},
		{"/dev/infiniband/umad", umad_node_open},
		{"/dev/infiniband/issm", issm_node_open},
		{"/dev/fwctl/fwctl", fwctl_node_open},
	};
	struct attribute_stub stub;

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		const char *number = after(inside, nodes[i].prefix);

		if (number != NULL && lab_attach() == 0) {
			const unsigned int index = strtoul(number, NULL, 10);
			const bool issm = nodes[i].open == issm_node_open;

			close(fd);
			if ((issm || nodes[i].open == umad_node_open) && index >= FIRST_PLANE_NODE)
				return plane_node_open(index, issm, flags);
			return nodes[i].open(&lab->devices[index], flags);
		}
	}
	if (!read_stub(fd, &stub))
		return fd;
	close(fd);
	return attribute_open(&stub, flags, stream);
}

/* Open a sysfs file for writing. `fd` is its file in the lab's tree, opened read-only. */
static int
open_to_store(int fd, const char *path, int flags, bool stream)
{
	struct attribute_stub stub;

	if (fd < 0)
		return -errno;
	if (stream || !read_stub(fd, &stub) || stub.attribute < ATTRIBUTE_FIRST_WRITABLE) {
		close(fd);
		return LAB_ERROR(NULL, EACCES, "not modelled: writing to %s%s", path,
				 stream ? " with stdio" : "");
	}
	if (!lab->options.no_cap_net_admin)
		return attribute_open_to_store(fd, &stub, flags);
	close(fd);
	return -EACCES;
}

static int open_path(int folder_fd, const char *path, int flags, mode_t mode, bool stream);

static mode_t
mode_argument(int flags, va_list arguments)
{
	return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) :
								       0;
}

#define OPEN_HOOK(name, folder_fd, ...) \
	HOOK(int, name, __VA_ARGS__, int flags, ...) \
	{ \
		va_list arguments; \
		mode_t mode; \
		va_start(arguments, flags); \
		mode = mode_argument(flags, arguments); \
		va_end(arguments); \
		return libc_result(open_path(folder_fd, path, flags, mode, false)); \
	}

OPEN_HOOK(open, AT_FDCWD, const char *path)
OPEN_HOOK(open64, AT_FDCWD, const char *path)
OPEN_HOOK(__open_2, AT_FDCWD, const char *path)
OPEN_HOOK(__open64_2, AT_FDCWD, const char *path)
OPEN_HOOK(openat, at, int at, const char *path)
OPEN_HOOK(openat64, at, int at, const char *path)
OPEN_HOOK(__openat_2, at, int at, const char *path)
OPEN_HOOK(__openat64_2, at, int at, const char *path)

static int
open_path(int folder_fd, const char *path, int flags, mode_t mode, bool stream)
{
	char buffer[PATH_MAX];
	const char *actual = redirect(path, buffer);
	const char *inside = actual == path ? "" : actual + strlen(lab_folder());
	int fd;

	if (actual != path) {
		if (after(inside, "/sys/") != NULL && (flags & O_ACCMODE) != O_RDONLY)
			return open_to_store(NEXT(openat64)(folder_fd, actual, O_RDONLY), path,
					     flags, stream);
		flags &= ~(O_CREAT | O_TRUNC);
	}
	fd = NEXT(openat64)(folder_fd, actual, flags, mode);
	if (fd < 0)
		return -errno;
	/*
	 * A relative path may start inside the lab's tree, so only an absolute one is surely
	 * outside.
	 */
	if ((actual == path && path[0] == '/') || (flags & (O_DIRECTORY | O_PATH)))
		return fd;
	return open_special_file(fd, inside, flags, stream);
}

static FILE *
open_stream(const char *path, const char *mode)
{
	bool reads = mode[0] == 'r' && strchr(mode, '+') == NULL;
	int fd = libc_result(
		open_path(AT_FDCWD, path, (reads ? O_RDONLY : O_RDWR) | O_CLOEXEC, 0, true));
	FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);

	if (fd >= 0 && stream == NULL)
		close(fd);
	return stream;
}

#define FOPEN_HOOK(name) \
	HOOK(FILE *, name, const char *path, const char *mode) \
	{ \
		char buffer[PATH_MAX]; \
		return redirect(path, buffer) == path ? NEXT(name)(path, mode) : \
							open_stream(path, mode); \
	}

FOPEN_HOOK(fopen)
FOPEN_HOOK(fopen64)

#define PATH_HOOK(type, name, arguments, ...) \
	HOOK(type, name, __VA_ARGS__) \
	{ \
		char buffer[PATH_MAX]; \
		path = redirect(path, buffer); \
		return NEXT(name) arguments; \
	}

PATH_HOOK(DIR *, opendir, (path), const char *path)
PATH_HOOK(int, chdir, (path), const char *path)
PATH_HOOK(int, scandir, (path, list, filter, order), const char *path, void *list, void *filter,
	  void *order)
PATH_HOOK(int, scandir64, (path, list, filter, order), const char *path, void *list, void *filter,
	  void *order)
PATH_HOOK(int, access, (path, mode), const char *path, int mode)
PATH_HOOK(int, eaccess, (path, mode), const char *path, int mode)
PATH_HOOK(int, euidaccess, (path, mode), const char *path, int mode)
PATH_HOOK(int, faccessat, (at, path, mode, flags), int at, const char *path, int mode, int flags)
PATH_HOOK(int, stat, (path, status), const char *path, void *status)
PATH_HOOK(int, stat64, (path, status), const char *path, void *status)
PATH_HOOK(int, lstat, (path, status), const char *path, void *status)
PATH_HOOK(int, lstat64, (path, status), const char *path, void *status)
PATH_HOOK(int, fstatat, (at, path, status, flags), int at, const char *path, void *status,
	  int flags)
PATH_HOOK(int, fstatat64, (at, path, status, flags), int at, const char *path, void *status,
	  int flags)
PATH_HOOK(int, statx, (at, path, flags, mask, status), int at, const char *path, int flags,
	  unsigned int mask, void *status)
PATH_HOOK(ssize_t, readlink, (path, text, size), const char *path, char *text, size_t size)
PATH_HOOK(ssize_t, __readlink_chk, (path, text, size, buffer_size), const char *path, char *text,
	  size_t size, size_t buffer_size)
PATH_HOOK(ssize_t, readlinkat, (at, path, text, size), int at, const char *path, char *text,
	  size_t size)
PATH_HOOK(ssize_t, getxattr, (path, name, value, size), const char *path, const char *name,
	  void *value, size_t size)
PATH_HOOK(ssize_t, lgetxattr, (path, name, value, size), const char *path, const char *name,
	  void *value, size_t size)

HOOK(char *, realpath, const char *path, char *resolved)
{
	char buffer[PATH_MAX], found[PATH_MAX];
	const char *actual = redirect(path, buffer), *result = found;

	if (NEXT(realpath)(actual, found) == NULL)
		return NULL;
	if (actual != path && after(found, lab_folder()) != NULL)
		result += strlen(lab_folder());
	return resolved == NULL ? strdup(result) : memcpy(resolved, result, strlen(result) + 1);
}

HOOK(char *, __realpath_chk, const char *path, char *resolved, size_t buffer_size)
{
	return buffer_size < PATH_MAX ? NEXT(__realpath_chk)(path, resolved, buffer_size) :
					hook_realpath(path, resolved);
}

/* glob() reads directories without calling the hooks, unless it is given the functions to use. */
#define GLOB_HOOK(name) \
	HOOK(int, name, const char *pattern, int flags, void *on_error, glob_t *found) \
	{ \
		char buffer[PATH_MAX]; \
		if (redirect(pattern, buffer) != pattern && !(flags & GLOB_ALTDIRFUNC)) { \
			flags |= GLOB_ALTDIRFUNC; \
			found->gl_opendir = (void *)hook_opendir; \
			found->gl_readdir = (void *)readdir; \
			found->gl_closedir = (void *)closedir; \
			found->gl_stat = (void *)hook_stat; \
			found->gl_lstat = (void *)hook_lstat; \
		} \
		return NEXT(name)(pattern, flags, on_error, found); \
	}

GLOB_HOOK(glob)
GLOB_HOOK(glob64)
