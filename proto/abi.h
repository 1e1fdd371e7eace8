/* What each ISA gives the call table (proto/arch/). Freestanding. */
#pragma once

#include "proto/table.h"

/* Above every call number that has a row, on any ISA. */
#define ABI_NUMBER_LIMIT 512

/* Indexes into layouts[]. */
enum layout_name {
	LAYOUT_none,
	LAYOUT_int,
	LAYOUT_int_pair,
	LAYOUT_long,
	LAYOUT_long_pair,
	LAYOUT_time, /* timespec or timeval. */
	LAYOUT_time_pair,
	LAYOUT_tms,
	LAYOUT_stat,
	LAYOUT_statfs,
	LAYOUT_flock,
	LAYOUT_fsxattr,
	LAYOUT_winsize,
	LAYOUT_pollfd,
	LAYOUT_epoll_event,
	LAYOUT_ifreq,
	LAYOUT_ifreq_by_index,
	LAYOUT_sigaction,
	LAYOUT_stack,
	LAYOUT_siginfo,
	LAYOUT_sigevent,
	LAYOUT_rusage,
	LAYOUT_sysinfo,
	LAYOUT_cap_header,
	LAYOUT_cap_data,
	LAYOUT_sembuf,
	LAYOUT_semid_ds,
	LAYOUT_msqid_ds,
	LAYOUT_mq_attr,
	LAYOUT_mq_limits,
	LAYOUT_COUNT,
};

/* table_decode() without the commands: a call that has some gives the row with the selector. */
void abi_decode(struct decoded *call, s64 number, const u64 registers[CALL_ARGS]);
