/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The guest of --real-kernel, as the daemon sees it: QEMU, the tunnel to its agent, and the errands
 * that the script ibex-sim-guest does there.
 */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "guest/guest.h"
#include "launcher/launcher.h"
#include "pci/pci.h"

#define QEMU "qemu-system-x86_64"
#define CONSOLE_FILE "console"
#define QEMU_OUTPUT_FILE "qemu-output"
#define MAX_ARGUMENTS 64
#define LAST_LINES_BYTES 3000

enum {
	DEVICE,
	QTEST,
	PORT,
	SOCKETS
};

static pid_t qemu;
static int ours[SOCKETS];

/* Append arguments, which the text separates by newlines. The process executes QEMU or ends. */
static __attribute__((format(printf, 2, 3))) void
add(char ***next, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		_exit(EXIT_LAB_FAILED);
	va_end(arguments);
	while (text != NULL)
		*(*next)++ = strsep(&text, "\n");
}

static __attribute__((noreturn)) void
exec_qemu(const int theirs[SOCKETS])
{
	const int output = open(lab_path(QEMU_OUTPUT_FILE), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	char *command[MAX_ARGUMENTS] = {QEMU}, **next = command + 1;
	const char *folder = lab_folder();
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);

	/* The proxy drops QEMU's lock while it holds its own, so two CPU threads could deadlock. */
	add(&next, "-accel\ntcg,thread=single\n-smp\n2\n-cpu\nmax,la57=off");
	add(&next,
	    "-M\nq35,memory-backend=ram\n-object\nmemory-backend-memfd,id=ram,size=4G,share=on");
	add(&next, "-nodefaults\n-nic\nnone\n-display\nnone\n-no-reboot");
	add(&next, "-serial\nfile:%s/" CONSOLE_FILE, folder);
	add(&next, "-kernel\n%s/kernel/vmlinuz\n-initrd\n%s/kernel/initrd", folder, folder);
	/*
	 * A warning or an oops ends the guest. Its init gets the unknown settings as variables.
	 * After CMPXCHG16B, QEMU 7.2 can leave an operand in EFLAGS, and an interrupt at that
	 * moment makes the slab allocator oops. So the kernel must do without that instruction.
	 */
	add(&next,
	    "-append\nconsole=ttyS0 loglevel=5 panic=-1 panic_on_warn=1 oops=panic hugepages=512 "
	    "mitigations=off init_on_alloc=0 nokaslr tsc=reliable no_timer_check cryptomgr.notests "
	    "clearcpuid=cx16 GUEST_INIT=%s/" GUEST_SCRIPT " " LAB_VARIABLE "=%s hostname=%s",
	    folder, folder, host);
	add(&next,
	    "-virtfs\nlocal,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap");
	add(&next, "-virtfs\nlocal,path=%s/opensm,mount_tag=opensm,security_model=none", folder);
	if (access(lab_path("writable"), F_OK) == 0)
		add(&next,
		    "-virtfs\nlocal,path=%s/writable,mount_tag=writable,security_model=none,multidevs=remap",
		    folder);
	add(&next, "-device\nx-pci-proxy-dev,fd=%d,addr=" VMD_SLOT, dup(theirs[DEVICE]));
	add(&next, "-chardev\nsocket,id=msi,fd=%d\n-object\nqtest,id=qtest,chardev=msi,log=none",
	    dup(theirs[QTEST]));
	add(&next, "-chardev\nsocket,id=agent,fd=%d", dup(theirs[PORT]));
	add(&next,
	    "-device\nvirtio-serial-pci,max_ports=2\n-device\nvirtserialport,chardev=agent,nr=1");
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	run_on_host(command);
}

/* It stays when QEMU goes, so that no command ends before the daemon has said why. */
static __attribute__((noreturn)) void
run_tunnel(int listener)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	lab_close_all_but((int[]){listener, ours[PORT]}, 2);
	tunnel_run(&(struct tunnel_end){ours[PORT], listener, channel_connect, .other_fd = -1});
	for (;;)
		pause();
}

/* The script says what is missing. */
static int
find_kernel(void)
{
	const pid_t script = fork();
	int status;

	if (script == 0)
		run_on_host((char *[]){strdup(lab_path(KERNEL_SCRIPT)), strdup(lab_path("kernel")),
				       (char *)options_kernel, NULL});
	if (script < 0 || waitpid(script, &status, 0) < 0)
		return LAB_ERROR(NULL, EAGAIN, "cannot fork: %m");
	return lab_exit_status(status) == 0 ? 0 : -ENOENT;
}

int
qemu_start(void)
{
	const int listener = channel_listen(LAB_GUEST_SOCKET_FILE);
	int theirs[SOCKETS];
	pid_t tunnel;

	if (find_kernel() < 0)
		return -ENOENT;
	for (int i = 0; i < SOCKETS; i++) {
		int ends[2];

		if (listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
			return LAB_ERROR(NULL, EIO, "cannot open the guest's sockets: %m");
		ours[i] = ends[0];
		theirs[i] = ends[1];
	}
	proxy_connect(ours[DEVICE], ours[QTEST]);
	qemu = fork();
	if (qemu == 0)
		exec_qemu(theirs);
	tunnel = qemu < 0 ? -1 : fork();
	if (tunnel == 0)
		run_tunnel(listener);
	for (int i = 0; i < SOCKETS; i++)
		close(theirs[i]);
	close(listener);
	return tunnel < 0 ? LAB_ERROR(NULL, EAGAIN, "cannot fork: %m") : 0;
}

void
qemu_watch(struct pollfd watched[QEMU_FDS])
{
	watched[DEVICE] = (struct pollfd){.fd = ours[DEVICE], .events = POLLIN};
	watched[QTEST] = (struct pollfd){.fd = ours[QTEST], .events = POLLIN};
}

/* The start of the line with the kernel's first complaint, or NULL. */
static const char *
find_complaint(const char *console)
{
	static const char *const marks[] = {
		"cut here",    "WARNING: CPU", "BUG: ", "Oops: ", "general protection fault",
		"Kernel panic"};
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		const char *found = strstr(console, marks[i]);

		if (found != NULL && (first == NULL || found < first))
			first = found;
	}
	while (first != NULL && first > console && first[-1] != '\n')
		first--;
	return first;
}

void
qemu_report_console(const char *what)
{
	char *console = word_from_file(lab_path(CONSOLE_FILE));
	const size_t length = console != NULL ? strlen(console) : 0;
	const char *start = console != NULL ? find_complaint(console) : NULL;

	/* When init ends, what it said before the panic is the cause. */
	if (start != NULL && strstr(start, "Attempted to kill init") == NULL) {
		what = "the guest's kernel has warned or failed";
	} else if (console != NULL) {
		start = start ?: console + length;
		start = start - console > LAST_LINES_BYTES ? start - LAST_LINES_BYTES : console;
	}
	lab_report(NULL, "%s. Its console says:", what);
	for (; start != NULL && *start != '\0'; start++)
		if (*start == '\n' || *start == '\t' || (unsigned char)*start >= ' ')
			fputc(*start, stderr);
	free(console);
}

static void
report_end(void)
{
	char *output;
	int status;

	/* A QEMU that has closed its sockets has already chosen its exit status. */
	if (waitpid(qemu, &status, 0) == qemu && lab_exit_status(status) == 0) {
		qemu_report_console("the guest has shut down");
		return;
	}
	output = word_from_file(lab_path(QEMU_OUTPUT_FILE));
	lab_report(NULL, QEMU " ended with status %d; it must be QEMU 7.2 or later. It said:",
		   lab_exit_status(status));
	fputs(output ?: "", stderr);
	free(output);
}

bool
qemu_serve(const struct pollfd watched[QEMU_FDS])
{
	bool alive = watched[QTEST].revents == 0 || proxy_drain_qtest();

	lab_lock();
	alive = alive && (watched[DEVICE].revents == 0 || proxy_serve());
	lab_unlock();
	if (!alive)
		report_end();
	return alive;
}

pid_t
qemu_start_errand(const char *verb, const struct lab_device *device)
{
	const pid_t errand = fork();

	if (errand == 0) {
		char *command[] = {strdup(lab_path(GUEST_SCRIPT)), (char *)verb,
				   device != NULL ? (char *)device->pci_address : NULL,
				   device != NULL ? (char *)device->name : NULL, NULL};

		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(STDERR_FILENO, STDOUT_FILENO);
		run_execute(command);
	}
	return errand < 0 ? LAB_ERROR(NULL, EAGAIN, "cannot fork: %m") : errand;
}

int
qemu_check_errand(pid_t errand)
{
	int status;

	if (waitpid(errand, &status, WNOHANG) == 0)
		return -EINPROGRESS;
	return lab_exit_status(status) == 0 ? 0 : -EIO;
}
