#include "tests/programs/divergence/odd.h"

bool is_odd(void)
{
	const char *odd = getenv("ODD_VARIANT") ?: "";

	return (is_leader() && !strcmp(odd, "leader")) ||
	       (variant_number() == 1 && !strcmp(odd, "follower"));
}

void differ_in_path(void)
{
	OK(mkdir(is_odd() ? "made-b" : "made-a", 0700));
}

void differ_in_last_byte(size_t size)
{
	char *bytes = make_pattern(size);

	bytes[size - 1] = is_odd() ? 'b' : 'a';
	CHECK(write(make_file("data", ""), bytes, size) == (ssize_t)size);
}
