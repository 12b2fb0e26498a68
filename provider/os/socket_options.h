#pragma once

/* The kernel gives as much of this as its limits allow. */
#define BUFFER_BYTES (4 << 20)

/* Sets what every UDP socket of the device needs. Returns 0 or a negative errno. */
int socket_set_roce_options(int fd, int family, unsigned int ifindex);
