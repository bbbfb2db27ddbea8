/* A Tribunal backend that visits every state, depth first. */

#include <stdlib.h>

#include "tribunal.h"

typedef struct {
    uint64_t *states;
    size_t count, room;
} stack;

static int push(stack *pending, uint64_t state) {
    if (pending->count == pending->room) {
        size_t room = 2 * pending->room + 64;
        uint64_t *states = realloc(pending->states, room * sizeof *states);
        if (!states) return 0;
        pending->states = states;
        pending->room = room;
    }
    pending->states[pending->count++] = state;
    return 1;
}

static void decide(const tribunal_host *host) {
    stack pending = {0};
    /* States are numbered as they are found, so `found` is the number of the next new one. */
    uint64_t found = 0, visited = 0;
    int has_room = 1;
    while (has_room && found < host->initial_states) has_room = push(&pending, found++);

    while (has_room && pending.count > 0 && host->proceed(host, visited)) {
        uint64_t state = pending.states[--pending.count];
        if (host->is_bad(host, state)) host->violated(host, state);
        const uint64_t *next;
        size_t steps = host->successors(host, state, &next);
        for (size_t step = 0; has_room && step < steps; step++) {
            if (next[step] == found) has_room = push(&pending, found++);
        }
        if (++visited % 10000 == 0) host->report(host, "states", found);
    }
    host->report(host, "states", found);
    free(pending.states);

    /* Only the first answer counts, so these change nothing after a violation or a limit. */
    if (has_room) {
        host->holds(host);
    } else {
        host->give_up(host, "memory ran out");
    }
}

const tribunal_backend tribunal_c_backend = {
    .abi = TRIBUNAL_ABI,
    .name = "dfs",
    .summary = "depth-first search, in C",
    .accepts = TRIBUNAL_UNREACHABILITY | TRIBUNAL_DEADLOCK | TRIBUNAL_THREADS | TRIBUNAL_CALLS |
               TRIBUNAL_BIT_VECTORS | TRIBUNAL_VECTORS | TRIBUNAL_NONLINEAR | TRIBUNAL_QUANTIFIERS,
    .decide = decide,
};
