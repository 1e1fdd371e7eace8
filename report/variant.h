/* One entry of a divergence's "variants". For report/. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"
#include "report/evidence.h"

json_t *variant_fields(const struct evidence *evidence, enum role role, enum log_data data);

/* Sets "backtrace", and "site" unless that is NULL. */
void set_backtrace(json_t *fields, const Dmvx__Side *side, const Dmvx__Frame *site);

/* Sets the key to a peer's text, escaped and cut to a bounded length, unless that is NULL. */
void set_text(json_t *object, const char *key, const char *raw);
