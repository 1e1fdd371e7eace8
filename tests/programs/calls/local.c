/* Trees that each variant reads from its own copy. They must behave like any other. */
#include "tests/programs/check.h"

#define LOCAL "--set files.local=@"

static int open_local(const char *text)
{
	OK(close(make_file("file", text)));
	return OK(open("file", O_RDONLY));
}

CASE(local_offsets, .options = LOCAL)
{
	int fd = open_local("0123456789"), copy = OK(dup(fd));
	char bytes[4] = "";

	expect_text(fd, "01");
	CHECK(pread(fd, bytes, 3, 7) == 3 && !strcmp(bytes, "789"));
	expect_text(copy, "23");
	CHECK(lseek(fd, 2, SEEK_CUR) == 6);
	expect_text(copy, "6789");
	expect_end(fd);
}

CASE(local_hot, .options = LOCAL, .in_process = 4 * MOST_HOT_CALLS)
{
	open_local("text");
	for (int i = 0; i < HOT_CALLS; i++)
		expect_file("file", "text");
}

/* A follower on the same host reads late, when the file already holds something else. */
CASE(local_changing, .options = LOCAL)
{
	int reader = open_local(""), writer = OK(open("file", O_WRONLY));

	for (int written = 0, back; written < 200; written++) {
		CHECK(pwrite(writer, &written, sizeof(written), 0) == sizeof(written));
		CHECK(pread(reader, &back, sizeof(back), 0) == sizeof(back) && back == written);
	}
	OK(ftruncate(writer, 0));
	expect_end(reader);
}

CASE(local_replaced, .options = LOCAL)
{
	int old = open_local("old");

	make_file("next", "new");
	OK(rename("next", "file"));
	expect_file("file", "new");
	OK(unlink("file"));
	FAILS(open("file", O_RDONLY), ENOENT);
	expect_text(old, "old");
}

CASE(local_way_out, .options = LOCAL)
{
	make_file("../outside", "outside");
	OK(symlink("../outside", "link"));
	OK(symlink("/dev/urandom", "random"));
	for (int i = 0; i < 3; i++) {
		char bytes[16];

		expect_file("../outside", "outside");
		expect_file("link", "outside");
		consume(bytes, OK(read(OK(open("random", O_RDONLY)), bytes, sizeof(bytes))));
	}
}
