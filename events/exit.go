package events

// Exited is the outcome of a pin that never let go of its carrier: it went on until its process
// exited, or started another program. Other pins have no outcome.
const Exited Outcome = "exited"
