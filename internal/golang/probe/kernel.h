// What the probe uses of the kernel. The structs list only the fields that it
// reads; the loader finds their offsets in the running kernel's BTF.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef int s32;
typedef unsigned long long u64;
typedef long long s64;

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
#define RELOCATED __attribute__((preserve_access_index))
#define FIELD_EXISTS(field) __builtin_preserve_field_info(field, 2)
// A map's integer attribute, as BTF encodes it.
#define UINT(name, value) int (*name)[value]
// Makes the compiler check the very register that the verifier is to trust.
#define BARRIER(variable) asm volatile("" : "+r"(variable))

enum { MAP_HASH = 1, MAP_RINGBUF = 27, NO_PREALLOC = 1, NO_WAKEUP = 1 };

struct upid { int nr; } RELOCATED;
struct pid { unsigned int level; struct upid numbers[1]; } RELOCATED;
struct sched_entity { u64 sum_exec_runtime; } RELOCATED;
struct sched_info { u64 run_delay, last_arrival, last_queued; } RELOCATED;
struct task_struct {
	unsigned int __state;
	u8 on_cpu; // the low byte, where it is an int
	int tgid;
	struct pid *thread_pid;
	unsigned long nvcsw, nivcsw;
	struct sched_entity se;
	struct sched_info sched_info;
} RELOCATED;
struct bpf_iter_meta { struct seq_file *seq; } RELOCATED;
struct bpf_iter__task { struct bpf_iter_meta *meta; struct task_struct *task; } RELOCATED;

static void *(*bpf_map_lookup_elem)(void *map, const void *key) = (void *)1;
static long (*bpf_probe_read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*bpf_probe_read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*bpf_seq_write)(struct seq_file *seq, const void *data, u32 size) = (void *)127;
static void *(*bpf_ringbuf_reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*bpf_ringbuf_submit)(void *data, u64 flags) = (void *)132;
static void (*bpf_ringbuf_discard)(void *data, u64 flags) = (void *)133;
static struct task_struct *(*bpf_get_current_task_btf)(void) = (void *)158;
static struct pt_regs *(*bpf_task_pt_regs)(struct task_struct *task) = (void *)175;
static long (*bpf_copy_from_user_task)(void *to, u32 size, u64 from, struct task_struct *task, u64 flags) = (void *)191;

// own_tid returns a thread's id in the innermost of its pid namespaces.
INLINE u32 own_tid(struct task_struct *task) {
	const u64 upid_size = 16;
	struct pid *pid = task->thread_pid;
	u32 tid = 0;
	bpf_probe_read_kernel(&tid, sizeof tid, (u8 *)&pid->numbers[0].nr + pid->level * upid_size);
	return tid;
}

// registers are a thread's in user mode. syscall is negative outside a system call.
struct registers { u64 pc, sp, lr, moment; s32 syscall; };

#if defined(__TARGET_ARCH_x86)
struct pt_regs { unsigned long orig_ax, ip, sp; } RELOCATED;

INLINE struct registers user_registers(struct task_struct *task) {
	struct pt_regs *regs = bpf_task_pt_regs(task);
	return (struct registers){.pc = regs->ip, .sp = regs->sp, .syscall = regs->orig_ax};
}
#else
struct pt_regs { u64 regs[31], sp, pc; s32 syscallno; } RELOCATED;

INLINE struct registers user_registers(struct task_struct *task) {
	struct pt_regs *regs = bpf_task_pt_regs(task);
	return (struct registers){.pc = regs->pc, .sp = regs->sp, .lr = regs->regs[30], .syscall = regs->syscallno};
}
#endif
