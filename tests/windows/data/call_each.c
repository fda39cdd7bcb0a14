// Loads the DLL that the first argument names, and calls each of the others in it.
#include "check.h"

int main(int count, char **words) {
    static _Alignas(8) char room[4096];
    HMODULE dll = LoadLibraryA(words[1]);
    for (int index = 2; index < count; index++) {
        printf(">");
        fflush(stdout);
        ((int (*)())GetProcAddress(dll, words[index]))(room, room, room, room, room, room, room, room, room);
    }
}
