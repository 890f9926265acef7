/* The fault takes its process down, so a child does the work. */
int main(int argc, char **argv)
{
    int ending;
    pid_t child = fork();
    if (child == 0)
        return run(argc > 1 ? argv[1] : default_device);
    if (child < 0 || waitpid(child, &ending, 0) != child)
        return 2;
    if (WIFSIGNALED(ending))
        printf("The process has died of signal %d.\n", WTERMSIG(ending));
    return WIFEXITED(ending) && WEXITSTATUS(ending) <= 2 ? WEXITSTATUS(ending) : 1;
}
