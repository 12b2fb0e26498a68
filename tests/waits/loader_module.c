/* Runs a function of the program that loads it, while the loader's lock is held. */
void while_loading(void);

__attribute__((constructor)) static void call_program(void)
{
	while_loading();
}
