#include "connector/pump/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* libseccomp leaves out those that an instruction set lacks. */
static const int plain_calls[] = {
	/* Links and the channel. */
	SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(write),
	SCMP_SYS(writev), SCMP_SYS(shutdown), SCMP_SYS(close),
	/* The spool. */
	SCMP_SYS(pread64), SCMP_SYS(pwrite64),
	/* The loop. */
	SCMP_SYS(epoll_create1), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(futex), SCMP_SYS(futex_waitv),
	SCMP_SYS(clock_gettime), SCMP_SYS(clock_getres), SCMP_SYS(gettimeofday),
	SCMP_SYS(restart_syscall), SCMP_SYS(timerfd_settime),
	/* libc and OpenSSL. */
	SCMP_SYS(brk), SCMP_SYS(munmap), SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(getrandom),
	SCMP_SYS(getpid), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(exit_group)
};

/* Keeps those of the first 32 that are named, if it has them. */
static bool keep_capabilities(u32 kept, struct error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, had);
	left[0].permitted = had[0].permitted & kept;
	left[0].effective = had[0].effective & kept;
	if (syscall(SYS_capset, &header, left) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return fail(error, "cannot drop its privileges: %s; allow capset and prctl",
			    strerror(errno));
	return true;
}

/* From asm/prctl.h, which only x86-64 has. See base/switching.h. */
#define SET_CPUID 0x1012

#define IS(index, value) SCMP_CMP64(index, SCMP_CMP_EQ, (u64)(value), 0)
#define NOT_EXECUTABLE SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)
/* With that flag, a send connects a TCP socket whose connection has ended to any address. */
#define NOT_CONNECTING(index) SCMP_CMP64(index, SCMP_CMP_MASKED_EQ, MSG_FASTOPEN, 0)
#define ALLOW(filter, call, count, ...) \
	!seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(call), count, __VA_ARGS__)

static bool add_rules(scmp_filter_ctx filter, pid_t monitor)
{
	for (size_t i = 0; i < COUNT_OF(plain_calls); i++)
		if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0))
			return false;
	return ALLOW(filter, mmap, 1, NOT_EXECUTABLE) &&
	       ALLOW(filter, mprotect, 1, NOT_EXECUTABLE) &&
	       ALLOW(filter, sendto, 1, NOT_CONNECTING(3)) &&
	       ALLOW(filter, sendmsg, 1, NOT_CONNECTING(2)) &&
	       ALLOW(filter, getsockopt, 2, IS(1, IPPROTO_TCP), IS(2, TCP_INFO)) &&
	       ALLOW(filter, ioctl, 1, IS(1, RDMA_VERBS_IOCTL)) &&
	       ALLOW(filter, arch_prctl, 1, IS(0, SET_CPUID)) &&
	       /* Not F_SETOWN, which would be a way to signal anyone. */
	       ALLOW(filter, fcntl, 1, SCMP_A1(SCMP_CMP_LE, F_SETFD, 0)) &&
	       ALLOW(filter, fcntl, 1, IS(1, F_GETFL)) &&
	       ALLOW(filter, kill, 2, IS(0, monitor), IS(1, SIGCONT)) &&
	       ALLOW(filter, kill, 2, IS(0, monitor), IS(1, SIGKILL));
}

bool confine_privileges(struct error *error)
{
	return keep_capabilities(0, error);
}

bool confine_connector(pid_t monitor, struct error *error)
{
	/* Failing rather than killing, since libraries try things that they can do without. */
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
	bool loaded = add_rules(filter, monitor) &&
		      !seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) && !seccomp_load(filter);

	seccomp_release(filter);
	return loaded || fail(error, "cannot install its seccomp filter; allow seccomp");
}

/* Otherwise root would count as regaining capabilities at each exec, and lose its personality. */
static void keep_root_from_regaining(void)
{
	prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED, 0, 0, 0);
}

bool confine_follower(struct error *error)
{
	keep_root_from_regaining();
	return keep_capabilities(0, error);
}

bool confine_daemon(struct error *error)
{
	keep_root_from_regaining(); /* For its followers, which could no longer ask for it. */
	return keep_capabilities(1U << CAP_DAC_OVERRIDE | 1U << CAP_SYS_PTRACE, error);
}
