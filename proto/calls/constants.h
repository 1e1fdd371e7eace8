/* The commands' values, which x86-64 and AArch64 share. For proto/table.c alone. */
#pragma once

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/icmpv6.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <linux/in6.h>
#include <linux/mman.h>
#include <linux/netlink.h>
#include <linux/prctl.h>
#include <linux/random.h>
#include <linux/sem.h>
#include <linux/shm.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <linux/tls.h>
#include <linux/udp.h>
#include <linux/utsname.h>

/* From headers that clash with those above, or that are newer than the oldest we build with. */
#define SOL_TCP 6
#define SOL_UDP 17
#define ICMP_FILTER 1
#define IP_LOCAL_PORT_RANGE 51
#define IP_ORIGINAL_DST 80
#define IPV6_ORIGINAL_DST 80
#define IPV6_FLOWINFO 11
#define IPV6_FLOWINFO_SEND 33
#define SO_RESERVE_MEM 73
#define SO_TXREHASH 74
#define SO_RCVMARK 75
#define TLS_TX_ZEROCOPY_RO 3
#define TLS_RX_EXPECT_NO_PAD 4
#define MADV_DONTNEED_LOCKED 24
#define MADV_COLLAPSE 25
#define F_DUPFD_QUERY (F_LINUX_SPECIFIC_BASE + 3)
#define F_CREATED_QUERY (F_LINUX_SPECIFIC_BASE + 4)
#define PR_SET_VMA 0x53564d41

#define PER_QUERY 0xffffffff

/* Landlock's commands, by names that leave room in a row's. */
#define NEW_RULESET 0
#define ABI_VERSION 1
#define PATH_BENEATH 1
#define NET_PORT 2

/* Only x86-64 has arch_prctl, but every ISA has the same rows. */
#define ARCH_SET_GS 0x1001
#define ARCH_SET_FS 0x1002
#define ARCH_GET_FS 0x1003
#define ARCH_GET_GS 0x1004
#define ARCH_SET_CPUID 0x1012
#define ARCH_MAP_VDSO_X32 0x2001
#define ARCH_MAP_VDSO_32 0x2002
#define ARCH_MAP_VDSO_64 0x2003

/* IPv6 uses the numbers of IPv4 for these, and a row needs a name of its own. */
#define IPV6_MCAST_JOIN_GROUP MCAST_JOIN_GROUP
#define IPV6_MCAST_LEAVE_GROUP MCAST_LEAVE_GROUP
#define IPV6_MCAST_BLOCK_SOURCE MCAST_BLOCK_SOURCE
#define IPV6_MCAST_UNBLOCK_SOURCE MCAST_UNBLOCK_SOURCE
#define IPV6_MCAST_JOIN_SOURCE_GROUP MCAST_JOIN_SOURCE_GROUP
#define IPV6_MCAST_LEAVE_SOURCE_GROUP MCAST_LEAVE_SOURCE_GROUP
