#ifndef __OCLDBG_MARKER
#define __OCLDBG_MARKER
/* Weak, so that units which are compiled apart still link. Hidden, as PoCL's code is not position-independent. */
#define __OCLDBG_SHARED __attribute__((__weak__, __visibility__("hidden")))

__OCLDBG_SHARED __constant ulong __ocldbg_wanted[3] = {@WANTED@};

__OCLDBG_SHARED __attribute__((__noinline__)) void __ocldbg_found(void) { volatile int __ocldbg_here = 1; (void)__ocldbg_here; }

@RUNTIMES@
#if defined(__OCLDBG_NO_STACK) || defined(__NVPTX__)
#define __OCLDBG_RECORD
#else
#ifndef __OCLDBG_CALLER
#define __OCLDBG_CALLER 0
#endif
/* The record lies at the far end of a large frame, where later calls are unlikely to overwrite it. */
#define __OCLDBG_RECORD \
    volatile ulong __r[1024]; \
    __r[1] = __OCLDBG_CALLER; \
    __r[2] = __x; __r[3] = __y; __r[4] = __z; \
    __r[5] = __gx; __r[6] = __gy; __r[7] = __gz; \
    __r[8] = __lx; __r[9] = __ly; __r[10] = __lz; \
    __r[0] = __r[11] = 0x216762646c636f7fUL;
#endif

__OCLDBG_SHARED __attribute__((__noinline__, __nodebug__))
void __ocldbg_seen(ulong __x, ulong __y, ulong __z, ulong __gx, ulong __gy, ulong __gz,
                   ulong __lx, ulong __ly, ulong __lz)
{
    __OCLDBG_RECORD
    volatile __constant ulong *__w = __ocldbg_wanted;
    if (__x == __w[0] && __y == __w[1] && __z == __w[2])
        __ocldbg_found();
}

/* PoCL 7 cannot load a kernel beside which a copy of this is left. */
#if __OPENCL_C_VERSION__ >= 120
static inline __attribute__((__unused__))
#else
__OCLDBG_SHARED
#endif
__attribute__((__nodebug__)) void __ocldbg_mark(void)
{
    __ocldbg_seen(get_global_id(0), get_global_id(1), get_global_id(2),
                  get_group_id(0), get_group_id(1), get_group_id(2),
                  get_local_id(0), get_local_id(1), get_local_id(2));
}
