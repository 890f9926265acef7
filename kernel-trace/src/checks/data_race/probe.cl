// `shadow.rs` writes the orders, and describes the shadow.
typedef struct {
  ulong mode, byte, wave_shift, stores_only, first_word, words, global_words, local_words, shadowed, parameters, entries;
  ulong marks[16][4];
  ulong watched[4093];
  struct { ulong kind, start, size; } table[1];
} __ocldbg_race_orders;
#define __OCLDBG_DETECT 1
#define __OCLDBG_IN_LOCAL 2
#define __OCLDBG_NO_SHADOW 3

typedef struct {
  ulong has_conflict, groups, sub_group_size, records, beyond, has_equal_stores, starts[4], written[1];
} __ocldbg_race_results;

// The classes of access. Two of one class do not conflict, unless that is EXCLUSIVE. ZERO and ONE store a byte of that value.
#define __OCLDBG_READ 1
#define __OCLDBG_ATOMIC 2
#define __OCLDBG_ZERO 3
#define __OCLDBG_ONE 4
#define __OCLDBG_EXCLUSIVE 5
#define __OCLDBG_CONFLICT 7
// They are no accesses of their own: what follows an atomic function whose result is used, and one that needs no fence.
#define __OCLDBG_ACQUIRE 6
#define __OCLDBG_RELEASING 7
// The local id of an asynchronous copy.
#define __OCLDBG_COPIER 0x3ffe

// A word of shadow has a class in its lowest 3 bits, then the `ids` of its one owner or else all ones, then an epoch. One of an
// older epoch counts as untouched. One in conflict has a site instead, and stays so. No work-item ever waits for another here.
// It gives whether `owner` is still alone.
__OCLDBG_INLINE int __ocldbg_claim(volatile __global uint *word, uint owner, uint ids, uint kind, uint site, int is_of_group,
                                   __global __ocldbg_race_results *results) {
  for (uint seen = *word;;) {
    uint was = seen & 7, next = site << 3 | __OCLDBG_CONFLICT;
    if (was == __OCLDBG_CONFLICT) return 0;
    if (!was || (seen ^ owner) & ~ids & ~7u) next = owner | kind;
    else if ((seen & ~7u) == owner) next = owner | (was == kind ? kind : __OCLDBG_EXCLUSIVE);
    else if (was == kind && kind != __OCLDBG_EXCLUSIVE) next = owner | ids | kind;
    else results->has_conflict = 1;
    if ((next & ~7u) != owner && (kind == __OCLDBG_ZERO || kind == __OCLDBG_ONE) && !results->has_equal_stores)
      results->has_equal_stores = 1;
    uint before = seen;
#if defined(__x86_64__) || defined(__aarch64__)
    // A CPU runs the calls of one group's work-items one after another.
    if (is_of_group) before = *word = next;
#endif
    if (next == before || (seen = atomic_cmpxchg(word, before, next)) == before) return (next & ~7u) == owner;
  }
}

__OCLDBG_COLD void __ocldbg_log(__OCLDBG_ITEM_POINTER item, uint site, uint kind, uint id, ulong word, uint epoch, ulong tag,
                                ulong offset, ulong value) {
  __global ulong *buffer = item->buffer;
  __global const __ocldbg_race_orders *orders = (__global const __ocldbg_race_orders *)@orders;
  __global __ocldbg_race_results *results = (__global __ocldbg_race_results *)@part;
  for (int i = 0; i < 16 && orders->marks[i][0]; i++) {
    __global const ulong *mark = orders->marks[i];
    if (mark[0] == site && mark[1] == word && mark[2] == epoch && mark[3] == item->linear)
      __ocldbg_append(item, site, __OCLDBG_FAULT, tag, offset, 0, 0);
  }
  int orders_others = kind >= __OCLDBG_ACQUIRE || kind == __OCLDBG_ATOMIC && item->fences | item->barriers;
  if (!orders_others && orders->watched[word % 4093] != word + 1) return;
  volatile __global uint *count = (volatile __global uint *)&results->records;
  if (*count > orders->words) return;
  ulong index = atomic_inc(count);
  if (index >= orders->words) return;
  __global ulong *record = results->written + orders->parameters + 8 * index;
  record[0] = word, record[1] = site | (ulong)id << 32, record[2] = item->group | (ulong)item->linear << 32;
  record[3] = epoch | (ulong)item->barriers << 32, record[4] = item->fences | (ulong)item->sub_group_barriers << 32;
  record[5] = tag, record[6] = offset, record[7] = value;
}

// An access of `size` bytes. `value` has those that a store writes, or twice as many if it makes halves of floats.
__OCLDBG_INLINE void __ocldbg_touch(__OCLDBG_ITEM_POINTER item, uint site, uint kind, uint id, ulong tag, ulong offset,
                                    ulong size, const __private uchar *value, int is_wide) {
  __global ulong *buffer = item->buffer;
  __global const __ocldbg_race_orders *orders = (__global const __ocldbg_race_orders *)@orders;
  __global __ocldbg_race_results *results = (__global __ocldbg_race_results *)@part;
  uint number = (uint)tag & ((1 << __OCLDBG_ARRAY_SHIFT) - 1), parameter = number - item->first_parameter;
  ulong entry = parameter < item->parameters ? parameter : orders->parameters + number;
  if (entry >= orders->entries || !orders->table[entry].kind || !size) return;
  int is_local = orders->table[entry].kind == __OCLDBG_IN_LOCAL;
  if (orders->table[entry].kind == __OCLDBG_NO_SHADOW) {
    if (kind != __OCLDBG_READ && !results->written[entry]) results->written[entry] = 1;
    return;
  }
  if (offset + size > orders->table[entry].size) {
    results->beyond = site;
    return;
  }
  ulong first = orders->table[entry].start + offset;
  if (first % 4 && !results->starts[first % 4]) results->starts[first % 4] = 1;
  uint epoch = is_local ? item->local_epoch : item->global_epoch;
  for (ulong skipped = (orders->byte - first) % 4; skipped < size; skipped += 4) {
    ulong word = (first + skipped) / 4, length = min(size - skipped, 4 - orders->byte), bytes = 0;
    word = is_local ? orders->global_words + item->group * orders->local_words + word : 2 * word;
    if (value && length == 4 && !is_wide)
      bytes = value[skipped] | value[skipped + 1] << 8 | value[skipped + 2] << 16 | (uint)value[skipped + 3] << 24;
    else if (value)
      for (ulong at = skipped + length; at-- > skipped;) bytes = bytes << 8 | value[is_wide ? at / 2 * 4 + 2 + at % 2 : at];
    if (orders->mode != __OCLDBG_DETECT) {
      __ocldbg_log(item, site, kind, id, word, epoch, tag, offset + skipped, bytes | length << 32 | (ulong)(value != 0) << 40);
      continue;
    }
    word -= orders->first_word;
    if (word >= orders->words || kind == __OCLDBG_ACQUIRE || kind == __OCLDBG_READ && orders->stores_only) continue;
    uint own = kind == __OCLDBG_RELEASING ? __OCLDBG_ATOMIC : kind;
    if (value && !is_wide && bytes <= 1) own = __OCLDBG_ZERO + bytes;
    volatile __global uint *shadow = (volatile __global uint *)(results->written + orders->parameters) + word;
    if (!is_local && !__ocldbg_claim(shadow++, item->group << 3, ~7u, own, site, 0, results)) continue;
    uint wave = id == __OCLDBG_COPIER ? id : id >> orders->wave_shift;
    __ocldbg_claim(shadow, epoch << 17 | wave << 3, 0x3fff << 3, own, site, 1, results);
  }
}

// Each argument that a call has costs a compiler time.
__OCLDBG_COLD void __ocldbg_shared(__OCLDBG_ITEM_POINTER item, uint site, uint kind, ulong tag, ulong offset, uint size) {
  if (site) __ocldbg_touch(item, site, kind, item->local_id, tag, offset, size, 0, 0);
}

__OCLDBG_COLD void __ocldbg_shared_store(__OCLDBG_ITEM_POINTER item, uint site, ulong tag, ulong offset, uint size,
                                         const __private uchar *value, int is_wide) {
  if (site) __ocldbg_touch(item, site, __OCLDBG_EXCLUSIVE, item->local_id, tag, offset, size, value, is_wide);
}

__OCLDBG_COLD void __ocldbg_shared_copy(__OCLDBG_ITEM_POINTER item, uint site, uint kind, ulong tag, ulong offset, ulong size,
                                        ulong count, ulong stride) {
  for (ulong i = 0; site && !item->local_id && i < count; i++)
    __ocldbg_touch(item, site, kind, __OCLDBG_COPIER, tag, offset + i * stride * size, size, 0, 0);
}

#define __OCLDBG_UNLESS_REFUSED(state, site) (__OCLDBG_IS_REFUSED(state) ? 0 : site)
// Whether a load may be from memory that has a shadow. A loop asks that only once.
#define __OCLDBG_HAS_SHADOW(state, tag) (!__OCLDBG_INLINES || state->shadowed >> min(__OCLDBG_PARAMETER(state, tag), 63u) & 1)

// The byte at which a region of local memory starts among all of them, plus `offset`. It is odd if that is not known.
__OCLDBG_INLINE uint __ocldbg_local_start(__OCLDBG_STATE state, ulong tag, uint offset) {
  __global ulong *buffer = state->buffer;
  __global const __ocldbg_race_orders *orders = (__global const __ocldbg_race_orders *)@orders;
  uint parameter = __OCLDBG_PARAMETER(state, tag);
  uint entry = parameter < state->parameters ? parameter : (uint)orders->parameters + parameter + state->first_parameter;
  return tag ? orders->table[entry].start + offset : 1;
}

// Whether a load of local memory can be passed over, as several work-items have read all its words since the last barrier.
__OCLDBG_INLINE int __ocldbg_is_common(__OCLDBG_STATE state, uint start, uint size) {
  __global const uint *shadow = state->local_shadow;
  if (__OCLDBG_RARELY(!shadow | start % 4 != 0 | size > 16)) return !(state->shadowed >> 63);
  uint differences = 0;
  for (uint i = 0; i < (size + 3) / 4; i++) differences |= shadow[start / 4 + i] ^ state->read_by_many;
  return !differences;
}

__OCLDBG_INLINE void __ocldbg_start_races(__OCLDBG_STATE state, __OCLDBG_ITEM_POINTER item, __global ulong *buffer) {
  __global const __ocldbg_race_orders *orders = (__global const __ocldbg_race_orders *)@orders;
  __global __ocldbg_race_results *results = (__global __ocldbg_race_results *)@part;
  item->first_parameter = state->first_parameter, item->parameters = state->parameters;
  item->group = __OCLDBG_GROUP, item->local_id = __OCLDBG_LOCAL_ID;
  item->local_epoch = item->global_epoch = item->barriers = item->fences = item->sub_group_barriers = 0;
  ulong first = orders->global_words + item->group * orders->local_words - orders->first_word;
  int is_in_window = orders->mode == __OCLDBG_DETECT && first < orders->words && first + orders->local_words <= orders->words;
  state->local_shadow = is_in_window ? (__global uint *)(results->written + orders->parameters) + first : 0;
  state->shadowed = orders->shadowed, state->read_by_many = 0x3fff << 3 | __OCLDBG_READ;
  if (!item->linear) results->groups = get_num_groups(0) * (ulong)get_num_groups(1) * get_num_groups(2);
}

__OCLDBG_INLINE void __ocldbg_next_epoch(__OCLDBG_STATE state, uint flags) {
  __OCLDBG_ITEM_POINTER item = state->item;
  state->read_by_many += ((flags & CLK_LOCAL_MEM_FENCE) != 0) << 17;
  item->barriers++;
  item->local_epoch += (flags & CLK_LOCAL_MEM_FENCE) != 0;
  item->global_epoch += (flags & CLK_GLOBAL_MEM_FENCE) != 0;
  item->fences += (flags & CLK_GLOBAL_MEM_FENCE) != 0;
}

__OCLDBG_INLINE void __ocldbg_sub_group_barrier(__OCLDBG_ITEM_POINTER item, uint size) {
  __global ulong *buffer = item->buffer;
  if (!item->sub_group_barriers++) ((__global __ocldbg_race_results *)@part)->sub_group_size = size;
}
