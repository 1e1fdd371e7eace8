#include "tests/programs/divergence/odd.h"

/* Each variant's code has a range of its own: the leader's first, then each follower's. */
#define CODE_RANGE_SHIFT 40
#define LEADER_CODE_RANGE 0x20

bool is_odd(void)
{
	const char *odd = getenv("ODD_VARIANT") ?: "";
	uintptr_t variant = ((uintptr_t)&is_odd >> CODE_RANGE_SHIFT) - LEADER_CODE_RANGE;

	return (variant == 0 && !strcmp(odd, "leader")) ||
	       (variant == 1 && !strcmp(odd, "follower"));
}

void take_effect(void)
{
	OK(rename("pending", "effect"));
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
