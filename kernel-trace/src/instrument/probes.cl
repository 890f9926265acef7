// The probes. What they do for a work-item that is not traced, and finds nothing, is inlined and kept short.
#pragma clang diagnostic ignored "-Weverything"
// A rare block ends in one call that is not to be merged. Otherwise LLVM shares code between the probe before a loop and
// the one at its end, which gives the loop two entries, and PoCL's compiler never ends if a barrier is near.
#if __OPENCL_C_VERSION__ >= 120
#define __OCLDBG_STATIC static
#else
#define __OCLDBG_STATIC
#endif
#define __OCLDBG_COLD __OCLDBG_STATIC __attribute__((noinline, nomerge))
#if __OCLDBG_NEVER_INLINES
#define __OCLDBG_HOT __OCLDBG_COLD
#else
#define __OCLDBG_HOT __OCLDBG_STATIC __attribute__((always_inline))
#endif
#define __OCLDBG_RARELY(x) __builtin_expect((x), 0)

// The memory that a pointer was derived from. A tag is the region's number, and above it the size of its elements.
typedef struct { ulong base, size, tag; } __ocldbg_region;

// What a report needs. It stays in memory, so that it takes no registers while all is well.
typedef struct {
  __global ulong *buffer;
  // Probes that are not inlined would pay dearly to ask for these on some CPU runtimes.
  ulong x, y, z;
  uint linear;
  int is_traced;
} __ocldbg_item;
#define __OCLDBG_ITEM_POINTER __private __ocldbg_item *

typedef struct {
  __global ulong *buffer;
  __OCLDBG_ITEM_POINTER item;
  // Whether this is the traced work-item, and whether that is in this work-group.
  int is_traced, is_near;
  // The region of the pointer that a function has just returned.
  __ocldbg_region returned;
#if __OCLDBG_LIMITS_STEPS
  ulong max_steps;
  uint last_loop;
#endif
#if __OCLDBG_FINDS_WRITERS
  __ocldbg_region watched;
  uint last_writer;
#endif
#if __OCLDBG_ARGUMENTS
  __ocldbg_region arguments[__OCLDBG_ARGUMENTS];
#endif
} __ocldbg_state;
#define __OCLDBG_STATE __private __ocldbg_state *

__OCLDBG_HOT __ocldbg_region __ocldbg_at(ulong base, ulong size, ulong tag) {
  __ocldbg_region region = {base, size, tag};
  return region;
}
#define __OCLDBG_UNKNOWN __ocldbg_at(0, 0, 0)

__OCLDBG_HOT __ocldbg_region __ocldbg_moved(__ocldbg_region region, ulong shift) {
  return __ocldbg_at(region.base + (region.size ? shift : 0), region.size, region.tag);
}

__OCLDBG_HOT void __ocldbg_start(__OCLDBG_STATE state, __OCLDBG_ITEM_POINTER item, __global ulong *buffer) {
  ulong x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  ulong dx = buffer[__OCLDBG_ITEM] - x, dy = buffer[__OCLDBG_ITEM + 1] - y, dz = buffer[__OCLDBG_ITEM + 2] - z;
  ulong linear = (z - get_global_offset(2)) * get_global_size(1) + y - get_global_offset(1);
  linear = linear * get_global_size(0) + x - get_global_offset(0);
  item->x = x, item->y = y, item->z = z, item->linear = linear < 0xfffffffeu ? linear : 0xfffffffeu;
  state->item = item, state->buffer = item->buffer = buffer;
  state->is_traced = item->is_traced = (dx | dy | dz) == 0;
  state->is_near = (dx + get_local_id(0) < get_local_size(0)) & (dy + get_local_id(1) < get_local_size(1)) &
                   (dz + get_local_id(2) < get_local_size(2));
#if __OCLDBG_LIMITS_STEPS
  state->max_steps = buffer[__OCLDBG_STEPS], state->last_loop = 0;
#endif
#if __OCLDBG_FINDS_WRITERS
  state->watched = __OCLDBG_UNKNOWN, state->last_writer = 0;
#endif
#if __OCLDBG_ARGUMENTS
  for (int i = 0; i < __OCLDBG_ARGUMENTS; i++) state->arguments[i] = __OCLDBG_UNKNOWN;
#endif
}

__OCLDBG_HOT __ocldbg_region __ocldbg_argument(__OCLDBG_STATE state, uint index, ulong base, ulong tag, int is_global) {
  ulong size = state->buffer[__OCLDBG_SIZES + index];
  int is_known = size != ~0ul;
  __ocldbg_region region = __ocldbg_at(is_known ? base : 0, is_known ? size : 0, is_known ? tag : 0);
#if __OCLDBG_FINDS_WRITERS
  if (state->buffer[__OCLDBG_WATCH] == index + 1)
    state->watched = __ocldbg_at(base + state->buffer[__OCLDBG_WATCH + 1], state->buffer[__OCLDBG_WATCH + 2], tag);
#endif
#if __OCLDBG_ARGUMENTS
  if (is_global) state->arguments[index] = region;
#endif
#if __OCLDBG_CHECKS_ONLY
  // Memory of unknown size is all memory. The tag is then a constant, which spares each access a test.
  return __ocldbg_at(region.base, size, tag);
#else
  return region;
#endif
}

#if __OCLDBG_ARGUMENTS
// For a global pointer that comes out of memory: the buffer that it points into, unless two have a claim.
__OCLDBG_HOT __ocldbg_region __ocldbg_look_up(__OCLDBG_STATE state, ulong address) {
  __ocldbg_region found = __OCLDBG_UNKNOWN;
  for (int i = 0; i < __OCLDBG_ARGUMENTS; i++) {
    __ocldbg_region one = state->arguments[i];
    if (!one.tag || address - one.base > one.size) continue;
    if (found.tag && (found.base != one.base || found.size != one.size)) return __OCLDBG_UNKNOWN;
    if (!found.tag) found = one;
  }
  return found;
}
#endif

// Appends up to four words to the events. Only one work-item comes here, so it needs no atomics.
__OCLDBG_COLD void __ocldbg_put(__global ulong *buffer, uint count, ulong a, ulong b, ulong c, ulong d) {
  ulong used = buffer[__OCLDBG_USED];
  if (used + 4 > buffer[__OCLDBG_ROOM]) {
    buffer[__OCLDBG_TRUNCATED] = 1;
    return;
  }
  __global ulong *words = buffer + __OCLDBG_EVENTS + used;
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
  buffer[__OCLDBG_USED] = used + count;
}

__OCLDBG_HOT int __ocldbg_branch(__OCLDBG_STATE state, int records, uint site, int is_taken) {
  if (__OCLDBG_RARELY(records)) __ocldbg_put(state->buffer, 2, site, is_taken, 0, 0);
  return is_taken;
}

// A work-item reports if none before it in the range has done so at this mark, or if `every` one is to. Half of the room
// is kept for the marks' first reports.
__OCLDBG_COLD void __ocldbg_file(__OCLDBG_ITEM_POINTER item, uint mark, int every, ulong a, ulong b, ulong c, ulong d) {
  __global ulong *buffer = item->buffer;
  uint linear = item->linear;
  volatile __global uint *lowest = (volatile __global uint *)(buffer + __OCLDBG_MARKS + mark);
  volatile __global uint *counts = (volatile __global uint *)(buffer + __OCLDBG_REPORTED);
  if (lowest[1] < __OCLDBG_MAX_COUNT) atomic_inc(lowest + 1);
  if (!every && *lowest >= ~linear) return;
  uint before = atomic_max(lowest, ~linear);
  if (before >= ~linear) {
    if (!every || counts[1] >= __OCLDBG_MAX_REPORTS / 4) return;
  }
  if (before && (counts[1] >= __OCLDBG_MAX_REPORTS / 2 || atomic_inc(counts + 1) >= __OCLDBG_MAX_REPORTS / 2)) return;
  uint index = atomic_inc(counts);
  if (index >= __OCLDBG_MAX_REPORTS) return;
  __global ulong *report = buffer + __OCLDBG_REPORTS + index * __OCLDBG_REPORT_WORDS;
  report[0] = mark, report[1] = item->x, report[2] = item->y, report[3] = item->z;
  report[4] = a, report[5] = b, report[6] = c, report[7] = d;
}

#if __OCLDBG_CHECKS_ONLY
// A call, an atomic, or a store to one place would keep a CPU's compiler from running work-items side by side.
__OCLDBG_HOT void __ocldbg_flag(__OCLDBG_STATE state, uint row, uint site) {
  ((__global uint *)(state->buffer + __OCLDBG_REPORTS))[row * __OCLDBG_FLAGS + get_local_id(0) % __OCLDBG_FLAGS] = site;
}
#define __OCLDBG_FAIL(state, site, second, a, b, c, d) (void)0

__OCLDBG_HOT int __ocldbg_within(__OCLDBG_STATE state, uint site, __ocldbg_region region, ulong offset, ulong size) {
  int is_outside = (size > region.size) | (offset > region.size - size), is_unknown = !region.tag;
  if (is_outside) __ocldbg_flag(state, is_unknown, site);
  return !is_outside | is_unknown;
}

__OCLDBG_HOT int __ocldbg_below(__OCLDBG_STATE state, uint site, long index, ulong length) {
  if ((ulong)index >= length) __ocldbg_flag(state, 0, site);
  return (ulong)index < length;
}
#else
// A fault is also an event of the traced work-item.
__OCLDBG_COLD void __ocldbg_fail(__OCLDBG_ITEM_POINTER item, uint mark, int is_fault, ulong a, ulong b, ulong c, ulong d) {
  if (item->is_traced && is_fault) {
    __ocldbg_put(item->buffer, 1, mark / 2, 0, 0, 0);
    __ocldbg_put(item->buffer, 4, a, b, c, d);
  }
  __ocldbg_file(item, mark, 0, a, b, c, d);
}
#define __OCLDBG_FAIL(state, site, second, a, b, c, d) __ocldbg_fail(state->item, 2 * (site) + (second), 1, a, b, c, d)

// An access to memory of unknown size is made, and reported as not checked.
__OCLDBG_HOT int __ocldbg_within(__OCLDBG_STATE state, uint site, __ocldbg_region region, ulong offset, ulong size) {
  if (!__OCLDBG_RARELY((size > region.size) | (offset > region.size - size))) return 1;
  int is_unknown = !region.tag;
  __ocldbg_fail(state->item, 2 * site + is_unknown, !is_unknown, offset, region.size, region.tag, size);
  return is_unknown;
}

__OCLDBG_HOT int __ocldbg_below(__OCLDBG_STATE state, uint site, long index, ulong length) {
  if (!__OCLDBG_RARELY((ulong)index >= length)) return 1;
  __OCLDBG_FAIL(state, site, 0, index, length, 0, 0);
  return 0;
}
#endif

#if __OCLDBG_LIMITS_STEPS
// A loop that has met the limit is not entered again, lest the loops around it multiply the wait.
__OCLDBG_HOT int __ocldbg_step(__OCLDBG_STATE state, uint site, ulong steps) {
  if (state->last_loop == site) return 0;
  if (steps <= state->max_steps) return 1;
  state->last_loop = site;
  __OCLDBG_FAIL(state, site, 0, state->max_steps, 0, 0, 0);
  return 0;
}
#endif

#if __OCLDBG_FINDS_WRITERS
__OCLDBG_HOT void __ocldbg_wrote(__OCLDBG_STATE state, uint site, ulong address, ulong size) {
  __ocldbg_region watched = state->watched;
  if (address >= watched.base + watched.size || address + size <= watched.base || state->last_writer == site) return;
  state->last_writer = site;
  __ocldbg_file(state->item, 2 * site, 1, 0, 0, 0, 0);
}
#endif

// Checked arithmetic. A result that overflows wraps, and one of a division by zero is 0.
#define __OCLDBG_CHECKED(name, T, U, result, overflows) \
  __OCLDBG_HOT T __ocldbg_##name##_##T(__OCLDBG_STATE state, uint site, T a, T b) { \
    T r = (T)(result); \
    if (__OCLDBG_RARELY(overflows)) __OCLDBG_FAIL(state, site, 0, a, b, 0, 0); \
    return r; \
  }
#define __OCLDBG_DIVISION(name, T, operator, overflows, wrapped) \
  __OCLDBG_HOT T __ocldbg_##name##_##T(__OCLDBG_STATE state, uint site, T a, T b) { \
    if (!__OCLDBG_RARELY((b == 0) | (overflows))) return a operator b; \
    __OCLDBG_FAIL(state, site, b == 0, a, b, 0, 0); \
    return b == 0 ? 0 : wrapped; \
  }
#define __OCLDBG_INTEGERS(T, U, product_overflows) \
  __OCLDBG_CHECKED(add, T, U, (U)a + (U)b, ((a ^ r) & (b ^ r)) < 0) \
  __OCLDBG_CHECKED(sub, T, U, (U)a - (U)b, ((a ^ b) & (a ^ r)) < 0) \
  __OCLDBG_CHECKED(mul, T, U, 1u * (U)a * (U)b, product_overflows) \
  __OCLDBG_DIVISION(div, T, /, (b == -1) & ((U)a == (U)1 << (8 * sizeof(T) - 1)), a) \
  __OCLDBG_DIVISION(rem, T, %, (b == -1) & ((U)a == (U)1 << (8 * sizeof(T) - 1)), 0) \
  __OCLDBG_DIVISION(div, U, /, 0, 0) \
  __OCLDBG_DIVISION(rem, U, %, 0, 0)
__OCLDBG_INTEGERS(char, uchar, a * b != r)
__OCLDBG_INTEGERS(short, ushort, a * b != r)
__OCLDBG_INTEGERS(int, uint, (long)a * b != r)
__OCLDBG_INTEGERS(long, ulong, mul_hi(a, b) != r >> 63)
