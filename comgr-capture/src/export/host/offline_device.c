#define CL_CONTEXT_OFFLINE_DEVICES_AMD 0x403F

/* Takes the target of this name, for which the runtime builds even where there is no such GPU. */
static cl_context open_device(const char *wanted, cl_device_id *device)
{
    cl_platform_id platforms[16];
    cl_uint count;
    check(clGetPlatformIDs(16, platforms, &count), "clGetPlatformIDs");
    for (cl_uint p = 0; p < count && p < 16; p++) {
        cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platforms[p],
                                              CL_CONTEXT_OFFLINE_DEVICES_AMD, 1, 0};
        cl_context context = clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
        cl_device_id devices[512];
        size_t size = 0;
        if (context)
            clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, &size);
        for (size_t d = 0; d < size / sizeof *devices; d++) {
            char name[256] = "";
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            if (strcmp(name, wanted) == 0) {
                *device = devices[d];
                return context;
            }
        }
    }
    fprintf(stderr, "no runtime builds for %s; give another target as the argument\n", wanted);
    exit(2);
}
