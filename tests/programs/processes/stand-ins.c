/* Programs and libraries that a follower cannot find, or cannot open, under the leader's path. */
#include <dlfcn.h>
#include <elf.h>
#include <libgen.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>

#include "tests/programs/check.h"

#define NOBODY 65534
#define CHECK_ONLY 0x10000 /* AT_EXECVE_CHECK, from Linux 6.14. */

static char *arguments[] = { "echo", "text", NULL };

/* With another build id, so that no file on any host is the same. A linker writes the start last.
 */
static int write_new_build(int to, const char *path, off_t header)
{
	static const struct {
		Elf64_Nhdr note;
		char name[4];
	} mark = { { 4, 20, NT_GNU_BUILD_ID }, "GNU" };
	static char bytes[1 << 20];
	ssize_t size = OK(read(OK(open(path, O_RDONLY)), bytes, sizeof(bytes)));
	char *id = memmem(bytes, (size_t)size, &mark, sizeof(mark));

	CHECK(id);
	id[sizeof(mark)] ^= 1;
	OK(lseek(to, header, SEEK_SET));
	CHECK(write(to, bytes + header, (size_t)(size - header)) == size - header);
	CHECK(pwrite(to, bytes, (size_t)header, 0) == header);
	return to;
}

static const char *small_library(void)
{
	static char path[256];
	Dl_info libc;

	CHECK(dladdr(dlsym(RTLD_NEXT, "puts"), &libc));
	OK(snprintf(path, sizeof(path), "%s/libresolv.so.2", dirname(strdupa(libc.dli_fname))));
	return path;
}

static int create(const char *path, mode_t mode)
{
	return OK(open(path, O_WRONLY | O_CREAT | O_EXCL, mode));
}

static void copy(const char *from, const char *to, mode_t mode)
{
	int fd = create(to, mode);

	OK(sendfile(fd, OK(open(from, O_RDONLY)), NULL, MEBIBYTES(16)));
	OK(fchmod(fd, mode));
	OK(close(fd));
}

static void exec_unlinked(const char *path)
{
	int fd = OK(open(path, O_PATH));

	OK(unlink(path));
	OK(fexecve(fd, arguments, environ));
}

CASE(stand_in_memfd)
{
	OK(fexecve(write_new_build(OK(memfd_create("echo", MFD_CLOEXEC)), "/bin/echo", 0),
		   arguments, environ));
}

CASE(stand_in_linked_by_run)
{
	OK(close(write_new_build(create("program", 0700), "/bin/echo", 64)));
	exec_unlinked("program");
}

CASE(stand_in_copied_by_kernel)
{
	copy("/bin/echo", "program", 0700);
	exec_unlinked("program");
}

/* As after an upgrade. The paths through /proc are the ones that a shell expands. */
CASE(stand_in_replaced_program)
{
	copy("/bin/sh", "shell", 0700);
	copy("/bin/false", "newer", 0700);
	OK(execl("./shell", "sh", "-ec",
		 "/proc/$$/exe -c 'echo old'; mv newer shell; /proc/$$/exe -c 'echo still old';"
		 "exec /proc/thread-self/exe -c 'echo same'",
		 NULL));
}

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library && dlsym(library, "ns_get16"));
	puts("loaded");
}

CASE(stand_in_library_in_memfd)
{
	char path[32];

	OK(snprintf(path, sizeof(path), "/proc/self/fd/%d",
		    write_new_build(OK(memfd_create("library", 0)), small_library(), 0)));
	CHECK(!dlopen("./absent.so", RTLD_NOW));
	load(path);
}

CASE(stand_in_library_unchecked, .options = "--set files.unchecked=@")
{
	char path[32];

	OK(snprintf(path, sizeof(path), "/proc/self/fd/%d",
		    write_new_build(create("library.so", 0700), small_library(), 64)));
	OK(unlink("library.so"));
	load(path);
}

/* A follower's variant has no capability with which to pass the mode. */
CASE(stand_in_another_users, .needs = needs_root)
{
	OK(mkdir("own", 0700));
	OK(close(write_new_build(create("own/library.so", 0600), small_library(), 0)));
	copy("/bin/echo", "own/program", 0700);
	OK(chown("own", NOBODY, NOBODY));
	load("./own/library.so");
	OK(fflush(stdout));
	OK(execv("own/program", arguments));
}

CASE(exec_only_checks)
{
	int result = execveat(AT_FDCWD, "/bin/echo", arguments, environ, CHECK_ONLY);

	printf("%d %d\n", result, result ? errno : 0);
	CHECK(execveat(AT_FDCWD, "absent", arguments, environ, CHECK_ONLY) == -1);
}

static void needs_set_user_id(void)
{
	struct statvfs mount;

	needs_root();
	OK(statvfs(".", &mount));
	if (mount.f_flag & ST_NOSUID || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) ||
	    !prctl(PR_CAPBSET_READ, 21 /* CAP_SYS_ADMIN */, 0, 0, 0))
		skip("set-user-ID bits can have no effect under dmvx here");
}

static void exec_set_user_id(void)
{
	copy("/usr/bin/id", "id", 04755);
	int fd = OK(open("id", O_PATH));

	OK(setuid(NOBODY));
	OK(fexecve(fd, (char *[]){ "id", "-u", NULL }, environ));
}

CASE(exec_set_user_id, .needs = needs_set_user_id)
{
	exec_set_user_id();
}

CASE(exec_set_user_id_in_vain, .needs = needs_root, .notice = "set-user-ID")
{
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	exec_set_user_id();
}
