package dump

// RunningInC is the State of a task that computes in a call of C. Go's own word for that is "syscall".
const RunningInC = "running in C"

// CgoPileup is the kind of finding for more such tasks at one site than the cores can serve.
const CgoPileup FindingKind = "cgo-pileup"
