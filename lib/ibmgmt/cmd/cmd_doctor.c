/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The command: what it examines, the counter sources, and its reply. */

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <rte_pci.h>

#include "cmd/port_arg.h"
#include "cmd/reply.h"
#include "counters/catalogue.h"
#include "device/discovery.h"
#include "device/smi.h"
#include "device/sysfs.h"
#include "doctor/doctor.h"

#define SYSFS_PCI "bus/pci/devices"
#define PCI_VENDOR_MELLANOX 0x15b3
#define PCI_IS_NETWORK(class) ((class) >> 16 == 0x02)
#define PCI_IS_INFINIBAND(class) ((class) >> 8 == 0x0c06)

void
ibmgmt_exam_note(struct ibmgmt_exam *exam, const char *check, enum ibmgmt_result result,
		 const char *format, ...)
{
	static const char *const names[RESULTS] = {"ok", "skipped", "warning", "FAILED"};
	struct ibmgmt_value *row = ibmgmt_add_row(exam->checks, NULL);
	char finding[2 * sizeof(struct rte_ibmgmt_error)];
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);
	ibmgmt_add_text(row, "Subject", "%s", exam->subject);
	ibmgmt_add_text(row, "Check", "%s", check);
	ibmgmt_add_text(row, "Result", "%s", names[result]);
	ibmgmt_add_text(row, "Finding", "%s", finding);
	exam->counts[result]++;
}

bool
ibmgmt_exam_is(const struct ibmgmt_exam *exam, const char *family)
{
	return strncmp(exam->driver, family, strlen(family)) == 0;
}

static bool
has_source(const struct ibmgmt_exam *exam, enum ibmgmt_source_id source)
{
	if (!ibmgmt_exam_is(exam, "mlx5") &&
	    (source == SOURCE_DEVX || source == SOURCE_FWCTL || source == SOURCE_HW_COUNTERS))
		return false;
	if (!ibmgmt_exam_is(exam, "mlx") && source == SOURCE_ETHTOOL)
		return false;
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		if (ibmgmt_counter_offered(&ibmgmt_catalogue[i], source, exam->port))
			return true;
	return false;
}

/* For the failures whose message has none. */
static const char *
source_cure(enum ibmgmt_source_id source, int code)
{
	if (source == SOURCE_SYSFS || source == SOURCE_HW_COUNTERS)
		return code == -ENOENT ? ": give a container the host's /sys/class/infiniband" :
					 ": see dmesg";
	if (code == -ENOTSUP && source == SOURCE_ETHTOOL)
		return ": run in the interface's network namespace, on the kernel's own driver";
	if (code == -EREMOTEIO)
		return ": update the firmware";
	return code == -EIO ? ": see dmesg" : "";
}

/* The sampler would leave out a source whose counters a better one delivers. */
static int
check_source(struct ibmgmt_exam *exam, enum ibmgmt_source_id source)
{
	struct ibmgmt_reading *readings;
	char check[RTE_IBMGMT_NAME_SIZE];
	struct rte_ibmgmt_error error;
	unsigned int count = 0;
	int ret;

	snprintf(check, sizeof(check), "counters/%s", ibmgmt_sources[source].name);
	if (source == SOURCE_PMA && !exam->is_active) {
		ibmgmt_exam_note(exam, check, RESULT_SKIPPED, "it needs an active port");
		return 0;
	}
	readings = calloc(ibmgmt_catalogue_size, sizeof(*readings));
	if (readings == NULL)
		return -ENOMEM;
	ret = ibmgmt_sources[source].read(exam->port, readings, &error);
	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++)
		count += readings[i].valid;
	free(readings);
	if (ret != 0)
		ibmgmt_exam_note(exam, check, RESULT_WARNING, "%s%s", error.message,
				 source_cure(source, ret));
	else
		ibmgmt_exam_note(exam, check, RESULT_OK, "%u counter%s", count,
				 count == 1 ? "" : "s");
	return 0;
}

/* Only the driver knows what its devargs ask for, such as a P_Key that the port lacks. */
static int
check_ethdev(struct ibmgmt_exam *exam, uint16_t id)
{
	struct ibmgmt_value *fields = ibmgmt_value_create();
	const struct ibmgmt_value *field;

	if (fields == NULL)
		return -ENOMEM;
	ibmgmt_target_describe_ethdev(exam->subject, id, fields);
	STAILQ_FOREACH(field, &fields->children, next)
		if (strcmp(field->name, "WaitingFor") == 0)
			ibmgmt_exam_note(exam, "ethdev", RESULT_WARNING,
					 "the link of port %u waits for %s", id, field->text);
	ibmgmt_value_destroy(fields);
	return 0;
}

/* A handle of its own finds what has been cured since the port was first opened. */
static int
examine_port(const struct rte_ibmgmt_port_info *info, void *arg)
{
	struct ibmgmt_exam *exam = arg;
	struct ibmgmt_port_name parent;
	struct rte_ibmgmt_error error;
	int ret = 0;

	exam->subject = info->name;
	if (ibmgmt_smi_find_parent(info->device, &parent)) {
		ibmgmt_exam_note(exam, "device", RESULT_OK,
				 "a plane of %s/%u, for SMPs alone: that port has the checks",
				 parent.device, parent.port_num);
		return 0;
	}
	exam->driver[0] = '\0';
	exam->is_active = false;
	ibmgmt_sysfs_link(exam->driver, sizeof(exam->driver), SYSFS_DEVICE "/device/driver",
			  info->device);
	if (ibmgmt_port_open_private(info, &exam->port, &error) != 0) {
		ibmgmt_exam_note(exam, "device", RESULT_FAILED, "%s", error.message);
		return 0;
	}
	ibmgmt_exam_note(exam, "device", RESULT_OK, "%s, on %s%s%s",
			 info->link_layer == RTE_IBMGMT_LINK_ETHERNET ? "Ethernet" : "InfiniBand",
			 exam->driver[0] != '\0' ? exam->driver : "no hardware",
			 info->pci_address[0] != '\0' ? " at " : "", info->pci_address);
	ibmgmt_exam_host(exam);
	ibmgmt_exam_network(exam);
	for (enum ibmgmt_source_id source = 0; source < SOURCE_COUNT && ret == 0; source++)
		if (has_source(exam, source))
			ret = check_source(exam, source);
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS && ret == 0; id++)
		ret = check_ethdev(exam, id);
	rte_ibmgmt_port_close(exam->port);
	return ret;
}

/* VFs are left out: they are often meant for guests. */
static bool
is_adapter(const char *address)
{
	char pf[RTE_IBMGMT_NAME_SIZE];
	uint64_t vendor, class;

	return ibmgmt_sysfs_uint(&vendor, SYSFS_PCI "/%s/vendor", address) == 0 &&
	       vendor == PCI_VENDOR_MELLANOX &&
	       ibmgmt_sysfs_uint(&class, SYSFS_PCI "/%s/class", address) == 0 &&
	       (PCI_IS_NETWORK(class) || PCI_IS_INFINIBAND(class)) &&
	       ibmgmt_sysfs_link(pf, sizeof(pf), SYSFS_PCI "/%s/physfn", address) != 0;
}

static void
examine_adapters_without_device(struct ibmgmt_exam *exam)
{
	struct rte_ibmgmt_port_info info;
	struct rte_ibmgmt_error error;
	struct ibmgmt_folder functions;

	ibmgmt_sysfs_list(&functions, SYSFS_PCI);
	for (unsigned int i = 0; i < functions.count; i++) {
		exam->subject = functions.names[i];
		if (is_adapter(exam->subject) &&
		    ibmgmt_discover(exam->subject, 0, &info, &error) != 0)
			ibmgmt_exam_note(exam, "device", RESULT_FAILED, "%s", error.message);
	}
	free(functions.names);
}

static int
examine_host(struct ibmgmt_exam *exam)
{
	const int ret = ibmgmt_each_port(examine_port, exam);

	examine_adapters_without_device(exam);
	exam->subject = "host";
	if (exam->counts[RESULT_OK] + exam->counts[RESULT_FAILED] == 0)
		ibmgmt_exam_note(
			exam, "device", RESULT_FAILED,
			"%s has no RDMA device and no ConnectX adapter: look for one with 'lspci -d 15b3:', and give a container the host's sysfs",
			ibmgmt_sysfs_root());
	return ret;
}

static int
examine_named(struct ibmgmt_exam *exam, const char *name, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_port_info info;
	struct rte_pci_addr address;
	const int ret = ibmgmt_target_find(name, &info, error);

	if (ret == 0)
		return examine_port(&info, exam);
	if (ret != -ENODEV)
		return ret;
	exam->subject = name;
	ibmgmt_exam_note(exam, "device", RESULT_FAILED, "%s", error->message);
	/* An adapter has such a name only while its RDMA driver runs. */
	if (rte_pci_addr_parse(name, &address) != 0)
		examine_adapters_without_device(exam);
	return 0;
}

static int
run_doctor(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	   struct rte_ibmgmt_error *error)
{
	struct ibmgmt_exam exam = {.checks = ibmgmt_add_table(reply, "Checks", NULL)};
	struct rte_ibmgmt_error cause;
	const int ret = request->argc > 0 ? examine_named(&exam, request->argv[0], &cause) :
					    examine_host(&exam);

	if (ret == -ENOMEM)
		return ibmgmt_no_memory(error);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "%s", cause.message);
	ibmgmt_add_uint(reply, "Failed", exam.counts[RESULT_FAILED]);
	ibmgmt_add_uint(reply, "Warnings", exam.counts[RESULT_WARNING]);
	return 0;
}

static struct ibmgmt_query doctor_query = {
	.name = "doctor",
	.command = "doctor",
	.arguments = "[PORT]",
	.help = "Find what keeps a port, or any, from working",
	.subject = IBMGMT_QUERY_HOST,
	.max_arguments = 1,
	.run = run_doctor,
};
IBMGMT_QUERY_REGISTER(doctor_query)
