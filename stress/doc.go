// Package stress looks for faults that show only after many tries or a long
// time. Its tests have the build tag "stress", and "make stress" runs them.
package stress
