/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The contexts of receive queues, beside what libmlx5 knows of them. It runs in a lab. */

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <infiniband/mlx5dv.h>

#include <rte_common.h>

#include <rte_ibmgmt_queue.h>

#define PAGE 4096
#define ENTRIES 100
#define PIECES 2

static bool
on_real_kernel(void)
{
	return getenv("IBEX_TEST_REAL_KERNEL") != NULL;
}

static struct ibv_pd *
open_pd(const char *name, bool devx)
{
	struct mlx5dv_context_attr attr = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
	struct ibv_device **list = ibv_get_device_list(NULL), **device = list;
	struct ibv_context *verbs;

	while (strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	verbs = devx ? mlx5dv_open_device(*device, &attr) : ibv_open_device(*device);
	ibv_free_device_list(list);
	assert_non_null(verbs);
	return ibv_alloc_pd(verbs);
}

static void
close_pd(struct ibv_pd *pd)
{
	struct ibv_context *verbs = pd->context;

	assert_int_equal(ibv_dealloc_pd(pd), 0);
	assert_int_equal(ibv_close_device(verbs), 0);
}

/* libmlx5 signs the entries of queues that it makes while these are set. */
static void
set_signatures(bool on)
{
	for (int i = 0; i < 2; i++) {
		const char *variable = i == 0 ? "MLX5_SRQ_SIGNATURE" : "MLX5_RWQ_SIGNATURE";

		assert_int_equal(on ? setenv(variable, "1", 1) : unsetenv(variable), 0);
	}
}

static void
assert_placed(const struct rte_ibmgmt_queue_context *context, struct ibv_pd *pd, const void *ring,
	      const void *record)
{
	struct mlx5dv_pd domain = {0};

	assert_int_equal(mlx5dv_init_obj(&(struct mlx5dv_obj){.pd = {pd, &domain}}, MLX5DV_OBJ_PD),
			 0);
	assert_int_equal(context->pd, domain.pdn);
	assert_int_equal(context->page_offset % PAGE, (uintptr_t)ring % PAGE);
	assert_int_equal(context->doorbell_address % PAGE, (uintptr_t)record % PAGE);
	assert_true(context->page_size >= PAGE && context->page_offset < context->page_size);
	/* A real kernel gives the adapter bus addresses, and joins pages that are contiguous. */
	if (!on_real_kernel()) {
		assert_int_equal(context->page_size, PAGE);
		assert_int_equal(context->doorbell_address, (uintptr_t)record);
	}
}

static struct ibv_srq *
create_srq(struct ibv_pd *pd)
{
	struct ibv_srq_init_attr attr = {.attr = {.max_wr = ENTRIES, .max_sge = PIECES}};
	struct ibv_srq *srq = ibv_create_srq(pd, &attr);

	assert_non_null(srq);
	return srq;
}

static void
an_srq_shows_its_geometry_limit_and_signature(void **state __rte_unused)
{
	for (int signature = 0; signature < 2; signature++) {
		struct mlx5dv_srq ring = {.comp_mask = MLX5DV_SRQ_MASK_SRQN};
		struct ibv_pd *pd = open_pd("mlx5_2", true);
		struct rte_ibmgmt_queue_context context;
		struct ibv_srq *srq;

		set_signatures(signature);
		srq = create_srq(pd);
		assert_int_equal(
			mlx5dv_init_obj(&(struct mlx5dv_obj){.srq = {srq, &ring}}, MLX5DV_OBJ_SRQ),
			0);
		assert_int_equal(rte_ibmgmt_srq_query(srq, &context, NULL), 0);
		assert_int_equal(context.signature, signature);
		assert_int_equal(context.number, ring.srqn);
		assert_int_equal(context.state, RTE_IBMGMT_QUEUE_READY);
		assert_in_range(context.size, ENTRIES + 1, 4 * ENTRIES);
		assert_int_equal(context.stride, ring.stride);
		assert_int_equal(context.limit, 0);
		assert_placed(&context, pd, ring.buf, ring.dbrec);

		assert_int_equal(
			ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 17}, IBV_SRQ_LIMIT),
			0);
		assert_int_equal(rte_ibmgmt_srq_query(srq, &context, NULL), 0);
		assert_int_equal(context.limit, 17);
		assert_int_equal(context.signature, signature);
		ibv_destroy_srq(srq);
		close_pd(pd);
	}
}

static void
a_wq_shows_its_geometry_state_and_signature(void **state __rte_unused)
{
	for (int signature = 0; signature < 2; signature++) {
		struct ibv_wq_attr ready = {.attr_mask = IBV_WQ_ATTR_STATE,
					    .wq_state = IBV_WQS_RDY};
		struct ibv_pd *pd = open_pd("mlx5_0", true);
		struct ibv_wq_init_attr attr = {
			.wq_type = IBV_WQT_RQ,
			.max_wr = ENTRIES,
			.max_sge = PIECES,
			.pd = pd,
			.cq = ibv_create_cq(pd->context, ENTRIES, NULL, NULL, 0)};
		struct rte_ibmgmt_queue_context context;
		struct mlx5dv_rwq ring = {0};
		struct ibv_wq *wq;

		set_signatures(signature);
		wq = ibv_create_wq(pd->context, &attr);
		assert_non_null(wq);
		assert_int_equal(
			mlx5dv_init_obj(&(struct mlx5dv_obj){.rwq = {wq, &ring}}, MLX5DV_OBJ_RWQ),
			0);
		assert_int_equal(rte_ibmgmt_wq_query(wq, &context, NULL), 0);
		assert_int_equal(context.signature, signature);
		assert_int_equal(context.number, wq->wq_num);
		assert_int_equal(context.state, RTE_IBMGMT_QUEUE_RESET);
		assert_int_equal(context.size, ring.wqe_cnt);
		assert_int_equal(context.stride, ring.stride);
		assert_placed(&context, pd, ring.buf, ring.dbrec);

		assert_int_equal(ibv_modify_wq(wq, &ready), 0);
		assert_int_equal(rte_ibmgmt_wq_query(wq, &context, NULL), 0);
		assert_int_equal(context.state, RTE_IBMGMT_QUEUE_READY);
		ibv_destroy_wq(wq);
		ibv_destroy_cq(attr.cq);
		close_pd(pd);
	}
}

static void
without_devx_the_error_says_so(void **state __rte_unused)
{
	static const char *const devices[] = {"mlx5_3", "mlx4_0"};

	set_signatures(false);
	for (size_t i = 0; i < (on_real_kernel() ? 1 : RTE_DIM(devices)); i++) {
		struct ibv_pd *pd = open_pd(devices[i], false);
		struct ibv_srq *srq = create_srq(pd);
		struct rte_ibmgmt_queue_context context;
		struct rte_ibmgmt_error error;

		assert_int_equal(rte_ibmgmt_srq_query(srq, &context, &error), -ENOTSUP);
		assert_non_null(strstr(error.message, "opened with DEVX"));
		ibv_destroy_srq(srq);
		close_pd(pd);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_srq_shows_its_geometry_limit_and_signature),
		cmocka_unit_test(a_wq_shows_its_geometry_state_and_signature),
		cmocka_unit_test(without_devx_the_error_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
