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
void inventory_init(void);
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

/* run.c: returns the exit status. */
int run_lab(char **command);
/* In a child: become `command`, inside the lab. */
void run_execute(char **command) __attribute__((noreturn));

/* daemon.c */
int daemon_listen(void);
/* Serve until killed. One byte goes to `ready_fd` once the lab is fit for use. */
int daemon_serve(int listener, int ready_fd);

/* manager.c: the lab's OpenSM. These four are for the launcher. */
#define MANAGER_TIMEOUT_S 30
void manager_enable(bool enabled);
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
int manager_check(bool timed_out, FILE *errors);

/*
 * control.c: run one `ibex-sim ctl` command, under the lock. Returns its exit status, or
 * -EINPROGRESS if that is to be manager_check()'s.
 */
int control_execute(int count, char **words, FILE *out);
void control_help(FILE *out);

#endif
