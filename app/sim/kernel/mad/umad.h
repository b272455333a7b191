/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The daemon's side of the umad and issm device files. Results are those of the system calls. */

#ifndef IBEX_SIM_UMAD_H
#define IBEX_SIM_UMAD_H

#include "fabric/fabric.h"

struct umad_file;

/* What the program may read goes to `socket`, a MAD a message. The file owns it on success. */
int umad_file_open(struct lab_device *device, int socket, struct umad_file **opened);
void umad_file_close(struct umad_file *file);
/* Takes a struct agent_request, and returns the agent's number. */
int umad_file_register(struct umad_file *file, const void *request, size_t length);
int umad_file_unregister(struct umad_file *file, const void *id, size_t length);
int umad_file_write(struct umad_file *file, const void *data, size_t length);
/* Pass on what the socket had no room for. Returns the socket while more is waiting, else -1. */
int umad_file_flush(struct umad_file *file);
/* The device is gone: end its agents, and fail its files from now on. */
void umad_file_disassociate(struct umad_file *file, const struct lab_device *device);

/* Set or clear IsSM. Only one holder may set it. */
int issm_set(struct lab_device *device, bool held);

/* agent.c */
/* Hand a MAD to the kernel of an adapter. Returns false if no agent is there for it. */
bool agents_receive(struct node *node, const struct mad *mad);
/* The SMI sub-device is gone: fail each file that has an agent on queue pair 0. */
void agents_end_smi(const struct node *node);
/* Repeat or give up what has timed out. Returns when to call again. */
uint64_t agents_run(void);

/* alias_guids.c: the kernel of an mlx4 SR-IOV master. They ignore other nodes. */
void alias_guids_reset(struct node *node);
/* A write to iov/ports/1/admin_guids/`index`. */
void alias_guids_store(struct lab_device *device, unsigned int index, const char *text);
void alias_guids_handle_event(const struct lab_device *device, enum ibv_event_type event);
/* Returns whether the MAD answers its request. */
bool alias_guids_receive(const struct node *node, const struct mad *mad);
/* Returns when to call again. */
uint64_t alias_guids_run(void);

#endif
