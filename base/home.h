/* Finds dmvx's own files, relative to the running command. */
#pragma once

/* PREFIX/relative, where the command is PREFIX/bin/NAME. For the caller to free. */
char *home_path(const char *relative);
