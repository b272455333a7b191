/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Reading testpmd commands from a file or a pipe.
 *
 * librte_cmdline treats a file like keyboard input. It never runs a last line that lacks a newline,
 * it takes a tab as a request for completion, and it silently drops characters that it cannot store
 * or print. The linker's --wrap option therefore redirects testpmd's calls to this file, which
 * checks each line and passes it to librte_cmdline as a whole.
 */

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmdline.h>
#include <cmdline_socket.h>

/* RDLINE_BUF_SIZE in DPDK's lib/cmdline/cmdline_private.h is 512, and two bytes end the line. */
#define MAX_LINE 510

typeof(cmdline_new) real_cmdline_new __asm__("__real_cmdline_new");
typeof(cmdline_interact) real_cmdline_interact __asm__("__real_cmdline_interact");
typeof(cmdline_new) wrap_cmdline_new __asm__("__wrap_cmdline_new");
typeof(cmdline_file_new) wrap_cmdline_file_new __asm__("__wrap_cmdline_file_new");
typeof(cmdline_interact) wrap_cmdline_interact __asm__("__wrap_cmdline_interact");

struct line {
	char text[MAX_LINE + 1];
	size_t length;
	bool in_comment;
	const char *error; /* why the line cannot be run, or NULL */
};

/* The input descriptor of the latest cmdline. librte_cmdline has no getter for it. */
static int next_input = STDIN_FILENO;

struct cmdline *
wrap_cmdline_new(cmdline_parse_ctx_t *context, const char *prompt, int input, int output)
{
	struct cmdline *cl = real_cmdline_new(context, prompt, input, output);

	if (cl != NULL)
		next_input = input;
	return cl;
}

struct cmdline *
wrap_cmdline_file_new(cmdline_parse_ctx_t *context, const char *prompt, const char *path)
{
	const int input = open(path, O_RDONLY | O_CLOEXEC);
	struct cmdline *cl;

	if (input < 0)
		return NULL;
	cl = wrap_cmdline_new(context, prompt, input, -1);
	if (cl == NULL)
		close(input);
	return cl;
}

/* Like librte_cmdline, ignore control characters and a leading byte-order mark. */
static void
add_byte(struct line *line, unsigned char byte)
{
	line->in_comment |= byte == '#';
	if (byte == '\t')
		byte = ' ';
	if (line->in_comment || iscntrl(byte) || (line->length == 0 && !isgraph(byte)))
		return;
	if (!isascii(byte))
		line->error = "has a character that is not ASCII: type it again";
	else if (line->length < MAX_LINE)
		line->text[line->length++] = byte;
	else if (byte != ' ')
		line->error = "is too long: a command holds 510 characters";
}

/* Returns false once a command has ended the session. */
static bool
run_line(struct cmdline *cl, struct line *line, unsigned int number)
{
	bool keep_going = true;

	line->text[line->length++] = '\n';
	if (line->error != NULL)
		fprintf(stderr, "error: line %u was not run, as it %s\n", number, line->error);
	else if (line->length > 1)
		keep_going = cmdline_in(cl, line->text, line->length) >= 0;
	*line = (struct line){0};
	return keep_going;
}

static void
run_file(struct cmdline *cl, int input)
{
	unsigned char byte, previous = '\0';
	struct line line = {0};
	unsigned int number = 1;
	ssize_t ret;

	while ((ret = read(input, &byte, 1)) > 0) {
		if (byte != '\r' && byte != '\n')
			add_byte(&line, byte);
		else if ((byte == '\r' || previous != '\r') && !run_line(cl, &line, number++))
			return;
		if (byte != '\0')
			previous = byte;
	}
	if (ret == 0)
		run_line(cl, &line, number);
	else if (errno != EINTR)
		fprintf(stderr, "error: cannot read line %u of the commands: %s\n", number,
			strerror(errno));
}

void
wrap_cmdline_interact(struct cmdline *cl)
{
	const int input = next_input;

	next_input = STDIN_FILENO;
	/* A terminal keeps the usual reader, so that a hang-up does not run a half-typed line. */
	if (cl == NULL || isatty(input))
		real_cmdline_interact(cl);
	else
		run_file(cl, input);
}
