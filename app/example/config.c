/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The command line. */

#include <arpa/inet.h>
#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>

#include "gateway.h"

#define IPV4_BITS 32
#define IPV6_BITS 128
#define MAX_MTU 16000
#define MAX_LIFETIME_S 86400

struct port ports[PORTS] = {
	[ETHERNET] = {.name = "Ethernet", .mtu = RTE_ETHER_MTU},
	[INFINIBAND] = {.name = "InfiniBand", .mtu = RTE_ETHER_MTU},
};
unsigned int neighbor_lifetime_s = 30;

enum {
	OPTION_ETHERNET = 1,
	OPTION_INFINIBAND,
	OPTION_ROUTE,
	OPTION_MTU,
	OPTION_LIFETIME
};

static const struct option options[] = {
	{"ethernet", required_argument, NULL, OPTION_ETHERNET},
	{"infiniband", required_argument, NULL, OPTION_INFINIBAND},
	{"route", required_argument, NULL, OPTION_ROUTE},
	{"ethernet-mtu", required_argument, NULL, OPTION_MTU},
	{"neighbor-lifetime", required_argument, NULL, OPTION_LIFETIME},
	{0},
};

void
config_usage(FILE *file)
{
	fputs("usage: ibex-gateway EAL_OPTION... -- OPTION...\n"
	      "The EAL options give the lcores and two ports: first Ethernet, then InfiniBand.\n"
	      "  --ethernet ADDRESS/LENGTH       an IPv4 or IPv6 address of the Ethernet port\n"
	      "  --infiniband ADDRESS/LENGTH     one of the InfiniBand port\n"
	      "  --route PREFIX/LENGTH,NEXT_HOP  a route, after the address of the next hop's subnet\n"
	      "  --ethernet-mtu BYTES            1500 by default. InfiniBand's is the partition's\n"
	      "  --neighbor-lifetime SECONDS     how long an ARP or ND answer holds, 30 by default\n"
	      "The first three may be repeated. SIGUSR1 prints the counters.\n",
	      file);
}

static bool
parse_number(const char *text, unsigned int least, unsigned int most, unsigned int *number)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	*number = value;
	return isdigit((unsigned char)text[0]) && *end == '\0' && value >= least && value <= most;
}

static bool
parse_address(const char *text, struct in6_addr *address)
{
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) != 1)
		return inet_pton(AF_INET6, text, address) == 1 && !address_is_ipv4(address);
	*address = address_from_ipv4(ipv4.s_addr);
	return true;
}

/* This function and the following ones return what is wrong, or NULL. */
static const char *
parse_prefix(char *text, struct prefix *prefix)
{
	unsigned int bits, length;

	if (!parse_address(strsep(&text, "/"), &prefix->address))
		return "that is no IPv4 or IPv6 address";
	bits = address_is_ipv4(&prefix->address) ? IPV4_BITS : IPV6_BITS;
	if (text == NULL || !parse_number(text, 0, bits, &length))
		return "give a prefix length of at most 32 or 128, as in 10.0.1.1/24 or fd01::1/64";
	prefix->mask = in6addr_any;
	for (unsigned int bit = 0; bit < IPV6_BITS - bits + length; bit++)
		prefix->mask.s6_addr[bit / CHAR_BIT] |= 0x80 >> bit % CHAR_BIT;
	return NULL;
}

static const char *
add_route(const struct route *route)
{
	int ret = route_add(route);

	if (ret == -EEXIST)
		return "an earlier option has the same prefix";
	return ret < 0 ? "there are too many routes" : NULL;
}

/* In an IPv4 subnet of one or two addresses, each is a host's (RFC 3021). */
static bool
is_subnet_address(const struct prefix *prefix)
{
	const uint32_t host_bits = ~rte_be_to_cpu_32(prefix->mask.s6_addr32[3]);

	return address_is_ipv4(&prefix->address) && host_bits > 1 &&
	       (rte_be_to_cpu_32(prefix->address.s6_addr32[3]) & host_bits) == 0;
}

static const char *
parse_port_address(uint16_t port, char *text)
{
	struct route route = {.port = port};
	const char *problem = parse_prefix(text, &route.prefix);
	bool has_route = false;

	if (problem != NULL)
		return problem;
	if (ports[port].address_count == MAX_ADDRESSES)
		return "a port can have " RTE_STR(MAX_ADDRESSES) " addresses";
	if (is_subnet_address(&route.prefix))
		return "that is the subnet: give the port's own address in it, as in 10.0.1.1/24";
	for (unsigned int i = 0; i < ports[port].address_count; i++) {
		const struct prefix *earlier = &ports[port].addresses[i];

		has_route |= IN6_ARE_ADDR_EQUAL(&earlier->mask, &route.prefix.mask) &&
			     prefix_covers(earlier, &route.prefix.address);
	}
	ports[port].addresses[ports[port].address_count++] = route.prefix;
	if (!address_is_routable(&route.prefix.address))
		return "give a unicast address that is not link-local";
	return has_route ? NULL : add_route(&route);
}

static const char *
parse_route(char *text)
{
	struct route route = {0};
	const char *problem = parse_prefix(strsep(&text, ","), &route.prefix);

	if (problem != NULL)
		return problem;
	if (text == NULL || !parse_address(text, &route.next_hop))
		return "give a next hop, as in 0.0.0.0/0,10.0.1.254";
	if (address_is_ipv4(&route.next_hop) != address_is_ipv4(&route.prefix.address))
		return "the prefix and the next hop must be both IPv4 or both IPv6";
	for (route.port = 0; route.port < PORTS; route.port++)
		if (address_is_on_link(route.port, &route.next_hop))
			return add_route(&route);
	return "the next hop must be another host in the subnet of an earlier address";
}

static const char *
parse_option(int option, char *text)
{
	unsigned int mtu;

	switch (option) {
	case OPTION_ETHERNET:
		return parse_port_address(ETHERNET, text);
	case OPTION_INFINIBAND:
		return parse_port_address(INFINIBAND, text);
	case OPTION_ROUTE:
		return parse_route(text);
	case OPTION_MTU:
		if (!parse_number(text, RTE_IPV6_MIN_MTU, MAX_MTU, &mtu))
			return "give a number from 1280 to " RTE_STR(MAX_MTU);
		ports[ETHERNET].mtu = mtu;
		return NULL;
	default:
		if (!parse_number(text, 1, MAX_LIFETIME_S, &neighbor_lifetime_s))
			return "give a number from 1 to " RTE_STR(MAX_LIFETIME_S);
		return NULL;
	}
}

int
config_parse(int argc, char **argv)
{
	int option, index;

	for (int at = 1; (option = getopt_long(argc, argv, "+:", options, &index)) != -1;
	     at = optind) {
		char text[2 * INET6_ADDRSTRLEN + sizeof("/128,")];
		const char *problem = "that is too long";

		if (option == ':' || option == '?') {
			fprintf(stderr, "%s %s: see --help\n", argv[at],
				option == ':' ? "needs a value" : "is no option");
			return -EINVAL;
		}
		if (snprintf(text, sizeof(text), "%s", optarg) < (int)sizeof(text))
			problem = parse_option(option, text);
		if (problem != NULL) {
			fprintf(stderr, "--%s %s: %s\n", options[index].name, optarg, problem);
			return -EINVAL;
		}
	}
	if (optind < argc) {
		fprintf(stderr, "%s is no option: see --help\n", argv[optind]);
		return -EINVAL;
	}
	if (ports[ETHERNET].address_count == 0 || ports[INFINIBAND].address_count == 0) {
		fputs("give each port an address, with --ethernet and --infiniband\n", stderr);
		return -EINVAL;
	}
	/* EAL uses getopt next. */
	optind = 0;
	return 0;
}
