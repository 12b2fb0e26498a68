/*
 * A preload that makes one process of a stock server and its client. The program's main() runs
 * as the server, and once that listens, again on a second thread with $TWO_MAINS_SERVER as a last
 * argument. By then the server is done with getopt(), the only state the two would fight over.
 */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default")))

typedef int main_fn(int argc, char **argv, char **envp);
typedef int start_fn(main_fn *main, int argc, char **argv, void (*init)(void), void (*fini)(void),
		     void (*loader_fini)(void), void *stack_end);

static main_fn *program_main;
static int client_argc;
static char **client_argv;
static pthread_t client;
static int client_started;

static void *run_client(void *unused)
{
	int status;

	optind = 0;
	status = program_main(client_argc, client_argv, environ);
	if (status)
		exit(status);
	return NULL;
}

INTERPOSED int listen(int fd, int backlog)
{
	int result = (int)syscall(SYS_listen, fd, backlog);

	if (!result && client_argv && !client_started++ &&
	    pthread_create(&client, NULL, run_client, NULL))
		errx(EXIT_FAILURE, "cannot start the client");
	return result;
}

static int run_both(int argc, char **argv, char **envp)
{
	int status = program_main(argc, argv, envp);

	if (status)
		return status;
	if (!client_started)
		errx(EXIT_FAILURE, "the server never listened");
	return pthread_join(client, NULL);
}

INTERPOSED start_fn __libc_start_main;

int __libc_start_main(main_fn *main, int argc, char **argv, void (*init)(void), void (*fini)(void),
		      void (*loader_fini)(void), void *stack_end)
{
	start_fn *start = (start_fn *)dlsym(RTLD_NEXT, "__libc_start_main");
	char *server = getenv("TWO_MAINS_SERVER");

	if (!server)
		return start(main, argc, argv, init, fini, loader_fini, stack_end);
	program_main = main;
	client_argc = argc + 1;
	client_argv = calloc(argc + 2, sizeof(*argv));
	if (!client_argv)
		abort();
	memcpy(client_argv, argv, argc * sizeof(*argv));
	client_argv[argc] = server;
	unsetenv("TWO_MAINS_SERVER");
	return start(run_both, argc, argv, init, fini, loader_fini, stack_end);
}
