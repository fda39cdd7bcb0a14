// Divisions whose operands have fewer bits than their type, which tempts LLVM to divide in fewer.
#include "lanes.h"

using u64 = unsigned long long;

#define DIVISION(name, expression) \
    BODY(name) { \
        int a = (t == 1 ? 0x80000000 : t == 0 ? -5 : t * 0x9e3779b1) + zero, b = 7 + 2 * t + zero; \
        u64 result = expression; \
        return result % 0xffffffff; \
    }

DIVISION(by_a_constant, u64(a) / 13 + u64(a) % 13)
DIVISION(both_extended, u64(a) / u64(b) + u64(a) % u64(b))
DIVISION(by_a_short, (u64(a) + 40) % uint16_t(b))
DIVISION(short_by_a_byte, unsigned(short(a)) / uint8_t(b) + unsigned(short(a)) % uint8_t(b))
DIVISION(least_by_minus_one, (long long)a / (long long)(b | -2))
DIVISION(of_24_bits, unsigned(a | 0xfffff0) % (1 << 24) / unsigned(b & 0xff))
DIVISION(signed_of_24_bits, (a >> 8) / (b & 0xff) + (a >> 8) % (b & 0xff))

int main() {
    SHOW(by_a_constant), SHOW(both_extended), SHOW(by_a_short), SHOW(short_by_a_byte);
    SHOW(least_by_minus_one), SHOW(of_24_bits), SHOW(signed_of_24_bits);
}
