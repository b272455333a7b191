/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * --capture: a pcap file of ERF records, each of which holds one InfiniBand packet. The LRH, BTH
 * and DETH have the layouts of lrh_table, bth_table and deth_table in Linux's ud_header.c.
 */

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "fabric/subnet.h"

#define PCAP_MAGIC_NANOSECONDS 0xa1b23c4d
#define NS_PER_S 1000000000

enum {
	PCAP_LINK_ERF = 197,
	ERF_TYPE_INFINIBAND = 21,
	ERF_VARYING_LENGTH = 1 << 2,
	MANAGEMENT_VL = 15,
	LRH_NEXT_BTH = 2,
	LRH_NEXT_GRH = 3,
	BTH_UD_SEND = 0x64,
	BTH_UD_SEND_WITH_IMMEDIATE = 0x65,
	VCRC_BYTES = 2,
};

struct pcap_header {
	uint32_t magic;
	uint16_t version[2];
	uint32_t unused[2];
	uint32_t snap_length;
	uint32_t link_type;
};

struct record_header {
	struct {
		uint32_t seconds;
		uint32_t nanoseconds;
		uint32_t captured_length;
		uint32_t length;
	} pcap;
	struct {
		__le64 time; /* seconds, with 32 bits of fraction */
		uint8_t type;
		uint8_t flags;
		__be16 record_length;
		__be16 lost;
		__be16 wire_length;
	} erf;
};

int
capture_create(const char *path)
{
	static const struct pcap_header header = {
		PCAP_MAGIC_NANOSECONDS, {2, 4}, {0}, UINT16_MAX, PCAP_LINK_ERF};
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	int result = 0;

	if (fd < 0 || write(fd, &header, sizeof(header)) < 0 ||
	    realpath(path, lab->options.capture) == NULL)
		result = LAB_ERROR(NULL, EIO, "cannot write the capture %s: %m", path);
	if (fd >= 0)
		close(fd);
	return result;
}

static struct record_header
record_header(uint32_t wire_length)
{
	struct record_header header;
	uint32_t length = sizeof(header.erf) + wire_length;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	header = (struct record_header){
		{now.tv_sec, now.tv_nsec, length, length},
		{htole64((uint64_t)now.tv_sec << 32 | ((uint64_t)now.tv_nsec << 32) / NS_PER_S),
		 ERF_TYPE_INFINIBAND, ERF_VARYING_LENGTH, htobe16(length), 0, htobe16(wire_length)},
	};
	return header;
}

/*
 * Open the file for each packet. A descriptor that stayed open would be visible to the program,
 * which might close it or count it as a leak.
 */
static void
append(const struct datagram *packet, const void *payload)
{
	static const uint8_t pad_and_crcs[sizeof(uint32_t) + ICRC_BYTES + VCRC_BYTES];
	uint32_t bytes = datagram_bytes(packet), pad = -packet->length % sizeof(uint32_t);
	uint32_t vl = packet->dest_qpn == 0 ? MANAGEMENT_VL : 0;
	uint32_t next_header = packet->has_grh ? LRH_NEXT_GRH : LRH_NEXT_BTH;
	uint32_t opcode = packet->has_immediate ? BTH_UD_SEND_WITH_IMMEDIATE : BTH_UD_SEND;
	struct record_header header = record_header(bytes + VCRC_BYTES);
	__be32 lrh[] = {
		htobe32(vl << 28 | packet->sl << 20 | next_header << 16 | packet->dlid),
		htobe32(bytes / sizeof(uint32_t) << 16 | packet->slid),
	};
	__be32 bth_and_deth[] = {
		htobe32(opcode << 24 | packet->solicited << 23 | pad << 20 | packet->pkey),
		htobe32(packet->dest_qpn),
		htobe32(packet->psn),
		htobe32(packet->qkey),
		htobe32(packet->source_qpn),
	};
	struct iovec parts[] = {
		{&header, sizeof(header)},
		{lrh, sizeof(lrh)},
		{(void *)&packet->grh, packet->has_grh ? sizeof(packet->grh) : 0},
		{bth_and_deth, sizeof(bth_and_deth)},
		{(void *)&packet->immediate, packet->has_immediate ? sizeof(packet->immediate) : 0},
		{(void *)payload, packet->length},
		{(void *)pad_and_crcs, pad + ICRC_BYTES + VCRC_BYTES},
	};
	int fd = open(lab->options.capture, O_WRONLY | O_APPEND | O_CLOEXEC);

	if (fd < 0 || writev(fd, parts, ARRAY_SIZE(parts)) < 0) {
		lab_report(NULL, "the capture %s ends here: %m", lab->options.capture);
		lab->options.capture[0] = '\0';
	}
	if (fd >= 0)
		close(fd);
}

void
capture_packet(const struct datagram *datagram, const void *payload)
{
	if (lab->options.capture[0] != '\0')
		append(datagram, payload);
}
