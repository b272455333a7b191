/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* ibex-sim: software ConnectX adapters beneath unmodified rdma-core. */

#include <argz.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "guest/guest.h"
#include "launcher/launcher.h"

static bool
asks_for_help(const char *word)
{
	return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int
run(int argc, char **argv)
{
	/*
	 * The options are applied to this private copy of the state, which later becomes the file.
	 */
	static struct lab *initial;
	int command;

	lab = initial = calloc(1, LAB_BYTES(LAB_DEVICES));
	if (initial == NULL) {
		lab_report(NULL, "out of memory");
		return EXIT_FAILURE;
	}
	inventory_init();
	command = options_parse(argc, argv);
	if (command <= 0)
		return command == 0 ? EXIT_SUCCESS : EXIT_USAGE;
	return run_lab(argv + command);
}

static int
control(char **words)
{
	static char text[CHANNEL_MAX_DATA];
	struct request request = {
		.type = REQUEST_CONTROL, .reply = text, .reply_length = sizeof(text)};
	char *packed, *partitions = NULL;
	int status;

	if (words[0] == NULL || asks_for_help(words[0])) {
		control_help(words[0] == NULL ? stderr : stdout);
		return words[0] == NULL ? EXIT_USAGE : EXIT_SUCCESS;
	}
	/*
	 * Read the file here, because the daemon has another working directory and standard input.
	 */
	if (word_equals(words[0], "partitions") && words[1] != NULL) {
		partitions = word_from_file(words[1]);
		if (partitions == NULL)
			return EXIT_USAGE;
		words[1] = partitions;
	}
	status = argz_create(words, &packed, &request.length);
	free(partitions);
	if (status != 0)
		return EXIT_FAILURE;
	request.data = packed;
	status = channel_call_once(&request);
	free(packed);
	if (status == -EMSGSIZE) {
		lab_report(NULL, "the command is longer than %d bytes", CHANNEL_MAX_DATA);
		return EXIT_USAGE;
	}
	if (status < 0) {
		lab_report(NULL, "no lab answers: use ctl inside ibex-sim run, or set " LAB_VARIABLE
				 " as it is there");
		return EXIT_FAILURE;
	}
	fwrite(text, 1, request.reply_length, status == EXIT_SUCCESS ? stdout : stderr);
	return status;
}

int
main(int argc, char **argv)
{
	const char *verb = argc > 1 ? argv[1] : "";
	const int first_word = argc > 2 && strcmp(argv[2], "--") == 0 ? 3 : 2;

	if (strcmp(verb, "run") == 0)
		return run(argc, argv);
	if (strcmp(verb, "ctl") == 0)
		return control(argv + 2);
	if (strcmp(verb, "exec") == 0 && argc > first_word)
		return guest_execute(argv + first_word);
	if (strcmp(verb, "exec") == 0) {
		lab_report(NULL, "no command to run: try ibex-sim exec -- dmesg");
		return EXIT_USAGE;
	}
	if (strcmp(verb, "agent") == 0)
		return agent_run();
	fputs(options_help, asks_for_help(verb) ? stdout : stderr);
	return asks_for_help(verb) ? EXIT_SUCCESS : EXIT_USAGE;
}
