/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The "ibex" commands of testpmd, made from the library's table of queries and from the changes.
 *
 * Of a line that it cannot match, librte_cmdline says only "Bad arguments", and it knows no
 * optional words. So one instruction takes every line that begins with "ibex", whole. Each command
 * has an instruction as well, which serves completion and help but never matches a line.
 */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <cmdline_parse.h>
#include <rte_ethdev.h>
#include <rte_string_fns.h>

#include <testpmd.h>

#include "changes.h"

#define FIRST_WORD "ibex"
#define BLANKS " \t"
#define MAX_WORDS 16
#define USAGE_SIZE 128

struct token {
	struct cmdline_token_hdr header;
	enum {
		TOKEN_FIRST,
		TOKEN_KEYWORD,
		TOKEN_PORT,
		TOKEN_ARGUMENT,
	} kind;
	const char *text; /* the keyword, or the argument's name */
	const char *(*choice)(unsigned int index);
};

struct command {
	const struct ibmgmt_query *query;
	char usage[USAGE_SIZE]; /* "ibex show counters PORT [GROUP]" */
	char words[USAGE_SIZE]; /* the same, cut up for the tokens */
	char hint[2 * USAGE_SIZE]; /* beside a completion */
	char help[2 * USAGE_SIZE]; /* for "help drivers" */
	struct token tokens[MAX_WORDS];
	unsigned int keywords; /* FIRST_WORD included */
};

static struct command *commands;
static unsigned int command_count;

static unsigned int
split(char *line, const char *separators, char *words[MAX_WORDS])
{
	unsigned int count = 0;

	while (count < MAX_WORDS && (words[count] = strtok_r(line, separators, &line)) != NULL)
		count++;
	return count;
}

/* `result` is NULL during completion. */
static int
parse_token(cmdline_parse_token_hdr_t *header, const char *text, void *result, unsigned int size)
{
	const struct token *token = container_of(header, struct token, header);
	size_t length = strcspn(text, BLANKS "\r\n#");

	if (token->kind <= TOKEN_KEYWORD &&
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
	const char *choice;

	if (token->kind == TOKEN_PORT)
		return ibmgmt_port_choice(index, text, size);
	if (token->kind == TOKEN_ARGUMENT)
		choice = token->choice != NULL ? token->choice(index) : NULL;
	else
		choice = index == 0 ? token->text : NULL;
	if (choice == NULL)
		return -ENOENT;
	strlcpy(text, choice, size);
	return 0;
}

static int
count_choices(cmdline_parse_token_hdr_t *header)
{
	char text[USAGE_SIZE];
	int count = 0;

	while (get_choice(header, count, text, sizeof(text)) == 0)
		count++;
	return count;
}

static int
get_token_help(cmdline_parse_token_hdr_t *header, char *text, unsigned int size)
{
	const struct token *token = container_of(header, struct token, header);

	strlcpy(text, token->kind <= TOKEN_KEYWORD ? "Fixed STRING" : token->text, size);
	return 0;
}

static struct cmdline_token_ops token_ops = {
	.parse = parse_token,
	.complete_get_nb = count_choices,
	.complete_get_elt = get_choice,
	.get_help = get_token_help,
};

static unsigned int
matching_keywords(const struct command *command, char *const *words, unsigned int count)
{
	unsigned int i = 0;

	while (i < count && i < command->keywords &&
	       strcasecmp(words[i], command->tokens[i].text) == 0)
		i++;
	return i;
}

/* List the commands that begin with these words. */
static void
list_commands(char *const *words, unsigned int count)
{
	int width = 0;

	for (unsigned int i = 0; i < command_count; i++)
		width = RTE_MAX(width, (int)strlen(commands[i].usage));
	for (unsigned int i = 0; i < command_count; i++)
		if (matching_keywords(&commands[i], words, count) == count)
			printf("%-*s  %s\n", width, commands[i].usage, commands[i].query->help);
	printf("PORT is a port number, or DEVICE/PORTNUM as in mlx5_2/1.\n"
	       "DEST is a LID, a port GUID, or a directed route as in 0.1.3.\n");
}

static void
run_line(void *line, struct cmdline *cl __rte_unused, void *data __rte_unused)
{
	struct rte_ibmgmt_error error = {"failed"};
	const struct command *found = NULL;
	unsigned int count, known = 0;
	char *words[MAX_WORDS];

	count = split(line, BLANKS, words);
	for (unsigned int i = 0; i < command_count; i++) {
		const unsigned int matching = matching_keywords(&commands[i], words, count);

		/* The longest wins, so that "reset" in "ibex perf reset" is no PORT. */
		if (matching == commands[i].keywords &&
		    (found == NULL || matching > found->keywords))
			found = &commands[i];
		known = RTE_MAX(known, matching);
	}
	if (found == NULL) {
		if (known < count && strcasecmp(words[known], "help") != 0)
			fprintf(stderr, "error: '%s' is unknown here: choose from these commands\n",
				words[known]);
		list_commands(words, known);
	} else if (ibmgmt_query_print(found->query, count - found->keywords,
				      words + found->keywords, stdout, &error) != 0) {
		fprintf(stderr, "error: %s\n", error.message);
	}
	/* The prompt bypasses stdio. */
	fflush(stdout);
}

/* Returns the number of tokens. */
static unsigned int
describe_command(struct command *command)
{
	const struct ibmgmt_query *query = command->query;
	const bool takes_port = query->subject != IBMGMT_QUERY_HOST;
	char *words[MAX_WORDS];
	unsigned int count;

	snprintf(command->words, USAGE_SIZE, FIRST_WORD " %s", query->command);
	command->keywords = split(command->words, " ", words);
	snprintf(command->usage, USAGE_SIZE, FIRST_WORD " %s%s%s%s", query->command,
		 takes_port ? " PORT" : "", query->arguments != NULL ? " " : "",
		 query->arguments != NULL ? query->arguments : "");
	snprintf(command->hint, sizeof(command->hint), "%s: %s", command->usage, query->help);
	snprintf(command->help, sizeof(command->help), "%s\n    %s.\n", command->usage,
		 query->help);

	strlcpy(command->words, command->usage, USAGE_SIZE);
	count = split(command->words, " []", words);
	for (unsigned int i = 0; i < count; i++) {
		struct token *token = &command->tokens[i];

		*token = (struct token){{&token_ops, 0}, TOKEN_ARGUMENT, words[i], NULL};
		if (i < command->keywords)
			token->kind = i == 0 ? TOKEN_FIRST : TOKEN_KEYWORD;
		else if (strcmp(words[i], "PORT") == 0)
			token->kind = TOKEN_PORT;
		else if (i == command->keywords + takes_port)
			token->choice = query->choice;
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

/* The queries, then the changes. NULL past the last. */
static const struct ibmgmt_query *
query_at(unsigned int index)
{
	const struct ibmgmt_query *query = NULL;

	while ((query = ibmgmt_query_next(query)) != NULL)
		if (index-- == 0)
			return query;
	return ibex_changes[index].command != NULL ? &ibex_changes[index] : NULL;
}

static int
compare_commands(const void *a, const void *b)
{
	const struct command *first = a, *second = b;

	return strcmp(first->query->command, second->query->command);
}

RTE_INIT(add_ibex_commands)
{
	static struct token first = {{&token_ops, 0}, TOKEN_FIRST, FIRST_WORD, NULL};
	static struct testpmd_driver_commands *list;

	while (query_at(command_count) != NULL)
		command_count++;
	commands = allocate(command_count * sizeof(*commands));
	for (unsigned int i = 0; i < command_count; i++)
		commands[i].query = query_at(i);
	qsort(commands, command_count, sizeof(*commands), compare_commands);

	list = allocate(sizeof(*list) + (command_count + 2) * sizeof(list->commands[0]));
	list->commands[0].ctx = make_instruction(&first, 1, FIRST_WORD ": List the ibex commands");
	list->commands[0].help = FIRST_WORD " [help]\n    List the ibex commands.\n";
	for (unsigned int i = 0; i < command_count; i++) {
		struct command *command = &commands[i];

		list->commands[i + 1].ctx =
			make_instruction(command->tokens, describe_command(command), command->hint);
		list->commands[i + 1].help = command->help;
	}
	testpmd_add_driver_commands(list);
}
