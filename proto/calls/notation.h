/* The words that rows are written in. For proto/table.c alone, after every other header. */
#pragma once

#include "proto/abi.h"

/* clang-format off */
#define PLAIN(name)		{ .kind = ARG_##name, .ref = NO_REF }
#define SIZED(name, bytes)	{ .kind = ARG_##name, .ref = NO_REF, .size = (bytes) }
#define COUNTED(name, at)	{ .kind = ARG_##name, .ref = (at) }
#define STRUCTS(name, of, at)	{ .kind = ARG_##name, .ref = (at), .layout = (of) }

#define NONE			PLAIN(NONE)
#define INT			PLAIN(INT)
#define LONG			PLAIN(LONG)
#define PAGES			{ .kind = ARG_LONG, .ref = NO_REF, .unit = 1 }
#define ROOM(most)		SIZED(LONG, most)
#define FLAGS			PLAIN(FLAGS)
#define MODE			PLAIN(MODE)
#define OPEN_FLAGS		PLAIN(OPEN_FLAGS)
#define OPEN_MODE(flags)	COUNTED(OPEN_MODE, flags)
#define FD			PLAIN(FD)
#define PID			PLAIN(PID)
#define SIGNAL			PLAIN(SIGNAL)
#define ADDRESS			PLAIN(ADDRESS)

#define PATH			PLAIN(PATH)
#define STRING(most)		SIZED(STRING, most)
#define STRINGS			PLAIN(STRINGS)
#define BYTES_IN(length)	COUNTED(BYTES_IN, length)
#define FIXED_IN(bytes)		SIZED(BYTES_IN, bytes)
#define MSGBUF_IN(length)	{ .kind = ARG_BYTES_IN, .ref = (length), .size = 8 }
#define VALUE_IN(name, length)	STRUCTS(BYTES_IN, LAYOUT_##name, length)
#define SOCKADDR(length)	COUNTED(SOCKADDR, length)
#define SIGMASK			SIZED(SIGMASK, 8)
#define SIGMASK_BOX		SIZED(SIGMASK_BOX, 8)
#define EPOLL_EVENT		STRUCTS(EPOLL_EVENT, LAYOUT_epoll_event, NO_REF)
#define SOCK_FILTER		PLAIN(SOCK_FILTER)

#define DATA_IN(length)		COUNTED(DATA_IN, length)
#define IOV_IN(count)		COUNTED(IOV_IN, count)
#define MSG_IN			PLAIN(MSG_IN)
#define MMSG_IN(count)		COUNTED(MMSG_IN, count)

#define UNITS_OUT(room, bytes)	{ .kind = ARG_BYTES_OUT, .ref = (room), .unit = (bytes) }
#define BYTES_OUT(room)		UNITS_OUT(room, 1)
#define MSGBUF_OUT(room)	{ .kind = ARG_BYTES_OUT, .ref = (room), .unit = 1, .size = 8 }
#define BLOCK_OUT(length)	COUNTED(BLOCK_OUT, length)
#define FIXED_OUT(bytes)	SIZED(BLOCK_OUT, bytes)
#define PADDED_OUT(length, sure) { .kind = ARG_BLOCK_OUT, .ref = (length), .unit = (sure) }
#define FIXED_PADDED_OUT(bytes, sure) \
	{ .kind = ARG_BLOCK_OUT, .ref = NO_REF, .unit = (sure), .size = (bytes) }
#define SIZED_OUT(length)	COUNTED(SIZED_OUT, length)
#define SIZED_AT_MOST(length, most) { .kind = ARG_SIZED_OUT, .ref = (length), .size = (most) }
#define SIZED_WORDS(length)	{ .kind = ARG_SIZED_OUT, .ref = (length), .unit = 4 }
#define DIRENTS(room, name_at)	{ .kind = ARG_DIRENTS, .ref = (room), .unit = (name_at) }
#define LENGTH			PLAIN(LENGTH)
#define IOV_OUT(count)		COUNTED(IOV_OUT, count)
#define MSG_OUT			PLAIN(MSG_OUT)
#define MMSG_OUT(count)		COUNTED(MMSG_OUT, count)
#define EPOLL_EVENTS(room)	STRUCTS(EPOLL_EVENTS, LAYOUT_epoll_event, room)
#define FDS(bits)		COUNTED(FD_SET, bits)
#define SIGINFO_OUT		SIZED(SIGINFO_OUT, 128)
#define IFCONF			PLAIN(IFCONF)

#define IN(name)		STRUCTS(STRUCT_IN, LAYOUT_##name, NO_REF)
#define OUT(name)		STRUCTS(STRUCT_OUT, LAYOUT_##name, NO_REF)
#define INOUT(name)		STRUCTS(STRUCT_INOUT, LAYOUT_##name, NO_REF)
#define FIELDS_OUT(name)	INOUT(name) /* The kernel leaves the bytes between them alone. */
#define LEFT(name)		STRUCTS(STRUCT_LEFT, LAYOUT_##name, NO_REF)
#define ARRAY_IN(name, count)	STRUCTS(STRUCT_IN, LAYOUT_##name, count)
#define ARRAY_OUT(name, count)	STRUCTS(STRUCT_OUT, LAYOUT_##name, count)
#define ARRAY_INOUT(name, count) STRUCTS(STRUCT_INOUT, LAYOUT_##name, count)

#define BLOCKS			ROW_BLOCKS
#define ANY_FD			ROW_ANY_FD
#define SIGNALS			ROW_SIGNALS
#define CHANGES			ROW_CHANGES
#define RANGE			ROW_RANGE
#define OUT_ON_EINTR		ROW_OUT_ON_EINTR
#define PSEUDO			ROW_PSEUDO
#define NEW_FD			ROW_NEW_FD
#define NEW_PAIR		ROW_NEW_PAIR
#define CLOCK			ROW_CLOCK
#define COPIES			ROW_COPIES
#define PROBE			ROW_PROBE

#define IS(some)		(some, )
#define HOOK(name)		(0, .hook = HOOK_##name, )
#define FAILS(code)		(0, .error = (code), )
#define SELECTS(by)		(0, .selector = SELECT_##by, )
#define OPTION(layer, name)	((u64)(layer) << 32 | (name))
/* clang-format on */
