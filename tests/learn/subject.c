/* A program to learn from. Its arguments are steps, each a name and one operand, done in order. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static long times = 1;

static int check(long result)
{
	if (result < 0)
		err(3, "a step failed");
	return (int)result;
}

static int listener;

static void start_listening(const char *unused)
{
	(void)unused;
	listener = check(socket(AF_INET, SOCK_STREAM, 0));
	check(listen(listener, 1));
}

/* Over TCP, since what stays in a socket pair of the run's own is no output. */
static int open_connection(void)
{
	struct sockaddr_in address = { 0 };
	socklen_t size = sizeof(address);
	int fd = check(socket(AF_INET, SOCK_STREAM, 0));

	start_listening(NULL);
	check(getsockname(listener, (struct sockaddr *)&address, &size));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	check(connect(fd, (struct sockaddr *)&address, size));
	return fd;
}

static int open_log(const char *path)
{
	if (!strcmp(path, "stderr"))
		return STDERR_FILENO;
	if (!strcmp(path, "socket"))
		return open_connection();
	return strcmp(path, "-") ? check(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600)) : 1;
}

static void repeat(const char *count)
{
	times = strtol(count, NULL, 10);
}

static void read_file(const char *path)
{
	static char bytes[65536];

	for (long i = 0; i < times; i++) {
		int fd = check(open(path, O_RDONLY));

		while (check(read(fd, bytes, sizeof(bytes))))
			;
		close(fd);
	}
}

static void write_file(const char *path)
{
	int fd = open_log(path);

	for (long i = 0; i < times; i++)
		check(write(fd, "x", 1));
}

static void stat_file(const char *path)
{
	for (long i = 0; i < times; i++)
		check(access(path, F_OK));
}

static void remove_file(const char *path)
{
	check(remove(path));
}

static void move_here(const char *path)
{
	check(rename("/var/www/moved", path));
}

static void ask_id(const char *unused)
{
	(void)unused;
	for (long i = 0; i < times; i++)
		getppid();
}

/* With read and write, whose level depends on the descriptor. */
static void use_socket(const char *direction)
{
	static char bytes[4096];
	int ends[2];

	check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	check(write(ends[0], bytes, sizeof(bytes)));
	for (long i = 0; i < times; i++) {
		if (!strcmp(direction, "rw"))
			check(write(ends[0], bytes, 1));
		check(read(ends[1], bytes, direction[1] == 'w' ? sizeof(bytes) : 1));
	}
}

static void fill_folders(const char *above)
{
	char path[4096];

	for (long i = 0; i < times; i++) {
		snprintf(path, sizeof(path), "%s/%ld/file", above, i);
		close(check(open(path, O_RDONLY)));
	}
}

static void print_pointer(const char *path)
{
	/* Of a fixed width, or the lengths might differ as well. */
	dprintf(open_log(path), "caf\u00e9 at %#014lx\n", (unsigned long)&path);
}

static void print_code_pointer(const char *path)
{
	dprintf(open_log(path), "at %#014lx\n", (unsigned long)print_pointer);
}

static void dump_pointer(const char *path)
{
	check(write(open_log(path), &path, sizeof(path)));
}

/* As in the lock file of a database, which its group may use too. */
static void store_pointer(const char *path)
{
	int fd = check(open(path, O_RDWR | O_CREAT, 0660));

	check(ftruncate(fd, sizeof(path)));
	const char **stored = mmap(NULL, sizeof(path), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	check((long)stored);
	*stored = path;
}

/* Too little of an address to be known for one, and with bits that no layout but same-data shares.
 */
static void dump_middle(const char *path)
{
	unsigned middle = (unsigned)((unsigned long)&path >> 16) | 0x80808080;

	check(write(open_log(path), &middle, sizeof(middle)));
}

/* A binary packet with letters that the low bits of an address have seeded. */
static void send_challenge(const char *unused)
{
	char packet[16] = { 0 };

	srandom((unsigned)(unsigned long)&unused);
	for (size_t i = 4; i < sizeof(packet); i++)
		packet[i] = (char)('g' + random() % 20);
	check(write(open_connection(), packet, sizeof(packet)));
}

static void seek_by_address(const char *path)
{
	lseek(open_log(path), (off_t)((unsigned long)&path >> 12), SEEK_SET);
}

/* The first follower's code lies in the terabyte with this number. */
static void crash_follower(const char *unused)
{
	(void)unused;
	if ((unsigned long)&crash_follower >> 40 == 0x21)
		__builtin_trap();
}

static void crash(const char *unused)
{
	(void)unused;
	abort();
}

static void unmap_buffer(const char *unused)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	(void)unused;
	while (maps && fgets(line, sizeof(line), maps))
		if (strstr(line, "dmvx-buffer"))
			munmap((void *)strtoul(line, NULL, 16), 4096);
}

static void fork_child(const char *memory)
{
	int flags = MAP_ANONYMOUS | (strcmp(memory, "shared") ? MAP_PRIVATE : MAP_SHARED);

	/* Processes that share code always take turns. */
	check((long)mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0));
	if (!check(fork()))
		_exit(0);
	wait(NULL);
}

static const struct step {
	const char *name;
	void (*run)(const char *operand);
} steps[] = {
	{ "times", repeat },
	{ "read", read_file },
	{ "write", write_file },
	{ "stat", stat_file },
	{ "remove", remove_file },
	{ "move", move_here },
	{ "id", ask_id },
	{ "socket", use_socket },
	{ "folders", fill_folders },
	{ "print", print_pointer },
	{ "print-code", print_code_pointer },
	{ "dump", dump_pointer },
	{ "store", store_pointer },
	{ "dump-middle", dump_middle },
	{ "challenge", send_challenge },
	{ "listen", start_listening },
	{ "seek", seek_by_address },
	{ "crash-follower", crash_follower },
	{ "crash", crash },
	{ "unmap", unmap_buffer },
	{ "fork", fork_child },
	{ 0 },
};

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, argv[i]) != 0)
			step++;
		if (!step->name)
			errx(3, "unknown step %s", argv[i]);
		step->run(argv[i + 1]);
	}
	return 0;
}
