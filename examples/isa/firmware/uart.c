#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct uart {
    volatile uint8_t data;
    uint8_t unused[4];
    volatile uint8_t status;
};

#define READY 0x20

/* Waits for as long as it takes. */
void uart_put(struct uart *port, uint8_t byte)
{
    while (!(port->status & READY))
        ;
    port->data = byte;
}

/* Sends what the port takes without waiting, and says how much that was. */
size_t uart_write(struct uart *port, const uint8_t *text, size_t n)
{
    size_t sent = 0;
    while (sent < n && (port->status & READY))
        port->data = text[sent++];
    return sent;
}
