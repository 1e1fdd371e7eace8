/* Steps that many cases share. Each one ends the process with status 1 if it fails. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define KIBIBYTES(count) ((size_t)(count) << 10)
#define MEBIBYTES(count) ((size_t)(count) << 20)

/* After this many calls a site has long been patched, and most of them stayed in process. */
#define HOT_CALLS 1000
#define MOST_HOT_CALLS 900

struct channel {
	int in;	 /* Read from this end. */
	int out; /* Write to this one. */
};

struct channel make_pipe(void);

/* Any process could have opened it, so what is written to it is compared as output. */
struct channel make_named_pipe(void);
struct channel make_socket_pair(int type);

/* Returns a descriptor for reading and writing, at offset 0. */
int make_file(const char *path, const char *text);
void put(int fd, const char *text);
void expect_text(int fd, const char *text);
void expect_end(int fd);
void expect_file(const char *path, const char *text);

/* Readable and writable memory; fd is -1 for anonymous memory. */
void *map(size_t size, int flags, int fd);

/* Bytes that are the same in every run and do not repeat from page to page. */
char *make_pattern(size_t size);

/* Bytes that differ between variants, like those left on a stack. */
void fill_with_residue(void *object, size_t size);

/* The start of the first mapping whose line in /proc/self/maps holds the text, or NULL. */
char *find_mapping(const char *text);

/* Forks a child that runs the function, then exits with status 0. */
pid_t start_child(void (*run)(void));
void expect_exit(pid_t child, int code);
void expect_death(pid_t child, int signal);
_Noreturn void sleep_forever(void);
_Noreturn void spin_forever(void);
_Noreturn void crash(void);

pthread_t start_thread(void *(*run)(void *), void *argument);
void *join_thread(pthread_t thread);

void handle(int signal, void (*handler)(int), int flags);
void handle_with_info(int signal, void (*handler)(int, siginfo_t *, void *), int flags);
sigset_t only_signal(int signal);
void mask_signal(int how, int signal);

/* A handler, and how often it has run. */
void count_signal(int signal);
extern volatile sig_atomic_t signals_counted;

/* SIGALRM, once or until stopped. A repeated one cannot come too early for the call it is for. */
void alarm_once(long microseconds);
void start_ticking(void);
void stop_ticking(void);

int64_t monotonic_nanoseconds(void);
void nap(long milliseconds);
void needs_root(void);

/* 0 in the leader, 1 in the first follower, and natively neither. It makes no call. */
uintptr_t variant_number(void);
bool is_leader(void);

/* The sensitive call that a divergence must prevent: it renames "pending" to "effect". */
void take_effect(void);
