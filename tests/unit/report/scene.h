/* Builds a divergence for a test, and reads the report on it. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "proto/record.h"
#include "proto/wire.h"
#include "report/divergence.h"
#include "tests/unit/unit.h"

#define KIND(name) DMVX__DIVERGENCE__KIND__##name
#define SCENE_TEST(test) cmocka_unit_test_setup_teardown(test, set_scene, clear_scene)

static Dmvx__Divergence scene;
static Dmvx__Side leader, follower;
static json_t *report;

/* Both variants are at a write. */
static inline int set_scene(void **state)
{
	(void)state;
	dmvx__divergence__init(&scene);
	dmvx__side__init(&leader);
	leader.has_row = true;
	leader.row = ROW_write;
	follower = leader;
	scene.kind = KIND(DATA);
	scene.leader = &leader;
	scene.follower = &follower;
	return 0;
}

static inline int clear_scene(void **state)
{
	(void)state;
	json_decref(report);
	report = NULL;
	return 0;
}

static inline void give_output(Dmvx__Side *side, const void *bytes, size_t size, u64 offset)
{
	side->has_data = side->has_data_offset = side->has_data_size = true;
	side->data = (ProtobufCBinaryData){ size, (u8 *)bytes };
	side->data_offset = offset;
	side->data_size = offset + size;
}

static inline void give_unlink(Dmvx__Side *side, const char *path)
{
	static u8 entries[2][256];
	struct writer out = { .start = entries[side == &leader], .room = sizeof(entries[0]) };
	u32 size = (u32)strlen(path);

	put_number(&out, 7);
	put_byte(&out, POINTEE_BYTES);
	put_bytes(&out, &size, sizeof(size));
	put_bytes(&out, path, size);
	put_number(&out, 0);
	scene.kind = KIND(ARGUMENT);
	side->row = ROW_unlinkat;
	side->has_entry = true;
	side->entry = (ProtobufCBinaryData){ out.size, out.start };
}

static inline void make_report(enum log_data data)
{
	json_decref(report);
	report = divergence_fields(&scene, data);
}

/* The report's value at a path such as "variants.0.call". */
static inline json_t *at(const char *path)
{
	AUTO_FREE char *copy = must(strdup(path));
	json_t *value = report;

	for (char *rest = copy, *step; (step = strsep(&rest, "."));)
		value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
					     : json_object_get(value, step);
	return value;
}

static inline const char *text_at(const char *path)
{
	const char *text = json_string_value(at(path));

	return text ? text : "(missing)";
}

static inline json_int_t number_at(const char *path)
{
	return json_is_integer(at(path)) ? json_integer_value(at(path)) : -1;
}
