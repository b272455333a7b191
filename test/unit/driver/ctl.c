/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Sends `ibex-sim ctl` commands directly. Starting a process for each would dominate the tests. */

#include <argz.h>
#include <stdlib.h>

#include "harness.h"
#include "lab/channel.h"

static __thread char reply[16384];

int
ctl_status(const char *command, const char *last_word)
{
	struct request request = {
		.type = REQUEST_CONTROL, .reply = reply, .reply_length = sizeof(reply) - 1};
	char *words;
	int status;

	assert_int_equal(argz_create_sep(command, ' ', &words, &request.length), 0);
	if (last_word != NULL)
		assert_int_equal(argz_add(&words, &request.length, last_word), 0);
	request.data = words;
	status = channel_call_once(&request);
	free(words);
	assert_true(status >= 0);
	reply[request.reply_length] = '\0';
	return status;
}

const char *
ctl(const char *format, ...)
{
	char command[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	if (ctl_status(command, NULL) != EXIT_SUCCESS)
		fail_msg("%s: %s", command, reply);
	return reply;
}

uint64_t
ctl_number(const char *list, const char *name)
{
	char key[64];

	snprintf(key, sizeof(key), "\n%s ", name);
	assert_non_null(strstr(list, key));
	return strtoull(strstr(list, key) + strlen(key), NULL, 10);
}
