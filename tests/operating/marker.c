/* A program that dmvx doctor must examine and never run. */
#include "tests/operating/mark.h"

int main(void)
{
	return mark() < 0;
}
