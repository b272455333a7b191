/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An open file of the modelled kernel. The preload library maps descriptors to these. */

#ifndef IBEX_SIM_FILE_H
#define IBEX_SIM_FILE_H

#include <errno.h>
#include <sys/types.h>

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
	unsigned int duplicates; /* how many more descriptors dup() has made */
	dev_t node; /* the device number for fstat(), or 0 if it is no device */
	ino_t inode;
	pid_t owner;
};

#endif
