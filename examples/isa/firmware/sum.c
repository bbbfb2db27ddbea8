#include <stddef.h>
#include <stdint.h>

uint32_t checksum(const uint8_t *packet, size_t n)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum = 31 * sum + packet[i];
    return sum;
}

int find(const uint8_t *packet, size_t n, uint8_t wanted)
{
    size_t i = 0;
    while (packet[i] != wanted && i < n)
        i++;
    return i < n;
}
