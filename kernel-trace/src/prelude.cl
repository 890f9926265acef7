// What all probes share. What they do for a work-item that is not traced, and finds nothing, is inlined and kept short.
#pragma clang diagnostic ignored "-Weverything"
// A rare block ends in one call that is not to be merged. Otherwise LLVM shares code between the probe before a loop and
// the one at its end, which gives the loop two entries, and PoCL's compiler never ends if a barrier is near.
#if __OPENCL_C_VERSION__ >= 120
#define __OCLDBG_STATIC static
#else
#define __OCLDBG_STATIC
#endif
#define __OCLDBG_INLINE __OCLDBG_STATIC __attribute__((always_inline))
// For Intel's GPUs, a kernel that makes calls is compiled with smaller sub-groups, even than those that it requires.
#if __OCLDBG_SUB_GROUPS && defined(cl_intel_subgroups) && !defined(cl_intel_vec_len_hint)
#define __OCLDBG_COLD __OCLDBG_INLINE
#define __OCLDBG_CALLED __attribute__((always_inline))
#else
#define __OCLDBG_COLD __OCLDBG_STATIC __attribute__((noinline, nomerge))
#define __OCLDBG_CALLED __attribute__((noinline))
#endif
#ifdef cl_intel_required_subgroup_size
#define __OCLDBG_SUB_GROUP_SIZE(size) __attribute__((intel_reqd_sub_group_size(size)))
#else
#define __OCLDBG_SUB_GROUP_SIZE(size)
#endif
#if __OCLDBG_INLINES
#define __OCLDBG_HOT __OCLDBG_INLINE
#else
#define __OCLDBG_HOT __OCLDBG_COLD
#endif
// A compiler that runs work-items side by side would write each call out once for each of them.
#if !__OCLDBG_VECTORISES && !__OCLDBG_SUB_GROUPS && defined(cl_intel_vec_len_hint)
#define __OCLDBG_KERNEL __attribute__((intel_vec_len_hint(1)))
#else
#define __OCLDBG_KERNEL
#endif
// Where a branch comes directly after a barrier, PoCL may send the whole group down one side of it (pocl/pocl 2281). Probes
// bring that about when they let LLVM compute a condition earlier, so something that cannot be moved stands between the two.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define __OCLDBG_AFTER_BARRIER __asm__ volatile("")
#else
#define __OCLDBG_AFTER_BARRIER
#endif
#define __OCLDBG_RARELY(x) __builtin_expect((x), 0)

// A work-item's place in its group, and that group's among all.
#define __OCLDBG_LOCAL_ID ((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))
#define __OCLDBG_GROUP ((get_group_id(2) * (ulong)get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0))

// The memory that a pointer was derived from. It may reach `size` bytes, from `start` bytes after the base on.
typedef struct { ulong base, start, size, tag; } __ocldbg_region;

// What a report needs. It stays in memory, so that it takes no registers while all is well.
typedef struct {
  __global ulong *buffer;
  // Probes that are not inlined would pay dearly to ask for these on some CPU runtimes.
  ulong x, y, z;
  uint linear;
// @item
} __ocldbg_item;
#define __OCLDBG_ITEM_POINTER __private __ocldbg_item *

typedef struct {
  __global ulong *buffer;
  __OCLDBG_ITEM_POINTER item;
  // The region of the pointer that a function has just returned.
  __ocldbg_region returned;
  // The regions of the kernel's parameters have numbers in a row.
  uint first_parameter, parameters;
  // Where probes are not inlined, they run even for an access that a guard has refused, and must then do nothing.
  int is_refused;
#if __OCLDBG_ARGUMENTS
  __ocldbg_region arguments[__OCLDBG_ARGUMENTS];
#endif
// @state
} __ocldbg_state;
#define __OCLDBG_STATE __private __ocldbg_state *
#define __OCLDBG_IS_REFUSED(state) (!__OCLDBG_INLINES && state->is_refused)

#define __ocldbg_at(base, size, tag) ((__ocldbg_region){base, 0, size, tag})
#define __OCLDBG_UNKNOWN __ocldbg_at(0, 0, 0)
// The bytes from a region's base to a pointer. One of 32 bits, as in a GPU's local and private memory, wraps if it is moved
// below 0. In those two spaces, rusticl's has 32 bits though its type has 64.
#define __OCLDBG_OFFSET(pointer, region, may_be_short) \
  (sizeof(pointer) == 4 ? __ocldbg_offset((ulong)pointer - region.base, !(region.size >> 31)) \
   : may_be_short       ? __ocldbg_offset((ulong)pointer - region.base, !(((ulong)pointer | region.base) >> 32)) \
                        : (ulong)pointer - region.base)
__OCLDBG_INLINE ulong __ocldbg_offset(ulong difference, int wraps) {
  return wraps ? (int)difference : difference;
}
// The place of the kernel's parameter that a tag is of. For any other region it is too large.
#define __OCLDBG_PARAMETER(state, tag) (((uint)(tag) & ((1 << __OCLDBG_ARRAY_SHIFT) - 1)) - state->first_parameter)

__OCLDBG_HOT __ocldbg_region __ocldbg_moved(__ocldbg_region region, ulong shift) {
  region.base += region.size ? shift : 0;
  return region;
}

// For a pointer to an array inside the region. One that does not lie wholly in it keeps the region's own bounds.
__OCLDBG_INLINE void __ocldbg_narrow(__private __ocldbg_region *region, ulong address, ulong size, ulong array) {
  ulong start = address - region->base, field = (1ul << __OCLDBG_STRIDE_SHIFT) - (1ul << __OCLDBG_ARRAY_SHIFT);
  ulong fits = -(ulong)((size <= region->size) & (start - region->start <= region->size - size));
  region->start ^= fits & (region->start ^ start);
  region->size ^= fits & (region->size ^ size);
  region->tag ^= fits & field & (region->tag ^ array << __OCLDBG_ARRAY_SHIFT);
}

// A branch that is never taken, though no compiler knows that.
#define __OCLDBG_END_BLOCK(state) if (state->parameters == ~0u) *(volatile __global ulong *)state->buffer = 0

// A scalar of `size` bytes, unless the access has been refused. It need not be aligned.
#define __OCLDBG_LOAD(space) \
  __OCLDBG_COLD ulong __ocldbg_load##space(__OCLDBG_STATE state, const volatile space void *from, uint size) { \
    ulong bits = 0; \
    if (state->is_refused) return 0; \
    if (size == 4 && (ulong)from % 4 == 0) return *(const volatile space uint *)from; \
    if (size == 8 && (ulong)from % 8 == 0) return *(const volatile space ulong *)from; \
    while (size--) bits = bits << 8 | ((const volatile space uchar *)from)[size]; \
    return bits; \
  }
#define __OCLDBG_STORE(space) \
  __OCLDBG_COLD void __ocldbg_store##space(__OCLDBG_STATE state, volatile space void *to, uint size, ulong bits) { \
    if (state->is_refused) return; \
    if (size == 4 && (ulong)to % 4 == 0) *(volatile space uint *)to = bits; \
    else if (size == 8 && (ulong)to % 8 == 0) *(volatile space ulong *)to = bits; \
    else for (uint i = 0; i < size; i++) ((volatile space uchar *)to)[i] = bits >> 8 * i; \
  }
#if !__OCLDBG_INLINES
__OCLDBG_LOAD(__global) __OCLDBG_LOAD(__local) __OCLDBG_LOAD(__private) __OCLDBG_LOAD(__constant)
__OCLDBG_STORE(__global) __OCLDBG_STORE(__local) __OCLDBG_STORE(__private)
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_generic_address_space)
__OCLDBG_LOAD(__generic) __OCLDBG_STORE(__generic)
#endif
#endif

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

// __ocldbg_report(state, site, kind, a, b, c, d) tells the host of four words. Site 0 tells it nothing. Of a fault and of a
// gap, the lowest work-item's report is wanted, and of a record every one's.
#define __OCLDBG_FAULT 0
#define __OCLDBG_GAP 1
#define __OCLDBG_RECORD 2
#ifdef __OCLDBG_DETAILS
__OCLDBG_COLD void __ocldbg_append(__OCLDBG_ITEM_POINTER item, uint site, int kind, ulong a, ulong b, ulong c, ulong d);
#define __ocldbg_report(state, site, kind, a, b, c, d) __ocldbg_append(state->item, __OCLDBG_IS_REFUSED(state) ? 0 : (site), kind, a, b, c, d)
#else
// A call, an atomic, or a store to one place would keep a CPU's compiler from running work-items side by side.
__OCLDBG_HOT void __ocldbg_place(__OCLDBG_STATE state, uint site, int kind) {
  uint each = __OCLDBG_MAX_REPORTS / 2;
  if (site) ((__global uint *)(state->buffer + __OCLDBG_REPORTS))[(kind != __OCLDBG_FAULT) * each + get_local_id(0) % each] = site;
}
#define __ocldbg_report(state, site, kind, a, b, c, d) __ocldbg_place(state, __OCLDBG_IS_REFUSED(state) ? 0 : (site), kind)
#endif

// @functions

#ifdef __OCLDBG_DETAILS
// Half of the room is kept for the sites' first reports.
__OCLDBG_COLD void __ocldbg_append(__OCLDBG_ITEM_POINTER item, uint site, int kind, ulong a, ulong b, ulong c, ulong d) {
  if (!site) return;
  __global ulong *buffer = item->buffer;
  if (kind == __OCLDBG_FAULT) {
// @fault
  }
  uint linear = item->linear, every = kind == __OCLDBG_RECORD;
  volatile __global uint *counts = (volatile __global uint *)(buffer + __OCLDBG_MARKS);
  volatile __global uint *lowest = (volatile __global uint *)(buffer + __OCLDBG_MARKS + site);
  if (lowest[1] < __OCLDBG_MAX_COUNT) atomic_inc(lowest + 1);
  if (!every && *lowest >= ~linear) return;
  uint before = atomic_max(lowest, ~linear);
  if (before >= ~linear) {
    if (!every || counts[1] >= __OCLDBG_MAX_REPORTS / 4) return;
  }
  if (before && (counts[1] >= __OCLDBG_MAX_REPORTS / 2 || atomic_inc(counts + 1) >= __OCLDBG_MAX_REPORTS / 2)) return;
  uint index = atomic_inc(counts);
  if (index >= __OCLDBG_MAX_REPORTS) return;
  ((__global uint *)(buffer + __OCLDBG_REPORTS))[index] = site;
  __global ulong *details = buffer + __OCLDBG_DETAILS + index * __OCLDBG_DETAIL_WORDS;
  details[0] = item->x, details[1] = item->y, details[2] = item->z;
  details[3] = a, details[4] = b, details[5] = c, details[6] = d;
}
#endif

__OCLDBG_HOT void __ocldbg_start(__OCLDBG_STATE state, __OCLDBG_ITEM_POINTER item, __global ulong *buffer,
                                 uint first_parameter, uint parameters) {
  ulong x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  ulong linear = (z - get_global_offset(2)) * get_global_size(1) + y - get_global_offset(1);
  linear = linear * get_global_size(0) + x - get_global_offset(0);
  item->x = x, item->y = y, item->z = z, item->linear = linear < 0xfffffffeu ? linear : 0xfffffffeu;
  state->item = item, state->buffer = item->buffer = buffer;
  state->first_parameter = first_parameter, state->parameters = parameters, state->is_refused = 0;
#if __OCLDBG_ARGUMENTS
  for (int i = 0; i < __OCLDBG_ARGUMENTS; i++) state->arguments[i] = __OCLDBG_UNKNOWN;
#endif
// @start
}

__OCLDBG_HOT __ocldbg_region __ocldbg_argument(__OCLDBG_STATE state, uint index, ulong base, ulong tag, int is_global) {
  __global ulong *buffer = state->buffer;
  ulong size = buffer[index];
  int is_known = size != ~0ul;
  __ocldbg_region region = __ocldbg_at(is_known ? base : 0, is_known ? size : 0, is_known ? tag : 0);
#if __OCLDBG_ARGUMENTS
  if (is_global) state->arguments[index] = region;
#endif
// @argument
#ifdef __OCLDBG_DETAILS
  return region;
#else
  // Memory of unknown size is all memory. The tag is then a constant, which spares each access a test.
  return __ocldbg_at(region.base, size, tag);
#endif
}

