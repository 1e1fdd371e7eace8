#include "monitor/image/arbiter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"
#include "policy/tokens.h"

static int device = -1;

int arbiter_open(struct error *error)
{
	AUTO_CLOSE int fd = open(DMVX_ARBITER_DEVICE, O_RDWR | O_CLOEXEC);
	int version = fd < 0 ? -1 : ioctl(fd, DMVX_GET_VERSION);

	if (!IPMON_KEEPS_TOKEN)
		fail(error, "cannot use dmvx_arbiter: this dmvx's compiler could not keep a "
			    "register for the token; build it with GCC, or use --arbiter seccomp");
	else if (version == DMVX_ARBITER_VERSION)
		return take_fd(&fd);
	else if (version < 0)
		fail(error,
		     "cannot use %s: %s; run \"modprobe dmvx_arbiter\" and let the sandbox or "
		     "container see the device, or use --arbiter seccomp",
		     DMVX_ARBITER_DEVICE, strerror(errno));
	else
		fail(error,
		     "cannot use the loaded dmvx_arbiter: its interface is version %d, not %d; "
		     "load the one that came with this dmvx, or use --arbiter seccomp",
		     version, DMVX_ARBITER_VERSION);
	return -1;
}

bool arbiter_choose(Dmvx__Arbiter wanted, struct error *error)
{
	device = wanted == DMVX__ARBITER__SECCOMP ? -1 : arbiter_open(error);
	return arbiter_is_module() || wanted != DMVX__ARBITER__KMOD;
}

bool arbiter_is_module(void)
{
	return device >= 0;
}

const char *arbiter_name(void)
{
	return arbiter_is_module() ? "kmod" : "seccomp";
}

bool arbiter_register(pid_t pid, u64 window, struct error *error)
{
	struct dmvx_registration registration = {
		.pid = pid,
		.version = DMVX_ARBITER_VERSION,
		.window = window,
		.window_size = WINDOW_SIZE,
		.entry = window + CODE_VISIT,
		.gate = window + CODE_GATE_RETURN,
		.wait_gate = window + CODE_WAIT_RETURN,
	};

	if (!arbiter_is_module())
		return true;
	tokens_compile(images.setup.plan, &registration.policy);
	return !ioctl(device, DMVX_REGISTER, &registration) ||
	       fail(error, "cannot register with dmvx_arbiter: %s; use --arbiter seccomp",
		    strerror(errno));
}

/* The loader's calls are private, and only the monitor knows how to carry them. */
void arbiter_start(struct task *task)
{
	struct range loader = task->process->image->loader;
	struct dmvx_start start = { .pid = task->tracee.tid,
				    .exempt = loader.start,
				    .exempt_size = loader.end - loader.start };

	if (arbiter_is_module() && ioctl(device, DMVX_START, &start) &&
	    tracee_answers(&task->tracee))
		notice("dmvx_arbiter does not take process %d: %s; all its calls go to the "
		       "monitor, which is slower",
		       task->process->pid, strerror(errno));
}
