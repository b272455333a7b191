/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The kernel interface whose QPN a port borrows. The kernel keeps that QP in RESET while the
 * interface is down, and destroys it with the interface, after which another may get its number
 * (mlx5i_close() and mlx5i_cleanup_tx() in Linux's mlx5/core/ipoib/ipoib.c). In either case the
 * port withdraws its flows and its SQs, and its link is down until an interface of that name is up.
 */

#include <linux/ethtool.h>
#include <linux/if_link.h>

#include <rte_malloc.h>
#include <rte_string_fns.h>

#include <ibmgmt_netdev.h>

#include "flow/ibex_flow.h"
#include "ipoib_underlay.h"
#include "port/ibex_raw.h"

/* mlx5i_get_drvinfo() in Linux gives this name. Basic IPoIB gives "ib_ipoib". */
#define ENHANCED_DRIVER "mlx5_core[ib_ipoib]"

/* A test that fails may hold the control thread for a second, so it is not repeated sooner. */
#define RETEST_MS 5000

#define NO_OFFLOADS "leave underlay= out"

int
ipoib_underlay_qp_restart(struct ibv_qp *qp)
{
	static const enum ibv_qp_state steps[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	int error = qp->state != IBV_QPS_RESET ? ibex_qp_halt(qp, IBV_QPS_RESET) : 0;

	/* The port, the P_Key and the Q_Key are those of the kernel's QP. */
	for (size_t i = 0; i < RTE_DIM(steps) && error == 0; i++)
		error = ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = steps[i]},
				      IBV_QP_STATE);
	return error;
}

int
ipoib_underlay_qp_create(const struct ibex_port *port, uint32_t qpn, struct ibv_cq *cq,
			 struct ibv_qp_cap cap, struct ibv_qp **qp)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_context = IBEX_QP_HAS_WQS,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = cap,
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
		.pd = port->dev->pd,
		.create_flags = IBV_QP_CREATE_SOURCE_QPN,
		.source_qpn = qpn,
	};

	*qp = ibv_create_qp_ex(port->dev->context, &attr);
	return *qp == NULL ? errno ?: EIO : ipoib_underlay_qp_restart(*qp);
}

int
ipoib_underlay_qp_map(struct ibv_qp *qp, struct mlx5dv_qp *rings)
{
	*rings = (struct mlx5dv_qp){.comp_mask = MLX5DV_QP_MASK_RAW_QP_HANDLES};
	return mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {qp, rings}}, MLX5DV_OBJ_QP);
}

/* Returns false while an Rx queue is being rebuilt, and if the port has none. */
static bool
steering_conf(const struct ipoib *ipoib, uint32_t *rq_numbers, struct ipoib_steering_conf *conf)
{
	const struct ibex_port *port = ipoib->port;

	*conf = (struct ipoib_steering_conf){port->dev->context, ipoib->borrowed_qpn, 0,
					     &port->steering->rss, rq_numbers};
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		if (!ipoib_underlay_rq_number(port->data->rx_queues[i], &rq_numbers[i]))
			return false;
	return port->data->nb_rx_queues > 0;
}

static int
steer(struct ipoib *ipoib, struct rte_ibmgmt_error *error)
{
	struct ipoib_underlay *underlay = ipoib->underlay;
	uint32_t rq_numbers[IPOIB_MAX_RX_QUEUES];
	struct ipoib_steering_conf conf;
	int ret = 0;

	pthread_mutex_lock(&ipoib->port->queues_lock);
	if (!underlay->steered && steering_conf(ipoib, rq_numbers, &conf)) {
		ret = ipoib_steering_create(&underlay->steering, &conf, error);
		__atomic_store_n(&underlay->steered, ret == 0, __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&ipoib->port->queues_lock);
	return ret;
}

static void
unsteer_locked(struct ipoib *ipoib)
{
	/* The kernel's interface now gets the port's packets, and the port cannot count them. */
	if (ipoib->underlay->steered)
		__atomic_store_n(&ipoib->port->stats.rx_halted, true, __ATOMIC_RELAXED);
	ipoib_steering_destroy(&ipoib->underlay->steering);
	__atomic_store_n(&ipoib->underlay->steered, false, __ATOMIC_RELAXED);
}

void
ipoib_underlay_unsteer(struct ipoib *ipoib)
{
	pthread_mutex_lock(&ipoib->port->queues_lock);
	unsteer_locked(ipoib);
	pthread_mutex_unlock(&ipoib->port->queues_lock);
}

/* If the adapter refuses the change, the control thread steers anew, or takes the link down. */
void
ipoib_underlay_apply_rss(struct ipoib *ipoib)
{
	uint32_t rq_numbers[IPOIB_MAX_RX_QUEUES];
	struct ipoib_steering_conf conf;
	struct rte_ibmgmt_error error;

	if (ipoib->underlay == NULL || !ipoib->underlay->steered)
		return;
	if (steering_conf(ipoib, rq_numbers, &conf)) {
		if (ipoib_steering_update(&ipoib->underlay->steering, &conf, &error) == 0)
			return;
		PORT_LOG(WARNING, ipoib->port, "replacing the flows to change RSS: %s",
			 error.message);
	}
	unsteer_locked(ipoib);
}

/* Stop using the QPN. ipoib_underlay_txq_poll() destroys the SQs of broken queues. */
static void
withdraw(struct ipoib *ipoib)
{
	const struct rte_eth_dev_data *data = ipoib->port->data;

	for (uint16_t i = 0;
	     ipoib->underlay->is_up && ipoib->link.started && i < data->nb_tx_queues; i++)
		ibex_queue_set_broken(data->tx_queues[i], true);
	ipoib_underlay_unsteer(ipoib);
	ipoib->underlay->is_up = false;
	ipoib->underlay->tested = false;
}

/* A QPN has a lock like a membership's, under an MGID that no group can have. */
static struct ibmgmt_group
lock_record(const ipoib_address_t *address)
{
	struct ibmgmt_group record = {.port_gid = address->gid};

	memcpy(&record.mgid.raw[1], address->qpn, sizeof(address->qpn));
	return record;
}

static void
release_qpn(struct ipoib *ipoib)
{
	const struct ibmgmt_group record = lock_record(&ipoib->underlay->held);

	withdraw(ipoib);
	ipoib_group_lock_set(ipoib->group_fd, &record, IBMGMT_JOIN_FULL, false);
	ipoib->underlay->held = (ipoib_address_t){0};
}

/* Two ports with one QPN would each get a copy of every packet, or one would get none. */
static int
hold_qpn(struct ipoib *ipoib, const ipoib_address_t *address, struct rte_ibmgmt_error *error)
{
	struct ipoib_underlay *underlay = ipoib->underlay;
	const struct ibmgmt_group record = lock_record(address);

	if (ipoib_same_address(address, &underlay->held))
		return 0;
	release_qpn(ipoib);
	underlay->held = *address;
	ipoib_group_lock_set(ipoib->group_fd, &record, IBMGMT_JOIN_FULL, true);
	if (ipoib_group_locked_by_others(ipoib->group_fd, &record, IBMGMT_JOIN_FULL) != 0)
		return ibmgmt_fail(error, -EBUSY,
				   "another ibex port has borrowed its QPN: add a child interface "
				   "for this one, with `ip link add link %s name NAME type ipoib`",
				   underlay->name);
	__atomic_store_n(&ipoib->borrowed_qpn, ipoib_qpn_of(address), __ATOMIC_RELAXED);
	if (ipoib->link.started)
		ipoib_address_update(ipoib);
	return 0;
}

/* The port stays with a netdev that is renamed, and looks for the name once that has gone. */
static int
read_netdev(struct ipoib_underlay *underlay, struct ibmgmt_netdev *netdev,
	    struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_netdev_get(underlay->index, netdev);

	if (ret == -ENODEV) {
		underlay->index = if_nametoindex(underlay->name);
		ret = ibmgmt_netdev_get(underlay->index, netdev);
	}
	if (ret == -ENODEV)
		return ibmgmt_fail(error, ret,
				   "this network namespace has no such interface: load ib_ipoib, "
				   "and name one that `ip link show type ipoib` lists");
	return ret < 0 ? ibmgmt_fail(error, ret, "it cannot be read (%s)", strerror(-ret)) : 0;
}

static int
check_kind(const struct ipoib *ipoib, const struct ibmgmt_netdev *netdev,
	   const ipoib_address_t *address, struct rte_ibmgmt_error *error)
{
	const struct ipoib_underlay *underlay = ipoib->underlay;
	const struct ibex_port *port = ipoib->port;
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
	union ibv_gid gid;

	if (ipoib_qpn_of(address) == 0)
		return ibmgmt_fail(error, -EINVAL,
				   "it is no IPoIB interface: name one that "
				   "`ip link show type ipoib` lists");
	if (ibv_query_gid(port->dev->context, port->port_num, 0, &gid) != 0)
		return ibmgmt_fail(error, -EIO, "the port's GID cannot be read: see dmesg");
	if (ipoib_guid_of(&address->gid) != gid.global.interface_id)
		return ibmgmt_fail(error, -EINVAL,
				   "it is on another port than %s: name an interface of that one",
				   rte_ibmgmt_port_info(port->mgmt)->name);
	if (netdev->ipoib.mode != IPOIB_MODE_DATAGRAM)
		return ibmgmt_fail(error, -ENOTSUP,
				   "it is in connected mode, which enhanced IPoIB does not have: "
				   "turn enhanced IPoIB on, or " NO_OFFLOADS);
	if (ibmgmt_netdev_ethtool(underlay->index, &driver) < 0 ||
	    strcmp(driver.driver, ENHANCED_DRIVER) != 0)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"it does not run enhanced IPoIB, which needs newer firmware or a "
			"kernel with CONFIG_MLX5_CORE_IPOIB: get those, or " NO_OFFLOADS);
	if (underlay->given_pkey != 0 &&
	    ((underlay->given_pkey ^ netdev->ipoib.pkey) & ~IPOIB_PKEY_FULL_MEMBER) != 0)
		return ibmgmt_fail(error, -EINVAL,
				   "its P_Key is 0x%04x, and not 0x%04x: leave pkey= out, "
				   "or name an interface in that partition",
				   netdev->ipoib.pkey, underlay->given_pkey);
	return 0;
}

/* Find the netdev and take its QPN. The port keeps the QPN of one that is only down. */
static int
find(struct ipoib *ipoib)
{
	struct ipoib_underlay *underlay = ipoib->underlay;
	struct rte_ibmgmt_error *error = &underlay->cause;
	struct ibmgmt_netdev netdev;
	ipoib_address_t address;
	int ret = read_netdev(underlay, &netdev, error);

	memcpy(&address, netdev.ipoib.address, sizeof(address));
	if (ret == 0)
		ret = check_kind(ipoib, &netdev, &address, error) ?:
								    hold_qpn(ipoib, &address, error);
	if (ret < 0) {
		release_qpn(ipoib);
		underlay->index = 0;
		return ret;
	}
	underlay->pkey = netdev.ipoib.pkey;
	underlay->has_carrier = (netdev.flags & IFF_RUNNING) != 0;
	if ((netdev.flags & IFF_UP) == 0) {
		withdraw(ipoib);
		return ibmgmt_fail(error, -ENETDOWN, "it is down: run `ip link set %s up`",
				   netdev.name);
	}
	underlay->is_up = true;
	return 0;
}

static int
log_fault(const struct ipoib *ipoib, int ret)
{
	if (ret < 0)
		PORT_LOG(ERR, ipoib->port, "underlay=%s: %s", ipoib->underlay->name,
			 ipoib->underlay->cause.message);
	return ret;
}

int
ipoib_underlay_prepare(struct ipoib *ipoib)
{
	return log_fault(ipoib, find(ipoib));
}

int
ipoib_underlay_open(struct ipoib *ipoib, const struct ibex_devargs *args)
{
	struct ibex_port *port = ipoib->port;
	int ret;

	if (args->underlay[0] == '\0')
		return 0;
	if (port->rx_mode != IBEX_RX_UNDERLAY) {
		PORT_LOG(ERR, port, "underlay= needs %s",
			 port->dev->is_mlx5 ? "the direct datapath: leave datapath=verbs out" :
					      "a ConnectX-4 or later: leave it out");
		return -ENOTSUP;
	}
	ipoib->underlay = rte_zmalloc("ibex_underlay", sizeof(*ipoib->underlay), 0);
	if (ipoib->underlay == NULL)
		return PORT_NO_MEMORY(port, "a port");
	rte_strscpy(ipoib->underlay->name, args->underlay, sizeof(ipoib->underlay->name));
	ipoib->underlay->given_pkey = args->pkey;
	/* The interface need not be up before the port starts. */
	ret = find(ipoib);
	return ret == -ENETDOWN ? 0 : log_fault(ipoib, ret);
}

/* The lock of the QPN ends with the port's descriptor. */
void
ipoib_underlay_close(struct ipoib *ipoib)
{
	rte_free(ipoib->underlay);
}

int
ipoib_underlay_start(struct ipoib *ipoib)
{
	return ipoib->underlay != NULL ? log_fault(ipoib, ipoib->underlay->fault) : 0;
}

void
ipoib_underlay_stop(struct ipoib *ipoib)
{
	if (ipoib->underlay != NULL)
		withdraw(ipoib);
}

static bool
link_down(struct ipoib *ipoib)
{
	ipoib_link_down(ipoib, "the underlay %s, as %s", ipoib->underlay->name,
			ipoib->underlay->cause.message);
	return false;
}

bool
ipoib_underlay_check_netdev(struct ipoib *ipoib)
{
	if (ipoib->underlay == NULL)
		return true;
	ipoib->underlay->fault = find(ipoib);
	return ipoib->underlay->fault == 0 || link_down(ipoib);
}

static const char *
cure_of(int ret)
{
	if (ret == -EPERM)
		return "run as root, or with CAP_NET_RAW";
	if (ret == -ENOMEM)
		return "give DPDK more memory, or raise ulimit -l";
	return ret == -EIO ? "see dmesg" : "update the firmware, or " NO_OFFLOADS;
}

static int
test_route(struct ipoib *ipoib)
{
	struct ipoib_underlay *underlay = ipoib->underlay;
	const struct ibex_port *port = ipoib->port;
	struct rte_ibmgmt_error error;
	rte_be16_t pkey;
	int ret;

	if (underlay->tested && underlay->tested_qkey == ipoib->link.broadcast.qkey)
		return 0;
	/* Two limited members cannot talk to each other, and so neither can one to itself. */
	if (ibv_query_pkey(port->dev->context, port->port_num, ipoib->link.pkey_index, &pkey) ==
		    0 &&
	    (rte_be_to_cpu_16(pkey) & IPOIB_PKEY_FULL_MEMBER) == 0)
		return ibmgmt_fail(&underlay->cause, -EACCES,
				   "a limited member of a partition cannot test the offloads: "
				   "make the port a full member, or " NO_OFFLOADS);
	/* The port's own flows have the priority of the test's. */
	ipoib_underlay_unsteer(ipoib);
	ret = ipoib_underlay_test(ipoib, ipoib->borrowed_qpn, &error);
	underlay->tested = ret == 0;
	underlay->tested_qkey = ipoib->link.broadcast.qkey;
	if (ret == 0)
		return 0;
	return ibmgmt_fail(&underlay->cause, ret, "the test of the offloads failed (%s): %s",
			   error.message, cure_of(ret));
}

bool
ipoib_underlay_check_route(struct ipoib *ipoib)
{
	struct ipoib_underlay *underlay = ipoib->underlay;

	if (underlay == NULL)
		return true;
	underlay->fault = test_route(ipoib) ?: steer(ipoib, &underlay->cause);
	if (underlay->fault == 0)
		return true;
	ipoib->link.next_check_ms = ipoib->now_ms + RETEST_MS;
	/*
	 * The kernel starts its QP only once it has found its P_Key, and a carrier follows later.
	 */
	if (underlay->fault == -ENOTSUP && !underlay->has_carrier) {
		underlay->fault = 0;
		ibmgmt_fail(&underlay->cause, 0, "it has no carrier: see dmesg");
	}
	return link_down(ipoib);
}

void
ipoib_underlay_poll(struct ipoib *ipoib)
{
	const struct ipoib_underlay *underlay = ipoib->underlay;
	const struct rte_eth_dev_data *data = ipoib->port->data;
	uint32_t rq_numbers[IPOIB_MAX_RX_QUEUES];
	struct ipoib_steering_conf conf;

	if (underlay == NULL || ibex_port_is_removed(ipoib->port))
		return;
	if (ipoib->link.usable && (underlay->tested_qkey != ipoib->link.broadcast.qkey ||
				   (!__atomic_load_n(&underlay->steered, __ATOMIC_RELAXED) &&
				    steering_conf(ipoib, rq_numbers, &conf))))
		ipoib_link_check(ipoib);
	for (uint16_t i = 0; i < data->nb_rx_queues; i++)
		ipoib_underlay_rxq_poll(data->rx_queues[i]);
	for (uint16_t i = 0; i < data->nb_tx_queues; i++)
		ipoib_underlay_txq_poll(data->tx_queues[i]);
}
