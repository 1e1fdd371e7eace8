/* Followers whose link has failed, and that come back. For the rest of this folder. */
#pragma once

/* Leader: before the program starts. */
void rejoin_start(void);
