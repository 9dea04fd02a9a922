package events

// KernelLimit is the source of a [Limit] that is known only from a crash, in which the kernel refused
// a thread. That does not say which limit it was, so Max is zero. Used is zero too if it is unknown.
const KernelLimit LimitSource = "kernel"
