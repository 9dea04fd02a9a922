// Package flow works out which locks a goroutine holds, from the machine code of the functions on its stack.
//
// A sync.Mutex does not record its holder. But a frame's position in its function says which calls of Lock
// and Unlock lie behind it and which ahead, and the frame mostly still has the lock's address. The analysis
// is written over the steps of package machine, and so knows no instruction set.
//
//  1. Blocks (graph.go). A function is decoded and cut into blocks. Lock and Unlock are mostly inlined, and are
//     recognised by the call of their slow path, whose first argument is the lock (runtime.go). The tables
//     of inlined calls would not do: the compiler often gives the atomic instruction its caller's position.
//  2. Values (values.go). A forward data flow gives each register and stack slot a symbolic value, such as
//     "the word at the first argument plus 16" (symbol.go). That names each lock, and says where its
//     address is kept during each call. Steps 1 and 2 are done once for each function.
//  3. Counts (counts.go). A second data flow counts, for each name, the acquisitions less the releases
//     (tally.go), as the least and the most over all paths. A call adds its callee's counts, translated
//     into the caller's names, down to a few calls deep.
//  4. Addresses (scope.go). On a real stack, a name is evaluated from a slot of its frame, from the caller
//     or the callee, or by repeating a load. So is the target of a call through an interface or a function
//     value, which step 3 can then follow too.
//  5. Verdict (holds.go). The counts of all frames are summed for each address: once from each function's
//     entry to where it is, and once from there to its return. A goroutine holds a lock if both agree.
//
// The result is evidence and no proof, since any goroutine may unlock a mutex, and some calls cannot be
// followed. The caller has to check it against the lock's own state.
//
// The code is untrusted: the size of a function, the passes over it and the work in all are bounded.
package flow
