// A vote is one barrier, and counters in global memory that are never cleared. Votes take turns with two sets of them, so
// that a set is not written while a slow work-item still reads it. Each has a tally of those for and against the barrier, a
// flag that the group is known to have diverged, and the first work-item that was against.
#define __OCLDBG_VOTE_WORDS 3

// Tells of the first disagreement, and makes the ids of its report, while the work-item still knows them.
__OCLDBG_COLD void __ocldbg_parted(__OCLDBG_ITEM_POINTER item, uint site, uint tally, uint first_against, int is_against) {
  ulong lid = ~first_against & 0xffff, width = get_local_size(0), height = get_local_size(1);
  ulong x = item->x - get_local_id(0) + lid % width, y = item->y - get_local_id(1) + lid / width % height;
  ulong z = item->z - get_local_id(2) + lid / width / height;
  item->parting[0] = site | (ulong)tally << 32, item->parting[1] = get_group_id(0) | (ulong)get_group_id(1) << 32;
  item->parting[2] = x | y << 32, item->parting[3] = z | (ulong)get_group_id(2) << 32;
  if (is_against) __ocldbg_append(item, site, __OCLDBG_FAULT, 0, 0, 0, 0);
  item->is_astray |= is_against;
}

// Work-items that have parted are together again where their function leaves the scope of that vote.
__OCLDBG_INLINE void __ocldbg_pass(__OCLDBG_STATE state, uint function, uint at) {
  state->is_apart &= (state->vote_function != function) | (at - state->scope_start < state->scope_length);
}

// The whole group goes toward the barrier if any of it does, so that it never hangs. The others only keep those company.
__OCLDBG_INLINE int __ocldbg_vote(__OCLDBG_STATE state, uint site, int value, int toward, uint function, uint at,
                                  uint scope_start, uint scope_length) {
  __global ulong *buffer = state->buffer;
  __OCLDBG_ITEM_POINTER item = state->item;
  __ocldbg_pass(state, function, at);
  uint turn = ++state->votes & 1, is_against = value != toward, counts = !(state->is_apart & item->is_astray);
  // A group for which there is no room shares the last counters, and goes its own way.
  ulong has_room = state->group < @orders[0], group = has_room ? state->group : @orders[0];
  volatile __global uint *words = (volatile __global uint *)@part + (2 * group + turn) * __OCLDBG_VOTE_WORDS;
  atomic_add(words, counts << 16 * is_against);
  if (state->has_diverged) atomic_or(words + 1, 1);
  if (counts & is_against) atomic_max(words + 2, state->votes << 16 | ~state->local_id & 0xffff);
  barrier(CLK_GLOBAL_MEM_FENCE);
  __OCLDBG_AFTER_BARRIER;
  uint total = words[0], tally = total - state->tally_before_last, is_over = words[1];
  state->tally_before_last = state->last_tally, state->last_tally = total;
  int has_parted = has_room & (tally >> 16 != 0) & (tally << 16 != 0) & !is_over, is_first = has_parted & !state->is_apart;
  if (__OCLDBG_RARELY(is_first)) {
    __ocldbg_parted(item, site, tally, words[2], is_against);
    state->vote_function = function, state->scope_start = scope_start, state->scope_length = scope_length;
  }
  item->is_astray |= has_parted & is_against;
  state->is_apart |= has_parted;
  return !has_room ? value : tally << 16 != 0 && !is_over ? toward : !toward;
}

__OCLDBG_COLD void __ocldbg_diverged(__OCLDBG_ITEM_POINTER item, uint site) {
  __ocldbg_append(item, site, __OCLDBG_FAULT, item->parting[0], item->parting[1], item->parting[2], item->parting[3]);
  item->is_astray = 1;
}

__OCLDBG_INLINE void __ocldbg_arrive(__OCLDBG_STATE state, uint site, uint function, uint at) {
  __ocldbg_pass(state, function, at);
  if (__OCLDBG_RARELY(state->is_apart & !state->item->is_astray)) {
    __ocldbg_diverged(state->item, site);
    state->has_diverged = 1;
  }
}
