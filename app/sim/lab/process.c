/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Starting a command and reporting its end, alike on the host and in a guest. */

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lab/lab.h"

void
lab_execute(char **command)
{
	int error;

	execvp(command[0], command);
	error = errno;
	lab_report(NULL, "cannot run %s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

int
lab_exit_status(int wait_status)
{
	return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) :
					EXIT_SIGNALLED + WTERMSIG(wait_status);
}

void
lab_close_all_but(const int *fds, unsigned int count)
{
	int highest = STDERR_FILENO;

	for (unsigned int i = 0; i < count; i++)
		highest = fds[i] > highest ? fds[i] : highest;
	for (int fd = STDERR_FILENO + 1; fd < highest; fd++) {
		unsigned int i = 0;

		while (i < count && fds[i] != fd)
			i++;
		if (i == count)
			close(fd);
	}
	closefrom(highest + 1);
}
