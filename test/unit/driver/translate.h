/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef TEST_TRANSLATE_H
#define TEST_TRANSLATE_H

#include "ipoib/proto/ipoib_translate.h"

/* Take a packet through the parsers as the driver does. Returns what its parser returned. */
int translate_packet(struct ipoib_translator *translator, struct ipoib_packet *packet,
		     uint16_t ether_type, bool to_wire, enum ipoib_protocol *protocol);

#endif /* TEST_TRANSLATE_H */
