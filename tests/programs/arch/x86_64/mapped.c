/* Instructions whose detours are unlike the others'. */
#include "tests/programs/mapped/crew.h"

static char *shared;

__attribute__((noinline)) static char *fill(char *to, size_t count)
{
	__asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
	return to;
}

/*
 * Only the leader repeats it with a count of 0. That uses no memory, and so must be no touch, even
 * at a site that has been patched.
 */
static void fill_nothing(void)
{
	CHECK(fill(shared, 10) == shared + 10);
	for (int i = 0; i < (is_leader() ? 10 : 0); i++)
		CHECK(fill(shared, 0) == shared);
	OK(close(make_file("data", "")));
}

CASE(empty_repeat_is_no_touch, STAY_PARALLEL)
{
	shared = map(PAGE, MAP_SHARED, -1);
	run_crew(fill_nothing);
}

/* Each of these is shorter than a jump, so each patch is made of the next ones' bytes. */
__attribute__((noinline)) static long add_with_carry(long *word, long addend)
{
	long sum;

	__asm__ volatile("stc\n\t"
			 "mov (%1), %0\n\t"
			 "mov (%1), %%ah\n\t"
			 "mov (%1), %0\n\t"
			 "adc %2, %0\n\t"
			 "xchg %0, (%1)\n\t"
			 "add (%1), %0"
			 : "=&a"(sum)
			 : "S"(word), "d"(addend)
			 : "memory", "cc");
	return sum;
}

static void add_in_own_words(void)
{
	long own = 0;

	for (long i = 0; i < 100; i++)
		CHECK(add_with_carry((long *)shared + worker, i) == add_with_carry(&own, i));
}

CASE(short_neighbours_keep_flags_and_registers, STAY_PARALLEL)
{
	shared = map(PAGE, MAP_SHARED, -1);
	run_crew(add_in_own_words);
}
