#include "connector/link/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/slab.h"
#include "connector/link/address.h"
#include "connector/link/deadline.h"
#include "connector/link/rdma-host.h"

#define MEMORY_SIZE (MESSAGE_SIZE_MAX * 2 * MESSAGE_SLOTS)
#define INLINE_SIZE_MAX 256
#define RETRIES 7 /* The most that the protocol allows. */

_Static_assert(MEMORY_SIZE < RDMA_LOCKED_SIZE, "what a host is checked for");

static struct slab_type endpoint_slabs = SLAB_TYPE(struct endpoint);

static bool watch(struct endpoint *endpoint, int fd)
{
	return !fcntl(fd, F_SETFL, O_NONBLOCK) &&
	       !epoll_ctl(endpoint->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN, { 0 } });
}

/* A socket that listens on [::] shows IPv4 addresses in a form that no RDMA device has. */
static void set_port(struct sockaddr_storage *address, u16 port)
{
	struct sockaddr_in6 six;

	memcpy(&six, address, sizeof(six));
	six.sin6_port = htons(port); /* It is in the same place in both families. */
	memcpy(address, &six, sizeof(six));
	if (six.sin6_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
		struct sockaddr_in four = {
			AF_INET, six.sin6_port, { six.sin6_addr.s6_addr32[3] }, { 0 }
		};

		memcpy(address, &four, sizeof(four));
	}
}

static bool take_device(struct endpoint *endpoint, struct sockaddr_storage own, struct error *error)
{
	endpoint->events = rdma_create_event_channel();
	if (!endpoint->events && errno == ENODEV)
		return fail(error, "has no library for its RDMA device; install ibverbs-providers");
	if (!endpoint->events || !watch(endpoint, endpoint->events->fd) ||
	    rdma_create_id(endpoint->events, &endpoint->id, NULL, RDMA_PS_TCP))
		return fail(error, "cannot open /dev/infiniband/rdma_cm: %s; let dmvx open it",
			    strerror(errno));
	set_port(&own, 0);
	/* A loopback address binds, but to no device. */
	if (rdma_bind_addr(endpoint->id, (struct sockaddr *)&own) || !endpoint->id->verbs)
		return fail(error,
			    "can open no RDMA device with the address %s; see \"rdma link\", and "
			    "name the follower by an address on that network",
			    address_of(&own, sizeof(own)).host);
	return true;
}

static bool make_queues(struct endpoint *endpoint, struct error *error)
{
	struct ibv_context *device = endpoint->id->verbs;

	endpoint->domain = ibv_alloc_pd(device);
	endpoint->notices = endpoint->domain ? ibv_create_comp_channel(device) : NULL;
	if (endpoint->notices && watch(endpoint, endpoint->notices->fd))
		endpoint->completions =
			ibv_create_cq(device, 2 * MESSAGE_SLOTS, NULL, endpoint->notices, 0);
	return endpoint->completions ||
	       fail(error, "cannot make queues on %s: %s", device->device->name, strerror(errno));
}

/* For local access alone: a peer can only send, into the slots that this end has offered. */
static bool register_slots(struct endpoint *endpoint, struct error *error)
{
	void *slots =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	endpoint->slots = must(slots == MAP_FAILED ? NULL : slots);
	endpoint->memory = ibv_reg_mr(endpoint->domain, slots, MEMORY_SIZE, IBV_ACCESS_LOCAL_WRITE);
	return endpoint->memory || fail(error,
					"cannot lock %lu KiB for an RDMA link: %s; raise \"ulimit "
					"-l\" or LimitMEMLOCK=",
					MEMORY_SIZE / KIB, strerror(errno));
}

struct endpoint *endpoint_open(struct sockaddr_storage own, u32 timeout_ms, struct error *error)
{
	if (!rdma_host_check(error))
		return NULL;

	struct endpoint *endpoint = slab_new(&endpoint_slabs);

	endpoint->timeout_ms = timeout_ms;
	endpoint->fd = epoll_create1(EPOLL_CLOEXEC);
	if (take_device(endpoint, own, error) && make_queues(endpoint, error) &&
	    register_slots(endpoint, error))
		return endpoint;
	endpoint_close(endpoint);
	return NULL;
}

bool endpoint_post_receive(struct endpoint *endpoint, u32 slot)
{
	struct ibv_sge room = { (uintptr_t)endpoint->slots[slot], MESSAGE_SIZE_MAX,
				endpoint->memory->lkey };
	struct ibv_recv_wr request = { .wr_id = slot, .sg_list = &room, .num_sge = 1 }, *refused;

	return !ibv_post_recv(endpoint->id->qp, &request, &refused);
}

/*
 * So that the adapter does not give up on a silent peer before the policy does. A lost packet can
 * cost a whole try, which is why one never takes more than 4.3 s.
 */
static void set_patience(struct endpoint *endpoint)
{
	u64 each_try_ns = endpoint->timeout_ms * 1000000UL / (RETRIES + 1);
	u8 exponent = 14; /* Of 4,096 ns, which makes 67 ms. */

	while (exponent < 20 && 4096UL << exponent < each_try_ns)
		exponent++;
	rdma_set_option(endpoint->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &exponent,
			sizeof(exponent));
}

static bool make_queue_pair(struct endpoint *endpoint)
{
	struct ibv_qp_init_attr wanted = { .send_cq = endpoint->completions,
					   .recv_cq = endpoint->completions,
					   .qp_type = IBV_QPT_RC };

	/* Asked to send more inline than they can, some adapters refuse, and others grant less. */
	for (u32 size = INLINE_SIZE_MAX;; size /= 2) {
		wanted.cap = (struct ibv_qp_cap){ MESSAGE_SLOTS, MESSAGE_SLOTS, 1, 1, size };
		if (!rdma_create_qp(endpoint->id, endpoint->domain, &wanted))
			break;
		if (!size)
			return false;
	}
	endpoint->inline_size = (u32)smaller(wanted.cap.max_inline_data, INLINE_SIZE_MAX);
	set_patience(endpoint);
	for (u32 slot = 0; slot < MESSAGE_SLOTS; slot++)
		if (!endpoint_post_receive(endpoint, slot))
			return false;
	return true;
}

static void drop_connection(struct endpoint *endpoint)
{
	if (!endpoint->id)
		return;
	if (endpoint->id->qp)
		rdma_destroy_qp(endpoint->id);
	rdma_destroy_id(endpoint->id);
	endpoint->id = NULL;
}

bool endpoint_invite(struct endpoint *endpoint, struct invitation *invitation, struct error *error)
{
	endpoint->listener = endpoint->id;
	endpoint->id = NULL;
	invitation->port = ntohs(rdma_get_src_port(endpoint->listener));
	arc4random_buf(invitation->cookie, sizeof(invitation->cookie));
	return !rdma_listen(endpoint->listener, 0) ||
	       fail(error, "cannot listen for an RDMA connection: %s", strerror(errno));
}

static bool is_invited(const struct rdma_conn_param *request, const struct invitation *invitation)
{
	return request->private_data_len >= sizeof(invitation->cookie) &&
	       !CRYPTO_memcmp(request->private_data, invitation->cookie,
			      sizeof(invitation->cookie));
}

/* With no resources for RDMA reads, and no retries for a missing slot: credits rule that out. */
static void admit(struct endpoint *endpoint, struct rdma_cm_id *id)
{
	endpoint->id = id;
	if (make_queue_pair(endpoint) && !rdma_accept(id, &(struct rdma_conn_param){ 0 })) {
		rdma_destroy_id(endpoint->listener);
		endpoint->listener = NULL;
	} else {
		drop_connection(endpoint);
	}
}

void endpoint_answer(struct endpoint *endpoint, const struct invitation *invitation)
{
	struct rdma_cm_event *event;

	if (endpoint->id || rdma_get_cm_event(endpoint->events, &event))
		return;

	struct rdma_cm_id *id = event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : NULL;
	bool invited = id && is_invited(&event->param.conn, invitation);

	rdma_ack_cm_event(event);
	if (invited)
		admit(endpoint, id);
	else if (id)
		rdma_destroy_id(id); /* Which rejects it. */
}

/* Follows a step that has returned that result. Returns NULL, or what went wrong. */
static const char *await(struct endpoint *endpoint, int result, enum rdma_cm_event_type wanted,
			 u64 deadline)
{
	struct pollfd watched = { .fd = endpoint->events->fd, .events = POLLIN };
	struct rdma_cm_event *event;

	if (!result && !poll_until(&watched, 1, deadline))
		return "no answer";
	if (result || rdma_get_cm_event(endpoint->events, &event))
		return strerror(errno);

	enum rdma_cm_event_type type = event->event;

	rdma_ack_cm_event(event);
	return type == wanted ? NULL : rdma_event_str(type);
}

bool endpoint_dial(struct endpoint *endpoint, struct sockaddr_storage peer,
		   const struct invitation *invitation, u64 deadline, struct error *error)
{
	struct rdma_conn_param request = { .private_data = invitation->cookie,
					   .private_data_len = sizeof(invitation->cookie),
					   .retry_count = RETRIES };
	struct rdma_cm_id *id = endpoint->id;
	int wait_ms = ms_until(deadline);
	const char *fault;

	set_port(&peer, invitation->port);
	fault = await(endpoint, rdma_resolve_addr(id, NULL, (struct sockaddr *)&peer, wait_ms),
		      RDMA_CM_EVENT_ADDR_RESOLVED, deadline);
	if (!fault)
		fault = await(endpoint, rdma_resolve_route(id, wait_ms),
			      RDMA_CM_EVENT_ROUTE_RESOLVED, deadline);
	if (!fault)
		fault = await(endpoint, !make_queue_pair(endpoint) || rdma_connect(id, &request),
			      RDMA_CM_EVENT_ESTABLISHED, deadline);
	return !fault ||
	       fail(error, "cannot connect to it: %s; try rping, and for RoCE open UDP port 4791",
		    fault);
}

bool endpoint_clear_events(struct endpoint *endpoint)
{
	struct epoll_event unused;
	struct rdma_cm_event *event;
	struct ibv_cq *queue;
	void *context;
	bool connected = true;

	while (epoll_wait(endpoint->fd, &unused, 1, 0) > 0) {
		if (!ibv_get_cq_event(endpoint->notices, &queue, &context)) {
			ibv_ack_cq_events(queue, 1);
		} else if (!rdma_get_cm_event(endpoint->events, &event)) {
			connected &= event->event == RDMA_CM_EVENT_ESTABLISHED ||
				     event->event == RDMA_CM_EVENT_ADDR_CHANGE;
			rdma_ack_cm_event(event);
		} else {
			/* A device that has been removed leaves its channels always ready. */
			return false;
		}
	}
	return connected;
}

void endpoint_close(struct endpoint *endpoint)
{
	if (!endpoint)
		return;
	drop_connection(endpoint);
	if (endpoint->listener)
		rdma_destroy_id(endpoint->listener);
	if (endpoint->memory)
		ibv_dereg_mr(endpoint->memory);
	if (endpoint->slots)
		munmap(endpoint->slots, MEMORY_SIZE);
	if (endpoint->completions)
		ibv_destroy_cq(endpoint->completions);
	if (endpoint->notices)
		ibv_destroy_comp_channel(endpoint->notices);
	if (endpoint->domain)
		ibv_dealloc_pd(endpoint->domain);
	if (endpoint->events)
		rdma_destroy_event_channel(endpoint->events);
	cleanup_close(&endpoint->fd);
	slab_free(&endpoint_slabs, endpoint);
}
