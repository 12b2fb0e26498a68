/*
 * io_uring_gate probe         succeeds if io_uring is to be had
 * io_uring_gate block CMD...  runs a command with io_uring refused, as Docker's seccomp profile
 * does
 */
#include <err.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void block(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYS_io_uring_setup, 0, 2),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_io_uring_register, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		err(EXIT_FAILURE, "seccomp");
}

int main(int argc, char **argv)
{
	struct io_uring_params params = { 0 };

	if (argc == 2 && !strcmp(argv[1], "probe"))
		return syscall(SYS_io_uring_setup, 1, &params) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	if (argc < 3 || strcmp(argv[1], "block"))
		errx(2, "usage: io_uring_gate probe | block CMD...");
	block();
	execvp(argv[2], argv + 2);
	err(EXIT_FAILURE, "%s", argv[2]);
}
