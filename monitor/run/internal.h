/*
 * The run: starting it, deciding what each failure means, and ending it. It hands the other folders
 * what they need. Its own ways in are in monitor/monitor.h.
 */
#pragma once

#include "monitor/flow/flow.h"
#include "monitor/image/arbiter.h"
#include "monitor/image/image.h"
#include "monitor/monitor.h"
#include "monitor/run/onlookers.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/window.h"
#include "report/log.h"

struct crash;

/* What a judge answers, if not the status to end with. */
#define GO_ON (-1)

/* All that differs between the leader's monitor and a follower's. It is chosen once, at the start.
 */
struct run_role {
	bool follower;	   /* For the connector. */
	bool gives_status; /* Somebody waits for the root process, which must exit with the run's.
			    */
	const struct connector_events *events;
	const struct group_role *groups;
	const struct loader_role *loader;
	const struct flow_role *flow;
	int (*judge)(const struct failure *failure);
	bool (*keeps_unreaped)(pid_t pid, int status);
	void (*log_crash)(const struct crash *crash);
};

extern const struct run_role run_as_leader, run_as_follower;

extern struct run {
	const struct run_role *role;
	u32 variant;
	char id[17];
	const struct policy *policy;
	struct plan *plan;
	struct seeds seeds;
	u64 window;
	u32 features[ARCH_FEATURE_WORDS];
	struct ev_loop *loop;
	struct log *log;
	bool launched; /* Its first process is traced. */

	/* The leader's. */
	int root_status;
	unsigned welcomed; /* A bit for each peer. */
	bool sandboxed;	   /* It is under a seccomp filter that it inherited. */
	bool inquiring;	   /* It has found a divergence, and waits for a follower's side of it. */
	const char *transport;
	char *shipped_policy;	 /* One that is meant for the program, and not in use. */
	const char *policy_name; /* As the user gave it, or NULL. */
	char *stats_file, *observe_file;
	const struct recorder *recorder; /* NULL unless the run is recorded. */
	unsigned generation;

	/* A follower's. */
	bool leader_sandboxed;
	const struct trees *allowed;
	const char *follower_exec;
	bool recorded; /* Unlike "recorder", it is set in followers and in replays too. */
	const struct replayer *replayer; /* NULL unless this is a replay. */
} run;

/* run.c */
void run_prepare(const struct policy *policy, u32 variant, u64 secret);
void run_become_monitor(int kept_fd);
bool run_has_descriptors(struct error *error);
bool run_connect(struct link *const links[], unsigned count, struct error *error);
bool run_hand_out(struct error *error);
void run_launch(pid_t pid, pid_t leader_pid);
void run_forget_terminal(void);

/* How long one step of ending may take: a tenth of the timeout, but at least a second. */
u64 run_patience_ms(void);

/* decide.c */
void run_decide(const struct failure *failure);
void run_lose_peer(unsigned peer, const char *reason);
_Noreturn void run_abort(int status, const char *format, ...) PRINTF_LIKE(2);
void run_drop_peers(unsigned peers);
void run_detach(const char *asker);
int judge_as_leader(const struct failure *failure);
int judge_as_follower(const struct failure *failure);

/* ending.c */
void ending_remember_terminal(void);
int ending_open_terminal(void);
void ending_halt(const struct process *process);
void ending_freeze(void);
_Noreturn void ending_exit(int status);
bool ending_keeps_last(pid_t pid, int status);
void ending_watch(void);

/* divergence.c */
void divergence_report(const struct failure *failure);
void divergence_tell_leader(const struct failure *failure);

void divergence_inquire(const struct failure *failure);
void divergence_heard(const Dmvx__Divergence *divergence);
void divergence_inquired(const Dmvx__Inquiry *inquiry);
void divergence_wrecked(struct group *group, const char *detail);

/* If the leader is only waiting to hear a follower's side of one, decides it without. */
void divergence_conclude(void);

u64 divergences_count(void);

/* crash.c */
void crash_log_as_leader(const struct crash *crash);
void crash_log_as_follower(const struct crash *crash);

/* side.c. The group and the task may be gone. */
void side_set_process(Dmvx__Side *side, const struct group *group, struct task *task);
void side_set_backtrace(Dmvx__Side *side, struct task *task); /* Slow: it reads debug files. */
/* Where it stands in the program's own code. False if it is dead, or has not been stopped. */
bool side_program_state(struct task *task, struct unwind_start *state);
void side_set_site(Dmvx__Side *side, struct task *task);
int side_descriptor(const Dmvx__Side *side); /* The one that its call acts on, or -1. */
void side_set_current_call(Dmvx__Side *side, struct task *task);

/* onlookers.c. These do nothing unless the run is recorded. A crash has no divergence. */
bool onlookers_start(u32 timeout_ms, struct error *error);
void onlookers_report(const json_t *fields, Dmvx__Divergence *divergence, pid_t pid, u32 stream,
		      const struct ledger_item *input);

/* messages.c */
extern const struct connector_events leader_events, follower_events;

/* hosts.c */
void hosts_describe_own(void);
void hosts_send_own(bool with_seed);
void hosts_add(const Dmvx__Welcome *welcome);
void hosts_send_common(void);
void hosts_adopt(const Dmvx__Begin *begin);
void hosts_log_notices(void);

/* start-leader.c and start-follower.c */
void start_welcomed(unsigned peer, const Dmvx__Welcome *welcome);
void start_greeted(const Dmvx__Hello *hello);
void start_begun(const Dmvx__Begin *begin);

/* parent.c: returns in the process that is to become the program. */
void parent_stay_if_reaper(void);

/* bootstrap.c: the last steps of the process that becomes a variant. */
bool bootstrap_seize(pid_t pid, struct error *error);
bool bootstrap_confine(void);
void bootstrap_exec(const struct sock_fprog *filter, const char *program, char *const arguments[],
		    char *const environment[]);

/* stats.c */
void stats_absorb(const struct group *group);
json_t *stats_json(void);
bool stats_write(void);
bool stats_save(const char *path, mode_t mode, json_t *figures); /* Takes the reference. */

/* status.c: what dmvx status and dmvx detach talk to. */
void status_start(const struct launch *launch);
void status_stop(void);

/* timeouts.c */
void timeouts_lead(void);
void timeouts_follow(void);
void timeouts_heard(unsigned peer);
void timeouts_reminded(const Dmvx__Mark *mark);
bool timeouts_is_silent(unsigned peer);
