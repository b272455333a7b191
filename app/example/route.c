/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Routes, and the gateway's own addresses. Neither changes once the lcores run. The routes are a
 * sorted list, which suits a few of them; rte_fib is the replacement for many.
 */

#include "gateway.h"

#define MAX_ROUTES 64

static struct route routes[MAX_ROUTES];
static unsigned int route_count;

bool
prefix_covers(const struct prefix *prefix, const struct in6_addr *address)
{
	uint32_t difference = 0;

	for (unsigned int i = 0; i < RTE_DIM(address->s6_addr32); i++)
		difference |= (prefix->address.s6_addr32[i] ^ address->s6_addr32[i]) &
			      prefix->mask.s6_addr32[i];
	/* ::/0 is no route for IPv4. */
	return difference == 0 && address_is_ipv4(&prefix->address) == address_is_ipv4(address);
}

int
route_add(const struct route *route)
{
	unsigned int place;

	for (place = 0; place < route_count; place++) {
		const struct prefix *other = &routes[place].prefix;
		int order = memcmp(&other->mask, &route->prefix.mask, sizeof(other->mask));

		if (order < 0)
			break;
		if (order == 0 && prefix_covers(other, &route->prefix.address))
			return -EEXIST;
	}
	if (route_count == MAX_ROUTES)
		return -ENOSPC;
	memmove(&routes[place + 1], &routes[place], (route_count++ - place) * sizeof(*route));
	routes[place] = *route;
	return 0;
}

const struct route *
route_find(const struct in6_addr *destination)
{
	for (unsigned int i = 0; i < route_count; i++)
		if (prefix_covers(&routes[i].prefix, destination))
			return &routes[i];
	return NULL;
}

bool
address_is_ours(uint16_t port, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < ports[port].address_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&ports[port].addresses[i].address, address))
			return true;
	return false;
}

/* Whether the address can be that of another host in one of the port's subnets. */
bool
address_is_on_link(uint16_t port, const struct in6_addr *address)
{
	for (unsigned int i = 0; i < ports[port].address_count; i++)
		if (prefix_covers(&ports[port].addresses[i], address))
			return address_is_routable(address) && !address_is_ours(port, address);
	return false;
}

static bool
is_subnet_broadcast(const struct in6_addr *address)
{
	for (unsigned int port = 0; port < PORTS; port++) {
		for (unsigned int i = 0; i < ports[port].address_count; i++) {
			const struct prefix *subnet = &ports[port].addresses[i];
			rte_be32_t host_bits = ~subnet->mask.s6_addr32[3];

			/* A /31 or a /32 has no broadcast address (RFC 3021). */
			if (address->s6_addr32[3] == (subnet->address.s6_addr32[3] | host_bits) &&
			    rte_be_to_cpu_32(host_bits) > 1 && address_is_ipv4(&subnet->address))
				return true;
		}
	}
	return false;
}

/* Whether a packet may cross a router with this source or destination (RFC 1812, RFC 4291). */
bool
address_is_routable(const struct in6_addr *address)
{
	uint32_t ipv4 = rte_be_to_cpu_32(address->s6_addr32[3]);

	if (!address_is_ipv4(address))
		return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_LOOPBACK(address) &&
		       !IN6_IS_ADDR_LINKLOCAL(address) && !IN6_IS_ADDR_MULTICAST(address);
	return ipv4 >= RTE_IPV4(1, 0, 0, 0) && !IN_MULTICAST(ipv4) && !IN_BADCLASS(ipv4) &&
	       (ipv4 & IN_CLASSA_NET) != RTE_IPV4(127, 0, 0, 0) &&
	       (ipv4 & IN_CLASSB_NET) != RTE_IPV4(169U, 254, 0, 0) && !is_subnet_broadcast(address);
}

/* Return the port's address in the peer's subnet, else its first of that IP version, else NULL. */
const struct in6_addr *
address_towards(uint16_t port, const struct in6_addr *peer)
{
	const struct in6_addr *first = NULL;

	for (unsigned int i = 0; i < ports[port].address_count; i++) {
		const struct prefix *own = &ports[port].addresses[i];

		if (prefix_covers(own, peer))
			return &own->address;
		if (first == NULL && address_is_ipv4(&own->address) == address_is_ipv4(peer))
			first = &own->address;
	}
	return first;
}
