/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The guest's first process. It starts the host's commands, and carries `ibex-sim ctl` to the host.
 */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/socket.h>

#include "guest/guest.h"

static int
start_session(void)
{
	int ends[2];
	pid_t session;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	session = fork();
	if (session == 0) {
		lab_close_all_but(&ends[1], 1);
		session_serve(ends[1]);
		_exit(0);
	}
	close(ends[1]);
	if (session > 0)
		return ends[0];
	close(ends[0]);
	return -EAGAIN;
}

static int
open_port(void)
{
	glob_t found;
	int port = -1;

	if (glob("/dev/vport*p1", 0, NULL, &found) == 0) {
		port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
		globfree(&found);
	}
	return port;
}

int
agent_run(void)
{
	struct tunnel_end end = {.connect = start_session, .is_guest = true, .serve = udev_serve};

	if (getpid() != 1) {
		lab_report(NULL, "the agent is for the guest: use ibex-sim run --real-kernel");
		return EXIT_LAB_FAILED;
	}
	/* The kernel then reaps the sessions, and the orphans that this process inherits. */
	signal(SIGCHLD, SIG_IGN);
	end.port = open_port();
	end.listener = channel_listen(LAB_SOCKET_FILE);
	end.other_fd = udev_listen();
	if (end.port >= 0 && end.listener >= 0 && end.other_fd >= 0)
		tunnel_run(&end);
	lab_report(NULL,
		   "the guest has no way to the host: its kernel needs CONFIG_VIRTIO_CONSOLE");
	return EXIT_LAB_FAILED;
}
