/* Where the variants' executables and libraries lie: each has 1 TiB of this area. */
#pragma once

#define CODE_AREA (0x20UL << 40)
#define CODE_AREA_END (0x28UL << 40)
