/*
 * A timer's value, or one that a process queues for itself, may be a pointer. The leader puts a
 * token in its place, and each follower finds its own value by that.
 */
#include <signal.h>

#include "engine/engine.h"

#define QUEUED_MAX 256
#define QUEUED_COUNT TOKEN_QUEUED(QUEUED_MAX)

/* The end of a siginfo, which the kernel fills with zeros. */
static u8 *token_place(siginfo_t *info)
{
	return (u8 *)(info + 1) - sizeof(u64);
}

void siginfo_queued(struct call *call, const void *siginfo)
{
	const siginfo_t *info = siginfo;
	u64 count = 0;

	token_find(call, QUEUED_COUNT, &count);
	token_save(call, TOKEN_QUEUED(count % QUEUED_MAX), (u64)info->si_value.sival_ptr);
	token_save(call, QUEUED_COUNT, count + 1);
}

static u64 token_of(struct call *call, const siginfo_t *info)
{
	u64 count = 0, word;

	if (info->si_code == SI_TIMER)
		return token_find(call, TOKEN_TIMER(info->si_timerid), &word)
			       ? TOKEN_TIMER(info->si_timerid)
			       : 0;
	if (info->si_code >= 0 || info->si_code == SI_TKILL ||
	    !token_find(call, QUEUED_COUNT, &count))
		return 0;
	for (u64 age = 1; age <= smaller(count, QUEUED_MAX); age++) {
		u64 token = TOKEN_QUEUED((count - age) % QUEUED_MAX);

		if (token_find(call, token, &word) && word == (u64)info->si_value.sival_ptr)
			return token;
	}
	return 0;
}

void siginfo_export(struct call *call, void *siginfo)
{
	siginfo_t *info = siginfo;
	u64 token = token_of(call, info);

	memcpy(token_place(info), &token, sizeof(token));
	if (token)
		info->si_value.sival_ptr = NULL;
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
