/*
 * The leader's monitor's list of the run's own channels. See proto/board.h.
 *
 * A channel "departs" when its bytes could leave the run uncompared. From then on it is like any
 * other file. Functions name a channel by either of its ducts.
 */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

/* After a pipe2 or a socketpair that has succeeded. */
void channels_add_pair(struct task *task);

/* After an open of a regular file that is to give each variant its own bytes. */
void channels_add_file(struct task *task, u64 fd, const struct stat *status);

/* The duct from which that file is read, or 0 if it is no channel or has departed. */
u16 channels_find_file(const struct stat *status);

/* The same for a descriptor, which may also be a pipe or a socket. */
u16 channels_find(const struct task *task, u64 fd, const struct stat *status);

/* In descriptors.c. The same, and it brings the descriptor's entry in the file map up to date. */
u16 descriptor_duct(struct task *task, u64 fd);

/* A pipe has been opened anew, through /proc, and so may outlive its first two ends. */
void channels_note_reopened(const struct task *task, u64 fd, u16 duct);

bool channels_exist(void);
enum duct_kind channels_kind(u16 duct);

/* An end of one channel is being sent through the other, and so must depart whenever that does. */
void channels_note_carried(u16 carrier, u16 duct);

/* Ducts of channels that must depart together. */
struct duct_list {
	size_t count;
	struct listed_duct {
		u16 number;
		u64 born;
	} * each;
};

/* Adds the channel's ducts, and those of all that it has carried. The caller frees "each". */
void channels_gather(struct duct_list *list, u16 duct);

/* Returns the channels that these have carried since they were gathered. */
struct duct_list channels_depart(const struct duct_list *list);

/*
 * Finds the channels that no longer exist, if it is time to look. Their ducts can be used again
 * after channels_release(), which must wait until the followers have caught up.
 */
bool channels_collect(struct duct_list *ended);
void channels_release(const struct duct_list *ended);
