/*
 * A timer's value may be a pointer. The leader puts a token in its place, and each follower finds
 * its own value by that. Values that the program queues are the monitor's business.
 */
#include <signal.h>

#include "engine/engine.h"

/* The end of a siginfo, which the kernel fills with zeros. */
static u8 *token_place(siginfo_t *info)
{
	return (u8 *)(info + 1) - sizeof(u64);
}

/* A true fault is never recorded, but a seccomp filter's SIGSYS is, and names the call's site. */
static bool names_address(const siginfo_t *info)
{
	int signal = info->si_signo;

	return info->si_code > 0 && (signal == SIGSYS || signal == SIGSEGV || signal == SIGBUS ||
				     signal == SIGILL || signal == SIGFPE || signal == SIGTRAP);
}

void siginfo_export(struct call *call, void *siginfo)
{
	siginfo_t *info = siginfo;
	u64 token = TOKEN_TIMER(info->si_timerid), word;

	if (info->si_code != SI_TIMER || !token_find(call, token, &word))
		token = 0;
	memcpy(token_place(info), &token, sizeof(token));
	if (token)
		info->si_value.sival_ptr = NULL;
	if (names_address(info))
		info->si_addr = NULL;
}

void siginfo_import(struct call *call, void *siginfo)
{
	siginfo_t *info = siginfo;
	u64 token, word;

	memcpy(&token, token_place(info), sizeof(token));
	memset(token_place(info), 0, sizeof(token));
	if (token && token_find(call, token, &word))
		memcpy(&info->si_value, &word, sizeof(word));
}
