/* The text by which a leader hands its policy to the followers. */
#include "policy/keys.h"
#include "tests/unit/policy/reading.h"

#define ROUNDS 300
#define SETTINGS 60

static unsigned short seed[3] = { 7, 4, 47 };
static struct policy copy;

static unsigned below(size_t limit)
{
	return (unsigned)((size_t)nrand48(seed) % limit);
}

/* Rich in the characters that mean something in INI. */
static char *random_path(void)
{
	static const char *const pieces[] = { "/", "/", "a", "b", ".", " ",  "\t", ",", "#",
					      ";", "=", ":", "[", "]", "\"", "\\", "é", "\n" };
	char path[32] = "/", *end = path + 1;

	for (unsigned count = below(8); count; count--)
		end = stpcpy(end, pieces[below(COUNT_OF(pieces))]);
	return must(strdup(path));
}

static char *random_value(const struct key *key)
{
	if (key->kind == KEY_PATHS)
		return random_path();
	if (key->kind == KEY_PREFIXES)
		return text_format(below(2) ? "192.0.2.%u/%u" : "2001:db8::%u/%u", below(256),
				   below(130));
	if (key->kind == KEY_COUNT)
		return text_format("%u", below(2000));
	if (key->kind == KEY_BYTES)
		return text_format("%u%s", below(2050), below(2) ? "KiB" : "G");
	if (key->kind == KEY_SIGNAL)
		return must(strdup(sigabbrev_np(1 + (int)below(31))));
	if (key_is_list(key))
		return must(strdup(rows[below(ROW_COUNT)].name));
	if (key->kind == KEY_DURATION || key->kind == KEY_PERIOD)
		return text_format("%u%s", below(2000), below(2) ? "ms" : "s");
	const char *word =
		key_word(key, below(key->kind == KEY_LEVEL ? LEVEL_LOCKSTEP : KEY_WORDS));

	return must(strdup(word ? word : ""));
}

static bool set_at_random(void)
{
	size_t count = 1;

	while (keys[count].name)
		count++;
	const struct key *key = &keys[below(count)];
	AUTO_FREE char *value = random_value(key);
	AUTO_FREE char *setting = text_format("%s.%s=%s", key->section, key->name, value);

	errors = (struct policy_errors){ 0 };
	return policy_set(&policy, setting, &errors);
}

static void whatever_is_accepted_survives(void **state)
{
	unsigned accepted = 0;
	struct error error;

	(void)state;
	for (unsigned round = 0; round < ROUNDS; round++) {
		start_afresh();
		for (unsigned i = 0; i < SETTINGS; i++)
			accepted += set_at_random();
		AUTO_FREE char *text = policy_to_text(&policy);

		if (!policy_from_text(&copy, text, &error))
			fail_msg("%s in\n%s", error.text, text);
		assert_memory_equal(&copy, &policy, sizeof(policy));
	}
	assert_true(accepted > ROUNDS * SETTINGS / 3);
}

static void assert_peer_refused(const char *text, const char *cause)
{
	assert_refused(policy_from_text(&copy, text, &errors.first), cause);
}

static void a_peer_is_not_trusted(void **state)
{
	(void)state;
	assert_peer_refused("include = nginx", "policy:1: \"include\" is not allowed");
	assert_peer_refused("[files]\nlocal = /a\033b", "control character");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whatever_is_accepted_survives),
		cmocka_unit_test(a_peer_is_not_trusted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
