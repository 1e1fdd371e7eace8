/* Files that the run writes and reads back, under files.mirror and files.own. */
#include <sys/sendfile.h>

#include "tests/programs/channels/own.h"

#define MIRROR .options = "--set files.mirror=@"
#define OWN .options = "--set files.own=mirror"
#define NOTES 400

static int create(const char *path, mode_t mode)
{
	return OK(open(path, O_WRONLY | O_CREAT | O_TRUNC, mode));
}

static void write_cache(void)
{
	FILE *file = fdopen(create("data.new", 0600), "w");

	for (long i = 0; i < NOTES; i++)
		CHECK(fwrite((struct note[]){ make_note(i) }, sizeof(struct note), 1, file) == 1);
	CHECK(!fclose(file));
	OK(rename("data.new", "data"));
}

static void read_back_cache(void)
{
	struct note note;

	expect_exit(start_child(write_cache), 0);
	FILE *file = fopen("data", "r");

	for (long i = 0; i < NOTES; i++)
		CHECK(fread(&note, sizeof(note), 1, file) == 1 && check_note(&note) == i);
	CHECK(!fclose(file));
}

CASE(mirror_renamed, MIRROR)
{
	read_back_cache();
}

CASE(own_file_renamed, OWN)
{
	read_back_cache();
	read_back_cache();
}

CASE(mirror_overwritten, MIRROR)
{
	int fd = make_file("data", ""), appender = OK(open("data", O_WRONLY | O_APPEND));
	char text[sizeof(struct note)] = "the same in all";
	struct note note;

	for (long i = 0; i < 10; i++) {
		put_note(i % 2 ? appender : fd, i);
		OK(lseek(fd, 0, SEEK_END));
	}
	CHECK(pwrite(fd, text, sizeof(text), 2 * sizeof(note)) == sizeof(text));
	OK(lseek(fd, sizeof(note), SEEK_SET));
	CHECK(take_note(fd) == 1);
	CHECK(read(OK(dup(fd)), &note, sizeof(note)) == sizeof(note));
	CHECK(!memcmp(&note, text, sizeof(text)) && take_note(fd) == 3);
	CHECK(pread(fd, &note, sizeof(note), 9 * sizeof(note)) == sizeof(note));
	CHECK(check_note(&note) == 9);
}

/* The new file is likely to get the old one's inode. */
CASE(own_file_deleted, OWN, .kind = "data")
{
	int fd = create("data", 0600);

	put_note(fd, 1);
	OK(close(fd) | unlink("data"));
	put_note(create("data", 0644), 1);
	take_effect();
}

CASE(mirror_leak, MIRROR, .kind = "data")
{
	struct note note;

	put_note(create("data", 0644), 1);
	CHECK(read(OK(open("data", O_RDONLY)), &note, sizeof(note)) == sizeof(note));
	OK(write(connect_client(), &note, sizeof(note)));
	take_effect();
}

CASE(mirror_sendfile, MIRROR, .kind = "data")
{
	put_note(create("data", 0644), 1);
	OK(sendfile(connect_client(), OK(open("data", O_RDONLY)), NULL, 100));
	take_effect();
}

CASE(mirror_mapped, MIRROR, .kind = "data")
{
	put_note(create("data", 0644), 1);
	map(PAGE, MAP_PRIVATE, OK(open("data", O_RDONLY)));
	take_effect();
}

CASE(mirror_renamed_out, .options = "--set files.mirror=@/data", .kind = "data")
{
	put_note(create("data", 0644), 1);
	OK(rename("data", "effect"));
}

CASE(own_file_opened_up, OWN, .kind = "data")
{
	put_note(create("data", 0600), 1);
	OK(chmod("data", 0644));
	take_effect();
}

CASE(own_file_is_off_by_default, .kind = "data")
{
	put_note(create("data", 0600), 1);
	take_effect();
}

CASE(own_file_unchecked, .options = "--set files.own=unchecked")
{
	put_note(create("data", 0600), 1);
	take_effect();
}

CASE(own_file_of_group, .options = "--set files.own=unchecked", .kind = "data")
{
	put_note(create("data", 0640), 1);
	take_effect();
}

CASE(own_file_of_other_user, .options = "--set files.own=unchecked", .kind = "data",
     .needs = needs_root)
{
	int fd = create("data", 0600);

	OK(fchown(fd, 1, 1));
	put_note(fd, 1);
	take_effect();
}
