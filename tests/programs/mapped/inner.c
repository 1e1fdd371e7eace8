/* Memory that only the run uses may hold pointers, until those bytes leave or it gets a name. */
#include <sys/sendfile.h>
#include <sys/socket.h>

#include "tests/programs/mapped/mapped.h"

/* A pointer in the first page, and text in the second. */
static char *fill(int fd)
{
	char *memory = map(2 * PAGE, MAP_SHARED, fd);

	store_address(memory);
	memcpy(memory + PAGE, "text", sizeof("text"));
	return memory;
}

static void keep_pointer_in(int fd)
{
	struct channel pipe = make_pipe();
	char *memory = fill(fd);

	OK(msync(memory, PAGE, MS_SYNC));
	OK(fsync(fd));
	OK(munmap(memory, 2 * PAGE));
	CHECK(sendfile(pipe.out, fd, &(off_t){ (off_t)PAGE }, 4) == 4);
	expect_text(pipe.in, "text");
	/* Enough other files for a follower to give up the copies that it does not need. */
	for (int i = 0; i < 80; i++) {
		int other = make_memfd(PAGE);

		OK(munmap(map(PAGE, MAP_PRIVATE, other), PAGE));
		OK(close(other));
	}
	CHECK(holds_address(map(PAGE, MAP_SHARED, fd)));
}

static int make_nameless(void)
{
	int fd = open(".", O_TMPFILE | O_RDWR, 0600);

	if (fd < 0)
		skip("the file system has no O_TMPFILE");
	OK(ftruncate(fd, (off_t)(2 * PAGE)));
	return fd;
}

CASE(pointer_in_memfd)
{
	keep_pointer_in(make_memfd(2 * PAGE));
}

CASE(pointer_in_unlinked_file)
{
	int fd = make_data(2 * PAGE);

	OK(msync(map(PAGE, MAP_SHARED, fd), PAGE, MS_SYNC));
	OK(unlink("data"));
	keep_pointer_in(fd);
}

CASE(pointer_in_mirror_file, .options = "--set files.mirror=@")
{
	int fd = make_data(2 * PAGE);

	fill(fd);
	OK(rename("data", "other"));
	keep_pointer_in(fd);
	OK(unlink("other"));
}

CASE(pointer_in_zero_device)
{
	OK(munmap(fill(OK(open("/dev/zero", O_RDWR))), 2 * PAGE));
}

CASE(memfd_sent, .kind = "data")
{
	int fd = make_memfd(2 * PAGE), out = make_pipe().out;

	for (int i = 0; i < 3; i++) {
		if (i == 2)
			OK(munmap(fill(fd), 2 * PAGE));
		CHECK(sendfile(out, fd, &(off_t){ 0 }, 8) == 8);
	}
	take_effect();
}

static int inherited;

static void fill_inherited(void)
{
	fill(inherited);
}

CASE(memfd_read_by_parent, .kind = "data")
{
	char bytes[8];

	inherited = make_memfd(2 * PAGE);
	for (int i = 0; i < 3; i++) {
		if (i == 2)
			expect_exit(start_child(fill_inherited), 0);
		OK(pread(inherited, bytes, sizeof(bytes), 0));
	}
	take_effect();
}

CASE(nameless_file_linked, .kind = "data")
{
	int fd = make_nameless();
	char path[32];

	OK(munmap(fill(fd), 2 * PAGE));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	OK(linkat(AT_FDCWD, path, AT_FDCWD, "effect", AT_SYMLINK_FOLLOW));
}

CASE(mirror_file_renamed_out, .kind = "data", .options = "--set files.mirror=@/data")
{
	OK(munmap(fill(make_data(2 * PAGE)), 2 * PAGE));
	OK(rename("data", "effect"));
}

static void pass(int socket, int fd, struct sockaddr *to, socklen_t size)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = "";
	struct msghdr message = { to, size, &(struct iovec){ "x", 1 }, 1, control, sizeof(control),
				  0 };

	*(struct cmsghdr *)control =
		(struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA((struct cmsghdr *)control), &fd, sizeof(fd));
	OK(sendmsg(socket, &message, 0));
}

CASE(memfd_passed_within_run)
{
	int fd = make_memfd(2 * PAGE);

	fill(fd);
	pass(make_socket_pair(SOCK_STREAM).out, fd, NULL, 0);
}

/* Anybody could have bound that name. */
CASE(memfd_passed_out, .kind = "data")
{
	int fd = make_memfd(2 * PAGE), receiver = OK(socket(AF_UNIX, SOCK_DGRAM, 0));
	struct sockaddr name = { AF_UNIX, "data" };

	OK(bind(receiver, &name, sizeof(name)));
	fill(fd);
	pass(OK(socket(AF_UNIX, SOCK_DGRAM, 0)), fd, &name, sizeof(name));
	take_effect();
}
