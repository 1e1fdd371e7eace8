/*
 * A landmark's terms are those values that the leader saw changing. An outer loop may count so
 * slowly that it saw no change, and then only the scene tells one pass of that loop from the next.
 */
#include "monitor/tasks/landmark.h"

#define STACK_WORDS 256 /* These are 64-bit words, and the scene holds their halves. */
#define POINTEE_WORDS 8
#define BLOCK_WORDS 4
#define BLOCK_SIZE (BLOCK_WORDS * sizeof(u64))
#define DATA_SIZE_MAX (4 * MIB)

#define SMALL_MAX (1 << 24)

/* What differs by a multiple of this is taken for something that was computed from an address. */
#define ALIGNMENT 16

_Static_assert(2 * (CPU_PC * (1 + POINTEE_WORDS) + STACK_WORDS + STACK_BELOW / 8 +
		    SCENE_BLOCKS * BLOCK_WORDS) ==
		       SCENE_WORDS,
	       "the scene holds all of them");

struct painter {
	u32 *next;
	const struct task *task;
	const struct atlas *atlas;
};

static u32 seen(const struct atlas *atlas, u64 word, unsigned half)
{
	s32 value = (s32)(word >> 32 * half);

	return value > -SMALL_MAX && value < SMALL_MAX && !atlas_shows_address(atlas, word, half)
		       ? (u32)value
		       : UNSEEN;
}

static void put_word(struct painter *painter, u64 word)
{
	for (unsigned half = 0; half < 2; half++)
		*painter->next++ = seen(painter->atlas, word, half);
}

/* Only as far as the mapping goes, since each variant may have another after it. */
static void put_memory(struct painter *painter, u64 from, u64 end, size_t count)
{
	static u64 words[STACK_WORDS + STACK_BELOW / 8];
	size_t readable = end > from ? smaller(count, (end - from) / sizeof(u64)) : 0;

	if (!task_read(painter->task, words, from, readable * sizeof(u64)))
		readable = 0;
	for (size_t i = 0; i < count; i++)
		put_word(painter, i < readable ? words[i] : (u64)UNSEEN << 32 | UNSEEN);
}

/* A register that points into a module is most often left over from the start. */
static void put_pointee(struct painter *painter, u64 pointer, size_t count)
{
	const struct mapping *mapping = atlas_find(painter->atlas, pointer);
	bool is_data = mapping && mapping->writable && !atlas_is_static(painter->atlas, pointer);

	put_memory(painter, pointer, is_data ? mapping->range.end : 0, count);
}

static struct range static_data(const struct task *task, const struct atlas *atlas)
{
	const char *executable = task->process->executable;

	for (const struct mapping *at = atlas->mappings; at < atlas->mappings + atlas->count; at++)
		if (at->writable && executable && !strcmp(at->name, executable))
			return (struct range){ at->range.start,
					       atlas_module(atlas, at->range.start).end };
	return (struct range){ 0 };
}

static bool holds_count(const struct atlas *atlas, const u64 *block)
{
	for (unsigned i = 0; i < 2 * BLOCK_WORDS; i++)
		if (seen(atlas, block[i / 2], i % 2) & ~UNSEEN)
			return true;
	return false;
}

/* The first ones that hold a small number other than zero, and that many others. Gives how many. */
static size_t choose_blocks(struct scene *scene, const struct task *task, const struct atlas *atlas,
			    size_t others)
{
	struct range data = static_data(task, atlas);
	u64 size = smaller(data.end - data.start, DATA_SIZE_MAX), words[512];
	size_t count = 0;

	memset(scene->blocks, 0, sizeof(scene->blocks));
	for (u64 at = 0; at < size && count < SCENE_BLOCKS &&
			 task_read(task, words, data.start + at, sizeof(words));
	     at += sizeof(words)) {
		for (size_t i = 0; i < COUNT_OF(words) && count < SCENE_BLOCKS; i += BLOCK_WORDS) {
			bool is_other = !holds_count(atlas, &words[i]);

			if (is_other && !others)
				continue;
			others -= is_other;
			scene->blocks[count++] = (u32)(at / BLOCK_SIZE + i / BLOCK_WORDS);
		}
	}
	return count;
}

static void paint(struct scene *scene, const struct task *task, const struct atlas *atlas,
		  u32 moving)
{
	struct painter painter = { scene->words, task, atlas };
	struct range data = static_data(task, atlas);
	struct cpu_state cpu;

	cpu_state_get(&task->tracee, &cpu);
	for (unsigned i = 0; i < CPU_PC; i++) {
		put_word(&painter, i == CPU_CALL_FLAGS ? UNSEEN : cpu.general[i]);
		put_pointee(&painter, moving >> i & 1 ? 0 : cpu.general[i], POINTEE_WORDS);
	}
	put_pointee(&painter, cpu.general[CPU_SP] - STACK_BELOW,
		    STACK_BELOW / sizeof(u64) + STACK_WORDS);
	for (size_t i = 0; i < SCENE_BLOCKS; i++)
		put_memory(&painter, data.start + scene->blocks[i] * BLOCK_SIZE,
			   !i || scene->blocks[i] ? data.end : 0, BLOCK_WORDS);
}

void scene_take(struct scene *scene, const struct task *task, const struct atlas *atlas, u32 moving)
{
	size_t count = choose_blocks(scene, task, atlas, 0);

	/* A count may still be zero here, and no longer in a follower. */
	if (count < SCENE_BLOCKS)
		choose_blocks(scene, task, atlas, SCENE_BLOCKS - count);
	paint(scene, task, atlas, moving);
}

void scene_repaint(struct scene *scene, const struct task *task, const struct atlas *atlas)
{
	paint(scene, task, atlas, 0);
}

u32 scene_distance(const struct scene *one, const struct scene *other, u16 word)
{
	return (u32)smaller(one->words[word] - other->words[word],
			    other->words[word] - one->words[word]);
}

/* What a register points to is less likely to be a count than a mark of an allocator's. */
bool scene_shows_count(const struct scene *one, const struct scene *next)
{
	const unsigned for_each = 2 * (1 + POINTEE_WORDS);
	bool is_alike = !memcmp(one->blocks, next->blocks, sizeof(one->blocks));
	u16 count = is_alike ? SCENE_WORDS : SCENE_WORDS - 2 * SCENE_BLOCKS * BLOCK_WORDS;

	for (u16 i = 0; i < count; i++)
		if ((i >= CPU_PC * for_each || !(i % for_each)) &&
		    scene_distance(one, next, i) == 1)
			return true;
	return false;
}

static bool has_objected(const struct finding *finding, u16 word)
{
	for (size_t i = 0; i < finding->objection_count; i++)
		if (finding->objections[i] == word)
			return true;
	return false;
}

struct finding scene_compare(const struct scene *leaders, const struct scene *own,
			     const struct finding *earlier)
{
	struct finding finding = { .kind = FINDING_FOUND };

	for (u16 i = 0; i < SCENE_WORDS && finding.objection_count < OBJECTIONS_MAX; i++) {
		u64 distance = scene_distance(leaders, own, i);

		if (distance && distance <= NEAR_MAX &&
		    (distance % ALIGNMENT || has_objected(earlier, i))) {
			finding.kind = FINDING_MISSED;
			finding.objections[finding.objection_count++] = i;
		}
	}
	return finding;
}
