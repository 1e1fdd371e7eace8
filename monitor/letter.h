/*
 * What a leader's monitor and its keeper say to each other, over a packet socket. The monitor asks,
 * and waits for a reply of the same number. For monitor/ and keeper/.
 */
#pragma once

#include <jansson.h>
#include <sys/epoll.h>
#include <sys/types.h>

#include "base/types.h"

#define LETTER_BODY_MAX (64 * KIB)

enum letter_kind {
	/* From the keeper. */
	LETTER_REPLY,
	LETTER_NEWS,	/* Unasked, because "keeping" has changed. */
	LETTER_GOODBYE, /* It ends, and leaves what is left of the program to run. */

	/* The pid is the monitor's. The reply brings the socket for dmvx status. */
	LETTER_STARTED,
	/* The follower at place "value" of the launch is gone. */
	LETTER_LOST,
	/* The body is a struct alarm, and the value an enum remedy. The program is still there. */
	LETTER_DIVERGED,
	/* The monitor is about to end the program, with the status in the value. */
	LETTER_FAILED,
	/* The body is the run's last state, as JSON. */
	LETTER_ENDED,
	/* The body is {"request", "state"}, and the reply's what the client is to get. */
	LETTER_STATUS,

	/*
	 * A call of that task, which is about to be made. The body is its address or path,
	 * and the value its first argument. A socket comes along. The reply's value is the call's
	 * result, or LETTER_AS_USUAL. For a bind it may bring a socket, and a list of struct
	 * splice.
	 */
	LETTER_BIND,
	LETTER_LISTEN, /* Without a body. */
	LETTER_CONNECT,
	LETTER_UNLINK,
	LETTER_CREATE,
};

#define LETTER_AS_USUAL 1

enum remedy {
	REMEDY_PROCESS,
	REMEDY_RESTART,
};

struct alarm {
	char id[32];
	u64 at_ms; /* When the monitor first heard of it, by the monotonic clock. */
	char client[128], transport[8]; /* As the report has them. */
};

/* One step of putting a kept socket in the place of a new one. */
struct splice {
	int fd;
	int epoll; /* Where to add the descriptor with the event, or -1 to replace it. */
	int flags; /* For dup3. */
	struct epoll_event event;
};

struct letter {
	u32 kind, number;
	bool keeping; /* The keeper holds sockets, and wants to be asked about calls. */
	s32 value;
	pid_t pid, tid;
	u32 size;

	/* In a letter that was received these are the reader's, until letter_free(). */
	void *body; /* A NUL follows it. */
	bool has_fd;
	int fd;
};

/* It never waits. */
bool letter_send(int channel, const struct letter *letter);

/* False, with errno 0, once the other side has gone. */
bool letter_receive(int channel, struct letter *letter);
void letter_free(struct letter *letter);

/* Takes the reference. The letter must then be freed. */
void letter_put_json(struct letter *letter, json_t *value);
json_t *letter_json(const struct letter *letter);

#define AUTO_LETTER __attribute__((cleanup(letter_free)))
