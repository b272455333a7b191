/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Parsers for addresses as users type them and other programs print them. Not installed. */

#ifndef IBMGMT_PARSE_H
#define IBMGMT_PARSE_H

#include <stdbool.h>
#include <stddef.h>

#include <rte_ibmgmt.h>

struct rte_ether_addr;

/*
 * Copy a value without the blanks, quotes, parentheses and trailing punctuation that a program
 * printed around it. Returns false if the rest does not fit.
 */
bool ibmgmt_parse_trim(const char *text, char *value, size_t size);

/*
 * Parse `size` hexadecimal bytes, with or without colons, hyphens or dots between them. A byte
 * between separators may lack its leading zero, as ether_ntoa() prints it.
 */
__rte_internal bool ibmgmt_parse_bytes(const char *text, void *result, size_t size);

__rte_internal int ibmgmt_parse_mac(const char *text, struct rte_ether_addr *mac,
				    struct rte_ibmgmt_error *error);

/* Parse a GUID that will only be looked up. rte_ibmgmt_guid_parse() is stricter, for writing. */
int ibmgmt_parse_guid(const char *text, uint64_t *guid);

/* Parse a GID in IPv6 notation, or take it from an IPoIB link address of 20 bytes. */
int ibmgmt_parse_gid(const char *text, struct rte_ibmgmt_gid *gid);

#endif /* IBMGMT_PARSE_H */
