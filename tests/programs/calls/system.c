/* What a process can learn about itself and its host. What is printed must be as natively. */
#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>

#include "tests/programs/check.h"

CASE(clocks)
{
	int64_t before = monotonic_nanoseconds();
	struct timespec used, resolution;
	struct timeval day;
	struct tms ticks;
	time_t seconds;

	CHECK(time(&seconds) > 0 && gettimeofday(&day, NULL) == 0 && times(&ticks) != -1);
	OK(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used));
	OK(clock_getres(CLOCK_REALTIME, &resolution));
	nap(2);
	CHECK(monotonic_nanoseconds() - before >= 2000000);
	CONSUME(before);
	CONSUME(seconds);
	CONSUME(day);
	CONSUME(ticks);
	CONSUME(used);
	CONSUME(resolution);
}

CASE(randomness)
{
	char bytes[3][256];

	CHECK(getrandom(bytes[0], 256, 0) == 256);
	CHECK(read(OK(open("/dev/urandom", O_RDONLY)), bytes[1], 256) == 256);
	arc4random_buf(bytes[2], 256);
	CHECK(memcmp(bytes[0], bytes[1], 256) != 0);
	CONSUME(bytes);
}

CASE(host)
{
	struct utsname names = { 0 };
	struct sysinfo info = { 0 };
	cpu_set_t cpus = { 0 };
	int cpu = OK(sched_getcpu());

	OK(uname(&names));
	OK(sysinfo(&info));
	OK(sched_getaffinity(0, sizeof(cpus), &cpus));
	printf("%s %s %d\n", names.nodename, names.release, CPU_COUNT(&cpus));
	CONSUME(names);
	CONSUME(info);
	CONSUME(cpu);
}

CASE(identity)
{
	FILE *stat = fopen("/proc/self/stat", "re");
	char line[1024], name[16] = "";

	CHECK(stat && fgets(line, sizeof(line), stat) && fclose(stat) == 0);
	consume(line, strcspn(line, ")"));
	CHECK(strtol(line, NULL, 10) == getpid() && gettid() == getpid());
	OK(prctl(PR_GET_NAME, name));
	printf("%s %d", name, getuid());
	printf(" %d", getegid());
	printf(" %d", getgroups(0, NULL));
	printf(" %o\n", umask(0));
}

CASE(limits)
{
	struct rlimit limit;
	struct rusage usage = { 0 };

	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		OK(getrlimit(resource, &limit));
		printf("%ju %ju\n", (uintmax_t)limit.rlim_cur, (uintmax_t)limit.rlim_max);
	}
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }));
	while (dup(0) >= 0)
		;
	CHECK(errno == EMFILE && fcntl(15, F_GETFD) >= 0);
	OK(getrusage(RUSAGE_SELF, &usage));
	CONSUME(usage);
}

static void print_file(const char *path)
{
	int fd = OK(open(path, O_RDONLY));
	char bytes[512];
	size_t size;

	while ((size = OK(read(fd, bytes, sizeof(bytes)))))
		CHECK(fwrite(bytes, 1, size, stdout) == size);
}

CASE(environment)
{
	for (char **entry = environ; *entry; entry++)
		puts(*entry);
	print_file("/proc/self/environ");
	print_file("/proc/self/cmdline");
}

CASE(own_executable)
{
	char path[PATH_MAX] = "";

	OK(readlink("/proc/self/exe", path, sizeof(path) - 1));
	printf("%s %s\n", path, (const char *)getauxval(AT_EXECFN));
	expect_text(OK(open("/proc/self/exe", O_RDONLY)), "\177ELF");
}

CASE(dlopen)
{
	for (int i = 0; i < 2; i++) {
		void *library = dlopen("libm.so.6", RTLD_NOW);

		CHECK(library);
		double (*root)(double) = dlsym(library, "sqrt");

		CHECK(root && root(49) == 7 && dlclose(library) == 0);
	}
	CHECK(!dlopen("./missing.so", RTLD_NOW));
	puts(dlerror());
}
