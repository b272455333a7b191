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

#include "cmd/connection.h"
#include "cmd/table.h"

#define ENDPOINT_PREFIX "/ibex/"
#define PAGE_KEY "page="
#define MAX_WORDS 8
#define MAX_TABLES 64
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

/* The rows of a table, or the fields of a group, that one page holds. */
struct share {
	const struct ibmgmt_value *first, *end;
	unsigned int entries;
};

/*
 * Deal the next page. The tables take a row each in turn, so that a table is empty only on a page
 * that no row of it follows. Returns whether rows remain, or -E2BIG.
 */
static int
deal_page(struct share *shares, unsigned int count, size_t room)
{
	bool dealt, remaining;

	for (unsigned int i = 0; i < count; i++)
		shares[i] = (struct share){.first = shares[i].end, .end = shares[i].end};
	do {
		dealt = remaining = false;
		for (struct share *share = shares; share < shares + count; share++) {
			struct extent extent;

			if (share->end == NULL)
				continue;
			remaining = true;
			extent = measure(share->end);
			if (extent.bytes > room ||
			    share->entries + extent.entries > RTE_TEL_MAX_DICT_ENTRIES) {
				if (share->entries == 0)
					return -E2BIG;
				continue;
			}
			room -= extent.bytes;
			share->entries += extent.entries;
			share->end = STAILQ_NEXT(share->end, next);
			dealt = true;
		}
	} while (dealt);
	return remaining;
}

/*
 * Every page has the reply's own fields, and each of its groups and tables. Returns the number of
 * pages. `chosen` gets the shares of page `wanted`, in the order of the groups and tables.
 */
static int
deal_pages(const struct ibmgmt_value *reply, unsigned int wanted, struct share chosen[MAX_TABLES])
{
	struct share shares[MAX_TABLES];
	const struct ibmgmt_value *value;
	unsigned int count = 0, pages = 0;
	size_t fixed_bytes = 0;
	int ret;

	STAILQ_FOREACH(value, &reply->children, next) {
		if (ibmgmt_value_is_field(value)) {
			fixed_bytes += measure(value).bytes;
			continue;
		}
		if (count == MAX_TABLES)
			return -E2BIG;
		fixed_bytes += key_bytes(value);
		shares[count++] = (struct share){.end = STAILQ_FIRST(&value->children)};
	}
	/* A field that grows by a digit between two requests must not move rows to another page. */
	fixed_bytes = RTE_ALIGN_CEIL(fixed_bytes, 1024);
	if (fixed_bytes > PAGE_BYTES)
		return -E2BIG;
	do {
		ret = deal_page(shares, count, PAGE_BYTES - fixed_bytes);
		if (pages++ == wanted)
			memcpy(chosen, shares, count * sizeof(*shares));
	} while (ret > 0);
	return ret < 0 ? ret : (int)pages;
}

int
ibmgmt_telemetry_pages(const struct ibmgmt_value *reply)
{
	struct share shares[MAX_TABLES];

	return deal_pages(reply, 0, shares);
}

/* DPDK frees containers only in a reply that it sends; these are for one that is abandoned. */
struct pager {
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
add_share(struct pager *pager, struct rte_tel_data *parent, const char *name,
	  const struct share *share)
{
	struct rte_tel_data *dict = add_dict(pager, parent, name);

	if (dict == NULL)
		return -ENOMEM;
	for (const struct ibmgmt_value *row = share->first; row != share->end;
	     row = STAILQ_NEXT(row, next))
		if (add_whole(pager, dict, row) != 0)
			return -E2BIG;
	return 0;
}

/* Returns the number of pages. */
static int
render(const struct ibmgmt_value *reply, unsigned int page, bool always_numbered,
       struct rte_tel_data *data, struct rte_ibmgmt_error *error)
{
	struct share shares[MAX_TABLES] = {0}, *share = shares;
	const int pages = deal_pages(reply, page, shares);
	const struct ibmgmt_value *value;
	struct pager pager = {0};
	int ret = RTE_MIN(pages, 0);

	if (ret == 0 && page >= (unsigned int)pages)
		return ibmgmt_fail(error, -ERANGE,
				   "there is no page %u: this reply has pages 0 to %d", page,
				   pages - 1);
	for (value = STAILQ_FIRST(&reply->children); value != NULL && ret == 0;
	     value = STAILQ_NEXT(value, next))
		ret = ibmgmt_value_is_field(value) ? add_whole(&pager, data, value) :
						     add_share(&pager, data, value->name, share++);
	if (ret == 0 && (pages > 1 || always_numbered))
		ret = ibex_tel_add_dict_uint(data, "Page", page) ?:
			      ibex_tel_add_dict_uint(data, "Pages", pages);
	for (size_t i = 0; ret != 0 && i < pager.container_count; i++)
		rte_tel_data_free(pager.containers[i]);
	free(pager.containers);
	if (ret != 0)
		return ibmgmt_fail(error, -ENOSPC,
				   "telemetry cannot hold this reply: ask in ibex-testpmd");
	return pages;
}

/* Take a last word that names a page off the request. */
static int
take_page(const struct ibmgmt_query *query, struct ibmgmt_request *request,
	  struct rte_ibmgmt_error *error)
{
	const char *last = request->argc > 0 ? request->argv[request->argc - 1] : "";
	uint64_t page;

	if (strncasecmp(last, PAGE_KEY, strlen(PAGE_KEY)) == 0)
		last += strlen(PAGE_KEY);
	else if (!query->page_argument || request->argc < 2 || last[0] < '0' || last[0] > '9')
		return 0;
	if (ibmgmt_parse_uint(last, UINT32_MAX, &page) != 0)
		return ibmgmt_fail(error, -EINVAL, "'%.32s' is not a page: pages count from 0",
				   last);
	request->argc--;
	request->page_named = true;
	request->page = page;
	return 0;
}

static int
answer(const struct ibmgmt_query *query, const char *params, struct rte_tel_data *data,
       struct rte_ibmgmt_error *error)
{
	char line[MAX_PARAMS_SIZE], *words[MAX_WORDS], *rest = NULL;
	struct ibmgmt_request request = {.argv = words};
	const struct ibmgmt_value *kept;
	struct ibmgmt_request asked;
	struct ibmgmt_value *reply;
	int ret;

	strlcpy(line, params != NULL ? params : "", sizeof(line));
	while (request.argc < MAX_WORDS &&
	       (words[request.argc] = strtok_r(request.argc == 0 ? line : NULL, ", \t\r\n", &rest)))
		request.argc++;
	ret = take_page(query, &request, error);
	if (ret != 0)
		return ret;
	kept = ibmgmt_connection_resume(query, &request);
	if (kept != NULL)
		return RTE_MIN(render(kept, request.page, query->page_argument, data, error), 0);
	/* Running a query takes PORT off the request. */
	asked = request;
	ret = ibmgmt_query_run(query, &request, &reply, error);
	if (ret == 0)
		ret = render(reply, request.page, query->page_argument, data, error);
	if (request.page == 0 && (ret > 1 || (ret == 1 && query->page_argument)))
		ibmgmt_connection_keep(query, &asked, reply);
	else
		ibmgmt_value_destroy(reply);
	return RTE_MIN(ret, 0);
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
