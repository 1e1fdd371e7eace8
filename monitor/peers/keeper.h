/* The leader's monitor's side of its letters to the keeper. Without a keeper, none is answered. */
#pragma once

#include <ev.h>

#include "monitor/letter.h"

/* Takes the channel. It waits for a reply for at most "patience_ms". */
void keeper_attach(int channel, u32 patience_ms);

/* From now on "gone" is called if the keeper dies. */
void keeper_watch(struct ev_loop *loop, void (*gone)(void));

bool keeper_is_there(void);

/* It has logged the main process's end and gone, though other processes were left. */
bool keeper_has_left(void);

/* Whether it holds sockets of an earlier generation, or of this one while that is being stopped. */
bool keeper_is_keeping(void);

/* The reply must be freed in either case. */
bool keeper_ask(struct letter question, struct letter *reply);

/* The same, where the reply only says that the keeper has acted. */
bool keeper_tell(struct letter question);
