#include <fcntl.h>
#include <sys/syscall.h>

#include "engine/host.h"

#define USED_AT (WINDOW_FILES - sizeof(u32))
#define HISTORY_AT (USED_AT - sizeof(struct epoll_history))
#define TOKENS_AT (WINDOW_FILES + FILES_MAX * sizeof(struct file))
#define TOKENS_MAX (1U << 19)
#define TOKEN_PROBES 4096

/* No timer has a negative id. */
#define TOKEN_REMOVED TOKEN_TIMER(-1)
#define TOKEN_LAST_DELETED TOKEN_TIMER(-2)

/* Each generation can double the tokens, which are never removed. Beyond this, there is no new one.
 */
#define MANY_TOKENS (TOKENS_MAX / 8)

struct epoll_history {
	u32 duplications, generation, tokens;
	u32 is_used; /* The generation has a token. */
};

struct registration {
	u64 token, word;
};

_Static_assert(TOKENS_AT + TOKENS_MAX * sizeof(struct registration) <= WINDOW_OPEN,
	       "both tables fit the private part");

u64 file_address(u64 window, u32 fd)
{
	return window + WINDOW_FILES + fd * sizeof(struct file);
}

static bool has_entry(const struct call *call, u64 fd)
{
	return (u32)fd < FILES_MAX && !call->seat->slot->borrowed;
}

struct file file_get(struct call *call, u64 fd)
{
	struct file file = { 0 };

	if (has_entry(call, fd))
		host_read(call, &file, file_address(call->seat->window, (u32)fd), sizeof(file));
	return file;
}

u32 files_used(struct call *call)
{
	u32 used = 0;

	host_read(call, &used, call->seat->window + USED_AT, sizeof(used));
	return (u32)smaller(used, FILES_MAX);
}

bool file_use(struct call *call, u64 fd)
{
	u32 used = (u32)fd + 1;

	if (has_entry(call, fd) && used > files_used(call))
		host_write(call, call->seat->window + USED_AT, &used, sizeof(used));
	return has_entry(call, fd);
}

void file_set(struct call *call, u64 fd, const struct file *file)
{
	if (file_use(call, fd))
		host_write(call, file_address(call->seat->window, (u32)fd), file, sizeof(*file));
}

void file_forget(struct call *call, u64 fd)
{
	struct file file = file_get(call, fd);

	predict_note(call, fd, false);
	if (file.flags & FILE_REAL)
		host_execute(call, SYS_close, (u64[CALL_ARGS]){ (u64)file.real });
	if (file.flags || file.real)
		file_set(call, fd, &(struct file){ 0 });
}

static s64 open_how_index(const struct plan *plan, u64 flags)
{
	for (s64 i = 0; i < OPEN_HOW_COUNT; i++)
		if (plan->open_how[i].flags == flags)
			return i;
	return -1;
}

/* On 64-bit kernels the other two change nothing for a file in a tree. */
static u64 essential(u64 flags)
{
	return (u32)flags & ~(u32)(O_NOCTTY | O_LARGEFILE);
}

bool file_can_open_local(u64 flags)
{
	return !(essential(flags) & ~(u64)(O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_DIRECTORY));
}

s64 file_open_local(struct call *call, u64 flags)
{
	s64 index = open_how_index(call->seat->plan, essential(flags));
	u64 how = call->seat->window + WINDOW_PLAN + (u64)index * OPEN_HOW_STRIDE;

	if (index < 0)
		return NOT_EXECUTED;
	return host_execute(
		call, SYS_openat2,
		(u64[CALL_ARGS]){ (u64)AT_FDCWD, argument(call, 1), how, 3 * sizeof(u64) });
}

/*
 * Returns the address of the token's entry or of the free one that it would take, or 0. A search
 * must go on past an entry that has been removed, since the token may lie behind it.
 */
static u64 token_place(struct call *call, u64 token, struct registration *found)
{
	u32 start = 2 * (u32)token + 0x9e3779b1U * (u32)(token >> TOKEN_FD_BITS);
	u64 vacant = 0;

	for (u32 i = 0; i < TOKEN_PROBES; i++) {
		u64 at = call->seat->window + TOKENS_AT + (start + i) % TOKENS_MAX * sizeof(*found);

		if (!host_read(call, found, at, sizeof(*found)))
			return 0;
		if (found->token == token)
			return at;
		if (!vacant && (!found->token || found->token == TOKEN_REMOVED))
			vacant = at;
		if (!found->token)
			break;
	}
	found->token = 0;
	return vacant;
}

bool token_save(struct call *call, u64 token, u64 word)
{
	struct registration entry;
	u64 at = token_place(call, token, &entry);

	return at && host_write(call, at, &(struct registration){ token, word }, sizeof(entry));
}

bool token_find(struct call *call, u64 token, u64 *word)
{
	struct registration entry;

	if (!token_place(call, token, &entry) || !entry.token)
		return false;
	*word = entry.word;
	return true;
}

/*
 * The kernel does not reuse a timer's id, so its token must go. But its last signal may still be
 * waiting, so each token stays until the next timer is deleted.
 */
void token_retire_timer(struct call *call, u64 id)
{
	struct registration entry;
	u64 earlier, at;

	if (token_find(call, TOKEN_LAST_DELETED, &earlier) &&
	    (at = token_place(call, TOKEN_TIMER(earlier), &entry)) && entry.token)
		host_write(call, at, &(struct registration){ .token = TOKEN_REMOVED },
			   sizeof(entry));
	token_save(call, TOKEN_LAST_DELETED, id);
}

static struct epoll_history history_get(struct call *call)
{
	struct epoll_history history = { 0 };

	host_read(call, &history, call->seat->window + HISTORY_AT, sizeof(history));
	return history;
}

static void history_set(struct call *call, const struct epoll_history *history)
{
	host_write(call, call->seat->window + HISTORY_AT, history, sizeof(*history));
}

u16 file_sole_mark(struct call *call)
{
	return (u16)(history_get(call).duplications % UINT16_MAX + 1);
}

bool file_offset_is_exact(struct call *call)
{
	return call->file.flags & FILE_LOCAL && call->file.sole_at == file_sole_mark(call);
}

void epoll_note_duplicates(struct call *call)
{
	struct epoll_history history = history_get(call);

	history.duplications++;
	history.generation += history.is_used && history.tokens < MANY_TOKENS;
	history.is_used = false;
	history_set(call, &history);
}

u64 epoll_token(struct call *call)
{
	return TOKEN_EPOLL(argument(call, 0), argument(call, 2),
			   history_get(call).generation % GENERATIONS);
}

void epoll_keep_word(struct call *call)
{
	struct epoll_history history = history_get(call);
	u64 token = epoll_token(call), word;

	history.tokens += !token_find(call, token, &word);
	history.is_used = true;
	history_set(call, &history);
	token_save(call, token, call->word);
}

bool epoll_is_sole(struct call *call)
{
	struct file file = file_get(call, argument(call, 0));

	return file.flags & FILE_SOLE && file.offset == history_get(call).duplications;
}

u64 socket_mark_new(struct call *call)
{
	return history_get(call).duplications + 1UL;
}

bool socket_is_sole(struct call *call)
{
	struct file file = file_get(call, argument(call, 0));

	return file.flags & FILE_SOCKET && file.offset == socket_mark_new(call);
}

void epoll_note_sole(struct call *call, u64 fd)
{
	file_set(call, fd,
		 &(struct file){ .flags = FILE_SOLE, .offset = history_get(call).duplications });
}
