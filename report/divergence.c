#include "report/divergence.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "proto/print.h"
#include "report/finding.h"
#include "report/variant.h"

#define HISTORY_MAX 32

static const char *const kind_names[] = {
	[DMVX__DIVERGENCE__KIND__CALL] = "call",
	[DMVX__DIVERGENCE__KIND__ARGUMENT] = "argument",
	[DMVX__DIVERGENCE__KIND__DATA] = "data",
	[DMVX__DIVERGENCE__KIND__SIGNAL] = "signal",
	[DMVX__DIVERGENCE__KIND__TIMEOUT] = "timeout",
	[DMVX__DIVERGENCE__KIND__TAMPER] = "tamper",
	[DMVX__DIVERGENCE__KIND__SANITIZER] = "sanitizer",
};

static struct testimony testimony_of(const Dmvx__Side *side)
{
	static const Dmvx__Side silent = DMVX__SIDE__INIT;

	if (!side)
		side = &silent;
	return (struct testimony){
		.side = side,
		.row = side->has_row && side->row < ROW_COUNT ? &rows[side->row] : NULL,
		.output = output_of(side),
	};
}

static int differing_argument(const struct testimony *leader, const struct testimony *follower)
{
	const ProtobufCBinaryData *a = &leader->side->entry, *b = &follower->side->entry;

	if (!leader->row || leader->row != follower->row || !a->len || !b->len)
		return -1;
	return entry_first_difference(leader->side->row, a->data, a->len, b->data, b->len);
}

static struct evidence evidence_of(const Dmvx__Divergence *divergence)
{
	struct evidence evidence = {
		.kind = divergence->kind,
		.mispredicted = divergence->mispredicted,
		.of = { testimony_of(divergence->leader), testimony_of(divergence->follower) },
	};
	const struct testimony *leader = &evidence.of[ROLE_LEADER];
	const struct testimony *follower = &evidence.of[ROLE_FOLLOWER];

	/* protobuf-c lets any number through, and no sound monitor sends another. */
	if ((unsigned)evidence.kind >= COUNT_OF(kind_names))
		evidence.kind = DMVX__DIVERGENCE__KIND__TAMPER;
	evidence.argument = differing_argument(leader, follower);
	evidence.has_offset =
		output_difference(&leader->output, &follower->output, &evidence.offset);
	return evidence;
}

static char *deed(const struct testimony *testimony)
{
	if (has_crashed(testimony))
		return text_format("crashed");
	if (!testimony->row)
		return text_format("made no call");
	return text_format("%s %s", testimony->row->flags & ROW_PSEUDO ? "reached" : "called",
			   testimony->row->name);
}

static char *contrast(const struct evidence *evidence)
{
	const struct testimony *leader = &evidence->of[ROLE_LEADER];
	const struct testimony *follower = &evidence->of[ROLE_FOLLOWER];
	AUTO_FREE char *first = deed(leader);
	AUTO_FREE char *second = deed(follower);

	if (has_crashed(leader) && has_crashed(follower))
		return text_format("the variants crashed in different ways");
	return text_format("the leader %s but the follower %s", first, second);
}

/* Only names from the table and positions: this goes to syslog whatever [log] data says. */
static char *difference(const struct evidence *evidence)
{
	const struct row *first = evidence->of[ROLE_LEADER].row;
	const struct row *second = evidence->of[ROLE_FOLLOWER].row;
	const char *name = first ? first->name : second ? second->name : "a call";

	if (evidence->mispredicted)
		return text_format("the result of %s was not the predicted one", name);
	switch (evidence->kind) {
	case DMVX__DIVERGENCE__KIND__TAMPER:
		return text_format("a variant tampered with its monitor");
	case DMVX__DIVERGENCE__KIND__SANITIZER:
		return text_format("the follower's sanitizer found a fault");
	case DMVX__DIVERGENCE__KIND__TIMEOUT:
		return text_format("one variant timed out while the other waited at %s", name);
	case DMVX__DIVERGENCE__KIND__DATA:
		if (!evidence->has_offset)
			return text_format("the output of %s differs", name);
		return text_format("the output of %s differs at byte %" PRIu64, name,
				   evidence->offset);
	case DMVX__DIVERGENCE__KIND__ARGUMENT:
		if (evidence->argument < 0)
			return text_format("the arguments of %s differ", name);
		return text_format("argument %d of %s differs", evidence->argument + 1, name);
	default:
		return contrast(evidence);
	}
}

/* History holds at most a call's first argument, and that only if it is a plain number. */
static json_t *past_call_text(const struct row *row, s64 first)
{
	u8 kind = row->args[0].kind;
	const char *rest = row->args[1].kind == ARG_NONE ? "" : ", ...";

	if (kind == ARG_NONE || kind >= ARG_ADDRESS)
		return json_sprintf("%s(%s)", row->name, kind == ARG_NONE && !*rest ? "" : "...");
	if (kind == ARG_FD && first == AT_FDCWD)
		return json_sprintf("%s(AT_FDCWD%s)", row->name, rest);
	return json_sprintf("%s(%" PRId64 "%s)", row->name, first, rest);
}

static json_t *history_of(const Dmvx__Divergence *divergence)
{
	json_t *history = must(json_array());
	size_t count = divergence->n_history;

	for (size_t i = count - smaller(count, HISTORY_MAX); i < count; i++) {
		const Dmvx__PastCall *past = divergence->history[i];

		if (past->row >= ROW_COUNT)
			continue;
		json_t *call = past_call_text(&rows[past->row], past->first_argument);

		json_array_append_new(history, json_pack("{so sI}", "call", call, "result",
							 (json_int_t)past->result));
	}
	return history;
}

static json_t *new_id(void)
{
	u32 id = (u32)getpid(); /* Should a sandbox refuse randomness, this still names the run. */

	(void)!getrandom(&id, sizeof(id), GRND_INSECURE);
	return json_sprintf("%08x", id);
}

static json_t *cause_of(const struct evidence *evidence, enum log_data data)
{
	struct cause cause = likely_cause(evidence);
	json_t *fields = must(json_pack("{ss ss}", "code", cause.code, "text", cause.text));
	const char *path = cause.path && data == LOG_DATA_NONE ? "PATH" : cause.path;
	AUTO_FREE char *setting =
		cause.setting ? text_format("%s%s", cause.setting, path ?: "") : NULL;

	set_text(fields, "setting", setting);
	if (data != LOG_DATA_NONE)
		set_text(fields, "file", cause.path);
	return fields;
}

json_t *divergence_fields(const Dmvx__Divergence *divergence, enum log_data data)
{
	struct evidence evidence = evidence_of(divergence);
	AUTO_FREE char *what = difference(&evidence);
	json_t *fields = must(json_pack("{so ss ss+ sb}", "id", new_id(), "kind",
					kind_names[evidence.kind], "summary", "divergence: ", what,
					"took_effect", divergence->took_effect));

	if (evidence.argument >= 0)
		json_object_set_new(fields, "argument", json_integer(evidence.argument + 1));
	if (evidence.has_offset)
		json_object_set_new(fields, "offset", json_integer((json_int_t)evidence.offset));
	/* No call differed, and the leader may be any distance past the fault. */
	if (evidence.kind == DMVX__DIVERGENCE__KIND__SANITIZER)
		json_object_del(fields, "took_effect");
	if (divergence->finding && data != LOG_DATA_NONE)
		json_object_set_new(fields, "finding", finding_lines(divergence->finding));
	set_text(fields, "detail", divergence->detail);
	json_object_set_new(fields, "cause", cause_of(&evidence, data));
	json_object_set_new(fields, "variants",
			    json_pack("[oo]", variant_fields(&evidence, ROLE_LEADER, data),
				      variant_fields(&evidence, ROLE_FOLLOWER, data)));
	json_object_set_new(fields, "history", history_of(divergence));
	return fields;
}

json_t *crash_fields(const Dmvx__Side *side, int signal)
{
	json_t *fields =
		must(json_pack("{so so si si}", "id", new_id(), "summary",
			       json_sprintf("crash: every variant got SIG%s", sigabbrev_np(signal)),
			       "signal", signal, "pid", side->pid));

	set_text(fields, "executable", side->executable);
	set_backtrace(fields, side, NULL);
	return fields;
}
