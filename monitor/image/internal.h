/* What the files of this folder share. */
#pragma once

#include <sys/prctl.h>

#include "monitor/image/cpu.h"
#include "monitor/image/elf.h"
#include "monitor/image/image.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"
#include "monitor/tasks/maps.h"
#include "monitor/tasks/window.h"

#define LOADER_FILES_MAX 8
#define MODULES_MAX 512
#define STUB_AREAS_MAX 8
#define STUB_AREA_SIZE PAGE_SIZE_MAX
#define SITES_MAX 512
#define RUNTIMES_MAX 4
#define AUXILIARY_MAX 64
#define STACK_GAP_MAX (8 * KIB)

struct loader_file {
	bool open, is_shim, mapped, agreed;
	int fd;
	u64 name; /* A digest of its path. */
};

/* A sanitizer's runtime, and where its file is mapped. */
struct placed_runtime {
	const struct runtime *runtime;
	u64 start;
};

struct image {
	struct range loader, libc; /* The interpreter is one or the other. */
	bool started;		   /* Code outside the loader has made a call. */
	bool counter_is_free; /* Only the loader has run, and it may read the counter itself. */
	u32 exec;	      /* The stream that its exec began. */
	u64 draws; /* How many numbers the placing of its code has taken from the seed. */
	u64 first_code, next_code; /* Of its libraries. */
	u64 next_low;
	struct range executable; /* With room for its stubs. */
	bool same_low; /* Its mappings in the lowest 2 GiB must agree with the other variants'. */
	struct {
		u64 entry, bytes; /* No entry once they are settled. */
	} own_random;
	u64 module_count;
	struct range modules[MODULES_MAX];
	struct range stubs[STUB_AREAS_MAX]; /* The free part of each. */
	u64 sites[SITES_MAX];		    /* Those already patched, or found unfit. */
	bool has_caught_up; /* With the sites that its executable is known to use. */
	u64 cpu_answers;    /* Where its loader's stubs find them, or 0. */
	struct loader_file loader_files[LOADER_FILES_MAX];
	bool is_other_build; /* It is the one that --follower-exec names. */
	unsigned runtime_count;
	struct placed_runtime runtimes[RUNTIMES_MAX];
	int runtime_fd; /* The one file that they have open, or negative. */
};

extern struct images {
	struct image_setup setup;
	bool started;
	u64 patched;
} images;

/* Where an image's data lies. */
struct data_layout {
	bool agrees;	     /* With the other variants', at least in its offsets. */
	u64 stack, mappings; /* Both grow down from there. */
	u64 stack_gap, heap;
};

/* What the kernel has set up for a new image. */
struct start {
	size_t words; /* On the stack before the auxiliary vector. */
	size_t count;
	Elf64_auxv_t auxiliary[AUXILIARY_MAX];
	struct mapping stack;
	struct prctl_mm_map map;
};

struct random_bytes {
	u64 common[2], own[2];
};

/* image.c. The first follows "counter_is_free", and the second ends that. */
void image_set_counter(struct task *task);
void image_trap_counter(struct task *task);

/* random-bytes.c. True at the one call with which libc shows that it has taken its canary. */
bool random_bytes_settle(struct task *task);
void random_bytes_draw(const struct image *image, struct random_bytes *bytes);

/* zones.c */
u64 layout_place_code(struct process *process, u64 size, u64 alignment);
u64 zone_place_low(struct image *image, u64 size);
u64 zone_place_executable(struct process *process, u64 size, u64 alignment);
struct data_layout zone_place_data(u32 exec, const char *executable);

/* stack.c. An entry that the kernel did not give reads as 0, and writing it changes nothing. */
u64 *auxiliary(struct start *start, u64 type);
bool stack_read(const struct task *task, struct start *start);
bool stack_move(struct task *task, struct start *start, const struct data_layout *layout,
		const char *name);

/* bases.c */
bool bases_start(struct error *error);
bool bases_read(const struct task *task, struct prctl_mm_map *map);
void bases_write(struct task *task, struct start *start);
void bases_set_mappings(struct task *task, const struct data_layout *layout);

bool loader_open_shims(struct error *error);
void layout_add_module(struct process *process, u64 start, u64 size);

/* True the first time, as long as there is room to note it. */
bool site_note(struct image *image, u64 site);

/* Executable room that a jump from that address can reach, or 0. */
u64 site_stub_space(struct task *task, u64 near, u64 reach, u64 size);

/* functions.c. They give NULL or 0 if there is none. */
const struct range *module_of(const struct image *image, u64 address);
u64 function_start(struct task *task, u64 address);

/* known-sites.c */
void known_sites_add(const struct process *process, u64 address);
void known_sites_visit(struct task *task, void (*visit)(struct task *task, u64 address));

/* In arch/. Makes the call that ends at that site jump to ipmon, if that is safe. */
bool patch_site(struct task *task, u64 function, u64 site);
