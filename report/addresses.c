/* Recognises leaked pointers. Offsets below zero wrap to ones that no output holds. */
#include <ctype.h>

#include "proto/zones.h"
#include "report/evidence.h"

#define ADDRESS_BYTES 6
#define ADDRESS_DIGITS 12
#define RANDOMISED_MASK 0xfffffff000ULL
#define PAGE_OFFSET_MASK 0xfff
#define SEARCH_MAX (64 * KIB)

static bool is_address(u64 value)
{
	return value >= 1ULL << 36 && value < 1ULL << 47;
}

static bool is_code_address(u64 value)
{
	return value >= CODE_AREA && value < CODE_AREA_END;
}

/* Where Linux and dmvx put heaps, stacks and mappings. */
static bool is_usual_address(u64 value)
{
	u64 top = value >> 40;

	return top >= 0x55 && top <= 0x7f;
}

/* The little-endian address at an offset, or 0. Clears "text" unless it may be a short string. */
static u64 binary_address(const struct output *output, u64 offset, unsigned width, bool *text)
{
	u64 value = 0;

	for (unsigned i = 0; i < width; i++) {
		int byte = output_byte(output, offset + i);

		if (byte < 0)
			return 0;
		value |= (u64)byte << 8 * i;
		*text &= is_text(byte) || (byte == 0 && i >= ADDRESS_BYTES - 1);
	}
	return is_address(value) ? value : 0;
}

static enum leak leak_of(u64 first, u64 second)
{
	if (!first || !second || first == second)
		return LEAK_NONE;
	return is_code_address(first) && is_code_address(second) ? LEAK_CODE : LEAK_DATA;
}

/* One address in twenty reads as text by chance, so it takes both to rule out a leak. */
static enum leak words_differ(const struct output *a, const struct output *b, u64 offset)
{
	bool text = true;
	u64 first = binary_address(a, offset, sizeof(u64), &text);
	u64 second = binary_address(b, offset, sizeof(u64), &text);

	return text ? LEAK_NONE : leak_of(first, second);
}

/* A random word that follows some binary fields would otherwise pass for the top of an address. */
static bool difference_goes_on(const struct output *a, const struct output *b, u64 offset)
{
	for (u64 at = offset; at < offset + 3; at++) {
		int first = output_byte(a, at), second = output_byte(b, at);

		if (first != second && first >= 0 && second >= 0)
			return true;
	}
	return false;
}

/* "%s" stops at a pointer's two zero bytes. Without them it takes more to be convincing. */
static enum leak cut_words_differ(const struct output *a, const struct output *b, u64 offset)
{
	bool text = true;
	u64 first = binary_address(a, offset, ADDRESS_BYTES, &text);
	u64 second = binary_address(b, offset, ADDRESS_BYTES, &text);
	bool same_place_in_page = !((first ^ second) & PAGE_OFFSET_MASK);

	if (text || difference_goes_on(a, b, offset + ADDRESS_BYTES))
		return LEAK_NONE;
	/* Variants place things at random, so real addresses differ in more than their top byte. */
	if ((first ^ second) & RANDOMISED_MASK &&
	    (same_place_in_page || (is_usual_address(first) && is_usual_address(second))))
		return leak_of(first, second);
	return LEAK_NONE;
}

/* The address that is printed in hexadecimal around an offset, or 0. */
static u64 printed_address(const struct output *output, u64 offset)
{
	u64 start = offset, value = 0, digits = 0;
	bool letters = false;

	if (!isxdigit(output_byte(output, offset)))
		return 0;
	while (isxdigit(output_byte(output, start - 1)))
		start--;
	for (int c; isxdigit(c = output_byte(output, start + digits)); digits++) {
		value = value << 4 | (u64)(isdigit(c) ? c - '0' : tolower(c) - 'a' + 10);
		letters |= !isdigit(c);
	}
	if (digits > 2 * sizeof(u64) || !is_address(value))
		return 0;
	bool has_prefix = tolower(output_byte(output, start - 1)) == 'x';

	return has_prefix || (digits >= ADDRESS_DIGITS && letters) ? value : 0;
}

static enum leak printed_differ(const struct output *a, const struct output *b, u64 offset)
{
	return leak_of(printed_address(a, offset), printed_address(b, offset));
}

static enum leak worse(enum leak one, enum leak other)
{
	return one > other ? one : other;
}

enum leak addresses_differ(const struct output *a, const struct output *b, u64 offset)
{
	enum leak leak = printed_differ(a, b, offset);

	for (u64 back = 0; back < ADDRESS_BYTES; back++)
		leak = worse(leak, worse(words_differ(a, b, offset - back),
					 cut_words_differ(a, b, offset - back)));
	/* An over-read may pass other garbage, such as a canary, before it meets a pointer. */
	for (u64 at = offset; at < smaller(a->end, offset + SEARCH_MAX); at++) {
		leak = worse(leak, words_differ(a, b, at));
		if (leak && !isxdigit(output_byte(a, at - 1)))
			leak = worse(leak, printed_differ(a, b, at));
	}
	return leak;
}
