/* Which files in /proc hold addresses, and where in their text. */
#include "monitor/calls/proc.h"

#include <ctype.h>
#include <elf.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

#define READ_SIZE (64 * KIB)

/* Fields of "stat", numbered as proc(5) does. The second is the name, which may hold anything. */
#define STAT_STATE 3
#define STAT_FIELDS_MAX 64

/* Where the columns of "limits" start. */
#define LIMITS_SOFT 26
#define LIMITS_HARD 47
#define LIMITS_UNIT 68

char *proc_read_whole(struct task *task, int fd)
{
	char *text = NULL;
	size_t size = 0;
	ssize_t got;

	do {
		text = must(realloc(text, size + READ_SIZE + 1));
		got = pread(fd, text + size, READ_SIZE, (off_t)size);
		size += got > 0 ? (size_t)got : 0;
	} while (got > 0);
	text[size] = '\0';
	task_keep(task, text);
	return got ? NULL : text;
}

char *proc_read_own(const struct task *task, const char *name)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&task->tracee, name);
	char *text = NULL;
	size_t room = 0;

	if (file && getdelim(&text, &room, '\0', file) > 0)
		return text;
	free(text);
	return must(strdup(""));
}

static bool stat_holds_address(size_t field)
{
	return (field >= 26 && field <= 30) || (field >= 45 && field <= 51);
}

/* Cuts the text into fields, and returns the number after the last. The first holds two. */
static size_t stat_split(char *text, const char *fields[STAT_FIELDS_MAX])
{
	char *rest = strrchr(text, ')');
	size_t field = STAT_STATE - 1;

	fields[field++] = text;
	strsep(&rest, " ");
	while (rest && field < STAT_FIELDS_MAX)
		fields[field++] = strsep(&rest, " ");
	return field;
}

/* Takes the addresses from a second text, which may be empty. */
static void stat_merge(FILE *out, char *text, char *addresses)
{
	const char *fields[STAT_FIELDS_MAX], *others[STAT_FIELDS_MAX];
	size_t end = stat_split(text, fields), others_end = stat_split(addresses, others);

	/* Natively a process that reads about itself is running, not stopped by a tracer. */
	if (end > STAT_STATE && *addresses && !strcmp(fields[STAT_STATE], "t"))
		fields[STAT_STATE] = "R";
	fputs(text, out);
	for (size_t field = STAT_STATE; field < end; field++) {
		const char *address = field < others_end ? others[field] : "0";

		fprintf(out, " %s", stat_holds_address(field) ? address : fields[field]);
	}
}

static void stat_blank(FILE *out, char *text)
{
	stat_merge(out, text, (char[]){ "" });
}

static void stat_fill(FILE *out, char *blanked, const struct task *subject)
{
	AUTO_FREE char *own = proc_read_own(subject, "stat");

	stat_merge(out, blanked, own);
}

/* Replaces by a zero the hexadecimal number that follows each occurrence of the mark. */
static void blank_after(FILE *out, const char *text, const char *mark)
{
	for (const char *found; (found = strstr(text, mark));) {
		found += strlen(mark);
		fwrite(text, 1, (size_t)(found - text), out);
		text = found + strspn(found, "0123456789abcdef");
		if (text != found)
			fputc('0', out);
	}
	fputs(text, out);
}

/* The call's number stays. Its arguments, the stack pointer and the instruction pointer go. */
static void syscall_blank(FILE *out, char *text)
{
	blank_after(out, text, " 0x");
}

/* A timer's value follows its signal and a slash. Its owner follows a slash too, but as "pid.N". */
static void timers_blank(FILE *out, char *text)
{
	blank_after(out, text, "/");
}

/* Each line starts with an address. */
static void numa_maps_blank(FILE *out, char *text)
{
	fputc('0', out);
	blank_after(out, text + strcspn(text, " "), "\n");
}

static void auxv_blank(FILE *out, char *text)
{
	(void)text;
	fwrite(&(Elf64_auxv_t){ AT_NULL }, sizeof(Elf64_auxv_t), 1, out);
}

static void auxv_fill(FILE *out, char *blanked, const struct task *subject)
{
	AUTO_FCLOSE FILE *own = tracee_open_proc(&subject->tracee, "auxv");
	Elf64_auxv_t entry;

	(void)blanked;
	while (own && fread(&entry, sizeof(entry), 1, own) == 1)
		fwrite(&entry, sizeof(entry), 1, out);
}

static void put_limit(FILE *out, rlim_t limit)
{
	if (limit == RLIM_INFINITY)
		fprintf(out, "%-20s ", "unlimited");
	else
		fprintf(out, "%-20lu ", limit);
}

static rlim_t parse_limit(const char *column)
{
	return isdigit((u8)*column) ? strtoul(column, NULL, 10) : RLIM_INFINITY;
}

/* Under a heading, each resource has a line, in the order of their numbers. */
static void limits_correct(FILE *out, char *text, const struct task *subject)
{
	int resource = -1;

	for (char *line; (line = strsep(&text, "\n")) && text; resource++) {
		if (subject && limit_is_kept(resource) && strlen(line) >= LIMITS_UNIT) {
			struct rlimit shown =
				limit_shown(subject->process, resource,
					    (struct rlimit){ parse_limit(line + LIMITS_SOFT),
							     parse_limit(line + LIMITS_HARD) });

			fwrite(line, 1, LIMITS_SOFT, out);
			put_limit(out, shown.rlim_cur);
			put_limit(out, shown.rlim_max);
			line += LIMITS_UNIT;
		}
		fprintf(out, "%s\n", line);
	}
}

static const struct proc_file proc_files[] = {
	{ .name = "maps", .blank = maps_blank, .fill = maps_fill },
	{ .name = "smaps", .blank = maps_blank, .fill = smaps_fill },
	{ .name = "auxv", .blank = auxv_blank, .fill = auxv_fill },
	/* Scripts pass whole lines of this around, to learn another process's state or parent. */
	{ .name = "stat", .blank = stat_blank, .fill = stat_fill, .fills_only_own = true },
	{ .name = "smaps_rollup", .blank = maps_blank_whole },
	{ .name = "numa_maps", .blank = numa_maps_blank },
	{ .name = "syscall", .blank = syscall_blank },
	{ .name = "timers", .blank = timers_blank },
	{ .name = "limits", .correct = limits_correct },
	/* Refused: addresses are their offsets or names. "mem" would also reach ipmon's memory. */
	{ .name = "mem" },
	{ .name = "pagemap" },
	{ .name = "map_files" },
};

const struct proc_file *proc_file_named(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(proc_files); i++)
		if (!strcmp(name, proc_files[i].name))
			return &proc_files[i];
	return NULL;
}

/* By the file system and the path's end, since /proc may be mounted anywhere. */
const struct proc_file *proc_file_behind(struct task *task, u64 fd, pid_t *subject)
{
	const char *target = task_link(task, "fd/%d", (int)fd);
	const char *name = target ? strrchr(target, '/') : NULL, *folder = name;
	char path[64], bare[16];
	struct statfs system;

	while (folder && folder > target && isdigit((u8)folder[-1]))
		folder--;
	/* Once the process has gone, a space and "(deleted)" follow the name. */
	if (folder == name || sscanf(name, "/%15s", bare) != 1 || !proc_file_named(bare))
		return NULL;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", task->tracee.tid, (int)fd);
	if (statfs(path, &system) || system.f_type != PROC_SUPER_MAGIC)
		return NULL;
	*subject = (pid_t)strtol(folder, NULL, 10);
	return proc_file_named(bare);
}
