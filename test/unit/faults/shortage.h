/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Fail one chosen allocation of the driver or the library. meson.build has the linker wrap them. */

#ifndef SHORTAGE_H
#define SHORTAGE_H

#include <stdbool.h>

/* Let `skip` allocations succeed and fail the next. Count this thread's, or all other threads'. */
void shortage_arm(unsigned int skip, bool on_this_thread);
/* Disarm, and return whether an allocation was failed. */
bool shortage_end(void);

#endif /* SHORTAGE_H */
