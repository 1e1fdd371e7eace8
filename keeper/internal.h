/* What the files of this folder share. */
#pragma once

#include <signal.h>

#include "base/cleanup.h"
#include "connector/link/deadline.h"
#include "keeper/keeper.h"
#include "monitor/letter.h"
#include "report/log.h"

enum phase {
	PHASE_STARTING, /* The generation's monitor is calling its followers. */
	PHASE_RUNNING,
	PHASE_STOPPING, /* The program has been asked to end, for a graceful restart. */
	PHASE_ENDING,	/* It is being killed, or has ended. */
	PHASE_WAITING,	/* There is no generation. */
};

extern struct keeper {
	const struct launch *launch;
	const struct policy *policy;
	struct ev_loop *loop;
	struct log *log;
	char id[17];

	enum phase phase;
	unsigned generation;
	pid_t monitor;
	pid_t main;	  /* The process that gets signals, and gives the status; or 0. */
	bool recovering;  /* A restart has begun, and the program does not serve yet. */
	int asked_to_end; /* By this signal. */
} keeper;

/* keeper.c */
void keeper_become_program(const struct generation *generation);
_Noreturn void keeper_exit(int wait_status);
void keeper_after(ev_timer *timer, double seconds, void (*act)(void));

/* generation.c */
void generation_start(void);
void generation_child_ended(pid_t pid, int wait_status);
void generation_stop(const char *why);
void generation_interrupt(void);

/* The program has taken a kept listener back, or has none to take. */
void generation_serves(void);

/* restarts.c: when the next generation starts, and what is logged of it. */
void restarts_begin(const struct alarm *alarm, const char *why);
void restarts_schedule(bool counts);
bool restarts_take_free_turn(void);
bool restarts_retry(void);
void restarts_complete(void);
void restarts_log_kill(const struct alarm *alarm);

/* signals.c */
void signals_start(void);
void signals_restore(void);
void signals_send_delayed(void);

/* notify.c */
bool notify_start(struct error *error);
void notify_set_environment(void);
void notify_daemonised(void);

/* processes.c: the program's processes, which are those that the monitor traces. */
struct process_list {
	size_t count;
	pid_t *pids;
};

struct process_list processes_list(void);
bool processes_include(pid_t pid);
pid_t processes_oldest_child(void);
void processes_signal(int number);

/* Calls "visit" for each descriptor of the process, with the target of its link in /proc. */
void processes_each_fd(pid_t pid, void (*visit)(pid_t pid, int fd, const char *target, void *with),
		       void *with);

/* Notes the present ones. The others ask about those, even once the monitor has gone. */
void processes_remember(void);
bool processes_linger(void);

/* For a file that must not exist: removes it if it holds only the pid of one that is dead. */
void processes_remove_pid_file(const struct letter *create);

/* listeners.c */
struct server_socket {
	int fd;
	ino_t inode;
	int type;
	struct sockaddr_storage address;
	socklen_t address_size;
	u64 network;	   /* The cookie of its network namespace. */
	dev_t file_device; /* With file_inode: the file that is a Unix socket's name. */
	ino_t file_inode;
	bool spared; /* The program thinks that it has removed that file. */
	unsigned passed_over;
	bool claimed; /* The present generation has been given it. */
};

/* Calls "visit" for each socket on which the program waits for clients. It may take the fd. */
void listeners_each(void (*visit)(struct server_socket *listener, pid_t holder));
bool listener_describe(int fd, struct server_socket *listener);
bool listener_has_name(const struct server_socket *listener);
bool listener_is_wildcard(const struct server_socket *listener);
int socket_option(int fd, int level, int name);

/* The path by which this process reaches what a task names relative to a descriptor. */
char *path_in_task(pid_t tid, int directory, const char *path);

/* shelf.c: the listeners that are kept from one generation to the next. */
void shelf_fill(void);
void shelf_mend(void);
void shelf_open(void);
bool shelf_is_in_use(void);
void shelf_each(void (*visit)(struct server_socket *listener, pid_t holder));
void shelf_answer(const struct letter *question, struct letter *reply);

/* splice.c */
bool splice_plan(pid_t pid, ino_t fresh, struct letter *reply);
bool splice_is_held(ino_t inode, pid_t except);
bool splice_is_inherited(ino_t inode);

/* options.c */
bool options_are_compatible(int kept, int fresh);
void options_copy(int kept, int fresh);

/* bans.c */
void bans_add(const struct alarm *alarm);
bool bans_lift(const char *address, struct error *error);
json_t *bans_describe(void);
void bans_enforce(void);

/* ban-filter.c */
#define BANS_MAX 64
bool ban_filter_apply(int listener, const struct prefix *const banned[], size_t count);

/* redial.c. Sets of followers have a bit for each place in the launch. */
void redial_lost(unsigned place);
void redial_gave_up(void);
void redial_served(void);
unsigned redial_skipped(void);
void redial_request_restart(void);
bool redial_child_ended(pid_t pid, int wait_status);
void redial_describe(json_t *state);

/* tally.c: what dmvx status shows across generations. */
extern struct tally {
	u64 recoveries, restarts, bans;
} tally;

bool tally_start(struct error *error);
int tally_hand_over(void);
void tally_take_over(void);
void tally_absorb(json_t *last_state);
json_t *tally_answer(const char *request, const json_t *state);
