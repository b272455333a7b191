/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The seam to the C library: hooks, and the descriptors that the model answers for. */

#ifndef IBEX_SIM_FILES_H
#define IBEX_SIM_FILES_H

#include <dlfcn.h>
#include <errno.h>
#include <linux/ethtool.h>
#include <sys/types.h>

#include "kernel/sysfs/attributes.h"

#define EXPORT __attribute__((visibility("default")))

/* Define a libc function. The label keeps it apart from the headers' own renaming. */
#define HOOK(type, name, ...) \
	EXPORT type hook_##name(__VA_ARGS__) __asm__(#name); \
	type hook_##name(__VA_ARGS__)

/* The function that a hook stands before. */
#define NEXT(name) \
	({ \
		static void *cached; \
		(__typeof__(&hook_##name))find_next(&cached, #name); \
	})

static inline void *
find_next(void **cached, const char *name)
{
	void *function = __atomic_load_n(cached, __ATOMIC_RELAXED);

	if (function == NULL) {
		function = dlsym(RTLD_NEXT, name);
		__atomic_store_n(cached, function, __ATOMIC_RELAXED);
	}
	return function;
}

/* From a negative errno to the C library's convention. */
static inline long
libc_result(long result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

struct file;

/* All but `release` may be NULL. */
struct file_ops {
	/* `offset` is negative for read(). */
	ssize_t (*read)(struct file *file, void *buffer, size_t size, off_t offset);
	ssize_t (*write)(struct file *file, const void *buffer, size_t size);
	int (*ioctl)(struct file *file, unsigned long request, void *argument);
	void (*release)(struct file *file);
};

struct file {
	const struct file_ops *ops;
	int fd;
	unsigned int duplicates; /* further descriptors, from dup() */
	dev_t node; /* for fstat(), if it is a character device */
	ino_t inode;
	pid_t owner;
};

/* Returns the descriptor. On failure it closes that, and releases the file. */
int file_register(struct file *file, int open_flags);
struct file *file_find(int fd);

/* These return a descriptor. A stream is read past the hooks, so it holds a snapshot. */
int attribute_open(const struct attribute_stub *stub, int flags, bool stream);
int attribute_open_to_store(int fd, const struct attribute_stub *stub, int flags);
int uverbs_open(struct lab_device *device, int flags);
int fwctl_open(struct lab_device *device, int flags);
int umad_node_open(struct lab_device *device, int flags);
int issm_node_open(struct lab_device *device, int flags);
/* The umad or issm node with this number, which is that of an SMI sub-device. */
int plane_node_open(unsigned int number, bool issm, int flags);

/* netdev.c */
/* Returns false if the request is not about a netdev of the lab. */
bool netdev_ioctl(unsigned long request, void *argument, int *result);
/* ethtool.c */
int ethtool_execute(struct lab_device *device, void *command);
/* statistics.c: fill in the names or the values, unless they are NULL, and return their count. */
unsigned int statistics_list(const struct lab_device *device, void *names, void *values);

/* link_modes.c and module.c answer some of its commands. */
int link_modes_get(const struct lab_device *device, struct ethtool_link_settings *settings);
struct ethtool_cmd;
int link_modes_get_legacy(const struct lab_device *device, struct ethtool_cmd *reply);
int link_modes_set(struct lab_device *device, const struct ethtool_link_settings *settings);
int link_modes_name(struct ethtool_gstrings *strings);
int module_execute(const struct lab_device *device, void *command);

#endif
