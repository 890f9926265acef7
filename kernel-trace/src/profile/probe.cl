// The orders are the words of a stripe, the five of the sample, and the space of each region: 1 if global, 2 if local.
// The part has 16 stripes of 64-bit counters, so that groups which run at once seldom share one, and then the logs.
// A stripe has the most steps of a work-item, seven totals, and a counter for each statement.

// Not every device has atomic functions of 64 bits.
__OCLDBG_COLD void __ocldbg_tally(__global ulong *counter, ulong amount) {
  volatile __global uint *halves = (volatile __global uint *)counter;
  uint low = amount, high = amount >> 32;
  if (low && atomic_add(halves, low) > ~low) high++;
  if (high) atomic_add(halves + 1, high);
}

__OCLDBG_COLD void __ocldbg_log_step(__global ulong *to, ulong step, ulong offset) {
  to[0] = step, to[1] = offset;
}

__OCLDBG_HOT void __ocldbg_took(__OCLDBG_STATE state, ulong step, ulong offset) {
  if (__OCLDBG_RARELY(state->steps < state->room)) __ocldbg_log_step(state->log + 1 + 2 * state->steps, step, offset);
  state->steps++;
}

__OCLDBG_HOT void __ocldbg_ran(__OCLDBG_STATE state, uint site, uint counter) {
  __global ulong *count = state->stripe + 8 + counter;
  if (__OCLDBG_RARELY(atomic_inc((volatile __global uint *)count) == ~0u)) __ocldbg_tally(count, 1ul << 32);
  __ocldbg_took(state, site, 0);
}

#define __OCLDBG_NUMBER(tag) ((tag) & ((1ul << __OCLDBG_ARRAY_SHIFT) - 1))

// That of a generic pointer.
__OCLDBG_HOT uint __ocldbg_space(__OCLDBG_STATE state, uint gap, ulong tag) {
  __global ulong *buffer = state->buffer;
  if (__OCLDBG_RARELY(!tag)) __ocldbg_report(state, gap, __OCLDBG_GAP, 0, 0, 0, 0);
  return @orders[6 + __OCLDBG_NUMBER(tag)];
}

// The low bit of `mode` says that it reads, and the next that it writes.
__OCLDBG_HOT void __ocldbg_add_bytes(__OCLDBG_STATE state, uint space, uint mode, ulong size) {
  ulong read = mode & 1 ? size : 0, written = mode & 2 ? size : 0;
  state->global_read += space == 1 ? read : 0, state->global_written += space == 1 ? written : 0;
  state->local_read += space == 2 ? read : 0, state->local_written += space == 2 ? written : 0;
}

// From its lowest bits up, a step has 22 for its site, 2 for its space, 22 for its region, and 18 for its size.
__OCLDBG_HOT void __ocldbg_access(__OCLDBG_STATE state, uint site, uint space, uint mode, ulong tag, ulong offset, ulong size) {
  if (__OCLDBG_IS_REFUSED(state) || !space) return;
  __ocldbg_add_bytes(state, space, mode, size);
  __ocldbg_took(state, site | space << 22 | __OCLDBG_NUMBER(tag) << 24 | (size >> 18 ? ~0ul : size) << 46, offset);
}

__OCLDBG_COLD void __ocldbg_count_steps(__global ulong *stripe, __global ulong *log, uint room, ulong steps) {
  uint most = steps >> 32 ? ~0u : steps;
  if (*(volatile __global uint *)stripe < most) atomic_max((volatile __global uint *)stripe, most);
  if (room) *log = steps + 1;
}

__OCLDBG_HOT void __ocldbg_finish(__OCLDBG_STATE state) {
  __global ulong *stripe = state->stripe;
  __ocldbg_count_steps(stripe, state->log, state->room, state->steps);
  __ocldbg_tally(stripe + 1, state->global_read), __ocldbg_tally(stripe + 2, state->global_written);
  __ocldbg_tally(stripe + 3, state->local_read), __ocldbg_tally(stripe + 4, state->local_written);
  __ocldbg_tally(stripe + 5, state->pixels_read), __ocldbg_tally(stripe + 6, state->pixels_written);
  __ocldbg_tally(stripe + 7, state->operations);
}

// The golden ratio chooses among the groups of a stride, so that the sample does not keep to one column of a grid.
__OCLDBG_HOT void __ocldbg_start_counting(__OCLDBG_STATE state) {
  __global ulong *buffer = state->buffer, *orders = @orders;
  ulong group = __OCLDBG_GROUP, stride = orders[2], place = group / stride;
  int is_sampled = (place < orders[1]) & (group % stride == (uint)((place + 1) * 0x9e3779b9u) * stride >> 32);
  state->stripe = @part + group % 16 * orders[0];
  state->log = @part + 16 * orders[0] + is_sampled * (place * orders[3] + __OCLDBG_LOCAL_ID) * (2 * orders[4] + 1);
  state->room = is_sampled * orders[4];
  state->steps = state->operations = state->pixels_read = state->pixels_written = 0;
  state->global_read = state->global_written = state->local_read = state->local_written = 0;
}
