/*
 * The keeper: dmvx-run as the lasting parent of a program that may be started again. Each start is
 * a generation, with a monitor and followers of its own. The keeper judges no call. For cli/.
 */
#pragma once

#include "monitor/monitor.h"

/* Ends as the program's last generation does. */
_Noreturn void keeper_run(const struct launch *launch);
