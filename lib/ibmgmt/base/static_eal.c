/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Stop a program that links DPDK statically and loads the shared ibex, and tell it why. Only the
 * shared library has this file.
 *
 * The shared ibex brings a second DPDK into such a program, whose constructors panic with "Cannot
 * initialize tailq". They run before any constructor of ibex, so the check is the resolver of an
 * indirect function, which the dynamic linker calls earlier, while it relocates this library.
 */

#include <stdlib.h>
#include <unistd.h>

#include <rte_common.h>

/* The shared EAL hides this, but libdpdk.pc has a static program export all of its symbols. */
extern int eal_plugins_init(void) __attribute__((weak));

typedef void (*procedure_t)(void);

static __rte_used procedure_t
refuse_static_eal(void)
{
	static const char message[] =
		"ibex: this program links DPDK statically, so it cannot load the shared ibex. "
		"Leave out -d, and link the program with `pkg-config --static --libs libibex`.\n";

	/* The C library may not be initialized yet, so this makes only system calls. */
	if (eal_plugins_init != NULL) {
		__rte_unused ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

		_exit(EXIT_FAILURE);
	}
	return NULL;
}

static void never_called(void) __attribute__((ifunc("refuse_static_eal")));

/* This pointer is the relocation for which the resolver runs. */
static __rte_used const procedure_t relocation = never_called;
