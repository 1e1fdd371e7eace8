/* A layout follows from the seeds alone, and a variant's own seed decides what must differ. */
#include "monitor/image/internal.h"
#include "tests/unit/unit.h"

#define VARIANTS (FOLLOWERS_MAX + 1)

enum {
	WINDOW,
	EXECUTABLE,
	LIBRARY,
	STACK,
	HEAP,
	MAPPINGS,
	PLACES
};

struct places {
	u64 of[PLACES];
};

static struct places lay_out(enum layout_kind kind, u32 variant, u8 own, u8 common, u32 exec)
{
	static struct policy policy;
	static struct seeds seeds;
	static struct image image;
	struct process process = { .image = &image };

	policy.layout = kind;
	seeds = (struct seeds){ .own = { { own } }, .common = { { common } } };
	image = (struct image){ .exec = exec };
	images.setup =
		(struct image_setup){ .policy = &policy, .variant = variant, .seeds = &seeds };
	struct data_layout data = zone_place_data(exec, "/bin/true");
	u64 executable = zone_place_executable(&process, MIB, page_size());

	return (struct places){ { zone_window(&seeds, variant), executable,
				  layout_place_code(&process, MIB, page_size()), data.stack,
				  data.heap, data.mappings } };
}

static void expect_apart(struct places a, struct places b, unsigned first, unsigned end)
{
	for (unsigned i = first; i < end; i++)
		assert_int_not_equal(a.of[i], b.of[i]);
}

static void seeds_decide(void **state)
{
	struct places first = lay_out(LAYOUT_DISJOINT, 1, 1, 2, 3);
	struct places again = lay_out(LAYOUT_DISJOINT, 1, 1, 2, 3);

	(void)state;
	assert_memory_equal(&first, &again, sizeof(first));
	expect_apart(first, lay_out(LAYOUT_DISJOINT, 1, 9, 2, 3), WINDOW, PLACES);
	expect_apart(first, lay_out(LAYOUT_DISJOINT, 1, 1, 2, 9), EXECUTABLE, PLACES);
}

static void code_never_follows_the_common_seed(void **state)
{
	(void)state;
	for (enum layout_kind kind = LAYOUT_CONGRUENT; kind <= LAYOUT_SAME_DATA; kind++)
		expect_apart(lay_out(kind, 1, 1, 2, 3), lay_out(kind, 1, 9, 2, 3), WINDOW, STACK);
}

/* Even if two monitors were to make the same seed. */
static void no_two_variants_coincide(void **state)
{
	(void)state;
	for (u8 common = 0; common < 32; common++)
		for (u32 a = 0; a < VARIANTS; a++)
			for (u32 b = 0; b < a; b++)
				expect_apart(lay_out(LAYOUT_CONGRUENT, a, 1, common, 3),
					     lay_out(LAYOUT_CONGRUENT, b, 1, common, 3), WINDOW,
					     PLACES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seeds_decide),
		cmocka_unit_test(code_never_follows_the_common_seed),
		cmocka_unit_test(no_two_variants_coincide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
