/* Takes the first device in whose "platform: device" this text stands. */
static cl_context open_device(const char *wanted, cl_device_id *device)
{
    cl_platform_id platforms[16];
    cl_uint platform_count;
    check(clGetPlatformIDs(16, platforms, &platform_count), "clGetPlatformIDs");
    for (cl_uint p = 0; p < platform_count && p < 16; p++) {
        cl_device_id devices[16];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 16, devices, &count);
        for (cl_uint d = 0; d < count && d < 16; d++) {
            char platform[256] = "", own[256] = "", name[520];
            clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof own, own, NULL);
            snprintf(name, sizeof name, "%s: %s", platform, own);
            if (strstr(name, wanted)) {
                printf("%s\n", name);
                *device = devices[d];
                cl_int status;
                cl_context context = clCreateContext(NULL, 1, device, NULL, NULL, &status);
                check(status, "clCreateContext");
                return context;
            }
        }
    }
    fprintf(stderr, "no device has \"%s\" in its name; give a part of another's as the argument\n", wanted);
    exit(2);
}
