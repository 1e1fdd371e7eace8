/* A library to link against, or to load later. */
#pragma once

const char *greeting(void);
