//! The C library's standard output, through which runtimes and kernels print.
#![allow(unsafe_code)]

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// A worker never ends in order, so what waited in a buffer would be lost, or come out in the midst of other output.
pub(super) fn stop_buffering() {
    // SAFETY: `stdout` is the C library's open stream, which nothing has used yet, and no buffer is given.
    unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0) };
}
