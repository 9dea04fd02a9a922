// Package probe samples the threads of a Go process for a wall-clock profile, with a BPF program.
//
// The kernel's clocks say exactly how long each thread ran, waited for a CPU and was blocked.
// Captures of a thread, its goroutine and its stack say only how each of those three times divides:
//
//  1. A timer on each busy CPU captures the thread that runs there, once in each period.
//  2. At each look, an iterator visits every thread and reports its clocks. It captures a thread that is
//     off the CPU only if that has run since its last capture, so a thread that stays blocked costs little.
//  3. The sampler decodes the captures, and keeps for each thread the weight of every place it was seen in.
//  4. When a thread or the profile ends, the thread's three times are divided by those weights.
//
// All that the probe loads belongs to descriptors, so the kernel unloads it when vtdiag ends, in whatever way.
package probe
