/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include <ibmgmt_driver.h>
#include <ibmgmt_parse.h>

#include "ibex_devargs.h"

#define FOR_IPOIB 1U
#define REPEATS 2U

struct devarg {
	const char *key;
	bool (*parse)(const char *value, struct ibex_devargs *args);
	const char *expected;
	unsigned int flags;
};

static bool
parse_device(const char *value, struct ibex_devargs *args)
{
	return rte_strscpy(args->device, value, sizeof(args->device)) > 0;
}

static bool
parse_number(const char *value, unsigned long most, unsigned int *result)
{
	char *end;
	unsigned long number = strtoul(value, &end, 10);

	*result = number;
	return isdigit((unsigned char)value[0]) && *end == '\0' && number <= most;
}

static bool
parse_port(const char *value, struct ibex_devargs *args)
{
	return parse_number(value, UINT8_MAX, &args->port_num) && args->port_num >= 1;
}

static bool
parse_tx_inline(const char *value, struct ibex_devargs *args)
{
	return parse_number(value, IBEX_MAX_TX_INLINE, &args->tx_inline_size);
}

static bool
parse_mac(const char *value, struct ibex_devargs *args)
{
	return ibmgmt_parse_mac(value, &args->mac, NULL) == 0 &&
	       rte_is_valid_assigned_ether_addr(&args->mac);
}

static bool
parse_datapath(const char *value, struct ibex_devargs *args)
{
	static const char *const names[] = {
		[IBEX_DATAPATH_AUTO] = "auto",
		[IBEX_DATAPATH_DIRECT] = "direct",
		[IBEX_DATAPATH_VERBS] = "verbs",
	};

	for (args->datapath = 0; args->datapath < RTE_DIM(names); args->datapath++)
		if (strcasecmp(value, names[args->datapath]) == 0)
			return true;
	return false;
}

/* Tools write a P_Key in hexadecimal, some without 0x. So "8001" alone could mean either. */
static bool
parse_pkey(const char *value, struct ibex_devargs *args)
{
	char *end;
	unsigned long pkey = strtoul(value, &end, 16);

	args->pkey = pkey;
	if (strncasecmp(value, "0x", 2) != 0 && strpbrk(value, "abcdefABCDEF") == NULL && pkey > 9)
		return false;
	return isxdigit((unsigned char)value[0]) && *end == '\0' && pkey <= UINT16_MAX &&
	       (pkey & INT16_MAX) != 0;
}

static bool
parse_neighbor(const char *value, struct ibex_devargs *args)
{
	struct ibex_static_neighbor *neighbor = &args->neighbors[args->neighbor_count++];
	const char *address = strchr(value, '@');
	char mac[2 * RTE_ETHER_ADDR_FMT_SIZE];

	if (address == NULL)
		return false;
	snprintf(mac, sizeof(mac), "%.*s", (int)(address - value), value);
	return ibmgmt_parse_mac(mac, &neighbor->mac, NULL) == 0 &&
	       ibmgmt_parse_bytes(address + 1, &neighbor->address, sizeof(neighbor->address));
}

static bool
parse_unknown(const char *value, struct ibex_devargs *args)
{
	args->broadcast_unknown = strcasecmp(value, "broadcast") == 0;
	return args->broadcast_unknown || strcasecmp(value, "drop") == 0;
}

static bool
parse_underlay(const char *value, struct ibex_devargs *args)
{
	return rte_strscpy(args->underlay, value, sizeof(args->underlay)) > 0;
}

static const struct devarg devargs[] = {
	{"dev", parse_device, "an RDMA device, a netdev or a PCI address", 0},
	{"port", parse_port, "a port number from 1 to 255", 0},
	{"mac", parse_mac, "a unicast address such as 02:00:00:00:00:01", 0},
	{"datapath", parse_datapath, "auto, direct or verbs", 0},
	{"tx_inline", parse_tx_inline, "a frame length from 0 to " RTE_STR(IBEX_MAX_TX_INLINE), 0},
	{"pkey", parse_pkey, "a P_Key in hexadecimal after 0x, such as 0x8001", FOR_IPOIB},
	{"neighbor", parse_neighbor,
	 "a MAC, then @, then the peer's link address of 20 bytes as `ip link` prints it",
	 FOR_IPOIB | REPEATS},
	{"unknown", parse_unknown, "drop or broadcast", FOR_IPOIB},
	{"underlay", parse_underlay, "the name of a kernel IPoIB interface, such as ib0",
	 FOR_IPOIB},
};

static char *
trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t");
}

static int
parse_pair(struct rte_kvargs_pair *pair, struct ibex_devargs *args, uint32_t *seen,
	   struct rte_ibmgmt_error *error)
{
	const char *key = trim(pair->key);
	const char *value = pair->value != NULL ? trim(pair->value) : "";

	for (size_t i = 0; i < RTE_DIM(devargs); i++) {
		if (strcasecmp(key, devargs[i].key) != 0)
			continue;
		if ((*seen & RTE_BIT32(i)) != 0)
			return ibmgmt_fail(error, -EINVAL, "%s= is given twice: keep one", key);
		if ((devargs[i].flags & REPEATS) == 0)
			*seen |= RTE_BIT32(i);
		if ((devargs[i].flags & FOR_IPOIB) != 0)
			args->ipoib_key = devargs[i].key;
		if (!devargs[i].parse(value, args))
			return ibmgmt_fail(error, -EINVAL, "%s=%.100s is not valid: give %s", key,
					   value, devargs[i].expected);
		return 0;
	}
	return ibmgmt_fail(error, -EINVAL, "unknown argument \"%.32s\": use %s", key,
			   IBEX_DEVARGS_USAGE);
}

int
ibex_devargs_parse(const char *text, struct ibex_devargs *args, struct rte_ibmgmt_error *error)
{
	struct rte_kvargs *list = rte_kvargs_parse(text != NULL ? text : "", NULL);
	uint32_t seen = 0;
	int ret = 0;

	*args = (struct ibex_devargs){0};
	if (list == NULL)
		return ibmgmt_fail(error, -EINVAL,
				   "cannot parse \"%.100s\": give at most %d of these, "
				   "separated by single commas: %s",
				   text, RTE_KVARGS_MAX, IBEX_DEVARGS_USAGE);
	for (unsigned int i = 0; i < list->count && ret == 0; i++)
		ret = parse_pair(&list->pairs[i], args, &seen, error);
	rte_kvargs_free(list);
	if (ret == 0 && args->device[0] == '\0')
		return ibmgmt_fail(
			error, -EINVAL,
			"no device is named: add dev= with an RDMA device (see ibv_devices), "
			"a netdev or a PCI address");
	return ret;
}
