"""ocldbg's extension of gdb. The binary carries these modules, and writes them into each session's script."""
