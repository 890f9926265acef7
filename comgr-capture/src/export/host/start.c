/* Shows the fault that README.md describes. The status is 1 while it shows, 0 once it is mended, and 2 after any other trouble. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void check(cl_int status, const char *what)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", what, status);
        exit(2);
    }
}

/* A whole file of at least this size, with a zero after it. */
static char *read_file(const char *name, long least)
{
    FILE *file = fopen(name, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = size >= least ? calloc(size + 1, 1) : NULL;
    if (!bytes || fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, size, file) != (size_t)size) {
        fprintf(stderr, "%s is missing or cut short; run this in the folder that has it\n", name);
        exit(2);
    }
    fclose(file);
    return bytes;
}

static void print_log(cl_program program, cl_device_id device)
{
    static char log[1 << 20];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fprintf(stderr, "%s\n", log);
}
