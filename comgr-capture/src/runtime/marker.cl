#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Weverything"
/* Weak, so that units which are compiled apart still link. Hidden, as PoCL's code is not position-independent. */
#define __OCLDBG_SHARED __attribute__((__weak__, __visibility__("hidden")))
#define __OCLDBG_HOOK(name) \
    __OCLDBG_SHARED __attribute__((__noinline__)) void name(void) { volatile int __ocldbg_here = 1; (void)__ocldbg_here; }
/* OpenCL C 1.1 has no `static`. */
#define __OCLDBG_OWN __attribute__((__internal_linkage__, __nodebug__, __unused__))
#define __OCLDBG_INLINE __OCLDBG_OWN __attribute__((__always_inline__))
/* An overload that is preferred to the built-in function. Unlike a macro, it changes no other use of the name. */
#define __OCLDBG_INSTEAD __OCLDBG_INLINE __attribute__((__overloadable__, __enable_if__(1, "")))

__OCLDBG_SHARED __constant ulong __ocldbg_wanted[3] = {@WANTED@};

__OCLDBG_HOOK(__ocldbg_found)
__OCLDBG_HOOK(__ocldbg_near)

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
    __r[12] = __sx; __r[13] = __sy; __r[14] = __sz; \
    __r[0] = __r[11] = 0x216762646c636f7fUL;
#endif

__OCLDBG_SHARED __attribute__((__noinline__, __nodebug__))
void __ocldbg_seen(ulong __x, ulong __y, ulong __z, ulong __gx, ulong __gy, ulong __gz,
                   ulong __lx, ulong __ly, ulong __lz, ulong __sx, ulong __sy, ulong __sz)
{
    __OCLDBG_RECORD
    volatile __constant ulong *__w = __ocldbg_wanted;
    if (__x == __w[0] && __y == __w[1] && __z == __w[2])
        __ocldbg_found();
    else if (__x + 1 == __w[0] && __y == __w[1] && __z == __w[2])
        __ocldbg_near();
}

/* It shows a debugger which code comes after a barrier. */
__OCLDBG_SHARED __attribute__((__noinline__, __nodebug__)) void __ocldbg_resumed(void) {}

/* PoCL 7 cannot load a kernel beside which a copy of this is left. */
__OCLDBG_OWN void __ocldbg_mark(void)
{
    __ocldbg_seen(get_global_id(0), get_global_id(1), get_global_id(2),
                  get_group_id(0), get_group_id(1), get_group_id(2),
                  get_local_id(0), get_local_id(1), get_local_id(2),
                  get_local_size(0), get_local_size(1), get_local_size(2));
}

@OVERLOADS@
#pragma clang diagnostic pop

/* A runtime cannot take a variable for dead whose address an annotation has taken. */
#if defined(__OCLDBG_KEEP_VARIABLES) && defined(__OCLDBG_HAS_EPILOGUE) && !defined(__OPTIMIZE__)
#pragma clang attribute __ocldbg.push(__attribute__((annotate("ocldbg"))), apply_to = any(variable(is_local), variable(is_parameter)))
#define __OCLDBG_EPILOGUE _Pragma("clang attribute __ocldbg.pop")
#endif
