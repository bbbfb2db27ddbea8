#include <stddef.h>
#include <stdint.h>

struct node {
    int32_t value;
    struct node *next;
};

void push(struct node **top, struct node *fresh)
{
    fresh->next = *top;
    *top = fresh;
}

struct node *pop(struct node **top)
{
    struct node *first = *top;
    if (first != NULL)
        *top = first->next;
    return first;
}

size_t length(const struct node *p)
{
    size_t count = 0;
    for (; p != NULL; p = p->next)
        count++;
    return count;
}

struct node *reverse(struct node *rest)
{
    struct node *done = NULL;
    while (rest != NULL) {
        struct node *next = rest->next;
        rest->next = done;
        done = rest;
        rest = next;
    }
    return done;
}
