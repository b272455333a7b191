/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * DHCP over InfiniBand (RFC 4390). A link address does not fit chaddr, so a client on InfiniBand
 * leaves that empty, identifies itself by a client identifier option, and requests its replies by
 * broadcast. Messages that a relay forwards for other links pass unchanged, and so does anything on
 * these UDP ports that is not DHCP.
 */

#include <rte_arp.h>

#include "ipoib_translate.h"

#define BOOT_REQUEST 1
#define BOOT_REPLY 2
#define FLAG_BROADCAST RTE_BE16(0x8000)
#define MAGIC_COOKIE RTE_BE32(0x63825363)
#define OPTION_PAD 0
#define OPTION_CLIENT_ID 61
#define OPTION_END 255
#define OPTION_HEADER_SIZE 2U

/* A DHCP message with its IP and UDP headers. `names` is the fields sname and file. */
struct dhcp {
	struct rte_ipv4_hdr ip;
	struct rte_udp_hdr udp;
	uint8_t operation;
	uint8_t hardware_type;
	uint8_t hardware_size;
	uint8_t hops;
	rte_be32_t xid;
	rte_be16_t seconds;
	rte_be16_t flags;
	rte_be32_t client_ip;
	rte_be32_t your_ip;
	rte_be32_t server_ip;
	rte_be32_t relay_ip;
	uint8_t client_hardware[16];
	uint8_t names[64 + 128];
	rte_be32_t cookie;
	uint8_t options[];
} __attribute__((packed, aligned(2)));

/*
 * The client identifier of RFC 4361: an IAID for the interface, and a DUID, here of the port's
 * GUID.
 */
struct client_id {
	uint8_t header[OPTION_HEADER_SIZE];
	uint8_t type;
	uint8_t interface[4];
	uint8_t duid_type[2];
	uint8_t hardware_type[2];
	uint8_t guid[8];
};

#define CLIENT_ID_HAS_DUID 255
#define DUID_FROM_LINK_ADDRESS 3

/* Returns the packet's DHCP message, or NULL. It trims any padding after the message. */
static struct dhcp *
message_of(struct ipoib_packet *packet)
{
	struct dhcp *message = (void *)packet->bytes;
	uint32_t length;

	if (packet->length < sizeof(*message))
		return NULL;
	length = rte_be_to_cpu_16(message->ip.total_length);
	if (length < sizeof(*message) || length > packet->length ||
	    length != sizeof(message->ip) + rte_be_to_cpu_16(message->udp.dgram_len) ||
	    message->cookie != MAGIC_COOKIE)
		return NULL;
	packet->length = length;
	return message;
}

/*
 * Returns the first option with this code, or else the end option, or else the packet's end.
 * Returns NULL if the options are malformed.
 */
static uint8_t *
find_option(const struct ipoib_packet *packet, uint8_t code)
{
	uint32_t offset = sizeof(struct dhcp);

	while (offset < packet->length && packet->bytes[offset] != OPTION_END) {
		uint8_t *option = &packet->bytes[offset];

		if (option[0] == OPTION_PAD) {
			offset++;
			continue;
		}
		if (offset + OPTION_HEADER_SIZE > packet->length)
			return NULL;
		offset += OPTION_HEADER_SIZE + option[1];
		if (offset > packet->length)
			return NULL;
		if (option[0] == code)
			return option;
	}
	return &packet->bytes[offset];
}

static bool
is_client_id(const struct ipoib_packet *packet, const uint8_t *option)
{
	return option != NULL && option < packet->bytes + packet->length &&
	       *option == OPTION_CLIENT_ID;
}

static struct ipoib_dhcp_exchange *
find_exchange(struct ipoib_dhcp_history *log, rte_be32_t xid)
{
	for (unsigned int i = 0; i < IPOIB_DHCP_EXCHANGES; i++)
		if (log->exchanges[i].used && log->exchanges[i].xid == xid)
			return &log->exchanges[i];
	return NULL;
}

static struct ipoib_dhcp_exchange *
add_exchange(struct ipoib_dhcp_history *log, const struct dhcp *request)
{
	struct ipoib_dhcp_exchange *exchange = find_exchange(log, request->xid);

	if (exchange == NULL)
		exchange = &log->exchanges[log->next++ % IPOIB_DHCP_EXCHANGES];
	*exchange = (struct ipoib_dhcp_exchange){
		.used = true, .xid = request->xid, .flags = request->flags};
	memcpy(&exchange->mac, request->client_hardware, sizeof(exchange->mac));
	return exchange;
}

/* Set htype, hlen and chaddr. A NULL `mac` gives their InfiniBand form. */
static void
set_hardware(struct dhcp *message, const struct rte_ether_addr *mac)
{
	message->hardware_type = mac != NULL ? RTE_ARP_HRD_ETHER : IPOIB_HARDWARE_TYPE;
	message->hardware_size = mac != NULL ? sizeof(*mac) : 0;
	memset(message->client_hardware, 0, sizeof(message->client_hardware));
	if (mac != NULL)
		memcpy(message->client_hardware, mac, sizeof(*mac));
}

static int
request_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet,
		struct dhcp *message)
{
	struct client_id id = {
		.header = {OPTION_CLIENT_ID, sizeof(id) - OPTION_HEADER_SIZE},
		.type = CLIENT_ID_HAS_DUID,
		.duid_type = {0, DUID_FROM_LINK_ADDRESS},
		.hardware_type = {0, IPOIB_HARDWARE_TYPE},
	};
	uint8_t *option = find_option(packet, OPTION_CLIENT_ID);
	rte_be64_t guid = ipoib_guid_of(&translator->address.gid);
	struct ipoib_dhcp_exchange *exchange;

	if (option == NULL)
		return -EBADMSG;
	exchange = add_exchange(&translator->local_clients, message);
	if (!is_client_id(packet, option)) {
		if (ipoib_packet_resize(packet, option, 0, sizeof(id)) < 0)
			return -EMSGSIZE;
		memcpy(id.interface, &exchange->mac.addr_bytes[2], sizeof(id.interface));
		memcpy(id.guid, &guid, sizeof(id.guid));
		memcpy(option, &id, sizeof(id));
		exchange->added_client_id = true;
	}
	set_hardware(message, NULL);
	if (message->client_ip == 0)
		message->flags |= FLAG_BROADCAST;
	return 0;
}

static void
reply_from_wire(struct ipoib_packet *packet, struct dhcp *message,
		const struct ipoib_dhcp_exchange *exchange)
{
	uint8_t *option = find_option(packet, OPTION_CLIENT_ID);

	/* A client discards a reply with an identifier that is not its own (RFC 6842). */
	if (exchange->added_client_id && is_client_id(packet, option))
		memset(option, OPTION_PAD, OPTION_HEADER_SIZE + option[1]);
	set_hardware(message, &exchange->mac);
	message->flags = exchange->flags;
}

static void
fix_headers(const struct ipoib_packet *packet, struct dhcp *message, uint32_t sum_before)
{
	rte_be16_t length = rte_cpu_to_be_16(packet->length);
	rte_be16_t checksum;

	message->ip.hdr_checksum =
		ipoib_checksum_adjust(message->ip.hdr_checksum, message->ip.total_length, length);
	message->ip.total_length = length;
	message->udp.dgram_len = rte_cpu_to_be_16(packet->length - sizeof(message->ip));
	/* A UDP checksum of 0 means none, so a computed 0 is sent as 0xffff. */
	if (message->udp.dgram_cksum == 0)
		return;
	checksum = ipoib_checksum_adjust(message->udp.dgram_cksum, sum_before,
					 ipoib_transport_sum(packet, sizeof(message->ip)));
	message->udp.dgram_cksum = checksum ?: UINT16_MAX;
}

static bool
is_direct_request(const struct dhcp *message)
{
	return message->operation == BOOT_REQUEST && message->relay_ip == 0;
}

int
ipoib_dhcp_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet)
{
	struct dhcp *message = message_of(packet);
	uint32_t sum;
	int ret = 0;

	if (message == NULL || message->hardware_type != RTE_ARP_HRD_ETHER)
		return 0;
	sum = ipoib_transport_sum(packet, sizeof(message->ip));
	if (is_direct_request(message))
		ret = request_to_wire(translator, packet, message);
	else if (message->operation == BOOT_REPLY &&
		 message->udp.dst_port == RTE_BE16(DHCP_CLIENT_PORT) &&
		 find_exchange(&translator->remote_clients, message->xid) != NULL)
		set_hardware(message, NULL);
	else
		return 0;
	fix_headers(packet, message, sum);
	return ret;
}

int
ipoib_dhcp_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet,
		     const struct rte_ether_addr *sender)
{
	struct dhcp *message = message_of(packet);
	const struct ipoib_dhcp_exchange *exchange;
	uint32_t sum;

	if (message == NULL || message->hardware_type != IPOIB_HARDWARE_TYPE)
		return 0;
	sum = ipoib_transport_sum(packet, sizeof(message->ip));
	exchange = find_exchange(&translator->local_clients, message->xid);
	if (is_direct_request(message)) {
		add_exchange(&translator->remote_clients, message);
		set_hardware(message, sender);
	} else if (message->operation == BOOT_REPLY && exchange != NULL) {
		reply_from_wire(packet, message, exchange);
	} else {
		return 0;
	}
	fix_headers(packet, message, sum);
	return 0;
}
