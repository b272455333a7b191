/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * How the library hooks libc functions, and its table of the descriptors that belong to the model.
 */

#ifndef IBEX_SIM_FILES_H
#define IBEX_SIM_FILES_H

#include <dlfcn.h>
#include <errno.h>
#include <sys/types.h>

#include "kernel/file.h"
#include "kernel/sysfs/attributes.h"

#define EXPORT __attribute__((visibility("default")))

/*
 * Replace a libc function. The asm label sets the symbol's name, so that libc's headers cannot
 * redirect it, as they do from open to open64.
 */
#define HOOK(type, name, ...) \
	EXPORT type hook_##name(__VA_ARGS__) __asm__(#name); \
	type hook_##name(__VA_ARGS__)

/* The real function behind a hook. */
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

/* Convert a negative errno to libc's convention of -1 and `errno`. */
static inline long
libc_result(long result)
{
	if (result >= 0)
		return result;
	errno = -result;
	return -1;
}

/* Returns the file's descriptor. On failure, it closes the descriptor and releases the file. */
int file_register(struct file *file, int open_flags);
struct file *file_find(int fd);

/*
 * These return a descriptor or a negative errno. stdio reads a stream without calling the hooks, so
 * a stream gets the value that the attribute has when it is opened.
 */
int attribute_open(const struct attribute_stub *stub, int flags, bool stream);
int attribute_open_to_store(int fd, const struct attribute_stub *stub, int flags);
int uverbs_node_open(struct lab_device *device, int flags);
int fwctl_node_open(struct lab_device *device, int flags);
int umad_node_open(struct lab_device *device, int flags);
int issm_node_open(struct lab_device *device, int flags);
/* Open the umad or issm node with this number, which belongs to an SMI sub-device. */
int plane_node_open(unsigned int number, bool issm, int flags);

#endif
