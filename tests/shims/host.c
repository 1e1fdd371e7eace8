/*
 * host [MODULE FUNCTION]...: loads each module with RTLD_LOCAL, and prints the bytes that its
 * function makes. It does not link libcrypto itself.
 */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		void *module = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
		int (*make)(unsigned char *, int) = module ? dlsym(module, argv[i + 1]) : NULL;
		unsigned char bytes[32] = { 0 };

		if (!make || make(bytes, sizeof(bytes)) != 1)
			return 1;
		for (size_t at = 0; at < sizeof(bytes); at++)
			printf("%02x", bytes[at]);
		putchar('\n');
	}
	return 0;
}
