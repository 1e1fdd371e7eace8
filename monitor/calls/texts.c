/*
 * Reading a file in /proc that holds addresses. The program never reads the kernel's file. Each
 * monitor keeps its own variant's text, and answers reads and seeks from that.
 *
 * The texts differ in length and order, so those calls cannot be compared. Only a descriptor's
 * first use in a process, and its first after a rewind, is recorded. That carries the blanked text,
 * and names it by a number. The leader's monitor stores the number as the position of the kernel's
 * open file, where every duplicate, heir and receiver of the descriptor finds it again. The kernel
 * supports neither sendfile nor splice for these files.
 */
#include <errno.h>

#include "base/cleanup.h"
#include "base/random.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/proc.h"

/* Beyond either limit the oldest text is dropped, and a reader who is still in it is at its end. */
#define TEXTS_MAX 1024
#define TEXTS_SIZE_MAX (128 * MIB)

/* Numbers lie between this and its double, far above any position that reading could reach. */
#define FIRST_NUMBER (1U << 30)

static struct text {
	u32 number;
	char *bytes;
	size_t size;
	u64 position;
} texts[TEXTS_MAX];

static size_t texts_size;

static struct text *text_find(u64 number)
{
	struct text *text = &texts[number % TEXTS_MAX];

	return number && text->number == number ? text : NULL;
}

/* Partly random, so that a process cannot name a text that another has read. */
static u32 new_number(void)
{
	static u32 count;

	return FIRST_NUMBER + (u32)random_below(FIRST_NUMBER / TEXTS_MAX) * TEXTS_MAX +
	       count++ % TEXTS_MAX;
}

static void empty(struct text *text)
{
	texts_size -= text->size;
	free(text->bytes);
	text->bytes = NULL;
	text->size = 0;
}

/* Whether the call names its own offset, and leaves the position alone. */
static bool is_positioned(const struct call *call)
{
	u16 row = call->decoded.row;

	return row == ROW_pread64 || row == ROW_preadv ||
	       (row == ROW_preadv2 && (s64)argument(call, 3) != -1);
}

static bool reads_from_start(const struct call *call, const struct text *text)
{
	return !(is_positioned(call) ? argument(call, 3) : text->position);
}

/* The kernel's file is read anew, as it would be natively. Returns 0 or an error. */
static s64 take_text(struct task *task, int fd, const struct proc_file *file, Dmvx__ProcText *sent)
{
	char *kernels = proc_read_whole(task, fd), *blanked;
	size_t size;

	if (!kernels)
		return -errno;
	FILE *out = must(open_memstream(&blanked, &size));

	if (file->correct)
		file->correct(out, kernels, task_by_leader_tid(sent->subject));
	else if (*kernels)
		file->blank(out, kernels);
	fclose(out);
	sent->has_blanked = true;
	sent->blanked = (ProtobufCBinaryData){ size, task_keep(task, blanked) };
	return 0;
}

static s64 describe(struct task *task, Dmvx__ProcText *sent)
{
	struct call *call = &task->call;
	const struct proc_file *file = proc_file_behind(task, argument(call, 0), &sent->subject);
	AUTO_CLOSE int fd = task_take_fd(task, argument(call, 0));

	if (!file || proc_file_is_refused(file))
		return -EACCES;
	const struct text *known = text_find((u64)lseek(fd, 0, SEEK_CUR));

	sent->name = (char *)file->name;
	sent->number = known ? known->number : new_number();
	if (!known && lseek(fd, sent->number, SEEK_SET) < 0)
		return -errno;
	return !known || reads_from_start(call, known) ? take_text(task, fd, file, sent) : 0;
}

/* The record says that nothing was read, so it holds none of the leader's own text. */
void text_lead(struct task *task, Dmvx__Annex *annex)
{
	Dmvx__ProcText *sent = task_new_message(task, &dmvx__proc_text__descriptor);

	task->call.result = describe(task, sent);
	if (!task->call.result)
		annex->proc_text = sent;
}

static void fill(struct task *task, struct text *text, const Dmvx__ProcText *sent)
{
	const struct proc_file *file = proc_file_named(sent->name);
	const struct task *subject = task_by_leader_tid(sent->subject);
	size_t size = sent->blanked.len;
	char *blanked = task_keep(task, calloc(size + 1, 1));

	empty(text);
	FILE *out = must(open_memstream(&text->bytes, &text->size));

	if (size)
		memcpy(blanked, sent->blanked.data, size);
	if (size && file && file->fill && subject &&
	    (!file->fills_only_own || subject->process == task->process))
		file->fill(out, blanked, subject);
	else
		fwrite(blanked, 1, size, out);
	fclose(out);
	texts_size += text->size;
	for (u32 i = 1; i < TEXTS_MAX && texts_size > TEXTS_SIZE_MAX; i++)
		empty(&texts[(text->number + i) % TEXTS_MAX]);
}

static s64 seek(struct call *call, struct text *text)
{
	u32 whence = (u32)argument(call, 2);
	s64 to = (s64)(argument(call, 1) + (whence == SEEK_CUR ? text->position : 0));

	if (whence > SEEK_CUR || to < 0)
		return -EINVAL;
	text->position = (u64)to;
	/* The next read is recorded, and so brings a new text. */
	if (whence == SEEK_SET && !to)
		file_set(call, argument(call, 0), &(struct file){ 0 });
	return to;
}

static s64 read_text(struct task *task, struct text *text)
{
	bool positioned = is_positioned(&task->call);
	u64 from = positioned ? argument(&task->call, 3) : text->position;

	if ((s64)from < 0)
		return -EINVAL;
	if (from >= text->size)
		return 0;
	s64 result = read_buffers_fill(task, text->bytes + from, text->size - from);

	if (result > 0 && !positioned)
		text->position += (u64)result;
	return result;
}

static s64 answer(struct task *task, u64 number)
{
	struct text dropped = { 0 }, *text = text_find(number) ?: &dropped;

	if (task->call.row->args[1].kind == ARG_DIRENTS)
		return -ENOTDIR;
	return task->call.row->hook == HOOK_SEEK ? seek(&task->call, text) : read_text(task, text);
}

void text_adopt(struct task *task, const Dmvx__ProcText *sent)
{
	struct text *text = &texts[sent->number % TEXTS_MAX];

	if (sent->has_blanked) {
		text->position = text->number == sent->number ? text->position : 0;
		text->number = sent->number;
		fill(task, text, sent);
	}
	file_set(&task->call, argument(&task->call, 0),
		 &(struct file){ .flags = FILE_PRIVATE, .offset = sent->number });
	task->call.result = answer(task, sent->number);
}

/* Decides by the file map and the arguments alone, which are the same in every variant. */
bool text_read_privately(struct task *task)
{
	struct call *call = &task->call;

	if (!call_reads_private_file(call) || (is_positioned(call) && !argument(call, 3)))
		return false;
	tracee_return(&task->tracee, answer(task, call->file.offset));
	return true;
}
