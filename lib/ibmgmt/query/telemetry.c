/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Queries as telemetry endpoints. DPDK silently drops what exceeds its limits, so a long reply is
 * cut into pages here, and a long text into several keys.
 */

#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "query/table.h"

#define ENDPOINT_PREFIX "/ibex/"
#define PAGE_KEY "page="
#define MAX_WORDS 8
#define MAX_PARAMS_SIZE 1024
#define MAX_PIECE (RTE_TEL_MAX_STRING_LEN - 1)
/* DPDK's 16 KiB, less room for the command's name and for Page and Pages. */
#define PAGE_BYTES 16000

/* How much of a text goes under one key: whole words where possible. */
static size_t
piece_length(const char *text)
{
	const char *space;

	if (strnlen(text, MAX_PIECE + 1) <= MAX_PIECE)
		return strlen(text);
	space = memrchr(text + MAX_PIECE / 2, ' ', MAX_PIECE - MAX_PIECE / 2);
	return space != NULL ? space + 1 - text : MAX_PIECE;
}

/* A long text continues under NAME_2, NAME_3 and so on. */
static int
add_text(struct rte_tel_data *dict, const char *name, const char *text)
{
	char key[RTE_TEL_MAX_STRING_LEN], piece[RTE_TEL_MAX_STRING_LEN];
	unsigned int number = 1;
	int ret;

	strlcpy(key, name, sizeof(key));
	do {
		const size_t length = piece_length(text);

		strlcpy(piece, text, length + 1);
		ret = rte_tel_data_add_dict_string(dict, key, piece);
		text += length;
		snprintf(key, sizeof(key), "%s_%u", name, ++number);
	} while (ret == 0 && *text != '\0');
	return ret;
}

struct extent {
	size_t bytes; /* of JSON, at most */
	unsigned int entries; /* in its parent */
};

static size_t
key_bytes(const struct ibmgmt_value *value)
{
	return strlen(value->name) + strlen(",\"_99\":{}");
}

static struct extent
measure(const struct ibmgmt_value *value)
{
	struct extent extent = {key_bytes(value), 1};
	const struct ibmgmt_value *child;

	if (value->kind == VALUE_NUMBER) {
		extent.bytes += snprintf(NULL, 0, "%" PRIu64, value->number);
	} else if (value->kind == VALUE_TEXT) {
		for (const char *text = value->text; *(text += piece_length(text)) != '\0';)
			extent.entries++;
		extent.bytes *= extent.entries;
		for (const char *text = value->text; *text != '\0'; text++)
			extent.bytes += *text == '"' || *text == '\\' ? 2 : 1;
	}
	STAILQ_FOREACH(child, &value->children, next)
		extent.bytes += measure(child).bytes;
	return extent;
}

/*
 * Every page has the reply's own fields, and each of its groups and tables. What those hold is
 * dealt out to the pages in order.
 */
struct pager {
	unsigned int wanted;
	unsigned int page; /* that is being dealt */
	size_t fixed_bytes;
	size_t bytes;
	/* DPDK frees containers only in a reply that it sends; these are for one that is abandoned.
	 */
	struct rte_tel_data **containers;
	size_t container_count;
};

static struct rte_tel_data *
add_dict(struct pager *pager, struct rte_tel_data *parent, const char *name)
{
	struct rte_tel_data **grown =
		reallocarray(pager->containers, pager->container_count + 1, sizeof(*grown));
	struct rte_tel_data *dict;

	if (grown == NULL)
		return NULL;
	pager->containers = grown;
	dict = rte_tel_data_alloc();
	if (dict == NULL)
		return NULL;
	grown[pager->container_count++] = dict;
	rte_tel_data_start_dict(dict);
	return rte_tel_data_add_dict_container(parent, name, dict, 0) == 0 ? dict : NULL;
}

static int
add_whole(struct pager *pager, struct rte_tel_data *parent, const struct ibmgmt_value *value)
{
	const struct ibmgmt_value *child;
	struct rte_tel_data *dict;

	if (value->kind == VALUE_NUMBER)
		return ibex_tel_add_dict_uint(parent, value->name, value->number);
	if (value->kind == VALUE_TEXT)
		return add_text(parent, value->name, value->text);
	dict = add_dict(pager, parent, value->name);
	if (dict == NULL)
		return -ENOMEM;
	STAILQ_FOREACH(child, &value->children, next)
		if (add_whole(pager, dict, child) != 0)
			return -E2BIG;
	return 0;
}

static int
add_share(struct pager *pager, struct rte_tel_data *parent, const struct ibmgmt_value *container)
{
	struct rte_tel_data *dict = add_dict(pager, parent, container->name);
	const struct ibmgmt_value *child;
	unsigned int entries = 0;

	if (dict == NULL)
		return -ENOMEM;
	STAILQ_FOREACH(child, &container->children, next) {
		const struct extent extent = measure(child);

		if (pager->fixed_bytes + extent.bytes > PAGE_BYTES)
			return -E2BIG;
		if (pager->fixed_bytes + pager->bytes + extent.bytes > PAGE_BYTES ||
		    entries + extent.entries > RTE_TEL_MAX_DICT_ENTRIES) {
			pager->page++;
			pager->bytes = 0;
			entries = 0;
		}
		pager->bytes += extent.bytes;
		entries += extent.entries;
		if (pager->page == pager->wanted && add_whole(pager, dict, child) != 0)
			return -E2BIG;
	}
	return 0;
}

static int
add_page(struct pager *pager, const struct ibmgmt_value *reply, bool always_numbered,
	 struct rte_tel_data *data)
{
	const struct ibmgmt_value *value;
	int ret = 0;

	STAILQ_FOREACH(value, &reply->children, next)
		pager->fixed_bytes +=
			ibmgmt_value_is_field(value) ? measure(value).bytes : key_bytes(value);
	/* A field that grows by a digit between two requests must not move rows to another page. */
	pager->fixed_bytes = RTE_ALIGN_CEIL(pager->fixed_bytes, 1024);
	if (pager->fixed_bytes > PAGE_BYTES)
		return -E2BIG;
	STAILQ_FOREACH(value, &reply->children, next) {
		ret = ibmgmt_value_is_field(value) ? add_whole(pager, data, value) :
						     add_share(pager, data, value);
		if (ret != 0)
			return ret;
	}
	if (pager->page == 0 && !always_numbered)
		return 0;
	ret = ibex_tel_add_dict_uint(data, "Page", pager->wanted);
	return ret != 0 ? ret : ibex_tel_add_dict_uint(data, "Pages", pager->page + 1);
}

static int
render(const struct ibmgmt_value *reply, unsigned int page, bool always_numbered,
       struct rte_tel_data *data, struct rte_ibmgmt_error *error)
{
	struct pager pager = {.wanted = page};
	int ret = add_page(&pager, reply, always_numbered, data);

	if (ret != 0)
		ret = ibmgmt_fail(error, -ENOSPC,
				  "telemetry cannot hold this reply: ask in ibex-testpmd");
	else if (page > pager.page)
		ret = ibmgmt_fail(error, -ERANGE,
				  "there is no page %u: this reply has pages 0 to %u", page,
				  pager.page);
	for (size_t i = 0; ret != 0 && i < pager.container_count; i++)
		rte_tel_data_free(pager.containers[i]);
	free(pager.containers);
	return ret;
}

/* Take a last word that names a page off the request. */
static int
take_page(const struct ibmgmt_query *query, struct ibmgmt_request *request, uint64_t *page,
	  struct rte_ibmgmt_error *error)
{
	const char *last = request->argc > 0 ? request->argv[request->argc - 1] : "";

	if (strncasecmp(last, PAGE_KEY, strlen(PAGE_KEY)) == 0)
		last += strlen(PAGE_KEY);
	else if (!query->page_argument || request->argc < 2 || last[0] < '0' || last[0] > '9')
		return 0;
	if (ibmgmt_parse_uint(last, UINT32_MAX, page) != 0)
		return ibmgmt_fail(error, -EINVAL, "'%.32s' is not a page: pages count from 0",
				   last);
	request->argc--;
	request->page_named = true;
	return 0;
}

static int
answer(const struct ibmgmt_query *query, const char *params, struct rte_tel_data *data,
       struct rte_ibmgmt_error *error)
{
	char line[MAX_PARAMS_SIZE], *words[MAX_WORDS], *rest = NULL;
	struct ibmgmt_request request = {.argv = words};
	struct ibmgmt_value *reply;
	uint64_t page = 0;
	int ret;

	strlcpy(line, params != NULL ? params : "", sizeof(line));
	while (request.argc < MAX_WORDS &&
	       (words[request.argc] = strtok_r(request.argc == 0 ? line : NULL, ", \t\r\n", &rest)))
		request.argc++;
	ret = take_page(query, &request, &page, error);
	if (ret != 0)
		return ret;
	ret = ibmgmt_query_run(query, &request, &reply, error);
	if (ret == 0)
		ret = render(reply, page, query->page_argument, data, error);
	ibmgmt_value_destroy(reply);
	return ret;
}

/* A negative return would reach the client as a bare null, so failures are replies too. */
static int
handle_request(const char *command, const char *params, struct rte_tel_data *data)
{
	const struct ibmgmt_query *query = ibmgmt_query_next(NULL);
	struct rte_ibmgmt_error error = {"failed"};
	char *message;

	while (query != NULL && strcmp(command + strlen(ENDPOINT_PREFIX), query->name) != 0)
		query = ibmgmt_query_next(query);
	rte_tel_data_start_dict(data);
	if (query != NULL && answer(query, params, data, &error) == 0)
		return 0;
	rte_tel_data_start_dict(data);
	message = ibmgmt_escape(error.message);
	add_text(data, "error", message != NULL ? message : "out of memory");
	free(message);
	return 0;
}

void
ibmgmt_telemetry_register(const struct ibmgmt_query *query)
{
	char command[RTE_TEL_MAX_STRING_LEN], help[2 * RTE_TEL_MAX_STRING_LEN];
	char *parameters;

	snprintf(command, sizeof(command), ENDPOINT_PREFIX "%s", query->name);
	parameters = help + snprintf(help, sizeof(help),
				     "%.*s. Parameters: ", RTE_TEL_MAX_STRING_LEN, query->help);
	snprintf(parameters, help + sizeof(help) - parameters, "%s%s%s", ibmgmt_query_lead(query),
		 query->arguments != NULL ? query->arguments : "",
		 query->page_argument ? " [PAGE]" : "");
	for (char *space = parameters; (space = strchr(space, ' ')) != NULL;)
		*space = ',';
	if (rte_telemetry_register_cmd(command, handle_request, help) != 0)
		IBMGMT_LOG(ERR, "cannot register %s with telemetry", command);
}
