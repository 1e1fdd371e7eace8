/* The ioctls of TAP devices, interfaces and the ARP table, with residue in all that they ignore. */
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>

#include "tests/programs/calls/residue.h"

#define NAME "tap0"
#define OWN_ADDRESS "192.0.2.1"
#define NEIGHBOUR "192.0.2.2"
#define HARDWARE "\2\0\0\0\0\1"
#define HARDWARE_SIZE 6

static struct ifreq request_for(const char *name)
{
	struct ifreq request;

	SOIL(request);
	memcpy(request.ifr_name, name, strlen(name) + 1);
	return request;
}

static void set_inet(struct sockaddr *address, const char *text)
{
	address->sa_family = AF_INET;
	CHECK(inet_pton(AF_INET, text, &((struct sockaddr_in *)address)->sin_addr) == 1);
}

static void set_hardware(struct sockaddr *address)
{
	address->sa_family = ARPHRD_ETHER;
	memcpy(address->sa_data, HARDWARE, HARDWARE_SIZE);
}

static void make_tap(void)
{
	struct ifreq request = request_for("tap%d");
	int tap = open("/dev/net/tun", O_RDWR), features;

	if (tap < 0)
		skip("this user cannot open /dev/net/tun");
	request.ifr_flags = IFF_TAP | IFF_NO_PI;
	OK(ioctl(tap, TUNSETIFF, &request));
	CHECK(!strcmp(request.ifr_name, NAME));
	SOIL(request);
	OK(ioctl(tap, TUNGETIFF, &request));
	CONSUME(request);
	OK(ioctl(tap, TUNGETFEATURES, &features));
	CHECK(features & IFF_TAP);
	OK(ioctl(tap, TUNSETOFFLOAD, 0L));
	OK(ioctl(tap, TUNSETPERSIST, 0L));
}

static void bring_up(int fd)
{
	struct ifreq request = request_for(NAME);

	set_hardware(&request.ifr_hwaddr);
	OK(ioctl(fd, SIOCSIFHWADDR, &request));
	request = request_for(NAME);
	set_inet(&request.ifr_addr, OWN_ADDRESS);
	OK(ioctl(fd, SIOCSIFADDR, &request));
	set_inet(&request.ifr_netmask, "255.255.255.0");
	OK(ioctl(fd, SIOCSIFNETMASK, &request));
	request.ifr_mtu = 1400;
	OK(ioctl(fd, SIOCSIFMTU, &request));
	request = request_for(NAME);
	request.ifr_flags = IFF_UP;
	OK(ioctl(fd, SIOCSIFFLAGS, &request));
}

static struct arpreq entry_with(int flags)
{
	struct arpreq entry;

	SOIL(entry);
	set_inet(&entry.arp_pa, NEIGHBOUR);
	entry.arp_flags = flags;
	strcpy(entry.arp_dev, NAME);
	return entry;
}

CASE(tap_and_arp)
{
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
	struct arpreq entry = entry_with(ATF_COM | ATF_PERM);
	size_t hardware_end = offsetof(struct arpreq, arp_ha.sa_data) + HARDWARE_SIZE;

	make_tap();
	bring_up(fd);
	set_hardware(&entry.arp_ha);
	OK(ioctl(fd, SIOCSARP, &entry));
	for (int round = 0; round < ROUNDS; round++) {
		entry = entry_with(0);
		OK(ioctl(fd, SIOCGARP, &entry));
		CHECK(entry.arp_flags & ATF_PERM && entry.arp_ha.sa_family == ARPHRD_ETHER);
		CHECK(!memcmp(entry.arp_ha.sa_data, HARDWARE, HARDWARE_SIZE));
		expect_own(&entry, hardware_end, offsetof(struct arpreq, arp_flags));
	}
	entry = entry_with(0);
	OK(ioctl(fd, SIOCDARP, &entry));
	FAILS(ioctl(fd, SIOCGARP, &entry), ENXIO);
}
