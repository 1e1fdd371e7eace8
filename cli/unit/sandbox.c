/*
 * What a unit's sandbox must allow for dmvx-run, whose monitor shares it with the program. Most of
 * these settings are lists that restrict once they have an entry, so each is added to only if the
 * unit uses it.
 */
#include <arpa/inet.h>
#include <string.h>

#include "arbiter-kmod/uapi.h"
#include "base/cleanup.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/unit/unit.h"
#include "connector/link/address.h"

#define LINE_WIDTH 80

/* tests/operating/cases/unit.py runs dmvx-run with no more than these. */
static const char unusual_calls[] =
	"ptrace pidfd_getfd seccomp capset landlock_create_ruleset landlock_restrict_self";
static const char usual_calls[] =
	"accept4 access bind capget chdir clone clone3 close close_range connect dup2 dup3 "
	"epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 faccessat faccessat2 fcntl flock "
	"fstat fstatfs ftruncate getcwd getdents64 getpeername getsockname getsockopt ioctl kill "
	"execveat futex_waitv kcmp "
	"listen lseek madvise memfd_create mkdir mkdirat mremap newfstatat openat openat2 "
	"personality pidfd_open pipe2 poll ppoll prctl pread64 process_vm_readv process_vm_writev "
	"pwrite64 read readlink readlinkat readv recvfrom recvmsg rt_sigaction rt_sigprocmask "
	"sendfile sendmmsg sendmsg sendto setitimer setsid setsockopt shutdown signalfd4 socket "
	"socketpair statfs sysinfo tgkill timerfd_create timerfd_settime umask uname wait4 waitid "
	"write writev";

static const char keeper_calls[] = "getpgid getpgrp getsid rt_sigqueueinfo unlink unlinkat";

static void loosen(const char *reason, const char *setting)
{
	printf("\n# %s\n%s\n", reason, setting);
}

/* With a NULL reason it goes under the last one. */
static void loosen_for(const char *reason, const char *key, const char *word)
{
	if (reason)
		printf("\n# %s\n", reason);
	printf("%s=", key);
	unit_print_word(word, false);
	putchar('\n');
}

static bool runs_as_root(const struct service *service)
{
	return !service_has(service, "User") || !strcmp(service_value(service, "User"), "root");
}

static void allow_calls(const char *reason, const char *calls)
{
	printf("\n# %s\n", reason);
	while (strlen(calls) > LINE_WIDTH) {
		const char *space = memrchr(calls, ' ', LINE_WIDTH);

		printf("SystemCallFilter=%.*s\n", (int)(space - calls), calls);
		calls = space + 1;
	}
	printf("SystemCallFilter=%s\n", calls);
}

static void loosen_filters(const struct service *service, const struct launch *launch)
{
	if (service_has(service, "SystemCallFilter")) {
		allow_calls("The monitor's calls. It refuses the first three to the program.",
			    unusual_calls);
		allow_calls("Its other calls, all of which @system-service has too.", usual_calls);
	}
	if (service_has(service, "SystemCallFilter") && policy_recovers(launch->policy))
		allow_calls("Those that dmvx-run makes as the lasting parent.", keeper_calls);
	if (service_has(service, "RestrictSUIDSGID"))
		loosen("This would refuse the monitor's openat2.", "RestrictSUIDSGID=no");
	if (service_has(service, "LockPersonality") && launch->policy->layout != LAYOUT_DISJOINT)
		loosen("For this diversity.layout, dmvx's randomisation replaces the kernel's.",
		       "LockPersonality=no");
}

static void allow_address(const char *follower)
{
	struct address address;
	struct in6_addr bytes;
	struct error error;

	if (!strcmp(follower, "local") || !address_parse(follower, &address, &error))
		return;
	if (inet_pton(AF_INET, address.host, &bytes) || inet_pton(AF_INET6, address.host, &bytes))
		loosen_for("A follower.", "IPAddressAllow", address.host);
	else
		complain("the unit has IPAddressDeny=; add the address of %s to IPAddressAllow=",
			 address.host);
}

static void loosen_network(const struct service *service, const struct launch *launch)
{
	if (service_has(service, "RestrictAddressFamilies") && run_remote_followers(launch))
		loosen("The link.", "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6");
	else if (service_has(service, "RestrictAddressFamilies"))
		loosen("The link to a local follower.", "RestrictAddressFamilies=AF_UNIX");
	if (service_has(service, "RestrictAddressFamilies") && launch->transport == TRANSPORT_RDMA)
		loosen("Finding RDMA devices.", "RestrictAddressFamilies=AF_NETLINK");
	for (unsigned i = 0; service_has(service, "IPAddressDeny") && i < launch->follower_count;
	     i++)
		allow_address(launch->followers[i]);
}

static void loosen_capabilities(const struct service *service, const struct launch *launch)
{
	const char *bound = service_value(service, "CapabilityBoundingSet");

	if (!runs_as_root(service) || !bound || !strcmp(bound, "~"))
		return;
	loosen("The monitor must still reach a program that has changed its user.",
	       "CapabilityBoundingSet=CAP_SYS_PTRACE CAP_KILL CAP_DAC_READ_SEARCH");
	if (launch->policy->layout != LAYOUT_DISJOINT &&
	    run_remote_followers(launch) < launch->follower_count)
		loosen("A local follower gives up being root for good.",
		       "CapabilityBoundingSet=CAP_SETPCAP");
}

static void loosen_execution(const struct service *service, const struct launch *launch)
{
	AUTO_FREE char *command = home_path("bin/dmvx-run");
	AUTO_FREE char *shims = home_path("lib/dmvx");

	if (!service_has(service, "NoExecPaths"))
		return;
	loosen_for("dmvx's own code.", "ExecPaths", command);
	loosen_for(NULL, "ExecPaths", shims);
	if (launch->follower_exec && run_remote_followers(launch) < launch->follower_count)
		loosen_for("The followers' build.", "ExecPaths", launch->follower_exec);
	if (launch->on_event)
		loosen("For --on-event. Add what its command runs.", "ExecPaths=/bin/sh");
}

static bool closes_devices(const struct service *service)
{
	return service_has(service, "PrivateDevices") || service_has(service, "DeviceAllow") ||
	       service_has(service, "ProtectClock") || /* It implies a DeviceAllow=. */
	       (service_has(service, "DevicePolicy") &&
		strcmp(service_value(service, "DevicePolicy"), "auto") != 0);
}

/* Only those that are asked for by name: "auto" does without. */
static void loosen_devices(const struct service *service, const struct launch *launch)
{
	bool hidden = service_has(service, "PrivateDevices");

	if (!closes_devices(service))
		return;
	if (launch->arbiter == DMVX__ARBITER__KMOD) {
		loosen("--arbiter kmod.", "DeviceAllow=" DMVX_ARBITER_DEVICE " rw");
		if (hidden)
			puts("BindPaths=" DMVX_ARBITER_DEVICE);
	}
	if (launch->transport == TRANSPORT_RDMA) {
		loosen("--transport rdma.", "DeviceAllow=char-infiniband_verbs rw\n"
					    "DeviceAllow=/dev/infiniband/rdma_cm rw");
		if (hidden)
			puts("BindPaths=/dev/infiniband");
	}
}

static bool is_under(const char *path, const char *tree)
{
	return !strncmp(path, tree, strlen(tree));
}

/* Brings back one path from a tree that the sandbox hides. */
static void reveal(const struct service *service, const char *path)
{
	const char *homes = service_has(service, "ProtectHome")
				    ? service_value(service, "ProtectHome")
				    : "read-only";
	bool in_home = strcmp(homes, "read-only") != 0 &&
		       (is_under(path, "/home/") || is_under(path, "/root/") ||
			is_under(path, "/run/user/"));
	bool in_tmp = service_has(service, "PrivateTmp") &&
		      (is_under(path, "/tmp/") || is_under(path, "/var/tmp/"));

	if (in_home || in_tmp)
		loosen_for("dmvx-run needs this, and the sandbox hides it.", "BindReadOnlyPaths",
			   path);
	if (in_home)
		puts("ProtectHome=tmpfs");
}

static void loosen_view(const struct service *service, const struct launch *launch)
{
	static const char *const parts[] = { "bin/dmvx-run", "lib/dmvx", "share/dmvx" };

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		AUTO_FREE char *path = home_path(parts[i]);

		reveal(service, path);
	}
	if (launch->policy_name && !unit_is_shipped(launch->policy_name)) {
		AUTO_FREE char *path = absolute_path(launch->policy_name);

		reveal(service, path);
	}
}

void sandbox_loosen(const struct service *service, const struct launch *launch)
{
	loosen_filters(service, launch);
	loosen_network(service, launch);
	loosen_capabilities(service, launch);
	loosen_execution(service, launch);
	loosen_devices(service, launch);
	loosen_view(service, launch);
}

void sandbox_loosen_for_metrics(const struct service *service)
{
	if (service_has(service, "RestrictAddressFamilies"))
		loosen("For --metrics.", "RestrictAddressFamilies=AF_INET AF_INET6");
	if (service_has(service, "IPAddressDeny"))
		complain("the unit has IPAddressDeny=; add the address of whoever reads --metrics "
			 "to IPAddressAllow=");
	if (service_has(service, "PrivateNetwork"))
		complain("the unit has PrivateNetwork=, so only its own namespace can read "
			 "--metrics");
}

bool sandbox_check(const struct service *service, const struct launch *launch, struct error *error)
{
	static const struct {
		const char *key, *cause;
		bool only_if_remote;
	} obstacles[] = {
		{ "DynamicUser", "always refuses the monitor's openat2; set User= instead", false },
		{ "RootDirectory", "hides dmvx; run dmvx-run inside that tree instead", false },
		{ "RootImage", "hides dmvx; run dmvx-run inside that image instead", false },
		{ "PrivateNetwork", "cuts it off from other hosts; use a local follower", true },
	};

	for (size_t i = 0; i < COUNT_OF(obstacles); i++)
		if (service_has(service, obstacles[i].key) &&
		    (!obstacles[i].only_if_remote || run_remote_followers(launch)))
			return fail(error, "%s has %s=, which %s", service->name, obstacles[i].key,
				    obstacles[i].cause);
	return true;
}
