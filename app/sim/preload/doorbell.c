/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Send doorbells. A UAR is ordinary memory here, so a write to it cannot be trapped and the device
 * polls. By default it polls only the doorbell record. With --strict-doorbell it also waits for the
 * write to the UAR, as hardware does.
 */

#include <time.h>

#include "device/datapath.h"
#include "preload/doorbell.h"

#define UAR_HALVES (2 * UAR_REGISTERS)
#define MISSING_DOORBELL_NS 1000000000

static uint64_t *
uar_half(const struct uar *uar, unsigned int half)
{
	return (uint64_t *)(uar->page + UAR_FIRST_REGISTER + half * BF_REGISTER_BYTES / 2);
}

/* If this half of a register holds a doorbell for the QP, clear it and return true. */
static bool
take_doorbell(const struct qp *qp, unsigned int half, struct wqe_id *id)
{
	uint64_t value = __atomic_load_n(uar_half(qp->uar, half), __ATOMIC_ACQUIRE);

	*id = wqe_read_id(&value);
	if (id->qpn != qp->number)
		return false;
	/* The exchange fails if a newer doorbell has arrived. The next pass then takes that one. */
	__atomic_compare_exchange_n(uar_half(qp->uar, half), &value, 0, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
	return true;
}

void
doorbell_reset(struct qp *qp)
{
	struct wqe_id id;

	qp->doorbell_index = 0;
	for (unsigned int half = 0; half < UAR_HALVES; half++)
		take_doorbell(qp, half, &id);
}

static void
watch_for_missing_doorbell(struct qp *qp)
{
	struct timespec now;
	uint64_t now_ns;

	if (dbrec_read(qp->sq.dbrec) == qp->doorbell_index) {
		qp->doorbell_missing_since_ns = 0;
		return;
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	now_ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
	if (qp->doorbell_missing_since_ns == 0)
		qp->doorbell_missing_since_ns = now_ns;
	if (now_ns - qp->doorbell_missing_since_ns > MISSING_DOORBELL_NS)
		send_warn_once(&qp->sq, "WQEs wait: no doorbell for them was written to the UAR");
}

uint16_t
doorbell_poll(struct qp *qp)
{
	struct wqe_id id;

	/*
	 * When queues share a register, one queue's doorbell can overwrite another's before the
	 * model polls it. Only the doorbell record is reliable then.
	 */
	if (!lab->options.strict_doorbell || qp->uar->send_queues > UAR_REGISTERS) {
		qp->doorbell_index = dbrec_read(qp->sq.dbrec);
		return qp->doorbell_index;
	}
	for (unsigned int half = 0; half < UAR_HALVES; half++) {
		uint16_t produced;

		if (!take_doorbell(qp, half, &id))
			continue;
		produced = dbrec_read(qp->sq.dbrec);
		if ((uint16_t)(produced - id.index - 1) >= qp->sq.entries * 2) {
			send_warn_once(
				&qp->sq,
				"the doorbell names a WQE that the doorbell record does not cover");
			continue;
		}
		qp->doorbell_index = produced;
		qp->doorbell_missing_since_ns = 0;
	}
	watch_for_missing_doorbell(qp);
	return qp->doorbell_index;
}
