/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Which groups the application's IGMP and MLD reports join and leave (RFC 3376, RFC 3810). */

#include <netinet/igmp.h>

#include "ipoib_translate.h"

#define IGMP_V3_REPORT 0x22
#define AUXILIARY_UNIT 4U

enum record_type {
	IS_INCLUDE = 1,
	IS_EXCLUDE,
	TO_INCLUDE,
	TO_EXCLUDE,
	ALLOW_SOURCES,
	BLOCK_SOURCES,
};

/*
 * IGMPv3 and MLDv2 reports differ only in the size of an address: struct igmpv3_report and
 * igmpv3_grec in Linux's uapi/linux/igmp.h, and struct mld2_grec in net/mld.h.
 */
struct report {
	uint8_t type;
	uint8_t unused[5];
	uint8_t records[2];
};

struct record {
	uint8_t type;
	uint8_t auxiliary_units;
	uint8_t sources[2];
	uint8_t group[];
};

static void
report_group(struct ipoib_translator *translator, int family, const uint8_t *ip, bool wanted)
{
	ipoib_address_t group;

	if (ipoib_group_address(family, ip, &group))
		translator->subscribe(translator, &group, wanted);
}

/* The fabric cannot filter by source, so a group stays joined until a report wants no source. */
static void
read_records(struct ipoib_translator *translator, int family, const uint8_t *bytes, uint32_t length)
{
	const struct report *report = (const void *)bytes;
	uint32_t address_size = family == AF_INET ? IPV4_ADDRESS_SIZE : IPV6_ADDRESS_SIZE;
	uint32_t offset = sizeof(*report);

	for (unsigned int left = report->records[0] << 8 | report->records[1];
	     left > 0 && offset + sizeof(struct record) + address_size <= length; left--) {
		const struct record *record = (const void *)&bytes[offset];
		unsigned int sources = record->sources[0] << 8 | record->sources[1];

		if (record->type == IS_EXCLUDE || record->type == TO_EXCLUDE)
			report_group(translator, family, record->group, true);
		else if (record->type == IS_INCLUDE || record->type == TO_INCLUDE ||
			 (record->type == ALLOW_SOURCES && sources > 0))
			report_group(translator, family, record->group, sources > 0);
		offset += sizeof(*record) + (1 + sources) * address_size +
			  record->auxiliary_units * AUXILIARY_UNIT;
	}
}

void
ipoib_snoop_igmp(struct ipoib_translator *translator, const struct ipoib_packet *packet)
{
	uint32_t offset = rte_ipv4_hdr_len((const void *)packet->bytes);
	const uint8_t *message = &packet->bytes[offset];

	if (offset + sizeof(struct igmp) > packet->length)
		return;
	if (message[0] == IGMP_V3_REPORT)
		read_records(translator, AF_INET, message, packet->length - offset);
	else if (message[0] == IGMP_V1_MEMBERSHIP_REPORT ||
		 message[0] == IGMP_V2_MEMBERSHIP_REPORT || message[0] == IGMP_V2_LEAVE_GROUP)
		report_group(translator, AF_INET, message + offsetof(struct igmp, igmp_group),
			     message[0] != IGMP_V2_LEAVE_GROUP);
}

void
ipoib_snoop_mld(struct ipoib_translator *translator, const struct ipoib_packet *packet)
{
	uint32_t offset = ipoib_icmp6_offset(packet->bytes, packet->length);
	const uint8_t *message = &packet->bytes[offset];

	if (offset + sizeof(struct mld_hdr) > packet->length)
		return;
	if (message[0] == MLD_V2_REPORT)
		read_records(translator, AF_INET6, message, packet->length - offset);
	else
		report_group(translator, AF_INET6, message + offsetof(struct mld_hdr, mld_addr),
			     message[0] == MLD_LISTENER_REPORT);
}
