/* Keyed links, against servers that the test starts on loopback. */
#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <sys/prctl.h>

#include "connector/link/address.h"
#include "connector/link/listener.h"
#include "tests/unit/connector/pump/rig.h"
#include "tests/unit/scratch.h"

static const char *const key_files[] = { "first.key", "second.key", "unknown.key" };
static struct link_key keys[2];
static struct admission admission;
static struct error error;
static char address[300];
static pid_t server;

static bool fork_server(void)
{
	server = fork();
	assert_return_code(server, 0);
	if (!server)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return !server;
}

static void echo_message(unsigned peer, const Dmvx__Control *message)
{
	connector_send(rig.followers[0], peer, message);
}

static void echo_admitted(struct link *link)
{
	static const struct connector_events events = { echo_message, by_follower_lost, NULL };

	rig.followers[0] = connector_start(rig.loop, true, &link, 1, PATIENT_MS, &events, &error);
}

static void echo_refused(const char *peer, const char *reason)
{
	print_message("refused %s: %s\n", peer, reason);
}

static void start_echo(bool full)
{
	static const struct listener_events events = { echo_admitted, echo_refused };
	struct listener *listener =
		listener_open(rig.loop, "127.0.0.1:0", &admission, &events, &error);

	assert_non_null(listener);
	admission = (struct admission){ keys, COUNT_OF(keys), full };
	snprintf(address, sizeof(address), "%s", listener_name(listener));
	if (fork_server())
		_exit(ev_run(rig.loop, 0));
	listener_close(listener);
}

static int bind_loopback(void)
{
	struct sockaddr_in at = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(at);
	int fd = must_succeed(socket(AF_INET, SOCK_STREAM, 0));

	must_succeed(bind(fd, (struct sockaddr *)&at, size));
	must_succeed(getsockname(fd, (struct sockaddr *)&at, &size));
	snprintf(address, sizeof(address), "127.0.0.1:%u", ntohs(at.sin_port));
	return fd;
}

/* A server that does that with each connection, and leaves it open. */
static void start_other(void (*serve)(int fd))
{
	int fd = bind_loopback();

	must_succeed(listen(fd, 8));
	if (fork_server())
		for (;;)
			serve(accept(fd, NULL, NULL));
	close(fd);
}

static int connect_plainly(void)
{
	struct address parsed;

	assert_true(address_parse(address, &parsed, &error));

	struct addrinfo *to = address_resolve(&parsed, &error);
	int fd = must_succeed(socket(AF_INET, SOCK_STREAM, 0));

	must_succeed(connect(fd, to->ai_addr, to->ai_addrlen));
	freeaddrinfo(to);
	return fd;
}

static void expect_refusal(const char *key_file, u32 timeout_ms, u32 wait_ms, const char *words)
{
	assert_null(link_connect(address, key_file, TRANSPORT_AUTO, timeout_ms, wait_ms, &error));
	if (!strstr(error.text, words) || !strstr(error.text, address))
		fail_msg("\"%s\" lacks \"%s\" or the address", error.text, words);
}

static void expect_echo(const char *key_file)
{
	struct link *link = link_connect(address, key_file, TRANSPORT_AUTO, PATIENT_MS, 0, &error);
	unsigned before = rig.by_leader.messages;

	assert_non_null(link);
	assert_string_equal(link_name(link), address);
	assert_string_equal(link_transport(link), "tcp");
	rig.leader = rig_connector(false, &link, 1, PATIENT_MS);
	say(rig.leader, 0, 3, 3 * MIB);
	UNTIL(rig.by_leader.messages > before);
	assert_int_equal(rig.by_leader.size, 3 * MIB);
	connector_free(rig.leader);
	rig.leader = NULL;
}

static void each_key_is_admitted_and_no_other(void **state)
{
	(void)state;
	start_echo(false);
	expect_echo(key_files[0]);
	/* A refusal is final, however long the leader would wait. */
	expect_refusal(key_files[2], PATIENT_MS, PATIENT_MS, "refused the key in unknown.key");
	expect_echo(key_files[1]);
}

static void a_full_daemon_says_so(void **state)
{
	(void)state;
	start_echo(true);
	expect_refusal(key_files[0], PATIENT_MS, 0, "--max-runs");
	expect_refusal(key_files[2], PATIENT_MS, 0, "refused the key");
}

static void idle_strangers_are_evicted_oldest_first(void **state)
{
	int fds[STRANGERS_MAX + 1];
	char byte;

	(void)state;
	start_echo(false);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		fds[i] = connect_plainly();
	assert_int_equal(read(fds[0], &byte, 1), 0);
	assert_int_equal(recv(fds[1], &byte, 1, MSG_DONTWAIT), -1);
	assert_int_equal(write(fds[2], "GET / HTTP/1.0\r\n\r\n", 18), 18);
	while (read(fds[2], &byte, 1) > 0)
		;
	expect_echo(key_files[0]);
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		close(fds[i]);
}

static void serve_certificate(int fd)
{
	SSL *ssl = SSL_new(SSL_CTX_new(TLS_server_method()));
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = X509_new();

	X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
	X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
	X509_set_pubkey(certificate, key);
	X509_sign(certificate, key, EVP_sha256());
	if (!SSL_use_cert_and_key(ssl, certificate, key, NULL, 1))
		_exit(1);
	SSL_set_fd(ssl, fd);
	SSL_accept(ssl);
}

static void a_certificate_is_no_substitute_for_the_key(void **state)
{
	(void)state;
	start_other(serve_certificate);
	expect_refusal(key_files[0], PATIENT_MS, 0, "is not a dmvxd;");
}

static void serve_banner(int fd)
{
	dprintf(fd, "220 some other service\r\n");
}

static void another_service_is_not_a_dmvxd(void **state)
{
	(void)state;
	start_other(serve_banner);
	expect_refusal(key_files[0], PATIENT_MS, PATIENT_MS, "is not a dmvxd;");
}

/* Hangs up the first time. */
static void serve_late(int fd)
{
	static unsigned calls;

	if (calls++)
		serve_banner(fd);
	else
		close(fd);
}

static void a_leader_that_waits_tries_again(void **state)
{
	(void)state;
	start_other(serve_late);
	expect_refusal(key_files[0], PATIENT_MS, PATIENT_MS, "is not a dmvxd;");
}

static void absent_daemons_are_told_apart(void **state)
{
	int fd = bind_loopback();

	(void)state;
	expect_refusal(key_files[0], PATIENT_MS, 0, "connection refused");
	expect_refusal(NULL, PATIENT_MS, 0, "needs --key");
	must_succeed(listen(fd, 1));
	expect_refusal(key_files[0], 50, 0, "gave no answer");
	close(fd);
}

struct session {
	struct queue up, down, plain;
	struct tls *client, *server;
};

static void begin(struct session *session)
{
	*session = (struct session){ 0 };
	admission = (struct admission){ keys, COUNT_OF(keys), false };
	session->client = tls_client(&keys[0], &session->down, &session->up);
	session->server = tls_server(&admission, &session->up, &session->down);
	assert_int_equal(tls_handshake(session->client), HANDSHAKE_PENDING);
}

static void complete(struct session *session)
{
	assert_int_equal(tls_handshake(session->server), HANDSHAKE_PENDING);
	assert_int_equal(tls_handshake(session->client), HANDSHAKE_DONE);
	assert_int_equal(tls_handshake(session->server), HANDSHAKE_DONE);
}

static void end(struct session *session)
{
	tls_free(session->client);
	tls_free(session->server);
	queue_clear(&session->up);
	queue_clear(&session->down);
	queue_clear(&session->plain);
}

static void another_version_is_named(void **state)
{
	struct session session;

	(void)state;
	begin(&session);

	char *version = memmem(queue_front(&session.up), queue_size(&session.up), "link-1", 6);

	version[5] = '2';
	assert_int_equal(tls_handshake(session.server), HANDSHAKE_WRONG_VERSION);
	assert_int_equal(tls_handshake(session.client), HANDSHAKE_WRONG_VERSION);
	end(&session);
}

static void a_keys_identity_is_not_enough(void **state)
{
	struct session session;

	(void)state;
	begin(&session);
	/* The hello ends with its proof of the key. */
	queue_front(&session.up)[queue_size(&session.up) - 1] ^= 1;
	assert_int_equal(tls_handshake(session.server), HANDSHAKE_WRONG_KEY);
	end(&session);
}

static void bytes_are_hidden_and_cannot_be_changed(void **state)
{
	struct session session;

	(void)state;
	begin(&session);
	complete(&session);
	queue_append(&session.plain, "a secret", 8);
	assert_true(tls_seal(session.client, &session.plain));
	assert_null(memmem(queue_front(&session.up), queue_size(&session.up), "secret", 6));
	queue_front(&session.up)[7] ^= 1;
	assert_false(tls_unseal(session.server, &session.plain));
	assert_int_equal(queue_size(&session.plain), 0);
	end(&session);
}

static void traffic_keys_are_renewed(void **state)
{
	struct session session;
	unsigned renewals = 0;

	(void)state;
	begin(&session);
	complete(&session);
	queue_append(&session.plain, "x", 1);
	for (unsigned i = 0; i < RECORDS_PER_KEY + 2; i++) {
		assert_true(tls_seal(session.client, &session.plain));
		/* One byte makes a record of 23, so more than that holds a second record. */
		renewals += queue_size(&session.up) > 23;
		assert_true(tls_unseal(session.server, &session.plain));
		assert_int_equal(queue_size(&session.plain), 1);
	}
	assert_int_equal(renewals, 1);
	end(&session);
}

static void addresses_are_read_as_people_write_them(void **state)
{
	static const char *const good[][2] = {
		{ "host", "host:7447" },  { "192.0.2.2:080", "192.0.2.2:80" },
		{ "[::1]:1", "[::1]:1" }, { "[::1]", "[::1]:7447" },
		{ "::1", "[::1]:7447" },  { "host:65535", "host:65535" },
	};
	static const char *const bad[] = { "",	     ":1",   "host:", "host:65536", "host:-1",
					   "host:x", "[::1", "[]:1",  "[::1]1",	    "host:1 " };
	struct address parsed;
	char huge[300] = { 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(address_parse(good[i][0], &parsed, &error));
		assert_string_equal(parsed.name, good[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(address_parse(bad[i], &parsed, &error));
	assert_false(address_parse(memset(huge, 'a', sizeof(huge) - 1), &parsed, &error));
}

static int stop_server(void **state)
{
	if (server > 0 && !kill(server, SIGKILL))
		waitpid(server, NULL, 0);
	server = 0;
	return rig_teardown(state);
}

static int make_keys(void **state)
{
	bool good = !enter_scratch(state);

	for (size_t i = 0; good && i < COUNT_OF(key_files); i++)
		good = key_generate(key_files[i], &error) &&
		       (i >= COUNT_OF(keys) || key_read(key_files[i], &keys[i], &error));
	return good ? 0 : -1;
}

#define SERVER_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, stop_server)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SERVER_TEST(each_key_is_admitted_and_no_other),
		SERVER_TEST(a_full_daemon_says_so),
		SERVER_TEST(idle_strangers_are_evicted_oldest_first),
		SERVER_TEST(a_certificate_is_no_substitute_for_the_key),
		SERVER_TEST(another_service_is_not_a_dmvxd),
		SERVER_TEST(a_leader_that_waits_tries_again),
		cmocka_unit_test(absent_daemons_are_told_apart),
		cmocka_unit_test(another_version_is_named),
		cmocka_unit_test(a_keys_identity_is_not_enough),
		cmocka_unit_test(bytes_are_hidden_and_cannot_be_changed),
		cmocka_unit_test(traffic_keys_are_renewed),
		cmocka_unit_test(addresses_are_read_as_people_write_them),
	};

	return cmocka_run_group_tests(tests, make_keys, leave_scratch);
}
