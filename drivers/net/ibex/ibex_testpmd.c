/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The glue between testpmd's command line and the command table of librte_ibmgmt.
 *
 * librte_cmdline has no optional words, and answers any line that it cannot match with "Bad
 * arguments". So one instruction matches every line that begins with "ibex", and hands the whole
 * line to the library. Each row of the table also gets an instruction, which provides completion
 * and help but never matches a line, because its first token consumes the whole line too.
 */

/* DPDK compiles this file with testpmd's flags, not with the driver's. */
#ifndef ALLOW_INTERNAL_API
#define ALLOW_INTERNAL_API
#endif

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <cmdline_parse.h>
#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include <testpmd.h>

#include <ibmgmt_cmd.h>

#define FIRST_WORD "ibex"
#define BLANKS " \t"
#define MAX_WORDS 16

/* One word of a command's usage. */
struct token {
	struct cmdline_token_hdr header;
	enum {
		TOKEN_FIRST,
		TOKEN_KEYWORD,
		TOKEN_ARGUMENT,
	} kind;
	const char *text; /* the keyword, or the argument's name */
	const struct ibmgmt_cmd *cmd; /* for an argument: its command, and its position there */
	unsigned int position;
};

/* The tokens and texts of one row's instruction. */
struct command {
	struct token tokens[MAX_WORDS];
	char words[IBMGMT_CMD_USAGE_SIZE]; /* the usage, split up for the tokens */
	char hint[2 * IBMGMT_CMD_USAGE_SIZE]; /* shown beside a completion */
	char help[2 * IBMGMT_CMD_USAGE_SIZE]; /* shown by "help drivers" */
};

static unsigned int
split(char *line, const char *separators, char *words[MAX_WORDS])
{
	unsigned int count = 0;

	while (count < MAX_WORDS && (words[count] = strtok_r(line, separators, &line)) != NULL)
		count++;
	return count;
}

/* `result` is NULL during completion, where the first token must consume only its own word. */
static int
parse_token(cmdline_parse_token_hdr_t *header, const char *text, void *result, unsigned int size)
{
	const struct token *token = container_of(header, struct token, header);
	size_t length = strcspn(text, BLANKS "\r\n#");

	if (token->kind != TOKEN_ARGUMENT &&
	    (length != strlen(token->text) || strncasecmp(text, token->text, length) != 0))
		return -1;
	if (token->kind == TOKEN_FIRST && result != NULL) {
		length = strcspn(text, "\r\n#");
		snprintf(result, size, "%.*s", (int)length, text);
	}
	return length;
}

static int
get_choice(cmdline_parse_token_hdr_t *header, int index, char *text, unsigned int size)
{
	const struct token *token = container_of(header, struct token, header);

	if (token->kind == TOKEN_ARGUMENT)
		return ibmgmt_cmd_complete(token->cmd, token->position, index, text, size);
	if (index > 0)
		return -ENOENT;
	strlcpy(text, token->text, size);
	return 0;
}

static int
count_choices(cmdline_parse_token_hdr_t *header)
{
	char text[IBMGMT_CMD_USAGE_SIZE];
	int count = 0;

	while (get_choice(header, count, text, sizeof(text)) == 0)
		count++;
	return count;
}

static int
get_token_help(cmdline_parse_token_hdr_t *header, char *text, unsigned int size)
{
	const struct token *token = container_of(header, struct token, header);

	strlcpy(text, token->kind == TOKEN_ARGUMENT ? token->text : "Fixed STRING", size);
	return 0;
}

static struct cmdline_token_ops token_ops = {
	.parse = parse_token,
	.complete_get_nb = count_choices,
	.complete_get_elt = get_choice,
	.get_help = get_token_help,
};

static void
run_line(void *line, struct cmdline *cl __rte_unused, void *data __rte_unused)
{
	char *words[MAX_WORDS];
	const unsigned int count = split(line, BLANKS, words);

	ibmgmt_cmd_execute(count - 1, words + 1, stdout, stderr);
	/* The prompt bypasses stdio, and must not overtake the reply. */
	fflush(stdout);
}

/* Make a token of each word in the row's usage. Returns the number of tokens. */
static unsigned int
init_command(struct command *command, const struct ibmgmt_cmd *cmd)
{
	char *words[MAX_WORDS];
	unsigned int keywords, count;

	snprintf(command->hint, sizeof(command->hint), "%s: %s", cmd->usage, cmd->help);
	snprintf(command->help, sizeof(command->help), "%s\n    %s.\n", cmd->usage, cmd->help);

	snprintf(command->words, sizeof(command->words), FIRST_WORD " %s", cmd->words);
	keywords = split(command->words, " ", words);
	strlcpy(command->words, cmd->usage, sizeof(command->words));
	count = split(command->words, " []", words);
	for (unsigned int i = 0; i < count; i++) {
		struct token *token = &command->tokens[i];

		*token = (struct token){.header.ops = &token_ops, .text = words[i], .cmd = cmd};
		if (i < keywords) {
			token->kind = i == 0 ? TOKEN_FIRST : TOKEN_KEYWORD;
		} else {
			token->kind = TOKEN_ARGUMENT;
			token->position = i - keywords;
		}
	}
	return count;
}

static void *
allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		rte_exit(EXIT_FAILURE, "no memory for the ibex commands\n");
	return memory;
}

static cmdline_parse_inst_t *
make_instruction(struct token *tokens, unsigned int count, const char *hint)
{
	cmdline_parse_inst_t *instruction =
		allocate(sizeof(*instruction) + (count + 1) * sizeof(instruction->tokens[0]));

	instruction->f = run_line;
	instruction->help_str = hint;
	for (unsigned int i = 0; i < count; i++)
		instruction->tokens[i] = &tokens[i].header;
	return instruction;
}

RTE_INIT(add_ibex_commands)
{
	static struct token first = {
		.header.ops = &token_ops, .kind = TOKEN_FIRST, .text = FIRST_WORD};
	static struct testpmd_driver_commands *list;
	const struct ibmgmt_cmd *cmd = NULL;
	unsigned int count = 0;

	while ((cmd = ibmgmt_cmd_next(cmd)) != NULL)
		count++;
	/* Besides the rows, the list has the catch-all instruction and an empty terminator. */
	list = allocate(sizeof(*list) + (count + 2) * sizeof(list->commands[0]));
	list->commands[0].ctx = make_instruction(&first, 1, FIRST_WORD ": List the ibex commands");
	list->commands[0].help = FIRST_WORD " [help]\n    List the ibex commands.\n";
	for (unsigned int i = 1; (cmd = ibmgmt_cmd_next(cmd)) != NULL; i++) {
		struct command *command = allocate(sizeof(*command));
		const unsigned int tokens = init_command(command, cmd);

		list->commands[i].ctx = make_instruction(command->tokens, tokens, command->hint);
		list->commands[i].help = command->help;
	}
	testpmd_add_driver_commands(list);
}
