#include "report/modules.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/backtrace.h"
#include "report/hex.h"

/* One line of /proc/PID/maps, or a run of them for one file. */
struct file_span {
	u64 start, end, offset;
	bool executable;
	char *path;
};

/* dwfl_standard_find_debuginfo() would go on to ask the servers in DEBUGINFOD_URLS. */
static Dwfl_Callbacks finders = {
	.find_elf = dwfl_linux_proc_find_elf,
	.find_debuginfo = dwfl_build_id_find_debuginfo,
};

static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			const char *file, const char *link, GElf_Word checksum, char **found)
{
	(void)module, (void)data, (void)name, (void)base;
	(void)file, (void)link, (void)checksum, (void)found;
	return -1;
}

void backtraces_hurry(void)
{
	finders.find_debuginfo = find_nothing;
}

/* The path points into the line. False unless a file on a disk is behind the mapping. */
static bool parse_mapping(char *line, struct file_span *mapping)
{
	char rights[5];
	int path = 0;

	line[strcspn(line, "\n")] = '\0';
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping->start,
		   &mapping->end, rights, &mapping->offset, &path) != 4)
		return false;
	mapping->executable = rights[2] == 'x';
	mapping->path = line + path;
	return line[path] == '/' && strncmp(mapping->path, "/memfd:", strlen("/memfd:")) != 0;
}

static void report_file(Dwfl *modules, struct file_span *file)
{
	if (file->executable)
		dwfl_report_module(modules, file->path, file->start, file->end);
	free(file->path);
}

/*
 * dwfl_linux_proc_report() would take dmvx's memfds and data files for modules, and would merge a
 * library with a neighbouring mapping of the same file.
 */
static void report_files(Dwfl *modules, FILE *maps)
{
	struct file_span file = { 0 }, next;
	AUTO_FREE char *line = NULL;
	size_t room = 0;
	u64 reached = 0; /* The offset in its file at which the last mapping ended. */

	while (getline(&line, &room, maps) > 0) {
		if (!parse_mapping(line, &next))
			continue;
		/* Some linkers start several segments in a file's first page. */
		bool goes_on =
			next.offset || (next.start == file.end && reached <= (u64)getpagesize());

		reached = next.offset + (next.end - next.start);
		if (file.path && goes_on && strcmp(file.path, next.path) == 0) {
			file.end = next.end;
			file.executable |= next.executable;
		} else {
			report_file(modules, &file);
			file = next;
			file.path = must(strdup(next.path));
		}
	}
	report_file(modules, &file);
}

Dwfl *modules_open(pid_t tid)
{
	AUTO_FREE char *path = text_format("/proc/%d/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	Dwfl *modules = must(dwfl_begin(&finders));

	if (maps)
		report_files(modules, maps);
	dwfl_report_end(modules, NULL, NULL);
	return modules;
}

Dwfl_Module *modules_find(Dwfl *modules, u64 address)
{
	Dwfl_Module *module = dwfl_addrmodule(modules, address);
	Dwarf_Addr start, end;

	/* libdw may answer with the module before a gap. */
	if (!dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL))
		return NULL;
	return address >= start && address < end ? module : NULL;
}

static char *copy(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

static void describe_module(Dmvx__Frame *frame, Dwfl_Module *module, u64 address)
{
	const unsigned char *id;
	Dwarf_Addr start, bias, id_address;

	frame->module = copy(dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL));
	/* Less the bias, it is the address that addr2line wants, in a fixed executable too. */
	frame->offset = address - (dwfl_module_getelf(module, &bias) ? bias : start);
	int id_size = dwfl_module_build_id(module, &id, &id_address);

	if (id_size > 0)
		frame->build_id = hex_encode(id, (size_t)id_size);
}

/* clang writes no index from addresses to units, without which older libdw finds no line. */
static Dwarf_Line *line_at(Dwfl_Module *module, u64 address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);

	if (unit && dwarf_haspc(unit, address - bias) > 0)
		return dwarf_getsrc_die(unit, address - bias);
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
		if (dwarf_haspc(unit, address - bias) > 0)
			return dwarf_getsrc_die(unit, address - bias);
	return NULL;
}

static void describe_source(Dmvx__Frame *frame, Dwfl_Module *module, u64 address)
{
	GElf_Off into;
	GElf_Sym symbol;
	int number = 0;
	const char *name = dwfl_module_addrinfo(module, address, &into, &symbol, NULL, NULL, NULL);
	Dwarf_Line *line = line_at(module, address);

	/* In a stripped file, the nearest symbol without a size is seldom the right one. */
	if (name && into < symbol.st_size) {
		frame->function = must(strndup(name, strcspn(name, "@")));
		frame->has_exported = frame->exported = GELF_ST_BIND(symbol.st_info) != STB_LOCAL;
	}
	dwarf_lineno(line, &number);
	frame->file = copy(dwarf_linesrc(line, NULL, NULL));
	frame->has_line = frame->file && number > 0;
	frame->line = (u32)number;
}

Dmvx__Frame *modules_describe(Dwfl *modules, u64 address)
{
	Dmvx__Frame *frame = must(malloc(sizeof(*frame)));
	Dwfl_Module *module = modules_find(modules, address);

	dmvx__frame__init(frame);
	frame->has_offset = true;
	frame->offset = address;
	if (module) {
		describe_module(frame, module, address);
		describe_source(frame, module, address);
	}
	return frame;
}
