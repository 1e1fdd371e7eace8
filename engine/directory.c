#include "engine/directory.h"

#include "engine/host.h"

/* A path's entry is an enum pointee, its size, and its text. */
#define TEXT_AT (1 + sizeof(u32))

#define PLACE_OF(call, member) \
	((call)->seat->window + WINDOW_DIRECTORY + offsetof(struct whereabouts, member))

/* A relative path would mean nothing without those before it. */
bool directory_move_is_fast(struct call *call)
{
	bool is_hot = false;

	return call->entry.size > TEXT_AT && call->entry.start[TEXT_AT] == '/' &&
	       host_read(call, &is_hot, PLACE_OF(call, is_hot), sizeof(is_hot)) && is_hot;
}

void directory_moved(struct call *call)
{
	u64 moves = 0, length = call->entry.size - TEXT_AT;

	if (call->seat->slot->borrowed || length >= DIRECTORY_PATH_SIZE)
		return;
	host_read(call, &moves, PLACE_OF(call, moves), sizeof(moves));
	moves++;
	host_write(call, PLACE_OF(call, moves), &moves, sizeof(moves));
	host_write(call, PLACE_OF(call, path), call->entry.start + TEXT_AT, length);
	host_write(call, PLACE_OF(call, path) + length, &(char){ 0 }, 1);
}
