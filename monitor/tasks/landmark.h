/*
 * A landmark names one moment in a task's own code, in terms that hold no address, so that every
 * variant can run to it: an instruction, a few values by which one visit to it is known, and a
 * number of further visits. The leader chooses it, and each follower seeks it. See docs/turns.md.
 */
#pragma once

#include "monitor/tasks/pursuit.h"
#include "monitor/tasks/snapshot.h"

/* Small numbers in and around the registers and in static data. Any other word is UNSEEN. */
#define SCENE_BLOCKS 256
#define SCENE_WORDS 2880
#define UNSEEN 0x80000000U

#define VISITS_TIME_MAX (1000 * MILLISECOND)

struct scene {
	u32 blocks[SCENE_BLOCKS]; /* Which parts of the executable's data it shows. */
	u32 words[SCENE_WORDS];
};

/* As the stream holds it. */
struct landmark {
	u64 offset; /* Of the instruction in its file, or else in its mapping. */
	u64 shape;
	u16 in_file;
	u16 tethers; /* The task keeps a breakpoint there: see flow/tether.c. */
	u32 repeats; /* The whole state comes round again, so any visit with these terms will do. */
	u64 seek_time; /* The most that a follower should spend on finding the first visit. */
	u64 patience;  /* And on finding the pass of an outer loop. */
	u64 visits, visits_time;
	u64 term_count;
	struct term terms[TERMS_MAX];
	u32 final_values[TERMS_MAX];
	struct scene first, final;
};

/* How many words the floating-point number has, of which that term is one. */
static inline u16 number_words(const struct term *term)
{
	return term->base < CPU_EXTENDED ? 3 : 2;
}

#define OBJECTIONS_MAX 28

/* A slow count differs between the variants by no more than this. */
#define NEAR_MAX 64U

enum finding_kind {
	FINDING_FOUND,
	FINDING_ASTRAY, /* It found the first visit, but the further ones led elsewhere. */
	FINDING_AHEAD,	/* A count shows that it is past the first visit, so it has not moved. */
	FINDING_PASSED, /* It met the terms in another scene, and has run on to learn why. */
	FINDING_MISSED,
	FINDING_DECLINED, /* The task has come to a call, or runs another build. */
};

/* A follower's answer. The objections are the words of the scene that kept it from finding one. */
struct finding {
	u32 ahead; /* By about how many times the landmark's further visits. */
	u32 lead;  /* For how long the leader must run at full speed to draw level. */
	u16 kind, objection_count;
	u16 objections[OBJECTIONS_MAX];
};

/* landmark-choose.c: the leader's side. */
#define POLLED_MAX 4

struct scout {
	struct pursuit pursuit;
	struct landmark landmark;
	u64 polled[POLLED_MAX]; /* Addresses that the loop reads and leaves alone, if it is short.
				 */
	bool is_short;
	bool has_climbed;     /* The trap stands just after a call. */
	bool polls_one_place; /* One of those is the same in each round. */
	s64 rear;	      /* By this task's clock, the furthest back that a follower may be. */
	u64 lead_at;	      /* And when it will be ahead of them all. */
	bool trusts_scene;    /* It has been seen to count the passes of a slow outer loop. */
	bool is_ahead;	      /* The landmark's first visit came after that. */
	u32 moving; /* A bit for each register that has differed between visits to this place. */
	bool is_cramped; /* Looking around has failed, as it does in a loop of private calls. */
	bool has_place;	 /* Otherwise the next attempt chooses a new instruction. */
};

/* Leaves the task at a landmark whose first visit was not repeated in at least that much time. */
bool landmark_choose(struct scout *scout, u64 quiet);

/* landmark-seek.c: a follower's side. */
bool landmark_is_valid(const struct landmark *landmark);

/*
 * If a term counts the visits, runs a task that stands at the trap to shortly before the first
 * visit, or that far beyond it. Gives what is left, which is negative if it is past that place, and
 * 0 if no term tells. Both are in multiples of the landmark's further visits.
 */
s64 landmark_approach(struct pursuit *pursuit, const struct landmark *landmark, u32 beyond);

/*
 * "more" is asked whenever time is up, and gives how much more to spend. Unless it "may_stay", the
 * task moves even if a count says that it is ahead.
 */
struct finding landmark_seek(struct pursuit *pursuit, const struct landmark *landmark,
			     bool may_stay, u64 (*more)(struct pursuit *pursuit));

/*
 * landmark-pass.c. For a finding with objections, which were made when the scene was "own". Says
 * whether the task has caught up with a slow count. If not, it completes the finding.
 */
bool landmark_find_pass(struct pursuit *pursuit, const struct landmark *landmark,
			const struct atlas *atlas, struct scene *own, struct finding *finding);

/* scene.c. What a moving register points to is left out: each variant has other things near it. */
void scene_take(struct scene *scene, const struct task *task, const struct atlas *atlas,
		u32 moving);

/* Shows this task in the same parts of the data. */
void scene_repaint(struct scene *scene, const struct task *task, const struct atlas *atlas);
bool scene_shows_count(const struct scene *one, const struct scene *next); /* Of the passes. */
u32 scene_distance(const struct scene *one, const struct scene *other, u16 word);

/* A word that is among the objections already need not be near to be one again. */
struct finding scene_compare(const struct scene *leaders, const struct scene *own,
			     const struct finding *earlier);
