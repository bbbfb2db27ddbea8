/* A backend as it was built against the first tribunal.h. It calls every function of the host, and
 * does what its property is named. Never change it to suit the header. */

#include <string.h>

#include "tribunal.h"

#define AT(type, member, offset) _Static_assert(offsetof(type, member) == offset, #member " has moved")
AT(tribunal_backend, abi, 0);
AT(tribunal_backend, name, 8);
AT(tribunal_backend, summary, 16);
AT(tribunal_backend, accepts, 24);
AT(tribunal_backend, decide, 32);
AT(tribunal_host, size, 0);
AT(tribunal_host, seed, 8);
AT(tribunal_host, initial_states, 16);
AT(tribunal_host, successors, 24);
AT(tribunal_host, is_bad, 32);
AT(tribunal_host, proceed, 40);
AT(tribunal_host, report, 48);
AT(tribunal_host, log, 56);
AT(tribunal_host, task_text, 64);
AT(tribunal_host, violated, 72);
AT(tribunal_host, holds, 80);
AT(tribunal_host, give_up, 88);
_Static_assert(TRIBUNAL_UNREACHABILITY == 1 && TRIBUNAL_DEADLOCK == 2 && TRIBUNAL_THREADS == 4 &&
                   TRIBUNAL_SPAWNING == 8 && TRIBUNAL_CALLS == 16 && TRIBUNAL_RECURSION == 32 &&
                   TRIBUNAL_INTEGERS == 64 && TRIBUNAL_BIT_VECTORS == 128 && TRIBUNAL_NAMES == 256 &&
                   TRIBUNAL_VECTORS == 512 && TRIBUNAL_ARRAYS == 1024 && TRIBUNAL_NONLINEAR == 2048 &&
                   TRIBUNAL_QUANTIFIERS == 4096,
               "a feature has moved");

static void decide(const tribunal_host *host) {
    const char *task = host->task_text(host);
    host->log(host, "a line from C");
    host->report(host, "seed", host->seed);
    host->report(host, "large_enough", host->size >= 96);
    if (strstr(task, "gives_up")) host->give_up(host, "as it was told");
    if (strstr(task, "is_silent")) return;
    if (strstr(task, "is_hasty")) host->holds(host);
    if (strstr(task, "is_lost")) host->violated(host, 99);
    if (strstr(task, "accuses")) host->violated(host, 0);

    uint64_t found = host->initial_states;
    for (uint64_t state = 0; state < found && host->proceed(host, state); state++) {
        if (host->is_bad(host, state) && !strstr(task, "overlooks")) host->violated(host, state);
        const uint64_t *next;
        for (size_t step = host->successors(host, state, &next); step-- > 0;) {
            if (next[step] >= found) found = next[step] + 1;
        }
    }
    host->holds(host);
}

/* It accepts unreachability, bit-vectors, and a feature of some later release. */
const tribunal_backend tribunal_c_backend = {1, "first", "from the first release", 1 | 128 | 1ull << 60, decide};
