/* Finds the function that a call would have reached without this library. For shims/ only. */
#pragma once

/* The path of the loaded object that holds the address: "" for the program, NULL for none. */
const char *symbols_object(const void *address);

/* The function as that loaded object and its dependencies define it, or NULL. */
void *symbols_in(const char *object, const char *name);

/* The function that code at "caller" meant, even in a library opened with RTLD_LOCAL, or NULL. */
void *symbols_meant(const void *caller, const char *name);
