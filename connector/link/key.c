#include "connector/link/key.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/bom.h"
#include "base/cleanup.h"

#define FAMILY "dmvx-key-"
#define TAG FAMILY "1"
#define DIGITS (2UL * KEY_SIZE)
#define SPACES " \t\r\n"
#define TEXT_SIZE 1024
#define WAY_OUT "; make one with \"dmvx keygen\""

/* Returns what is wrong with the text, if anything. It never quotes it: it may be a secret. */
static const char *parse(char *text, struct link_key *key)
{
	char *rest;
	const char *tag = strtok_r(skip_bom(text), SPACES, &rest);

	if (!tag)
		return "is empty" WAY_OUT;
	if (strncasecmp(tag, FAMILY, strlen(FAMILY)) != 0)
		return "does not start with \"" TAG "\"" WAY_OUT;
	if (strcasecmp(tag, TAG) != 0)
		return "is of a version that this dmvx cannot read; it reads \"" TAG " DIGITS\"";

	const char *digits = strtok_r(NULL, SPACES, &rest);

	if (!digits || strlen(digits) != DIGITS ||
	    !OPENSSL_hexstr2buf_ex(key->bytes, KEY_SIZE, NULL, digits, '\0'))
		return "does not have 64 hexadecimal digits after \"" TAG "\"; copy it again";
	if (strtok_r(NULL, SPACES, &rest))
		return "has more text after the key; keep one key in each file, and nothing else";
	return NULL;
}

static bool read_text(FILE *in, const char *file, char text[TEXT_SIZE], struct error *error)
{
	struct stat status;

	setbuf(in, NULL); /* A buffer would keep a copy. */
	size_t size = fread(text, 1, TEXT_SIZE, in);

	if (ferror(in) || fstat(fileno(in), &status))
		return fail(error, "cannot read key file %s: %s", file, strerror(errno));
	if (status.st_mode & (S_IROTH | S_IWOTH))
		return fail(error, "key file %s is open to every user; run \"chmod o-rw %s\"", file,
			    file);
	if (size == TEXT_SIZE)
		return fail(error, "key file %s is too long to be a key" WAY_OUT, file);
	if (memchr(text, '\0', size))
		return fail(error, "key file %s is binary or UTF-16; a key is one line of ASCII",
			    file);
	text[size] = '\0';
	return true;
}

bool key_read(const char *file, struct link_key *key, struct error *error)
{
	AUTO_FCLOSE FILE *in = fopen(file, "re");
	char text[TEXT_SIZE];

	if (!in)
		return fail(error, "cannot read key file %s: %s", file, strerror(errno));

	bool good = read_text(in, file, text, error);
	const char *fault = good ? parse(text, key) : NULL;

	explicit_bzero(text, sizeof(text));
	if (!fault)
		return good;
	key_wipe(key);
	return fail(error, "key file %s %s", file, fault);
}

static bool write_new(int fd)
{
	char line[sizeof(TAG) + DIGITS + 1] = TAG " ";
	struct link_key key;
	bool good = getrandom(key.bytes, KEY_SIZE, 0) == KEY_SIZE &&
		    OPENSSL_buf2hexstr_ex(line + sizeof(TAG), DIGITS + 1, NULL, key.bytes, KEY_SIZE,
					  '\0');

	line[sizeof(line) - 1] = '\n';
	good = good && write(fd, line, sizeof(line)) == sizeof(line) && !fsync(fd);
	explicit_bzero(line, sizeof(line));
	key_wipe(&key);
	return good;
}

bool key_generate(const char *file, struct error *error)
{
	AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 && errno == EEXIST)
		return fail(error, "%s exists, and a key is never overwritten; choose another name",
			    file);
	if (fd < 0)
		return fail(error, "cannot create %s: %s", file, strerror(errno));
	if (write_new(fd))
		return true;
	fail(error, "cannot write %s: %s", file, strerror(errno));
	unlink(file);
	return false;
}

void key_wipe(struct link_key *key)
{
	explicit_bzero(key, sizeof(*key));
}
