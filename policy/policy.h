/* A policy: read from files and settings, then compiled for the monitors. For monitor/ and cli/. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"
#include "policy/prefixes.h"
#include "proto/plan.h"

enum log_data {
	LOG_DATA_EXCERPT,
	LOG_DATA_NONE,
	LOG_DATA_FULL,
};

enum on_divergence {
	ON_DIVERGENCE_STOP,
	ON_DIVERGENCE_DETACH,
	ON_DIVERGENCE_RECOVER,
};

enum on_loss {
	ON_LOSS_STOP,
	ON_LOSS_CONTINUE,
	ON_LOSS_RECOVER,
};

enum own_files {
	OWN_CHECKED,
	OWN_MIRROR,
	OWN_UNCHECKED,
};

enum layout_kind {
	LAYOUT_DISJOINT,
	LAYOUT_CONGRUENT,
	LAYOUT_SAME_DATA,
};

struct policy {
	enum level level;
	bool relaxed;
	bool held_output;
	bool lockstep[ROW_COUNT];
	bool deny[ROW_COUNT];
	struct trees local;
	struct trees mirror;
	struct trees unchecked;
	struct back_ends back_ends;
	bool unchecked_logs;
	enum own_files own_files;
	bool copies_mappings;
	bool predict;
	enum mispredict on_mispredict;
	bool free_shared_memory;
	enum layout_kind layout;
	struct trees same_data_programs;
	bool typed_heap;
	bool any_builds;
	enum on_divergence on_divergence;
	enum on_loss on_loss;
	u32 recoveries;
	u32 ban_ms;
	struct prefixes never_ban;
	u32 stop_signal, stop_timeout_ms;
	u64 spool_size;
	u32 rejoin_timeout_ms;
	u32 timeout_ms;
	enum log_data log_data;
};

/* Whether the program may be started again, which takes a parent that outlasts it. */
static inline bool policy_recovers(const struct policy *policy)
{
	return policy->on_divergence == ON_DIVERGENCE_RECOVER || policy->on_loss == ON_LOSS_RECOVER;
}

/* The policy as text that stands alone, for the caller to free, and the way back from it. */
char *policy_to_text(const struct policy *policy);
bool policy_from_text(struct policy *policy, const char *text, struct error *error);

/* Fills in the plan's routes, trees and switches: all but "open_how", "secret" and "follower". */
void policy_compile(const struct policy *policy, struct plan *plan);

/* The arbiter for a variant whose window is at that address. The caller frees filter->filter. */
bool filter_build(const struct plan *plan, u64 window, struct sock_fprog *filter,
		  struct error *error);
