int main(int argc, char **argv)
{
    return run(argc > 1 ? argv[1] : default_device);
}
