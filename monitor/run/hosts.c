/* What the hosts of one run have in common. Followers say what they have; the leader decides. */
#include "monitor/image/cpu.h"
#include "monitor/image/arbiter.h"
#include "monitor/run/internal.h"
#include "monitor/run/sharing.h"

static bool hides_features, pages_differ;

void hosts_describe_own(void)
{
	cpu_features(run.features);
	hides_features = cpu_can_hide_features();
}

void hosts_send_own(bool with_seed)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Welcome welcome = DMVX__WELCOME__INIT;

	welcome.features = run.features;
	welcome.n_features = ARCH_FEATURE_WORDS;
	welcome.hides_features = hides_features;
	welcome.isa = DMVX_ISA;
	welcome.page_size = (u32)page_size();
	MESSAGE_SET(&welcome, uses_module, arbiter_is_module());
	if (with_seed)
		MESSAGE_SET(&welcome, seed,
			    ((ProtobufCBinaryData){ SEED_SIZE, run.seeds.own.bytes }));
	message.body_case = DMVX__CONTROL__BODY_WELCOME;
	message.welcome = &welcome;
	peers_send(&message);
}

static void share_features(const char *isa, const u32 *features, size_t count)
{
	for (size_t i = 0; !strcmp(isa, DMVX_ISA) && i < smaller(count, ARCH_FEATURE_WORDS); i++)
		run.features[i] &= features[i];
}

static void note_page_size(u32 size)
{
	run.plan->granule =
		(u32)smaller(larger(larger(run.plan->granule, size), page_size()), PAGE_SIZE_MAX);
}

void hosts_add(const Dmvx__Welcome *welcome)
{
	hides_features &= welcome->hides_features;
	share_features(welcome->isa, welcome->features, welcome->n_features);
	if (strcmp(welcome->isa, DMVX_ISA) != 0)
		run.plan->mixed_isas = run.plan->any_builds = true;
	sharing_add_host(welcome);
	pages_differ |= welcome->page_size != page_size();
	/* A length may be the size of a structure too. */
	if (pages_differ || run.plan->mixed_isas)
		note_page_size(welcome->page_size);
}

void hosts_send_common(void)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Begin begin = DMVX__BEGIN__INIT;

	sharing_start();
	begin.features = run.features;
	begin.n_features = ARCH_FEATURE_WORDS;
	begin.isa = DMVX_ISA;
	begin.mixed_isas = run.plan->mixed_isas;
	begin.granule = run.plan->granule;
	message.body_case = DMVX__CONTROL__BODY_BEGIN;
	message.begin = &begin;
	peers_send(&message);
}

void hosts_adopt(const Dmvx__Begin *begin)
{
	share_features(begin->isa, begin->features, begin->n_features);
	if (begin->mixed_isas)
		run.plan->mixed_isas = run.plan->any_builds = true;
	if (begin->granule)
		note_page_size(begin->granule);
}

void hosts_log_notices(void)
{
	if (!hides_features)
		log_notice(run.log,
			   "a host's processor cannot trap cpuid, so a program there that uses "
			   "rdrand, or that prints processor features, will diverge");
	if (run.plan->mixed_isas)
		log_notice(run.log, "the variants have different instruction sets, so their builds "
				    "are not compared; keep the same version on every host");
	if (run.plan->mixed_isas && run.policy->layout != LAYOUT_DISJOINT)
		log_notice(run.log, "diversity.layout cannot make addresses agree across "
				    "instruction sets");
	if (pages_differ)
		log_notice(run.log, "the hosts have different page sizes, so a program whose calls "
				    "depend on that will diverge");
}
