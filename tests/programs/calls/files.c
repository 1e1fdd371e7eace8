/* Files, directories and their metadata. */
#include <dirent.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "tests/programs/check.h"

CASE(file_offsets)
{
	int fd = make_file("file", "0123456789");
	char bytes[8] = "-------";

	expect_text(fd, "012");
	CHECK(lseek(fd, -2, SEEK_END) == 8);
	CHECK(read(fd, bytes, sizeof(bytes)) == 2 && !strcmp(bytes, "89-----"));
	CHECK(pread(fd, bytes, 3, 4) == 3 && !strcmp(bytes, "456----"));
	OK(ftruncate(fd, 4));
	put(OK(open("file", O_WRONLY | O_APPEND)), "end");
	OK(fsync(fd));
	expect_file("file", "0123end");
}

CASE(large_file)
{
	size_t size = MEBIBYTES(8);
	char *written = make_pattern(size), *back = map(size, MAP_PRIVATE, -1);
	int fd = make_file("file", "");

	CHECK(write(fd, written, size) == (ssize_t)size);
	CHECK(pread(fd, back, size, 0) == (ssize_t)size);
	consume(back, size);
	CHECK(!memcmp(written, back, size));
}

CASE(vectors)
{
	int fd = make_file("file", "");
	char head[4] = "", tail[8] = "-------";
	struct iovec out[] = { { "ab", 2 }, { NULL, 0 }, { "cdef", 4 } };
	struct iovec in[] = { { head, 3 }, { NULL, 0 }, { tail, 7 } };

	CHECK(writev(fd, out, 3) == 6 && pwritev(fd, out, 1, 6) == 2);
	CHECK(preadv(fd, in, 3, 1) == 7);
	CHECK(!strcmp(head, "bcd") && !strcmp(tail, "efab---"));
	CHECK(readv(fd, in, 3) == 2 && !strcmp(head, "abd"));
}

CASE(most_vectors)
{
	static struct iovec parts[IOV_MAX];
	static char back[IOV_MAX];
	char *bytes = make_pattern(IOV_MAX);
	int fd = make_file("file", "");

	for (int i = 0; i < IOV_MAX; i++)
		parts[i] = (struct iovec){ bytes + i, 1 };
	CHECK(writev(fd, parts, IOV_MAX) == IOV_MAX);
	for (int i = 0; i < IOV_MAX; i++)
		parts[i].iov_base = back + i;
	CHECK(preadv(fd, parts, IOV_MAX, 0) == IOV_MAX && !memcmp(bytes, back, IOV_MAX));
}

CASE(sendfile)
{
	int fd = make_file("file", "0123456789");
	struct channel pair = make_socket_pair(SOCK_STREAM);
	off_t offset = 6;

	CHECK(sendfile(pair.out, fd, &offset, 100) == 4 && offset == 10);
	CHECK(sendfile(pair.out, fd, NULL, 3) == 3);
	expect_text(pair.in, "6789012");
	expect_text(fd, "345");
}

CASE(copy_range)
{
	int from = make_file("from", "0123456789"), to = make_file("to", "");
	off_t offset = 2;

	CHECK(copy_file_range(from, &offset, to, NULL, 5, 0) == 5 && offset == 7);
	expect_file("to", "23456");
}

CASE(names)
{
	char target[16] = "---------";

	make_file("first", "text");
	OK(link("first", "second"));
	OK(rename("second", "third"));
	OK(symlink("third", "link"));
	OK(unlink("first"));
	CHECK(readlink("link", target, sizeof(target)) == 5 && !strcmp(target, "third----"));
	expect_file("link", "text");
	FAILS(access("first", F_OK), ENOENT);
	FAILS(open("third", O_WRONLY | O_CREAT | O_EXCL, 0600), EEXIST);
	FAILS(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
}

CASE(list_directory)
{
	struct dirent *entry;
	int count = 0;
	char name[16];

	OK(mkdir("folder", 0700));
	DIR *folder = opendir("folder");

	CHECK(folder);
	for (int i = 0; i < 40; i++) {
		OK(snprintf(name, sizeof(name), "entry-%d", i * i));
		OK(mkdirat(dirfd(folder), name, 0700));
	}
	for (; (entry = readdir(folder)); count++) {
		consume(entry->d_name, strlen(entry->d_name));
		CONSUME(entry->d_ino);
	}
	CHECK(count == 42);
	OK(closedir(folder));
	FAILS(rmdir("folder"), ENOTEMPTY);
}

CASE(working_directory)
{
	int start = OK(open(".", O_PATH));
	char path[PATH_MAX];

	OK(mkdir("folder", 0700));
	OK(chdir("folder"));
	CHECK(getcwd(path, sizeof(path)) && puts(path) >= 0);
	CHECK(!getcwd(path, 2) && errno == ERANGE);
	make_file("file", "text");
	OK(fchdir(start));
	expect_file("folder/file", "text");
}

CASE(stat_family)
{
	int fd = make_file("file", "12345");
	struct timespec times[] = { { 1000, 1 }, { 2000, 2 } };
	struct stat by_path = { 0 }, by_descriptor = { 0 }, of_link = { 0 };
	struct statx extended = { 0 };
	struct statfs system = { 0 };

	OK(fchmod(fd, 0640));
	OK(futimens(fd, times));
	OK(symlink("file", "link"));
	OK(stat("link", &by_path));
	OK(syscall(SYS_fstat, fd, &by_descriptor));
	OK(lstat("link", &of_link));
	OK(statx(AT_FDCWD, "file", 0, STATX_BASIC_STATS, &extended));
	OK(fstatfs(fd, &system));
	CHECK(by_path.st_size == 5 && by_path.st_mode == (S_IFREG | 0640));
	CHECK(by_path.st_mtime == 2000 && S_ISLNK(of_link.st_mode));
	CHECK(by_descriptor.st_ino == by_path.st_ino && extended.stx_ino == by_path.st_ino);
	CONSUME(by_path);
	CONSUME(extended);
	CONSUME(system);
}

CASE(xattrs)
{
	int fd = make_file("file", "");
	char bytes[256] = "";

	if (fsetxattr(fd, "user.colour", "blue", 4, XATTR_CREATE) && errno == ENOTSUP)
		skip("the temporary directory has no extended attributes");
	CHECK(getxattr("file", "user.colour", NULL, 0) == 4);
	FAILS(getxattr("file", "user.colour", bytes, 2), ERANGE);
	CHECK(fgetxattr(fd, "user.colour", bytes, sizeof(bytes)) == 4 && !strcmp(bytes, "blue"));
	CHECK(listxattr("file", bytes, sizeof(bytes)) >= 12);
	CONSUME(bytes);
	OK(removexattr("file", "user.colour"));
	FAILS(lgetxattr("file", "user.colour", bytes, sizeof(bytes)), ENODATA);
}

static void describe_lock(struct flock *lock)
{
	fill_with_residue(lock, sizeof(*lock));
	lock->l_type = F_WRLCK;
	lock->l_whence = SEEK_SET;
	lock->l_start = 2;
	lock->l_len = 3;
}

CASE(lock_residue)
{
	int fd = make_file("file", "0123456789");
	struct flock lock;

	describe_lock(&lock);
	OK(fcntl(fd, F_SETLK, &lock));
	OK(fcntl(fd, F_SETLKW, &lock));
	OK(fcntl(fd, F_GETLK, &lock));
	CHECK(lock.l_type == F_UNLCK);
	describe_lock(&lock);
	lock.l_pid = 0;
	OK(fcntl(fd, F_OFD_GETLK, &lock));
	CHECK(lock.l_type == F_WRLCK && lock.l_pid == getpid());
}

CASE(flock)
{
	int first = make_file("file", ""), second = OK(open("file", O_RDONLY));

	OK(flock(first, LOCK_EX));
	FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
	OK(close(first));
	OK(flock(second, LOCK_SH | LOCK_NB));
}

CASE(temporary_names)
{
	for (int i = 0; i < 20; i++) {
		char file[] = "file-XXXXXX", suffixed[] = "XXXXXX.txt", folder[] = "folder-XXXXXX";

		OK(close(OK(mkstemp(file))));
		OK(close(OK(mkostemps(suffixed, 4, O_CLOEXEC))));
		CHECK(mkdtemp(folder));
		OK(rename(file, suffixed));
	}
}

CASE(times_residue)
{
	struct timespec times[2];
	struct stat status;

	make_file("file", "");
	fill_with_residue(times, sizeof(times));
	times[0].tv_nsec = UTIME_OMIT;
	times[1].tv_nsec = UTIME_NOW;
	OK(utimensat(AT_FDCWD, "file", times, 0));
	times[1] = (struct timespec){ .tv_sec = 1000 };
	OK(utimensat(AT_FDCWD, "file", times, 0));
	OK(stat("file", &status));
	CHECK(status.st_mtime == 1000);
}
