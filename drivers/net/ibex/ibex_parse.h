/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Addresses as users type them, for devargs and for testpmd's commands. */

#ifndef IBEX_PARSE_H
#define IBEX_PARSE_H

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ether.h>

/* Two hexadecimal digits a byte. Tools separate bytes by colons, dashes, dots or nothing. */
static inline bool
ibex_parse_bytes(const char *text, void *result, size_t size)
{
	uint8_t *bytes = result;

	if (strncasecmp(text, "0x", 2) == 0)
		text += 2;
	for (size_t i = 0; i < size; i++, text += 2) {
		if (i > 0 && *text != '\0' && strchr(":-.", *text) != NULL)
			text++;
		if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
			return false;
		bytes[i] = strtoul((const char[]){text[0], text[1], '\0'}, NULL, 16);
	}
	return *text == '\0';
}

static inline bool
ibex_parse_mac(const char *text, struct rte_ether_addr *mac)
{
	return rte_ether_unformat_addr(text, mac) == 0 || ibex_parse_bytes(text, mac, sizeof(*mac));
}

#endif /* IBEX_PARSE_H */
