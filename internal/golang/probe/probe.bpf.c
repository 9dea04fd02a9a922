//go:build ignore

// The probe copies what a Go thread is doing: its registers, its m and g, and the
// raw stack of its task. It decides nothing else; the copies are decoded by the
// code that takes dumps.

#include "kernel.h"

char _license[] SEC("license") = "Dual MIT/GPL";

// Offsets in the target's runtime, which the loader sets.
struct layout {
	u64 m_start, m_size, m_curg, m_lockedg, m_vdso_pc, m_vdso_sp;
	u64 g_start, g_size, g_stack_lo, g_stack_top, g_syscall_sp, g_sched_sp, g_labels;
	u64 labels_in_map;
};
const volatile struct layout layout;

// The target's tgid in the initial pid namespace, which the iterator learns.
u32 target;
// Samples of running threads for which there was no room.
u64 lost;

enum activity { BLOCKED, RUNNABLE, ON_CPU };
// CLOCK_SLACK allows, in nanoseconds, for the loader to change threads as it wakes.
enum { CLOCK_SLACK = 50000 };
enum { MAX_M = 1024, MAX_G = 512, MAX_STRINGS = 16, MAX_STRING = 126 };

// A clock is what the iterator writes for each thread.
struct clock {
	// moment stays the same for as long as the thread stays off the CPU.
	u64 moment;
	u64 ran, waited;
	u32 tid;
	u16 activity;
	// displaced says that it began to wait for a CPU only once the profiler had one.
	bool displaced;
};

struct text {
	u16 size;
	u8 bytes[MAX_STRING];
};

// A capture is followed by stack_size bytes from address stack_start.
struct capture {
	u64 moment, pc, sp, lr;
	u64 m, vdso_pc, vdso_sp, stack_start;
	u32 tid, activity, stack_size;
	s32 syscall;
	// strings counts the keys and values in labels, or is -1 if they did not fit.
	s64 strings;
	u8 m_bytes[MAX_M], g_bytes[MAX_G];
	struct text labels[MAX_STRINGS];
};

// These put the types into the object, for bpf2go.
const struct clock *unused_clock [[maybe_unused]];
const struct capture *unused_capture [[maybe_unused]];

struct thread {
	u64 m;        // set by the loader; zero for a thread that C started
	u64 captured; // the last moment that was
};

// Threads are known by their tid in their own namespace, as the runtime knows them.
struct {
	UINT(type, MAP_HASH);
	UINT(map_flags, NO_PREALLOC);
	UINT(max_entries, 1 << 17);
	u32 *key;
	struct thread *value;
} threads SEC(".maps");

struct {
	UINT(type, MAP_RINGBUF);
	UINT(max_entries, 8 << 20);
} captures SEC(".maps");

// other is the thread to read if that is not the current one. The choice is made
// at compile time, since each helper is allowed in only one of the programs.
INLINE long copy(void *to, u32 size, u64 from, struct task_struct *task, bool other) {
	return other ? bpf_copy_from_user_task(to, size, from, task, 0) : bpf_probe_read_user(to, size, from);
}

INLINE u64 word(u64 base, u64 offset, struct task_struct *task, bool other) {
	u64 value = 0;
	if (base)
		copy(&value, sizeof value, base + offset, task, other);
	return value;
}

INLINE enum activity activity_of(struct task_struct *task) {
	return task->on_cpu ? ON_CPU : task->__state ? BLOCKED : RUNNABLE;
}

INLINE u64 moment_of(struct task_struct *task) { return (task->nvcsw + task->nivcsw + 1) << 2 | activity_of(task); }

// Labels are copied here because a short request's are garbage before the loader could.
INLINE s64 copy_labels(struct capture *c, u64 set, struct task_struct *task, bool other) {
	struct { u64 data, size; } list, string;
	if (!set)
		return 0;
	if (layout.labels_in_map || copy(&list, sizeof list, set, task, other) || list.size > MAX_STRINGS / 2)
		return -1;
	for (u64 i = 0; i < MAX_STRINGS && i < 2 * list.size; i++) {
		if (copy(&string, sizeof string, list.data + i * sizeof string, task, other))
			return -1;
		u64 size = string.size;
		if (size > MAX_STRING || (size && copy(c->labels[i].bytes, size, string.data, task, other)))
			return -1;
		c->labels[i].size = size;
	}
	return 2 * list.size;
}

// An extent says where a thread's task is.
struct extent { u64 m, g, vdso_sp, start, size; };

// room must be a constant.
INLINE bool emit(struct task_struct *task, bool other, const struct registers *regs, const struct extent *e, u64 room) {
	struct capture *c = bpf_ringbuf_reserve(&captures, sizeof *c + room, 0);
	if (!c)
		return false;
	c->moment = moment_of(task), c->activity = other ? activity_of(task) : ON_CPU, c->tid = own_tid(task);
	c->pc = regs->pc, c->sp = regs->sp, c->lr = regs->lr, c->syscall = regs->syscall;
	c->m = e->m, c->vdso_sp = e->vdso_sp, c->vdso_pc = word(e->vdso_sp ? e->m : 0, layout.m_vdso_pc, task, other);
	// A copy that fails leaves zeros, which decode as no m, no g, or no stack.
	copy(c->m_bytes, layout.m_size, e->m + layout.m_start, task, other);
	copy(c->g_bytes, layout.g_size, e->g + layout.g_start, task, other);
	c->strings = copy_labels(c, word(e->g, layout.g_labels, task, other), task, other);
	u64 size = e->size;
	BARRIER(size);
	if (size > room)
		size = room;
	c->stack_start = e->start, c->stack_size = size;
	if (size)
		copy(c + 1, size, e->start, task, other);

	if (other && (c->moment != regs->moment || moment_of(task) != regs->moment)) {
		bpf_ringbuf_discard(c, NO_WAKEUP); // it ran meanwhile
		return false;
	}
	bpf_ringbuf_submit(c, NO_WAKEUP);
	return true;
}

INLINE bool capture(struct task_struct *task, bool other, u64 m, u64 moment) {
	struct registers regs = user_registers(task);
	regs.moment = moment;
	// The m is the only sure way to the g: C code moves its thread-local slot.
	struct extent e = {.m = m, .vdso_sp = word(m, layout.m_vdso_sp, task, other)};
	e.g = word(m, layout.m_curg, task, other) ?: word(m, layout.m_lockedg, task, other);
	u64 lo = word(e.g, layout.g_stack_lo, task, other), top = word(e.g, layout.g_stack_top, task, other);

	e.start = word(e.g, layout.g_syscall_sp, task, other);
	if (!e.start && lo <= regs.sp && regs.sp <= top)
		e.start = regs.sp;
	if (!e.start)
		e.start = lo <= e.vdso_sp && e.vdso_sp <= top ? e.vdso_sp : word(e.g, layout.g_sched_sp, task, other);
	if (lo <= e.start && e.start <= top)
		e.size = top - e.start + sizeof top;

	if (e.size <= 2 << 10)
		return emit(task, other, &regs, &e, 2 << 10);
	if (e.size <= 16 << 10)
		return emit(task, other, &regs, &e, 16 << 10);
	return emit(task, other, &regs, &e, 256 << 10);
}

// visit_thread is called for each of the target's threads. It captures one that
// is off the CPU, unless it has not run since it was last captured.
SEC("iter.s/task")
int visit_thread(struct bpf_iter__task *ctx) {
	struct task_struct *task = ctx->task;
	if (!task)
		return 0;
	target = task->tgid;
	struct clock clock = {.moment = moment_of(task), .ran = task->se.sum_exec_runtime, .tid = own_tid(task)};
	clock.activity = clock.moment & 3;
	if (FIELD_EXISTS(task->sched_info.run_delay)) {
		clock.waited = task->sched_info.run_delay;
		clock.displaced = clock.activity == RUNNABLE &&
			task->sched_info.last_queued + CLOCK_SLACK >= bpf_get_current_task_btf()->sched_info.last_arrival;
	}
	bpf_seq_write(ctx->meta->seq, &clock, sizeof clock);

	struct thread *known = bpf_map_lookup_elem(&threads, &clock.tid);
	if (known && clock.activity != ON_CPU && known->captured != clock.moment && capture(task, true, known->m, clock.moment))
		known->captured = clock.moment;
	return 0;
}

// sample_cpu is called by a timer on each CPU.
SEC("perf_event")
int sample_cpu(void *ctx) {
	struct task_struct *task = bpf_get_current_task_btf();
	if (!target || task->tgid != target)
		return 0;
	u32 tid = own_tid(task);
	struct thread *known = bpf_map_lookup_elem(&threads, &tid);
	if (!known || !capture(task, false, known->m, 0))
		__sync_fetch_and_add(&lost, 1);
	return 0;
}
