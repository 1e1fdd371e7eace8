/* A whole set of semaphores at once. Only the kernel knows how long the array is. */
#include <sys/sem.h>

#include "tests/programs/check.h"

#define COUNT 3

CASE(semaphores_all_at_once)
{
	int id = OK(semget(IPC_PRIVATE, COUNT, 0600));
	unsigned short values[2 * COUNT], got[2 * COUNT], before[2 * COUNT];

	fill_with_residue(values, sizeof(values));
	fill_with_residue(got, sizeof(got));
	memcpy(before, got, sizeof(got));
	for (unsigned short i = 0; i < COUNT; i++)
		values[i] = i + 5;
	OK(semctl(id, 0, SETALL, values));
	OK(semop(id, &(struct sembuf){ 2, 1, 0 }, 1));
	OK(semctl(id, 0, GETALL, got));
	CHECK(got[0] == 5 && got[1] == 6 && got[2] == 8);
	CHECK(!memcmp(got + COUNT, before + COUNT, COUNT * sizeof(*got)));
	FAILS(semctl(id, 0, SETALL, NULL), EFAULT);
	FAILS(semctl(id, 0, GETALL, NULL), EFAULT);
	OK(semctl(id, 0, IPC_RMID));
	FAILS(semctl(id, 0, SETALL, values), EINVAL);
	FAILS(semctl(id, 0, GETALL, got), EINVAL);
}
