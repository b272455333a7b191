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

/* A physical function, as one of its ports shows it at this moment. */
struct ibmgmt_pf {
	struct rte_ibmgmt_port *port;
	struct rte_ibmgmt_port_info info; /* an interface may have come or been renamed */
	char driver[RTE_IBMGMT_NAME_SIZE];
	bool is_mlx4;
	bool is_ethernet;
	unsigned int limit;
	unsigned int count;
	struct rte_ibmgmt_vf *vfs; /* for the caller to free, after a failure too */
};

/* vf_list.c */
int ibmgmt_pf_read(struct rte_ibmgmt_port *port, struct ibmgmt_pf *pf,
		   struct rte_ibmgmt_error *error);
/* The same, and check that the VF exists. */
int ibmgmt_pf_read_with(struct rte_ibmgmt_port *port, unsigned int vf, struct ibmgmt_pf *pf,
			struct rte_ibmgmt_error *error);
/* The bits of the settings that this kind of port has. */
uint32_t ibmgmt_pf_fields(const struct ibmgmt_pf *pf);

/* vf_netlink.c. A `field` is one bit of rte_ibmgmt_vf_field. */

/* Fill in the settings and counters of pf->vfs. */
int ibmgmt_vf_netlink_read(struct ibmgmt_pf *pf, struct rte_ibmgmt_error *error);
int ibmgmt_vf_netlink_write(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
			    const struct rte_ibmgmt_vf_config *config,
			    struct rte_ibmgmt_error *cause);

/* vf_config.c: names and values as commands take them. */
const char *ibmgmt_vf_field_name(uint32_t field);
const char *ibmgmt_vf_value_text(const struct rte_ibmgmt_vf_config *config, uint32_t field,
				 char text[VF_VALUE_SIZE]);
bool ibmgmt_vf_values_differ(const struct rte_ibmgmt_vf_config *a,
			     const struct rte_ibmgmt_vf_config *b, uint32_t field);

/* vf_check.c: whether a VF can be given these settings. */
int ibmgmt_vf_check(const struct ibmgmt_pf *pf, unsigned int vf,
		    const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error);

/* Visit each bit of `fields`, from the lowest. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `field` is declared here */
#define FOR_EACH_FIELD(field, fields) \
	for (uint32_t rest_ = (fields), field; (field = rest_ & -rest_) != 0; rest_ &= rest_ - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif /* IBMGMT_VF_H */
