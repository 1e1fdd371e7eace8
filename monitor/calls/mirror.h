/* Which files give each variant its own bytes, by files.mirror and files.own. */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

/*
 * The files that would cease to be such if the leader's call in hand were made, because it renames
 * them, links them or lets others read them. Returns how many there are.
 */
unsigned mirror_find_lost(struct task *task, struct stat lost[2]);
