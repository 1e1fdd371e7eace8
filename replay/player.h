/* The leader's end of a replay's link: it greets the follower, feeds it and answers it. */
#pragma once

#include "replay/board.h"
#include "replay/feed.h"

#define NO_STATUS (-1)

struct player {
	const char *path; /* For messages. */
	struct link *link;
	struct feed *feed;
	struct board *board;
	const Dmvx__Report *until; /* May be NULL. */
	bool debugs;

	int status;    /* NO_STATUS until the outcome has been told. */
	bool hung_up;  /* The follower's monitor has ended. */
	bool alarmed;  /* It is about to tell of a divergence. */
	char *refusal; /* In its last verdict on "refused_in". */
	u32 refused_in;
};

void player_greet(struct player *player, Dmvx__Hello *hello);

/* Does what there is to do, and waits at most one tick for more. */
void player_turn(struct player *player);
