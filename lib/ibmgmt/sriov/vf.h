/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Internal interface between the parts of VF management. */

#ifndef IBMGMT_VF_H
#define IBMGMT_VF_H

#include <rte_ibmgmt_sriov.h>

#include "device/port.h"

#define SYSFS_PCI "bus/pci/devices/%s"
#define VF_COUNTERS (RTE_IBMGMT_VF_TX_DROPPED + 1)
#define VF_VALUE_SIZE 24
#define VF_ADDRESSES (RTE_IBMGMT_VF_MAC | RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID)

/* Settings that the API cannot change, but must preserve. They extend rte_ibmgmt_vf_field. */
#define VF_SPOOFCHK (RTE_IBMGMT_VF_PORT_GUID << 1)
#define VF_RATE (RTE_IBMGMT_VF_PORT_GUID << 2)

/* The kernel's settings for a VF that rte_ibmgmt_vf_config lacks. A change must preserve them. */
struct ibmgmt_vf_extra {
	uint32_t fields; /* VF_SPOOFCHK and VF_RATE, if the kernel reports them */
	uint8_t qos; /* the VLAN priority; it and the next two are written with the VLAN ID */
	bool qos_is_idle; /* tagging is off, but mlx4 still holds a priority for the VF */
	bool service_tag; /* the tag is 802.1ad, not 802.1Q */
	bool spoofchk;
	uint32_t min_rate;
	uint32_t max_rate;
	uint8_t other_port; /* the only port of a single-port ConnectX-3 VF, if not ours; else 0 */
};

/* A snapshot of a physical function and its VFs, as seen through one of its ports. */
struct ibmgmt_pf {
	struct rte_ibmgmt_port *port;
	/* Read anew, as the netdev may have appeared or been renamed. */
	struct rte_ibmgmt_port_info info;
	char driver[RTE_IBMGMT_NAME_SIZE];
	bool is_mlx4;
	bool is_ethernet;
	unsigned int limit; /* sriov_totalvfs */
	unsigned int count; /* sriov_numvfs */
	struct rte_ibmgmt_vf *vfs;
	struct ibmgmt_vf_extra *extras; /* one for each VF */
};

/* vf_list.c: take a snapshot. Call ibmgmt_pf_free() after every read, even one that failed. */
int ibmgmt_pf_read(struct rte_ibmgmt_port *port, struct ibmgmt_pf *pf,
		   struct rte_ibmgmt_error *error);
/* Take a snapshot, and fail unless VF number `vf` exists. */
int ibmgmt_pf_read_with(struct rte_ibmgmt_port *port, unsigned int vf, struct ibmgmt_pf *pf,
			struct rte_ibmgmt_error *error);
/* Read only the count and the settings. The port need not be open, and pf->port stays NULL. */
int ibmgmt_pf_read_settings(const struct rte_ibmgmt_port_info *info, struct ibmgmt_pf *pf,
			    struct rte_ibmgmt_error *error);
void ibmgmt_pf_free(struct ibmgmt_pf *pf);
/* Fail if the VF does not have the port through which `pf` was read. */
int ibmgmt_vf_check_port(const struct ibmgmt_pf *pf, unsigned int vf,
			 struct rte_ibmgmt_error *error);
/* The mask of rte_ibmgmt_vf_field that this adapter and link layer support. */
uint32_t ibmgmt_pf_fields(const struct ibmgmt_pf *pf);

/* vf_netlink.c. A `field` is one bit of rte_ibmgmt_vf_field, VF_SPOOFCHK or VF_RATE. */

/* Fill in pf->extras and the settings of pf->vfs. Counters cost a firmware command for each VF. */
int ibmgmt_vf_netlink_read(struct ibmgmt_pf *pf, bool with_counters,
			   struct rte_ibmgmt_error *error);
int ibmgmt_vf_netlink_write(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
			    const struct rte_ibmgmt_vf_config *config,
			    const struct ibmgmt_vf_extra *extra, struct rte_ibmgmt_error *cause);

/* vf_restore.c */

/* Return those of `fields` for which `pf` reports a value other than the given one. */
uint32_t ibmgmt_vf_differences(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t fields,
			       const struct rte_ibmgmt_vf_config *config,
			       const struct ibmgmt_vf_extra *extra);
/* Restore `fields` of one VF from the snapshot `old`. Returns the fields that were not restored. */
uint32_t ibmgmt_vf_restore(const struct ibmgmt_pf *old, unsigned int vf, uint32_t fields);
/*
 * Restore all settings of the first `count` VFs from the snapshot `old`, as far as the kernel
 * accepts them. The error message names the others. The result is -EOPNOTSUPP if the kernel
 * supports none of those in its present mode.
 */
int ibmgmt_vfs_restore(const struct ibmgmt_pf *old, unsigned int count,
		       struct rte_ibmgmt_error *error);

/* vf_config.c: the names and values of settings, as commands spell them. */
const char *ibmgmt_vf_field_name(uint32_t field);
const char *ibmgmt_vf_value_text(const struct rte_ibmgmt_vf_config *config, uint32_t field,
				 char text[VF_VALUE_SIZE]);
bool ibmgmt_vf_values_differ(const struct rte_ibmgmt_vf_config *a,
			     const struct rte_ibmgmt_vf_config *b, uint32_t field);
/* Parse pairs of FIELD and VALUE. */
int ibmgmt_vf_config_parse(unsigned int argc, char *const *argv,
			   struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error);

/*
 * Loop over the bits of `fields`, lowest first. x & -x isolates a bit, and x & (x - 1) clears it.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is declared here */
#define FOR_EACH_FIELD(field, fields) \
	for (uint32_t rest_ = (fields), field; (field = rest_ & -rest_) != 0; rest_ &= rest_ - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif /* IBMGMT_VF_H */
