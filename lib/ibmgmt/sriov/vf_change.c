/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Changing VFs: their settings, their number and their driver. */

#include <stdlib.h>
#include <string.h>

#include "device/sysfs.h"
#include "sriov/vf.h"

/* A change holds this from its check to its read-back. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;

/* Write settings in their order. Each that the kernel took is added to `done`. */
static int
write_fields(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	     uint32_t fields, uint32_t *done, struct rte_ibmgmt_error *failure)
{
	struct rte_ibmgmt_error cause;

	FOR_EACH_FIELD(field, fields) {
		const int ret = ibmgmt_vf_netlink_write(pf, vf, field, config, &cause);

		if (ret != 0)
			return ibmgmt_fail(failure, ret, "cannot set %s of VF %u of %s (%s)",
					   ibmgmt_vf_field_name(field), vf, pf->info.name,
					   cause.message);
		*done |= field;
	}
	return 0;
}

/* Kernels before 5.5 take GUIDs but do not report them. */
static int
read_back(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	  uint32_t fields, struct rte_ibmgmt_error *failure)
{
	char text[VF_VALUE_SIZE];
	struct ibmgmt_pf now;
	int ret = ibmgmt_pf_read_with(pf->port, vf, &now, failure);

	FOR_EACH_FIELD(field, ret == 0 ? fields & now.vfs[vf].config.fields : 0)
		if (ibmgmt_vf_values_differ(&now.vfs[vf].config, config, field))
			ret = ibmgmt_fail(failure, -EIO, "%s of VF %u of %s reads back as %s",
					  ibmgmt_vf_field_name(field), vf, pf->info.name,
					  ibmgmt_vf_value_text(&now.vfs[vf].config, field, text));
	free(now.vfs);
	return ret;
}

static int
undo_fields(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t done, int code,
	    const struct rte_ibmgmt_error *failure, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_vf_config *old = &pf->vfs[vf].config;
	char undone[64] = "", stuck[64] = "";

	FOR_EACH_FIELD(field, done) {
		const bool restored = (old->fields & field) != 0 &&
				      ibmgmt_vf_netlink_write(pf, vf, field, old, NULL) == 0;

		ibmgmt_list_append(restored ? undone : stuck, sizeof(undone),
				   ibmgmt_vf_field_name(field));
	}
	if (stuck[0] != '\0')
		return ibmgmt_fail(error, code, "%s: the change of %s could not be undone",
				   failure->message, stuck);
	if (undone[0] != '\0')
		return ibmgmt_fail(error, code, "%s: the change of %s was undone", failure->message,
				   undone);
	return ibmgmt_fail(error, code, "%s: nothing was changed", failure->message);
}

static int
apply(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
      struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_error failure;
	uint32_t done = 0;
	int ret = write_fields(pf, vf, config, config->fields, &done, &failure);

	if (ret == 0)
		ret = read_back(pf, vf, config, done, &failure);
	return ret == 0 ? 0 : undo_fields(pf, vf, done, ret, &failure, error);
}

int
rte_ibmgmt_vf_set(struct rte_ibmgmt_port *port, unsigned int vf,
		  const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_pf pf;
	int ret;

	pthread_mutex_lock(&change_lock);
	ret = ibmgmt_pf_read_with(port, vf, &pf, error);
	if (ret == 0)
		ret = ibmgmt_vf_check(&pf, vf, config, error);
	if (ret == 0)
		ret = apply(&pf, vf, config, error);
	pthread_mutex_unlock(&change_lock);
	free(pf.vfs);
	return ret;
}

/* The kernel would wait for its user, a virtual machine perhaps, to let go. */
static int
check_not_passed_through(const struct ibmgmt_pf *pf, unsigned int number,
			 struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_vf *vf = &pf->vfs[number];

	if (strstr(vf->driver, "vfio") == NULL)
		return 0;
	return ibmgmt_fail(
		error, -EBUSY,
		"VF %u of %s is bound to %s, so a guest may be using it: first run 'dpdk-devbind.py -u %s'",
		number, pf->info.name, vf->driver, vf->pci_address);
}

static int
check_count(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *error)
{
	int ret = 0;

	if (pf->is_mlx4)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"a ConnectX-3 gets its VFs when its driver loads: reload mlx4_core with num_vfs=%u",
			count);
	if (count > pf->limit)
		return ibmgmt_fail(
			error, -ERANGE,
			"%s can have %u VFs: for more, run 'mstconfig -d %s set NUM_OF_VFS=%u' and reboot",
			pf->info.name, pf->limit, pf->info.pci_address, count);
	for (unsigned int i = 0; i < pf->count && ret == 0; i++)
		ret = check_not_passed_through(pf, i, error);
	return ret;
}

static int
write_count(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *failure)
{
	char text[sizeof("4294967295")];
	uint64_t now = 0;
	int ret;

	snprintf(text, sizeof(text), "%u", count);
	ret = ibmgmt_sysfs_write(text, SYSFS_PCI "/sriov_numvfs", pf->info.pci_address);
	if (ret != 0)
		return ibmgmt_fail(failure, ret, "cannot set the VF count of %s to %u (%s; %s)",
				   pf->info.name, count, strerror(-ret), ibmgmt_sysfs_cure(ret));
	ibmgmt_sysfs_uint(&now, SYSFS_PCI "/sriov_numvfs", pf->info.pci_address);
	if (now != count)
		return ibmgmt_fail(failure, -EIO, "%s made %" PRIu64 " VFs, not %u", pf->info.name,
				   now, count);
	return 0;
}

/* The kernel goes from one count to another only by way of 0. `pf` is as it was before. */
static int
remake_vfs(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *failure)
{
	static const struct rte_ibmgmt_vf_config fresh;
	int ret = write_count(pf, 0, failure);

	if (ret == 0)
		ret = write_count(pf, count, failure);
	for (unsigned int i = 0; i < RTE_MIN(count, pf->count) && ret == 0; i++) {
		const struct rte_ibmgmt_vf_config *old = &pf->vfs[i].config;
		uint32_t wanted = 0, done = 0;

		FOR_EACH_FIELD(field, old->fields)
			wanted |= ibmgmt_vf_values_differ(old, &fresh, field) ? field : 0;
		ret = write_fields(pf, i, old, wanted, &done, failure);
	}
	return ret;
}

static int
change_count(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_error failure, second;
	uint64_t now = 0;
	int ret = remake_vfs(pf, count, &failure);

	if (ret == 0)
		return 0;
	ibmgmt_sysfs_uint(&now, SYSFS_PCI "/sriov_numvfs", pf->info.pci_address);
	if (now == pf->count)
		return ibmgmt_fail(error, ret, "%s: nothing was changed", failure.message);
	if (remake_vfs(pf, pf->count, &second) != 0)
		return ibmgmt_fail(error, ret, "%s, and that could not be undone: %s",
				   failure.message, second.message);
	return ibmgmt_fail(error, ret, "%s: it has %u VFs again, with their settings",
			   failure.message, pf->count);
}

int
rte_ibmgmt_vf_count_set(struct rte_ibmgmt_port *port, unsigned int count,
			struct rte_ibmgmt_error *error)
{
	struct ibmgmt_pf pf;
	int ret;

	pthread_mutex_lock(&change_lock);
	ret = ibmgmt_pf_read(port, &pf, error);
	if (ret == 0 && count != pf.count)
		ret = check_count(&pf, count, error) ?: change_count(&pf, count, error);
	pthread_mutex_unlock(&change_lock);
	free(pf.vfs);
	return ret;
}

static int
rebind(const struct ibmgmt_pf *pf, unsigned int number, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_vf *vf = &pf->vfs[number];
	const char *driver = vf->driver[0] != '\0' ? vf->driver : pf->driver;
	int ret = 0;

	if (vf->driver[0] != '\0')
		ret = ibmgmt_sysfs_write(vf->pci_address, "bus/pci/drivers/%s/unbind", driver);
	if (ret != 0)
		return ibmgmt_fail(
			error, ret,
			"cannot unbind VF %u of %s from %s (%s; %s): nothing was changed", number,
			pf->info.name, driver, strerror(-ret), ibmgmt_sysfs_cure(ret));
	ret = ibmgmt_sysfs_write(vf->pci_address, "bus/pci/drivers/%s/bind", driver);
	if (ret != 0)
		return ibmgmt_fail(
			error, ret,
			"cannot bind VF %u of %s to %s (%s; %s): it has no driver until it is rebound",
			number, pf->info.name, driver, strerror(-ret),
			ret == -ENODEV ?
				"see driver_override and sriov_drivers_autoprobe in sysfs" :
				ibmgmt_sysfs_cure(ret));
	return 0;
}

int
rte_ibmgmt_vf_rebind(struct rte_ibmgmt_port *port, unsigned int vf, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_pf pf;
	int ret;

	pthread_mutex_lock(&change_lock);
	ret = ibmgmt_pf_read_with(port, vf, &pf, error);
	if (ret == 0)
		ret = check_not_passed_through(&pf, vf, error) ?: rebind(&pf, vf, error);
	pthread_mutex_unlock(&change_lock);
	free(pf.vfs);
	return ret;
}
