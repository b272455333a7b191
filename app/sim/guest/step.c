/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* ibex_sim_step() for the programs of a guest, into which `--real-kernel --step` preloads it. */

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

#include "ibex_sim_step.h"
#include "lab/bus.h"

/* The emulated guest has no caches, so a cold step is like any other. */
int
ibex_sim_step(unsigned int flags)
{
	int32_t packets;
	int fd;

	if (flags & ~IBEX_SIM_STEP_COLD)
		return -EINVAL;
	fd = open(VMD_CONFIG_FILE, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -ENOTSUP;
	if (pread(fd, &packets, sizeof(packets), STEP_REGISTER) != sizeof(packets))
		packets = -ENOTSUP;
	close(fd);
	return packets;
}
