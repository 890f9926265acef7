/* Counts the numbers that are further from the expected ones than the tolerance, and prints the first. Any NaN equals any other. */
static size_t compare(const char *name, const char *member, const char *actual, const char *expected, size_t count,
                      size_t stride, long double (*number)(const char *), double relative, double absolute)
{
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        long double is = number(actual + i * stride), should = number(expected + i * stride);
        int is_near = isfinite(should) && fabsl(is - should) <= absolute + relative * fabsl(should);
        if (is != should && !is_near && !(isnan(is) && isnan(should)) && wrong++ < 5)
            printf("%s[%zu]%s is %.20Lg, and should be %.20Lg\n", name, i, member, is, should);
    }
    return wrong;
}
