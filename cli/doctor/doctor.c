/* dmvx doctor: says what would keep dmvx-run from working, and how to fix it. */
#include "cli/doctor/doctor.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "cli/commands.h"
#include "cli/options.h"

#define SEE_HELP "; see dmvx doctor --help"
#define SLOW_ROUND_TRIP_US 2000

static const char help[] =
	"Usage: dmvx doctor [--follower HOST[:PORT] --key FILE] [PROGRAM]\n"
	"Check that dmvx-run can work here, with that follower, and for PROGRAM.\n"
	"\n"
	"  --follower HOST[:PORT]  a dmvxd to try\n"
	"  --key FILE              the link's shared key\n"
	"  --help, --version\n"
	"\n"
	"Run it as the user, and in the sandbox, that the program will have. None of PROGRAM's\n"
	"code runs. The exit status is 1 if a check failed.";

static bool failed;

bool doctor_say(enum finding finding, const char *check, const char *format, ...)
{
	static const char *const labels[] = {
		[FINDING_OK] = "ok",
		[FINDING_WARNING] = "warning",
		[FINDING_UNCHECKED] = "unchecked",
		[FINDING_FAILED] = "FAILED",
	};
	struct error raw;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(raw.text, sizeof(raw.text), format, arguments);
	va_end(arguments);
	AUTO_FREE char *text = escape(raw.text, strlen(raw.text));

	printf("%-10s %-13s %s\n", labels[finding], check, text);
	fflush(stdout); /* The next check may take a while. */
	failed |= finding == FINDING_FAILED;
	return finding != FINDING_FAILED;
}

/* As the kernel measured it in the handshakes, so that dmvxd's own work is left out. */
static void check_round_trip(const struct link *link)
{
	struct tcp_info info;

	if (getsockopt(link_descriptor(link), IPPROTO_TCP, TCP_INFO, &info,
		       &(socklen_t){ sizeof(info) }))
		doctor_say(FINDING_UNCHECKED, "round-trip", "cannot read TCP_INFO: %m");
	else if (info.tcpi_rtt < SLOW_ROUND_TRIP_US)
		doctor_say(FINDING_OK, "round-trip", "%u us", info.tcpi_rtt);
	else
		doctor_say(FINDING_WARNING, "round-trip",
			   "%u us, which every lockstep call waits; use a nearer follower",
			   info.tcpi_rtt);
}

static struct link *connect_to(const struct patient *patient, enum transport transport,
			       struct error *error)
{
	return link_connect(patient->follower, patient->key_file, transport, DOCTOR_TIMEOUT_MS, 0,
			    error);
}

static bool check_link(const struct patient *patient)
{
	struct error error;
	struct link *link = connect_to(patient, TRANSPORT_TCP, &error);

	if (!link)
		return doctor_say(FINDING_FAILED, "follower", "%s", error.text);
	doctor_say(FINDING_OK, "follower", "%s accepts the key", link_name(link));
	check_round_trip(link);
	link_free(link);
	return true;
}

static void check_fabric(const struct patient *patient)
{
	struct error error;
	struct link *link = connect_to(patient, TRANSPORT_AUTO, &error);

	if (!link) {
		doctor_say(FINDING_FAILED, "fabric", "%s", error.text);
		return;
	}
	doctor_try_rdma(link);
	link_free(link);
}

static void examine(const struct patient *patient)
{
	bool works = doctor_check_host() && doctor_check_trial();
	const char *obstacle = "no PROGRAM was given";

	doctor_check_module();
	bool has_rdma = doctor_check_rdma();
	bool linked = patient->follower && check_link(patient);
	AUTO_FREE char *path =
		patient->program ? doctor_check_program(patient->program, &obstacle) : NULL;

	if (!patient->follower)
		return;
	if (!works || !linked || (patient->program && !path))
		doctor_say(FINDING_UNCHECKED, "builds", "fix what failed first");
	else if (obstacle)
		doctor_say(FINDING_UNCHECKED, "builds", "%s; dmvx-run compares them when it starts",
			   obstacle);
	else
		doctor_check_builds(patient, path);
	if (linked && has_rdma)
		check_fabric(patient);
}

static bool parse(int argc, char **argv, struct patient *patient, bool *wants_help)
{
	static const struct option options[] = {
		{ "follower", required_argument, NULL, 'f' },
		{ "key", required_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	optind = opterr = 0;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		const char **value = option == 'f' ? &patient->follower : &patient->key_file;

		if (option == 'h')
			return *wants_help = true;
		if (option == '?')
			options_complain_of_unknown(argv);
		else if (option == ':')
			complain("%s needs a value" SEE_HELP, argv[optind - 1]);
		else if (*value)
			complain("doctor tries one follower and key at a time" SEE_HELP);
		if (option == '?' || option == ':' || *value)
			return false;
		*value = optarg;
	}
	patient->program = argv[optind];
	if (argc - optind > 1)
		complain("unexpected argument %s" SEE_HELP, argv[optind + 1]);
	else if (!patient->follower != !patient->key_file)
		complain("--follower and --key go together" SEE_HELP);
	else
		return true;
	return false;
}

int command_doctor(int argc, char **argv)
{
	struct patient patient = { 0 };
	bool wants_help = false;

	if (!parse(argc, argv, &patient, &wants_help))
		return EXIT_USAGE;
	if (wants_help) {
		puts(help);
		return EXIT_SUCCESS;
	}
	signal(SIGCHLD, SIG_DFL); /* If it came ignored, the probes' statuses would be lost. */
	examine(&patient);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
