static long double read_TYPE(const char *bytes)
{
    cl_TYPE number;
    memcpy(&number, bytes, sizeof number);
    return number;
}
