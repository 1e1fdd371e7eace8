/* How this ISA's calls differ from the table's. Freestanding. */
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
	LAYOUT_ofd_lock,
	LAYOUT_fsxattr,
	LAYOUT_winsize,
	LAYOUT_pollfd,
	LAYOUT_epoll_event,
	LAYOUT_sigaction,
	LAYOUT_stack,
	LAYOUT_siginfo,
	LAYOUT_child, /* The siginfo of waitid. */
	LAYOUT_sigevent,
	LAYOUT_timex,
	LAYOUT_sched_attr,
	LAYOUT_rusage,
	LAYOUT_sysinfo,
	LAYOUT_cap_header,
	LAYOUT_cap_data,
	LAYOUT_sembuf,
	LAYOUT_semid_ds,
	LAYOUT_shmid_ds,
	LAYOUT_msqid_ds,
	LAYOUT_mq_attr,
	LAYOUT_mq_limits,

	/* In proto/calls/network-layouts.def. */
	LAYOUT_if_get_name,
	LAYOUT_if_get_int,
	LAYOUT_if_get_flags,
	LAYOUT_if_get_address,
	LAYOUT_if_get_hardware,
	LAYOUT_if_get_map,
	LAYOUT_if_set_int,
	LAYOUT_if_set_flags,
	LAYOUT_if_set_address,
	LAYOUT_if_set_hardware,
	LAYOUT_tun_attach,
	LAYOUT_tun_queue,
	LAYOUT_arp_get,
	LAYOUT_arp_set,
	LAYOUT_arp_delete,
	LAYOUT_unused_int,
	LAYOUT_name,
	LAYOUT_linger,
	LAYOUT_timestamping,
	LAYOUT_tcp_md5sig,
	LAYOUT_multicast_if,
	LAYOUT_multicast_if_address,
	LAYOUT_ip_mreqn,
	LAYOUT_group_req,
	LAYOUT_group_source_req,
	LAYOUT_in_pktinfo,
	LAYOUT_in6_on_interface,
	LAYOUT_packet_mreq,
	LAYOUT_icmp6_filter,
	LAYOUT_COUNT,
};

/* table_decode() without the commands: a call that has some gives the row with the selector. */
void abi_decode(struct decoded *call, s64 number, const u64 registers[CALL_ARGS]);

/* Each folder in proto/arch/ provides the rest. */

/* Open flags as records hold them: with the values of x86-64. */
u32 abi_open_flags(u32 native);

/* For an alias that passes in a register what its row passes in a structure. */
void abi_make_structures(struct decoded *call, s64 number, const u64 registers[CALL_ARGS]);

/* From a successful call's result to what its row returns, and writes to such structures. */
s64 abi_result_to_row(struct decoded *call, s64 number, s64 result);

/* And back. Leaves in "copy" the register that points at a place for the result too, or -1. */
s64 abi_result_from_row(const struct decoded *call, s64 number, s64 result, int *copy);
