/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the parts of VF management share. */

#ifndef IBMGMT_VF_H
#define IBMGMT_VF_H

#include <rte_ibmgmt_sriov.h>

#include "device/port.h"

#define SYSFS_PCI "bus/pci/devices/%s"
#define VF_COUNTERS (RTE_IBMGMT_VF_TX_DROPPED + 1)
#define VF_VALUE_SIZE 24

/* Settings that only other tools make. Their bits follow those of rte_ibmgmt_vf_field. */
#define VF_SPOOFCHK (RTE_IBMGMT_VF_PORT_GUID << 1)
#define VF_RATE (RTE_IBMGMT_VF_PORT_GUID << 2)

/* What the kernel holds for a VF besides its rte_ibmgmt_vf_config, and a change must preserve. */
struct ibmgmt_vf_extra {
	uint32_t fields; /* VF_SPOOFCHK and VF_RATE, if they are reported */
	uint8_t qos; /* this and the next two are written with the VLAN */
	bool qos_is_idle; /* mlx4 keeps a priority for a VF whose tag is switched off */
	bool service_tag; /* 802.1ad */
	bool spoofchk;
	uint32_t min_rate;
	uint32_t max_rate;
	uint8_t other_port; /* a ConnectX-3's VF has only that port; 0 if it has this one */
};

/* A physical function, as one of its ports shows it at this moment. */
struct ibmgmt_pf {
	struct rte_ibmgmt_port *port;
	struct rte_ibmgmt_port_info info; /* an interface may have come or been renamed */
	char driver[RTE_IBMGMT_NAME_SIZE];
	bool is_mlx4;
	bool is_ethernet;
	unsigned int limit;
	unsigned int count;
	struct rte_ibmgmt_vf *vfs;
	struct ibmgmt_vf_extra *extras; /* one for each VF */
};

/* vf_list.c. After any read, a failed one too, the caller calls ibmgmt_pf_free(). */
int ibmgmt_pf_read(struct rte_ibmgmt_port *port, struct ibmgmt_pf *pf,
		   struct rte_ibmgmt_error *error);
/* The same, and check that the VF exists. */
int ibmgmt_pf_read_with(struct rte_ibmgmt_port *port, unsigned int vf, struct ibmgmt_pf *pf,
			struct rte_ibmgmt_error *error);
/* Read only the count and the settings. The port need not be open, and pf->port stays NULL. */
int ibmgmt_pf_read_settings(const struct rte_ibmgmt_port_info *info, struct ibmgmt_pf *pf,
			    struct rte_ibmgmt_error *error);
void ibmgmt_pf_free(struct ibmgmt_pf *pf);
/* Fail if the VF lacks the port through which `pf` was read. */
int ibmgmt_vf_check_port(const struct ibmgmt_pf *pf, unsigned int vf,
			 struct rte_ibmgmt_error *error);
/* The bits of the settings that this kind of port has. */
uint32_t ibmgmt_pf_fields(const struct ibmgmt_pf *pf);

/* vf_netlink.c. A `field` is one bit of rte_ibmgmt_vf_field, VF_SPOOFCHK or VF_RATE. */

/* Fill in pf->extras and the settings of pf->vfs. Counters cost a firmware command for each VF. */
int ibmgmt_vf_netlink_read(struct ibmgmt_pf *pf, bool with_counters,
			   struct rte_ibmgmt_error *error);
int ibmgmt_vf_netlink_write(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
			    const struct rte_ibmgmt_vf_config *config,
			    const struct ibmgmt_vf_extra *extra, struct rte_ibmgmt_error *cause);

/* vf_restore.c */

/* Those of `fields` that `pf` reports for the VF with another value than the given one. */
uint32_t ibmgmt_vf_differences(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t fields,
			       const struct rte_ibmgmt_vf_config *config,
			       const struct ibmgmt_vf_extra *extra);
/* Give a VF these of its settings in `old` again. Returns those that it does not have then. */
uint32_t ibmgmt_vf_restore(const struct ibmgmt_pf *old, unsigned int vf, uint32_t fields);
/*
 * Give the first `count` VFs all their settings in `old` again, as far as the kernel takes them.
 * The error names the rest. It is -EOPNOTSUPP if the kernel would never take any of those.
 */
int ibmgmt_vfs_restore(const struct ibmgmt_pf *old, unsigned int count,
		       struct rte_ibmgmt_error *error);

/* vf_config.c: names and values as commands take them. */
const char *ibmgmt_vf_field_name(uint32_t field);
const char *ibmgmt_vf_value_text(const struct rte_ibmgmt_vf_config *config, uint32_t field,
				 char text[VF_VALUE_SIZE]);
bool ibmgmt_vf_values_differ(const struct rte_ibmgmt_vf_config *a,
			     const struct rte_ibmgmt_vf_config *b, uint32_t field);

/* Visit each bit of `fields`, from the lowest. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is declared here */
#define FOR_EACH_FIELD(field, fields) \
	for (uint32_t rest_ = (fields), field; (field = rest_ & -rest_) != 0; rest_ &= rest_ - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif /* IBMGMT_VF_H */
