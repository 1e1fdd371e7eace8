/* A policy: read from files and settings, then compiled for the monitors. For monitor/ and cli/. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"
#include "proto/plan.h"

enum log_data {
	LOG_DATA_EXCERPT,
	LOG_DATA_NONE,
	LOG_DATA_FULL,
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
	bool predict;
	enum mispredict on_mispredict;
	bool free_shared_memory;
	bool same_data;
	bool typed_heap;
	bool any_builds;
	bool detach_on_divergence;
	bool continue_on_loss;
	u32 timeout_ms;
	enum log_data log_data;
};

/* The policy as text that stands alone, for the caller to free, and the way back from it. */
char *policy_to_text(const struct policy *policy);
bool policy_from_text(struct policy *policy, const char *text, struct error *error);

/* Fills in the plan's routes, trees and switches: all but "open_how", "secret" and "follower". */
void policy_compile(const struct policy *policy, struct plan *plan);

/* The arbiter for a variant whose window is at that address. The caller frees filter->filter. */
bool filter_build(const struct plan *plan, u64 window, struct sock_fprog *filter,
		  struct error *error);
