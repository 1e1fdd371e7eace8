/* What the files of this folder share. */
#pragma once

#include "monitor/image/cpu.h"
#include "monitor/image/image.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"
#include "monitor/tasks/window.h"

#define LOADER_FILES_MAX 8
#define MODULES_MAX 512
#define STUB_AREAS_MAX 8
#define SITES_MAX 512

struct loader_file {
	bool open, is_shim, mapped, agreed;
	int fd;
};

struct image {
	struct range loader;
	bool started; /* Code outside the loader has made a call. */
	u64 next_code;
	unsigned module_count;
	struct range modules[MODULES_MAX];
	struct range stubs[STUB_AREAS_MAX]; /* The free part of each. */
	u64 sites[SITES_MAX];		    /* Those already patched, or found unfit. */
	struct loader_file loader_files[LOADER_FILES_MAX];
};

extern struct images {
	struct image_setup setup;
	bool started;
	u64 patched;
} images;

bool loader_open_shims(struct error *error);
void layout_add_module(struct process *process, u64 start, u64 size);

/* Executable room that a jump from that address can reach, or 0. */
u64 site_stub_space(struct task *task, u64 near, u64 reach, u64 size);

/* In arch/. Makes the site that the task has trapped at jump to ipmon, if that is safe. */
void patch_site(struct task *task, u64 function);
