/* A door takes connections from its own user, and is no way out of a connector's sandbox. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "base/cleanup.h"
#include "connector/link/door.h"

static struct ticket new_ticket(void)
{
	struct ticket ticket;

	arc4random_buf(&ticket, sizeof(ticket));
	return ticket;
}

static enum knock knock(const char *word, const struct ticket *ticket)
{
	int ends[2];

	assert_return_code(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), errno);
	AUTO_CLOSE int leader = ends[0];
	AUTO_CLOSE int daemon = ends[1];

	assert_int_equal(write(leader, word, 8), 8);
	assert_int_equal(write(leader, ticket->door, DOOR_NAME_SIZE), DOOR_NAME_SIZE);
	assert_int_equal(write(leader, "x", 1), 1);
	return door_pass_in(daemon);
}

static void a_connection_goes_to_the_door_that_it_names(void **state)
{
	struct ticket ticket = new_ticket(), other = new_ticket();
	AUTO_CLOSE int door = door_open(&ticket);
	char rest[2];

	(void)state;
	assert_int_equal(knock("GET / HT", &ticket), KNOCK_NONE);
	assert_int_equal(knock("dmvxback", &other), KNOCK_UNANSWERED);
	assert_int_equal(door_take(door, getuid()), -1);
	assert_int_equal(knock("dmvxback", &ticket), KNOCK_TAKEN);
	AUTO_CLOSE int connection = door_take(door, getuid());

	assert_int_equal(read(connection, rest, sizeof(rest)), 1);
}

static void another_user_cannot_pass_one_in(void **state)
{
	struct ticket ticket = new_ticket();
	AUTO_CLOSE int door = door_open(&ticket);

	(void)state;
	assert_int_equal(knock("dmvxback", &ticket), KNOCK_TAKEN);
	assert_int_equal(door_take(door, getuid() + 1), -1);
}

static void a_door_cannot_send(void **state)
{
	struct ticket ticket = new_ticket();
	AUTO_CLOSE int door = door_open(&ticket);
	AUTO_CLOSE int other = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(address);

	(void)state;
	assert_return_code(bind(other, (struct sockaddr *)&address, sizeof(sa_family_t)), errno);
	assert_return_code(getsockname(other, (struct sockaddr *)&address, &size), errno);
	assert_int_equal(sendto(door, "x", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, size), -1);
	assert_int_equal(errno, EPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_connection_goes_to_the_door_that_it_names),
		cmocka_unit_test(another_user_cannot_pass_one_in),
		cmocka_unit_test(a_door_cannot_send),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
