/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The input is the kernel's answer to a request for the list of VFs. It replaces libmnl's socket.
 */

#include <sanitizer/asan_interface.h>

#include <linux/rtnetlink.h>

#include "device/netlink.h"
#include "fuzz.h"
#include "sriov/vf.h"

#define VFS 4
#define ETHERNET 0x1
#define MLX4 0x2
#define FRAMED 0x4

static struct fuzz_input input;
static uint8_t choices;

int
mnl_socket_setsockopt(const struct mnl_socket *socket __rte_unused, int type __rte_unused,
		      void *value __rte_unused, socklen_t size __rte_unused)
{
	return 0;
}

ssize_t
mnl_socket_sendto(const struct mnl_socket *socket __rte_unused, const void *request __rte_unused,
		  size_t size)
{
	return size;
}

/* Wrap the input in valid headers for one VF, which the fuzzer would take long to find. */
static size_t
frame_one_vf(void *buffer, size_t room)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(buffer);
	struct nlattr *list, *info;

	header->nlmsg_type = RTM_NEWLINK;
	mnl_nlmsg_put_extra_header(header, sizeof(struct ifinfomsg));
	list = mnl_attr_nest_start(header, IFLA_VFINFO_LIST);
	info = mnl_attr_nest_start(header, IFLA_VF_INFO);
	mnl_attr_put(header, IFLA_VF_MAC, sizeof(struct ifla_vf_mac), &(struct ifla_vf_mac){0});
	header->nlmsg_len += MNL_ALIGN(
		fuzz_take(&input, mnl_nlmsg_get_payload_tail(header), room - header->nlmsg_len));
	mnl_attr_nest_end(header, info);
	mnl_attr_nest_end(header, list);
	return header->nlmsg_len;
}

ssize_t
mnl_socket_recvfrom(const struct mnl_socket *socket __rte_unused, void *buffer, size_t room)
{
	size_t length;

	if (input.size == 0) {
		errno = EAGAIN;
		return -1;
	}
	length = (choices & FRAMED) != 0 ? frame_one_vf(buffer, room) :
					   fuzz_take(&input, buffer, room);
	input.size = 0;
	/*
	 * libmnl itself trusts the kernel here: it takes a length above 2 GiB for a negative one.
	 */
	((struct nlmsghdr *)buffer)->nlmsg_len = length;
	ASAN_POISON_MEMORY_REGION(RTE_PTR_ADD(buffer, length), room - length);
	return length;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rte_ibmgmt_vf vfs[VFS] = {0};
	struct ibmgmt_vf_extra extras[VFS] = {0};
	struct ibmgmt_pf pf = {.count = VFS, .vfs = vfs, .extras = extras};
	struct rte_ibmgmt_error error;

	input = (struct fuzz_input){data, size};
	choices = fuzz_byte(&input);
	pf.is_ethernet = (choices & ETHERNET) != 0;
	pf.is_mlx4 = (choices & MLX4) != 0;
	FUZZ_REQUIRE(ibmgmt_vf_netlink_read(&pf, true, &error) <= 0);
	for (unsigned int i = 0; i < VFS; i++)
		FUZZ_REQUIRE(vfs[i].config.link <= RTE_IBMGMT_VF_LINK_DISABLE);
	return 0;
}
