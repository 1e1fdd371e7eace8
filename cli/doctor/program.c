/* What PROGRAM's own file says about it. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "cli/doctor/doctor.h"
#include "cli/run/find.h"

#define GLIBC_LOADER "ld-linux"

static bool has_glibc_loader(int fd, const Elf64_Ehdr *header)
{
	char loader[PATH_MAX] = "";
	Elf64_Phdr segment;

	for (u64 i = 0; i < header->e_phnum; i++) {
		off_t at = (off_t)(header->e_phoff + i * sizeof(segment));

		if (pread(fd, &segment, sizeof(segment), at) != sizeof(segment))
			break;
		if (segment.p_type == PT_INTERP)
			return pread(fd, loader, sizeof(loader) - 1, (off_t)segment.p_offset) > 0 &&
			       !strncmp(basename(loader), GLIBC_LOADER, strlen(GLIBC_LOADER));
	}
	return false;
}

/* For such a file the loader may ignore its environment, and so run the program. */
static bool is_privileged(int fd)
{
	struct stat status;

	return fstat(fd, &status) || status.st_mode & (S_ISUID | S_ISGID) ||
	       fgetxattr(fd, "security.capability", NULL, 0) >= 0;
}

static const char *obstacle_to_loading(int fd, const Elf64_Ehdr *header)
{
	if (!has_glibc_loader(fd, header))
		return "a program without glibc's loader cannot be loaded without running it";
	if (is_privileged(fd))
		return "a program with set-id bits or capabilities cannot be loaded without "
		       "running it";
	return NULL;
}

static bool check_file(const char *path, const char **obstacle)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header = { 0 };

	if (fd < 0 || read(fd, &header, sizeof(header)) < 0)
		return doctor_say(FINDING_FAILED, "program", "cannot read %s: %m; make it readable",
				  path);
	if (!memcmp(header.e_ident, "#!", 2)) {
		*obstacle = "the program is a script";
		return doctor_say(FINDING_UNCHECKED, "program",
				  "%s is a script; give its interpreter as PROGRAM", path);
	}
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return doctor_say(FINDING_FAILED, "program",
				  "%s is not a 64-bit ELF program; use a 64-bit build", path);
	*obstacle = obstacle_to_loading(fd, &header);
	if (header.e_type == ET_DYN)
		return doctor_say(FINDING_OK, "program", "%s is PIE", path);
	return doctor_say(FINDING_WARNING, "program",
			  "%s is not PIE, so its code has the same addresses in every variant; "
			  "build it with -fPIE -pie",
			  path);
}

char *doctor_check_program(const char *name, const char **obstacle)
{
	AUTO_FREE char *found = NULL;
	struct error error;

	if (run_find(name, &found, &error)) {
		doctor_say(FINDING_FAILED, "program", "%s; give the path of an executable file",
			   error.text);
		return NULL;
	}
	/* Absolute, so that it cannot be taken for an option. */
	char *path = realpath(found, NULL);

	if (!path)
		doctor_say(FINDING_FAILED, "program", "cannot resolve %s: %m", found);
	else if (check_file(path, obstacle))
		return path;
	free(path);
	return NULL;
}
