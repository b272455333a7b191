/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The parts of the ibex-sim program: launcher, daemon and control commands. */

#ifndef IBEX_SIM_HOST_H
#define IBEX_SIM_HOST_H

#include <stdio.h>
#include <sys/types.h>

#include "lab/channel.h"
#include "lab/lab.h"

enum {
	EXIT_USAGE = 2,
	/* As env(1) and timeout(1) use them. */
	EXIT_LAB_FAILED = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

/* inventory.c */
void inventory_fill(void);
/* These explain a failure on `errors`. */
struct lab_device *inventory_find(const char *name, FILE *errors);
int inventory_apply_profile(struct lab_device *device, const char *name, FILE *errors);

/* words.c: these explain a failure on `errors`, where `what` says what was expected. */
int word_choose(const char *word, const char *const *choices, size_t count, const char *what,
		FILE *errors);
int word_number(const char *word, uint64_t max, uint64_t *value, const char *what, FILE *errors);
bool word_equals(const char *a, const char *b);
/* A file's text, to be freed; or NULL, after a report. */
char *word_from_file(const char *path);

/* options.c: fill `lab`; returns the index of the command, or 0 after printing the help. */
int options_parse(int argc, char **argv);
extern const char options_help[];

/* folder.c */
int folder_create(void);
void folder_remove(const char *path);

/* sysfs_tree.c */
/* Those of enum module come first. */
extern const char *const module_names[];

int sysfs_create(void);
int sysfs_add_function(const struct lab_device *device);
void sysfs_remove_function(const struct lab_device *device);
int sysfs_update_driver(const struct lab_device *device);
/* These two are for what the driver adds to a function. */
int sysfs_add_device(const struct lab_device *device);
void sysfs_remove_device(const struct lab_device *device);
/* A device has at most one SMI sub-device, which goes when it does. */
int sysfs_add_smi_device(const struct lab_device *device, const char *name);
void sysfs_remove_smi_device(const struct lab_device *device);
bool sysfs_has_smi_device(const struct lab_device *device);
int sysfs_add_representor(const struct lab_device *vf);
void sysfs_remove_representor(const struct lab_device *vf);
int sysfs_add_bond(void);
/* These two follow a change of `device->netdev`. */
int sysfs_rename_netdev(const struct lab_device *device, const char *old_name);
int sysfs_update_master(const struct lab_device *device);

/* function.c: these need the lock. */
void function_unload(struct lab_device *function);
int function_load(struct lab_device *function);
void function_unbind(struct lab_device *function);
int function_bind(struct lab_device *function, bool vfio);
void function_unplug(struct lab_device *function);
/* Undo an unplugging or an unloading. */
int function_restore(struct lab_device *function);
int function_set_vf_count(struct lab_device *pf, unsigned int count);
int function_set_switchdev(struct lab_device *pf, bool switchdev);
/* Those that mlx4_core makes when it is bound. */
int function_create_fixed_vfs(struct lab_device *function);

/* store.c and netlink.c: answer the requests of these names. */
int store_attribute(const void *data, size_t length);
int netlink_answer(enum request_type type, const void *request, size_t length, void *replies,
		   size_t *replies_length);

/* run.c: returns the exit status. */
int run_lab(char **command);
/* In a child: become `command`, inside the lab. */
void run_execute(char **command) __attribute__((noreturn));

/* daemon.c */
int daemon_listen(void);
/* Serve until killed. One byte goes to `ready_fd` once the lab is fit for use. */
int daemon_serve(int listener, int ready_fd);
/* Send an asynchronous event to every context of a device. A fatal one ends its umad files. */
void daemon_raise(const struct lab_device *device, unsigned int event);

/* link.c: bring the ports' states in line with cables, netdevs and removals. Needs the lock. */
void link_update(void);

/* manager.c: the lab's OpenSM. These four are for the launcher. */
#define MANAGER_PATIENCE_S 30
void manager_want(bool wanted);
int manager_add_options(const char *words);
int manager_load_partitions(const char *path);
int manager_prepare(void);
/* Start or kill OpenSM, so that it runs while it is wanted and has its device. */
void manager_update(void);
bool manager_is_running(void);
void manager_sweep(void);
int manager_set_partitions(const char *text, FILE *errors);
/* It takes effect when OpenSM next starts. A NULL device is the switch. */
void manager_assign_lid(const struct lab_device *device, uint16_t lid);
/* 0 once a sweep has ended with every link active; until then -EINPROGRESS, or an error. */
int manager_check(bool last_chance, FILE *errors);

/*
 * control.c: run one `ibex-sim ctl` command, under the lock. Returns its exit status, or
 * -EINPROGRESS if that is to be manager_check()'s.
 */
int control_execute(int count, char **words, FILE *out);
void control_help(FILE *out);

#endif
