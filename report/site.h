/* Where a variant made a call that it has since moved on from. For report/. */
#pragma once

#include "report/evidence.h"

/* One of the evidence's own frames, or NULL if the variant's backtrace is of the call itself. */
const Dmvx__Frame *site_of(const struct evidence *evidence, enum role role);
