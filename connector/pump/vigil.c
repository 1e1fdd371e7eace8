#include "connector/pump/vigil.h"

#define SKIPS_MAX 64

/* No turn of the loop takes this long, so something else has had the core. */
#define PREEMPTED_US 60
#define PAUSE_FACTOR 20
#define PAUSE_MAX_US 100000

void vigil_begin(struct vigil *vigil, u64 now)
{
	bool is_frequent = now - vigil->ordered < VIGIL_APART_US;

	vigil->ordered = now;
	if (vigil->end || !is_frequent || now < vigil->not_before)
		return;
	if (vigil->skips_left) {
		vigil->skips_left--;
		return;
	}
	vigil->looked = now;
	vigil->end = now + VIGIL_US;
}

/* The longer another task needed the core, the longer it is left alone. */
static void look(struct vigil *vigil, u64 now)
{
	u64 absent = now - vigil->looked;

	vigil->looked = now;
	if (absent <= PREEMPTED_US)
		return;
	vigil->not_before = now + smaller(absent * PAUSE_FACTOR, PAUSE_MAX_US);
	vigil->end = 0;
}

bool vigil_goes_on(struct vigil *vigil, u64 now)
{
	if (vigil->end)
		look(vigil, now);
	if (vigil->end && now >= vigil->end) {
		vigil->skips_left = vigil->skips =
			(unsigned)smaller(4 * vigil->skips + 1, SKIPS_MAX);
		vigil->end = 0;
	}
	return vigil->end;
}

void vigil_answered(struct vigil *vigil, u64 now)
{
	if (!vigil->end)
		return;
	look(vigil, now);
	vigil->skips_left = vigil->skips /= 2;
	vigil->end = 0;
}
