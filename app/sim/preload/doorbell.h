/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The two doorbell callbacks of struct device_host. */

#ifndef IBEX_SIM_DOORBELL_H
#define IBEX_SIM_DOORBELL_H

#include "device/objects.h"

uint16_t doorbell_poll(struct qp *qp);
void doorbell_reset(struct qp *qp);

#endif
