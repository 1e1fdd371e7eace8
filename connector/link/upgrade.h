/*
 * Moves links from TCP to RDMA, once both ends have proved the key and before anything else is
 * said. The TLS stream goes on over the new carrier. It blocks, and must run in the process that
 * will use the links. For connector/ and dmvx doctor.
 */
#pragma once

#include "connector/link/link.h"

#define UPGRADES_MAX 7

struct upgrade {
	enum {
		UPGRADE_NOT_TRIED,
		UPGRADE_DONE,
		UPGRADE_DECLINED,
		UPGRADE_LOST
	} outcome;
	/* If it stays on TCP or is lost. It goes on from "follower NAME". */
	struct error why;
};

/* Takes at most half of the timeout, for all of the links together. */
void upgrade_lead(struct link *const links[], unsigned count, u32 timeout_ms,
		  struct upgrade upgrades[]);

void upgrade_follow(struct link *link, u32 timeout_ms, struct upgrade *upgrade);
