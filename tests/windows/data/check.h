#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

#define HOLDS(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) do { int status = (call); if (status) printf("error %d\n", status); HOLDS(!status); } while (0)
