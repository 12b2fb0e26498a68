#pragma once

/* Sets what every UDP socket of the device needs. Returns 0 or a negative errno. */
int socket_set_roce_options(int fd, int family, unsigned int ifindex);
