/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands of `ibex-sim ctl` for the InfiniBand fabric. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "kernel/mad/umad.h"
#include "kernel/sysfs/sysfs.h"
#include "lab/planes.h"
#include "launcher/control.h"

#define MAX_DELAY_US 60000000

static const char *const kind_names[] = {
	[KIND_SMP] = "smp",	[KIND_SA] = "sa",   [KIND_PMA] = "pma",
	[KIND_OTHER] = "other", [KIND_ANY] = "any",
};

static int
await_manager(void)
{
	return manager_is_running() ? -EINPROGRESS : 0;
}

static void
restart_manager(void)
{
	manager_enable(false);
	manager_update();
	manager_enable(true);
	manager_update();
}

int
control_sm(const struct target *target, char **words, FILE *out)
{
	enum {
		STOP,
		START,
		RESTART,
		SWEEP,
		WAIT
	};
	static const char *const actions[] = {"stop", "start", "restart", "sweep", "wait"};
	int action = word_choose(words[0], actions, ARRAY_SIZE(actions), "action", out);

	(void)target;
	if (action == STOP || action == START) {
		manager_enable(action == START);
		manager_update();
	} else if (action == RESTART) {
		restart_manager();
	} else if (action == SWEEP) {
		manager_sweep();
	}
	return action < 0 ? action : action == STOP ? 0 : -EINPROGRESS;
}

int
control_lid(const struct target *target, char **words, FILE *out)
{
	const struct lab_port *own = node_of(target->device)->end_port->shared;
	uint64_t lid;

	if (word_number(words[0], UINT16_MAX, &lid, "a LID", out) < 0)
		return -EINVAL;
	if (lid == 0 || lid >= FIRST_MULTICAST_LID || lid % (1u << own->lmc) != 0) {
		fprintf(out, "ibex-sim: a port's LID is a multiple of %u from 1 to 0x%x\n",
			1u << own->lmc, FIRST_MULTICAST_LID - 1);
		return -EINVAL;
	}
	for (unsigned int i = 0; i <= LAB_DEVICES; i++) {
		const struct lab_device *device = i < LAB_DEVICES ? &lab->devices[i] : NULL;
		const struct lab_port *port = node_of(device)->end_port->shared;

		if (port != own && port_owns_lid(port, lid)) {
			fprintf(out, "ibex-sim: %s has LID %" PRIu64 ": choose a free one\n",
				device != NULL ? device->name : "switch", lid);
			return -EINVAL;
		}
	}
	manager_assign_lid(target->device, lid);
	if (manager_is_running())
		restart_manager();
	return await_manager();
}

int
control_partitions(const struct target *target, char **words, FILE *out)
{
	int result = manager_set_partitions(words[0], out);

	(void)target;
	if (result < 0)
		return result;
	manager_sweep();
	return await_manager();
}

int
control_pkeys(const struct target *target, char **words, FILE *out)
{
	struct port *port = node_of(target->device)->end_port;
	uint16_t pkeys[PORT_PKEYS] = {0};

	for (unsigned int i = 0; words[i] != NULL; i++) {
		char hexadecimal[32];
		uint64_t pkey;

		snprintf(hexadecimal, sizeof(hexadecimal), "%s%s",
			 strncasecmp(words[i], "0x", 2) == 0 ? "" : "0x", words[i]);
		if (word_number(hexadecimal, UINT16_MAX, &pkey, "a P_Key", out) < 0)
			return -EINVAL;
		pkeys[i] = pkey;
	}
	sma_set_pkeys(port, pkeys);
	if (port->peer != NULL)
		sma_set_pkeys(port->peer, pkeys);
	return 0;
}

static int
choose_rate(const char *word, const struct rate *table, size_t count, const char *what, FILE *out)
{
	const char *names[SPEEDS];
	int index;

	for (size_t i = 0; i < count; i++)
		names[i] = table[i].name;
	index = word_choose(word, names, count, what, out);
	return index < 0 ? index : (int)table[index].code;
}

int
control_link(const struct target *target, char **words, FILE *out)
{
	int width = choose_rate(words[0], widths, WIDTHS, "width", out);
	int speed = width < 0 ? width : choose_rate(words[1], speeds, SPEEDS, "speed", out);

	if (speed < 0)
		return speed;
	target->device->model.width = width;
	target->device->model.speed = speed;
	port_retrain(node_of(target->device)->end_port);
	return 0;
}

int
control_description(const struct target *target, char **words, FILE *out)
{
	struct node *node = node_of(target->device);
	size_t length = strlen(words[0]);

	if (length > DESCRIPTION_BYTES) {
		fprintf(out, "ibex-sim: a description holds %d bytes, and this one has %zu\n",
			DESCRIPTION_BYTES, length);
		return -EINVAL;
	}
	memset(node->description, 0, DESCRIPTION_BYTES);
	memcpy(node->description, words[0], length);
	sma_report_local_change(node, true);
	return 0;
}

/*
 * This does what `rdma dev add NAME type SMI parent DEV` and `rdma dev delete NAME` do in newer
 * iproute2.
 */
int
control_smi(const struct target *target, char **words, FILE *out)
{
	struct lab_device *device = target->device;
	int result;

	if (!lab_has_planes(device) || !lab_device_present(device)) {
		fprintf(out, "ibex-sim: %s has no planes: run with --profile %s=cx8\n",
			device->name, device->name);
		return -EINVAL;
	}
	if (word_equals(words[0], "none")) {
		sysfs_remove_smi_device(device);
		agents_end_smi(node_of(device));
		return 0;
	}
	if (!isalpha((unsigned char)words[0][0]) || strchr(words[0], '/') != NULL)
		result = -EINVAL;
	else
		result = sysfs_add_smi_device(device, words[0]);
	if (result < 0)
		fprintf(out, "ibex-sim: cannot add the SMI device '%s' to %s: %s\n", words[0],
			device->name, strerror(-result));
	return result;
}

static int
set_fault(struct mad_fault *fault, char **words, FILE *out)
{
	int kind = KIND_ANY;
	uint64_t count = NEVER;

	if (!word_equals(words[0], "all") &&
	    word_number(words[0], UINT32_MAX, &count, "COUNT, unless all,", out) < 0)
		return -EINVAL;
	if (words[1] != NULL)
		kind = word_choose(words[1], kind_names, ARRAY_SIZE(kind_names), "class", out);
	if (kind < 0)
		return kind;
	*fault = (struct mad_fault){count, kind};
	return 0;
}

int
control_drop_mads(const struct target *target, char **words, FILE *out)
{
	return set_fault(&node_of(target->device)->drop, words, out);
}

int
control_busy_mads(const struct target *target, char **words, FILE *out)
{
	return set_fault(&node_of(target->device)->busy, words, out);
}

int
control_delay_mads(const struct target *target, char **words, FILE *out)
{
	uint64_t delay_us;

	(void)target;
	if (word_number(words[0], MAX_DELAY_US, &delay_us, "MICROSECONDS", out) < 0)
		return -EINVAL;
	transit_delay_ns = delay_us * 1000;
	return 0;
}

int
control_mads(const struct target *target, char **words, FILE *out)
{
	const struct node *node = node_of(target->device);

	(void)words;
	for (unsigned int kind = 0; kind < MAD_KINDS; kind++)
		fprintf(out, "%s_sent %" PRIu64 "\n%s_received %" PRIu64 "\n", kind_names[kind],
			node->sent[kind], kind_names[kind], node->received[kind]);
	return 0;
}
