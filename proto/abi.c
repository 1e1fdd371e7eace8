/* From this ISA's numbers and structures to the table's terms. */
#include "proto/abi.h"

#include <fcntl.h>
#include <mqueue.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <time.h>

#include <asm/unistd.h>
#include <linux/capability.h>

/* Newer than the oldest headers that we build with. They are the same on every ISA. */
#define __NR_cachestat 451 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define __NR_fchmodat2 452 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Where an alias takes one of its row's arguments from. */
struct alias_source {
	enum __attribute__((packed)) {
		SAME_PLACE,
		REGISTER,
		CONSTANT
	} kind;
	int16_t value;
};

static const struct number {
	u16 row;
	bool alias;
	struct alias_source sources[CALL_ARGS];
} numbers[ABI_NUMBER_LIMIT] = {
/* clang-format off */
#define R0 { REGISTER, 0 }
#define R1 { REGISTER, 1 }
#define R2 { REGISTER, 2 }
#define R3 { REGISTER, 3 }
#define R4 { REGISTER, 4 }
#define K(value) { CONSTANT, value }
#define MADE(word) K(MADE_AT + (word) * sizeof(u64))
#define CWD K(AT_FDCWD)
#define SAME(name) [__NR_##name] = { .row = ROW_##name },
#define ALIAS(name, row, ...) [__NR_##name] = { ROW_##row, true, { __VA_ARGS__ } },
#include "proto/calls/numbers.def"
#include ARCH_NUMBERS
	/* clang-format on */
};

_Static_assert(ROW_unknown == 0, "numbers that are not listed must be unknown");

const struct layout layouts[LAYOUT_COUNT] = {
#include "proto/calls/layouts.def"
#include "proto/calls/network-layouts.def"
};

static void apply_alias(struct decoded *call, const struct alias_source *sources,
			const u64 *registers)
{
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		if (sources[i].kind == REGISTER) {
			call->from[i] = (s8)sources[i].value;
			call->args[i] = registers[sources[i].value];
		} else if (sources[i].kind == CONSTANT) {
			call->from[i] = -1;
			call->args[i] = (u64)(s64)sources[i].value;
		}
	}
}

void abi_decode(struct decoded *call, s64 number, const u64 registers[CALL_ARGS])
{
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		call->from[i] = (s8)i;
		call->args[i] = registers[i];
	}
	call->row = (u64)number < ABI_NUMBER_LIMIT ? numbers[number].row : ROW_unknown;
	if (call->row == ROW_unknown) {
		call->from[0] = -1;
		call->args[0] = (u64)number;
	} else if (numbers[number].alias) {
		apply_alias(call, numbers[number].sources, registers);
		abi_make_structures(call, number, registers);
	}
}
