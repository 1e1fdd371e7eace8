/*
 * A ban is a socket filter on each TCP listener, which drops that client's packets in the kernel.
 * It needs no privilege and no firewall, and it stays with a listener that is kept.
 */
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "keeper/internal.h"

#define WORDS 4
#define KEEP_PACKET UINT32_MAX

/* The first instruction does nothing, but tells our filter from one of the program's own. */
#define MARK 0x646d7678

#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, (u32)(k)))
#define IF_EQUAL(k, then, otherwise) \
	((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, k, (u8)(then), (u8)(otherwise)))
#define LOAD_HEADER(size, offset) STATEMENT(BPF_LD | (size) | BPF_ABS, SKF_NET_OFF + (int)(offset))

/* Puts the source address in the first words of memory, as struct prefix holds it. */
static struct sock_filter *load_source(struct sock_filter *out)
{
	const struct sock_filter ipv4[] = {
		STATEMENT(BPF_LD | BPF_IMM, 0), STATEMENT(BPF_ST, 0),
		STATEMENT(BPF_ST, 1),		STATEMENT(BPF_LD | BPF_IMM, 0xffff),
		STATEMENT(BPF_ST, 2),		LOAD_HEADER(BPF_W, offsetof(struct iphdr, saddr)),
		STATEMENT(BPF_ST, 3),		STATEMENT(BPF_JMP | BPF_JA, 2 * WORDS),
	};

	*out++ = LOAD_HEADER(BPF_B, 0);
	*out++ = STATEMENT(BPF_ALU | BPF_RSH | BPF_K, 4);
	*out++ = IF_EQUAL(IPVERSION, 0, COUNT_OF(ipv4));
	out = mempcpy(out, ipv4, sizeof(ipv4));
	for (size_t word = 0; word < WORDS; word++) {
		*out++ = LOAD_HEADER(BPF_W, offsetof(struct ip6_hdr, ip6_src) + word * sizeof(u32));
		*out++ = STATEMENT(BPF_ST, word);
	}
	return out;
}

static struct sock_filter *drop_from(struct sock_filter *out, const struct in6_addr *address)
{
	for (unsigned word = WORDS; word--;) {
		*out++ = STATEMENT(BPF_LD | BPF_MEM, word);
		*out++ = IF_EQUAL(ntohl(address->s6_addr32[word]), 0, 2 * word + 1);
	}
	*out++ = STATEMENT(BPF_RET | BPF_K, 0);
	return out;
}

/* False if the listener has a filter of the program's own, or the kernel refuses ours. */
bool ban_filter_apply(int listener, const struct prefix *const banned[], size_t count)
{
	static struct sock_filter code[BPF_MAXINSNS];
	struct sock_filter *out = code;
	socklen_t length = COUNT_OF(code);

	if (getsockopt(listener, SOL_SOCKET, SO_GET_FILTER, code, &length) ||
	    (length && code->k != MARK))
		return !count;
	if (!count)
		return !length || !setsockopt(listener, SOL_SOCKET, SO_DETACH_FILTER, &(int){ 0 },
					      sizeof(int));
	*out++ = STATEMENT(BPF_LD | BPF_IMM, MARK);
	out = load_source(out);
	for (size_t i = 0; i < count; i++)
		out = drop_from(out, &banned[i]->address);
	*out++ = STATEMENT(BPF_RET | BPF_K, KEEP_PACKET);
	return !setsockopt(listener, SOL_SOCKET, SO_ATTACH_FILTER,
			   &(struct sock_fprog){ (u16)(out - code), code },
			   sizeof(struct sock_fprog));
}
