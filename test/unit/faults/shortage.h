/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Fail one chosen allocation of the driver or the library. meson.build has the linker wrap them. */

#ifndef SHORTAGE_H
#define SHORTAGE_H

#include <stdbool.h>

/* After `skip` good ones, the next fails: of the calling thread's, or else of the others'. */
void shortage_arm(unsigned int skip, bool on_this_thread);
/* Returns whether one has failed. */
bool shortage_end(void);

#endif /* SHORTAGE_H */
