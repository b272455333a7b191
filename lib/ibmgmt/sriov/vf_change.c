/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Changing VFs: their settings, their number and their driver binding.
 *
 * Settings go through rtnetlink. The count is written to the PF's sriov_numvfs file in sysfs
 * (sriov_numvfs_store() in Linux's drivers/pci/iov.c). The kernel accepts any address for a VF,
 * even one that is in use, so the first part of this file validates a change.
 */

#include <string.h>

#include <rte_ibmgmt_mad.h>

#include "device/sysfs.h"
#include "sriov/addresses.h"
#include "sriov/vf.h"

#define MAX_VLAN 4094 /* 4095 is reserved, and on a ConnectX-3 it turns tagging off */
#define ALL_FIELDS (2 * RTE_IBMGMT_VF_PORT_GUID - 1)

/* A search for the present owner of an address that a VF is about to get. */
struct owner_search {
	const struct ibmgmt_pf *pf;
	const struct rte_ibmgmt_vf *vf;
	uint32_t field;
	uint64_t number;
	char value[VF_VALUE_SIZE];
	char owner[ADDRESS_OWNER_SIZE];
};

static int
explain_missing_field(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
		      struct rte_ibmgmt_error *error)
{
	char fields[64] = "";

	if (pf->is_mlx4 && !pf->is_ethernet)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"the VFs of a ConnectX-3's InfiniBand port have no %s to set: VF %u's GUID is an alias, for 'ibex guid set %s %u'",
			ibmgmt_vf_field_name(field), vf, pf->info.name, vf + 1);
	FOR_EACH_FIELD(each, ibmgmt_pf_fields(pf))
		ibmgmt_list_append(fields, sizeof(fields), ibmgmt_vf_field_name(each));
	return ibmgmt_fail(error, -ENOTSUP, "the VFs of %s have no %s: choose from %s",
			   pf->info.name, ibmgmt_vf_field_name(field), fields);
}

static int
check_values(const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error)
{
	const uint32_t fields = config->fields;

	if ((fields & RTE_IBMGMT_VF_MAC) && rte_is_multicast_ether_addr(&config->mac))
		return ibmgmt_fail(error, -EINVAL,
				   "that MAC is a group's: make its first byte even");
	if ((fields & RTE_IBMGMT_VF_VLAN) && config->vlan > MAX_VLAN)
		return ibmgmt_fail(error, -EINVAL, "there is no VLAN %u: they run from 1 to %d",
				   config->vlan, MAX_VLAN);
	if ((fields & RTE_IBMGMT_VF_LINK) && config->link > RTE_IBMGMT_VF_LINK_DISABLE)
		return ibmgmt_fail(error, -EINVAL, "there is no link state %u", config->link);
	if (((fields & RTE_IBMGMT_VF_NODE_GUID) && config->node_guid == UINT64_MAX) ||
	    ((fields & RTE_IBMGMT_VF_PORT_GUID) && config->port_guid == UINT64_MAX))
		return ibmgmt_fail(error, -EINVAL,
				   "a GUID of all ones is reserved: choose another");
	return 0;
}

/*
 * A function may use one GUID for both its node and its port, but two functions may share neither,
 * so a GUID is compared with both.
 */
static bool
has_address(const struct rte_ibmgmt_vf_config *addresses, const struct owner_search *search)
{
	const uint32_t compared_fields = search->field == RTE_IBMGMT_VF_MAC ?
						 RTE_IBMGMT_VF_MAC :
						 RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID;
	char text[VF_VALUE_SIZE];

	FOR_EACH_FIELD(field, compared_fields)
		if (strcmp(ibmgmt_vf_value_text(addresses, field, text), search->value) == 0)
			return true;
	return false;
}

/* The VF itself is no rival: it may have the address on its other port, or be using it already. */
static void
record_owner(const struct ibmgmt_address *address, void *arg)
{
	struct owner_search *search = arg;
	const bool own = address->holder == IBMGMT_HOLDER_VF ?
				 strcmp(address->port->device, search->pf->info.device) == 0 &&
					 address->number == search->vf - search->pf->vfs :
				 strcmp(address->port->device, search->vf->device) == 0;

	if (address->value == search->number && !own && search->owner[0] == '\0')
		ibmgmt_address_owner(address, search->owner);
}

static bool
find_among_vfs(const struct ibmgmt_pf *pf, struct owner_search *search)
{
	for (unsigned int i = 0; i < pf->count; i++) {
		if (&pf->vfs[i] != search->vf && has_address(&pf->vfs[i].config, search)) {
			snprintf(search->owner, sizeof(search->owner), "VF %u", i);
			return true;
		}
	}
	return false;
}

/* Ask the SA for a port with this GUID. If no SA answers, the GUID is assumed to be free. */
static bool
find_on_fabric(const struct ibmgmt_pf *pf, struct owner_search *search)
{
	const struct rte_ibmgmt_vf_config own = {.port_guid = search->vf->active_port_guid};
	struct rte_ibmgmt_dest dest;

	if (search->field == RTE_IBMGMT_VF_MAC || has_address(&own, search) ||
	    has_address(&search->vf->config, search) ||
	    rte_ibmgmt_dest_parse(pf->port, search->value, &dest, NULL) != 0)
		return false;
	snprintf(search->owner, sizeof(search->owner), "the fabric's port at LID %u", dest.lid);
	return true;
}

static int
check_unique(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	     uint32_t field, struct rte_ibmgmt_error *error)
{
	const enum ibmgmt_address_kind kind =
		field == RTE_IBMGMT_VF_MAC ? IBMGMT_ADDRESS_MAC : IBMGMT_ADDRESS_GUID;
	struct owner_search search = {.pf = pf, .vf = &pf->vfs[vf], .field = field};
	int ret = 0;

	if (field == RTE_IBMGMT_VF_MAC)
		search.number = ibmgmt_mac_value(&config->mac);
	else
		search.number =
			field == RTE_IBMGMT_VF_NODE_GUID ? config->node_guid : config->port_guid;
	if (search.number == 0)
		return 0;
	ibmgmt_vf_value_text(config, field, search.value);
	if (!find_among_vfs(pf, &search)) {
		ibmgmt_each_port_address(kind, record_owner, &search);
		ret = ibmgmt_each_vf_address(kind, record_owner, &search, error);
	}
	if (search.owner[0] == '\0' && (ret != 0 || !find_on_fabric(pf, &search)))
		return ret;
	return ibmgmt_fail(error, -EADDRINUSE, "%s %s is a duplicate: %s has it. Choose another",
			   ibmgmt_vf_field_name(field), search.value, search.owner);
}

static int
check_config(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	     struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_vf_check_port(pf, vf, error);

	if (ret != 0)
		return ret;
	if ((config->fields & ~ALL_FIELDS) != 0)
		return ibmgmt_fail(error, -EINVAL, "0x%x names unknown settings", config->fields);
	FOR_EACH_FIELD(field, config->fields & ~ibmgmt_pf_fields(pf))
		return explain_missing_field(pf, vf, field, error);
	if (pf->info.netdev[0] == '\0')
		return ibmgmt_fail(
			error, -ENODEV,
			"VFs are set through the interface of %s, which has none in this network namespace%s",
			pf->info.name, pf->is_ethernet ? "" : ": run 'modprobe ib_ipoib'");
	/* mlx4 rejects this case with EPERM, which would look like a missing privilege. */
	if (pf->is_mlx4 && pf->extras[vf].spoofchk && (config->fields & RTE_IBMGMT_VF_MAC) != 0 &&
	    rte_is_zero_ether_addr(&config->mac))
		return ibmgmt_fail(
			error, -EINVAL,
			"a ConnectX-3 checks for spoofing only with a MAC: first run 'ip link set %s vf %u spoofchk off'",
			pf->info.netdev, vf);
	ret = check_values(config, error);
	FOR_EACH_FIELD(field, config->fields & VF_ADDRESSES)
		ret = ret ?: check_unique(pf, vf, config, field, error);
	return ret;
}

/* Serializes changes, each from its validation to its read-back. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;

/* A new VLAN ID keeps the old priority and protocol. Removing the tag clears them. */
static struct ibmgmt_vf_extra
updated_extra(const struct ibmgmt_vf_extra *old, const struct rte_ibmgmt_vf_config *config)
{
	if (config->vlan == 0)
		return (struct ibmgmt_vf_extra){0};
	return (struct ibmgmt_vf_extra){.qos = old->qos, .service_tag = old->service_tag};
}

/* Write the settings one by one, and add each that the kernel accepts to `done`. */
static int
write_fields(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	     uint32_t *done, struct rte_ibmgmt_error *failure)
{
	const struct ibmgmt_vf_extra extra = updated_extra(&pf->extras[vf], config);
	struct rte_ibmgmt_error cause;

	FOR_EACH_FIELD(field, config->fields) {
		const int ret = ibmgmt_vf_netlink_write(pf, vf, field, config, &extra, &cause);

		if (ret != 0)
			return ibmgmt_fail(failure, ret, "cannot set %s of VF %u of %s (%s)",
					   ibmgmt_vf_field_name(field), vf, pf->info.name,
					   cause.message);
		*done |= field;
	}
	return 0;
}

/* Verify the fields that the kernel reports. Before Linux 5.5 it accepts GUIDs but omits them. */
static int
read_back(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	  uint32_t fields, struct rte_ibmgmt_error *failure)
{
	const struct ibmgmt_vf_extra extra = updated_extra(&pf->extras[vf], config);
	char text[VF_VALUE_SIZE];
	struct ibmgmt_pf now;
	int ret = ibmgmt_pf_read_settings(&pf->info, &now, failure);

	if (ret == 0 && vf >= now.count)
		ret = ibmgmt_fail(failure, -ENODEV, "VF %u of %s has gone", vf, pf->info.name);
	FOR_EACH_FIELD(field, ibmgmt_vf_differences(&now, vf, fields, config, &extra))
		ret = ibmgmt_fail(failure, -EIO, "%s of VF %u of %s reads back as %s",
				  ibmgmt_vf_field_name(field), vf, pf->info.name,
				  ibmgmt_vf_value_text(&now.vfs[vf].config, field, text));
	ibmgmt_pf_free(&now);
	return ret;
}

/*
 * Roll a failed change back. The setting that failed is restored too, because mlx5 stores the new
 * value before its last step, which can still fail.
 */
static int
undo_fields(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t requested, uint32_t done,
	    int code, const struct rte_ibmgmt_error *failure, struct rte_ibmgmt_error *error)
{
	const uint32_t missing =
		ibmgmt_vf_restore(pf, vf, done | (requested & pf->vfs[vf].config.fields));
	char undone[64] = "", not_undone[64] = "";

	FOR_EACH_FIELD(field, done | missing)
		ibmgmt_list_append((missing & field) != 0 ? not_undone : undone, sizeof(undone),
				   ibmgmt_vf_field_name(field));
	if (not_undone[0] != '\0')
		return ibmgmt_fail(error, code, "%s: the change of %s could not be undone",
				   failure->message, not_undone);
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
	int ret = write_fields(pf, vf, config, &done, &failure);

	if (ret == 0)
		ret = read_back(pf, vf, config, done, &failure);
	return ret == 0 ? 0 : undo_fields(pf, vf, config->fields, done, ret, &failure, error);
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
		ret = check_config(&pf, vf, config, error);
	if (ret == 0)
		ret = apply(&pf, vf, config, error);
	pthread_mutex_unlock(&change_lock);
	ibmgmt_pf_free(&pf);
	return ret;
}

/* Unbinding a VF from VFIO would block until its user, perhaps a virtual machine, releases it. */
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
	/*
	 * Only Ethernet needs the netdev here. On InfiniBand, mlx5_core restores the settings
	 * itself, in sriov_restore_guids().
	 */
	if (pf->is_ethernet && pf->info.netdev[0] == '\0' && count != 0 && pf->count != 0)
		return ibmgmt_fail(
			error, -ENODEV,
			"%s has no interface in this network namespace, so its VFs' settings would be lost: run this where the interface is, or set the count to 0 first",
			pf->info.name);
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
				   pf->info.name, count, strerror(-ret), ibmgmt_sysfs_hint(ret));
	ibmgmt_sysfs_uint(&now, SYSFS_PCI "/sriov_numvfs", pf->info.pci_address);
	if (now != count)
		return ibmgmt_fail(failure, -EIO, "%s made %" PRIu64 " VFs, not %u", pf->info.name,
				   now, count);
	return 0;
}

/* Create the VFs, and restore their settings from `pf`, the snapshot from before the change. */
static int
make_vfs(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *failure)
{
	const unsigned int kept = RTE_MIN(count, pf->count);
	const int ret = write_count(pf, count, failure);

	return ret != 0 || kept == 0 ? ret : ibmgmt_vfs_restore(pf, kept, failure);
}

/* The kernel changes the count only from or to 0. After a failure, go back to the old count. */
static int
change_count(const struct ibmgmt_pf *pf, unsigned int count, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_error failure, second;
	uint64_t now = 0;
	int ret = write_count(pf, 0, &failure);

	if (ret == 0)
		ret = make_vfs(pf, count, &failure);
	if (ret == 0)
		return 0;
	ibmgmt_sysfs_uint(&now, SYSFS_PCI "/sriov_numvfs", pf->info.pci_address);
	if (now == pf->count)
		return ibmgmt_fail(error, ret, "%s: nothing was changed", failure.message);
	/* A rollback would not help: an unsupported setting would fail for the old count too. */
	if (now == count && ret == -EOPNOTSUPP)
		return ibmgmt_fail(error, ret, "%s has %u VFs now, and some lack a setting: %s",
				   pf->info.name, count, failure.message);
	if (write_count(pf, 0, &second) != 0 || make_vfs(pf, pf->count, &second) != 0)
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
	ibmgmt_pf_free(&pf);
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
			pf->info.name, driver, strerror(-ret), ibmgmt_sysfs_hint(ret));
	ret = ibmgmt_sysfs_write(vf->pci_address, "bus/pci/drivers/%s/bind", driver);
	if (ret != 0)
		return ibmgmt_fail(
			error, ret,
			"cannot bind VF %u of %s to %s (%s; %s): it has no driver until it is rebound",
			number, pf->info.name, driver, strerror(-ret),
			ret == -ENODEV ?
				"see driver_override and sriov_drivers_autoprobe in sysfs" :
				ibmgmt_sysfs_hint(ret));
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
	ibmgmt_pf_free(&pf);
	return ret;
}
