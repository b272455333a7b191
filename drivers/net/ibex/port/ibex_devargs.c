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
parse_driver(const char *value, struct ibex_devargs *args)
{
	const bool ours = strcasecmp(value, "ibex") == 0 || strcasecmp(value, "net_ibex") == 0;

	args->names_ibex |= ours;
	args->names_other |= !ours;
	return ours;
}

/* net_mlx5 takes a list, such as eth:regex. */
static bool
parse_class(const char *value, struct ibex_devargs *args)
{
	args->names_other |= strcasestr(value, "eth") == NULL;
	return strcasecmp(value, "eth") == 0;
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
	args->names_port = true;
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
	{"driver", parse_driver, "ibex", 0},
	{"class", parse_class, "eth", 0},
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

/* The keys of net_mlx5 from DPDK 22.11 to 25.11, which include net_mlx4's, each between spaces. */
static const struct {
	const char *keys;
	const char *advice;
	bool refused; /* Without it, the port would not be the one that the user means. */
} mlx5_devargs[] = {
	{" txq_inline txq_inline_max txq_inline_mpw txq_max_inline_len txqs_min_inline ",
	 "use tx_inline=<0-" RTE_STR(IBEX_MAX_TX_INLINE) ">", false},
	{" txq_inline_min ", "ibex inlines the headers that the adapter needs", false},
	{" rx_vec_en tx_vec_en txqs_max_vec ", "use EAL's --force-max-simd-bitwidth", false},
	{" rxq_cqe_comp_en txq_mpw_en txq_mpw_hdr_dseg_en ",
	 "datapath=direct uses this where the adapter has it, and datapath=verbs never", false},
	{" mprq_en mprq_log_stride_num mprq_log_stride_size mprq_max_memcpy_len rxqs_min_mprq ",
	 "ibex receives each frame into its own mbufs", false},
	{" mr_ext_memseg_en mr_mempool_reg_en sys_mem_en ",
	 "ibex registers the heap and all mempools: use rte_dev_dma_map() for other memory", false},
	{" allow_duplicate_pattern decap_en dv_esw_en dv_flow_en dv_xmeta_en fdb_def_rule_en"
	 " l3_vxlan_en lacp_by_user reclaim_mem_mode repr_matching_en service_core svc_cycle_time ",
	 "ibex has one rte_flow engine, for ingress rules in group 0", false},
	{" delay_drop hp_buf_log_sz lro_timeout_usec max_dump_files_num probe_opt_en rxq_pkt_pad_en"
	 " sq_db_nc tx_db_nc tx_pp tx_skew txq_mem_algn vf_nl_en ",
	 "ibex has no such feature", false},
	{" representor ", "name the VF itself, or use net_mlx5", true},
	{" cmd_fd pd_handle ", "ibex opens the device itself, so leave it out", true},
};

static int
parse_other_key(const char *key, struct ibex_devargs *args, struct rte_ibmgmt_error *error)
{
	struct ibex_ignored_devarg *ignored = &args->ignored[args->ignored_count];
	const bool is_word = rte_strscpy(ignored->key, key, sizeof(ignored->key)) > 0 &&
			     strchr(key, ' ') == NULL;
	char word[sizeof(ignored->key) + 2];

	snprintf(word, sizeof(word), " %s ", ignored->key);
	for (size_t i = 0; is_word && i < RTE_DIM(mlx5_devargs); i++) {
		if (strcasestr(mlx5_devargs[i].keys, word) == NULL)
			continue;
		if (mlx5_devargs[i].refused)
			return ibmgmt_fail(error, -ENOTSUP, "net_mlx5's %s= is not supported: %s",
					   key, mlx5_devargs[i].advice);
		ignored->advice = mlx5_devargs[i].advice;
		args->ignored_count++;
		return 0;
	}
	return ibmgmt_fail(error, -EINVAL, "unknown argument \"%.32s\": use %s", key,
			   IBEX_DEVARGS_USAGE);
}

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
	return parse_other_key(key, args, error);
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
	for (unsigned int i = 0; i < list->count; i++) {
		const int result =
			parse_pair(&list->pairs[i], args, &seen, ret == 0 ? error : NULL);

		ret = ret ?: result;
	}
	rte_kvargs_free(list);
	return ret;
}
