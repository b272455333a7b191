/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Commands from a file or a pipe.
 *
 * librte_cmdline reads a file as if it were typed: it never runs a last line that has no newline,
 * takes a tab for a request to complete a word, and silently drops what it cannot hold or print. So
 * the linker's --wrap sends testpmd's calls here, and this file hands the library whole lines.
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

/* The library's buffer holds 512 bytes, of which two end the line. */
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
	const char *fault; /* why the line cannot be run */
};

/* The input of the command line that testpmd is about to read. The library does not tell it. */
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

/* As in the library, a byte-order mark and control characters mean nothing. */
static void
add_byte(struct line *line, unsigned char byte)
{
	line->in_comment |= byte == '#';
	if (byte == '\t')
		byte = ' ';
	if (line->in_comment || iscntrl(byte) || (line->length == 0 && !isgraph(byte)))
		return;
	if (!isascii(byte))
		line->fault = "has a character that is not ASCII: type it again";
	else if (line->length < MAX_LINE)
		line->text[line->length++] = byte;
	else if (byte != ' ')
		line->fault = "is too long: a command holds 510 characters";
}

/* Returns false once a command has ended the session. */
static bool
run_line(struct cmdline *cl, struct line *line, unsigned int number)
{
	bool goes_on = true;

	line->text[line->length++] = '\n';
	if (line->fault != NULL)
		fprintf(stderr, "error: line %u was not run, as it %s\n", number, line->fault);
	else if (line->length > 1)
		goes_on = cmdline_in(cl, line->text, line->length) >= 0;
	*line = (struct line){0};
	return goes_on;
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
	/* What was half typed when a terminal hung up must not run. */
	if (cl == NULL || isatty(input))
		real_cmdline_interact(cl);
	else
		run_file(cl, input);
}
