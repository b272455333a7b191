/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the MAD layer offers the daemon. The umad_file functions return what the system calls do. */

#ifndef IBEX_SIM_UMAD_H
#define IBEX_SIM_UMAD_H

#include "fabric/fabric.h"

struct umad_file;

/* Each received MAD becomes one message on `socket`. On success, the file owns the socket. */
int umad_file_open(struct lab_device *device, int socket, struct umad_file **opened);
void umad_file_close(struct umad_file *file);
/* Takes a struct agent_request, and returns the agent's ID. */
int umad_file_register(struct umad_file *file, const void *request, size_t length);
int umad_file_unregister(struct umad_file *file, const void *id, size_t length);
int umad_file_write(struct umad_file *file, const void *data, size_t length);
/*
 * Write queued MADs to the socket. Returns the socket if it is full, to be polled, and -1
 * otherwise.
 */
int umad_file_flush(struct umad_file *file);
/* If the file is on this removed device, unregister its agents and make all later calls fail. */
void umad_file_disassociate(struct umad_file *file, const struct lab_device *device);

/* Set or clear the port's IsSM bit. As in ib_umad_sm_open(), only one file can hold it. */
int issm_set(struct lab_device *device, bool held);

/* agent.c */
/* Pass a MAD to the kernel of an adapter. Returns false if no agent is registered for it. */
bool agents_receive(struct node *node, const struct mad *mad);
/* After the SMI sub-device is deleted, fail every file that has an agent on QP0. */
void agents_end_smi(const struct node *node);
/* Retry or give up the transactions that have timed out. Returns when to call it again. */
uint64_t agents_run(void);

/* alias_guids.c: these ignore every node but that of an mlx4 SR-IOV master. */
void alias_guids_reset(struct node *node);
/* Execute a write to iov/ports/1/admin_guids/`index`. */
void alias_guids_store(struct lab_device *device, unsigned int index, const char *text);
void alias_guids_handle_event(const struct lab_device *device, enum ibv_event_type event);
/* Returns true if the MAD is the response to the service's outstanding request. */
bool alias_guids_receive(const struct node *node, const struct mad *mad);
/* Send the next request if one is due. Returns when to call it again. */
uint64_t alias_guids_run(void);

#endif
