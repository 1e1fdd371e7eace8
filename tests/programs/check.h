/* Declares cases and checks results. For every program in this folder. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/support.h"

/* A case, and what run-case should expect of it. All but the first two members are optional. */
struct test_case {
	const char *name;
	void (*run)(void);
	void (*needs)(void);  /* Runs natively beforehand, and may skip the case. */
	const char *options;  /* For dmvx-run; @ stands for the working directory. */
	const char *notice;   /* Exactly one notice matches this regular expression. */
	const char *kind;     /* Exactly one divergence is logged, and its kind matches this. */
	const char *counters; /* This jq filter is true of what --stats writes. */
	int status;	      /* The program's own, as a shell reports it. */
	int in_process;	      /* The least number of calls that must stay in process. */
	bool monitored_only;  /* It does not pass natively. */
	bool detaches;	      /* The leader outlives the divergence. */
	bool ends;	      /* The monitors end too, though perhaps after the program. */
	bool withholds;	      /* The divergence leaves the file "data" empty. */
};

/* CMakeLists.txt finds the cases by looking for these two macros at the start of a line. */
#define CASE(id, ...)                                                                              \
	static void case_##id(void);                                                               \
	static const struct test_case about_##id = { .name = #id, .run = case_##id, __VA_ARGS__ }; \
	__attribute__((used, section("cases"))) static const void *const entry_##id = &about_##id; \
	static void case_##id(void)

/* Runs three times: the leader is the odd variant, the first follower is, and none is. */
#define ODD_CASE(...) CASE(__VA_ARGS__)

_Noreturn void check_failed(const char *file, int line, const char *text);
_Noreturn void skip(const char *reason);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* The result of a call that must not fail. */
#define OK(call)                                                 \
	({                                                       \
		__auto_type result_ = (call);                    \
		if (result_ < 0)                                 \
			check_failed(__FILE__, __LINE__, #call); \
		result_;                                         \
	})

#define FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))

/* Passes an object to consume(). It must hold no address and no uninitialised padding. */
#define CONSUME(object) consume(&(object), sizeof(object))

/* Writes the bytes to /dev/null, so that any which differ between variants raise an alarm. */
void consume(const void *bytes, size_t size);
