/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The daemon's side of sysfs: the tree of files, the PCI functions in it, and writes to it. */

#ifndef IBEX_SIM_SYSFS_H
#define IBEX_SIM_SYSFS_H

#include "lab/lab.h"

/* sysfs_tree.c */
/* The modules of enum module come first, in its order. */
extern const char *const module_names[];

int sysfs_create(void);
int sysfs_add_function(const struct lab_device *device);
void sysfs_remove_function(const struct lab_device *device);
int sysfs_update_driver(const struct lab_device *device);
/* These two add and remove what the driver creates: the RDMA device, its nodes and the netdevs. */
int sysfs_add_device(const struct lab_device *device);
void sysfs_remove_device(struct lab_device *device);
/* A device has at most one SMI sub-device, which is removed together with it. */
int sysfs_add_smi_device(struct lab_device *device, const char *name);
void sysfs_remove_smi_device(struct lab_device *device);
int sysfs_add_representor(const struct lab_device *vf);
void sysfs_remove_representor(const struct lab_device *vf);
int sysfs_add_bond(void);
/* These two update the tree after a change of `device->netdev`. */
int sysfs_rename_netdev(const struct lab_device *device, const char *old_name);
int sysfs_update_master(const struct lab_device *device);

/* function.c: these need the lock. */
void function_unload(struct lab_device *function);
int function_load(struct lab_device *function);
void function_unbind(struct lab_device *function);
int function_bind(struct lab_device *function, bool vfio);
void function_unplug(struct lab_device *function);
/* Undo function_unplug() or function_unload(). */
int function_restore(struct lab_device *function);
int function_set_vf_count(struct lab_device *pf, unsigned int count);
int function_set_switchdev(struct lab_device *pf, bool switchdev);
/* Create the VFs that mlx4_core enables as soon as it is bound. */
int function_create_fixed_vfs(struct lab_device *function);

/* store.c: execute REQUEST_STORE_ATTRIBUTE, which is a write to a sysfs file. */
int store_attribute(const void *data, size_t length);

#endif
