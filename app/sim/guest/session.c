/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* In the guest: one command of the host, on pipes or a terminal whose other ends this holds. */

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "guest/guest.h"

#define STREAMS (STDERR_FILENO + 1)
/* A process that outlives the command may write for ever. A pipe holds no more than this. */
#define LAST_CHUNKS 16

struct session {
	int connection;
	pid_t child;
	int terminal; /* the master, or -1 */
	int ours[STREAMS]; /* -1 once closed, and for a standard error that shares the terminal */
	size_t input_start;
	size_t input_end;
	char input[SESSION_CHUNK_BYTES];
};

static void
tell(const struct session *session, enum session_message code, uint32_t value, const void *data,
     size_t length)
{
	channel_send(session->connection, (struct channel_header){code, value}, data, length, 0);
}

static __attribute__((noreturn)) void
execute(struct session_start *start, size_t length, const int theirs[STREAMS])
{
	char **words = calloc(argz_count(start->words, length) + 2, sizeof(*words));
	char **variables = words + 1 + start->argument_count;
	sigset_t none;

	setsid();
	for (int fd = 0; fd < STREAMS; fd++)
		dup2(theirs[fd], fd);
	if (start->is_terminal[STDIN_FILENO])
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	if (words == NULL)
		_exit(EXIT_LAB_FAILED);
	argz_extract(start->words, length, words);
	/* Make room for the NULL that ends the arguments. */
	memmove(variables + 1, variables,
		(argz_count(start->words, length) - start->argument_count) * sizeof(*words));
	*variables = NULL;
	environ = variables + 1;
	umask(start->umask);
	signal(SIGPIPE, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (chdir(words[0]) < 0) {
		lab_report(NULL, "the guest cannot enter %s (%m): run from another folder",
			   words[0]);
		_exit(EXIT_LAB_FAILED);
	}
	lab_execute(words + 1);
}

static int
open_streams(struct session *session, const struct session_start *start, int theirs[STREAMS])
{
	int terminal = -1;

	session->terminal = -1;
	if (start->is_terminal[STDIN_FILENO] &&
	    openpty(&session->terminal, &terminal, NULL, &start->terminal, &start->size) < 0)
		return -errno;
	for (int fd = 0; fd < STREAMS; fd++) {
		int ends[2];

		if (start->is_terminal[fd]) {
			theirs[fd] = fcntl(terminal, F_DUPFD_CLOEXEC, STREAMS);
			session->ours[fd] = fd == STDERR_FILENO ? -1 :
								  fcntl(session->terminal,
									F_DUPFD_CLOEXEC, STREAMS);
		} else if (pipe2(ends, O_CLOEXEC) == 0) {
			theirs[fd] = ends[fd != STDIN_FILENO];
			session->ours[fd] = ends[fd == STDIN_FILENO];
		} else {
			return -errno;
		}
		if (session->ours[fd] >= 0)
			fcntl(session->ours[fd], F_SETFL, O_NONBLOCK);
	}
	if (terminal >= 0) {
		close(terminal);
		fcntl(session->terminal, F_SETFD, FD_CLOEXEC);
	}
	return 0;
}

static int
start_command(struct session *session)
{
	static union {
		struct session_start start;
		char bytes[CHANNEL_MAX_DATA];
	} request;
	struct channel_header header;
	const ssize_t length =
		channel_receive(session->connection, &header, &request, sizeof(request), NULL);
	int theirs[STREAMS] = {-1, -1, -1};

	if (length < (ssize_t)sizeof(request.start) || header.code != SESSION_START ||
	    open_streams(session, &request.start, theirs) < 0)
		return -EINVAL;
	session->child = fork();
	if (session->child == 0)
		execute(&request.start, length - offsetof(struct session_start, words), theirs);
	for (int fd = 0; fd < STREAMS; fd++)
		close(theirs[fd]);
	return session->child < 0 ? -EAGAIN : 0;
}

static void
close_stream(struct session *session, unsigned int fd)
{
	if (fd >= STREAMS || session->ours[fd] < 0)
		return;
	close(session->ours[fd]);
	session->ours[fd] = -1;
}

/* Returns whether there was any. */
static bool
pass_output(struct session *session, int fd)
{
	static char chunk[SESSION_CHUNK_BYTES];
	const ssize_t length = read(session->ours[fd], chunk, sizeof(chunk));

	if (length > 0)
		tell(session, SESSION_OUTPUT, fd, chunk, length);
	else if (length == 0 || errno != EAGAIN)
		close_stream(session, fd);
	return length > 0;
}

static void
pass_input(struct session *session)
{
	const ssize_t length =
		write(session->ours[STDIN_FILENO], session->input + session->input_start,
		      session->input_end - session->input_start);

	if (length < 0 && errno != EAGAIN)
		close_stream(session, STDIN_FILENO);
	session->input_start += length > 0 ? length : 0;
	if (session->input_start == session->input_end)
		tell(session, SESSION_INPUT_TAKEN, 0, "", 0);
}

/* Returns false if the host has closed the connection. */
static bool
take_message(struct session *session)
{
	static char data[SESSION_CHUNK_BYTES];
	struct channel_header header;
	const ssize_t length =
		channel_receive(session->connection, &header, data, sizeof(data), NULL);

	if (length < 0)
		return false;
	if (header.code == SESSION_SIGNAL) {
		kill(session->child, (int)header.device);
	} else if (header.code == SESSION_GROUP_SIGNAL) {
		killpg(session->child, (int)header.device);
	} else if (header.code == SESSION_RESIZE) {
		ioctl(session->terminal, TIOCSWINSZ, data);
	} else if (header.code == SESSION_OUTPUT_CLOSED) {
		close_stream(session, header.device);
	} else if (length == 0) {
		close_stream(session, STDIN_FILENO);
	} else {
		memcpy(session->input, data, length);
		session->input_start = 0;
		session->input_end = length;
	}
	return true;
}

/* Returns the command's wait status, or -1 if the host has gone first. */
static int
relay(struct session *session, int child_signals)
{
	enum {
		HOST = STREAMS,
		CHILD
	};
	struct signalfd_siginfo info;
	int status;

	while (waitpid(session->child, &status, WNOHANG) == 0) {
		const bool has_input = session->input_start < session->input_end;
		struct pollfd watched[] = {
			{has_input ? session->ours[STDIN_FILENO] : -1, POLLOUT, 0},
			{session->ours[STDOUT_FILENO], POLLIN, 0},
			{session->ours[STDERR_FILENO], POLLIN, 0},
			[HOST] = {session->connection, POLLIN, 0},
			[CHILD] = {child_signals, POLLIN, 0}};

		if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), -1)) < 0)
			return -1;
		if (watched[STDIN_FILENO].revents != 0)
			pass_input(session);
		for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
			if (watched[fd].revents != 0)
				pass_output(session, fd);
		if ((watched[HOST].revents != 0 && !take_message(session)) ||
		    (watched[CHILD].revents != 0 && read(child_signals, &info, sizeof(info)) < 0))
			return -1;
	}
	return status;
}

void
session_serve(int connection)
{
	static struct session session;
	sigset_t child_signal;
	int status;

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	session.connection = connection;
	if (start_command(&session) < 0)
		return;
	status = relay(&session, signalfd(-1, &child_signal, SFD_CLOEXEC));
	if (status < 0) {
		kill(session.child, SIGKILL);
		return;
	}
	for (int fd = STDOUT_FILENO; fd < STREAMS; fd++)
		for (int chunk = 0; chunk < LAST_CHUNKS && pass_output(&session, fd); chunk++)
			;
	/* What a program wrote through a mapping reaches the host's folder only now. */
	sync();
	tell(&session, SESSION_EXIT, lab_exit_status(status), "", 0);
}
