/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The objects that commands create. Each has a number, belongs to the uid that created it, and
 * cannot be destroyed while another refers to it. Everything here needs engine_lock().
 */

#ifndef IBEX_SIM_FIRMWARE_H
#define IBEX_SIM_FIRMWARE_H

#include "device/flow_table.h"
#include "device/fw/command.h"

enum {
	FIRST_UAR = 8, /* The pages below hold the initialization segment and the MSI-X table. */
	LOG_BAR_BYTES = 22,
	LOG_MAX_EQS = 6,
	LOG_MAX_TABLE_ENTRIES = 16,
	LOG_MAX_UNICAST_ADDRESSES = 7,
	LOG_MAX_MULTICAST_ADDRESSES = 11,
	MAX_COUNTER_SETS = 255,
};

/* Most commands that create, change or destroy an object have its number at these offsets. */
#define IN_NUMBER IFC_FIELD(destroy_qp_in, qpn)
#define OUT_NUMBER IFC_FIELD(create_qp_out, qpn)

/* The objects of one struct device_context. */
struct firmware {
	struct device_context *context;
	void *tree; /* for tsearch() */
	LIST_HEAD(, fw_object) objects;
	LIST_HEAD(, fw_eq) eqs;
	/* Raise an MSI-X vector. NULL under the stand-in kernel, which has no EQs. */
	void (*interrupt)(struct firmware *firmware, unsigned int vector);
	enum {
		HCA_DISABLED,
		HCA_ENABLED,
		HCA_INITIALIZED
	} state;
	bool is_disabled_by_pf;
	bool has_lost_driver; /* it was reset while its driver ran, and that has not started anew */
	struct qp *mad_qps[2];
	/* The owner of the events of new queues. If NULL, each object is its own. */
	void *event_owner;
};

/* Every object starts with this. */
struct fw_object {
	const struct fw_class *class;
	struct firmware *firmware;
	uint64_t number;
	uint16_t uid;
	unsigned int users;
	struct fw_object **uses;
	unsigned int use_count;
	uint64_t *pages; /* a page list that is freed with the object */
	LIST_ENTRY(fw_object) link;
};

struct fw_class {
	const char *name;
	size_t size;
	enum opcode create_opcode;
	enum opcode destroy_opcode;
	/* Check the command and fill in the zeroed object. It may set the number. May be NULL. */
	enum status (*create)(struct command *command, struct fw_object *object);
	/* Undo a successful `create`. The objects that it uses still exist. May be NULL. */
	void (*release)(struct fw_object *object);
	/* The object that a command names, if IN_NUMBER is not its number. */
	uint64_t (*number_in)(const struct command *command);
	/* If set, an object gets the lowest free number of this range. */
	uint32_t first_number;
	uint32_t last_number;
	bool is_shared; /* any uid may refer to the kernel's objects of this class */
};

struct fw_uar {
	struct fw_object object;
	struct uar hw;
};

struct fw_pd {
	struct fw_object object;
	struct pd hw;
};

struct fw_umem {
	struct fw_object object;
	struct buffer memory;
	uint64_t bytes;
};

struct fw_mkey {
	struct fw_object object;
	struct mr hw;
	struct fw_pd *pd;
	bool takes_umr;
	uint64_t max_pages;
};

struct fw_cq {
	struct fw_object object;
	struct cq hw;
	struct fw_eq *eq;
	struct fw_uar *uar;
};

struct fw_counter {
	struct fw_object object;
	uint64_t counts[FLOW_COUNTS]; /* of a flow counter */
	uint64_t out_of_buffer; /* of a counter set */
};

/* A QP, an SQ or a TIR. */
struct fw_qp {
	struct fw_object object;
	struct qp hw;
	struct fw_pd *pd;
	struct fw_counter *counter_set;
	uint8_t service_type;
	/* A TIR without an RQT has a table of one RQ. */
	struct ind_table direct;
	struct queue *direct_rq;
};

struct fw_rq {
	struct fw_object object;
	struct queue hw;
	struct fw_counter *counter_set;
	uint64_t dbrec_address;
};

struct fw_rmp {
	struct fw_object object;
	struct srq hw;
	uint64_t dbrec_address;
};

struct fw_tis {
	struct fw_object object;
	uint32_t transport_domain;
	struct fw_qp *underlay;
};

/* The lists of a NIC vport context, which only a real kernel fills in. */
struct address_list {
	unsigned int count;
	uint64_t macs[1 << LOG_MAX_MULTICAST_ADDRESSES];
};

struct nic_vport {
	struct address_list unicast;
	struct address_list multicast;
	bool roce_enabled;
	bool reports_change; /* the PF waits for an event at the next change */
};

extern const struct fw_class uctx_class, uar_class, pd_class, domain_class, xrcd_class, umem_class,
	mkey_class, eq_class, cq_class, counter_set_class, flow_counter_class, qp_class, sq_class,
	rq_class, rmp_class, xrc_srq_class, tis_class, tir_class, rqt_class, table_class,
	group_class, entry_class;

/* object.c */
/* The class that a command creates or destroys, or NULL. */
const struct fw_class *fw_class_of(enum opcode opcode);
enum status fw_create(struct command *command, const struct fw_class *class);
/* Destroy the object that the command names. */
enum status fw_destroy_named(struct command *command, const struct fw_class *class);
void fw_destroy(struct fw_object *object);
/* Let commands refer to an object that the stand-in kernel has made. Returns false on failure. */
bool fw_add(struct firmware *firmware, struct fw_object *object, const struct fw_class *class,
	    uint32_t number, uint16_t uid);
void fw_remove(struct fw_object *object);
/* Destroy every object at once, as a reset of the function does. */
void firmware_reset(struct firmware *firmware);
void *fw_lookup(struct firmware *firmware, const struct fw_class *class, uint64_t number);
/*
 * Find an object that the command's uid may use. On failure, these return NULL, and the command
 * must fail with `command->refusal`. fw_use() also records that `user` refers to the object.
 */
void *fw_find(struct command *command, const struct fw_class *class, uint64_t number);
void *fw_use(struct command *command, struct fw_object *user, const struct fw_class *class,
	     uint64_t number);
/* Undo one fw_use(). `used` may be NULL. */
void fw_forget(struct fw_object *user, void *used);

static inline void *
fw_event_owner(struct fw_object *object)
{
	return object->firmware->event_owner ?: object;
}

/* memory.c */
/* Where a command puts a ring and its doorbell record: at addresses, or at offsets in umems. */
struct ring_place {
	uint64_t bytes;
	struct field pas;
	unsigned int log_page_size; /* in pages of 4 KiB */
	unsigned int page_offset; /* in 64ths of a page */
	bool in_umem;
	uint32_t umem;
	uint64_t umem_offset;
	uint64_t dbrec_address;
	bool dbrec_in_umem;
	uint32_t dbrec_umem;
};

/* Find the PD of a queue. `*pd` stays NULL for a queue of the kernel that names none. */
enum status pd_use(struct command *command, struct fw_object *user, uint32_t number,
		   struct fw_pd **pd);
/* `dbrec` is NULL for a ring that has no doorbell record. */
enum status ring_locate(struct command *command, struct fw_object *object,
			const struct ring_place *place, struct buffer *ring, uint32_t **dbrec);
/* Execute a WQE of the kernel's UMR QP, which changes a memory key. */
struct wqe_status umr_execute(struct gather *gather);

/* eq.c */
/* Write an event to the EQs that ask for its type. `data` has the layout of that type, or is NULL.
 */
void eq_post(struct firmware *firmware, uint8_t type, uint8_t subtype, const uint8_t *data);
bool eq_takes(struct firmware *firmware, uint8_t type);
/* The driver has read the EQ up to `consumed`, and may ask for the next interrupt. */
void eq_doorbell(struct firmware *firmware, uint8_t number, uint32_t consumed, bool arm);
/* The `event` callback of struct device_host, for objects that own their events. */
void eq_device_event(void *owner, enum device_event event);

/* cq.c, qp.c, wq.c, transport.c, counters.c and flow_table.c */
firmware_fn fw_modify_cq, fw_modify_qp, fw_query_qp, fw_attach_to_mcg, fw_detach_from_mcg,
	fw_modify_sq, fw_query_sq, fw_modify_rq, fw_query_rq, fw_modify_rmp, fw_query_rmp,
	fw_modify_tir, fw_modify_rqt, fw_query_tis, fw_query_q_counter, fw_query_flow_counter,
	fw_set_flow_table_root, fw_modify_flow_table;
/* Make a receive queue count its drops in this counter set, or in none if `id` is 0. */
enum status counter_set_use(struct command *command, struct fw_object *user,
			    struct fw_counter **current, struct queue *rq, uint8_t id);
/* Whether an entry of a flow table forwards to a TIR of a user context. */
bool entry_serves_user(const struct fw_object *entry);

/* match.c */
/*
 * Translate a mask and a value of the layout fte_match_param. `criteria` is match_criteria_enable.
 * Returns NULL, or what is wrong.
 */
const char *match_read(const uint8_t *mask, const uint8_t *value, uint8_t criteria,
		       struct flow_entry *entry);

/* vport.c */
struct nic_vport *nic_vport_of(const struct lab_device *device);

#endif
