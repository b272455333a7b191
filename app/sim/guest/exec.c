/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* `ibex-sim exec`: the host's stand-in for a command that runs in the guest. */

#include <argz.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "guest/guest.h"

#define STILL_RUNS (-1)

struct stand_in {
	int connection;
	bool reads_input;
	bool has_input;
	union {
		struct session_start start;
		char bytes[CHANNEL_MAX_DATA];
	};
};

static int
tell(const struct stand_in *own, enum session_message code, uint32_t value, const void *data,
     size_t length)
{
	return channel_send(own->connection, (struct channel_header){code, value}, data, length, 0);
}

/* A job in the background must leave the terminal alone. */
static bool
is_own_terminal(int fd)
{
	return isatty(fd) && (tcgetpgrp(fd) < 0 || tcgetpgrp(fd) == getpgrp());
}

static bool
append(char **end, const char *limit, char *const *words, uint32_t *count)
{
	for (*count = 0; words[*count] != NULL; ++*count) {
		*end = memccpy(*end, words[*count], '\0', limit - *end);
		if (*end == NULL)
			return false;
	}
	return true;
}

static int
start(struct stand_in *own, char **command)
{
	const char *limit = own->bytes + sizeof(own->bytes);
	struct session_start *request = &own->start;
	char *end = own->bytes + offsetof(struct session_start, words);
	const bool interactive = is_own_terminal(STDIN_FILENO) && isatty(STDOUT_FILENO);
	uint32_t variables;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		request->is_terminal[fd] = interactive && isatty(fd);
	if (interactive) {
		tcgetattr(STDIN_FILENO, &request->terminal);
		ioctl(STDIN_FILENO, TIOCGWINSZ, &request->size);
	}
	request->umask = umask(0);
	if (getcwd(end, limit - end) == NULL)
		return LAB_ERROR(NULL, ENOENT, "the working directory is gone: change to another");
	end += strlen(end) + 1;
	if (!append(&end, limit, command, &request->argument_count) ||
	    !append(&end, limit, environ, &variables))
		return LAB_ERROR(NULL, E2BIG, "a command and its environment hold up to %d bytes",
				 CHANNEL_MAX_DATA);
	return tell(own, SESSION_START, 0, request, end - own->bytes);
}

static void
pass_input(struct stand_in *own)
{
	const ssize_t length = read(STDIN_FILENO, own->bytes, SESSION_CHUNK_BYTES);

	if (length < 0 && errno == EAGAIN)
		return;
	own->has_input = length > 0;
	own->reads_input = false;
	tell(own, SESSION_INPUT, 0, own->bytes, length > 0 ? length : 0);
}

static void
pass_signal(const struct stand_in *own, int signals)
{
	struct signalfd_siginfo info;
	struct winsize size;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo != SIGWINCH)
		tell(own, info.ssi_code == SI_KERNEL ? SESSION_GROUP_SIGNAL : SESSION_SIGNAL,
		     info.ssi_signo, "", 0);
	else if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
		tell(own, SESSION_RESIZE, 0, &size, sizeof(size));
}

static bool
write_all(int fd, const char *bytes, size_t length)
{
	while (length > 0) {
		const ssize_t count = write(fd, bytes, length);

		if (count < 0 && errno != EAGAIN)
			return false;
		if (count < 0) {
			poll(&(struct pollfd){fd, POLLOUT, 0}, 1, -1);
		} else {
			bytes += count;
			length -= count;
		}
	}
	return true;
}

/* Returns the exit status, or STILL_RUNS. */
static int
take_message(struct stand_in *own)
{
	struct channel_header header;
	ssize_t length =
		channel_receive(own->connection, &header, own->bytes, sizeof(own->bytes), NULL);

	if (length < 0 && errno == ECONNRESET)
		length = channel_receive(own->connection, &header, own->bytes, sizeof(own->bytes),
					 NULL);
	if (length < 0) {
		lab_report(NULL, "the guest has gone");
		return EXIT_LAB_FAILED;
	}
	if (header.code == SESSION_INPUT_TAKEN)
		own->reads_input = own->has_input;
	if (header.code == SESSION_OUTPUT && !write_all(header.device, own->bytes, length))
		tell(own, SESSION_OUTPUT_CLOSED, header.device, "", 0);
	return header.code == SESSION_EXIT ? (int)header.device : STILL_RUNS;
}

static int
relay(struct stand_in *own, int signals)
{
	int status = STILL_RUNS;

	while (status == STILL_RUNS) {
		struct pollfd watched[] = {{own->connection, POLLIN, 0},
					   {signals, POLLIN, 0},
					   {own->reads_input ? STDIN_FILENO : -1, POLLIN, 0}};

		if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_SIZE(watched), -1)) < 0)
			return EXIT_LAB_FAILED;
		if (watched[1].revents != 0)
			pass_signal(own, signals);
		if (watched[2].revents != 0)
			pass_input(own);
		if (watched[0].revents != 0)
			status = take_message(own);
	}
	return status;
}

static int
catch_signals(void)
{
	static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				     SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH};
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGTTIN, SIG_IGN);
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
		sigaddset(&signals, passed[i]);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

int
guest_execute(char **command)
{
	static struct stand_in own = {.reads_input = true};
	const int signals = catch_signals();
	struct termios saved, raw;
	bool interactive;
	int status;

	own.connection = channel_connect_to(LAB_GUEST_SOCKET_FILE);
	if (own.connection < 0) {
		lab_report(NULL,
			   "no guest answers: set " LAB_VARIABLE
			   " as it is inside ibex-sim run --real-kernel, and use exec on the host");
		return EXIT_LAB_FAILED;
	}
	if (signals < 0 || start(&own, command) < 0)
		return EXIT_LAB_FAILED;
	/* The guest's terminal edits the lines and turns keys into signals, so this one must not.
	 */
	interactive = own.start.is_terminal[STDIN_FILENO];
	saved = raw = own.start.terminal;
	cfmakeraw(&raw);
	if (interactive)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
	status = relay(&own, signals);
	if (interactive)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &saved);
	return status;
}
