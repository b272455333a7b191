/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Running programs in the guest. One virtio port joins the host and the guest, and a tunnel carries
 * any number of SEQPACKET connections over it:
 *
 *   ibex-sim exec - LAB/guest - tunnel === agent - session - command
 *          daemon - LAB/socket - tunnel === agent - LAB/socket - ibex-sim ctl
 *
 * `ibex-sim exec` stands on the host for its command in the guest. It has that command's input,
 * output, signals and exit status, so the launcher treats it as it treats any other child.
 */

#ifndef IBEX_SIM_GUEST_H
#define IBEX_SIM_GUEST_H

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "lab/channel.h"
#include "lab/lab.h"

#define LAB_GUEST_SOCKET_FILE "guest"
#define SESSION_CHUNK_BYTES (64 << 10)

/* The `code` of a session's messages. The header's `device` is their value. */
enum session_message {
	/* From the host. */
	SESSION_START, /* a struct session_start */
	SESSION_INPUT, /* no data at the end of the input; the next waits for SESSION_INPUT_TAKEN */
	SESSION_SIGNAL,
	SESSION_GROUP_SIGNAL, /* from the keyboard, and so for the whole process group */
	SESSION_RESIZE, /* a struct winsize */
	SESSION_OUTPUT_CLOSED, /* nobody reads this descriptor any more */
	/* From the guest. */
	SESSION_INPUT_TAKEN,
	SESSION_OUTPUT, /* of this descriptor */
	SESSION_EXIT,
};

struct session_start {
	bool is_terminal[STDERR_FILENO + 1];
	struct termios terminal;
	struct winsize size;
	mode_t umask;
	uint32_t argument_count;
	char words[]; /* the directory, the arguments and the environment, each ending in a NUL */
};

/* tunnel.c */
struct tunnel_end {
	int port;
	int listener; /* its connections go to the far end */
	int (*connect)(void); /* makes the connection for one that comes from there */
	bool is_guest;
	/* The tunnel calls `serve` whenever this other descriptor is readable, unless that is -1.
	 */
	int other_fd;
	void (*serve)(int other_fd);
};

/* Returns when the port fails. */
void tunnel_run(const struct tunnel_end *end);

/* exec.c: run a command in the guest, and return its exit status. */
int guest_execute(char **command);

/* session.c: run the command that the host asks for over this connection. */
void session_serve(int connection);

/* agent.c: the guest's first process. */
int agent_run(void);

/* udev.c */
int udev_listen(void);
void udev_serve(int fd);

#endif
