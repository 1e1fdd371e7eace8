/* A program linked at a fixed address runs, with a notice that its code is not diversified. */
#include "tests/programs/check.h"

CASE(notice, .notice = "\\bPIE\\b|position.independent")
{
	uintptr_t address = (uintptr_t)&case_notice;

	CONSUME(address);
	expect_text(make_file("file", "text"), "text");
}
