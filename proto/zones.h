/* Where the variants' executables and libraries lie: each has 1 TiB of this area. */
#pragma once

#define CODE_AREA (0x20UL << 40)
#define CODE_AREA_END (0x28UL << 40)

/* The flag that asks for a mapping in the lowest 2 GiB. Only x86-64 has one: MAP_32BIT. */
#ifdef __x86_64__
#define MAP_LOW 0x40
#else
#define MAP_LOW 0
#endif
