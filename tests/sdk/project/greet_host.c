/* Runs both embedded programs. */
#include <libspe2.h>

extern spe_program_handle_t greeter, second_greeter;

char greeting[16] __attribute__((aligned(16))) = "hello";

static int fails(spe_program_handle_t *program)
{
    unsigned int entry = SPE_DEFAULT_ENTRY;
    spe_context_ptr_t spe = spe_context_create(0, NULL);
    spe_stop_info_t stop;

    return !spe || spe_program_load(spe, program) || spe_context_run(spe, &entry, 0, NULL, NULL, &stop) ||
           stop.result.spe_exit_code || spe_context_destroy(spe);
}

int main(void)
{
    return fails(&greeter) || fails(&second_greeter);
}
