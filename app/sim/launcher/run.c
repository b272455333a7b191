/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The processes of a run:
 *
 *   launcher - supervisor - daemon
 *                         \- command
 *
 * With --real-kernel, QEMU is a child of the daemon, and the command is an `ibex-sim exec`.
 *
 * The supervisor survives if the launcher or its whole process group is killed, and then cleans up.
 * As a subreaper it inherits every orphan of the lab, so it can kill them all without touching any
 * other process.
 */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/launcher.h"

struct supervisor {
	char **command;
	pid_t launcher_group;
	pid_t daemon;
	pid_t child; /* the command, once started */
};

static sigset_t original_mask;

void
run_on_host(char **command)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, &original_mask, NULL);
	lab_execute(command);
}

void
run_execute(char **command)
{
	char *const stand_in[] = {(char *)lab_path("ibex-sim"), "exec", "--"};
	char **words;
	size_t count = 0;

	if (!lab->options.real_kernel)
		run_on_host(command);
	while (command[count] != NULL)
		count++;
	words = calloc(ARRAY_SIZE(stand_in) + count + 1, sizeof(*words));
	if (words == NULL)
		_exit(EXIT_LAB_FAILED);
	memcpy(mempcpy(words, stand_in, sizeof(stand_in)), command, count * sizeof(*words));
	run_on_host(words);
}

/* Read the parent's PID, the fourth field of /proc/PID/stat. The second field may hold any text. */
static pid_t
parent_in(const char *stat_path)
{
	char text[256] = "";
	int fd = open(stat_path, O_RDONLY | O_CLOEXEC);
	const char *name_end;

	if (fd < 0)
		return 0;
	name_end = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	return name_end == NULL ? 0 : strtol(name_end + strlen(") S "), NULL, 10);
}

/*
 * Kill the children in rounds. Each round orphans the next generation, which this process inherits.
 */
static void
end_descendants(void)
{
	unsigned int killed;

	do {
		glob_t found;

		killed = 0;
		if (glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &found) != 0)
			return;
		for (size_t i = 0; i < found.gl_pathc; i++) {
			pid_t pid = strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);

			if (parent_in(found.gl_pathv[i]) == getpid() && kill(pid, SIGKILL) == 0 &&
			    waitpid(pid, NULL, 0) == pid)
				killed++;
		}
		globfree(&found);
	} while (killed > 0);
}

/* Returns a descriptor that becomes readable when the lab is ready. */
static int
start_daemon(struct supervisor *supervisor)
{
	int listener = channel_listen(LAB_SOCKET_FILE);
	int ready[2];

	if (listener < 0 || pipe2(ready, O_CLOEXEC) < 0)
		return LAB_ERROR(NULL, EIO, "cannot open the lab's socket: %m");
	supervisor->daemon = fork();
	if (supervisor->daemon == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		_exit(daemon_serve(listener, ready[1]));
	}
	close(listener);
	close(ready[1]);
	return supervisor->daemon < 0 ? LAB_ERROR(NULL, EAGAIN, "cannot fork: %m") : ready[0];
}

static int
start_command(struct supervisor *supervisor, int ready_fd)
{
	char byte;

	if (read(ready_fd, &byte, 1) != 1)
		return -EIO;
	supervisor->child = fork();
	if (supervisor->child == 0) {
		/* Rejoin the launcher's group, which gets the terminal's input and signals. */
		setpgid(0, supervisor->launcher_group);
		run_execute(supervisor->command);
	}
	return supervisor->child < 0 ? LAB_ERROR(NULL, EAGAIN, "cannot fork: %m") : 0;
}

/* Returns the run's exit status if the run is over, and -1 otherwise. */
static int
handle_signal(const struct supervisor *supervisor, const struct signalfd_siginfo *info)
{
	const int number = (int)info->ssi_signo;
	int status;
	pid_t pid;

	if (number != SIGCHLD) {
		if (supervisor->child == 0)
			return EXIT_SIGNALLED + number;
		if (info->ssi_code != SI_QUEUE)
			kill(supervisor->child, number);
		return -1;
	}
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == supervisor->child)
			return lab_exit_status(status);
		if (pid == supervisor->daemon) {
			/* With this status, the daemon has said why. */
			if (lab_exit_status(status) != EXIT_LAB_FAILED)
				lab_report(NULL, "the lab's daemon ended with status %d",
					   lab_exit_status(status));
			return EXIT_LAB_FAILED;
		}
	}
	return -1;
}

static int
supervise(struct supervisor *supervisor, int launcher_fd, const sigset_t *signals)
{
	enum {
		LAUNCHER,
		SIGNALS,
		READY
	};
	struct pollfd watched[] = {
		[LAUNCHER] = {.fd = launcher_fd, .events = POLLIN},
		[SIGNALS] = {.fd = signalfd(-1, signals, SFD_CLOEXEC), .events = POLLIN},
		[READY] = {.fd = start_daemon(supervisor), .events = POLLIN},
	};
	struct signalfd_siginfo info;
	int status = -1;

	if (watched[SIGNALS].fd < 0 || watched[READY].fd < 0)
		return EXIT_LAB_FAILED;
	while (status < 0) {
		if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), -1)) < 0 ||
		    watched[LAUNCHER].revents != 0)
			return EXIT_LAB_FAILED;
		if (watched[READY].revents != 0) {
			if (start_command(supervisor, watched[READY].fd) < 0)
				return EXIT_LAB_FAILED;
			watched[READY].fd = -1;
		}
		if (watched[SIGNALS].revents != 0 &&
		    read(watched[SIGNALS].fd, &info, sizeof(info)) == sizeof(info))
			status = handle_signal(supervisor, &info);
	}
	return status;
}

static int
run_supervisor(char **command, int launcher_fd, const sigset_t *signals)
{
	struct supervisor supervisor = {.command = command, .launcher_group = getpgrp()};
	sigset_t ignored;
	int status;

	/*
	 * The supervisor leaves the terminal's group, and printing must not stop or kill it there.
	 */
	sigemptyset(&ignored);
	sigaddset(&ignored, SIGTTOU);
	sigaddset(&ignored, SIGPIPE);
	sigprocmask(SIG_BLOCK, &ignored, NULL);
	setpgid(0, 0);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (folder_create() < 0)
		return EXIT_LAB_FAILED;
	status = supervise(&supervisor, launcher_fd, signals);
	end_descendants();
	lab_remove_tree(lab_folder());
	return status;
}

int
run_lab(char **command)
{
	static const int handled[] = {SIGCHLD, SIGHUP,	SIGINT,	 SIGQUIT,
				      SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
	int launcher_pipe[2], status;
	sigset_t signals;
	siginfo_t info;
	pid_t supervisor;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&signals, handled[i]);
	sigprocmask(SIG_BLOCK, &signals, &original_mask);
	signal(SIGCHLD, SIG_DFL);
	supervisor = pipe2(launcher_pipe, O_CLOEXEC) < 0 ? -1 : fork();
	if (supervisor < 0) {
		lab_report(NULL, "cannot start the lab: %m");
		return EXIT_LAB_FAILED;
	}
	if (supervisor == 0) {
		close(launcher_pipe[1]);
		_exit(run_supervisor(command, launcher_pipe[0], &signals));
	}
	while (waitpid(supervisor, &status, WNOHANG) != supervisor) {
		int number = sigwaitinfo(&signals, &info);

		if (number <= 0 || number == SIGCHLD)
			continue;
		/*
		 * A signal from the keyboard has reached the command already, if that has started.
		 * The supervisor knows such a signal by its being queued.
		 */
		if (info.si_code == SI_KERNEL && number != SIGHUP && number != SIGALRM)
			sigqueue(supervisor, number, (union sigval){0});
		else
			kill(supervisor, number);
	}
	return lab_exit_status(status);
}
