/* A module for LiteX's own simulator that does what `Vsim --script` does in ours: plays the bus
 * accesses in the file that HARTFUZZ_SCRIPT names, and prints the cycles and CPU time of the reads.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "error.h"
#include "modules.h"

#define POWER_ON_CYCLES 8

static struct {
    uint8_t *clock, *start, *write, *done;
    uint32_t *address, *write_data;
} pads;
static FILE *script;
static clk_edge_state_t edge;
static unsigned long long cycles, first_cycle;
static clock_t start_time;
static int waiting;

static int player_start(void *base) { return RC_OK; }

static int player_new(void **session, char *arguments) {
    *session = script = fopen(getenv("HARTFUZZ_SCRIPT"), "r");
    return script ? RC_OK : RC_ERROR;
}

static int player_add_pads(void *session, struct pad_list_s *list) {
    for (struct pad_s *pad = list->pads; pad->name; pad++) {
        if (!strcmp(pad->name, "sys_clk")) pads.clock = pad->signal;
        if (!strcmp(pad->name, "start")) pads.start = pad->signal;
        if (!strcmp(pad->name, "write")) pads.write = pad->signal;
        if (!strcmp(pad->name, "done")) pads.done = pad->signal;
        if (!strcmp(pad->name, "address")) pads.address = pad->signal;
        if (!strcmp(pad->name, "write_data")) pads.write_data = pad->signal;
    }
    return RC_OK;
}

static int player_tick(void *session, uint64_t time_ps) {
    if (!clk_pos_edge(&edge, *pads.clock) || ++cycles < POWER_ON_CYCLES)
        return RC_OK;
    *pads.start = 0;
    if (waiting && !*pads.done)
        return RC_OK;
    if (*pads.write) {
        first_cycle = cycles;
        start_time = clock();
    }
    char kind;
    if (fscanf(script, " %c %x %x", &kind, pads.address, pads.write_data) != 3) {
        printf("\n%llu cycles in %f s\n", cycles - first_cycle,
               (double)(clock() - start_time) / CLOCKS_PER_SEC);
        exit(0);
    }
    *pads.write = kind == 'w';
    *pads.start = waiting = 1;
    return RC_OK;
}

static struct ext_module_s module = {"player", player_start, player_new, player_add_pads, NULL, player_tick};

int litex_sim_ext_module_init(int (*register_module)(struct ext_module_s *)) {
    return register_module(&module);
}
