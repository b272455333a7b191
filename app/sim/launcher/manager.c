/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The lab's OpenSM. It is a child of the daemon, which reads its log to learn when a sweep is over.
 */

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/fabric.h"
#include "lab/planes.h"
#include "launcher/launcher.h"

#define MANAGER_DEVICE 4
#define SWITCH_LID 1
#define MAX_ARGUMENTS 128
#define SCRIPT_WORDS 3
#define LOG_FILE "log"
#define OUTPUT_FILE "output"
#define PARTITION_FILE "partitions.conf"
#define LID_FILE "guid2lid"

static struct {
	bool enabled;
	pid_t pid;
	char *options; /* an argz vector */
	size_t options_length;
	char *partitions; /* the text of --partitions, or NULL */
	uint16_t next_lids[LAB_DEVICES + 1]; /* 0 to keep a node's current LID */
	FILE *log;
	bool awaits_sweep;
	bool sweeping;
	char partition_fault[256]; /* the first parse error of the last sweep */
} manager = {.enabled = true};

static struct lab_device *
manager_device(void)
{
	return &lab->devices[MANAGER_DEVICE];
}

/* The result is valid until the next call. */
static const char *
path_of(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/opensm/%s", lab_folder(), name);
	return path;
}

int
manager_add_options(const char *words)
{
	if (argz_add_sep(&manager.options, &manager.options_length, words, ' ') != 0 ||
	    argz_count(manager.options, manager.options_length) > MAX_ARGUMENTS)
		return LAB_ERROR(NULL, EINVAL, "OpenSM can have %d words of options",
				 MAX_ARGUMENTS);
	return 0;
}

/* OpenSM may be in the middle of a line, so an unfinished one is read again on the next call. */
static void
read_log(void)
{
	char line[1024];

	if (manager.log == NULL)
		return;
	clearerr(manager.log);
	while (fgets(line, sizeof(line), manager.log) != NULL) {
		if (feof(manager.log)) {
			fseek(manager.log, -(long)strlen(line), SEEK_CUR);
			break;
		}
		if (strstr(line, "INITIATING HEAVY SWEEP") != NULL) {
			manager.awaits_sweep = false;
			manager.sweeping = true;
			manager.partition_fault[0] = '\0';
		} else if (strstr(line, "SUBNET UP") != NULL) {
			manager.sweeping = false;
		} else if (strstr(line, "PARSE ") != NULL && manager.partition_fault[0] == '\0') {
			sscanf(strstr(line, "PARSE "), "%*s %*s %255[^\n]",
			       manager.partition_fault);
		}
	}
}

/* Write OpenSM's LID cache. At its start, OpenSM gives each port the LID that it finds there. */
static int
write_lids(void)
{
	FILE *file = fopen(path_of(LID_FILE), "we");

	if (file == NULL)
		return -errno;
	for (unsigned int i = 0; i <= LAB_DEVICES; i++) {
		const struct node *node = node_of(i < LAB_DEVICES ? &lab->devices[i] : NULL);
		const struct lab_port *port = node->end_port->shared;
		unsigned int lid = manager.next_lids[i];

		if (node->device != NULL && !node->device->model.infiniband)
			continue;
		if (lid == 0)
			lid = port_owns_lid(port, port->lid) ? port->lid :
			      node->device != NULL	     ? i :
							       SWITCH_LID;
		fprintf(file, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n", port->guids[0], lid,
			lid + (1u << port->lmc) - 1);
		manager.next_lids[i] = 0;
	}
	return fclose(file) == 0 ? 0 : -errno;
}

static __attribute__((noreturn)) void
exec_opensm(void)
{
	char guid[32], *search;
	/* The log is verbose and flushed at each line. Nothing is taken from /etc/opensm. */
	char *command[16 + MAX_ARGUMENTS] = {
		/* In a guest, this script first waits until ib_umad has taken the device. */
		strdup(lab_path(GUEST_SCRIPT)),
		"manage",
		manager_device()->pci_address,
		"opensm",
		"--config",
		"/dev/null",
		"--guid",
		guid,
		"-d2",
		"-D7",
		"--log_file",
		strdup(path_of(LOG_FILE)),
		"--Pconfig",
		strdup(path_of(PARTITION_FILE)),
	};
	size_t count = 0;
	int output = open(path_of(OUTPUT_FILE), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	snprintf(guid, sizeof(guid), "0x%" PRIx64, manager_device()->guid);
	while (command[count] != NULL)
		count++;
	argz_extract(manager.options, manager.options_length, command + count);
	setenv("OSM_CACHE_DIR", path_of(""), 1);
	setenv("OSM_TMP_DIR", path_of(""), 1);
	/* ASan checks a buffer after write(), when OpenSM may have freed it on the MAD's reply. */
	setenv("ASAN_OPTIONS", "poison_heap=0", 1);
	if (asprintf(&search, "%s:/usr/sbin", getenv("PATH") ?: "/usr/bin") >= 0)
		setenv("PATH", search, 1);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	run_execute(lab->options.real_kernel ? command : command + SCRIPT_WORDS);
}

static void
start(void)
{
	if (manager.log == NULL)
		manager.log = fopen(path_of(LOG_FILE), "a+e");
	read_log();
	manager.awaits_sweep = true;
	manager.pid = manager.log == NULL || write_lids() < 0 ? -1 : fork();
	if (manager.pid == 0)
		exec_opensm();
	if (manager.pid < 0) {
		lab_report(NULL, "cannot start OpenSM in %s: %m", path_of(""));
		manager.pid = 0;
		manager.enabled = false;
	}
}

/* Kill OpenSM as in a crash, so that it tells no node that it is leaving. */
static void
stop(void)
{
	kill(manager.pid, SIGKILL);
	waitpid(manager.pid, NULL, 0);
	manager.pid = 0;
}

void
manager_update(void)
{
	/* On a removed device, OpenSM would fill its log with failed reads. */
	bool runs = manager.enabled && lab_device_present(manager_device());

	if (runs && manager.pid == 0)
		start();
	else if (!runs && manager.pid != 0)
		stop();
}

void
manager_enable(bool enabled)
{
	manager.enabled = enabled;
}

bool
manager_is_running(void)
{
	return manager.pid != 0;
}

void
manager_sweep(void)
{
	if (manager.pid == 0)
		return;
	read_log();
	/*
	 * If a sweep is still to come, send no signal: OpenSM may not have installed its handler
	 * yet.
	 */
	if (!manager.awaits_sweep)
		kill(manager.pid, SIGHUP);
	manager.awaits_sweep = true;
}

void
manager_assign_lid(const struct lab_device *device, uint16_t lid)
{
	manager.next_lids[device != NULL ? lab_device_index(device) : LAB_DEVICES] = lid;
}

/* Drop carriage returns, which OpenSM's parser takes for words. */
int
manager_set_partitions(const char *text, FILE *errors)
{
	FILE *file = fopen(path_of(PARTITION_FILE), "we");

	for (; file != NULL && *text != '\0'; text++)
		if (*text != '\r')
			fputc(*text, file);
	if (file != NULL && fclose(file) == 0)
		return 0;
	fprintf(errors, "ibex-sim: cannot write %s: %m\n", path_of(PARTITION_FILE));
	return -EIO;
}

int
manager_load_partitions(const char *path)
{
	free(manager.partitions);
	manager.partitions = word_from_file(path);
	return manager.partitions == NULL ? -EINVAL : 0;
}

int
manager_prepare(void)
{
	const struct lab_device *device = manager_device();

	if (manager.enabled &&
	    (device->vfio || (device->hidden & HIDE_UMAD) || device->model.no_smi ||
	     lab_has_planes(device) || device->model.grh_required))
		return LAB_ERROR(
			device, EINVAL,
			"OpenSM needs this device as it is: choose another, or add --no-sm");
	mkdir(path_of(""), 0700);
	return manager.partitions == NULL ? 0 : manager_set_partitions(manager.partitions, stderr);
}

static bool
all_links_are_active(void)
{
	for (unsigned int number = 1; number <= SWITCH_PORTS; number++) {
		const struct port *port = node_port(node_of(NULL), number);

		if (port->shared->state != IBV_PORT_DOWN &&
		    (port->shared->state != IBV_PORT_ACTIVE ||
		     port->peer->shared->state != IBV_PORT_ACTIVE))
			return false;
	}
	return true;
}

static void
report_exit(int status, FILE *errors)
{
	char text[512] = "";
	int fd = open(path_of(OUTPUT_FILE), O_RDONLY | O_CLOEXEC);

	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_FOUND)
		fputs("ibex-sim: OpenSM is not installed: install opensm, or add --no-sm\n",
		      errors);
	else if (fd >= 0 && read(fd, text, sizeof(text) - 1) >= 0)
		fprintf(errors, "ibex-sim: OpenSM has ended; check --sm-options. It began:\n%s\n",
			text);
	if (fd >= 0)
		close(fd);
}

int
manager_check(bool timed_out, FILE *errors)
{
	int status;

	if (manager.pid != 0 && waitpid(manager.pid, &status, WNOHANG) == manager.pid) {
		manager.pid = 0;
		manager.enabled = false;
		report_exit(status, errors);
		return -ECHILD;
	}
	if (manager.pid == 0) {
		fputs("ibex-sim: OpenSM is not running: restore mlx5_4 if it is removed, and use ctl sm start\n",
		      errors);
		return -ECHILD;
	}
	if (manager_device()->port.state == IBV_PORT_DOWN) {
		fputs("ibex-sim: OpenSM has no link: use ctl cable mlx5_4 up\n", errors);
		return -ENETDOWN;
	}
	read_log();
	if (!manager.awaits_sweep && !manager.sweeping && all_links_are_active()) {
		if (manager.partition_fault[0] == '\0')
			return 0;
		/*
		 * OpenSM would continue with a guess, and a test would then fail far from the
		 * cause.
		 */
		fprintf(errors, "ibex-sim: correct the partition file: %s\n",
			manager.partition_fault);
		return -EINVAL;
	}
	if (!timed_out)
		return -EINPROGRESS;
	fprintf(errors,
		"ibex-sim: OpenSM did not bring the subnet up in %d s: check --sm-options and ctl drop-mads; inside a run, read $%s/opensm/%s\n",
		MANAGER_TIMEOUT_S, LAB_VARIABLE, LOG_FILE);
	return -ETIMEDOUT;
}
