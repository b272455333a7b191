/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What neighbours and groups have in common: a path for the bursts, and requests to the SA. A
 * neighbour's path comes from a PathRecord, and a group's from the MCMemberRecord of its join.
 */

#include "ipoib.h"

#define FIRST_RETRY_MS 125U
#define LONGEST_RETRY_MS 16000U
/* The link is down until the broadcast group is joined, so that join's backoff stays short. */
#define LONGEST_BROADCAST_RETRY_MS 2000U

/*
 * No event tells the port that a peer has another LID, or that another user of the port's GID has
 * left a group for all. So the request for a path that is in use is repeated this often.
 */
#define PATH_REFRESH_MS 60000U
#define GROUP_REFRESH_MS 30000U

#define FRESH_MS 1000U

#define TAG_GENERATION_SHIFT 16
#define FLOW_LABEL_MASK 0xfffffU

/*
 * On a ConnectX-3, Linux lowers a rate until the adapter's stat_rate_support mask has it
 * (drivers/infiniband/hw/mlx4/ah.c). libmlx4 does not, and user space cannot read that mask. The
 * mask has no bits for the rates from FDR on, so those are sent unthrottled. A rate at or above the
 * port's own throttles nothing on any adapter.
 */
static uint8_t
static_rate(const struct ipoib *ipoib, uint8_t rate)
{
	int mbps = ibv_rate_to_mbps(rate);

	if (mbps < 0 || (uint32_t)mbps >= ipoib->link.attr.rate_mbps ||
	    (!ipoib->port->dev->has_extended_rates && rate > IBV_RATE_120_GBPS))
		return IBV_RATE_MAX;
	return rate;
}

/* Any nonzero hop limit means a GRH, as in Linux's ib_init_ah_attr_from_path(). */
static struct ibv_ah_attr
ah_attr_of(const struct ipoib *ipoib, const struct ibmgmt_path *record)
{
	struct ibv_ah_attr attr = {
		.dlid = record->dlid,
		.sl = record->sl,
		.src_path_bits = record->slid & ((1U << ipoib->link.attr.lmc) - 1),
		.static_rate = static_rate(ipoib, record->rate),
		.is_global = ipoib->is_roce || ipoib->link.attr.grh_required ||
			     record->hop_limit > 0 || ipoib_gid_is_multicast(&record->dgid),
		.port_num = ipoib->port->port_num,
	};

	if (attr.is_global) {
		attr.grh = (struct ibv_global_route){.flow_label = record->flow_label,
						     .sgid_index = ipoib->link.gid_index,
						     .hop_limit = record->hop_limit,
						     .traffic_class = record->traffic_class};
		memcpy(&attr.grh.dgid, &record->dgid, sizeof(record->dgid));
	}
	return attr;
}

/*
 * Fill in the address vector as _set_datagram_seg() in rdma-core's providers/mlx5/qp.c does. The
 * verbs datapath reads only the Q_Key from it. There, the other fields only hold the values that
 * is_current() compares.
 */
static int
fill_av(const struct ipoib *ipoib, ipoib_index_t index, struct ibv_ah *ah,
	const struct ibv_ah_attr *attr, struct mlx5_wqe_av *av)
{
	struct mlx5dv_ah details = {0};
	struct mlx5dv_obj object = {.ah = {ah, &details}};

	*av = (struct mlx5_wqe_av){.fl_mlid = attr->src_path_bits,
				   .tclass = attr->grh.traffic_class,
				   .hop_limit = attr->grh.hop_limit,
				   .grh_gid_fl = rte_cpu_to_be_32(attr->grh.flow_label)};
	if (ipoib->port->tx_mode != IBEX_TX_VERBS) {
		int error = mlx5dv_init_obj(&object, MLX5DV_OBJ_AH);

		if (error != 0)
			return -error;
		*av = *details.av;
	}
	av->key.qkey.qkey = rte_cpu_to_be_32(ipoib->link.broadcast.qkey);
	av->dqp_dct = rte_cpu_to_be_32(ipoib_qpn_of(&ipoib->table.destinations[index].address) |
				       MLX5_EXTENDED_UD_AV);
	return 0;
}

static bool
is_current(const struct ipoib *ipoib, ipoib_index_t index, const struct ibv_ah_attr *attr)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];
	const struct ipoib_path *path = &ipoib->table.paths[index];

	return path->ready && destination->lid == attr->dlid && destination->sl == attr->sl &&
	       destination->rate == attr->static_rate && path->av.fl_mlid == attr->src_path_bits &&
	       path->av.tclass == attr->grh.traffic_class &&
	       path->av.hop_limit == attr->grh.hop_limit &&
	       (rte_be_to_cpu_32(path->av.grh_gid_fl) & FLOW_LABEL_MASK) == attr->grh.flow_label;
}

static void
make_ready(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_path *path = &ipoib->table.paths[index];

	ipoib->table.destinations[index].suspended = false;
	ipoib->table.destinations[index].ready_at_stop = false;
	/* The pending packets go first, so that no burst overtakes them. */
	ipoib_pending_flush(ipoib, index, true);
	__atomic_store_n(&path->ready, true, __ATOMIC_RELEASE);
	ipoib_path_set_tx_policy(path, IPOIB_TX_ENQUEUE);
}

int
ipoib_path_install(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *record)
{
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	struct ipoib_path *path = &ipoib->table.paths[index];
	struct ibv_ah_attr attr = ah_attr_of(ipoib, record);
	struct mlx5_wqe_av av;
	struct ibv_ah *ah;
	int ret;

	if (is_current(ipoib, index, &attr))
		return 0;
	/* Bursts keep the old path until the new one is complete, unless its LID is wrong. */
	if (destination->lid != attr.dlid)
		ipoib_path_invalidate(ipoib, index);
	ah = ibv_create_ah(ipoib->port->dev->pd, &attr);
	if (ah == NULL)
		return errno > 0 ? -errno : -EIO;
	ret = fill_av(ipoib, index, ah, &attr, &av);
	if (ret == 0 && destination->ah != NULL) {
		ipoib_path_invalidate(ipoib, index);
		ret = ipoib_table_await_readers(&ipoib->table) ? 0 : -EAGAIN;
	}
	if (ret < 0) {
		ibv_destroy_ah(ah);
		return ret;
	}
	if (destination->ah != NULL)
		ibv_destroy_ah(destination->ah);
	destination->ah = ah;
	destination->lid = attr.dlid;
	destination->sl = attr.sl;
	destination->rate = attr.static_rate;
	path->av = av;
	make_ready(ipoib, index);
	return 0;
}

void
ipoib_path_invalidate(struct ipoib *ipoib, ipoib_index_t index)
{
	__atomic_store_n(&ipoib->table.paths[index].ready, false, __ATOMIC_RELEASE);
	ipoib->table.destinations[index].due_ms = 0;
	ipoib->table.destinations[index].suspended = false;
	if (ipoib->link.started)
		ipoib->table.destinations[index].ready_at_stop = false;
}

void
ipoib_paths_note_stop(struct ipoib *ipoib)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.neighbors.end; i++) {
		struct ipoib_destination *destination = &ipoib->table.destinations[i];

		destination->ready_at_stop |= ipoib->table.paths[i].ready || destination->suspended;
	}
}

/* The fabric forwards without a subnet manager, so a restart must not end what works. */
void
ipoib_paths_note_start(struct ipoib *ipoib, bool is_unchanged)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.neighbors.end; i++) {
		struct ipoib_destination *destination = &ipoib->table.destinations[i];

		destination->ready_at_stop &= is_unchanged && destination->ah != NULL;
		if (i >= IPOIB_FIRST_NEIGHBOR) {
			destination->suspended = destination->ready_at_stop && !ipoib->is_roce;
			destination->ready_at_stop = false;
		}
	}
}

void
ipoib_path_suspend(struct ipoib *ipoib, ipoib_index_t index)
{
	if (!ipoib->table.paths[index].ready)
		return;
	ipoib_path_invalidate(ipoib, index);
	ipoib->table.destinations[index].suspended = true;
}

void
ipoib_path_resume(struct ipoib *ipoib, ipoib_index_t index)
{
	if (ipoib->table.destinations[index].suspended)
		make_ready(ipoib, index);
}

bool
ipoib_request_may_start(const struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	return !destination->in_flight && ipoib->now_ms >= destination->due_ms &&
	       ipoib->sa_requests < IPOIB_SA_WINDOW &&
	       (index == IPOIB_BROADCAST ? ipoib->link.usable : ipoib_link_is_up(ipoib));
}

/* The generation lets ipoib_requests_poll() ignore a reply for an earlier user of the index. */
uint64_t
ipoib_request_tag(const struct ipoib *ipoib, ipoib_index_t index)
{
	return (uint64_t)ipoib->table.destinations[index].generation << TAG_GENERATION_SHIFT |
	       index;
}

void
ipoib_request_started(struct ipoib *ipoib, ipoib_index_t index, int ret)
{
	if (ret < 0) {
		ipoib_request_failed(ipoib, index);
		return;
	}
	ipoib->table.destinations[index].in_flight = true;
	ipoib->sa_requests++;
}

/* An existing path stays in use, because the fabric keeps forwarding without its subnet manager. */
void
ipoib_request_failed(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	uint32_t longest = index == IPOIB_BROADCAST ? LONGEST_BROADCAST_RETRY_MS : LONGEST_RETRY_MS;
	uint32_t delay_ms = FIRST_RETRY_MS << destination->failures;

	destination->due_ms = ipoib->now_ms + RTE_MIN(delay_ms, longest);
	destination->failures += delay_ms < longest;
	ipoib_path_resume(ipoib, index);
	ipoib_pending_flush(ipoib, index, false);
}

void
ipoib_request_succeeded(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_destination *destination = &ipoib->table.destinations[index];

	destination->failures = 0;
	destination->due_ms =
		ipoib->now_ms + (index < IPOIB_FIRST_NEIGHBOR ? GROUP_REFRESH_MS : PATH_REFRESH_MS);
}

void
ipoib_request_reset_backoff(struct ipoib *ipoib, ipoib_index_t index)
{
	ipoib->table.destinations[index].failures = 0;
	ipoib->table.destinations[index].due_ms = 0;
	ipoib_path_set_tx_policy(&ipoib->table.paths[index], IPOIB_TX_ENQUEUE);
}

bool
ipoib_path_is_fresh(const struct ipoib *ipoib, ipoib_index_t index)
{
	return ipoib->table.destinations[index].due_ms > ipoib->now_ms + PATH_REFRESH_MS - FRESH_MS;
}

uint32_t
ipoib_path_idle_s(struct ipoib *ipoib, ipoib_index_t index)
{
	struct ipoib_destination *destination = &ipoib->table.destinations[index];
	bool *used = &ipoib->table.paths[index].used;

	/*
	 * Clearing the flag takes the cache line from the bursts, so it happens at most once a
	 * second.
	 */
	if (destination->active_s != ipoib_now_s(ipoib) &&
	    __atomic_load_n(used, __ATOMIC_RELAXED)) {
		__atomic_store_n(used, false, __ATOMIC_RELAXED);
		destination->active_s = ipoib_now_s(ipoib);
	}
	return destination->active_s != 0 ? ipoib_now_s(ipoib) - destination->active_s : UINT32_MAX;
}

void
ipoib_paths_refresh(struct ipoib *ipoib, bool invalidate)
{
	if (ipoib->sa != NULL)
		ibmgmt_sa_cancel(ipoib->sa);
	ipoib_listeners_refresh(ipoib);
	ipoib->sa_requests = 0;
	ipoib->sa_late_until_ms = 0;
	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.neighbors.end; i++) {
		struct ipoib_destination *destination = &ipoib->table.destinations[i];

		/* A join that was cancelled may have taken effect. */
		if (i < IPOIB_FIRST_NEIGHBOR && destination->in_flight)
			ipoib->groups[i].joined |= ipoib->groups[i].requested;
		destination->in_flight = false;
		ipoib_request_reset_backoff(ipoib, i);
		if (invalidate) {
			ipoib_path_invalidate(ipoib, i);
			destination->prefetch = destination->type == IPOIB_STATIC;
		}
		/* Whatever caused the refresh may also have given LIDs to other hosts. */
		ipoib_sender_suspect_lid(ipoib, i);
	}
}

void
ipoib_requests_poll(struct ipoib *ipoib)
{
	struct ibmgmt_sa_result result;

	while (ipoib->sa != NULL && ibmgmt_sa_collect(ipoib->sa, &result)) {
		ipoib_index_t index = result.tag;

		ipoib->sa_requests--;
		/*
		 * Only a granted request shows that packets may wait for the SA. A reply that it is
		 * busy, or that a peer is absent, lets no packet leave.
		 */
		if (result.result == 0) {
			ipoib->sa_granted_ms = ipoib->now_ms;
			ipoib->sa_late_until_ms = 0;
		}
		if (result.tag != ipoib_request_tag(ipoib, index))
			continue;
		ipoib->table.destinations[index].in_flight = false;
		if (index < IPOIB_FIRST_NEIGHBOR)
			ipoib_group_on_reply(ipoib, index, &result);
		else
			ipoib_neighbor_on_reply(ipoib, index, &result);
	}
}
