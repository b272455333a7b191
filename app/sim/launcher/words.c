/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Parsing of the arguments of options and ctl commands. */

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/launcher.h"

/* Arguments are compared without case, and a hyphen equals an underscore. */
static int
fold(char letter)
{
	return letter == '-' ? '_' : tolower((unsigned char)letter);
}

bool
word_equals(const char *a, const char *b)
{
	for (; fold(*a) == fold(*b); a++, b++)
		if (*a == '\0')
			return true;
	return false;
}

int
word_choose(const char *word, const char *const *choices, size_t count, const char *what,
	    FILE *errors)
{
	for (size_t i = 0; i < count; i++)
		if (word_equals(word, choices[i]))
			return i;
	fprintf(errors, "ibex-sim: unknown %s '%s'; choose from:", what, word);
	for (size_t i = 0; i < count; i++)
		fprintf(errors, " %s", choices[i]);
	fputc('\n', errors);
	return -EINVAL;
}

int
word_number(const char *word, uint64_t max, uint64_t *value, const char *what, FILE *errors)
{
	char *end;

	errno = 0;
	*value = strtoull(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);
	if (isdigit((unsigned char)word[0]) && *end == '\0' && errno == 0 && *value <= max)
		return 0;
	fprintf(errors, "ibex-sim: %s must be a number from 0 to %" PRIu64 ", not '%s'\n", what,
		max, word);
	return -EINVAL;
}

char *
word_from_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t capacity = 0;

	if (file != NULL && getdelim(&text, &capacity, '\0', file) < 0) {
		free(text);
		text = ferror(file) ? NULL : strdup("");
	}
	if (text == NULL)
		lab_report(NULL, "cannot read %s: %m", path);
	if (file != NULL)
		fclose(file);
	return text;
}
