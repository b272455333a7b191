/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The parts of the ibex-sim program: launcher, daemon and control commands. */

#ifndef IBEX_SIM_LAUNCHER_H
#define IBEX_SIM_LAUNCHER_H

#include <poll.h>
#include <stdio.h>
#include <sys/types.h>

#include "lab/channel.h"
#include "lab/lab.h"

#define EXIT_USAGE 2
/* With --real-kernel, the lab's directory has links to these scripts. */
#define KERNEL_SCRIPT "ibex-sim-kernel"
#define GUEST_SCRIPT "ibex-sim-guest"

/* inventory.c */
void inventory_init(void);
/* These print the reason for a failure to `errors`. */
struct lab_device *inventory_find(const char *name, FILE *errors);
int inventory_apply_profile(struct lab_device *device, const char *name, FILE *errors);

/* words.c: these print the reason for a failure to `errors`. `what` names the expected argument. */
int word_choose(const char *word, const char *const *choices, size_t count, const char *what,
		FILE *errors);
int word_number(const char *word, uint64_t max, uint64_t *value, const char *what, FILE *errors);
bool word_equals(const char *a, const char *b);
/* Returns a file's text, which the caller frees. On failure, prints the reason and returns NULL. */
char *word_from_file(const char *path);

/*
 * options.c: apply the options to `lab`. Returns the command's index, 0 after --help, or -EINVAL.
 */
int options_parse(int argc, char **argv);
extern const char options_help[];
/* The values of --kernel and --writable, or NULL. */
extern const char *options_kernel, *options_writable;

/* folder.c */
int folder_create(void);

/* run.c: returns the exit status. */
int run_lab(char **command);
/* Execute `command` inside the lab, or else on the host even if it has a guest. Call it in a child.
 */
void run_execute(char **command) __attribute__((noreturn));
void run_on_host(char **command) __attribute__((noreturn));

/* qemu.c */
#define QEMU_FDS 2
int qemu_start(void);
void qemu_watch(struct pollfd watched[QEMU_FDS]);
/* Serve what poll() has found. If QEMU has gone, says why and returns false. */
bool qemu_serve(const struct pollfd watched[QEMU_FDS]);
/* Print what went wrong, and the end of the guest's console. */
void qemu_report_console(const char *what);
/* Start the guest's script with this verb, and the function's address if any. Returns its PID. */
pid_t qemu_start_errand(const char *verb, const struct lab_device *device);
/* Returns -EINPROGRESS while it runs, and then 0 or -EIO. */
int qemu_check_errand(pid_t errand);

/* daemon.c */
/* Serve until killed. The daemon writes one byte to `ready_fd` once the lab is ready. */
int daemon_serve(int listener, int ready_fd);

/* manager.c: the lab's subnet manager, OpenSM. The launcher calls the first four functions. */
#define MANAGER_TIMEOUT_S 30
void manager_enable(bool enabled);
int manager_add_options(const char *words);
int manager_load_partitions(const char *path);
int manager_prepare(void);
/* Start or kill OpenSM, so that it runs exactly while it is enabled and its device is present. */
void manager_update(void);
bool manager_is_running(void);
void manager_sweep(void);
int manager_set_partitions(const char *text, FILE *errors);
/* The LID takes effect when OpenSM next starts. A NULL device means the switch. */
void manager_assign_lid(const struct lab_device *device, uint16_t lid);
/* Returns 0 once a sweep has ended with every link active. Until then, -EINPROGRESS or an error. */
int manager_check(bool timed_out, FILE *errors);

/*
 * control.c: run one `ibex-sim ctl` command, under the lab's lock. Returns its exit status, or
 * -EINPROGRESS if that is decided later: by `errand` if it sets that, and else by manager_check().
 */
int control_execute(int count, char **words, FILE *out, pid_t *errand);
void control_help(FILE *out);

#endif
