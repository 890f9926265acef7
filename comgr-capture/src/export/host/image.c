static cl_mem image(cl_context context, cl_mem_flags flags, void *data, cl_image_format format, cl_image_desc shape)
{
    cl_int status;
    cl_mem made = clCreateImage(context, flags, &format, &shape, data, &status);
    check(status, "clCreateImage");
    free(data);
    return made;
}
