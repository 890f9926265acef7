static cl_mem buffer(cl_context context, cl_mem_flags flags, size_t size, void *data)
{
    cl_int status;
    cl_mem made = clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, size, data, &status);
    check(status, "clCreateBuffer");
    free(data);
    return made;
}
