/* Tribunal's interface for backends in C.
 *
 * A backend is a shared library that defines `tribunal_c_backend`:
 *
 *     cc -shared -fPIC -o libmine.so mine.c
 *
 * It searches the concrete states of a model, which Tribunal computes and stores. States are known
 * by number, from 0 in order of discovery, so the initial states come first.
 *
 * This interface is frozen. Later releases only add members at the end of `tribunal_host`, and
 * further TRIBUNAL_* features.
 */
#ifndef TRIBUNAL_H
#define TRIBUNAL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TRIBUNAL_ABI 1

/* What a backend may accept. Tribunal transforms a task until it uses nothing else, or leaves the
 * backend out. One thread with no calls, over bools and ranges, needs no feature. */
#define TRIBUNAL_UNREACHABILITY (1u << 0) /* the two kinds of property */
#define TRIBUNAL_DEADLOCK (1u << 1)
#define TRIBUNAL_THREADS (1u << 2)
#define TRIBUNAL_SPAWNING (1u << 3)
#define TRIBUNAL_CALLS (1u << 4)
#define TRIBUNAL_RECURSION (1u << 5)
#define TRIBUNAL_INTEGERS (1u << 6)
#define TRIBUNAL_BIT_VECTORS (1u << 7)
#define TRIBUNAL_NAMES (1u << 8)
#define TRIBUNAL_VECTORS (1u << 9)
#define TRIBUNAL_ARRAYS (1u << 10)
#define TRIBUNAL_NONLINEAR (1u << 11)
#define TRIBUNAL_QUANTIFIERS (1u << 12)

/* One run of a backend. Use it only during `decide`, and only from that thread.
 *
 * The first answer ends the run: a call of `violated`, `holds` or `give_up`, a limit that `proceed`
 * meets, or a call that fails. From then on `proceed` gives 0, `is_bad` gives 0 and `successors`
 * gives none. So a search needs no error handling but its test of `proceed`.
 *
 * Strings are UTF-8 and end in a zero byte. Tribunal copies those that it is given. */
typedef struct tribunal_host tribunal_host;
struct tribunal_host {
    /* The size of this struct in the running Tribunal. A member that a later header adds is there
     * only if it lies within this size. */
    size_t size;
    /* From --seed. */
    uint64_t seed;
    /* The initial states are the numbers below this. */
    uint64_t initial_states;

    /* Gives the number of steps from a state, and points `next` at the states that they lead to.
     * That array lasts until the next call of `successors`. */
    size_t (*successors)(const tribunal_host *, uint64_t state, const uint64_t **next);
    /* 1 if the state violates the property, else 0. */
    int (*is_bad)(const tribunal_host *, uint64_t state);
    /* 0 if the backend should return now. `steps` is its work so far, which --steps limits. */
    int (*proceed)(const tribunal_host *, uint64_t steps);
    /* Publishes a count under a name. Users see the last value of each. */
    void (*report)(const tribunal_host *, const char *name, uint64_t count);
    /* Writes a line that users see with -v. */
    void (*log)(const tribunal_host *, const char *message);
    /* The task in the IR's text form. It lasts as long as the run. */
    const char *(*task_text)(const tribunal_host *);

    /* Claims that this state is bad. The evidence is the run by which it was first reached. */
    void (*violated)(const tribunal_host *, uint64_t state);
    /* Claims that no state is bad, after taking the successors of all. The evidence is an exhaustion. */
    void (*holds)(const tribunal_host *);
    void (*give_up)(const tribunal_host *, const char *reason);
};

typedef struct tribunal_backend {
    /* TRIBUNAL_ABI. */
    uint32_t abi;
    /* What users pass to --backend. */
    const char *name;
    /* One line on the method. */
    const char *summary;
    /* TRIBUNAL_* features, joined by `|`. */
    uint64_t accepts;
    void (*decide)(const tribunal_host *);
} tribunal_backend;

extern __attribute__((visibility("default"))) const tribunal_backend tribunal_c_backend;

#ifdef __cplusplus
}
#endif

#endif
