#include <string.h>
#include <sys/stat.h>

#include "tests/unit/scratch.h"

#include "base/cleanup.h"
#include "connector/link/key.h"

#define SHORT "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1"
#define DIGITS SHORT "f"
#define CLEAN "dmvx-key-1 " DIGITS "\n"

static struct error error;
static struct link_key key;

static void put(const char *bytes, size_t size, mode_t mode)
{
	AUTO_FCLOSE FILE *file = must(fopen("key", "w"));

	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(chmod("key", mode), 0);
}

static void expect_example(void)
{
	key_wipe(&key);
	if (!key_read("key", &key, &error))
		fail_msg("%s", error.text);
	for (int i = 0; i < KEY_SIZE; i++)
		assert_int_equal(key.bytes[i], i);
}

static void expect_refusal(const char *file, const char *words)
{
	assert_false(key_read(file, &key, &error));
	if (!strstr(error.text, words) || strstr(error.text, "0a0b"))
		fail_msg("\"%s\" lacks \"%s\", or shows the key", error.text, words);
}

static void the_first_format_stays_readable(void **state)
{
	AUTO_FCLOSE FILE *fixture = must(fopen(SOURCE_DIR "/tests/fixtures/example.key", "r"));
	char text[128];

	(void)state;
	put(text, fread(text, 1, sizeof(text), fixture), 0600);
	expect_example();
}

static void untidy_copies_read_alike(void **state)
{
	static const char *const texts[] = {
		"dmvx-key-1 " DIGITS,
		"dmvx-key-1 " DIGITS "\r\n",
		"\xef\xbb\xbf" CLEAN,
		"\n  dmvx-key-1 \t " DIGITS "  \n\n",
		"DMVX-KEY-1 000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F\n",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		put(texts[i], strlen(texts[i]), 0600);
		expect_example();
	}
}

static void anything_else_is_refused_by_cause(void **state)
{
	static const char *const cases[][2] = {
		{ " \n", "is empty" },
		{ DIGITS, "does not start with" },
		{ "dmvx-key-2 " DIGITS, "version" },
		{ "dmvx-key-1", "64 hexadecimal digits" },
		{ "dmvx-key-1 0001", "64 hexadecimal digits" },
		{ "dmvx-key-1 " SHORT, "64 hexadecimal digits" },
		{ "dmvx-key-1 " SHORT "g", "64 hexadecimal digits" },
		{ "dmvx-key-1 " DIGITS "00", "64 hexadecimal digits" },
		{ CLEAN CLEAN, "more text" },
	};
	char huge[2000];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		put(cases[i][0], strlen(cases[i][0]), 0600);
		expect_refusal("key", cases[i][1]);
	}
	put(CLEAN "\0x", sizeof(CLEAN) + 1, 0600);
	expect_refusal("key", "binary or UTF-16");
	put(memset(huge, ' ', sizeof(huge)), sizeof(huge), 0600);
	expect_refusal("key", "too long");
	expect_refusal("missing", "cannot read key file missing: No such file");
	expect_refusal(".", "Is a directory");
}

static void only_owner_and_group_may_have_access(void **state)
{
	(void)state;
	put(CLEAN, strlen(CLEAN), 0640);
	expect_example();
	put(CLEAN, strlen(CLEAN), 0604);
	expect_refusal("key", "chmod o-rw key");
	put(CLEAN, strlen(CLEAN), 0602);
	expect_refusal("key", "chmod o-rw key");
}

static void new_keys_are_private_and_never_overwrite(void **state)
{
	struct link_key first, again;
	struct stat status;

	(void)state;
	umask(0);
	unlink("key");
	assert_true(key_generate("key", &error) && key_read("key", &first, &error));
	assert_int_equal(stat("key", &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	assert_false(key_generate("key", &error));
	assert_true(key_read("key", &again, &error));
	assert_memory_equal(&first, &again, sizeof(first));
	unlink("key");
	assert_true(key_generate("key", &error) && key_read("key", &again, &error));
	assert_memory_not_equal(&first, &again, sizeof(first));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_format_stays_readable),
		cmocka_unit_test(untidy_copies_read_alike),
		cmocka_unit_test(anything_else_is_refused_by_cause),
		cmocka_unit_test(only_owner_and_group_may_have_access),
		cmocka_unit_test(new_keys_are_private_and_never_overwrite),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
