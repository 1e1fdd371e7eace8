/* Says what came of a replay, on standard error. Each function returns the exit status. */
#pragma once

#include "replay/feed.h"

/* The replayed variant has diverged. "swapped" says that it had the leader's layout. */
int outcome_diverged(const struct notes *notes, const Dmvx__Divergence *found, bool swapped);

/* The variant has gone as far as the feed, which has ended, could take it. */
int outcome_at_end(const struct feed *feed);

/* The status of the recorded run, as far as the recording tells. Says nothing. */
int outcome_of_run(const struct notes *notes);
