/*
 * The call table: each system call, and each command of one, described once (proto/calls.def).
 * Freestanding and free of pointers, so that ipmon needs no relocation. Every part may use it.
 */
#pragma once

#include "base/types.h"

#define CALL_ARGS 6

enum executor {
	BY_LEADER, /* The leader executes it, and followers are given its results. */
	BY_ALL,	   /* Compared, then executed by each; outputs stay each variant's own. */
	BY_EACH,   /* Private: neither recorded nor compared. */
	BY_NOBODY, /* Refused: fails with the row's error in every variant, and is logged. */
};

/* Cumulative. A call above the policy's level is made in lockstep. */
enum level {
	LEVEL_NONE,
	LEVEL_BASE,
	LEVEL_NONSOCKET_RO,
	LEVEL_NONSOCKET_RW,
	LEVEL_SOCKET_RO,
	LEVEL_SOCKET_RW,
	LEVEL_CONNECTION,
	LEVEL_PROCESS,
	LEVEL_LOCKSTEP,
};

/* "ref" is the index of the argument that gives a size or a count. */
enum arg_kind {
	ARG_NONE, /* Absent or ignored by the kernel: whatever the register holds. */

	/* Scalars. All but LONG and ADDRESS are cut to 32 bits, as the kernel cuts them. */
	ARG_INT,
	ARG_LONG, /* With a unit, the kernel rounds it up to pages; with a size, uses no more. */
	ARG_FLAGS,
	ARG_MODE,
	ARG_OPEN_FLAGS, /* Values differ by ISA. */
	ARG_OPEN_MODE,	/* Counts only if the OPEN_FLAGS at ref create a file. */
	ARG_FD,
	ARG_PID,
	ARG_SIGNAL,
	ARG_ADDRESS, /* Not followed. Compared only below ADDRESS_FLOOR, as NULL and SIG_IGN are. */

	/* Inputs, compared whole. */
	ARG_PATH,
	ARG_STRING,	 /* Up to its NUL, or to "size" bytes. */
	ARG_STRINGS,	 /* A NULL-ended vector of strings. */
	ARG_BYTES_IN,	 /* Of the length at ref, plus "size"; with a layout, only its fields. */
	ARG_SOCKADDR,	 /* Of the length at ref; compared without padding. */
	ARG_SIGMASK,	 /* A signal mask that is in force during the call. */
	ARG_SIGMASK_BOX, /* The same behind a pointer and a size, as pselect6 takes it. */
	ARG_EPOLL_EVENT, /* The data word is not compared: each variant keeps its own. */
	ARG_SOCK_FILTER, /* struct sock_fprog. */

	/* The program's output. A call has at most one, and its result counts the bytes taken. */
	ARG_DATA_IN, /* Of the length at ref. */
	ARG_IOV_IN,  /* With the count at ref. */
	ARG_MSG_IN,
	ARG_MMSG_IN, /* With the count at ref; the result counts messages. */

	/* Outputs, replicated if the call succeeds. */
	ARG_BYTES_OUT, /* "size" plus the result times "unit" bytes; room for the count at ref. */
	ARG_BLOCK_OUT, /* The length at ref, or "size". Past "unit" bytes, perhaps only zeros. */
	ARG_SIZED_OUT, /* Ref is a LENGTH. In whole "unit"s and at most "size", if those are set. */
	ARG_DIRENTS,   /* Like BYTES_OUT. Each entry has its name at the offset "unit". */
	ARG_LENGTH,    /* A socklen_t, read and written. */
	ARG_IOV_OUT,   /* With the count at ref. */
	ARG_MSG_OUT,
	ARG_MMSG_OUT,	  /* With the count at ref. */
	ARG_EPOLL_EVENTS, /* As many as the result; room for the count at ref. */
	ARG_FD_SET,	  /* Read and written; ref gives the number of bits. */
	ARG_SIGINFO_OUT,
	ARG_IFCONF, /* struct ifconf and the buffer it names. */

	/* Structures by "layout": one, or with a ref that many. */
	ARG_STRUCT_IN,
	ARG_STRUCT_OUT,
	ARG_STRUCT_INOUT, /* Compares the FIELD_IN fields and replicates the FIELD_OUT ones. */
	ARG_STRUCT_LEFT,  /* Time left: written only if the call is interrupted. */
};

#define ARG_FIRST_POINTER ARG_PATH
#define NO_REF 0xff
#define REF_CAP_VERSION 0xfe /* The count follows from the version that argument 0 points at. */
#define REF_OWN_SIZE 0xfd    /* The length is the first 32 bits of the argument itself. */
#define ADDRESS_FLOOR 4096

struct arg {
	u8 kind;
	u8 ref;
	u8 layout;
	u8 unit;
	u16 size;
};

enum row_flag {
	ROW_BLOCKS = 1 << 0,  /* May wait, or is what programs poll with: passes the turn. */
	ROW_ANY_FD = 1 << 1,  /* Takes the matching socket level if argument 0 is a socket. */
	ROW_SIGNALS = 1 << 2, /* Reads or changes signal state: a deferred signal goes first. */
	ROW_CHANGES = 1 << 3, /* Changes the contents or size of the file at argument 0. */
	ROW_RANGE = 1 << 4,   /* Arguments 0 and 1 are memory that must avoid the window. */
	ROW_OUT_ON_EINTR = 1 << 5, /* Writes its INOUT structures even when interrupted. */
	ROW_PSEUDO = 1 << 6,	   /* No system call: an event that is compared like one. */
	ROW_COMMAND = 1 << 7,	   /* One command of the nearest earlier row that has a selector. */
	ROW_NEW_FD = 1 << 8,	   /* Its result is a new descriptor. */
	ROW_NEW_PAIR = 1 << 9,	   /* Its output is two. */
	ROW_CLOCK = 1 << 10,	   /* Never waits, but is what programs poll with. */
	ROW_COPIES = 1 << 11,	   /* Sends bytes that the program does not hold. */
	ROW_PROBE = 1 << 12,	   /* Refused with no notice: some builds try it, and do without. */
};

/* What is irregular about a call. */
enum hook {
	HOOK_NONE,
	/* Known to the engine. */
	HOOK_OPEN,
	HOOK_CLOSE,
	HOOK_ACCEPT,
	HOOK_READ,
	HOOK_PREAD,
	HOOK_WRITE,
	HOOK_PWRITE,
	HOOK_SEEK,
	HOOK_SET_BLOCKING,
	HOOK_SET_OPTION,
	HOOK_EPOLL_CTL,
	HOOK_SEND, /* Its last FLAGS argument may hold MSG_FASTOPEN. */
	HOOK_SIGPROCMASK,
	HOOK_SIGACTION,
	HOOK_SOCKET,
	HOOK_CONNECT,
	HOOK_CHDIR,
	/* Carried by the monitor only. */
	HOOK_DUP_TO, /* Argument 1 is closed and replaced. */
	HOOK_CLOSE_RANGE,
	HOOK_PAIR, /* Makes both ends of a channel. */
	HOOK_MMAP,
	HOOK_MPROTECT,
	HOOK_MREMAP,
	HOOK_CLONE,
	HOOK_EXEC,
	HOOK_EXIT,
	HOOK_EXIT_GROUP,
	HOOK_DIRECTORY, /* Changes the working or root directory. */
	HOOK_SIGRETURN,
	HOOK_TIMER_CREATE,
	HOOK_TIMER_DELETE,
	HOOK_ROBUST_LIST,
	HOOK_RLIMIT,
	HOOK_PI_FUTEX,
	HOOK_GET_DUMPABLE,
	HOOK_SET_DUMPABLE,
	HOOK_FILTER,
	HOOK_PSEUDO,
	HOOK_COUNT,
};

#define HOOK_FIRST_MONITOR HOOK_DUP_TO

/* Which arguments pick a command's row. */
enum selector {
	SELECT_NONE,
	SELECT_ARG0,
	SELECT_ARG1,
	SELECT_ARG2,
	SELECT_FUTEX,  /* Argument 1 without its flag bits. */
	SELECT_OPTION, /* Argument 1 in the upper half, argument 2 in the lower. */
};

struct row {
	char name[48]; /* "openat", or for a command "ioctl:TCGETS". */
	u8 executor;
	u8 level;
	u16 flags;
	u8 hook;
	u8 selector; /* If set, this row stands for the commands that have none of their own. */
	u8 error;    /* For BY_NOBODY. */
	u64 command;
	struct arg args[CALL_ARGS];
};

/* ROW_openat, ROW_ioctl_TCGETS and so on, then ROW_COUNT. */
#include "proto/rows.h"

extern const struct row rows[ROW_COUNT];

enum field_flag {
	FIELD_IN = 1 << 0,
	FIELD_OUT = 1 << 1,
	FIELD_SIGNED = 1 << 2,
	FIELD_ADDRESS = 1 << 3,
	FIELD_BYTES = 1 << 4,	 /* An array, taken as it is. */
	FIELD_STRING = 1 << 5,	 /* An array, compared up to its NUL. */
	FIELD_SECONDS = 1 << 6,	 /* Ignored if the nanoseconds after it say "now" or "omit". */
	FIELD_ACTION = 1 << 7,	 /* A signal's flags. Only some ISAs need SA_RESTORER. */
	FIELD_COUNTED = 1 << 8,	 /* With BYTES: the 16 bits at "decider" say how many count. */
	FIELD_HARDWARE = 1 << 9, /* With BYTES: an address of the ARPHRD type at "decider". */
};

/*
 * The kernel may use a field only if the 32 bits at the offset "decider" have one of the bits of
 * "if_any" and none of "if_none"; a mask of 0 sets no condition. That is about reading the field,
 * or about writing one that is never read.
 */
struct field {
	u16 offset;
	u16 size; /* 0 ends the list. */
	u16 flags;
	u16 decider;
	u32 if_any, if_none;
};

#define LAYOUT_FIELDS 24
#define LAYOUT_SIZE_MAX 512

/* A kernel structure on this ISA. Every ISA lists the same fields in the same order. */
struct layout {
	u16 size;
	struct field fields[LAYOUT_FIELDS];
	u8 shorter; /* If set, the layout of an option's value that is shorter than this one. */
};

extern const struct layout layouts[];

/* A call in the table's terms: "open" has become "openat". */
struct decoded {
	u16 row;
	s8 from[CALL_ARGS]; /* The register each argument came from, or -1 for a constant. */
	u64 args[CALL_ARGS];
	s64 made[8]; /* Structures that the row has and the call lacks, such as poll's timeout. */
};

/* A pointer argument that is a constant and not NULL is this much plus an offset in "made". */
#define MADE_AT 8

static inline u8 *decoded_made(struct decoded *call, unsigned index)
{
	u64 at = call->args[index];

	return call->from[index] < 0 && at ? (u8 *)call->made + (at - MADE_AT) : NULL;
}

/* Any number decodes: one without a row gives ROW_unknown, with the number as its argument. */
void table_decode(struct decoded *call, s64 number, const u64 registers[CALL_ARGS]);

/* The command that a call with a selector names. */
u64 table_command(const struct decoded *call);
