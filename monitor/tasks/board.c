#include "monitor/tasks/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/tasks/files.h"

/* Mapping it costs about as much as carrying this many calls, and most processes make fewer. */
#define USES_BEFORE_MAPPING 4

static int board_fd = -1;

/* If there is no descriptor for it, the monitor carries every call on a channel. */
static union duct *make_board(void)
{
	int fd = memfd_create("dmvx", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (!ftruncate(fd, BOARD_SIZE) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		board_fd = fd;
	void *board = mmap(NULL, BOARD_SIZE, PROT_READ | PROT_WRITE,
			   MAP_SHARED | (board_fd < 0 ? MAP_ANONYMOUS : 0), board_fd, 0);

	return must(board == MAP_FAILED ? NULL : board);
}

union duct *board_get(void)
{
	static union duct *board;

	return board = board ?: make_board();
}

static bool map_into(struct task *task)
{
	s64 fd = board_fd < 0 ? -1 : task_give_fd(task, board_fd);

	if (fd < 0)
		return false;
	s64 result = TASK_CALL(task, SYS_mmap, task->seat.window + WINDOW_BOARD, BOARD_SIZE,
			       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, (u64)fd);

	TASK_CALL(task, SYS_close, (u64)fd);
	return !is_error(result);
}

/* The count lies in the process, so a fork inherits it with the mapping, and an exec clears both.
 */
void board_note_use(struct task *task)
{
	u64 at = task->seat.window + WINDOW_BOARD_STATE;
	u32 uses;

	if (task->filters || task->process->borrowed || !task_read(task, &uses, at, sizeof(uses)) ||
	    uses == BOARD_IS_MAPPED)
		return;
	if (++uses >= USES_BEFORE_MAPPING)
		uses = map_into(task) ? BOARD_IS_MAPPED : 0;
	task_write(task, at, &uses, sizeof(uses));
}
