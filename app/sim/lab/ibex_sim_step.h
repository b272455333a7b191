/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* How a program under `ibex-sim run --step` drives the adapters. */

#ifndef IBEX_SIM_STEP_H
#define IBEX_SIM_STEP_H

/** Evict CQEs, received data, WQEs and doorbell records from the caches, as DMA would. */
#define IBEX_SIM_STEP_COLD 1u

/**
 * Execute every WQE whose doorbell this process has rung, deliver the packets and write the CQEs.
 * Find it with dlsym(RTLD_DEFAULT, "ibex_sim_step").
 *
 * @return The number of packets sent, plus those received from other processes;
 *         -ENOTSUP without --step; -EINVAL for an unknown flag.
 */
int ibex_sim_step(unsigned int flags);

#endif
