/* Two monitors in one process, which take turns to be "run". */
#include "tests/fuzz/mock.h"

#include <setjmp.h>

#include "policy/load.h"

#define FIRST_TID (1 << 30)
#define WINDOW 0x280000000000UL

struct variant leader, follower, *acting;

static struct policy policy;
static struct variant *loaded;
static jmp_buf *way_out;
static Dmvx__Control *heard[2]; /* A monitor that ends while it acts on one cannot free it. */

void choose_policy(u16 switches)
{
	static const char *const settings[] = {
		"monitor.output=held",
		"monitor.checking=relaxed",
		"monitor.level=none",
		"files.local=/l",
		"files.mirror=/m",
		"files.unchecked=/u",
		"replication.predict=no",
		"replication.on-mispredict=retry",
		"failure.on-divergence=detach",
		"failure.on-follower-loss=continue",
		"log.data=full",
		"log.data=none",
		"calls.deny=getpid,mkdirat",
		"diversity.builds=any",
	};

	policy_defaults(&policy);
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (switches >> i & 1)
			REQUIRE(policy_set(&policy, settings[i], &(struct policy_errors){ 0 }));
}

static void load(struct variant *variant)
{
	struct error error;

	if (loaded) {
		loaded->run = run;
		loaded->tasks = tasks;
		loaded->peer_list = peer_list;
	}
	run = variant->run;
	tasks = variant->tasks;
	peer_list = variant->peer_list;
	if (run.plan)
		run_hand_out(&error);
	loaded = variant;
}

static void start_task(struct variant *variant)
{
	struct error error;
	struct process *process = process_create(FIRST_TID + (pid_t)run.variant, NULL);
	struct task *task = task_create(process, process->pid, NULL);

	process->has_window = true;
	process->image = image_copy(NULL);
	process->executable = must(strdup("/program"));
	task->tracee.stopped = true;
	/* Both share one index of streams here, so each has its own number for theirs. */
	group_join(must(group_create(1 + run.variant, &error)), task, 0);
	variant->task = task;
}

void variant_start(struct variant *variant)
{
	static struct ev_loop *loop;
	struct error error;

	loop = loop ?: ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV);
	load(variant);
	run = (struct run){
		.role = variant == &follower ? &run_as_follower : &run_as_leader,
		.loop = loop,

		.log = must(log_open("log", "run", "program", NULL, &error)),
		.launched = true,
	};
	peer_list = (struct peer_list){ .names = { "first", "second" },
					.count = variant == &follower ? 1 : 2,
					.live = 1 };
	images.started = true;
	run_prepare(&policy, run.role->follower, 1);
	run.window = WINDOW;
	run_hand_out(&error);
	variant->ended = false;
	memset(variant->memory, 0, MEMORY_SIZE);
	variant->private = mmap(NULL, WINDOW_PRIVATE_SIZE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(variant->private != MAP_FAILED);
	start_task(variant);
}

static void forget_heard(void)
{
	dmvx__control__free_unpacked(heard[run.role->follower], NULL);
	heard[run.role->follower] = NULL;
}

void variant_stop(struct variant *variant)
{
	load(variant);
	while (process_next(NULL))
		process_destroy(process_next(NULL));
	while (group_next(NULL))
		group_destroy(group_next(NULL));
	forget_heard();
	log_close(run.log);
	free(run.plan);
	run.plan = NULL;
	free(variant->mail);
	variant->mail = NULL;
	munmap(variant->private, WINDOW_PRIVATE_SIZE);
}

void variant_do(struct variant *variant, void (*step)(void *), void *argument)
{
	struct variant *outer = acting;
	jmp_buf here, *outer_way = way_out;

	if (variant->ended)
		return;
	load(acting = variant);
	way_out = &here;
	if (!setjmp(here))
		step(argument);
	way_out = outer_way;
	if ((acting = outer))
		load(outer);
}

void variant_end(void)
{
	acting->ended = true;
	longjmp(*way_out, 1);
}

bool hear_message(unsigned peer, const u8 *bytes, size_t size)
{
	forget_heard();
	heard[run.role->follower] = dmvx__control__unpack(NULL, size, bytes);
	if (!heard[run.role->follower])
		return false;
	run.role->events->message(peer, heard[run.role->follower]);
	return true;
}

/* A monitor that ends leaves its memory to the kernel. */
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}
