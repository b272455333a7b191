/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Restoring VF settings from a snapshot, after a failed change or a change of the VF count. That
 * includes the settings that other tools made.
 */

#include <stdlib.h>
#include <string.h>

#include "sriov/vf.h"

/* The VF ranges of six settings, and a cause, must fit into one error message. */
#define RANGES_SIZE 32

static uint32_t
reported_fields(const struct ibmgmt_pf *pf, unsigned int vf)
{
	return vf < pf->count ? pf->vfs[vf].config.fields | pf->extras[vf].fields : 0;
}

static bool
differs(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
	const struct rte_ibmgmt_vf_config *config, const struct ibmgmt_vf_extra *extra)
{
	const struct ibmgmt_vf_extra *own = &pf->extras[vf];

	if (field == VF_SPOOFCHK)
		return own->spoofchk != extra->spoofchk;
	if (field == VF_RATE)
		return own->min_rate != extra->min_rate || own->max_rate != extra->max_rate;
	if (field == RTE_IBMGMT_VF_VLAN &&
	    (own->qos != extra->qos || own->qos_is_idle != extra->qos_is_idle ||
	     own->service_tag != extra->service_tag))
		return true;
	return ibmgmt_vf_values_differ(&pf->vfs[vf].config, config, field);
}

uint32_t
ibmgmt_vf_differences(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t fields,
		      const struct rte_ibmgmt_vf_config *config,
		      const struct ibmgmt_vf_extra *extra)
{
	uint32_t differences = 0;

	FOR_EACH_FIELD(field, fields & reported_fields(pf, vf))
		differences |= differs(pf, vf, field, config, extra) ? field : 0;
	return differences;
}

/* Return those of `fields` that differ between the snapshots, or that `now` does not report. */
static uint32_t
still_missing(const struct ibmgmt_pf *old, const struct ibmgmt_pf *now, unsigned int vf,
	      uint32_t fields)
{
	return (fields & ~reported_fields(now, vf)) |
	       ibmgmt_vf_differences(now, vf, fields, &old->vfs[vf].config, &old->extras[vf]);
}

/*
 * Write the old values, and return the fields that the kernel rejected. `code` and `cause` keep the
 * first error, but any other error takes precedence over -EOPNOTSUPP.
 */
static uint32_t
write_old(const struct ibmgmt_pf *old, unsigned int vf, uint32_t fields, int *code,
	  struct rte_ibmgmt_error *cause)
{
	struct rte_ibmgmt_error own;
	uint32_t rejected = 0;

	FOR_EACH_FIELD(field, fields) {
		const int ret = ibmgmt_vf_netlink_write(old, vf, field, &old->vfs[vf].config,
							&old->extras[vf], &own);

		if (ret == 0)
			continue;
		rejected |= field;
		if (*code == 0 || (*code == -EOPNOTSUPP && ret != -EOPNOTSUPP)) {
			*code = ret;
			*cause = own;
		}
	}
	return rejected;
}

/*
 * Restore `count` VFs, starting at `first`. On entry, `missing` holds the fields to restore for
 * each VF, and on return those that were not restored. If the settings cannot be read, all of them
 * are written and the kernel's status is trusted. Returns the error of a rejected write, or 0.
 */
static int
restore(const struct ibmgmt_pf *old, unsigned int first, unsigned int count, uint32_t *missing,
	struct rte_ibmgmt_error *cause)
{
	struct ibmgmt_pf now;
	int ret = 0;

	ibmgmt_pf_read_settings(&old->info, &now, NULL);
	for (unsigned int i = 0, vf = first; i < count; i++, vf++)
		missing[i] =
			write_old(old, vf, still_missing(old, &now, vf, missing[i]), &ret, cause);
	ibmgmt_pf_free(&now);

	/*
	 * Read back, because in switchdev mode mlx5 accepts VLAN 0 with any priority but changes
	 * nothing.
	 */
	ibmgmt_pf_read_settings(&old->info, &now, NULL);
	for (unsigned int i = 0, vf = first; i < count; i++, vf++)
		missing[i] = still_missing(
			old, &now, vf,
			missing[i] | (reported_fields(old, vf) & reported_fields(&now, vf)));
	ibmgmt_pf_free(&now);
	return ret;
}

uint32_t
ibmgmt_vf_restore(const struct ibmgmt_pf *old, unsigned int vf, uint32_t fields)
{
	uint32_t missing = fields & reported_fields(old, vf);
	struct rte_ibmgmt_error cause;

	restore(old, vf, 1, &missing, &cause);
	return fields & (missing | ~reported_fields(old, vf));
}

static const char *
setting_name(uint32_t field)
{
	if (field == VF_SPOOFCHK)
		return "spoofchk";
	return field == VF_RATE ? "rate" : ibmgmt_vf_field_name(field);
}

/* Append the VFs that lack a setting, as in "link of VFs 0-3, 7". */
static void
append_lost_setting(char *text, size_t size, uint32_t field, const uint32_t *missing,
		    unsigned int count)
{
	char ranges[RANGES_SIZE] = "", range[sizeof("4294967295-4294967295")];
	const size_t used = strlen(text);

	for (unsigned int vf = 0; vf < count; vf++) {
		const unsigned int start = vf;

		if ((missing[vf] & field) == 0)
			continue;
		while (vf + 1 < count && (missing[vf + 1] & field) != 0)
			vf++;
		if (vf == start)
			snprintf(range, sizeof(range), "%u", vf);
		else
			snprintf(range, sizeof(range), "%u-%u", start, vf);
		ibmgmt_list_append(ranges, sizeof(ranges), range);
	}
	snprintf(text + used, size - used, "%s%s of VF%s %s", used > 0 ? "; " : "",
		 setting_name(field), strpbrk(ranges, "-,") != NULL ? "s" : "", ranges);
}

int
ibmgmt_vfs_restore(const struct ibmgmt_pf *old, unsigned int count, struct rte_ibmgmt_error *error)
{
	uint32_t *missing = calloc(count + 1, sizeof(*missing)), lost = 0;
	struct rte_ibmgmt_error cause;
	char losses[sizeof(cause.message)] = "";
	int ret;

	if (missing == NULL)
		return ibmgmt_no_memory(error);
	for (unsigned int vf = 0; vf < count; vf++)
		missing[vf] = reported_fields(old, vf);
	ret = restore(old, 0, count, missing, &cause);
	for (unsigned int vf = 0; vf < count; vf++)
		lost |= missing[vf];
	FOR_EACH_FIELD(field, lost)
		append_lost_setting(losses, sizeof(losses), field, missing, count);
	free(missing);
	if (lost == 0)
		return 0;
	return ibmgmt_fail(error, ret != 0 ? ret : -EOPNOTSUPP, "cannot restore %s (%s)", losses,
			   ret != 0 ? cause.message : "the kernel ignores the request");
}
