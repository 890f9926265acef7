static cl_mem sub_buffer(cl_mem whole, size_t offset, size_t size)
{
    cl_int status;
    cl_mem made = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){offset, size}, &status);
    check(status, "clCreateSubBuffer");
    return made;
}
