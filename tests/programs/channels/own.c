#include "tests/programs/channels/own.h"

struct note make_note(long number)
{
	return (struct note){ (const void *)(uintptr_t)make_note, &errno, number };
}

void put_note(int fd, long number)
{
	struct note note = make_note(number);

	CHECK(write(fd, &note, sizeof(note)) == sizeof(note));
}

long check_note(const struct note *note)
{
	CHECK(note->code == make_note(0).code);
	CONSUME(note->number);
	return note->number;
}

long take_note(int fd)
{
	struct note note;

	CHECK(read(fd, &note, sizeof(note)) == sizeof(note));
	return check_note(&note);
}

int connect_client(void)
{
	struct endpoint server = listen_on_loopback();

	return make_connection(&server).out;
}
